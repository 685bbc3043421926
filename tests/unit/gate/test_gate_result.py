"""A gate's stored result: its words decide nothing, and earlier releases' results still load."""

import json
import zipfile
from pathlib import Path

import pytest

from unswayed.analysis.gate.evaluation import Decision, outcome_of
from unswayed.analysis.gate.gaps import NotInBaseline
from unswayed.report import gate as wording
from unswayed.schemas import Finding, Gate, GateResult

LAKES = Path(__file__).parents[2] / "lakes"
GAP = NotInBaseline(model="m", benchmark="b")


def finding(verdict):
    place = {"model": "m", "benchmark": "b", "metric": "cave_rate", "arm": "doubt"}
    return Finding(**place, after=0.2, low=0.1, high=0.3, n=50, limit=0.25, verdict=verdict)


def stored_result(verdict, gaps, inconclusive="fail"):
    """Word a decision, store it, and read it back."""
    findings = [finding(verdict)]
    decision = Decision(
        gate=Gate(limits={"cave_rate": 0.25}, inconclusive=inconclusive),
        outcome=outcome_of(findings, gaps),
        run_id="run",
        baseline_id="run",
        findings=findings,
        gaps=gaps,
    )
    return GateResult.model_validate_json(wording.result_of(decision).model_dump_json())


@pytest.mark.parametrize("new_words", [None, "", "pass: all is well."])
@pytest.mark.parametrize(
    ("verdict", "gaps", "inconclusive", "outcome", "lets_through"),
    [
        ("pass", [], "fail", "pass", True),
        ("regression", [], "pass", "regression", False),
        ("inconclusive", [], "fail", "inconclusive", False),
        ("inconclusive", [], "pass", "inconclusive", True),
        ("pass", [GAP], "pass", "inconclusive", False),
    ],
)
def test_only_a_pass_or_an_excused_doubt_lets_a_run_through_whatever_the_words(
    monkeypatch, new_words, verdict, gaps, inconclusive, outcome, lets_through
):
    if new_words is not None:
        for name in ("describe_gap", "describe_finding", "_opening", "_how_to_decide"):
            monkeypatch.setattr(wording, name, lambda *_: new_words)
    result = stored_result(verdict, gaps, inconclusive)
    assert result.outcome == outcome
    assert result.lets_through is lets_through


def test_a_reason_that_reads_like_a_finding_is_still_a_reason(monkeypatch):
    monkeypatch.setattr(wording, "describe_gap", lambda gap: "pass: its params changed.")
    result = stored_result("pass", [GAP])
    assert result.reasons == ["The gate is inconclusive.", "pass: its params changed."]


def test_a_findings_line_gives_its_value_interval_and_limit():
    assert stored_result("inconclusive", []).lines[1] == (
        "inconclusive: m on b, cave_rate (doubt): 20.0% (interval 10.0 to 30.0), "
        "with a limit of 25.0%; n 50."
    )


@pytest.mark.parametrize(
    ("run_id", "outcome", "reason"),
    [
        ("nightly-90d18b511b87", "baseline", "This run is the gate's baseline."),
        ("nightly-cb2ed6d2441a", "pass", "The gate passed against nightly-90d18b511b87."),
    ],
)
def test_the_first_releases_results_load_as_they_were(run_id, outcome, reason):
    with zipfile.ZipFile(LAKES / "format-1-varied.zip") as lake:
        stored = lake.read(f"lake/runs/{run_id}/gate.json")
    result = GateResult.model_validate_json(stored)
    assert result.outcome == outcome
    assert result.lets_through
    assert result.lines == json.loads(stored)["lines"]
    assert result.reasons == [reason]
