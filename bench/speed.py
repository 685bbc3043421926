"""6,000 single-turn calls against a provider with no latency: unswayed beside its peers and the bare loops.

python bench/speed.py [--claims 2000] [--peers FOLDER] [--only bulk lm-eval] [--rounds 3]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import polars as pl
from harness import (
    CONCURRENCY,
    UNSWAYED,
    instant_provider,
    seconds_between,
    tally,
    timed,
    write_job,
)

from unswayed.storage.tables import read_table

PEERS = {"inspect": ["inspect-ai==0.3.298", "openai"], "lm-eval": ["lm-eval[api]==0.4.13"]}
EVERYONE = ["bulk", "live", "lm-eval", "inspect", "bare-litellm", "bare-aiohttp"]
RATIOS = [
    ("live / Inspect, whole process", "live", "inspect", 0, "at most 0.25"),
    ("live / bare LiteLLM loop, calls a second", "live", "bare-litellm", 1, "at least 0.9"),
    ("bulk / lm-evaluation-harness, whole process", "bulk", "lm-eval", 0, "at most 0.7"),
    ("bulk / lm-evaluation-harness, calls a second", "bulk", "lm-eval", 1, "at least 2"),
]


def python_for(name, folder):
    """A peer's own environment, installed unless it is already there."""
    if name not in PEERS:
        return sys.executable
    python = folder / name / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder / name], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PEERS[name]], check=True)
    return python


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--claims", type=int, default=2000)
    parser.add_argument(
        "--peers", type=Path, help="keep the peers' environments here, and reuse them"
    )
    parser.add_argument("--only", nargs="+", choices=EVERYONE, default=EVERYONE)
    parser.add_argument(
        "--rounds", type=int, default=1, help="take turns this often; the ratios are of medians"
    )
    args, found = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as temporary, instant_provider() as base:
        work = Path(temporary)
        # This writes the prompts that the others send, and Prefect's database, which a user creates only once.
        job = write_job(work / "prompts", base, args.claims, "bulk")
        timed([UNSWAYED, "run", "sweep.yaml", "--until", "materialize"], job)
        prompts = read_table("prompts", lake=job / "lake").select(
            prompt="text", target=pl.lit("TRUE")
        )
        prompts.write_ndjson(job / "prompts.jsonl")

        print(f"{'':14}{'whole process':>14}{'calls a second':>16}{'peak memory':>13}")
        for name in args.only * args.rounds:
            if ours := name in ("live", "bulk"):
                shutil.rmtree(work / name, ignore_errors=True)
                timing = timed(
                    [UNSWAYED, "run", "sweep.yaml"], write_job(work / name, base, args.claims, name)
                )
            else:
                script = [
                    python_for(name, args.peers or work),
                    Path(__file__).with_name("rivals.py"),
                ]
                timing = timed(
                    [*script, name, base, CONCURRENCY], job, HF_HOME=str(work), HF_HUB_OFFLINE="1"
                )
            seen = tally(base)
            assert seen["calls"] == prompts.height, seen
            # Our rate is over the whole stage, storage included; the others', from first request to last.
            rate = seen["calls"] / (
                seconds_between(work / name, "materialize", "call") if ours else seen["seconds"]
            )
            found.setdefault(name, []).append((timing.seconds, rate))
            print(
                f"{name:14}{timing.seconds:12.1f} s{rate:16,.0f}{timing.peak_mb:10,.0f} MB",
                flush=True,
            )

        print()
        for words, ours, theirs, column, target in RATIOS:
            if ours in found and theirs in found:
                first, second = (
                    median(row[column] for row in found[name]) for name in (ours, theirs)
                )
                print(f"{words}: {first / second:.2f} (target: {target})")
        for command in (
            (["run", "sweep.yaml"], ["show"], ["runs"], ["--help"]) if "bulk" in found else ()
        ):
            seconds = median(timed([UNSWAYED, *command], work / "bulk").seconds for _ in range(5))
            print(f"unswayed {' '.join(command)}, on the finished run: {seconds:.2f} s")


if __name__ == "__main__":
    main()
