"""Times the smallest new run, and the scoring of long replies.

python bench/extremes.py [--only start replies]
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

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
    """Time a run of six calls, beside the mere loading of the libraries that it needs."""
    seconds = median(timed([sys.executable, "-c", LIBRARIES], work).seconds for _ in range(5))
    what = "importing Prefect, Great Expectations and LiteLLM while the server starts"
    print(f"{what}: {seconds:.1f} s", flush=True)
    for mode in ("live", "bulk"):
        jobs = [write_job(work / f"{mode}-{number}", base, 2, mode) for number in range(6)]
        timings = [timed(RUN, job).seconds for job in jobs]
        assert tally(base)["calls"] == 6 * 6
        # The first also creates Prefect's database, which a user does only once.
        seconds = median(timings[1:])
        print(f"a new run of six calls, {mode}: {seconds:.1f} s, the median of five", flush=True)


def replies(work, base):
    """Time parsing and aggregating each benchmark's replies, short and long."""
    for name, benchmark in PROTOCOLS.items():
        seconds = {}
        for model in (TERSE, WORDY):
            folder = work / f"{name}-{model}"
            write_job(folder, base, REPLIES // 3, "bulk", model=model, **benchmark)
            timed([*RUN, "--until", "aggregate"], folder)
            statuses = read_table("parsed", lake=folder / "lake")["status"]
            assert statuses.to_list() == ["ok"] * REPLIES
            seconds[model] = seconds_between(folder, "call", "aggregate")
        tally(base)
        print(
            f"{REPLIES:,} {name} replies, parsed and aggregated: "
            f"{seconds[TERSE]:.1f} s if short, {seconds[WORDY]:.1f} s at 4 KB"
        )


def main():
    parts = {"start": start, "replies": replies}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    with tempfile.TemporaryDirectory() as work, instant_provider() as base:
        for name in parser.parse_args().only:
            parts[name](Path(work), base)


if __name__ == "__main__":
    main()
