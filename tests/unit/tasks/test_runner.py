"""How a runner starts a stage's tasks, and how it stops."""

import threading
from types import SimpleNamespace

import pytest

from unswayed.tasks.runner import Runner


def as_task(function):
    return SimpleNamespace(fn=function)


def test_tasks_run_side_by_side_and_every_result_comes_back():
    all_started = threading.Barrier(3)

    def double(number):
        all_started.wait(timeout=60)
        return 2 * number

    assert sorted(Runner().each(as_task(double), [1, 2, 3], slots=3)) == [2, 4, 6]


def test_a_shard_is_drawn_only_when_a_slot_is_free():
    drawn = []

    def shards():
        for number in range(10):
            drawn.append(number)
            yield number

    results = Runner().each(as_task(str), shards(), slots=2)
    next(results)
    assert drawn == [0, 1]


def test_a_failure_stops_the_others_and_waits_for_them():
    stopping = threading.Event()
    ended = []

    def work(name):
        if name == "broken":
            raise ValueError(name)
        stopping.wait(timeout=60)
        ended.append((name, stopping.is_set()))

    shards = ["slow", "broken", "never started"]
    with pytest.raises(ValueError, match="broken"):
        list(Runner().each(as_task(work), shards, slots=2, on_failure=stopping.set))
    assert ended == [("slow", True)]
