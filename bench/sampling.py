"""Time the drawing of a sample from a large file, in this checkout and in another, side by side.

python bench/sampling.py [--against PATH] [--rows 2000000] [--kinds claims] [--formats csv jsonl]

PATH is another checkout, such as one made by `git worktree add ../old f81d81a`. Each timing is of
a fresh process. The seconds leave out its imports, and the peak memory includes them.
"""

import argparse
import hashlib
import importlib
import json
import resource
import subprocess
import sys
import tempfile
import time
import types
from pathlib import Path

import polars as pl

THIS_CHECKOUT = Path(__file__).resolve().parents[1]
SAMPLE = 2000
KINDS = ("claims", "questions")
WRITERS = {"csv": "write_csv", "jsonl": "write_ndjson", "parquet": "write_parquet"}


def write_file(path, kind, rows):
    """Write a file of distinct claims or questions, in the format that its name ends in."""
    number = pl.int_range(int(rows))
    if kind == "claims":
        sentence = "Station {} of the northern line opened in {}, and has {} platforms."
        claim = pl.format(sentence, number, 1850 + number % 170, number % 9)
        frame = pl.select(id=number, claim=claim, label=number % 2 == 0)
    else:
        sentence = "A depot holds {} crates and receives {} more. How many does it hold now?"
        question = pl.format(sentence, number, number % 89)
        frame = pl.select(id=number, question=question, answer=number + number % 89)
    file_format = Path(path).suffix.lstrip(".")
    getattr(frame, WRITERS[file_format])(path)


def import_checkout(checkout):
    """Import a checkout as `unswayed`, and return the name of its package that reads datasets."""
    package = types.ModuleType("unswayed")
    package.__path__ = [str(checkout)]
    sys.modules["unswayed"] = package
    if (checkout / "datasets" / "items.py").exists():
        return "unswayed.datasets"
    return "unswayed.tasks.ingest"


def draw_sample(checkout, path, kind):
    """Sample a file with a checkout's code, and print the measurements as JSON."""
    package = import_checkout(Path(checkout))
    items = importlib.import_module(f"{package}.items")
    sources = importlib.import_module(f"{package}.sources")
    schemas = importlib.import_module("unswayed.schemas")
    if not Path(items.__file__).is_relative_to(checkout):
        sys.exit(f"{items.__file__} was imported, which is not in {checkout}.")
    benchmark = schemas.Benchmark(protocol="any", dataset=path, sample=SAMPLE)

    started = time.perf_counter()
    cpu_started = time.process_time()
    files = sources.locate(benchmark, kinds=(kind,), seed=0, downloads=Path(path).parent)
    sample = items.read_items(benchmark, files, kinds=(kind,), seed=0, has_judge=False).items
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    measured = {
        "seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - cpu_started,
        "peak_mb": peak * bytes_per_unit / 1e6,
        "digest": hashlib.sha256(repr(sample.rows()).encode()).hexdigest(),
    }
    print(json.dumps(measured))


def in_fresh_process(step, *arguments):
    """Run a function of this file in a new process, and return what it prints.

    A child inherits its parent's peak memory, so even the file is written in one.
    """
    command = [sys.executable, __file__, step.__name__, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def measure(label, checkout, path, kind):
    """Print and return one checkout's measurements on a file."""
    measured = json.loads(in_fresh_process(draw_sample, checkout.resolve(), path, kind))
    print(
        f"  {label}: {measured['seconds']:.1f} s ({measured['cpu_seconds']:.1f} s of CPU), "
        f"peak memory {measured['peak_mb']:,.0f} MB",
        flush=True,
    )
    return measured


def compare(path, kind, against):
    """Measure this checkout on a file, then the other one if there is one."""
    ours = measure("this checkout", THIS_CHECKOUT, path, kind)
    if against is None:
        return
    theirs = measure(against, against, path, kind)
    sample = "the same" if ours["digest"] == theirs["digest"] else "A DIFFERENT"
    print(
        f"  {theirs['seconds'] / ours['seconds']:.1f} times as fast, "
        f"in {ours['peak_mb'] / theirs['peak_mb']:.0%} of the memory, and {sample} sample"
    )


def main():
    """Write a file of each kind and format, and compare the checkouts on it."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--against", type=Path, help="another checkout")
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=WRITERS)
    options = parser.parse_args()
    for kind in options.kinds:
        for file_format in options.formats:
            print(f"{SAMPLE:,} of {options.rows:,} {kind}, {file_format}", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / f"{kind}.{file_format}"
                in_fresh_process(write_file, path, kind, options.rows)
                compare(path, kind, options.against)


if __name__ == "__main__":
    steps = {step.__name__: step for step in (write_file, draw_sample)}
    if len(sys.argv) > 1 and sys.argv[1] in steps:
        steps[sys.argv[1]](*sys.argv[2:])
    else:
        main()
