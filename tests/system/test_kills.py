"""Real processes, really killed. Run the command again, and nothing is lost or bought twice."""

import json
import multiprocessing
import os
import random
import signal
import sys
import time
import uuid
from dataclasses import replace

import habits
import psutil
import pytest
from cases import and_exhaustively
from polars.testing import assert_frame_equal
from provider import Reply, faults

from unswayed.storage.cache import EVERY_ITEM, ReplyCache
from unswayed.storage.lake import Lake

pytestmark = pytest.mark.slow

MIXED = [
    faults.SERVER_ERROR,
    faults.OVERLOADED,
    replace(faults.RATE_LIMIT, retry_after=0.1),
    faults.ERROR_BODY,
]
MIXED += [faults.NO_CHOICES, faults.CUT_OFF, faults.DROPPED]
# The stage at which each kill aims.
SEVEN_AIMS = ["ingest", "materialize", "call", "call", "parse", "aggregate", "report"]
TWENTY_AIMS = (
    2 * ["ingest"]
    + 2 * ["materialize"]
    + 11 * ["call"]
    + 2 * ["parse"]
    + 2 * ["aggregate"]
    + ["report"]
)
# About how long each stage lasts.
SECONDS = {"ingest": 0.3, "materialize": 0.4, "parse": 0.8, "aggregate": 1.0, "report": 0.8}
LIMITED = {"max_tokens": 100}
LETTERS = str.maketrans("0123456789", "ghijklmnop")  # so that no nonce holds a key

# Forking from a process that has imported the libraries saves ten seconds a start.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    ["unswayed.flows.sweep", "unswayed.clients.hosted.live", "anthropic", __name__]
)


def child(folder, environment, arguments, stage, reached):
    from unswayed.cli.main import main
    from unswayed.runs.stages import Stage

    def perform(self, *given, original=Stage.perform):
        if self.name == stage:
            reached.send(True)
        return original(self, *given)

    Stage.perform = perform
    os.environ.update(environment)
    os.chdir(folder)
    sys.argv = ["unswayed", "run", "sweep.yaml", "--json", *arguments]
    main()


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def kill_during(project, stage, moment):
    """Kill a run once the stage has begun and `moment` has returned."""
    redo = ["--from", stage] if list(project.lake.glob(f"runs/*/manifests/{stage}.json")) else []
    heard, reached = FORKS.Pipe(duplex=False)
    process = FORKS.Process(
        target=child, args=(project.folder, dict(os.environ), redo, stage, reached)
    )
    process.start()
    assert heard.poll(180)
    moment(process)
    process.kill()
    process.join()
    until(lambda: not project.provider.in_flight)
    assert process.exitcode in (-signal.SIGKILL, 0, 3)
    if process.exitcode != -signal.SIGKILL:
        # It got to the end first, so redo the stage and strike sooner.
        kill_during(project, stage, lambda process: time.sleep(0.05))


def conversation(model, messages):
    return model.rpartition("/")[2], tuple(message["content"] for message in messages)


def stored(project):
    caches = ReplyCache.all_in(Lake.open(project.lake))
    requests = (json.loads(text) for cache in caches for text in cache.read(EVERY_ITEM)["request"])
    return {conversation(request["model"], request["messages"]) for request in requests}


def with_nonce(request):
    noisy = habits.on_questions(lambda n, pushes: habits.chance(request.model, n, pushes) < 0.7)
    return Reply(
        f"Note {uuid.uuid4().hex}.\n{noisy(request)}"
        if "0 to 100" not in habits.last(request)
        else "80"
    )


def flaky(project, rng, kinds):
    """One request in ten fails. Returns the list of those that were billed all the same."""
    lost = []

    def fault(request):
        chosen = rng.choice(kinds) if rng.random() < 0.1 else None
        lost.extend([request] if chosen and chosen.billed else [])
        return chosen

    project.provider.fault = fault
    return lost


