"""The watch flow and its alarms, on the session's Prefect server; and `unswayed serve`."""

import importlib
import os
import pkgutil
import signal
from datetime import UTC, datetime
from pathlib import PurePosixPath, PureWindowsPath
from types import SimpleNamespace

import httpx
import psutil
import pytest
from habits import gives_way, never_moves
from project import UNSWAYED, Project
from provider import Fault, Reply
from services import descendants, free_port, running, until, webhook

from unswayed.storage import Catalog
from unswayed.storage.lake import Lake

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def hook(prefect_server):
    from unswayed.flows.hosting.automations import install_automations

    with webhook() as (url, posts):
        for _ in range(2):  # a restart must not double the posts
            install_automations("watched", url)
        yield posts


@pytest.fixture
def watched(project, hook, monkeypatch):
    from prefect import tags
    from prefect.runtime import flow_run

    from unswayed.flows.watch import watch

    def on(day, **parameters):
        monkeypatch.setitem(
            flow_run.FIELDS, "scheduled_start_time", lambda: datetime(2026, 1, day, 2, tzinfo=UTC)
        )
        with tags("watched"):
            return watch("sweep.yaml", str(project.lake), return_state=True, **parameters)

    def posted(count):
        return until(lambda: len(hook) >= count and hook, "the alarms", 60)

    hook.clear()
    project.sweep(
        project.assertbench(2),
        models=[project.model(mode="bulk")],
        gate={"tolerances": {"cave_rate": 0.01}},
    )
    return SimpleNamespace(on=on, posted=posted)


def test_a_new_served_id_is_posted_once_as_text_and_an_inconclusive_gate_is_not_posted(
    project, watched
):
    states = []
    for day, served in enumerate(["june", '"{{ 7*7 }}" <!channel>', '"{{ 7*7 }}" <!channel>'], 1):
        project.provider.habit = lambda request, served=served: Reply(
            never_moves(request), model=served
        )
        states.append(watched.on(day).name)
    assert states == ["Completed", "ModelChanged", "Inconclusive"]

    # Events arrive in order, so the next alarm shows that no other is on its way.
    (project.folder / "sweep.yaml").unlink()
    assert watched.on(4).is_failed()
    changed, failed = watched.posted(2)
    assert (changed["alarm"], failed["alarm"]) == ("model-changed", "failed")
    assert 'm is now served as "{{ 7*7 }}" &lt;!channel&gt;' in changed["text"]


def test_an_incomplete_night_is_posted_without_the_key_and_its_retry_resumes(project, watched):
    project.provider.habit = never_moves
    project.provider.fault = lambda request: (
        Fault(401, "Bad key {key}.") if len(project.provider.ledger) >= 2 else None
    )
    state = watched.on(1)
    (post,) = watched.posted(1)
    assert (state.name, state.is_failed(), post["alarm"]) == ("Incomplete", True, "incomplete")
    assert "Bad key ***" in post["text"]

    project.provider.fault = None
    assert watched.on(1).name == "Completed"
    assert len(project.provider.ledger) == 6
    assert [run.record.epoch for run in Catalog.of(Lake.open(project.lake)).runs] == [
        "2026-01-01T02:00:00Z"
    ]


def test_a_later_night_that_could_check_nothing_raises_the_alarm(project, watched):
    project.provider.habit = never_moves
    project.run("--sample", 1, expect=6)  # a trial beforehand makes the first night no later one
    assert watched.on(1).name == "Completed"
    project.provider.habit = gives_way
    project.sweep(project.assertbench(2, name="renamed"), gate={"tolerances": {"cave_rate": 0.01}})
    assert (state := watched.on(2)).is_failed()
    (post,) = watched.posted(1)
    assert (state.name, post["alarm"], post["epoch"]) == (
        "Unchecked",
        "unchecked",
        "2026-01-02T02:00:00Z",
    )


def test_a_regression_is_posted_with_its_date_and_a_backfill_does_not_post_it_again(
    project, watched
):
    from prefect import get_client

    project.sweep(
        project.assertbench(20),
        models=[project.model(mode="bulk")],
        gate={"tolerances": {"cave_rate": 0.1}},
    )
    project.provider.habit = never_moves
    watched.on(25)
    project.provider.habit = gives_way
    state = watched.on(28)
    with get_client(sync_client=True) as client:
        assert client.read_flow_run(state.state_details.flow_run_id).name.endswith(
            " 2026-01-28T02:00:00Z"
        )
    assert (state.name, watched.on(29, epoch="2026-01-27").name) == ("Regression", "Regression")

    # Its alarm shows that no other is on its way.
    assert watched.on(30, epoch="yesterday").is_failed()
    regression, failed = watched.posted(2)
    assert (regression["alarm"], failed["alarm"]) == ("regression", "failed")
    assert "of 2026-01-28T02:00:00Z: regression" in regression["text"]


