"""When a stage's output is out of date, and how a run then stands."""

import pytest
from empty_runs import new_run, path_of, perform

from unswayed.runs.stages import STAGES, run_digest, stages_between, valid_manifest
from unswayed.runs.status import status_of
from unswayed.schemas import BadInput, LowCoverage, Usage

TO_METRICS = ("ingest", "materialize", "call", "parse", "aggregate")
ONE_FAILED_CALL = {"openai/m": Usage(statuses={"failed": 1}, left=1)}


@pytest.fixture
def run(tmp_path):
    run = new_run(tmp_path)
    perform(run, *TO_METRICS)
    return run


def stale_stages(run):
    reasons = {name: STAGES[name].staleness(run) for name in TO_METRICS}
    return {name: reason for name, reason in reasons.items() if reason}


def test_every_stage_of_a_new_run_is_due(tmp_path):
    run = new_run(tmp_path)
    assert stale_stages(run) == dict.fromkeys(TO_METRICS, "absent")
    assert status_of(run) == "partial"


def test_no_stage_of_a_finished_run_is_due(run):
    assert stale_stages(run) == {}
    assert status_of(run) == "done"


def test_a_stage_that_the_sweep_does_not_have_is_never_due(run):
    assert STAGES["gate"].staleness(run) is None
    assert STAGES["review"].staleness(run) is None


def test_a_new_output_makes_every_later_stage_invalid(run):
    perform(run, "materialize", content=b"other rows")
    assert stale_stages(run) == {"call": "inputs", "parse": "inputs", "aggregate": "inputs"}
    assert valid_manifest(run, "aggregate") is None


def test_the_same_output_written_again_changes_nothing_later(run):
    perform(run, "materialize")
    assert stale_stages(run) == {}


def test_a_scoring_setting_makes_only_the_metrics_invalid(run, tmp_path):
    stricter = new_run(tmp_path, min_coverage=0.99)
    assert stricter.id == run.id
    assert stale_stages(stricter) == {"aggregate": "settings"}
    assert status_of(stricter) == "partial"


def test_new_code_makes_a_stage_due_but_leaves_its_output_valid(run, monkeypatch):
    monkeypatch.setattr(STAGES["parse"], "code", ("data/datasets.yaml",))
    assert stale_stages(run) == {"parse": "code"}
    assert valid_manifest(run, "parse") is not None


def test_a_new_suite_makes_its_stage_due_but_leaves_its_output_valid(run, monkeypatch):
    monkeypatch.setattr(STAGES["parse"], "context", lambda run: "a suite's digest")
    assert stale_stages(run) == {"parse": "context"}
    assert valid_manifest(run, "parse") is not None


def test_a_deleted_file_makes_its_stage_due(run):
    run.lake.delete(path_of(run, "parsed"))
    assert stale_stages(run) == {"parse": "files"}


def test_a_failed_call_leaves_the_call_stage_due_and_the_run_incomplete(run):
    perform(run, "call", usage=ONE_FAILED_CALL)
    perform(run, "parse", "aggregate")
    assert stale_stages(run) == {"call": "incomplete"}
    assert status_of(run) == "incomplete"


def test_low_coverage_makes_a_run_invalid(run):
    low = LowCoverage(benchmark="assertbench", model="openai/m", arms={"neutral": 0.5})
    perform(run, "aggregate", low_coverage=[low])
    assert status_of(run) == "invalid"


def test_a_gate_that_was_never_applied_does_not_let_a_run_through(run, tmp_path):
    gated = new_run(tmp_path, gate={"limits": {"cave_rate": 0.2}})
    assert STAGES["gate"].staleness(gated) == "absent"
    assert status_of(gated) == "inconclusive"


def test_a_stage_cannot_be_done_before_those_that_it_reads(tmp_path):
    run = new_run(tmp_path)
    with pytest.raises(BadInput, match="ingest"):
        perform(run, "materialize")
    assert run.outputs.manifest("materialize") is None


def test_work_that_fails_leaves_the_old_output_valid(run):
    def fail():
        run.outputs.write(path_of(run, "parsed"), b"half of the rows")
        raise RuntimeError

    with pytest.raises(RuntimeError):
        STAGES["parse"].perform(run, fail)
    assert run.outputs.content(valid_manifest(run, "parse").files[0]) == b"rows"


def test_the_runs_digest_follows_its_files(run):
    before = run_digest(run)
    assert run_digest(run) == before
    perform(run, "aggregate", content=b"other rows")
    assert run_digest(run) != before


@pytest.mark.parametrize(
    ("first", "last", "stages"),
    [
        (None, "call", ["ingest", "materialize", "call"]),
        ("review", "aggregate", ["review", "aggregate", "gate"]),
        ("report", None, ["gate", "report"]),
    ],
)
def test_the_gate_goes_with_the_stage_on_either_side(first, last, stages):
    assert stages_between(first, last) == stages


@pytest.mark.parametrize(("first", "last"), [("parse", "call"), ("prase", None)])
def test_stages_out_of_order_or_unknown_are_refused(first, last):
    with pytest.raises(BadInput):
        stages_between(first, last)
