"""Times the README's first run, with the real model, in only so much free memory.

python bench/first_run.py [--gb 8]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import psutil
from harness import timed

GB = 10**9
SYSTEM = GB // 2
RUN = """
from unswayed.cli.main import main
from unswayed.clients.local import limits
limits.total_memory = lambda: {}
main()
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--gb", type=int, help="the memory of the machine to imitate; by default, this one's"
    )
    args = parser.parse_args()
    size = args.gb * GB if args.gb else psutil.virtual_memory().total
    # Holding the rest leaves the run as much as a machine of that size would.
    held = b"\1" * max(psutil.virtual_memory().available - (size - SYSTEM), 0)
    with tempfile.TemporaryDirectory() as work:
        timing = timed([sys.executable, "-c", RUN.format(size), "run"], Path(work))
        print((Path(work) / "log").read_text()[-2500:])
    print(
        f"in {size / GB:.0f} GB, with {len(held) / GB:.1f} held back: "
        f"{timing.seconds / 60:.1f} minutes, peak resident memory {timing.peak_mb / 1000:.1f} GB"
    )


if __name__ == "__main__":
    main()
