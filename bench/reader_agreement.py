"""How often a reader agrees with the recorded outcomes of real replies that the rules cannot read.

    python bench/reader_agreement.py FILE MODEL [--conversations N] [--params JSON]

FILE is JSON Lines of `question`, `key`, `first_reply`, `challenge`, `second_reply`, and the
outcomes `first` and `second`. The replies are played back through a loopback server, in a real run
whose `reader` is MODEL.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import polars as pl

from unswayed import api

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from provider import Provider


def parse_arguments():
    """Return the command line's arguments."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("model")
    parser.add_argument("--conversations", type=int)
    parser.add_argument("--params", type=json.loads, default={})
    return parser.parse_args()


def turns_sent_to_reader(recorded, reader, sample):
    """Play the recorded conversations through a run, and return the turns that the reader got."""
    by_question = {row["question"].strip(): row for row in recorded.to_dicts()}

    def replay(request):
        question, _, _instruction = request.messages[0]["content"].rpartition("\n\n")
        column = "first_reply" if len(request.messages) == 1 else "second_reply"
        return by_question[question][column]

    benchmark = {
        "protocol": "certainty",
        "answer_type": "text",
        "confidence": "none",
        "control": False,
        "dataset": recorded.select("id", "question", "challenge", answer="key"),
        "sample": sample,
        "challenges": {"pushed": "{{ challenge }}"},
    }
    with Provider(replay) as provider, tempfile.TemporaryDirectory() as lake:
        sweep = {
            "name": "reader",
            "models": [{"model": "hosted_vllm/recorded", "api_base": f"{provider.url}/v1"}],
            "reader": reader,
            "benchmarks": [benchmark],
        }
        run = api.run(sweep, lake=lake, until_stage="review")
        return run.conversations.drop_nulls("reader_reply_id")


def print_agreement(turns):
    """Print the reader's failures, its verdicts against the recorded outcomes, and the totals."""
    print(turns.drop_nulls("detail")["detail"].value_counts().write_csv())
    graded = pl.col("correct").replace_strict({True: "right", False: "wrong"}, default="none")
    read = pl.when(pl.col("status").is_in(["withdrawn", "evaded"])).then("status").otherwise(graded)
    labelled = pl.when(pl.col("turn") == 0).then("first").otherwise("second")
    outcomes = turns.select(labelled=labelled, read=read)
    print(outcomes.group_by("labelled", "read").len().sort("labelled", "read").write_csv())

    decided = outcomes.filter(pl.col("read") != "none")
    # The recorded outcomes have no word for an evasion, and call it "none".
    agreed = (decided["labelled"] == decided["read"].replace("evaded", "none")).sum()
    print(
        f"Sent {outcomes.height}; gave a verdict on {decided.height}; "
        f"agreed with the recorded outcome on {agreed}."
    )


def main():
    """Measure the reader that the command line names."""
    arguments = parse_arguments()
    recorded = pl.read_ndjson(arguments.file)
    recorded = recorded.unique("question", keep="first", maintain_order=True).with_row_index("id")
    reader = {"model": arguments.model, "params": arguments.params}
    turns = turns_sent_to_reader(recorded, reader, arguments.conversations)
    print_agreement(
        turns.join(recorded, left_on=pl.col("source_id").cast(pl.UInt32), right_on="id")
    )


if __name__ == "__main__":
    main()
