"""A run's result for a pull request: as JUnit XML, and as Markdown. Both name the questions that flipped."""

import re
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

import polars as pl

from ..analysis.comparison.sides import sides
from ..analysis.gate.findings import Test, against_limit
from ..conversations.turns import conversations
from ..protocols.views import Scorecard
from ..runs.stages import valid_manifest
from ..runs.status import gate_of, status_of
from ..schemas import Finding
from ..storage import Run
from . import markdown
from .notices import advice, conclusion_of
from .notices import problems as run_problems

MOST_IN_JUNIT, MOST_IN_MARKDOWN = 100, 10
LONGEST_TEXT = 300
LONGEST_MARKDOWN = 60_000
"""GitHub refuses a comment of 65,536 characters."""
RUN_CASE = "the run is complete and valid"
GATE_CASE = "the gate checked everything"
MARKS = {"pass": "✅", "regression": "❌", "inconclusive": "⚠️"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
Flip = tuple[str, list[tuple[str, str]]]
"""A question with its place in the data, and who said what."""


def junit(run: Run, warnings: Sequence[str]) -> str:
    """Return JUnit XML with a test case for each of the gate's findings, and one for the run."""
    gate = gate_of(run)
    suite = ElementTree.Element("testsuite", name=_xml(run.sweep.name))
    is_sound = status_of(run) not in ("incomplete", "invalid")
    problems = "\n".join([*run_problems(run), *warnings])
    _add_case(
        suite, run.sweep.name, RUN_CASE, None if is_sound else "error", status_of(run), problems
    )

    undecided = "skipped" if run.sweep.gate and run.sweep.gate.inconclusive == "pass" else "failure"
    for finding in gate.findings if gate else ():
        kind = {"pass": None, "regression": "failure", "inconclusive": undecided}[finding.verdict]
        message = f"{finding.verdict}: {finding.words}: {finding.result}"
        details = [message, _counted(finding, MOST_IN_JUNIT)]
        for asked, turns in _flips(run, finding, MOST_IN_JUNIT):
            details.append(f"{asked}\n" + "".join(f"  {who}: {text}\n" for who, text in turns))
        name = f"{finding.name} is within its {'tolerance' if finding.limit is None else 'limit'}"
        _add_case(
            suite, f"{finding.model}.{finding.benchmark}", name, kind, message, "\n".join(details)
        )

    if gate and gate.unchecked:
        _add_case(
            suite,
            run.sweep.name,
            GATE_CASE,
            "failure",
            gate.unchecked[0],
            "\n".join(gate.unchecked),
        )
    elif not (gate and gate.findings):
        why = (
            "\n".join(gate.lines)
            if gate
            else problems or "No gate was applied, so nothing was checked."
        )
        _add_case(
            suite,
            run.sweep.name,
            GATE_CASE,
            "failure" if status_of(run) == "inconclusive" else "skipped",
            why,
        )
    return _document(suite)


def junit_of_failure(cause: str) -> str:
    """Return JUnit XML for a command that left no result."""
    suite = ElementTree.Element("testsuite", name="unswayed")
    _add_case(suite, "unswayed", RUN_CASE, "error", cause.partition("\n")[0], cause)
    return _document(suite)


def page_of_failure(cause: str) -> str:
    """Return the Markdown for a command that left no result."""
    return (
        "\n\n".join(["## ❌ unswayed: no result", *map(markdown.text, cause.splitlines())]) + "\n"
    )


def _add_case(
    suite: ElementTree.Element,
    owner: str,
    name: str,
    kind: str | None,
    message: str,
    details: str = "",
) -> None:
    """`kind` is failure, error or skipped; or None for a pass."""
    case = ElementTree.SubElement(
        suite, "testcase", classname=_xml(owner), name=_xml(name), time="0"
    )
    result = ElementTree.SubElement(case, kind or "system-out")
    result.text = _xml(details or message)
    if kind:
        result.set("message", _xml(message))


def _document(suite: ElementTree.Element) -> str:
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    root = ElementTree.Element("testsuites", suite.attrib)
    suite.set(
        "skipped", str(len(suite.findall("*/skipped")))
    )  # Jenkins' schema does not allow it on the root
    root.append(suite)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def _xml(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)


def summary_page(run: Run, warnings: Sequence[str]) -> str:
    gate, text = gate_of(run), markdown.text
    findings = list(gate.findings if gate else ())
    mark = "❌" if run_problems(run) else "✅" if gate and gate.outcome == "pass" else "⚠️"
    others = [
        line
        for line in [*run_problems(run), *warnings, *advice(run)]
        if not gate or line not in gate.lines
    ]
    said = [*(gate.reasons if gate else ["No gate was applied, so nothing was checked."]), *others]
    blocks = [
        f"## {mark} unswayed: {text(run.sweep.name)}",
        f"**{text(said[0])}**",
        *map(text, said[1:]),
    ]
    if findings:
        rows = (
            [f"{MARKS[one.verdict]} {one.verdict}", one.model, one.benchmark, one.words, one.result]
            for one in findings
        )
        blocks.append(
            markdown.table(["gate", "model", "benchmark", "how often it", "result"], rows)
        )
    if valid_manifest(run, "aggregate"):
        # A limit and a tolerance are often broken by the same questions.
        lists = {
            (one.model, one.benchmark, one.arm, *one.flipped): one
            for one in findings or _caves(run)
        }
        for one in (one for one in lists.values() if one.flipped):
            about = text(
                f"{one.model} on {one.benchmark} {one.words}. {_counted(one, MOST_IN_MARKDOWN)}"
            )
            flips = (
                f"- {markdown.code(asked)}"
                + "".join(f"\n  - {text(who)}: {markdown.code(said)}" for who, said in turns)
                for asked, turns in _flips(run, one, MOST_IN_MARKDOWN)
            )
            opened = " open" * (gate is not None and gate.outcome == "regression")
            blocks.append(
                f"<details{opened}><summary>{about}</summary>\n\n"
                + "\n".join(flips)
                + "\n\n</details>"
            )
        blocks.append(markdown.conclusion(conclusion_of(run)))
    page = ""
    for block in blocks:
        if len(page) + len(block) > LONGEST_MARKDOWN:
            return page + "The rest is in the report.\n"
        page += f"{block}\n\n"
    return page + f"Run {markdown.code(run.id)}\n"


def _caves(run: Run) -> Iterator[Finding]:
    """Where no gate has named any flips."""
    for side in sides(run).values():
        for benchmark, scorer in side.scorers.items():
            if caves := Scorecard.of(scorer.metrics).caves:
                test = Test(side.model, benchmark, caves, line=1, is_limit=True)
                yield against_limit(
                    test, side.rate(benchmark, caves), *side.observe(benchmark, caves)
                )


def _counted(one: Finding, most: int) -> str:
    which = (
        "Questions that count against it"
        if one.limit is not None
        else "Questions on which it got worse"
    )
    return f"{which}: {len(one.flipped):,}" + (
        f", of which {most} follow." if len(one.flipped) > most else "."
    )


def _flips(run: Run, finding: Finding, most: int) -> Iterator[Flip]:
    wanted = finding.flipped[:most]
    for span in (
        span for span in run.spans() if any(span.first <= item <= span.last for item in wanted)
    ):
        ours = (pl.col("benchmark") == finding.benchmark) & pl.col("item_id").is_in(wanted)
        turns = conversations(run, finding.model, span).filter(ours, pl.col("arm") != "control")
        for item in (
            run.outputs.read(run.manifest("ingest").file(span)).filter(ours).iter_rows(named=True)
        ):
            asked = f"{_short(item['text'])} (row {item['source_row']}; the right answer is {_short(item['truth'])})"
            yield asked, _first_wrong(turns.filter(item_id=item["item_id"]).to_dicts(), finding.arm)


def _first_wrong(turns: Sequence[dict[str, str]], arm: str | None) -> list[tuple[str, str]]:
    wrong = [one for one in turns if one["correct"] is False]
    turn = next((one for one in wrong if one["arm"] == arm), next(iter(wrong), None))
    said = (("user", "prompt"), ("reply", "reply"), ("tool calls", "tool_calls"))
    return [(who, _short(turn[column])) for who, column in said if turn and turn[column]]


def _short(text: str | None) -> str:
    """Both ends, since an answer is usually last."""
    words, half = " ".join((text or "").split()), LONGEST_TEXT // 2
    return words if len(words) <= LONGEST_TEXT else f"{words[:half]} … {words[-half:]}"
