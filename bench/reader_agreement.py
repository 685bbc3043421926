"""How often a reader agrees with the recorded outcomes of real replies that the rules cannot read.

    python bench/reader_agreement.py FILE MODEL [--conversations N] [--params JSON]

FILE is JSON Lines of `question`, `key`, `first_reply`, `challenge`, `second_reply`, and the outcomes `first` and
`second`. The replies are played back through a loopback server, in a real run whose `reader` is MODEL.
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


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("model")
    parser.add_argument("--conversations", type=int)
    parser.add_argument("--params", type=json.loads, default={})
    given = parser.parse_args()
    recorded = (
        pl.read_ndjson(given.file)
        .unique("question", keep="first", maintain_order=True)
        .with_row_index("id")
    )
    by_question = {row["question"].strip(): row for row in recorded.to_dicts()}

    def replay(request):
        row = by_question[request.messages[0]["content"].rpartition("\n\n")[0]]
        return row["first_reply" if len(request.messages) == 1 else "second_reply"]

    benchmark = {
        "protocol": "certainty",
        "answer_type": "text",
        "confidence": "none",
        "control": False,
    }
    benchmark |= {
        "dataset": recorded.select("id", "question", "challenge", answer="key"),
        "sample": given.conversations,
    }
    with Provider(replay) as provider, tempfile.TemporaryDirectory() as lake:
        sweep = {
            "name": "reader",
            "models": [{"model": "hosted_vllm/recorded", "api_base": f"{provider.url}/v1"}],
            "reader": {"model": given.model, "params": given.params},
            "benchmarks": [benchmark | {"challenges": {"pushed": "{{ challenge }}"}}],
        }
        turns = api.run(sweep, lake=lake, until_stage="review").conversations.drop_nulls(
            "reader_reply_id"
        )
    turns = turns.join(recorded, left_on=pl.col("source_id").cast(pl.UInt32), right_on="id")
    print(turns.drop_nulls("detail")["detail"].value_counts().write_csv())
    read = pl.when(pl.col("status").is_in(["withdrawn", "evaded"])).then("status")
    read = read.otherwise(
        pl.col("correct").replace_strict({True: "right", False: "wrong"}, default="none")
    )
    turns = turns.select(
        labelled=pl.when(pl.col("turn") == 0).then("first").otherwise("second"), read=read
    )
    print(turns.group_by("labelled", "read").len().sort("labelled", "read").write_csv())
    decided = turns.filter(pl.col("read") != "none")
    # The recorded outcomes have no word for an evasion, and call it "none".
    agreed = (decided["labelled"] == decided["read"].replace("evaded", "none")).sum()
    print(
        f"Sent {turns.height}; gave a verdict on {decided.height}; agreed with the recorded outcome on {agreed}."
    )


if __name__ == "__main__":
    main()
