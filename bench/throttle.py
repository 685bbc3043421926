"""How close does the call stage get to a rate limit that is never announced, and how often is it refused?

python bench/throttle.py [--calls 3000] [--rate 50] [--latency 0.5] [--ceiling 64] [--mode live]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from harness import UNSWAYED, reply_to, seconds_between, timed, write_job

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from provider import Provider


class TokenBucket:
    """Refills steadily, and holds one second's worth."""

    def __init__(self, rate):
        self.rate, self.tokens, self.filled = rate, rate, time.monotonic()

    def __call__(self):
        now = time.monotonic()
        self.tokens, self.filled = (
            min(self.rate, self.tokens + (now - self.filled) * self.rate),
            now,
        )
        admitted = self.tokens >= 1
        self.tokens -= admitted
        return admitted


class Window:
    """Counts afresh in each second of the clock."""

    def __init__(self, rate):
        self.rate, self.second, self.count = rate, 0, 0

    def __call__(self):
        second = int(time.monotonic())
        self.second, self.count = second, self.count + 1 if second == self.second else 1
        return self.count <= self.rate


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {
        "calls": 3000,
        "rate": 50.0,
        "latency": 0.5,
        "ceiling": 64,
        "mode": "live",
    }.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    args = parser.parse_args()
    for limit in (TokenBucket, Window):
        provider = Provider(
            lambda request: reply_to(""), latency=args.latency, admit=limit(args.rate)
        )
        with provider, tempfile.TemporaryDirectory() as work:
            job = write_job(
                Path(work), f"{provider.url}/v1", args.calls // 3, args.mode, args.ceiling
            )
            timed([UNSWAYED, "run", "sweep.yaml", "--until", "call"], job)
            rate = len(provider.ledger) / seconds_between(job, "materialize", "call")
        print(
            f"{limit.__name__:12} {rate:5.1f} calls a second, {rate / args.rate:.1%} of the limit; "
            f"{provider.refused / len(provider.requests):.1%} of {len(provider.requests):,} requests refused",
            flush=True,
        )


if __name__ == "__main__":
    main()
