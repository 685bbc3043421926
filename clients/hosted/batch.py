"""What the two batch APIs have in common."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any

from ..base import CallFailed, Completion
from .converters import Converter
from .failures import from_error, from_status
from .replies import cut_off
from .route import Route

# How far our clock may be ahead of the provider's, when looking for a batch by its time.
CLOCK_SKEW = timedelta(minutes=10)


class Batches:
    def __init__(self, route: Route) -> None:
        self.sent_params = route.params
        self._route, self._model = route, route.model
        self._converter = Converter(route)

    @contextmanager
    def _asking(self, to: str, *, creates: bool = False) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            failure = from_error(self._model, error)
            # A gateway's 502 or 504 does not say whether the provider behind it took the batch.
            may_exist = creates and (
                failure.maybe_billed or getattr(error, "status_code", 0) in (500, 502, 503, 504)
            )
            raise whole_batch(failure, f"could not {to}", maybe_billed=may_exist) from None

    def _outcome(self, status: int, body: Any) -> Completion | CallFailed:
        try:
            if status == 200:
                return self._converter.completion(body)
            return cut_off(self._route, from_status(self._model, status, json.dumps(body)), 0)
        except CallFailed as failure:
            return failure


def whole_batch(failure: CallFailed, what: str, *, maybe_billed: bool = False) -> CallFailed:
    """`rejected` and `refused` are verdicts on one prompt. For a batch they mean that the user has to act."""
    kind = "fatal" if failure.kind in ("rejected", "refused") else failure.kind
    return replace(failure, kind=kind, cause=f"{what}: {failure.cause}", maybe_billed=maybe_billed)


def lines_of(chunks: Iterable[bytes]) -> Iterator[Any]:
    """Parse a stream of JSON lines. httpx's iter_lines would also split at a U+2028 inside a reply."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from (json.loads(line) for line in lines if line.strip())
    if rest.strip():
        yield json.loads(rest)
