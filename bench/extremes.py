"""The least run, long replies and a large file.

python bench/extremes.py [--only start replies file]
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

import polars as pl
from harness import (
    TERSE,
    UNSWAYED,
    WORDY,
    instant_provider,
    seconds_between,
    tally,
    timed,
    write_job,
)

from unswayed.storage.tables import read_table

RUN = [UNSWAYED, "run", "sweep.yaml"]
REPLIES = 12_000
PROTOCOLS = {
    "AssertBench": {},
    "certainty": {
        "protocol": "certainty",
        "dataset": {"source": "generated", "tasks": ["arithmetic"], "size": REPLIES // 3},
        "confidence": "none",
        "control": False,
    },
}
LIBRARIES = """
import gc, os
gc.disable()
from unswayed.flows.hosting.server import PrivateServer
server = PrivateServer("run")
import prefect.flows, great_expectations, litellm
server.wait_until_ready()
os._exit(0)
"""


def start(work, base):
    seconds = median(timed([sys.executable, "-c", LIBRARIES], work).seconds for _ in range(5))
    print(
        f"importing Prefect, Great Expectations and LiteLLM while the server starts: {seconds:.1f} s",
        flush=True,
    )
    for mode in ("live", "bulk"):
        # The first also creates Prefect's database, which a user does only once.
        _, *seconds = (
            timed(RUN, write_job(work / f"{mode}-{n}", base, 2, mode)).seconds for n in range(6)
        )
        assert tally(base)["calls"] == 6 * 6
        print(
            f"a new run of six calls, {mode}: {median(seconds):.1f} s, the median of five",
            flush=True,
        )


def replies(work, base):
    for name, benchmark in PROTOCOLS.items():
        seconds = []
        for model in (TERSE, WORDY):
            job = write_job(
                work / f"{name}-{model}", base, REPLIES // 3, "bulk", model=model, **benchmark
            )
            timed([*RUN, "--until", "aggregate"], job)
            assert read_table("parsed", lake=job / "lake")["status"].to_list() == ["ok"] * REPLIES
            seconds.append(seconds_between(job, "call", "aggregate"))
        tally(base)
        short, long = seconds
        print(
            f"{REPLIES:,} {name} replies, parsed and aggregated: {short:.1f} s if short, {long:.1f} s at 4 KB"
        )


def file(work, base):
    dataset = {"protocol": "certainty", "dataset": "questions.csv", "sample": 2000}
    job, n = write_job(work / "file", base, 0, "bulk", **dataset), pl.int_range(2_000_000)
    question = pl.format(
        "A depot holds {} crates and receives {} more. How many does it hold now?", n, n % 89
    )
    pl.select(id=n, question=question, answer=n + n % 89).write_csv(job / "questions.csv")
    timing = timed([*RUN, "--until", "ingest"], job)
    assert read_table("items", lake=job / "lake").height == 2000
    print(
        f"a sample of 2,000 from 2 million rows: {timing.seconds:.0f} s, peak memory {timing.peak_mb:,.0f} MB"
    )


def main():
    parts = {part.__name__: part for part in (start, replies, file)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    with tempfile.TemporaryDirectory() as work, instant_provider() as base:
        for name in parser.parse_args().only:
            parts[name](Path(work), base)


if __name__ == "__main__":
    main()
