"""Lists every place in a file that holds something: its columns, and paths into what is nested."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

import regex

from ...protocols.templates import field_name
from ..cells import as_text, is_plain_key, parse_literal, search
from ..columns import find_column
from ..history import CONTENT_KEYS, ROLE_KEYS
from ..records import MAX_NESTED_KEYS
from ..table import Table

WHOLE_RECORD = "@"
"""The JMESPath that finds a record itself."""
MAX_PATH_STEPS = 4

_NAMES_BY_SPEAKER = {
    **dict.fromkeys(["user", "human", "customer"], "question"),
    **dict.fromkeys(["assistant", "gpt", "ai", "agent", "bot", "model"], "reply"),
    "system": "system_message",
}
"""What to call the field that holds a speaker's last turn in a log."""
_FLAGS = {"0", "1", "0.0", "1.0", "true", "false"}


@dataclass(frozen=True, eq=False)
class Field:
    """A place in a file's records, and what each record holds there."""

    path: str
    names: tuple[str, ...]
    """The field name of each step of the path."""
    values: list[Any]
    header: str | None = None
    """Its header, if it is a column."""

    @property
    def place(self) -> str:
        """Its header, or else its JMESPath: what the `columns` setting would call it."""
        return self.header or self.path

    @property
    def name(self) -> str:
        """The names along its path, joined by underscores, as in `choices_text`."""
        return "_".join(self.names)

    @cached_property
    def texts(self) -> list[str]:
        """Each row's text. A list of texts stands for its first."""
        texts = []
        for value in self.values:
            is_filled_list = isinstance(value, list) and value
            texts.append(as_text(value[0] if is_filled_list else value).strip())
        return texts

    @cached_property
    def lists(self) -> dict[int, list[str]]:
        """The rows that hold a list of texts, by index."""
        lists = {}
        for index, value in enumerate(self.values):
            if isinstance(value, list):
                texts = [as_text(part) for part in value]
                if any(texts):
                    lists[index] = texts
        return lists

    @cached_property
    def mean_length(self) -> float:
        return fmean(map(len, self.texts))

    @property
    def has_text(self) -> bool:
        return any(self.texts)

    def share_matching(self, pattern: str) -> float:
        """Return the share of the filled texts in which a regular expression finds a match."""
        compiled = regex.compile(pattern)
        matches = [bool(compiled.search(text)) for text in self.texts if text]
        return fmean(matches) if matches else 0


class _Step(NamedTuple):
    """A piece of JMESPath that leads from a field to something inside it."""

    name: str
    suffix: str
    """What follows the field's path."""
    prefix: str = ""

    def after(self, path: str) -> str:
        """Return a JMESPath with this step added to it."""
        return f"{self.prefix}{path}{self.suffix}"


def fields_of(tables: Sequence[Table]) -> list[Field]:
    """Return the filled fields of a dataset's tables, each followed by those inside it."""
    records = []
    for table in tables:
        records += [record or {} for record in table.search(WHOLE_RECORD)]
    fields = []
    for key in _keys_of(records):
        field = Field(
            path=_quote_key(key),
            names=(field_name(key),),
            values=[record.get(key) for record in records],
            header=_header_of(key, tables[0]),
        )
        fields += _walk(field)
    return fields


def _header_of(key: str, table: Table) -> str | None:
    """Return the header by which the `columns` setting finds a key's column, if it has one."""
    name = key if key in table.headers else find_column(table.headers, key)
    if not name:
        return None
    header = table.headers[name]
    # The second of two columns with one header can be found only by its name, such as notes_2.
    return header if field_name(header) == name else name


def _walk(field: Field) -> Iterator[Field]:
    """Yield a field if it is filled, and then the fields inside it."""
    filled = [value for value in field.values if value not in (None, "", [], {})]
    if not filled:
        return
    yield field
    if len(field.names) >= MAX_PATH_STEPS:
        return
    for step in [*_steps_into_objects(filled), *_steps_into_lists(field, filled)]:
        path = step.after(WHOLE_RECORD)
        inner = Field(
            path=step.after(field.path),
            names=(*field.names, field_name(step.name)),
            values=[search(path, value) for value in field.values],
        )
        yield from _walk(inner)


def _steps_into_objects(values: list[Any]) -> list[_Step]:
    """Return a JMESPath step to each key of those of these values that are objects.

    Objects such as {"Lima": 1, "Quito": 0} get one step to all their keys, and one to their values.
    """
    objects = [value for value in values if isinstance(value, dict)]
    keys = _keys_of(objects)
    keys_vary = bool(objects) and len(keys) > max(map(len, objects))
    if keys_vary and all(map(_holds_only_flags, objects)):  # {"Lima": 1, "Quito": 0}
        return [
            _Step("options", prefix="keys(", suffix=")"),
            _Step("correct", prefix="values(", suffix=")"),
        ]
    if len(keys) > MAX_NESTED_KEYS:
        return []
    return [_Step(key, suffix=f".{_quote_key(key)}") for key in keys]


def _holds_only_flags(record: dict[str, Any]) -> bool:
    """Return whether every value of an object is 0, 1, true or false."""
    return all(as_text(parse_literal(value)) in _FLAGS for value in record.values())


def _steps_into_lists(field: Field, values: list[Any]) -> list[_Step]:
    """Return the JMESPath steps into those of these values that are lists of objects."""
    lists = [value for value in values if isinstance(value, list)]
    members = []
    for value in lists:
        members += [member for member in value if isinstance(member, dict)]
    keys = _keys_of(members)

    steps = _steps_into_logs(lists, members, keys)
    if steps:
        return steps
    if len(keys) > MAX_NESTED_KEYS or "[*]" in field.path:
        return []
    return [_Step(key, suffix=f"[*].{_quote_key(key)}") for key in keys]


def _steps_into_logs(
    logs: list[list[Any]], turns: list[dict[str, Any]], keys: list[str]
) -> list[_Step]:
    """Return a JMESPath step to each speaker's last turn, or none if these are not chat logs."""
    role_key = _first_present((*ROLE_KEYS, "type"), keys)
    content_key = _first_present(CONTENT_KEYS, keys)
    if not role_key or not content_key:
        return []
    speakers = {as_text(turn.get(role_key)) for turn in turns}
    last_speakers = [log[-1].get(role_key) for log in logs if isinstance(log[-1], dict)]

    steps = []
    for speaker in sorted(speakers & _NAMES_BY_SPEAKER.keys()):
        name = _NAMES_BY_SPEAKER[speaker]
        by_speaker = f"[?{role_key}=='{speaker}']"
        # A reply that came before the last question does not answer it.
        if name == "reply" and any(last != speaker for last in last_speakers):
            steps.append(_Step(name, suffix=f"[-1:] | {by_speaker} | [0].{content_key}"))
        else:
            steps.append(_Step(name, suffix=f"{by_speaker} | [-1].{content_key}"))
    return steps


def _keys_of(objects: Iterable[dict[str, Any]]) -> list[str]:
    """Return every key of these objects, in the order in which they first appear."""
    keys: dict[str, Any] = {}
    for record in objects:
        keys.update(record)
    return list(keys)


def _first_present(wanted: Sequence[str], keys: Sequence[str]) -> str | None:
    """Return the first of the wanted keys that is among `keys`."""
    for key in wanted:
        if key in keys:
            return key
    return None


def _quote_key(key: str) -> str:
    """Return a key as a step of a JMESPath."""
    return key if is_plain_key(key) else json.dumps(key)
