"""Writes a run's report: one HTML page, and each of its charts as a file."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jinja2
from markupsafe import Markup

from ...analysis.comparison.cures import cures
from ...analysis.comparison.sides import sides
from ...runs.status import gate_of
from ...runs.usage import usage_of
from ...schemas import BadInput, Invalid, Number, amount, dollars, interval
from ...storage import Output, Run, runs_before, slug
from ..comparison_wording import describe_cure
from ..conclusion import conclude
from ..findings import model_labelled
from ..gate import describe_result
from ..notices import caveat_of, notes_of, problems_of
from . import provenance
from .charts import Chart
from .conversations import Group, as_script, pack
from .links import Links
from .outcomes import OUTCOMES
from .sections import Section, section_of
from .transcripts import LONGEST_TEXT
from .variation import epoch_label, history

MOST_BYTES = 14_000_000
BYTES_PER_NUMBER = 500
"""About what the description of a linked number adds to the page, without its conversations."""
EPOCHS_HELD = 4
"""The page holds conversations from this many epochs, its own included."""

TEMPLATES = Path(__file__).with_name("templates")
SCRIPTS = ("data.js", "conversation.js", "pages.js", "navigation.js")
"""They are joined into one script, in which each may use the names of those before it."""


@dataclass(frozen=True)
class Drawing:
    """A chart as SVG, and the name of its file in the report's folder."""

    file: str
    svg: bytes

    @property
    def uri(self) -> str:
        """The SVG as the source of an image, in which it can run no script and fetch nothing."""
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"


def write_files(run: Run) -> Output:
    """Write a run's report, starting again if an earlier epoch is pruned while it is being read."""
    while True:
        epochs_before = _earlier_run_ids(run)
        try:
            return _write(run.snapshot())
        except (BadInput, Invalid):
            was_pruned = not epochs_before <= _earlier_run_ids(run)
            if not was_pruned:
                raise


def _earlier_run_ids(run: Run) -> set[str]:
    """Return the ids of the runs that come before this one in its sweep's timeline."""
    return {other.id for other in runs_before(run)}


def _write(run: Run) -> Output:
    """Work out the conclusion, draw the charts, render the page, and write them all."""
    models = sides(run)
    conclusion = conclude(run, models)
    epochs = history(run)
    judged = model_labelled(run)
    sections = [
        section_of(run, benchmark, epochs, is_model_labelled=benchmark.name in judged)
        for benchmark in run.sweep.benchmarks
    ]
    drawings = _draw_charts(sections)

    links = Links(
        runs={epoch.run.id: epoch.run for epoch in reversed(epochs)},
        sides={(run.id, name): side for name, side in models.items()},
    )
    templates = _environment(run, links)
    body = templates.get_template("body.html").render(
        conclusion=conclusion,
        sections=sections,
        drawings=drawings,
        cures=cures(models),
        gate=gate_of(run),
        notes=_notes(run),
        stages=provenance.manifests(run),
        usage=usage_of(run),
    )
    # Only when the body has been rendered is it known which numbers are linked.
    data = _script_data(links, MOST_BYTES - len(body.encode()))
    page = _whole_page(templates, body, data)

    folder = run.folder("reports")
    files = []
    for drawing in drawings.values():
        files.append(run.outputs.write(f"{folder}/{drawing.file}", drawing.svg))
    files.append(run.outputs.write(f"{folder}/report.html", page.encode()))
    return Output(files=files, conclusion=conclusion)


def _draw_charts(sections: Sequence[Section]) -> dict[Chart, Drawing]:
    """Render every chart as SVG and name its file. Its subtitle names its benchmark.

    The subtitle is there because a chart's file may be shared without the page.
    """
    drawings: dict[Chart, Drawing] = {}
    for section in sections:
        benchmark = section.benchmark.name
        subtitle = f"{benchmark}, model-labelled" if section.is_model_labelled else benchmark
        for figure in section.figures:
            for chart in figure.charts:
                number = len(drawings) + 1  # keeps apart titles that share a slug
                file = f"charts/{number:02}_{slug(benchmark)}_{slug(chart.title)}.svg"
                drawings[chart] = Drawing(file, chart.svg(subtitle))
    return drawings


def _environment(run: Run, links: Links) -> jinja2.Environment:
    """Return the templates, with the filters and functions that they call."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        address=links.address,
        amount=amount,
        as_number=Number.model_validate,
        dollars=dollars,
        thousands="{:,}".format,
        without_folders=partial(provenance.without_folders, run),
    )
    templates.globals.update(
        run=run,
        asked=partial(provenance.asked, run),
        describe_cure=describe_cure,
        describe_result=describe_result,
        interval=interval,
        longest_text=LONGEST_TEXT,
    )
    return templates


def _notes(run: Run) -> list[str]:
    """Return the text of the run's problems and notes, and any caveat that its metrics are stale.

    The gate's lines are left out, since they have a box of their own.
    """
    notices = problems_of(run)
    caveat = caveat_of(run, "aggregate")
    if caveat:
        notices.append(caveat)
    notices += notes_of(run)
    return [notice.text for notice in notices if notice.code != "gate"]


def _script_data(links: Links, most_bytes: int) -> str:
    """Return the JSON that the page's script reads: the conversations, and the links to them."""
    runs = list(links.runs.values())[:EPOCHS_HELD]
    room = most_bytes - BYTES_PER_NUMBER * len(links.numbers)
    packed = pack(runs, room, links.bytes_per_conversation())

    groups = []
    for run in runs:
        for benchmark in run.sweep.benchmarks:
            for model in run.sweep.models:
                group = Group(run.id, benchmark.name, model.name)
                if group in packed.groups or group in packed.totals:
                    groups.append((group, packed.groups.get(group, []), packed.totals.get(group)))
    data = {
        "runs": [(run.id, epoch_label(run)) for run in runs],
        "groups": groups,
        "numbers": links.resolved(packed),
        "outcomes": OUTCOMES,
        "texts": list(packed.texts),
    }
    return as_script(data)


def _whole_page(templates: jinja2.Environment, body: str, data: str) -> str:
    """Return the HTML, with style and script inline and a security policy that allows no other."""
    style = (TEMPLATES / "style.css").read_text(encoding="utf-8")
    script = "\n".join((TEMPLATES / name).read_text(encoding="utf-8") for name in SCRIPTS)
    policy = [
        "default-src 'none'",
        "img-src data:",
        f"style-src {_policy_hash(style)}",
        f"script-src {_policy_hash(script)}",
        "base-uri 'none'",
        "form-action 'none'",
    ]
    return templates.get_template("report.html").render(
        body=Markup(body),
        data=Markup(data),
        policy="; ".join(policy),
        style=Markup(style),
        script=Markup(script),
    )


def _policy_hash(source: str) -> str:
    """Return the name by which a Content-Security-Policy allows one inline style or script."""
    sha256 = hashlib.sha256(source.encode()).digest()
    return f"'sha256-{base64.b64encode(sha256).decode()}'"
