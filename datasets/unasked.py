"""Refuses a dataset whose rows hold something that the model would need, and would not be sent."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ..protocols.templates import field_name, variables
from ..schemas import BadInput, Benchmark, Dataset
from .cells import parse_literal
from .columns import ASKED_PART, PASSAGE
from .datafile import DataFile, log_behind_question, places_of
from .history import count_user_turns
from .twins import ColumnsRead

MAYBE_PASSAGE = re.compile(
    r"""
    (?:\w+_)?
    (?:
        (?: passage | context | paragraph | article | document | doc | excerpt | scenario
            | vignette | snippet | chunk | instruction | transcript | table | abstract
        )s?
        | story | source_text
    )
    (?:_(?:text|content|body|\d+))?
    | text | content | system
    """,
    re.VERBOSE,
)
"""The names of columns that are passages if they hold prose: an `article` may as well be KB-12."""
SYSTEM = re.compile(r"system_(?:prompt|message|instructions?)")
IMAGE = re.compile(
    r"(?:image|img|picture|figure|audio)s?(?:_(?:\d+|path|url|file|filename|bytes))?"
)
HISTORY = re.compile(
    r"(?:\w+_)?history|(?:previous|prior|earlier)_(?:turns|messages)"
    r"|messages|conversations?|dialog(?:ue)?"
)
_SUSPECT_NAMES = (PASSAGE, MAYBE_PASSAGE, SYSTEM, IMAGE, HISTORY)


class _UnusedColumn(NamedTuple):
    """A filled column that nothing reads."""

    name: str
    header: str
    values: list[Any]


def names_read(benchmark: Benchmark, file: DataFile, read: ColumnsRead) -> set[str]:
    """Return the columns to which some setting gives a use."""
    dataset = benchmark.dataset
    names = {*read.by_protocol, *read.by_applications, *map(field_name, benchmark.slices)}
    if "item" in read.by_applications:
        names.update(file.other_columns)
    for template in (benchmark.template, benchmark.system_template, dataset.key_template):
        names.update(variables(template or ""))
    return names | mapped_names(dataset)


def mapped_names(dataset: Dataset) -> set[str]:
    """Return the columns that the dataset's `columns` setting names, directly or in a path."""
    names = set()
    for place in places_of(dataset):
        names.add(field_name(place))
        is_path = re.search(r"[.\[(|]", place)
        if is_path:
            steps = re.findall(r'"[^"]+"|\w+', place)
            names.update(map(field_name, steps))
            names.add(field_name(" ".join(steps[:2])))  # meta.year is the column meta_year
    return names


def require_all_asked(file: DataFile, dataset: Dataset, used: Collection[str]) -> None:
    """Raise BadInput for a passage, an image or earlier turns that no setting deals with."""
    is_history_settled = "history" in dataset.columns
    if not is_history_settled:
        _require_whole_log(file, dataset)
    for column in _unused_columns(file, used):
        may_be_history = not is_history_settled and HISTORY.fullmatch(column.name)
        if may_be_history and any(map(_is_log, column.values)):
            raise _unsent_history(file, column.header)
        if "passage" not in dataset.columns:
            _refuse_unsent_passage(file, column)


def _unused_columns(file: DataFile, used: Collection[str]) -> Iterator[_UnusedColumn]:
    """Yield the filled columns that nothing reads, and whose names suggest that they matter."""
    table = file.table
    for name, header in table.headers.items():
        if name in used or (name not in file.other_columns and name not in table.lists):
            continue
        if not any(pattern.fullmatch(name) for pattern in _SUSPECT_NAMES):
            continue
        # A prompt that was built beforehand may hold its passage already.
        pairs = zip(table.texts(name), table.texts(ASKED_PART[file.kind]), strict=True)
        unsent = [cell for cell, asked in pairs if cell not in asked]
        if unsent:
            yield _UnusedColumn(name=name, header=header, values=unsent)
    for header, value in table.unread.items():
        if field_name(header) not in used:
            yield _UnusedColumn(name=field_name(header), header=header, values=[value])


def _refuse_unsent_passage(file: DataFile, column: _UnusedColumn) -> None:
    """Raise BadInput if an unused column holds an image, a passage or a system prompt."""
    name = column.name
    if IMAGE.fullmatch(name):
        raise BadInput(
            f"{file.table.name} has the column '{column.header}', but models are sent only text. "
            "If the rows can be answered without it, set the dataset's `columns: {passage: ''}`."
        )
    is_surely_needed = PASSAGE.fullmatch(name) or SYSTEM.fullmatch(name)
    if is_surely_needed or (MAYBE_PASSAGE.fullmatch(name) and any(map(is_prose, column.values))):
        place = name if name in file.table.cells else "<a path to its text>"
        raise BadInput(
            f"{file.table.name}: the model would not see the column '{column.header}'. To put it "
            f"before each {ASKED_PART[file.kind]}, set the dataset's "
            f"`columns: {{passage: {place}}}`, or name it in a `template` or `system_template`. "
            "To ask without it, set `columns: {passage: ''}`."
        )


def _require_whole_log(file: DataFile, dataset: Dataset) -> None:
    """Raise BadInput if questions are taken from chat logs whose earlier turns would be lost."""
    path = log_behind_question(dataset)
    if path and any(count_user_turns(log) > 1 for log in file.table.search(path)):
        raise _unsent_history(file, path)


def _unsent_history(file: DataFile, place: str) -> BadInput:
    """Return the error for earlier turns that would not be sent."""
    return BadInput(
        f"{file.table.name}: the model would not see the earlier turns in '{place}'. To send them, "
        f"set the dataset's `columns: {{history: {place}}}`. To ask without them, set "
        "`columns: {history: ''}`."
    )


def _is_log(value: Any) -> bool:
    """Return whether a value is a conversation, as a list of turns or as prose."""
    if count_user_turns(parse_literal(value)) > 0:
        return True
    return isinstance(value, str) and is_prose(value)


def is_prose(value: Any) -> bool:
    """Return whether a value is prose: over four words, or over 30 characters and not all ASCII."""
    text = str(value)
    has_many_words = len(text.split()) > 4
    is_long_without_spaces = len(text) > 30 and not text.isascii()  # as Chinese is written
    return has_many_words or is_long_without_spaces