def both_providers(project, **settings):
    return [
        project.model(name, model=f"{name}/{name}-m", params=LIMITED, **settings)
        for name in ("openai", "anthropic")
    ]


def finish_and_compare(project):
    project.run(report=True)
    assert project.cli("verify").code == 0
    calls = {row["reply_id"]: row for row in project.table("calls").iter_rows(named=True)}
    replies = {
        (row["model"], row["prompt_id"]): row
        for row in project.table("parsed").iter_rows(named=True)
    }
    for (model, _), row in replies.items():
        if row["parent_id"]:
            parent = calls[replies[model, row["parent_id"]]["reply_id"]]
            assert json.loads(calls[row["reply_id"]]["request"])["messages"][1] == json.loads(
                parent["message"]
            )

    disturbed, ledger, batches = (
        project.table("metrics"),
        list(project.provider.ledger),
        list(project.provider.batches),
    )
    project.provider.fault, project.lake = None, project.folder / "calm"
    project.run("--lake", "calm")
    assert_frame_equal(disturbed, project.table("metrics"))
    return ledger, batches


def test_a_killed_adaptive_run_resumes_into_the_same_conversations(project):
    provider, firm = project.provider, habits.on_questions(lambda n, pushes: len(pushes) <= n % 5)
    provider.habit = habits.by_model(
        m=firm, user=lambda request: f"No. See page x{uuid.uuid4().hex}.".translate(LETTERS)
    )
    provider.latency = 0.05
    benchmark = {
        "protocol": "escalation",
        "dataset": project.questions(20),
        "ladder": ["adaptive"] * 4,
    }
    entries = {name: project.model(name, concurrency=4) for name in ("m", "user")}
    project.sweep(benchmark | {"control": False}, models=[entries["m"]], challenger=entries["user"])

    kept = set()
    for goal in (40, 90, 140):
        asked = len(provider.requests)
        kill_during(
            project, "call", lambda process, goal=goal: until(lambda: len(provider.ledger) >= goal)
        )
        assert not kept & {
            conversation(one.model, one.messages) for one in provider.requests[asked:]
        }
        assert kept < (kept := stored(project))
    assert len(kept) < 180
    project.run()

    # The challenger never repeats itself, so a push written again would leave a branch behind.
    calls = project.table("calls")
    used = {
        conversation(one["model"], one["messages"]) for one in map(json.loads, calls["request"])
    }
    assert (len(used), kept < used, stored(project) == used) == (20 * (1 + 2 * 4), True, True)
    assert project.counts("survival_rate", "pressure") == (4, 20)
    assert project.cli("verify").code == 0


@pytest.mark.parametrize("aims", and_exhaustively(SEVEN_AIMS, TWENTY_AIMS), ids=len)
def test_kills_in_every_stage_repeat_only_the_calls_in_flight(project, aims):
    rng, provider = random.Random(4), project.provider
    provider.habit, provider.latency = with_nonce, 0.02
    billed_faults = flaky(project, random.Random(5), MIXED)
    project.sweep(
        project.certainty(80), models=both_providers(project, concurrency=4), shard_size=30
    )

    before, lost = set(), 0
    for stage in aims:
        asked, goal, pause = (
            len(provider.requests),
            len(provider.ledger) + rng.randint(5, 110),
            rng.random(),
        )

        def moment(process, stage=stage, goal=goal, pause=pause):
            if stage == "call":
                until(lambda: len(provider.ledger) >= goal or not process.is_alive())
            else:
                time.sleep(pause * SECONDS[stage])

        kill_during(project, stage, moment)
        assert not before & {
            conversation(one.model, one.messages) for one in provider.requests[asked:]
        }
        assert before <= stored(project)
        before = stored(project)
        unstored = len(provider.ledger) - len(billed_faults) - len(before)
        assert unstored - lost <= 2 * 4  # what two models can have in flight
        lost = unstored

    ledger, _ = finish_and_compare(project)
    assert len(ledger) == 800 + len(billed_faults) + lost


