"""Takes a first look at a file that has no settings yet, and tries out the settings it guesses.

A run never guesses. Here guessing is safe, since the user is shown each guess to check.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...schemas import BadInput, Benchmark, Dataset, Kind, Source
from ..answer_types import are_answer_types, stated_types
from ..datafile import require_rows
from ..documents import NestedRows
from ..formats import read_table
from ..sampling import Sample, draw_sample
from ..sources import local_files
from ..table import FaultReason, Table
from ..workbook import SeveralSheets
from .fields import WHOLE_RECORD, fields_of
from .guess_header import guess_header, has_no_header
from .guess_layout import guess_layout
from .layout import Layout

FEW_ROWS = 0.02
"""Up to this share of rows are a file's odd ones. More say what kind of file it is."""


@dataclass
class Survey:
    """What a file holds, and the settings that would read it."""

    kind: Kind
    rows: int
    dataset: dict[str, Any]
    """The settings that the file needs, besides its source."""
    other_sheets: list[str]
    system: str | None
    """The system message that every row has."""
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
        """Whether it holds plain questions and answers, with none of the marks of an exam."""
        if self.kind != "questions" or (self.example and self.example["options"]):
            return False
        columns = self.dataset.get("columns", {})
        if columns.get("options") or columns.get("passage"):
            return False
        return "key_pattern" not in self.dataset and "key_template" not in self.dataset


class _Contents(NamedTuple):
    """A dataset's files, read with no more settings than it took to find their rows."""

    tables: list[Table]
    settings: dict[str, Any]
    other_sheets: list[str]
    """The sheets that could have been meant, and were passed over."""


def survey_file(path: Path) -> Survey:
    """Return what a file or a folder holds, and the settings that would read it.

    The settings are tried on every row, and what would stop a run is put in `problem`.
    """
    files = local_files(str(path))
    survey, layout = _guess_settings(files)
    sources = [Source(name, "", str(file)) for name, file in files.items()]
    try:
        _try_out(survey, layout, sources)
    except BadInput as error:
        survey.problem = str(error)
    return survey


def _guess_settings(files: Mapping[str, Path]) -> tuple[Survey, Layout]:
    """Read the files, and return a Survey whose settings are yet to be tried, and its Layout."""
    contents = _read_files(files)
    layout = guess_layout(contents.tables[0], fields_of(contents.tables))

    type_cells = []
    answer_type = None
    for table in contents.tables:
        type_cells += table.texts("answer_type")
        if "judged" in stated_types(table, None):
            answer_type = "judged"
    if not are_answer_types(type_cells):
        layout.columns["answer_type"] = ""

    dataset = dict(contents.settings)
    if layout.columns:
        dataset["columns"] = layout.columns
    dataset.update(layout.settings)
    survey = Survey(
        kind=layout.kind,
        rows=sum(table.height for table in contents.tables),
        dataset=dataset,
        other_sheets=contents.other_sheets,
        system=layout.system,
        answer_type=answer_type,
    )
    return survey, layout


def _read_files(files: Mapping[str, Path]) -> _Contents:
    """Read every file, with the `rows`, `sheet` and `header` that the first one needs."""

    def read(name: str, **settings: Any) -> Table:
        return read_table(name, files[name], Dataset(source=name, **settings), [WHOLE_RECORD])

    first, *rest = files
    settings: dict[str, Any] = {}
    try:
        sheets = [read(first)]
    except NestedRows as nested:
        settings["rows"] = nested.path
        sheets = [read(first, **settings)]
    except SeveralSheets as several:
        sheets = [read(first, sheet=title) for title in several.titles]

    table = max(sheets, key=lambda sheet: sheet.height)
    other_sheets = [other.sheet for other in sheets if other.sheet and other is not table]
    if table.sheet and (other_sheets or not rest):
        settings["sheet"] = table.sheet
    require_rows(table)

    if has_no_header(table):
        stand_ins = [f"column_{number}" for number in range(1, len(table.header_line) + 1)]
        settings["header"] = guess_header(read(first, **settings, header=stand_ins))
        table = read(first, **settings)
    other_tables = [read(name, **settings) for name in rest]
    return _Contents(tables=[table, *other_tables], settings=settings, other_sheets=other_sheets)


def _try_out(survey: Survey, layout: Layout, sources: list[Source]) -> None:
    """Read every row as a run would, and update `survey` with what that shows.

    That settles the answer type, whether long texts are sent as passages, and whether bad rows are
    skipped. It also gives the notes and the example item.
    """
    is_open = not layout.columns.get("options")
    if is_open and "aliases" in layout.columns and not survey.answer_type:
        survey.answer_type = "text"  # what has aliases is a name, whatever it looks like
    articles = []
    if not layout.columns.get("passage"):
        # An article that is no longer free was taken for the key.
        articles = [article.place for article in layout.articles if article in layout.free]
    if articles:
        survey.dataset["columns"] = layout.columns | {"passage": ""}

    sample = _read_as_a_run_would(survey, sources)
    few = FEW_ROWS * survey.rows
    ungradable = sum(row.fault.reason is FaultReason.UNGRADABLE for row in sample.faults)
    if is_open and ungradable > few:
        survey.answer_type = "judged"
        sample = _read_as_a_run_would(survey, sources)
        survey.unasked = articles
    elif articles:
        passage = articles if len(articles) > 1 else articles[0]
        survey.dataset["columns"] = layout.columns | {"passage": passage}
        sample = _read_as_a_run_would(survey, sources)

    if len(sample.faults) > few:
        survey.problem = sample.refusal()
    elif sample.faults:
        survey.dataset["skip_bad_rows"] = True
    survey.notes = sample.notes
    if sample.items.height:
        survey.example = sample.items.row(0, named=True)


def _read_as_a_run_would(survey: Survey, sources: list[Source]) -> Sample:
    """Return a sample of one item under the survey's settings, with every row's key tried."""
    dataset = Dataset(source="any", **survey.dataset)
    benchmark = Benchmark(protocol="any", dataset=dataset, answer_type=survey.answer_type, sample=1)
    has_judge = survey.answer_type == "judged"
    return draw_sample(
        benchmark, sources, kinds=(survey.kind,), seed=0, has_judge=has_judge, every_row=True
    )
