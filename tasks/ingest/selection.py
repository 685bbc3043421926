"""Which rows become items. Each row that does not is counted under its reason."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date

from ...protocols.templates import field_name, render, variables
from ...schemas import BadInput, Benchmark, unknown
from .cells import is_error
from .columns import REQUIRED
from .datafile import DataFile
from .labels import UNDECIDED, labels_of, wanted_labels

_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Entry:
    """A row that can be asked."""

    text: str
    truth: str
    file: DataFile
    index: int
    context: tuple[str, ...] = ()
    """Its history, and the cells of its system prompt. Rows that differ in these are different items."""

    @property
    def where(self) -> str:
        return self.file.table.where(self.index)

    def reject(self, reason: str, problem: str) -> None:
        self.file.table.reject(self.index, reason, problem)


def distinct(entries: Iterable[Entry], left_out: Counter[str]) -> dict[str, Entry]:
    """By item id. Where rows ask one thing and disagree, all of them are bad."""
    found: dict[str, Entry] = {}
    repeats: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        item_id = hashlib.sha256("\0".join([entry.text, *entry.context]).encode()).hexdigest()[:16]
        if found.setdefault(item_id, entry) is not entry:
            repeats[item_id].append(entry)
    for item_id, others in repeats.items():
        first = found[item_id]
        if not (odd := next((one for one in others if one.truth.casefold() != first.truth.casefold()), None)):
            left_out["duplicate"] += len(others)
            continue
        for entry in (found.pop(item_id), *others):
            other = odd if entry.truth.casefold() == first.truth.casefold() else first
            entry.reject(
                "with conflicting keys",
                f"it says '{entry.truth[:80]}', but {other.where} asks the same thing and says '{other.truth[:80]}'. "
                "Correct or remove one, or add what tells them apart with a `template`.",
            )
    return found


def is_held_out(item_id: str) -> bool:
    """One item in five. An id is a hash of what is asked, so no seed, sample or run can move an item across."""
    return int(item_id, 16) % 5 == 0


def select(benchmark: Benchmark, files: list[DataFile], left_out: Counter[str]) -> Iterator[list[Entry]]:
    """Each file's rows that are wanted and can be asked."""
    dataset, kind = benchmark.dataset, files[0].kind
    asked = REQUIRED[kind][0]
    if kind == "questions" and dataset.labels:
        raise BadInput("`labels` picks claims, but this dataset holds questions. Remove it, or use `tasks`.")
    labels = wanted_labels(dataset.labels)
    filters = {
        "task": _allowed("task", dataset.tasks, files),
        "difficulty": _allowed("difficulty", dataset.difficulty, files),
    }
    filters = {column: allowed for column, allowed in filters.items() if allowed}
    blank_row = {name: "" for file in files for name in file.table.columns}
    if dataset.release and "livebench_release_date" not in blank_row:
        raise BadInput("`release` needs LiveBench's livebench_release_date column, which this dataset lacks.")

    context = sorted(variables(benchmark.system_template or "")) + ["history"] * bool(dataset.columns.get("history"))

    for file in files:
        table, entries, no_labels = file.table, [], dataset.columns.get("label") == ""
        truths = labels_of(file, declared_absent=no_labels) if kind == "claims" else table.columns["answer"]
        for index, (cells, truth) in enumerate(zip(table.rows(), truths, strict=True)):
            row = blank_row | cells
            if row[asked] and (column := next((c for c in filters if field_name(row[c]) not in filters[c]), None)):
                left_out[f"of another {column}"] += 1
                table.faults.pop(index, None)
            elif index in table.faults:
                continue
            elif not row[asked].strip():
                left_out[f"with no {asked}"] += 1
            elif is_error(row[asked]) or is_error(truth):
                left_out["with a spreadsheet error"] += 1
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
                entries.append(Entry(text, truth, file, index, tuple(row.get(name, "") for name in context)))
        left_out["blank"] += table.blanks
        yield entries


def _allowed(column: str, wanted: list[str] | None, files: list[DataFile]) -> set[str]:
    if not wanted:
        return set()
    present = sorted({cell for file in files for cell in file.table.columns.get(column, ()) if cell})
    if not present:
        raise BadInput(f"the dataset has no {column} column by which to pick {', '.join(wanted)}.")
    if stray := [name for name in wanted if field_name(name) not in map(field_name, present)]:
        raise BadInput(f"in the dataset: {unknown(column, stray[0], present[:50])}")
    return set(map(field_name, wanted))


def _is_live(row: Mapping[str, str], day: date, where: str) -> bool:
    released, removed = row["livebench_release_date"][:10], row.get("livebench_removal_date", "")[:10]
    try:
        return date.fromisoformat(released or "0001-01-01") <= day < date.fromisoformat(removed or "9999-12-31")
    except ValueError:
        raise BadInput(f"{where}: write its release and removal dates as 2024-11-25.") from None
