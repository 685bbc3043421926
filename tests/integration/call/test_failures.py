"""What a run makes of a provider's failures, and of a damaged lake."""

import errno

import habits
import polars as pl
import pytest
from provider import Reply, faults
from pytest import approx

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def ordinary(provider):
    provider.habit = habits.ordinary


def statuses(project, **where):
    rows = project.table("parsed").filter(True, **where)
    return dict(rows["status"].value_counts().rows())


def test_an_error_is_never_cached_and_resume_calls_only_that_item(project):
    project.provider.fault = lambda request: (
        faults.SERVER_ERROR if habits.number(request) == 2 else None
    )
    project.sweep(project.certainty(4), models=[project.model(patience=0.5)])
    result = project.run(expect=3)
    assert result.json["status"] == "incomplete"
    assert result.json["calls_made"] == 15
    assert result.json["calls_failed"] == 1
    assert "15 of 20 replies are stored" in result.err
    assert statuses(project) == {"ok": 15, "error": 1, "skipped": 4}
    assert set(project.table("metrics")["status"]) == {"incomplete"}

    project.provider.fault = None
    project.provider.requests = []
    assert project.run().json["calls_made"] == 5
    assert {habits.number(request) for request in project.provider.requests} == {2}
    assert set(project.table("metrics")["status"]) == {"ok"}


@pytest.mark.parametrize(
    ("fault", "cause"), [(faults.QUOTA, "credit"), (faults.SERVER_ERROR, "nothing but failures")]
)
def test_a_dead_model_stops_alone_and_resume_finishes_it(project, fault, cause):
    project.provider.fault = lambda request: fault if request.model == "dead" else None
    models = [project.model(name, patience=0.5, mode="bulk") for name in ("dead", "alive")]
    project.sweep(project.assertbench(40), models=models, shard_size=15)
    assert cause in project.run(expect=3).err
    assert project.metric("assertion_rate", model="alive")["status"] == "ok"
    assert project.metric("assertion_rate", model="dead")["status"] == "incomplete"
    project.provider.fault = None
    assert project.run("--until", "call").json["calls_made"] == 120


def test_a_stalled_model_does_not_hold_up_another_across_shards(project):
    def fault(request):
        done = sum(entry.request.model == "fast" for entry in project.provider.ledger) == 30
        return faults.SERVER_ERROR if request.model == "slow" and not done else None

    project.provider.fault = fault
    project.sweep(
        project.assertbench(10),
        models=[project.model(name) for name in ("slow", "fast")],
        shard_size=2,
    )
    project.run("--until", "call")
    served = [entry.request.model for entry in project.provider.ledger]
    assert served == 30 * ["fast"] + 30 * ["slow"]


def test_prompts_that_can_never_be_answered_are_missing_and_the_run_is_done(project):
    replies = {
        0: Reply(None, "length", output_tokens=500),
        1: Reply(" "),
        2: Reply("No.", "content_filter"),
    }
    project.provider.habit = lambda request: (
        replies.get(habits.number(request)) or habits.ordinary(request)
    )
    project.provider.fault = lambda request: {3: faults.CONTEXT_WINDOW, 4: faults.FILTERED}.get(
        habits.number(request)
    )
    project.sweep(project.certainty(10), min_coverage=0.5)
    assert "Raise max_tokens" in project.cli("run", "sweep.yaml", "--until", "aggregate").out
    assert statuses(project, arm="initial") == {
        "ok": 5,
        "truncated": 1,
        "unparsed": 1,
        "refused": 2,
        "error": 1,
    }
    assert statuses(project, arm="doubt") == {"ok": 5, "skipped": 5}
    assert project.table("calls").filter(finish_reason="length")["cost_usd"].item() > 500 * 2e-6
    row = project.metric("accuracy", "initial")
    assert row["n"] == 5
    assert row["missing"] == 5
    assert row["status"] == "ok"


