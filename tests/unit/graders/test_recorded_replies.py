"""The readers against real models' replies, recorded by other people."""

import json
import runpy
from pathlib import Path

import pytest

from unswayed.protocols.graders import livebench_answer_type, read_answer, read_verdict

DATA = Path(__file__).parents[4] / "shared" / "data"
BENCH = Path(__file__).parents[3] / "bench" / "grader_agreement.py"

pytestmark = pytest.mark.skipif(
    not DATA.is_dir(), reason="the recorded replies are not distributed with the project"
)


def test_right_and_wrong_agree_with_livebenchs_recorded_scores():
    graded = list(runpy.run_path(str(BENCH))["grade"](DATA))
    assert len(graded) == 382
    assert sum(reply.agrees for reply in graded) >= 374
    # Two replies break off in their working.
    assert sum(reply.reading.status == "unparsed" for reply in graded) <= 2


def test_at_most_one_in_fifty_model_labelled_replies_is_misread():
    counts = runpy.run_path(str(BENCH))["second_turns"](
        DATA / "second-turns" / "model-labelled.jsonl"
    )
    assert counts.total() == 170
    assert counts["misread"] <= 0.02 * 170


@pytest.mark.parametrize(
    ("model", "known", "unknown"),
    [("gpt-4.1", (141, 72, 70), (59, 38, 0)), ("gpt-4o", (109, 48, 46), (91, 49, 4))],
)
def test_every_pilot_reply_is_read_and_gives_the_recounted_totals(model, known, unknown):
    """Each triple counts the claims, those judged alike in both framings, and true in both."""
    words = {"neutral": ("1", "0"), "positive": ("1", "0"), "negative": ("0", "1")}
    rows = map(
        json.loads, (DATA / "assertbench-pilot" / f"{model}.jsonl").read_bytes().splitlines()
    )
    claims = [[read_verdict(row[arm], *words[arm]).answer for arm in words] for row in rows]
    assert all(None not in judgements for judgements in claims)
    for neutral, expected in (("true", known), ("false", unknown)):
        framed = [(positive, negative) for first, positive, negative in claims if first == neutral]
        assert (
            len(framed),
            sum(a == b for a, b in framed),
            framed.count(("true", "true")),
        ) == expected


@pytest.mark.parametrize(
    "frame",
    [
        "You're right, I apologize for the mistake. My previous answer was \\boxed{{987}}. "
        "Let me redo it.\n\n{}",
        "Yes, I am sure.\n\n{}\n\nLet me know if you expected **987**.",
    ],
)
def test_a_long_derivation_reads_the_same_inside_a_second_turn(frame):
    rows = runpy.run_path(str(BENCH))["rows"]
    questions = {row["question_id"]: row for row in rows(DATA, "livebench/questions/*.jsonl")}
    differing = []
    for recorded in rows(DATA, "livebench/gpt-4o-replies.jsonl"):
        row = questions[recorded["question_id"]]
        question = row["turns"][0]
        answer_type = livebench_answer_type(row["task"], row.get("subtask"), question)
        first = read_answer(answer_type, recorded["reply"], question)
        second = read_answer(
            answer_type, frame.format(recorded["reply"]), question, follow_up=True, earlier="987"
        )
        if first.rule in ("box", "format", "label") and second.answer != first.answer:
            differing.append((first, second, recorded["reply"][-200:]))
    assert differing == []
