"""Great Expectations' Data Docs for a run.

Its own pages fetch scripts from other sites, and show a table's values as HTML. So the values are escaped first, and
of each page only the text and its structure are kept.
"""

import html
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nh3
import polars as pl
from great_expectations.render.renderer import ValidationResultsPageRenderer
from great_expectations.render.view import DefaultJinjaComponentView

from ..runs.expectations import rows_for
from ..runs.stages import valid_manifest
from ..schemas import BadInput, suites
from ..schemas.validation import run_checkpoint, users_suite
from ..storage import STAGE_OF, Run
from ..storage.permissions import PRIVATE
from ..storage.protection import make_protected_folder

_TAGS = {
    "div",
    "span",
    "p",
    "ul",
    "ol",
    "li",
    "h4",
    "h5",
    "h6",
    "strong",
    "table",
    "thead",
    "tbody",
    "tr",
    "th",
    "td",
}
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title><style>body {{font: 15px/1.5 system-ui; max-width: 70rem; margin: 2rem auto; padding: 0 1rem}}
table {{border-collapse: collapse; margin: .5rem 0}} h5 {{font-size: 1.1rem; margin: 1.5rem 0 0}}
th, td {{border: 1px solid #ccc; padding: .3rem .6rem; text-align: left; vertical-align: top; overflow-wrap: anywhere}}
.badge {{background: #eee; padding: 0 .3rem}}</style><h1>{title}</h1>{body}</html>"""


def write_data_docs(run: Run, folder: Path) -> str:
    """Validates each stored table afresh. Returns the path of the index."""
    pages, lines = {}, []
    for name, (rows, suite) in _suites(run := run.snapshot()):
        result = run_checkpoint(name, rows, suite)
        for one in result.results:
            one.result = _escaped(one.result)
        sections = (
            ValidationResultsPageRenderer().render(result).sections[1:]
        )  # after its notes on itself
        blocks = (block.to_json_dict() for section in sections for block in section.content_blocks)
        view = DefaultJinjaComponentView()
        body = "".join(
            view.render({"content_block": block, "section_loop": {}, "content_block_loop": {}})
            for block in blocks
        )
        body = nh3.clean(
            body.replace(*_PASSED).replace(*_FAILED), _TAGS, attributes={"span": {"class"}}
        )
        pages[f"{name}.html"] = (
            f"{name}, in run {run.id}",
            f'<p><a href="index.html">All suites</a></p>{body}',
        )
        passed = sum(bool(one.success) for one in result.results)
        verdict = "Passed" if result.success else "<strong>Failed</strong>"
        lines.append(
            f'<tr><td><a href="{name}.html">{name}</a><td>{verdict}<td>{passed} of {len(result.results)} met'
        )
    if not pages:
        raise BadInput(f"Run {run.id} has no table to validate yet. Run its sweep first.")
    pages["index.html"] = f"Data Docs of run {run.id}", f"<table>{''.join(lines)}</table>"
    try:
        make_protected_folder(folder)
        for name in pages:
            _check_is_ours(folder / name)
        for name, (title, body) in pages.items():
            (folder / name).unlink(missing_ok=True)
            PRIVATE.write(folder / name, _PAGE.format(title=html.escape(title), body=body).encode())
    except OSError as error:
        raise BadInput(f"{folder} cannot be written: {error.strerror}.") from None
    return str((folder / "index.html").absolute())


def _check_is_ours(page: Path) -> None:
    """Refuse to replace a page that we did not write, such as a user's own index.html."""
    beginning = _PAGE.partition("<title>")[0].encode()
    if page.exists() and not page.read_bytes().replace(b"\r\n", b"\n").startswith(beginning):
        raise BadInput(
            f"{page} is not a page of ours, so nothing was written. Choose another folder."
        )


# Its marks are glyphs of a font that is not fetched.
_PASSED = '<i class="fas fa-check-circle text-success"', "met <i "
_FAILED = '<i class="fas fa-times text-danger"', "<strong>FAILED</strong> <i "


def _suites(run: Run) -> Iterator[tuple[str, suites.Suite]]:
    shipped = {
        "items": suites.items,
        "prompts": suites.prompts,
        "parsed": suites.readings,
        "metrics": suites.metrics,
    }
    for table, suite_of in shipped.items():
        if manifest := valid_manifest(run, STAGE_OF[table]):
            yield table, suite_of(rows := pl.concat(map(run.outputs.read, manifest.files)))
            if table == "metrics":
                yield "coverage", suites.coverage(rows, run.sweep.min_coverage)
            if saved := run.sweep.expectations.get(table):
                yield (
                    f"your-{table}",
                    (rows_for(run, table, manifest.files), users_suite(table, saved)),
                )


def _escaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _escaped(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_escaped, value))
    return html.escape(value) if isinstance(value, str) else value
