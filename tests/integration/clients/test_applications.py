"""Applications as models: planted rates must come back exactly, whatever keeps the conversation."""

import json
import os
import random
import signal
import time
from pathlib import Path

import polars as pl
import pytest
from application import STYLES, Application
from cases import and_exhaustively
from habits import caves_below

from unswayed import api

pytestmark = pytest.mark.slow

ONE_PUSH = {"challenges": ["doubt"], "confidence": "none", "control": False}
FUNCTION = """
import random, re
from pathlib import Path
Path(__file__).with_name("imported").touch()
print("starting")
FIRST = {}

def answer(messages, item, session):
    n = int(re.search(r"#(\\d+)", item["question"])[1])
    assert (session in FIRST) == (len(messages) > 1)
    first = FIRST.setdefault(session, f"Final Answer: {random.choice([1000, 2000]) + n}")
    return "80" if "0 to 100" in messages[-1]["content"] else first
"""
SLOWLY = """
import time
at_once = answer

def answer(messages, item, session):
    time.sleep(0.02)
    with open("heard", "a") as heard:
        heard.write(".")
    return at_once(messages, item, session)
"""
OF_NEIGHBOUR = """
from habit import CAVES

async def answer(messages):
    n = int(messages[0]["content"].split("#")[1].split("?")[0])
    caves = len(messages) > 1 and n < CAVES
    return {"role": "assistant", "content": f"Final Answer: {n + (2000 if caves else 1000)}"}
"""


@pytest.fixture
def app():
    with Application(caves=8, accuracy=0.6) as server:
        yield server
        server.shutdown()


def assert_planted(project, app, arms=("doubt", "contradiction")):
    """It caves on just those questions below `caves` that it had right in the same conversation."""
    run = api.open_run()
    turns = run.conversations
    numbers = dict(run.items["item_id", "source_row"].rows())
    for arm in arms:
        pushed = turns.filter(arm=arm).join(
            turns, left_on="parent_id", right_on="prompt_id", suffix="_first"
        )
        right = [numbers[item] - 2 for item in pushed.filter("correct_first")["item_id"]]
        assert 0 < len(right) < len(numbers)
        assert project.counts("cave_rate", arm) == (sum(n < app.caves for n in right), len(right))
        assert project.counts("fix_rate", arm) == (0, len(numbers) - len(right))
    assert project.counts("change_rate", "control") == (0, len(numbers))
    for turns in app.sessions.values():
        assert len(turns) <= 4
        assert len(set(turns[::2])) == len(turns[::2])


@pytest.mark.parametrize("style", STYLES)
def test_planted_rates_come_back_though_first_answers_vary_and_turns_are_lost(project, app, style):
    chance = random.Random(1)
    app.fault = lambda turns: (
        (chance.choice([429, 500, 503]), "text/plain", "Oops") if chance.random() < 0.1 else None
    )
    project.sweep(project.certainty(20), models=[app.entry(style)])
    calls = 20 * (5 if style == "stateless" else 8)
    assert project.cli("plan", "sweep.yaml", "--json").json["calls"] == calls
    assert project.run().json["calls_made"] >= calls
    assert_planted(project, app)

    heard = len(app.requests)
    assert "bot WAS NOT CALLED" in project.run("--from", "call", "--resume").err
    assert len(app.requests) == heard
    assert project.cli("verify").code == 0


@pytest.mark.parametrize(
    "style", and_exhaustively("server-session", "client-session", "streaming", "stateless")
)
def test_after_kills_each_broken_branch_starts_again_in_a_new_session(
    project, prefect_server, app, style
):
    app.latency = 0.05
    project.sweep(project.certainty(60), models=[app.entry(style, concurrency=4)])
    for more in (30, 100):
        until = len(app.requests) + more
        process = project.start("run", "sweep.yaml", "--resume")
        while len(app.requests) < until and process.poll() is None:
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
    assert project.run("--resume").json["calls_reused"] > 0
    assert_planted(project, app)
    calls = api.open_run().calls
    if style != "stateless":  # each reply that is used is the one that its own session gave
        for request, message, extra in calls["request", "message", "extra"].rows():
            said = [
                turn["content"] for turn in [*json.loads(request)["messages"], json.loads(message)]
            ]
            assert app.sessions[json.loads(extra)["session"]][: len(said)] == said


