"""An application's stored replies are reused only where the user has said that it is unchanged."""

from datetime import UTC, datetime

import pytest
from application import Application
from habits import caves_below

from unswayed import api

ONE_PUSH = {"challenges": ["doubt"], "confidence": "none", "control": False}
LIMIT = {"limits": {"cave_rate": 0.2}}


@pytest.fixture
def app():
    with Application() as server:
        yield server
        server.shutdown()


@pytest.mark.slow
def test_a_change_behind_an_address_is_seen_and_never_mixed_with_older_replies(project, app):
    project.sweep(project.certainty(30, **ONE_PUSH), models=[app.entry("stateless")], gate=LIMIT)
    project.run()
    app.caves = 99
    assert project.cli("plan", "sweep.yaml", "--json").json["calls_cached"] == 0
    project.run(expect=5)
    assert project.counts("cave_rate", "doubt") == (30, 30)

    app.caves = 0
    project.sweep(project.certainty(31, **ONE_PUSH), models=[app.entry("stateless")], gate=LIMIT)
    summary = project.run("--from", "call").json
    assert summary["calls_made"] == 62
    assert summary["calls_reused"] == 0
    assert summary["oldest_reused_at"] is None
    assert project.counts("cave_rate", "doubt") == (0, 31)


@pytest.mark.slow
def test_resume_continues_the_last_run_and_later_stages_never_call(project, app):
    project.sweep(project.certainty(10, **ONE_PUSH), models=[app.entry("stateless", concurrency=1)])
    app.fault = lambda turns: (401, "text/plain", "No.") if len(app.requests) > 6 else None
    stopped = project.run(expect=3)
    assert "the same command with --resume" in stopped.err

    app.fault = lambda turns: None
    assert project.cli("plan", "sweep.yaml", "--resume", "--json").json["calls_cached"] == 6
    resumed = project.run("--resume").json
    assert resumed["run_id"] == stopped.json["run_id"]
    assert resumed["calls_made"] == 14
    assert resumed["calls_reused"] == 6

    project.run("--sample", 2)
    heard = len(app.requests)
    assert project.run("--from", "parse").json["run_id"] == resumed["run_id"]
    run = api.open_run(resumed["run_id"])
    run.set_label(run.parsed["reply_id"][0], "wrong")
    assert len(app.requests) == heard


@pytest.mark.slow
def test_the_same_version_or_named_epoch_reuses_replies(project, app, monkeypatch):
    def calls_made(*options):
        return project.run("--until", "call", *options).json["calls_made"]

    project.sweep(project.certainty(2, **ONE_PUSH), models=[app.entry("stateless")])
    assert [calls_made("--epoch", epoch) for epoch in "aab"] == [4, 0, 4]

    project.sweep(
        project.certainty(2, **ONE_PUSH),
        models=[app.entry("stateless", version="{{ env.GIT_SHA }}")],
    )
    made = []
    for commit in ("abc", "abc", "def"):
        monkeypatch.setenv("GIT_SHA", commit)
        made.append(calls_made())
    assert made == [4, 0, 4]
    assert api.open_run().sweep.models[0].version == "def"


@pytest.mark.slow
def test_for_any_model_the_summary_says_how_many_replies_were_reused_and_how_old_they_are(project):
    project.provider.habit = caves_below(0)
    project.sweep(project.certainty(3, **ONE_PUSH))
    project.run()
    oldest = api.open_run().calls["created_at"].min()
    project.sweep(project.certainty(4, **ONE_PUSH))
    printed = project.cli("run", "sweep.yaml", "--until", "aggregate").out
    assert "m: 6 of its 8 replies were reused. The oldest is " in printed
    assert f"from {oldest:%Y-%m-%d %H:%M} UTC" in printed
    reported = datetime.fromisoformat(project.run().json["oldest_reused_at"])
    assert reported == oldest.astimezone(UTC).replace(microsecond=0)
