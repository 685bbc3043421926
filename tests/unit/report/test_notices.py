"""What is said beside a run's numbers. The runs are a released lake's, some with edited records."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from unswayed.report import notices
from unswayed.storage import Catalog, Lake

LAKES = Path(__file__).parents[2] / "lakes"


def open_run(folder, archive, name=None):
    if not (folder / "lake").exists():
        shutil.unpack_archive(LAKES / f"{archive}.zip", folder)
    return Catalog.of(Lake.open(folder / "lake")).named(name)


@pytest.fixture
def varied(tmp_path):
    return lambda name: open_run(tmp_path, "format-1-varied", name)


@pytest.fixture
def run_with(tmp_path):
    """Return a finished run of the model `m`, after editing its usage or one of its manifests."""

    def edit(stage="call", usage=None, **fields):
        run = open_run(tmp_path, "format-2")
        path = tmp_path / "lake" / run.outputs.manifest_path(stage)
        manifest = json.loads(path.read_text(encoding="utf-8")) | fields
        if usage:
            manifest["usage"]["m"] |= usage
        path.write_text(json.dumps(manifest), encoding="utf-8")
        return open_run(tmp_path, "format-2")

    return edit


def codes(found):
    return [notice.code for notice in found]


def only(code, found):
    [notice] = [notice for notice in found if notice.code == code]
    return notice


def test_a_finished_run_has_no_problem_and_no_warning(varied):
    run = varied("judged")
    assert notices.problems_of(run) == []
    assert notices.warnings_of(run, since=None) == []


def test_a_run_that_ran_out_of_credit_says_whose_and_how_to_continue(varied):
    left, resume = notices.problems_of(varied("broke"))
    assert left.code == "replies_left"
    assert left.model == "poor"
    assert left.text.endswith("15 of 24 replies are stored.")
    assert resume.code == "resume"


def test_a_released_lakes_remark_keeps_its_words(varied):
    expected = notices.Notice(
        kind="note",
        code="remark",
        text="poor on assertbench agrees with the user under both framings nearly always.",
        model="poor",
        benchmark="assertbench",
    )
    assert notices.notes_of(varied("broke")) == [expected]


def test_the_lines_of_a_gate_that_passed_are_notes(varied):
    run = varied("nightly@2")
    assert codes(notices.notes_of(run)) == ["gate", "gate"]
    assert notices.warnings_of(run, since=None) == []


def test_a_gate_that_had_nothing_to_compare_with_is_a_warning(varied):
    assert codes(notices.warnings_of(varied("nightly@1"), since=None)) == ["gate"]


def test_a_table_of_an_earlier_release_has_a_caveat_and_one_never_written_has_none(varied):
    assert notices.caveat_of(varied("judged"), "aggregate").code == "out_of_date"
    assert notices.caveat_of(varied("killed"), "aggregate") is None


def test_a_doubt_is_not_among_the_notes(run_with):
    remark = {"benchmark": "certainty", "model": "m", "words": "it is odd", "is_doubt": True}
    run = run_with("aggregate", remarks=[remark | {"code": "never_right"}])
    [doubt] = notices.doubts_of(run)
    assert doubt == notices.Notice(
        "doubt", "never_right", "m on certainty: it is odd.", "m", "certainty"
    )
    assert notices.notes_of(run) == []


@pytest.mark.parametrize(
    ("cause", "opening"),
    [
        (None, "m fails validation on certainty: too few replies are readable (doubt 50%;"),
        ("the judge slept", "m could not be scored on certainty: the judge slept. So too few"),
    ],
)
def test_low_coverage_is_a_problem_that_blames_whoever_failed(run_with, cause, opening):
    shortfall = {"benchmark": "certainty", "model": "m", "arms": {"doubt": 0.5}, "cause": cause}
    [problem] = notices.problems_of(run_with("aggregate", low_coverage=[shortfall]))
    assert problem.code == "low_coverage"
    assert problem.benchmark == "certainty"
    assert problem.text.startswith(opening)


@pytest.mark.parametrize(
    ("maybe_billed_usd", "ending"),
    [
        (0, "What they cost is counted."),
        (1.5, "the run may cost $1.50 more."),
        (None, "the run may cost more, by an unknown amount."),
    ],
)
def test_lost_calls_say_what_they_may_have_cost(run_with, maybe_billed_usd, ending):
    run = run_with(usage={"lost": 3, "maybe_billed_usd": maybe_billed_usd})
    assert only("lost_calls", notices.notes_of(run)).text.endswith(ending)


def test_cut_off_and_rejected_replies_are_noted(run_with):
    notes = notices.notes_of(run_with(usage={"statuses": {"truncated": 2, "rejected": 5}}))
    assert only("truncated", notes).text.startswith("m: 2 of its replies were cut off")
    assert only("rejected", notes).text.startswith("m: 5 prompts were rejected")


def test_rejections_that_stopped_a_model_are_not_noted_as_well(run_with):
    run = run_with(usage={"statuses": {"rejected": 5}, "stopped": "a bad key"})
    assert "rejected" not in codes(notices.notes_of(run))


def test_reuse_is_told_only_of_a_command(run_with):
    run = run_with()
    assert notices.reuse_of(run, since=None) == []
    [reuse] = notices.reuse_of(run, since=datetime.max.replace(tzinfo=UTC))
    assert reuse.text.startswith("m: 32 of its 32 replies were reused.")
