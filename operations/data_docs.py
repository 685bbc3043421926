"""Writes Great Expectations' Data Docs for a run: an index, and a page for each suite.

Its own pages fetch scripts from other sites, and show a table's values as HTML. So the values are
escaped first, and of each page only the text and its structure are kept.
"""

import html
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import nh3
import polars as pl
from great_expectations.core import ExpectationSuiteValidationResult
from great_expectations.render.renderer import ValidationResultsPageRenderer
from great_expectations.render.view import DefaultJinjaComponentView

from ..runs.expectations import suite_of_run
from ..runs.stages import valid_manifest
from ..schemas import BadInput, suites
from ..schemas.stages import STAGE_OF
from ..schemas.validation import run_suite
from ..storage import Run
from ..storage.permissions import PRIVATE
from ..storage.protection import make_protected_folder
from ..tasks.call.checks import PinsAndCalls, read_by_shard
from ..tasks.call.workload import CALL, REVIEW

KEPT_TAGS = {
    *("div", "span", "p", "strong"),
    *("h4", "h5", "h6"),
    *("ul", "ol", "li"),
    *("table", "thead", "tbody", "tr", "th", "td"),
}
MARKS_IN_WORDS = {
    '<i class="fas fa-check-circle text-success"': "met <i ",
    '<i class="fas fa-times text-danger"': "<strong>FAILED</strong> <i ",
}
"""Great Expectations' tick and cross are glyphs of a font that is not fetched."""

PAGE_START = (
    '<!doctype html><html lang="en"><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width">\n'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
)
"""How every page begins. It is also how a page that any release wrote is known to be ours."""
STYLE = """
body {font: 15px/1.5 system-ui; max-width: 70rem; margin: 2rem auto; padding: 0 1rem}
table {border-collapse: collapse; margin: .5rem 0}
h5 {font-size: 1.1rem; margin: 1.5rem 0 0}
th, td {border: 1px solid #ccc; padding: .3rem .6rem; text-align: left; vertical-align: top;
  overflow-wrap: anywhere}
.badge {background: #eee; padding: 0 .3rem}
"""


class Page(NamedTuple):
    """One page, before it is given its head and its style."""

    title: str
    body: str


def write_data_docs(run: Run, folder: Path) -> str:
    """Validate a run's stored tables afresh, write the pages, and return the index's path."""
    run = run.snapshot()
    pages = {}
    index_rows = []
    for name, suite in _named_suites(run):
        validation = run_suite(name, *suite)
        body = f'<p><a href="index.html">All suites</a></p>{_render(validation)}'
        pages[f"{name}.html"] = Page(f"{name}, in run {run.id}", body)
        index_rows.append(_index_row(name, validation))
    if not pages:
        raise BadInput(f"Run {run.id} has no table to validate yet. Run its sweep first.")
    index = f"<table>{''.join(index_rows)}</table>"
    pages["index.html"] = Page(f"Data Docs of run {run.id}", index)

    try:
        _write_pages(folder, pages)
    except OSError as error:
        raise BadInput(f"{folder} cannot be written: {error.strerror}.") from None
    return str((folder / "index.html").absolute())


def _named_suites(run: Run) -> Iterator[tuple[str, suites.Suite]]:
    """Yield each suite that has a table in this run, with its page's name, in the stages' order."""
    yield from _suites_on(run, "items")
    yield from _suites_on(run, "prompts")
    yield from _suites_on_pins_and_calls(run)
    yield from _suites_on(run, "parsed")
    yield from _suites_on(run, "metrics")


def _suites_on(run: Run, table: str) -> Iterator[tuple[str, suites.Suite]]:
    """Yield the shipped suites on a table and then the user's, if the table is up to date."""
    manifest = valid_manifest(run, STAGE_OF[table])
    if manifest is None:
        return
    shipped = {
        "items": suites.items,
        "prompts": suites.prompts,
        "parsed": suites.readings,
        "metrics": suites.metrics,
    }
    rows = pl.concat(run.outputs.read(file) for file in manifest.files)
    yield table, shipped[table](rows)
    if table == "metrics":
        yield "coverage", suites.coverage(rows, run.sweep.min_coverage)
    if run.sweep.expectations.get(table):
        yield f"your-{table}", suite_of_run(run, table, manifest.files)


def _suites_on_pins_and_calls(run: Run) -> Iterator[tuple[str, suites.Suite]]:
    """Yield the suites on `pins` and `reader_pins`, and then on the calls that those name."""
    pin_files = []
    for workload in (CALL, REVIEW):
        manifest = valid_manifest(run, workload.stage)
        if manifest is None:
            continue
        files = [file for file in manifest.files if file.table == workload.table]
        if files:
            yield workload.table, suites.pins(pl.concat(run.outputs.read(file) for file in files))
            pin_files += files
    if pin_files:
        shards = list(read_by_shard(run, pin_files, run.caches()))
        yield "calls", suites.calls(PinsAndCalls.concat(shards).calls)


def _render(validation: ExpectationSuiteValidationResult) -> str:
    """Return Great Expectations' own account of a validation, as HTML that fetches nothing."""
    for result in validation.results:
        result.result = _escaped(result.result)
    document = ValidationResultsPageRenderer().render(validation)
    view = DefaultJinjaComponentView()
    parts = []
    for section in document.sections[1:]:  # the first is about Great Expectations itself
        for block in section.content_blocks:
            content = block.to_json_dict()
            variables = {"content_block": content, "section_loop": {}, "content_block_loop": {}}
            parts.append(view.render(variables))

    body = "".join(parts)
    for mark, words in MARKS_IN_WORDS.items():
        body = body.replace(mark, words)
    return nh3.clean(body, KEPT_TAGS, attributes={"span": {"class"}})


def _escaped(value: Any) -> Any:
    """Return a value with every string in it escaped for HTML, however deeply it is nested."""
    if isinstance(value, dict):
        return {name: _escaped(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_escaped(part) for part in value)
    if isinstance(value, str):
        return html.escape(value)
    return value


def _index_row(name: str, validation: ExpectationSuiteValidationResult) -> str:
    """Return a suite's row in the index."""
    met = sum(bool(result.success) for result in validation.results)
    verdict = "Passed" if validation.success else "<strong>Failed</strong>"
    link = f'<a href="{name}.html">{name}</a>'
    return f"<tr><td>{link}<td>{verdict}<td>{met} of {len(validation.results)} met"


def _write_pages(folder: Path, pages: dict[str, Page]) -> None:
    """Write every page, or none if that would replace a file which is not ours."""
    make_protected_folder(folder)
    for name in pages:
        _check_is_ours(folder / name)
    for name, page in pages.items():
        title = html.escape(page.title)
        head = f"{PAGE_START}<title>{title}</title><style>{STYLE}</style>"
        (folder / name).unlink(missing_ok=True)
        PRIVATE.write(folder / name, f"{head}<h1>{title}</h1>{page.body}</html>".encode())


def _check_is_ours(path: Path) -> None:
    """Refuse to replace a page that we did not write, such as a user's own index.html."""
    if not path.exists():
        return
    content = path.read_bytes().replace(b"\r\n", b"\n")
    if not content.startswith(PAGE_START.encode()):
        raise BadInput(
            f"{path} is not a page of ours, so nothing was written. Choose another folder."
        )
