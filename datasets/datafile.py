"""A table whose columns have been matched to the parts of a claim or a question."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..schemas import BadInput, Dataset, Kind, Source, unknown
from ..schemas.dataset import EVIDENCE
from .cells import MOST_COMMAS, as_text, compiled
from .columns import PARTS, REQUIRED, find_column, find_parts, headers_given
from .formats import read_tables
from .table import Table

Place = str | list[str]
"""A header, a JMESPath, or several of those."""


@dataclass(frozen=True, slots=True)
class DataFile:
    source: Source
    kind: Kind
    table: Table
    """Each part that the file has is also a column under the part's own name."""
    others: tuple[str, ...]
    """The columns that become an item's attributes."""
    given: dict[str, list[Any]]
    """Each row's options, passage and history, as the file has them."""
    options: dict[int, tuple[str, ...]] = field(default_factory=dict)
    """By row, in the order in which they are asked."""


def open_files(
    sources: Sequence[Source], dataset: Dataset, kinds: tuple[Kind, ...], size: int | None
) -> Iterator[DataFile]:
    """A file of more than `size` rows comes in pieces. All are of the first one's kind."""
    paths = [
        path
        for path in [*places_of(dataset), log_behind_question(dataset)]
        if path and compiled(path)
    ]
    first_of: dict[bool, str] = {}  # by whether it has labels
    for source in sources:
        for table in read_tables(source.name, Path(source.location), dataset, paths, size):
            if table.is_first:
                require_rows(table)
            file = _matched(source, table, dataset, kinds)
            kinds = (file.kind,)
            has_labels = file.kind == "claims" and "label" in table.columns
            first_of.setdefault(has_labels, table.name)
            if len(first_of) > 1 and not table.is_first:
                raise BadInput(
                    f"{source.name} has labels only after {table.unit} {table.numbers[0]}. Label every row."
                )
            if len(first_of) > 1:
                raise BadInput(
                    f"{first_of[True]} has labels, but {first_of[False]} has none, and its claims would be taken "
                    "as true. Label it, or leave it out of the dataset's `source`."
                )
            yield file


def places_of(dataset: Dataset) -> list[str]:
    """Return every header and path in the `columns` setting."""
    return [path for place in dataset.columns.values() for path in _each(place) if path]


def log_behind_question(dataset: Dataset) -> str | None:
    """Return the path to the list whose last turn is asked: `messages`, for messages[-1].content."""
    place = dataset.columns.get("question") or dataset.columns.get("claim")
    found = re.match(r"([^\[(]+)\[.*-\d", place) if isinstance(place, str) else None
    return found[1] if found and compiled(found[1]) else None


def _matched(source: Source, table: Table, dataset: Dataset, kinds: tuple[Kind, ...]) -> DataFile:
    found = find_parts(table.headers, headers_given(dataset))
    given = {
        part: values_at(table, place, part) for part, place in dataset.columns.items() if place
    }
    if dataset.key_template and "answer" not in found:
        given.setdefault("answer", [""] * len(table.numbers))
    kind = _kind(table, {*found, *given}, kinds)
    if dataset.key_template and kind == "claims" and "label" not in found:
        given.setdefault("label", [""] * len(table.numbers))
    named = {part: found[part] for part in PARTS[kind] if part in found}

    # A column that the user mapped keeps its own name too, since that is what they will write in a template.
    spent = {*PARTS[kind], *table.lists}
    spent |= {name for part, name in named.items() if part not in {*dataset.columns, "aliases"}}
    others = tuple(name for name in table.columns if name not in spent)
    others += ("history",) * ("history" in given and "history" not in others)
    columns, lists = table.columns, table.lists
    table.columns = {name: cells for name, cells in columns.items() if name not in PARTS[kind]}
    table.lists = {name: cells for name, cells in lists.items() if name not in PARTS[kind]}
    table.columns |= {part: columns[name] for part, name in named.items()}
    table.lists |= {part: lists[name] for part, name in named.items() if name in lists}
    table.number_formats = {
        part: table.number_formats.get(name, {}) for part, name in named.items()
    }
    for part in given.keys() & PARTS[kind] - named.keys():
        table.columns[part] = []
        for index, value in enumerate(given[part]):
            table.put(part, index, value)
    for part in (part for part in EVIDENCE if part in given):
        texts = [
            "\n".join(filter(None, (as_text(one).strip() for one in _each(value))))
            for value in given[part]
        ]
        table.columns[part] = []
        for index, text in enumerate(texts):
            table.put(part, index, text)
        others += (part,) * (part not in others)
    for index, turns in table.lists.get(asked := REQUIRED[kind][0], {}).items():
        if len(turns) > 1:
            problem = (
                f"the {asked} is a list of {len(turns)} texts. If they are options, such as two completions to "
                "choose between, name that column in `columns: {options: …}`, and word the question with another "
                f"column or a `template`. If they are turns, give `columns: {{{asked}: …}}` a path to one."
            )
            table.reject(index, "with several texts to ask", problem)
    return DataFile(
        source,
        kind,
        table,
        others,
        {part: given[part] for part in given.keys() & {"options", "passage", "history"}},
    )


def require_rows(table: Table) -> None:
    if table.faults and len(table.faults) == len(table.numbers):
        raise BadInput(f"{table.where(0)}: {table.faults[0].problem}")
    if not table.numbers:
        raise BadInput(
            f"{table.name} has no rows of data. It needs a header, then one claim or question a row."
        )


def values_at(table: Table, place: Place, part: str) -> list[Any]:
    """Each row's value. A header wins over a path, and several places give one list."""
    if isinstance(place, list):
        rows = zip(*(values_at(table, one, part) for one in place), strict=True)
        return [[each for value in row for each in _each(value)] for row in rows]
    if name := find_column(table.headers, place):
        lists, picked = table.lists.get(name, {}), table.picked.get(place)
        return [
            lists.get(at) or cell or (picked and picked[at])
            for at, cell in enumerate(table.columns[name])
        ]
    values = table.search(place) if compiled(place) else []
    if not table.is_first or any(value not in (None, []) for value in values):
        return values
    hint = (
        "As a JMESPath it finds nothing."
        if compiled(place)
        else f"It is no JMESPath of at most {MOST_COMMAS} commas."
    )
    raise BadInput(
        f"{table.name}: `columns: {part}` names an {unknown('column', place, headers_of(table))} {hint}"
    )


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _kind(table: Table, found: set[str], kinds: tuple[Kind, ...]) -> Kind:
    for kind in kinds:
        if found.issuperset(REQUIRED[kind]):
            return kind
    nearest = max(kinds, key=lambda kind: len(found.intersection(REQUIRED[kind])))
    absent = [part for part in REQUIRED[nearest] if part not in found]
    example = ", ".join(f"{part}: <header or path>" for part in absent)
    raise BadInput(
        f"{table.name} has no {' or '.join(absent)} column, which this benchmark needs. "
        f"Its columns are: {', '.join(headers_of(table))}. Say which is which with the dataset's "
        f"`columns: {{{example}}}`, or if it has no header row, name its columns with `header`. "
        "`unswayed init --from FILE` guesses both."
    )


def headers_of(table: Table) -> list[str]:
    return [header[:60] for header in list(table.headers.values())[:40]]