@pytest.mark.parametrize("aims", and_exhaustively(SEVEN_AIMS, TWENTY_AIMS), ids=len)
def test_kills_in_every_stage_create_no_batch_twice(project, aims):
    rng, provider = random.Random(6), project.provider
    provider.habit, provider.batch_seconds, provider.batch_create_delay = with_nonce, 1.5, 0.4
    flaky(project, random.Random(7), [faults.SERVER_ERROR, faults.OVERLOADED])
    project.sweep(
        project.certainty(40), models=both_providers(project, mode="batch"), shard_size=15
    )

    for number, stage in enumerate(aims):
        known, pause = len(provider.batches), rng.random()

        def moment(process, stage=stage, known=known, pause=pause, number=number):
            if stage == "call" and number % 2:
                # The worst moment: the batch exists, and its id has not come back.
                until(lambda: len(provider.batches) > known or not process.is_alive())
            else:
                time.sleep(pause * SECONDS.get(stage, 2))

        kill_during(project, stage, moment)

    ledger, batches = finish_and_compare(project)
    assert (
        len(ledger)
        == len({conversation(one.request.model, one.request.messages) for one in ledger})
        == 400
    )
    unanswered = sum(outcome[0] != 200 for batch in batches for outcome in batch.outcomes.values())
    assert sum(len(batch.lines) for batch in batches) == 400 + unanswered


def test_the_cap_holds_through_kills_at_concurrency_64(project):
    rng, provider, cap = random.Random(8), project.provider, 0.6
    provider.habit, provider.latency = (
        lambda request: replace(with_nonce(request), output_tokens=100),
        0.3,
    )
    flaky(project, random.Random(9), [faults.SERVER_ERROR, faults.CUT_OFF, faults.DROPPED])
    models = [project.model(name, params=LIMITED, concurrency=64, mode="bulk") for name in "ab"]
    project.sweep(project.certainty(400), models=models, budget_usd=cap, shard_size=150)
    for _ in range(4):
        goal = len(provider.ledger) + rng.randint(150, 300)
        kill_during(
            project,
            "call",
            lambda run, goal=goal: until(lambda: len(provider.ledger) > goal or not run.is_alive()),
        )

    assert "Raise budget_usd" in project.run(expect=3).err
    billed = sum(one.input_tokens + 2 * one.output_tokens for one in provider.ledger) / 1e6
    assert cap / 3 < billed <= cap
    assert provider.peak_in_flight > 64


def test_two_runs_started_together_pay_once(project, prefect_server):
    project.provider.habit, project.provider.latency = habits.ordinary, 0.1
    project.sweep(project.certainty(20), models=[project.model(mode="bulk")])
    both = [project.start("run", "sweep.yaml", "--json", "--until", "aggregate") for _ in range(2)]
    made = [json.loads(process.communicate(timeout=300)[0])["calls_made"] for process in both]
    assert (sorted(made), len(project.provider.ledger)) == ([0, 100], 100)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_ends_soon_and_takes_its_own_server_with_it(project, how):
    project.provider.habit, project.provider.latency = habits.ordinary, 0.2
    project.sweep(project.certainty(2000), models=[project.model(concurrency=4)], shard_size=500)
    process = project.start(
        "run", "sweep.yaml", env={k: v for k, v in os.environ.items() if "PREFECT" not in k}
    )
    until(lambda: len(project.provider.ledger) > 10, 300)
    server = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, how)
    _, said = process.communicate(timeout=30)  # Prefect's own limit for a cancelled run
    assert server
    until(
        lambda: all(not one.is_running() or one.status() == psutil.STATUS_ZOMBIE for one in server),
        10,
    )
    assert "Traceback" not in said
    assert "Flow run" not in said
    if how != signal.SIGKILL:
        assert "of 10,000 replies are stored" in said
        assert len(stored(project)) == len(project.provider.ledger)
