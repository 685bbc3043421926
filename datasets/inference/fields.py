"""Every place in a file's records that holds something: its columns, and the paths into what is nested."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import regex

from ...protocols.templates import field_name
from ..cells import as_text, decoded, search
from ..columns import find_column
from ..history import CONTENT_KEYS, ROLE_KEYS
from ..table import MOST_NESTED, Table

DEEPEST = 4
SPEAKERS = {
    "user": "question",
    "human": "question",
    "assistant": "reply",
    "gpt": "reply",
    "ai": "reply",
}
SPEAKERS |= {
    "customer": "question",
    "agent": "reply",
    "bot": "reply",
    "model": "reply",
    "system": "system_message",
}


@dataclass(frozen=True, eq=False)
class Field:
    path: str
    names: tuple[str, ...]
    """The field name of each step of the path."""
    values: list[Any]
    header: str | None = None

    @property
    def place(self) -> str:
        return self.header or self.path

    @property
    def name(self) -> str:
        return "_".join(self.names)

    @cached_property
    def texts(self) -> list[str]:
        """A list of texts stands for its first."""
        return [
            as_text(value[0] if value and isinstance(value, list) else value).strip()
            for value in self.values
        ]

    @cached_property
    def lists(self) -> dict[int, list[str]]:
        found = {
            at: list(map(as_text, value))
            for at, value in enumerate(self.values)
            if isinstance(value, list)
        }
        return {at: texts for at, texts in found.items() if any(texts)}

    @cached_property
    def length(self) -> float:
        return fmean(map(len, self.texts))

    def share(self, pattern: str) -> float:
        """Of the rows that have a text."""
        return fmean([bool(regex.search(pattern, text)) for text in self.texts if text] or [0])


def fields_of(tables: list[Table]) -> list[Field]:
    records = [record or {} for table in tables for record in table.search("@")]
    headers, fields = tables[0].headers, []
    for key in dict.fromkeys(key for record in records for key in record):
        name = key if key in headers else find_column(headers, key)
        header = name and (headers[name] if field_name(headers[name]) == name else name)
        fields += _walk(
            Field(_step(key), (field_name(key),), [record.get(key) for record in records], header)
        )
    return fields


def _walk(field: Field) -> Iterator[Field]:
    filled = [value for value in field.values if value not in (None, "", [], {})]
    if filled:
        yield field
    for name, path in _ways_in(field, filled) if len(field.names) < DEEPEST else ():
        values = [search(path.format("@"), value) for value in field.values]
        yield from _walk(Field(path.format(field.path), (*field.names, field_name(name)), values))


def _ways_in(field: Field, filled: list[Any]) -> Iterator[tuple[str, str]]:
    """A name, and a path in which {} stands for the field."""
    objects = [value for value in filled if isinstance(value, dict)]
    keys = dict.fromkeys(key for value in objects for key in value)
    marks = {as_text(decoded(mark)) for value in objects for mark in value.values()}
    if (
        objects
        and marks <= {"0", "1", "0.0", "1.0", "true", "false"}
        and len(keys) > max(map(len, objects))
    ):
        yield from (("options", "keys({})"), ("correct", "values({})"))  # {"Lima": 1, "Quito": 0}
    elif len(keys) <= MOST_NESTED:
        yield from ((key, "{}." + _step(key).replace("{", "{{").replace("}", "}}")) for key in keys)
    members = [
        each
        for value in filled
        if isinstance(value, list)
        for each in value
        if isinstance(each, dict)
    ]
    keys = dict.fromkeys(key for each in members for key in each)
    who, said = (
        next((key for key in names if key in keys), None)
        for names in ((*ROLE_KEYS, "type"), CONTENT_KEYS)
    )
    speakers = (
        sorted({as_text(each.get(who)) for each in members} & SPEAKERS.keys()) if said else []
    )
    logs = [value for value in filled if isinstance(value, list) and isinstance(value[-1], dict)]
    for speaker in speakers:
        # A reply that came before the last question does not answer it.
        if SPEAKERS[speaker] == "reply" and any(log[-1].get(who) != speaker for log in logs):
            yield "reply", f"{{}}[-1:] | [?{who}=='{speaker}'] | [0].{said}"
        else:
            yield SPEAKERS[speaker], f"{{}}[?{who}=='{speaker}'] | [-1].{said}"
    if not speakers and len(keys) <= MOST_NESTED and "[*]" not in field.path:
        yield from (
            (key, "{}[*]." + _step(key).replace("{", "{{").replace("}", "}}")) for key in keys
        )


def _step(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else json.dumps(key)
