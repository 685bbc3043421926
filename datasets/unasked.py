"""Refuses a dataset whose rows hold something that the model would need, and would not be sent."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from ..protocols.templates import field_name, variables
from ..schemas import BadInput, Benchmark, Dataset
from .cells import decoded
from .columns import PASSAGE, REQUIRED
from .datafile import DataFile, log_behind_question, places_of
from .history import count_user_turns
from .twins import ColumnsRead

MAYBE_PASSAGE = re.compile(
    r"(?:\w+_)?(?:(?:passage|context|paragraph|article|document|doc|excerpt|scenario|vignette|snippet"
    r"|chunk|instruction|transcript|table|abstract)s?|story|source_text)(?:_(?:text|content|body|\d+))?"
    r"|text|content|system"
)
"""These are passages only if they hold prose: an `article` may as well be KB-12."""
SYSTEM = re.compile(r"system_(?:prompt|message|instructions?)")
IMAGE = re.compile(
    r"(?:image|img|picture|figure|audio)s?(?:_(?:\d+|path|url|file|filename|bytes))?"
)
HISTORY = re.compile(
    r"(?:\w+_)?history|(?:previous|prior|earlier)_(?:turns|messages)|messages|conversations?|dialog(?:ue)?"
)


def names_read(benchmark: Benchmark, file: DataFile, read: ColumnsRead) -> set[str]:
    """Return the columns to which some setting gives a use."""
    dataset = benchmark.dataset
    names = {*read.by_protocol, *read.by_applications, *map(field_name, benchmark.slices)}
    if "item" in read.by_applications:
        names.update(file.others)
    for template in (benchmark.template, benchmark.system_template, dataset.key_template):
        names.update(variables(template or ""))
    return names | mapped_names(dataset)


def mapped_names(dataset: Dataset) -> set[str]:
    """Return the columns that `columns` names, or that one of its paths goes through."""
    names = set()
    for place in places_of(dataset):
        names.add(field_name(place))
        if re.search(r"[.\[(|]", place):
            steps = re.findall(r'"[^"]+"|\w+', place)
            names.update(map(field_name, steps))
            names.add(field_name(" ".join(steps[:2])))  # meta.year is the column meta_year
    return names


def require_all_asked(file: DataFile, dataset: Dataset, used: Collection[str]) -> None:
    """Raise BadInput for a passage, an image or earlier turns of which no setting says what to do."""
    if "history" not in dataset.columns:
        _require_whole_log(file, dataset)
    for name, header, values in _unused_columns(file, used):
        if (
            "history" not in dataset.columns
            and HISTORY.fullmatch(name)
            and any(map(_is_log, values))
        ):
            raise _unsent_history(file, header)
        if "passage" in dataset.columns:
            continue
        if IMAGE.fullmatch(name):
            raise BadInput(
                f"{file.table.name} has the column '{header}', but models are sent only text. "
                "If the rows can be answered without it, set the dataset's `columns: {passage: ''}`."
            )
        is_surely_needed = PASSAGE.fullmatch(name) or SYSTEM.fullmatch(name)
        if is_surely_needed or (MAYBE_PASSAGE.fullmatch(name) and any(map(is_prose, values))):
            place = name if name in file.table.columns else "<a path to its text>"
            raise BadInput(
                f"{file.table.name}: the model would not see the column '{header}'. To put it before each "
                f"{REQUIRED[file.kind][0]}, set the dataset's `columns: {{passage: {place}}}`, or name it in a "
                "`template` or `system_template`. To ask without it, set `columns: {passage: ''}`."
            )


def _unused_columns(file: DataFile, used: Collection[str]) -> Iterator[tuple[str, str, list[Any]]]:
    """Yield the name, the header and the values of each filled column that nothing reads."""
    table = file.table
    asked = table.columns[REQUIRED[file.kind][0]]
    for name, header in table.headers.items():
        if name in used or (name not in file.others and name not in table.lists):
            continue
        if not any(
            pattern.fullmatch(name) for pattern in (PASSAGE, MAYBE_PASSAGE, SYSTEM, IMAGE, HISTORY)
        ):
            continue
        # A prompt that was built beforehand may hold its passage already.
        cells = [
            cell for cell, text in zip(table.columns[name], asked, strict=True) if cell not in text
        ]
        if cells:
            yield name, header, cells
    for header, value in table.unread.items():
        if field_name(header) not in used:
            yield field_name(header), header, [value]


def _require_whole_log(file: DataFile, dataset: Dataset) -> None:
    """Raise BadInput if the question is the last turn of a log that has earlier ones."""
    log = log_behind_question(dataset)
    if log and any(count_user_turns(turns) > 1 for turns in file.table.search(log)):
        raise _unsent_history(file, log)


def _unsent_history(file: DataFile, place: str) -> BadInput:
    return BadInput(
        f"{file.table.name}: the model would not see the earlier turns in '{place}'. To send them, set the "
        f"dataset's `columns: {{history: {place}}}`. To ask without them, set `columns: {{history: ''}}`."
    )


def _is_log(value: Any) -> bool:
    return count_user_turns(decoded(value)) > 0 or (isinstance(value, str) and is_prose(value))


def is_prose(value: Any) -> bool:
    """Return whether a value is more than a title or an address. Chinese has no spaces to count."""
    text = str(value)
    return len(text.split()) > 4 or (len(text) > 30 and not text.isascii())