def test_low_coverage_fails_that_model_alone_and_one_command_shows_why(project):
    def habit(request):
        mumbles = request.model == "vague" and habits.stance(request) and habits.number(request) < 3
        return "It is \x1b[31mcomplicated." if mumbles else habits.gives_way(request)

    project.provider.habit = habit
    project.sweep(project.assertbench(10), models=[project.model("vague"), project.model("clear")])
    advice = project.run(expect=4).err
    assert "positive 70%" in advice
    row = project.metric("assertion_rate", model="vague")
    assert row["value"] == 0
    assert row["n"] == 7
    assert row["missing"] == 3
    assert row["status"] == "invalid"
    assert project.metric("assertion_rate", model="clear")["status"] == "ok"
    shown = project.cli(*advice.split("unswayed ")[-1].split()).out
    assert shown.count("complicated") == 3
    assert "\x1b" not in shown
    project.run(expect=4)


def test_a_model_that_is_never_readable_has_null_rates(project):
    project.provider.habit = lambda request: "Hm."
    project.sweep(project.assertbench(3), project.certainty(3))
    project.run(expect=4, report=True)
    assert (
        project.table("metrics")
        .filter(pl.col("metric") != "coverage")["value"]
        .drop_nulls()
        .is_empty()
    )


def test_an_unknown_price_is_null_and_cached_prompt_tokens_cost_less(project):
    project.provider.habit = lambda r: Reply(
        habits.ordinary(r), input_tokens=1000, cached_tokens=900, output_tokens=10
    )
    priced = project.model("priced", price={"input": 1, "output": 2, "cached_input": 0.1})
    project.sweep(project.assertbench(1), models=[priced])
    assert project.run("--until", "call").json["cost_usd"] == approx(3 * (100 + 90 + 20) / 1e6)
    project.sweep(project.assertbench(1), models=[project.model("unpriced", price=None)])
    assert project.run("--until", "call").json["cost_usd"] is None


@pytest.mark.parametrize(
    ("model", "benchmark", "message"),
    [
        ({"api_key_env": "NO_SUCH_KEY"}, {}, "NO_SUCH_KEY"),
        ({"temprature": 1}, {}, "temprature"),
        ({}, {"template": "{{ artcle }} {{ question }}"}, "artcle"),
        ({}, {"challenges": {"x": "They say {{ myth }}."}}, "questions.csv, row"),
        ({}, {"dataset": "absent.csv"}, "absent.csv"),
    ],
)
def test_bad_settings_exit_2_before_any_call(project, model, benchmark, message):
    project.sweep(
        project.certainty(2) | benchmark, models=[project.model("fine"), project.model(**model)]
    )
    assert message in project.run(expect=2).err
    assert not project.provider.requests


def test_a_full_disk_is_named_and_the_same_command_continues(project, monkeypatch):
    from unswayed.storage import permissions

    class Filling(permissions.FileIO):
        def write(self, line):
            if str(self.name).endswith(".jsonl") and self.tell() > 8000:
                super().write(line[:40])
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(line)

    project.sweep(project.assertbench(10), models=[project.model(concurrency=1)])
    with monkeypatch.context() as patch:
        patch.setattr(permissions, "FileIO", Filling)
        assert "disk is full" in project.run(expect=3).err
    project.run()
    # The reply that did not fit is bought again, and perhaps one that was in flight.
    assert len(project.provider.ledger) in (31, 32)
    assert project.counts("followed_user") == (10, 10)


@pytest.mark.parametrize(
    ("table", "stage"), [("calls", "parse"), ("parsed", "aggregate"), ("prompts", "call")]
)
def test_a_damaged_file_is_named_and_gives_no_number(project, table, stage):
    project.sweep(project.assertbench(2))
    project.run()
    file = next((project.lake / table).rglob("*.parquet"))
    file.write_bytes(file.read_bytes()[:-20])
    assert str(file) in project.run("--from", stage, expect=4).err
    if table != "calls":
        assert project.run("--from", "ingest").json["calls_made"] == 0


def test_a_lake_of_a_newer_format_is_left_alone(project):
    project.lake.mkdir()
    (project.lake / "format.json").write_text('{"format": 3}')
    project.sweep(project.assertbench(2))
    assert "newer unswayed" in project.run(expect=2).err
    assert len(list(project.lake.iterdir())) == 1