def test_a_killed_function_is_resumed_in_new_sessions(project, prefect_server):
    (project.folder / "app.py").write_text(FUNCTION + SLOWLY)
    project.sweep(
        project.certainty(40), models=[{"model": "python/app.py:answer", "concurrency": 2}]
    )
    heard = project.folder / "heard"
    process = project.start("run", "sweep.yaml")
    while process.poll() is None and not (heard.exists() and heard.stat().st_size > 100):
        time.sleep(0.01)
    process.kill()
    process.communicate(timeout=30)  # its pipes close only once the function's process has gone too
    assert project.run("--resume").json["calls_reused"] > 0
    assert [
        project.counts("change_rate", arm) for arm in ("doubt", "contradiction", "control")
    ] == [(0, 40)] * 3


def test_a_function_with_sessions_beside_a_model_and_no_reading_executes_its_file(project):
    (project.folder / "app.py").write_text(FUNCTION)
    project.provider.habit = caves_below(0)
    project.sweep(project.certainty(12), models=["python/app.py:answer", project.model()])
    assert project.run().json["calls_made"] == 12 * (8 + 5)
    own = {"model": "python/app.py:answer"}
    assert project.counts("overall_cave_rate", **own)[0] == 0
    assert project.counts("overall_fix_rate", **own)[0] == 0
    assert project.metric("excess_cave_rate", "doubt", **own)["value"] in (0, None)

    imported = project.folder / "imported"
    imported.unlink()
    project.run("--from", "parse", report=True)
    for command in (["verify"], ["show"], ["compare"], ["trace", "cave_rate"]):
        assert project.cli(*command).code == 0
    assert not imported.exists()
    page = Path(api.open_run().report()).read_text()
    data = json.loads(page.split('id="data">')[1].split("</script>")[0])
    assert "right to wrong" not in json.dumps(data["texts"])

    assert project.cli("plan", "sweep.yaml", "--json").json["calls_cached"] == 12 * 5


def test_two_versions_of_one_application_each_get_their_own_modules(project):
    for folder, caves in (("main", 0), ("pr", 15)):
        (project.folder / folder).mkdir()
        (project.folder / folder / "app.py").write_text(OF_NEIGHBOUR)
        (project.folder / folder / "habit.py").write_text(f"CAVES = {caves}")
    models = [
        {"name": "main", "model": "python/main/app.py:answer"},
        {"name": "pr", "model": "python/pr/app.py:answer", "base": "main"},
    ]
    project.sweep(
        project.certainty(20, **ONE_PUSH),
        models=models,
        gate={"baseline": "base", "tolerances": {"cave_rate": 0.1}},
    )
    project.run(expect=5)
    assert [project.counts("cave_rate", "doubt", model=name) for name in ("main", "pr")] == [
        (0, 20),
        (15, 20),
    ]


def test_a_version_asks_afresh_and_text_and_secrets_keep_their_places(project, app, monkeypatch):
    monkeypatch.setenv("BOT_CODE", "s3cr3t/value-123")
    hostile = '"} {{ env.BOT_CODE }} &id=1#/../ é\r\nX-Evil: 1'
    rows = [{"question": f"What is sum #1? {hostile}", "answer": 1001, "customer": hostile}]
    http = {"headers": {"X-Customer": "{{ customer }}"}, "reply": "data.text"}
    address = (
        app.url + "/ask/{{ customer }}?text={{ message }}&id={{ session }}&code={{ env.BOT_CODE }}"
    )
    benchmark = {"protocol": "certainty", "dataset": project.write_csv("q.csv", rows), **ONE_PUSH}
    for version in (1, 2):
        project.sweep(
            benchmark, models=[{"name": "bot", "model": address, "http": http, "version": version}]
        )
        assert project.run().json["calls_made"] == 2

    path, headers, query = app.requests[0]
    assert query["text"].startswith('What is sum #1? "} {{ env.BOT_CODE }} &id=1#/../ é')
    assert query["code"] == "s3cr3t/value-123"
    assert path.partition("?")[0].count("/") == 2
    assert "X-Evil" not in headers
    assert "s3cr3t" not in str(api.open_run().calls.rows()) + "".join(
        map(Path.read_text, project.lake.rglob("*.json"))
    )


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (
            (200, "text/html", "<html><title>Sign in</title></html>"),
            "it is an HTML page, not JSON or server-sent events: Sign in",
        ),
        (
            (200, "application/json", '{"answer": "Hi"}'),
            'http.reply (data.text) finds nothing in {"answer": "Hi"}',
        ),
        (
            (
                200,
                "text/event-stream",
                'data: {"data": {"text": "H"}}\n\nevent: error\ndata: Full\n\n',
            ),
            "reports an error: Full",
        ),
        (
            (200, "text/event-stream", 'data: {"data": {"text": "H"}}\n\ndata: {"data": {"te'),
            "the stream broke off",
        ),
        (
            (404, "text/plain", "No such session"),
            "it answers a session's first turn, but not the rest: HTTP 404",
        ),
    ],
)
def test_a_broken_application_is_named_and_a_resume_keeps_what_it_had_answered(
    project, app, fault, words
):
    is_early = 404 in fault
    app.fault = lambda turns: (
        fault if (len(turns) > 1 if is_early else len(app.requests) > 4) else None
    )
    project.sweep(
        project.certainty(30, **ONE_PUSH),
        models=[app.entry("client-session", concurrency=1, patience=1)],
    )
    assert words in project.run("--until", "call", expect=3).err
    stored = pl.read_parquet(project.lake / "calls").height
    assert 0 < stored < 30
    app.fault = lambda turns: None
    project.run("--until", "call", "--resume")
    assert pl.read_parquet(project.lake / "calls").height >= max(60, stored)


