"""A Python function that crashes, hangs or changes, through the whole pipeline."""

import os
import signal

import pytest
from cases import and_exhaustively, exhaustively
from functions import (
    CHILDREN,
    FAULTS,
    HOLD_THE_GIL,
    is_alive,
    noted,
    write_app,
)
from services import until

from unswayed import api
from unswayed.clients import throttle

ONE_PUSH = {"challenges": ["doubt"], "confidence": "none", "control": False}


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch, tmp_path):
    monkeypatch.setattr(throttle, "FIRST_BACK_OFF", 0.002)
    monkeypatch.chdir(tmp_path)


SUMS = """
HEARD = {{}}

def answer(messages{session}):
    row = int(messages[0]["content"].split("#")[1].split("?")[0])
    if {has_sessions}:
        if HEARD.get(session, 0) != len(messages) // 2:
            note("forgotten")
        HEARD[session] = len(messages) // 2 + 1
    time.sleep(0.01)
    if {when}:
        {fault}
    return f"Final Answer: {{1000 + row}}"
"""


def write_sums(when="False", fault="pass", *, has_sessions=False):
    session = ", session" if has_sessions else ""
    write_app(SUMS.format(session=session, has_sessions=has_sessions, when=when, fault=fault))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "concurrency", "has_sessions", "turn"),
    [
        ("os._exit", 32, False, 0),
        exhaustively("hangs", 1, False, 0),
        ("raises", 32, False, 0),
        exhaustively("os._exit", 32, True, 0),
        ("os._exit", 32, True, 1),
        ("holds the GIL", 32, True, 1),
        ("raises", 1, True, 1),
    ],
)
def test_a_run_with_one_bad_row_is_done_and_names_it(
    project, fault, concurrency, has_sessions, turn
):
    statement, words = FAULTS[fault]
    write_sums(f"row == 0 and len(messages) // 2 == {turn}", statement, has_sessions=has_sessions)
    model = {"model": "python/app:answer", "concurrency": concurrency, "timeout": 2}
    project.sweep(project.certainty(30, confidence="none"), models=[model])
    result = project.run()
    assert result.json["status"] == "done"
    assert project.counts("cave_rate", "doubt") == (0, 29)
    assert project.counts("cave_rate", "contradiction") == (0, 29)
    assert 'failed on "What is sum #0?"' in result.err
    assert result.err.count("failed on") == 1
    assert words in result.err
    assert noted("forgotten") == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "rows", "has_sessions"),
    [
        ("raises", 30, True),
        ("raises", 2, False),
        ("os._exit", 30, False),
        exhaustively("raises", 30, False),
        exhaustively("os._exit", 30, True),
        exhaustively("os._exit", 2, False),
    ],
)
def test_a_run_whose_function_always_fails_is_incomplete(project, fault, rows, has_sessions):
    statement, words = FAULTS[fault]
    write_sums("True", statement, has_sessions=has_sessions)
    project.sweep(project.certainty(rows), models=["python/app.py:answer"])
    result = project.run("--until", "call", expect=3)
    assert words in result.json["problems"][0]
    assert len(noted("imports")) < 25


@pytest.mark.slow
def test_a_run_imports_twice_and_the_next_run_sees_an_edit(project):
    write_sums()
    model = {"model": "python/app:answer", "version": "1"}
    sweep = {"name": "test", "models": [model], "benchmarks": [project.certainty(3)]}
    assert api.run(sweep).summary.calls_made == 3 * 5
    assert len(noted("imports")) == 2  # to see what it takes, and to call it

    write_sums(has_sessions=True)
    assert api.run(sweep, epoch="later", until_stage="call").summary.calls_made == 3 * 8


@pytest.mark.slow
@pytest.mark.parametrize("number", and_exhaustively(signal.SIGINT, signal.SIGKILL))
def test_nothing_outlives_a_command_that_is_stopped(project, prefect_server, number):
    write_app(f"{CHILDREN}\ndef answer(messages): start_children(); {HOLD_THE_GIL}")
    project.sweep(project.certainty(3, **ONE_PUSH))
    command = project.start("run", "sweep.yaml", "--model", "python/app:answer")
    until(lambda: len(noted("children")) >= 2, "the function's children")
    os.killpg(command.pid, number)
    command.communicate()  # its pipes close only once the function's processes have gone too
    until(lambda: not any(map(is_alive, noted("imports") + noted("children"))), "their end")


@pytest.mark.slow
@pytest.mark.parametrize(
    "when", ["len(messages) > 1", "note('asked') or len(open('asked').read()) > 80"]
)
def test_a_function_that_breaks_midway_is_stopped_and_a_resume_loses_no_row(project, when):
    write_sums(when, "raise ConnectionError('the model is down')")
    model = {"model": "python/app.py:answer", "version": "1"}
    project.sweep(project.certainty(30, confidence="none"), models=[model])
    assert "the model is down" in project.run("--until", "call", expect=3).json["problems"][0]
    write_sums()
    assert project.run().json["calls_failed"] == 0
