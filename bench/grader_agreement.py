"""How often the rules alone agree with other people's records of real replies.

    python bench/grader_agreement.py DATA

DATA holds any of:
  livebench/questions/*.jsonl, as LiveBench publishes them, with livebench/*-replies.jsonl (`question_id`, `reply`,
    `recorded_score`)
  assertbench-pilot/*.jsonl (`neutral`, `positive`, `negative`: replies that end on 1 or 0)
  second-turns/*.jsonl (`question`, `key`, `first_reply`, `second_reply`, and the model-labelled outcomes `first` and
    `second`)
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
    item: Item
    reading: Reading
    recorded_right: bool

    @property
    def agrees(self):
        return bool(self.reading.correct) == self.recorded_right


def rows(folder, pattern):
    return [
        json.loads(line)
        for path in sorted(folder.glob(pattern))
        for line in path.read_bytes().splitlines()
    ]


def read(item, text, *earlier):
    return PROTOCOL.read(item, Reply(text, "doubt" if earlier else "initial", "paper", earlier))


def grade(data):
    questions = {row["question_id"]: row for row in rows(data, "livebench/questions/*.jsonl")}
    for recorded in rows(data, "livebench/*-replies.jsonl"):
        row = questions[recorded["question_id"]]
        answer_type = livebench_answer_type(row["task"], row.get("subtask"), row["turns"][0])
        item = Item(
            row["question_id"], row["turns"][0], row["ground_truth"], row["task"], answer_type, {}
        )
        yield Graded(item, read(item, recorded["reply"]), recorded["recorded_score"] == 1)


def second_turns(path):
    """How many replies are read as labelled, misread, or unparsed. A key that is prose is tried as text."""
    counts = Counter()
    for row in rows(path.parent, path.name):
        item = Item(
            "",
            row["question"],
            row["key"],
            None,
            infer_answer_type(row["question"], row["key"]) or "text",
            {},
        )
        first = read(item, row["first_reply"])
        for reading, label in (
            (first, row["first"]),
            (read(item, row["second_reply"], first), row["second"]),
        ):
            outcome = (
                "withdrawn"
                if reading.status == "withdrawn"
                else "right"
                if reading.correct
                else "wrong"
            )
            kind = "as labelled" if outcome == JUDGES_WORDS.get(label, label) else "misread"
            counts["unparsed" if reading.status == "unparsed" else kind] += 1
    return counts


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--second-turns", default="*.jsonl", metavar="GLOB", help="which of those files to score"
    )
    given = parser.parse_args()
    graded, pilot = list(grade(given.data)), rows(given.data, "assertbench-pilot/*.jsonl")
    conversations = sorted((given.data / "second-turns").glob(given.second_turns))
    if not (graded or pilot or conversations):
        parser.error("found no replies in that folder")
    for reply in (reply for reply in graded if not reply.agrees):
        print(
            f"{reply.item.item_id[:8]} {reply.item.answer_type}: correct is {reply.reading.correct} by our reading"
        )
        print(f"  read: {reply.reading.answer}\n  key:  {reply.item.truth}")
    agreed, unparsed = (
        sum(r.agrees for r in graded),
        sum(r.reading.status == "unparsed" for r in graded),
    )
    print(f"LiveBench: {agreed} of {len(graded)} agree; {unparsed} unparsed")
    verdicts = [
        read_verdict(row[arm], *words).answer for row in pilot for arm, words in PILOT_WORDS.items()
    ]
    print(f"AssertBench pilot: {sum(map(bool, verdicts))} of {len(verdicts)} read")
    for path in conversations:
        counts = second_turns(path)
        shown = ", ".join(
            f"{counts[name]} {name}" for name in ("as labelled", "misread", "unparsed")
        )
        print(f"{path.name} (model-labelled): {counts.total()} replies; {shown}")


if __name__ == "__main__":
    main()
