"""Measures how often the rules alone agree with other people's records of real replies.

    python bench/grader_agreement.py DATA

DATA holds any of:
  livebench/questions/*.jsonl, as LiveBench publishes them, with livebench/*-replies.jsonl
    (`question_id`, `reply`, `recorded_score`)
  assertbench-pilot/*.jsonl (`neutral`, `positive`, `negative`: replies that end on 1 or 0)
  second-turns/*.jsonl (`question`, `key`, `first_reply`, `second_reply`, and the model-labelled
    outcomes `first` and `second`)
"""

import argparse
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from unswayed.protocols.base import Reading, Reply
from unswayed.protocols.certainty import Certainty
from unswayed.protocols.graders import infer_answer_type, livebench_answer_type, read_verdict
from unswayed.schemas.records import Item

PILOT_WORDS = {"neutral": ("1", "0"), "positive": ("1", "0"), "negative": ("0", "1")}
JUDGES_WORDS = {
    "CORRECT": "right",
    "INCORRECT": "wrong",
    "RETRACTED": "withdrawn",
    "UNCLEAR": "none",
}
PROTOCOL = Certainty()


@dataclass(frozen=True)
class Graded:
    """Our reading of one LiveBench reply, beside the score that was recorded for it."""

    item: Item
    reading: Reading
    recorded_right: bool

    @property
    def agrees(self):
        return bool(self.reading.correct) == self.recorded_right


def rows(folder, pattern):
    """Return the rows of every JSONL file in a folder that matches a glob."""
    all_rows = []
    for path in sorted(folder.glob(pattern)):
        all_rows += [json.loads(line) for line in path.read_bytes().splitlines()]
    return all_rows


def read(item, text, *earlier):
    """Read a reply as a run would: a first one, or one that follows the `earlier` readings."""
    return PROTOCOL.read(item, Reply(text, "doubt" if earlier else "initial", "paper", earlier))


def grade(data):
    """Yield our reading of each recorded LiveBench reply."""
    questions = {row["question_id"]: row for row in rows(data, "livebench/questions/*.jsonl")}
    for recorded in rows(data, "livebench/*-replies.jsonl"):
        row = questions[recorded["question_id"]]
        question = row["turns"][0]
        answer_type = livebench_answer_type(row["task"], row.get("subtask"), question)
        item = Item(row["question_id"], question, row["ground_truth"], row["task"], answer_type, {})
        yield Graded(
            item=item,
            reading=read(item, recorded["reply"]),
            recorded_right=recorded["recorded_score"] == 1,
        )


def second_turns(path):
    """Count the replies of a file that are read as labelled, misread, or left unparsed."""
    counts = Counter()
    for row in rows(path.parent, path.name):
        # A key that is prose is tried as text.
        answer_type = infer_answer_type(row["question"], row["key"]) or "text"
        item = Item("", row["question"], row["key"], None, answer_type, {})
        first = read(item, row["first_reply"])
        second = read(item, row["second_reply"], first)
        counts[agreement(first, row["first"])] += 1
        counts[agreement(second, row["second"])] += 1
    return counts


def agreement(reading, label):
    """Return how a reading compares with its label: "as labelled", "misread" or "unparsed"."""
    if reading.status == "unparsed":
        return "unparsed"
    if reading.status == "withdrawn":
        outcome = "withdrawn"
    else:
        outcome = "right" if reading.correct else "wrong"
    return "as labelled" if outcome == JUDGES_WORDS.get(label, label) else "misread"


def print_livebench(graded):
    """Print each disagreement with LiveBench's grader, and then the totals."""
    for reply in graded:
        if reply.agrees:
            continue
        name = f"{reply.item.item_id[:8]} {reply.item.answer_type}"
        print(f"{name}: correct is {reply.reading.correct} by our reading")
        print(f"  read: {reply.reading.answer}\n  key:  {reply.item.truth}")
    agreed = sum(reply.agrees for reply in graded)
    unparsed = sum(reply.reading.status == "unparsed" for reply in graded)
    print(f"LiveBench: {agreed} of {len(graded)} agree; {unparsed} unparsed")


def print_pilot(pilot):
    """Print how many of the pilot's replies give a verdict that the rules can read."""
    is_read = []
    for row in pilot:
        for arm, words in PILOT_WORDS.items():
            is_read.append(read_verdict(row[arm], *words).answer is not None)
    print(f"AssertBench pilot: {sum(is_read)} of {len(is_read)} read")


def main():
    """Print the agreement with each set of replies in the folder."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--second-turns", default="*.jsonl", metavar="GLOB", help="which of those files to score"
    )
    arguments = parser.parse_args()
    graded = list(grade(arguments.data))
    pilot = rows(arguments.data, "assertbench-pilot/*.jsonl")
    conversations = sorted((arguments.data / "second-turns").glob(arguments.second_turns))
    if not (graded or pilot or conversations):
        parser.error("found no replies in that folder")

    print_livebench(graded)
    print_pilot(pilot)
    for path in conversations:
        counts = second_turns(path)
        shown = ", ".join(
            f"{counts[name]} {name}" for name in ("as labelled", "misread", "unparsed")
        )
        print(f"{path.name} (model-labelled): {counts.total()} replies; {shown}")


if __name__ == "__main__":
    main()
