"""A first look at a file that has no settings yet. Unlike ingestion it guesses, and the user checks its guesses."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...schemas import BadInput, Benchmark, Dataset, Kind, Source
from ..answers import are_answer_types, stated_types
from ..datafile import require_rows
from ..documents import NestedRows
from ..formats import read_table
from ..items import UNGRADABLE, Ingested, examine
from ..sources import local_files
from ..table import Table
from ..workbook import SeveralSheets
from .asked import guess_layout
from .fields import fields_of
from .header import is_headless, names_for
from .layout import Layout

FEW = 0.02
"""Up to this share of rows are a file's odd ones. More say what kind of file it is."""


@dataclass
class Survey:
    kind: Kind
    rows: int
    dataset: dict[str, Any]
    """The settings that the file needs, besides its source."""
    other_sheets: list[str]
    system: str | None
    answer_type: str | None = None
    example: dict[str, Any] | None = None
    """A row of `items`."""
    unasked: list[str] = field(default_factory=list)
    """The columns that were taken for the answers' source, and not for a passage."""
    notes: list[str] = field(default_factory=list)
    problem: str | None = None
    """What would stop a run."""

    @property
    def is_faq(self) -> bool:
        """Whether it holds plain questions with their answers, and none of the marks of an exam or a benchmark."""
        if self.kind != "questions" or (self.example and self.example["options"]):
            return False
        columns = self.dataset.get("columns", {})
        if columns.get("options") or columns.get("passage"):
            return False
        return "key_pattern" not in self.dataset and "key_template" not in self.dataset


def survey(path: Path) -> Survey:
    files = local_files(str(path))
    tables, settings, other_sheets = _read(files)
    layout = guess_layout(tables[0], fields_of(tables))
    if not are_answer_types(
        [cell for table in tables for cell in table.columns.get("answer_type", ())]
    ):
        layout.columns["answer_type"] = ""
    dataset = settings | ({"columns": layout.columns} if layout.columns else {}) | layout.settings
    found = Survey(
        layout.kind,
        sum(len(table.numbers) for table in tables),
        dataset,
        other_sheets,
        layout.system,
    )
    found.answer_type = (
        "judged" if any("judged" in stated_types(table, None) for table in tables) else None
    )
    del tables
    try:
        _try_out(found, layout, [Source(name, "", str(file)) for name, file in files.items()])
    except BadInput as error:
        found.problem = str(error)
    return found


def _read(files: dict[str, Path]) -> tuple[list[Table], dict[str, Any], list[str]]:
    """Every file, the settings that it took to read them, and the sheets that were passed over."""

    def read(name: str, **settings: Any) -> Table:
        return read_table(name, files[name], Dataset(source=name, **settings), ["@"])

    first, *rest = files
    settings: dict[str, Any] = {}
    try:
        sheets = [read(first)]
    except NestedRows as nested:
        settings["rows"] = nested.path
        sheets = [read(first, **settings)]
    except SeveralSheets as several:
        sheets = [read(first, sheet=title) for title in several.titles]
    table = max(sheets, key=lambda each: len(each.numbers))
    other_sheets = [each.sheet for each in sheets if each.sheet and each is not table]
    if table.sheet and (other_sheets or not rest):
        settings["sheet"] = table.sheet
    require_rows(table)
    if is_headless(table):
        numbered = [f"column_{number}" for number, _ in enumerate(table.header_line, 1)]
        settings["header"] = names_for(read(first, **settings, header=numbered))
        table = read(first, **settings)
    return [table, *(read(name, **settings) for name in rest)], settings, other_sheets


def _try_out(found: Survey, layout: Layout, sources: list[Source]) -> None:
    """Read every row as a run would. That settles the answer type, and what to do about bad rows."""

    def attempt() -> Ingested:
        dataset = Dataset(source="any", **found.dataset)
        benchmark = Benchmark(
            protocol="any", dataset=dataset, answer_type=found.answer_type, sample=1
        )
        return examine(
            benchmark, sources, (found.kind,), 0, found.answer_type == "judged", every_row=True
        )

    is_open = not layout.columns.get("options")
    if is_open and "aliases" in layout.columns:
        found.answer_type = (
            found.answer_type or "text"
        )  # what has aliases is a name, whatever it looks like
    articles = []
    if not layout.columns.get("passage"):
        articles = [
            article.place for article in layout.articles if article in layout.free
        ]  # not taken for the key
    if articles:
        found.dataset["columns"] = layout.columns | {"passage": ""}
    read = attempt()
    if is_open and sum(fault.reason == UNGRADABLE for _, fault in read.faults) > FEW * found.rows:
        found.answer_type = "judged"
        read = attempt()
        found.unasked = articles
    elif articles:
        found.dataset["columns"] = layout.columns | {
            "passage": articles if len(articles) > 1 else articles[0]
        }
        read = attempt()
    if len(read.faults) > FEW * found.rows:
        found.problem = read.refusal()
    elif read.faults:
        found.dataset["skip_bad_rows"] = True
    found.notes, found.example = read.notes, next(read.items.iter_rows(named=True), None)
