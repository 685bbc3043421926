"""OpenAI's batch API: requests go up as a file, and outcomes come back in two."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import takewhile

import openai
from openai.types import Batch

from ..base import BatchState, CallFailed, Completion, Message
from .batch import CLOCK_SKEW, Batches, lines_of, whole_batch
from .converters import get_ssl_configuration
from .failures import from_status
from .route import Route

ENDPOINT = "/v1/chat/completions"
INTENT = "unswayed_intent"


class OpenAIBatches(Batches):
    max_requests = 50_000
    max_bytes = 190_000_000  # 200 MB, less room for the line breaks

    def __init__(self, route: Route) -> None:
        super().__init__(route)
        http = openai.DefaultHttpxClient(verify=get_ssl_configuration())
        self._sdk = openai.OpenAI(**route.sdk_options(), http_client=http)

    def encode(self, custom_id: str, messages: list[Message]) -> bytes:
        line = {
            "custom_id": custom_id,
            "method": "POST",
            "url": ENDPOINT,
            "body": self._converter.body(messages),
        }
        return json.dumps(line).encode() + b"\n"

    def submit(self, intent_id: str, lines: Sequence[bytes]) -> str:
        with self._asking("upload the batch"):
            file = self._sdk.files.create(
                file=(f"{intent_id}.jsonl", b"".join(lines)), purpose="batch"
            )
        with self._asking("create the batch", creates=True):
            return self._sdk.batches.create(
                input_file_id=file.id,
                endpoint=ENDPOINT,
                completion_window="24h",
                metadata={INTENT: intent_id},
            ).id

    def candidates(self, intent_id: str, count: int, since: datetime) -> list[str]:
        earliest = (since - CLOCK_SKEW).timestamp()
        with self._asking("list batches"):
            recent = takewhile(
                lambda batch: batch.created_at >= earliest, self._sdk.batches.list(limit=100)
            )
            return [
                batch.id for batch in recent if (batch.metadata or {}).get(INTENT) == intent_id
            ][::-1]

    def state(self, batch_id: str) -> BatchState:
        with self._asking(f"look up {batch_id}"):
            batch = self._sdk.batches.retrieve(batch_id)
            counts = batch.request_counts
            progress = (
                f": {counts.completed:,} of {counts.total:,} answered, {counts.failed:,} failed"
                if counts
                else ""
            )
            ended = batch.status in ("completed", "failed", "expired", "cancelled")
            return BatchState(
                ended,
                batch.status + progress,
                self._why(batch) if batch.status == "failed" else None,
            )

    def results(self, batch_id: str) -> Iterator[tuple[str, Completion | CallFailed]]:
        with self._asking(f"read the results of {batch_id}"):
            batch = self._sdk.batches.retrieve(batch_id)
            for file_id in filter(None, (batch.output_file_id, batch.error_file_id)):
                with self._sdk.files.with_streaming_response.content(file_id) as file:
                    for line in lines_of(file.iter_bytes()):
                        if response := line.get("response"):
                            yield (
                                line["custom_id"],
                                self._outcome(response["status_code"], response["body"]),
                            )
                        else:  # expired or cancelled before its turn
                            yield (
                                line["custom_id"],
                                CallFailed("transient", f"not run: {line['error']['code']}"),
                            )

    def _why(self, batch: Batch) -> CallFailed:
        errors = (batch.errors and batch.errors.data) or []
        words = "; ".join(f"{error.code}: {error.message}" for error in errors[:3])
        # The queue of one's own batches is full, and has room again when an earlier one ends.
        status = 429 if "token_limit_exceeded" in words else 400
        return whole_batch(from_status(self._model, status, words), f"{batch.id} failed")
