"""The one place where secrets are removed. Whatever a client returns or raises passes through here, whole."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from pydantic import ValidationError

from ..schemas import BadInput, Model, UnswayedError
from .base import (
    NO_CONTEXT,
    BatchApi,
    BatchState,
    CallFailed,
    Client,
    Completion,
    Context,
    Message,
    unreadable,
)

LONGEST_CAUSE = 400


class Redactor:
    def __init__(self, model: Model) -> None:
        self._name, self.secrets = model.name, model.secrets()

    def reply(self, reply: Completion) -> Completion:
        texts = {
            name: getattr(reply, name)
            for name in ("message", "native_finish_reason", "served_model", "extra")
        }
        blanked = self.secrets.blank_data(texts)
        return reply if blanked == texts else replace(reply, **blanked)

    def failure(self, failure: CallFailed) -> CallFailed:
        # Blanked before it is cut, or half a key could be left.
        cause = self.secrets.blank(failure.cause).partition("Traceback (most recent call last)")[0]
        cause = " ".join(cause.encode(errors="replace").decode().split())[:LONGEST_CAUSE].rstrip(
            "."
        )
        return replace(failure, cause=cause, advice=self.secrets.blank_data(failure.advice))

    @contextmanager
    def settings(self) -> Iterator[None]:
        """Around whatever checks an entry's settings."""
        try:
            yield
        except UnswayedError as error:
            raise type(error)(self.secrets.blank_data(str(error))) from None
        except Exception as error:
            why = self.secrets.blank(f"{type(error).__name__}: {error}")
            raise BadInput(
                f"{self._name}: its client cannot be set up ({why}). Check its settings."
            ) from None

    @contextmanager
    def calls(self) -> Iterator[None]:
        try:
            yield
        except CallFailed as failure:
            raise self.failure(failure) from None
        except ValidationError as error:
            raise self.failure(
                unreadable(error.errors()[0]["msg"].removeprefix("Value error, "))
            ) from None
        except Exception as error:  # a library's own words may hold anything that it was given
            cause = f"the client failed ({type(error).__name__}: {error})"
            raise self.failure(CallFailed("fatal", cause, maybe_billed=True)) from None


class RedactedClient:
    def __init__(self, client: Client, redactor: Redactor) -> None:
        self.sent_params, self.first_slots = (
            redactor.secrets.blank_data(client.sent_params),
            client.first_slots,
        )
        self.inner, self._redactor = client, redactor

    async def complete(self, messages: list[Message], context: Context = NO_CONTEXT) -> Completion:
        with self._redactor.calls():
            return self._redactor.reply(await self.inner.complete(messages, context))

    async def close(self) -> None:
        await self.inner.close()


class RedactedBatches:
    def __init__(self, api: BatchApi, redactor: Redactor) -> None:
        self.sent_params = redactor.secrets.blank_data(api.sent_params)
        self.max_requests, self.max_bytes = api.max_requests, api.max_bytes
        self._api, self._redactor = api, redactor

    def encode(self, custom_id: str, messages: list[Message]) -> bytes:
        return self._api.encode(custom_id, messages)

    def submit(self, intent_id: str, lines: Sequence[bytes]) -> str:
        with self._redactor.calls():
            return self._api.submit(intent_id, lines)

    def candidates(self, intent_id: str, count: int, since: datetime) -> list[str]:
        with self._redactor.calls():
            return self._api.candidates(intent_id, count, since)

    def state(self, batch_id: str) -> BatchState:
        with self._redactor.calls():
            state = self._api.state(batch_id)
        failure = state.failure and self._redactor.failure(state.failure)
        return replace(
            state, summary=self._redactor.secrets.blank_data(state.summary), failure=failure
        )

    def results(self, batch_id: str) -> Iterator[tuple[str, Completion | CallFailed]]:
        redactor = self._redactor
        with redactor.calls():
            for key, outcome in self._api.results(batch_id):
                yield (
                    key,
                    redactor.failure(outcome)
                    if isinstance(outcome, CallFailed)
                    else redactor.reply(outcome),
                )
