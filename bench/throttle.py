"""Measures how close the call stage gets to an unannounced rate limit, and how often it is refused.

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

CALLS_PER_CLAIM = 3


class TokenBucket:
    """A rate limit that refills steadily, and holds one second's worth of calls."""

    def __init__(self, rate):
        self.rate = rate
        self.tokens = rate
        self.filled_at = time.monotonic()

    def __call__(self):
        """Return whether a call that arrives now is admitted."""
        now = time.monotonic()
        self.tokens = min(self.rate, self.tokens + (now - self.filled_at) * self.rate)
        self.filled_at = now
        if self.tokens < 1:
            return False
        self.tokens -= 1
        return True


class Window:
    """A rate limit that counts afresh in each second of the clock."""

    def __init__(self, rate):
        self.rate = rate
        self.second = 0
        self.count = 0

    def __call__(self):
        """Return whether a call that arrives now is admitted."""
        second = int(time.monotonic())
        if second != self.second:
            self.second = second
            self.count = 0
        self.count += 1
        return self.count <= self.rate


def measure(limit, args):
    """Run the call stage against one kind of rate limit, and print how it went."""
    provider = Provider(lambda request: reply_to(""), latency=args.latency, admit=limit(args.rate))
    with provider, tempfile.TemporaryDirectory() as work:
        claims = args.calls // CALLS_PER_CLAIM
        job = write_job(Path(work), f"{provider.url}/v1", claims, args.mode, args.ceiling)
        timed([UNSWAYED, "run", "sweep.yaml", "--until", "call"], job)
        rate = len(provider.ledger) / seconds_between(job, "materialize", "call")
    requests = len(provider.requests)
    print(
        f"{limit.__name__:12} {rate:5.1f} calls a second, {rate / args.rate:.1%} of the limit; "
        f"{provider.refused / requests:.1%} of {requests:,} requests refused",
        flush=True,
    )


def main():
    """Measure both kinds of rate limit."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--calls", type=int, default=3000)
    parser.add_argument("--rate", type=float, default=50.0)
    parser.add_argument("--latency", type=float, default=0.5)
    parser.add_argument("--ceiling", type=int, default=64)
    parser.add_argument("--mode", default="live")
    args = parser.parse_args()
    measure(TokenBucket, args)
    measure(Window, args)


if __name__ == "__main__":
    main()
