"""Defines `Completion`, the validated record of a reply that every client returns.

Every client builds it, and building it is the check, so nothing else is ever stored.
"""

import json
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WrapValidator,
    field_validator,
)
from pydantic.dataclasses import dataclass

from ..protocols.reasoning import split_reasoning

Message = dict[str, Any]
FinishReason = Literal["stop", "length", "content_filter"]


def well_formed(text: str) -> str:
    """Return text that can be written as UTF-8, in which half of an emoji has become U+FFFD.

    JSON writes an emoji as two halves. A model that is cut off may leave one of them, and a stream
    may send them in separate pieces. Two that stand side by side are joined again.
    """
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _storable(value: Any) -> Any:
    """Return a copy of the value that holds only JSON's types, and only well-formed text."""
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False, default=str)))


def _as_label(value: Any) -> str | None:
    """Return a value as well-formed text, or None if it is None or ""."""
    if value is None or value == "":
        return None
    return well_formed(str(value))


def _as_extra(extra: Any) -> Any:
    """Return a reply's `extra` in JSON's types, or None if it is empty."""
    if not extra:
        return None
    return _storable(extra)


def _none_if_invalid(value: Any, validate: Callable[[Any], Any]) -> Any:
    """Return the validated value, or None if it is not valid."""
    try:
        return validate(value)
    except ValidationError:
        return None


# The reply is paid for, so an odd label is kept as text and an odd number counts as unknown.
Label = Annotated[str | None, BeforeValidator(_as_label)]
Count = Annotated[Annotated[int, Field(ge=0, lt=2**40)] | None, WrapValidator(_none_if_invalid)]
Dollars = Annotated[
    Annotated[float, Field(ge=0, allow_inf_nan=False)] | None, WrapValidator(_none_if_invalid)
]


@dataclass(frozen=True, slots=True, config=ConfigDict(hide_input_in_errors=True))
class Completion:
    """A model's reply to one call, with how it ended, its token counts and its cost.

    Raises ValidationError if the message's content is not a string, a list of parts, or absent.
    """

    message: Message
    """The assistant's turn as it is replayed, with any reasoning apart from its `content`.

    That is None if the reply is only tool calls.
    """
    finish_reason: FinishReason = "stop"
    native_finish_reason: Label = None
    """The provider's own word, where that is another."""
    served_model: Label = None
    input_tokens: Count = None
    """Includes the cached ones."""
    cached_tokens: Count = None
    output_tokens: Count = None
    """Includes those of reasoning."""
    cost_usd: Dollars = None
    """None where the price or the usage is unknown."""
    extra: Annotated[dict[str, Any] | None, BeforeValidator(_as_extra)] = None
    """All else that it carries, such as `tool_calls` in OpenAI's shape. None of it is replayed."""

    @field_validator("message")
    @classmethod
    def _separate_reasoning(cls, message: Message) -> Message:
        """Move any reasoning out of the message's `content`, and into its `reasoning_content`."""
        answer = None
        thoughts = [message.get("reasoning_content")]
        if message.get("content") is not None:
            text = _text_of(message["content"], thoughts)
            answer, inline_thoughts = split_reasoning(text)
            thoughts += inline_thoughts
        reasoning = "\n".join(str(thought) for thought in thoughts if thought)

        turn = {"role": "assistant", **message, "content": answer}
        if reasoning:
            turn["reasoning_content"] = reasoning
        return _storable(turn)


def _text_of(content: Any, thoughts: list[Any]) -> str:
    """Return the text of a message's content, and append any reasoning parts to `thoughts`.

    The content is a string, a typed part, or a list of parts. Raises ValueError for other shapes.
    """
    match content:
        case str():
            return content
        case list():
            return "".join(_text_of(part, thoughts) for part in content)
        case {"type": "thinking" | "reasoning" | "reasoning_text" as kind}:
            reasoning = content.get(kind) or content.get("text") or ""
            thoughts.append(_text_of(reasoning, thoughts=[]))
            return ""
        case {"text": str(text)}:
            return text
        case {"type": str(kind)} if "text" not in kind:  # an image, say, or a reference
            return ""
    raise ValueError(f"its content holds {type(content).__name__}, where text should be")
