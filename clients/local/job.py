"""What a client hands to the engine: a conversation, and how its reply is to be sampled."""

from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from ..base import CallFailed, Completion, Message


class Sampling(BaseModel):
    """Every parameter that a local model takes."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    max_tokens: int = 512
    temperature: float = Field(default=1.0, ge=0)
    top_p: float = Field(default=1.0, gt=0, le=1)
    top_k: int = Field(default=0, ge=0)
    min_p: float = Field(default=0.0, ge=0, le=1)
    repetition_penalty: float = Field(default=1.0, gt=0)
    seed: int | None = None
    stop: str | list[str] = []
    chat_template_kwargs: dict[str, Any] = {}

    @property
    def stop_texts(self) -> list[str]:
        """Return the texts at which a reply ends."""
        if isinstance(self.stop, str):
            return [self.stop]
        return self.stop


@dataclass(frozen=True, eq=False)
class Job:
    """One call to a local model: its conversation, its sampling, and a future for its reply.

    The engine's thread sets that `outcome`, and the caller may cancel it.
    """

    messages: list[Message]
    sampling: Sampling
    outcome: Future[Completion] = field(default_factory=Future)

    def finish(self, outcome: Completion | CallFailed) -> None:
        """Give the caller its reply or its failure, unless it has cancelled meanwhile."""
        with suppress(InvalidStateError):
            if isinstance(outcome, CallFailed):
                self.outcome.set_exception(outcome)
            else:
                self.outcome.set_result(outcome)