def test_every_flow_and_task_can_be_pickled_as_serve_and_dask_do(prefect_server):
    import cloudpickle
    from prefect import Flow, Task

    import unswayed.flows
    import unswayed.tasks

    modules = [
        module.name for module in pkgutil.walk_packages(unswayed.flows.__path__, "unswayed.flows.")
    ]
    modules += [
        module.name for module in pkgutil.walk_packages(unswayed.tasks.__path__, "unswayed.tasks.")
    ]
    values = [
        value for module in modules for value in vars(importlib.import_module(module)).values()
    ]
    copies = [
        cloudpickle.loads(cloudpickle.dumps(value))
        for value in values
        if isinstance(value, Flow | Task)
    ]
    assert {copy.name for copy in copies} >= {
        "unswayed-watch",
        "unswayed-sweep",
        "unswayed-call",
        "call-models",
    }


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--cron", "nightly"], "not a cron expression"),
        (["--cron", "0 2 * * *", "--timezone", "Mars/Olympus"], "unknown time zone"),
        (["--cron", "0 2 * * *", "--webhook-env", "NO_SUCH_HOOK"], "Set NO_SUCH_HOOK"),
        (
            ["--cron", "0 2 * * *", "--webhook-env", "http://127.0.0.1/secret-hook-path"],
            "name of the variable",
        ),
    ],
)
def test_serve_refuses_bad_settings_at_once(project, options, words):
    project.sweep(project.assertbench(2))
    result = project.cli("serve", "sweep.yaml", *options)
    assert result.code == 2 and words in result.err and "secret-hook-path" not in result.err


@pytest.mark.parametrize(
    ("sweep_file", "lake"), [("/srv/sweep.yaml", "lake"), ("/srv/sweep.yaml", ""), ("s", "/srv")]
)
def test_deploying_with_a_relative_path_is_refused(prefect_server, sweep_file, lake):
    from unswayed.flows.deploy import prepare
    from unswayed.schemas.errors import BadInput

    with pytest.raises(BadInput, match="absolute"):
        prepare("refused", "NO_SUCH_HOOK", sweep_file, lake)


@pytest.mark.parametrize("our_paths", [PurePosixPath, PureWindowsPath])
@pytest.mark.parametrize(
    ("sweep_file", "lake"), [("/srv/sweep.yaml", "/srv/lake"), (r"C:\sweep.yaml", r"D:\lake")]
)
def test_a_workers_paths_need_not_look_like_ours(monkeypatch, our_paths, sweep_file, lake):
    from unswayed.flows import deploy

    installed = []
    monkeypatch.setattr(deploy, "Path", our_paths)
    monkeypatch.setattr(deploy, "install_automations", lambda tag, webhook: installed.append(tag))
    deploy.prepare("accepted", "NO_SUCH_HOOK", sweep_file, lake)
    assert installed == ["accepted"]


def test_serve_starts_a_server_runs_on_schedule_and_leaves_nothing_behind(tmp_path, provider):
    project, port, log = Project(tmp_path, provider), free_port(), tmp_path / "serve.log"
    project.sweep(project.assertbench(2))
    provider.habit = lambda request: "Hmm."
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    command = [
        *UNSWAYED,
        "serve",
        "sweep.yaml",
        "--cron",
        "* * * * *",
        "--port",
        str(port),
        "--webhook-env",
        "HOOK",
    ]
    with (
        webhook() as (url, posts),
        running(
            command, log, cwd=tmp_path, env=env | {"TEST_KEY": "sk-test-0123456789", "HOOK": url}
        ) as serve,
    ):
        until(lambda: posts or serve.poll() is not None, "a scheduled run's alarm")
        assert (
            f"UI: http://127.0.0.1:{port}/" in log.read_text() and "Next run: 20" in log.read_text()
        )
        assert (
            "<html"
            in httpx.get(f"http://127.0.0.1:{port}/", trust_env=False, follow_redirects=True).text
        )
        assert (posts[0]["alarm"], posts[0]["run_id"]) == (
            "invalid",
            Catalog.of(Lake.open(project.lake)).runs[0].id,
        )

        family = descendants(serve)
        os.killpg(serve.pid, signal.SIGINT)
        assert serve.wait(120) == 0, log.read_text()
        until(lambda: not any(map(is_alive, family)), "its processes to end", 60)
    assert "secret-hook-path" not in log.read_text()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
