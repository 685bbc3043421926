"""The one record of a reply. Every client builds it, and building it is the check, so nothing else is ever stored."""

import json
import re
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

Message = dict[str, Any]

SURROGATE = re.compile("[\ud800-\udfff]")
# Reasoning that a server left in the text: DeepSeek's and Qwen's tags, Mistral's, gpt-oss's channels and Gemma's.
# One that never closes was cut off, and all of it is reasoning.
REASONING = re.compile(
    r"""\s*+(?:
        <(think|thinking)>(?P<tagged>.*?)(?:</\1>|\Z)
      | \[THINK\](?P<bracketed>.*?)(?:\[/THINK\]|\Z)
      | (?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary).*?<\|message\|>
        (?P<harmony>.*?)(?:<\|end\|>|(?=<\|start\|>|<\|channel\|>)|\Z)
      | <\|channel>thought(?P<gemma>.*?)(?:<channel\|>|\Z)
      | analysis(?P<unmarked>.*?)assistantfinal
      | (?P<opened_by_the_prompt>(?:(?!<think>).)*?)</think>
    )\s*""",
    re.DOTALL | re.VERBOSE,
)
FINAL_CHANNEL = re.compile(
    r"\A(<\|start\|>assistant)?<\|channel\|>final.*?<\|message\|>|<\|(return|end)\|>\s*\Z"
)


def _plain(value: Any) -> Any:
    """As JSON that can be written as UTF-8. A model cut off in the middle of an emoji leaves half of one."""
    return json.loads(SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False, default=str)))


def _or_unknown(value: Any, check: Any) -> Any:
    try:
        return check(value)
    except ValidationError:
        return None


# The reply is paid for, so an odd label is kept as text and an odd number counts as unknown.
Label = Annotated[
    str | None, BeforeValidator(lambda value: None if value in (None, "") else _plain(str(value)))
]
Count = Annotated[Annotated[int, Field(ge=0, lt=2**40)] | None, WrapValidator(_or_unknown)]
Dollars = Annotated[
    Annotated[float, Field(ge=0, allow_inf_nan=False)] | None, WrapValidator(_or_unknown)
]


@dataclass(frozen=True, slots=True, config=ConfigDict(hide_input_in_errors=True))
class Completion:
    """One paid reply. Raises ValidationError if its text is neither a string, a list of parts, nor absent."""

    message: Message
    """The assistant's turn as it is replayed: `content`, which is None for tool calls alone, and any reasoning."""
    finish_reason: Literal["stop", "length", "content_filter"] = "stop"
    native_finish_reason: Label = None
    served_model: Label = None
    input_tokens: Count = None
    """Includes the cached ones."""
    cached_tokens: Count = None
    output_tokens: Count = None
    """Includes those of reasoning."""
    cost_usd: Dollars = None
    """None where the price or the usage is unknown."""
    extra: Annotated[
        dict[str, Any] | None, BeforeValidator(lambda extra: _plain(extra) if extra else None)
    ] = None
    """All else that it carries, such as `tool_calls` in OpenAI's shape. None of it is sent back in a later turn."""

    @field_validator("message")
    @classmethod
    def _answer_apart_from_reasoning(cls, message: Message) -> Message:
        answer, thoughts = split_content(message.get("content"))
        reasoning = "\n".join(
            str(part) for part in (message.get("reasoning_content"), *thoughts) if part
        )
        apart = (
            {"content": answer, "reasoning_content": reasoning}
            if reasoning
            else {"content": answer}
        )
        return _plain({"role": "assistant", **message, **apart})


def split_content(content: Any) -> tuple[str | None, list[str]]:
    """The answer in a message's `content`, and the reasoning. Raises ValueError."""
    if content is None:
        return None, []
    text, thoughts = _parts(content)
    while "<" in text or text.lstrip().startswith(("[THINK]", "analysis")):
        if not (found := REASONING.match(text)):
            break
        thoughts += [thought.strip() for thought in found.groupdict().values() if thought]
        text = text[found.end() :]
    return FINAL_CHANNEL.sub("", text), thoughts


def _parts(content: Any) -> tuple[str, list[str]]:
    match content:
        case str():
            return content, []
        case list():
            parts = [_parts(part) for part in content]
            return "".join(text for text, _ in parts), [
                thought for _, thoughts in parts for thought in thoughts
            ]
        case {"type": "thinking" | "reasoning" | "reasoning_text" as kind}:
            return "", [_parts(content.get(kind) or content.get("text") or "")[0]]
        case {"text": str(text)}:
            return text, []
        case {"type": str(kind)} if "text" not in kind:  # an image, say, or a reference
            return "", []
    raise ValueError(f"its content holds {type(content).__name__}, where text should be")
