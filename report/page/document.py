"""Writes the run's report, and each of its charts as a file."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jinja2
import polars as pl
from markupsafe import Markup

from ...analysis.comparison.ranking import cures
from ...analysis.comparison.sides import sides
from ...protocols.registry import protocol_of
from ...protocols.views import Scorecard
from ...runs.status import gate_of
from ...runs.usage import usage_of
from ...schemas import BadInput, Benchmark, Conclusion, Invalid, Number, amount, dollars, interval
from ...storage import Output, Run, earlier, slug
from ..conclusion import conclude, model_labelled
from ..notices import advice, caveat, problems
from . import provenance
from .conversations import LONGEST_TEXT, as_script, hold
from .figures import Figure, by_task, draw
from .links import Links
from .numbers import read_numbers
from .outcomes import OUTCOMES
from .variation import Epoch, Wordings, history, over_time, wordings

MOST_BYTES = 14_000_000
EPOCHS_HELD = 4
"""The page holds conversations from this many, its own included."""
PAGE = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class Section:
    benchmark: Benchmark
    card: Scorecard
    headlines: pl.DataFrame
    figures: list[Figure]
    wordings: list[Wordings]
    is_judged: bool

    @classmethod
    def of(
        cls, run: Run, benchmark: Benchmark, epochs: Sequence[Epoch], judged: Sequence[str]
    ) -> "Section":
        protocol, numbers = protocol_of(benchmark), read_numbers(run, benchmark)
        card = Scorecard.of(protocol.metrics())
        declared = (figure for view in protocol.views for figure in draw(view, numbers))
        figures = (
            [*over_time(numbers, card.main, epochs), *declared, *by_task(numbers, card.main)]
            if numbers.height
            else []
        )
        headlines = numbers.drop_nulls("headline").filter(by="all")
        return cls(
            benchmark, card, headlines, figures, list(wordings(numbers)), benchmark.name in judged
        )


@dataclass(frozen=True)
class Drawing:
    file: str
    svg: bytes

    @property
    def uri(self) -> str:
        """As an image, an SVG can run no script and fetch nothing."""
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"


def write_files(run: Run) -> Output:
    while True:
        before = {one.id for one in earlier(run)}
        try:
            return _write(run.snapshot())
        except (BadInput, Invalid):
            if before <= {
                one.id for one in earlier(run)
            }:  # otherwise an epoch was pruned while it was being read
                raise


def _write(run: Run) -> Output:
    each, epochs, judged = sides(run), history(run), model_labelled(run)
    conclusion, sections = (
        conclude(run, each),
        [Section.of(run, one, epochs, judged) for one in run.sweep.benchmarks],
    )
    charts = [(one, chart) for one in sections for figure in one.figures for chart in figure.charts]
    # The number keeps apart names that share a slug. A file goes about alone, so it says where it is from.
    drawings = {
        chart: Drawing(
            f"charts/{number:02}_{slug(one.benchmark.name)}_{slug(chart.title)}.svg",
            chart.svg(one.benchmark.name + ", model-labelled" * one.is_judged),
        )
        for number, (one, chart) in enumerate(charts, 1)
    }
    runs = {epoch.run.id: epoch.run for epoch in reversed(epochs)}
    links = Links(runs, {(run.id, name): side for name, side in each.items()})
    page = _page(run, conclusion, links, sections=sections, drawings=drawings, cures=cures(each))
    files = {one.file: one.svg for one in drawings.values()} | {"report.html": page}
    written = [
        run.outputs.write(f"{run.folder('reports')}/{name}", data) for name, data in files.items()
    ]
    return Output(files=written, conclusion=conclusion)


def _page(run: Run, conclusion: Conclusion, links: Links, **parts: object) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    public = partial(provenance.without_folders, run)
    templates.filters.update(
        amount=amount, dollars=dollars, public=public, count="{:,}".format, address=links.address
    )
    templates.filters.update(number=Number.model_validate)
    gate = gate_of(run)
    lines = filter(None, [*problems(run), caveat(run, "aggregate"), *advice(run)])
    body = templates.get_template("body.html").render(
        run=run,
        conclusion=conclusion,
        gate=gate,
        notes=[line for line in lines if not gate or line not in gate.lines],
        interval=interval,
        outcomes=OUTCOMES,
        longest_text=LONGEST_TEXT,
        asked=partial(provenance.asked, run),
        stages=provenance.manifests(run),
        usage=usage_of(run),
        **parts,
    )
    style = (PAGE / "style.css").read_text(encoding="utf-8")
    script = "".join(
        (PAGE / f"{name}.js").read_text(encoding="utf-8")
        for name in ("data", "conversation", "pages")
    )
    page = templates.get_template("report.html").render(
        run=run,
        body=Markup(body),
        data=Markup(_data(links, MOST_BYTES - len(body.encode()))),
        policy=f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'",
        style=Markup(style),
        script=Markup(script),
    )
    return page.encode()


def _data(links: Links, most_bytes: int) -> str:
    runs = list(links.runs.values())
    held = hold(runs[:EPOCHS_HELD], most_bytes - 500 * len(links.numbers), links.overhead())
    every = [
        (run.id, one.name, model.name)
        for run in runs
        for one in run.sweep.benchmarks
        for model in run.sweep.models
    ]
    return as_script(
        {
            "runs": [(run.id, run.record.epoch or "no epoch") for run in runs[:EPOCHS_HELD]],
            "groups": [
                (group, held.groups.get(group, []), held.totals.get(group))
                for group in every
                if group in held.groups or group in held.totals
            ],
            "numbers": links.resolved(held),
            "outcomes": OUTCOMES,
            "texts": list(held.texts),
        }
    )


def _hash(source: str) -> str:
    """How a Content-Security-Policy names the one inline style or script that it allows."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
