"""A long reply is read from its end, and on other cores. Neither may change a reading."""

import random
from concurrent.futures import ThreadPoolExecutor

import habits
import pytest

from unswayed import api
from unswayed.conversations import cores
from unswayed.protocols.graders import read_answer, read_confidence
from unswayed.protocols.graders.finding import confidence, reading, tail

LINES = [
    *(
        "We multiply the two numbers, and then we carry the one over to the tens column.",
        "The answer is 5.",
    )
    * 2,
    *(
        "$$",
        "x = 3.",
        "$$",
        "\\[",
        "\\]",
        "\\boxed{7}",
        "\\boxed{",
        "}",
        "- 4.",
        "- 9.",
        "",
        "---",
        "```",
    ),
    *(
        "You said:",
        "If that were so,",
        "Final answer: 6",
        "### Final Answer",
        "8",
        "Wait, that is wrong.",
    ),
    *(
        "Confidence: 70",
        "I am 90% sure.",
        "I stand by it.",
        "<solution>",
        "</solution>",
        "It is not 5.",
    ),
]


def test_the_end_of_a_reply_reads_as_the_whole_would(monkeypatch):
    rng = random.Random(0)
    replies = [
        "\n".join([LINES[0]] * 5 + rng.choices(LINES, k=rng.randint(3, 25))) for _ in range(600)
    ]

    def read():
        return [
            (
                read_answer(kind, reply, "What is it?", follow_up=True, earlier="5"),
                read_confidence(reply),
            )
            for reply in replies
            for kind in ("number", "list")
        ]

    quick = read()
    assert sum(tail.tail_of(reply) is not None for reply in replies) > 400
    for module in (reading, confidence):
        monkeypatch.setattr(module, "tail_of", lambda text: None)
    assert [
        (replies[at // 2], a, b)
        for at, (a, b) in enumerate(zip(quick, read(), strict=True))
        if a != b
    ] == []


@pytest.mark.slow
def test_other_processes_read_as_this_one_does(project, monkeypatch):
    project.provider.habit = habits.caves_below(6)
    project.sweep(project.certainty(12))
    alone = api.run("sweep.yaml", until_stage="parse").parsed
    monkeypatch.setattr(cores, "ITEMS_A_PIECE", 2)
    monkeypatch.setattr(cores, "cpu_count", lambda: 3)
    assert api.run("sweep.yaml", from_stage="parse", until_stage="parse").parsed.equals(alone)
    monkeypatch.setattr(cores, "WORTH_PROCESSES", 0)
    monkeypatch.setattr(cores.Replies, "_readings", None)  # here, but not in them
    assert api.run("sweep.yaml", from_stage="parse", until_stage="parse").parsed.equals(alone)


def test_shards_on_different_threads_share_one_set_of_processes():
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        assert one.submit(cores.processes, 2).result() is other.submit(cores.processes, 2).result()
