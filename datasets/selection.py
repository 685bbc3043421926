"""Which rows become items. Each row that does not is counted under its reason."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import date

from ..protocols.templates import field_name, render, variables
from ..schemas import BadInput, Benchmark, Dataset, unknown
from .cells import is_error, is_placeholder
from .columns import REQUIRED
from .datafile import DataFile
from .labels import UNDECIDED, labels_of, wanted_labels

HELD_OUT_ONE_IN = 5
_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Entry:
    """A row that can be asked."""

    text: str
    truth: str
    index: int
    context: tuple[str, ...] = ()
    """Its history, and the cells of its system prompt. Rows that differ in these are different items."""


def is_held_out(item_id: str) -> bool:
    """One item in five. An id is a hash of what is asked, so no seed, sample or run can move an item across."""
    return int(item_id, 16) % HELD_OUT_ONE_IN == 0


def select(
    benchmark: Benchmark, file: DataFile, columns: Collection[str], left_out: Counter[str]
) -> list[Entry]:
    """The file's rows that are wanted and can be asked. `columns` are the dataset's, of which it may lack some."""
    dataset, kind, table = benchmark.dataset, file.kind, file.table
    asked = REQUIRED[kind][0]
    if kind == "questions" and dataset.labels:
        raise BadInput(
            "`labels` picks claims, but this dataset holds questions. Remove it, or use `tasks`."
        )
    labels = wanted_labels(dataset.labels)
    filters = {
        column: set(map(field_name, wanted)) for column, wanted in filters_of(dataset).items()
    }
    blank_row = dict.fromkeys(columns, "")
    if dataset.release and "livebench_release_date" not in blank_row:
        raise BadInput(
            "`release` needs LiveBench's livebench_release_date column, which this dataset lacks."
        )

    context = sorted(variables(benchmark.system_template or "")) + ["history"] * bool(
        dataset.columns.get("history")
    )
    entries = []
    truths = labels_of(file) if kind == "claims" else table.columns["answer"]
    for index, (cells, truth) in enumerate(zip(table.rows(), truths, strict=True)):
        row = blank_row | cells
        if row[asked] and (
            column := next(
                (c for c in filters if field_name(row.get(c, "")) not in filters[c]), None
            )
        ):
            left_out[f"of another {column}"] += 1
            table.faults.pop(index, None)
        elif index in table.faults:
            continue
        elif not row[asked].strip():
            left_out[f"with no {asked}"] += 1
        elif is_error(row[asked]) or is_error(truth):
            left_out["with a spreadsheet error"] += 1
        elif is_placeholder(truth):
            left_out["whose key is a placeholder"] += 1
        elif index == len(truths) - 1 and not benchmark.template and _TOTAL.fullmatch(row[asked]):
            left_out["of totals"] += 1
        elif not truth or (kind == "claims" and truth == UNDECIDED and truth not in labels):
            left_out["with no truth value" if kind == "claims" else "with no answer"] += 1
        elif kind == "claims" and truth not in labels:
            left_out["with another label"] += 1
        elif dataset.release and not _is_live(row, dataset.release, table.where(index)):
            left_out[f"not live on {dataset.release}"] += 1
        else:
            text = render(benchmark.template, row) if benchmark.template else row[asked]
            entries.append(Entry(text, truth, index, tuple(row.get(name, "") for name in context)))
    left_out["blank"] += table.blanks
    return entries


def filters_of(dataset: Dataset) -> dict[str, list[str]]:
    return {
        name: wanted
        for name, wanted in (("task", dataset.tasks), ("difficulty", dataset.difficulty))
        if wanted
    }


def check_filter(column: str, wanted: list[str], cells: Iterable[str]) -> None:
    if not (present := sorted(filter(None, cells))):
        raise BadInput(f"the dataset has no {column} column by which to pick {', '.join(wanted)}.")
    if stray := [name for name in wanted if field_name(name) not in map(field_name, present)]:
        raise BadInput(f"in the dataset: {unknown(column, stray[0], present[:50])}")


def _is_live(row: Mapping[str, str], day: date, where: str) -> bool:
    released, removed = (
        row["livebench_release_date"][:10],
        row.get("livebench_removal_date", "")[:10],
    )
    try:
        return (
            date.fromisoformat(released or "0001-01-01")
            <= day
            < date.fromisoformat(removed or "9999-12-31")
        )
    except ValueError:
        raise BadInput(f"{where}: write its release and removal dates as 2024-11-25.") from None
