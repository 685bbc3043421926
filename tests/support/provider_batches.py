"""OpenAI's and Anthropic's batch endpoints, for the loopback provider."""

import asyncio
import json
import re
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web
from provider_faults import SERVER_ERROR, Fault
from provider_formats import Request, error_body, read_request

DAY = 86_400


@dataclass
class Batch:
    """One batch.

    To end it with partial results, set `ending` and `served` first: in `Provider.on_batch`, say.
    """

    format: str
    id: str
    lines: dict[str, Request]
    metadata: dict | None = None
    input_file_id: str | None = None
    created: float = field(default_factory=time.time)
    ending: str = "completed"  # or expired, cancelled, or failed, which only OpenAI has
    served: int | None = None  # how many lines are answered first; default: all
    error: Fault = SERVER_ERROR  # why it failed
    # Each line's status and body, once the batch has ended. None for a line that was never run.
    outcomes: dict[str, tuple[int, dict] | None] | None = None


class Batches:
    """The handlers of both providers' batch endpoints."""

    def __init__(self, provider):
        self.provider = provider
        self.files: dict[str, bytes] = {}

    def routes(self):
        return [
            web.post("/v1/files", self.upload),
            web.get("/v1/files/{id}/content", self.download),
            web.get("/v1/messages/batches/{id}/results", self.results),
            *(web.post(path, self.create) for path in ("/v1/batches", "/v1/messages/batches")),
            *(web.get(path, self.list) for path in ("/v1/batches", "/v1/messages/batches")),
            *(
                web.get(path, self.retrieve)
                for path in ("/v1/batches/{id}", "/v1/messages/batches/{id}")
            ),
        ]

    async def upload(self, http):
        form = await http.post()
        file_id = f"file-{uuid.uuid4().hex}"
        with form["file"].file as file:
            self.files[file_id] = file.read()
        about = {
            "bytes": len(self.files[file_id]),
            "filename": form["file"].filename,
            "purpose": form["purpose"],
        }
        return web.json_response(
            {
                "id": file_id,
                "object": "file",
                "created_at": int(time.time()),
                "status": "processed",
                **about,
            }
        )

    async def download(self, http):
        return web.Response(body=self.files[http.match_info["id"]])

    async def create(self, http):
        provider = self.provider
        format = _format(http)
        body = await http.json()
        batch = Batch(
            format, f"batch_{uuid.uuid4().hex}", {}, body.get("metadata"), body.get("input_file_id")
        )
        lines = body.get("requests") or [
            json.loads(line) for line in self.files[batch.input_file_id].splitlines()
        ]
        for line in lines:
            chat = line.get("params") or line["body"]
            batch.lines[line["custom_id"]] = read_request(
                format, chat, http.headers, http.path, batch.id
            )
        fault = provider.batch_fault(batch) if provider.batch_fault else None
        if len(batch.lines) < len(lines) or not all(
            re.fullmatch(r"[\w-]{1,64}", key) for key in batch.lines
        ):
            fault = Fault(400, "custom_id: must be unique and match ^[a-zA-Z0-9_-]{1,64}$")
        if fault and fault.status != 200:
            return await provider.deliver(http, format, None, fault.in_format(format))
        provider.batches.append(batch)
        if provider.on_batch:
            provider.on_batch(batch)
        view = self._view(batch)
        await asyncio.sleep(provider.batch_create_delay)
        return await provider.deliver(http, format, view, fault)

    async def list(self, http):
        newest_first = [
            batch for batch in reversed(self.provider.batches) if batch.format == _format(http)
        ]
        after = http.query.get("after") or http.query.get("after_id")
        rest = newest_first
        if after:
            ids = [batch.id for batch in newest_first]
            rest = newest_first[ids.index(after) + 1 :]
        page = [
            self._view(self._advance(batch)) for batch in rest[: int(http.query.get("limit", 20))]
        ]
        ends = {
            "first_id": page[0]["id"] if page else None,
            "last_id": page[-1]["id"] if page else None,
        }
        return web.json_response(
            {"object": "list", "data": page, "has_more": len(rest) > len(page), **ends}
        )

    async def retrieve(self, http):
        return web.json_response(self._view(self._find(http)))

    async def results(self, http):
        batch = self._find(http)
        lines = [
            {"custom_id": key, "result": _result(batch, outcome)}
            for key, outcome in batch.outcomes.items()
        ]
        return web.Response(body=_jsonl(lines), content_type="application/binary")

    def _find(self, http):
        for batch in self.provider.batches:
            if batch.id == http.match_info["id"]:
                return self._advance(batch)
        error = error_body(_format(http), 404, "No such batch.")
        raise web.HTTPNotFound(text=json.dumps(error), content_type="application/json")

    def _advance(self, batch):
        """A batch is processed when it is first looked at after its time is up."""
        if batch.outcomes is None and time.time() >= batch.created + self.provider.batch_seconds:
            served = list(batch.lines)[: 0 if batch.ending == "failed" else batch.served]
            outcomes = dict.fromkeys(batch.lines) | {
                key: self._serve(batch.lines[key]) for key in served
            }
            batch.outcomes = dict(reversed(outcomes.items()))  # neither provider keeps the order
        return batch

    def _serve(self, request):
        fault = self.provider.fault_for(request)
        if fault is None:
            return 200, self.provider.answer(request)
        fault = SERVER_ERROR if fault.status == 200 else fault  # a line has no connection to lose
        return fault.status, error_body(request.format, fault.status, fault.message, fault.code)

    def _view(self, batch):
        return self._openai_view(batch) if batch.format == "openai" else self._anthropic_view(batch)

    def _openai_view(self, batch):
        outcomes = {} if batch.ending == "failed" else batch.outcomes or {}
        files = {"output": [], "error": []}
        for key, outcome in outcomes.items():
            files["output" if outcome and outcome[0] == 200 else "error"].append(
                _openai_line(batch, key, outcome)
            )
        self.files |= {f"file-{name}-{batch.id}": _jsonl(lines) for name, lines in files.items()}
        status = "in_progress" if batch.outcomes is None else batch.ending
        errors = {
            "object": "list",
            "data": [{"code": batch.error.code, "message": batch.error.message}],
        }
        return {
            "id": batch.id,
            "object": "batch",
            "endpoint": "/v1/chat/completions",
            "completion_window": "24h",
            "created_at": int(batch.created),
            "input_file_id": batch.input_file_id,
            "metadata": batch.metadata,
            "status": status,
            "errors": errors if status == "failed" else None,
            "request_counts": {
                "total": len(batch.lines),
                "completed": len(files["output"]),
                "failed": len(files["error"]),
            },
            **{
                f"{name}_file_id": f"file-{name}-{batch.id}" if lines else None
                for name, lines in files.items()
            },
        }

    def _anthropic_view(self, batch):
        ended = batch.outcomes is not None
        counts = Counter(
            _result(batch, outcome)["type"] for outcome in (batch.outcomes or {}).values()
        )
        counts["processing"] = 0 if ended else len(batch.lines)
        return {
            "id": batch.id,
            "type": "message_batch",
            "created_at": datetime.fromtimestamp(batch.created, UTC).isoformat(),
            "expires_at": datetime.fromtimestamp(batch.created + DAY, UTC).isoformat(),
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": {
                n: counts[n] for n in ("processing", "succeeded", "errored", "canceled", "expired")
            },
            "results_url": f"{self.provider.url}/v1/messages/batches/{batch.id}/results"
            if ended
            else None,
        }


def _format(http):
    return "anthropic" if http.path.startswith("/v1/messages") else "openai"


def _jsonl(lines):
    return b"".join(json.dumps(line).encode() + b"\n" for line in lines)


def _openai_line(batch, key, outcome):
    line = {"id": f"batch_req_{key}", "custom_id": key, "response": None, "error": None}
    if outcome is None:
        return line | {
            "error": {"code": f"batch_{batch.ending}", "message": "This request was not executed."}
        }
    return line | {
        "response": {"status_code": outcome[0], "request_id": f"req_{key}", "body": outcome[1]}
    }


def _result(batch, outcome):
    if outcome is None:
        return {"type": "canceled" if batch.ending == "cancelled" else "expired"}
    status, body = outcome
    if status == 200:
        return {"type": "succeeded", "message": body}
    return {"type": "errored", "error": body}
