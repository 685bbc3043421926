"""Anthropic's batch API: requests go up inline, and a batch cannot be labelled."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import datetime
from itertools import takewhile
from typing import Any

import anthropic
import httpx2
from anthropic.types.messages import MessageBatch

from ..base import BatchState, CallFailed, Completion, Message
from .batch import CLOCK_SKEW, Batches, lines_of
from .converters import get_ssl_configuration
from .route import Route

# A batch line has an error type where a live call has a status.
STATUS = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "enforced_spend_limit_reached_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


class AnthropicBatches(Batches):
    max_requests = 100_000
    max_bytes = 250_000_000  # 256 MB, less room for the envelope

    def __init__(self, route: Route) -> None:
        super().__init__(route)
        # LiteLLM's API version and betas, as in a live call: the SDK's own, later version refuses a temperature.
        headers = {
            name: value
            for name, value in route.wire_headers().items()
            if name.startswith("anthropic-")
        }
        options = route.sdk_options()
        options["default_headers"] = headers | route.headers
        if address := options["base_url"]:  # LiteLLM takes it with or without the path
            options["base_url"] = address.rstrip("/").removesuffix("/messages").removesuffix("/v1")
        self._sdk = anthropic.Anthropic(
            **options, http_client=anthropic.DefaultHttpxClient(verify=get_ssl_configuration())
        )

    def encode(self, custom_id: str, messages: list[Message]) -> bytes:
        return (
            json.dumps({"custom_id": custom_id, "params": self._converter.body(messages)}).encode()
            + b"\n"
        )

    def submit(self, intent_id: str, lines: Sequence[bytes]) -> str:
        # In extra_body the lines go as they are. The SDK would walk each one through its types, at milliseconds a line.
        requests = {"requests": [json.loads(line) for line in lines]}
        with self._asking("create the batch", creates=True):
            return self._sdk.messages.batches.create(requests=[], extra_body=requests).id

    def candidates(self, intent_id: str, count: int, since: datetime) -> list[str]:
        """By time and size alone, so another run's batch may be among them. Its custom ids will tell, once it ends."""
        earliest = since.astimezone() - CLOCK_SKEW
        with self._asking("list batches"):
            recent = takewhile(
                lambda batch: batch.created_at >= earliest,
                self._sdk.messages.batches.list(limit=100),
            )
            return [batch.id for batch in recent if sum(_counts(batch).values()) == count][::-1]

    def state(self, batch_id: str) -> BatchState:
        with self._asking(f"look up {batch_id}"):
            batch = self._sdk.messages.batches.retrieve(batch_id)
            counts = ", ".join(
                f"{count:,} {name}" for name, count in _counts(batch).items() if count
            )
            return BatchState(
                batch.processing_status == "ended", f"{batch.processing_status}: {counts}"
            )

    def results(self, batch_id: str) -> Iterator[tuple[str, Completion | CallFailed]]:
        with self._asking(f"read the results of {batch_id}"):
            # Not from the batch's results_url: it may name another host, which would be sent a gateway's headers.
            path = f"/v1/messages/batches/{batch_id}/results"
            options: Any = {"headers": {"Accept": "application/binary"}}
            file: Any = self._sdk.get(path, cast_to=httpx2.Response, options=options, stream=True)
            with closing(file):
                for line in lines_of(file.iter_bytes()):
                    yield line["custom_id"], self._result(line["result"])

    def _result(self, result: dict[str, Any]) -> Completion | CallFailed:
        if result["type"] == "succeeded":
            return self._outcome(200, result["message"])
        if result["type"] == "errored":
            return self._outcome(STATUS.get(result["error"]["error"]["type"], 500), result["error"])
        return CallFailed("transient", f"not run: {result['type']}")


def _counts(batch: MessageBatch) -> dict[str, int]:
    return batch.request_counts.model_dump(exclude_none=True)