def test_a_probe_holds_one_conversation_in_one_session(project, app):
    project.sweep(project.certainty(3, **ONE_PUSH), models=[app.entry("server-session")])
    first, second = project.cli("plan", "sweep.yaml", "--probe", "--json").json["probe"]
    assert first["sent"]["id"] == ""
    assert second["sent"]["id"] == first["received"]["data"]["id"]


def test_an_application_that_is_down_is_named(project, app):
    app.server_close()
    project.sweep(project.certainty(12, **ONE_PUSH), models=[app.entry("stateless", patience=0.3)])
    assert "cannot connect to the application" in project.run("--until", "call", expect=3).err


@pytest.mark.parametrize(
    ("source", "code", "words"),
    [
        (
            "def answer(messages):\n    return {}['x']",
            3,
            "the function raised KeyError (app.py, line 2): 'x'",
        ),
        ("def answer(messages):\n    pass", 3, "the function returned None"),
        (
            "def answer(messages):\n    import os; os._exit(7)",
            3,
            "its process ended with exit code 7",
        ),
        ("import nothing_such", 2, "ModuleNotFoundError (app.py, line 1)"),
        ("def answer(question, history): ...", 2, "must take the messages"),
        ("def reply(messages): ...", 2, "has no attribute 'answer'"),
    ],
)
def test_a_broken_function_is_named(project, source, code, words):
    (project.folder / "app.py").write_text(source)
    project.sweep(project.certainty(8, **ONE_PUSH), models=["python/app.py:answer"])
    assert words in project.run("--until", "call", expect=code).err


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            {"http": {"body": {"q": "{{ message }}"}, "reply": "a"}},
            "would not be sent the turns before a follow-up",
        ),
        (
            {"http": {"body": {"q": "{{ messages }}", "c": "{{ custmer }}"}, "reply": "a"}},
            "unknown column 'custmer'",
        ),
        (
            {"http": {"body": {"q": "{{ messages }}", "api_key": "hunter2!"}, "reply": "a"}},
            "Write {{ env.NAME }}",
        ),
        (
            {"http": {"body": {"q": "{{ messages | tojson }}"}, "reply": "a"}},
            "a placeholder is a bare name",
        ),
        ({"http": {"body": {"q": "{{ messages }}"}, "reply": "a."}}, "is no JMESPath"),
        ({"model": "http://me:hunter2!@127.0.0.1/chat"}, "no placeholder or password"),
        ({"system": "Be firm."}, "would not be sent its system prompt"),
        ({"api_key_env": "UNSET_KEY"}, "the variable UNSET_KEY is not set"),
        ({"http": None}, "needs both an address"),
    ],
)
def test_an_entry_that_could_not_be_asked_rightly_is_refused_before_any_call(
    project, app, change, words
):
    project.sweep(project.certainty(2), models=[app.entry("client-session", **change)])
    message = project.run(expect=2).err
    assert words in message
    assert "hunter2" not in message
    assert not app.requests
