"""Restores what LiteLLM loses when it translates chat to and from OpenAI's Responses API.

LiteLLM sends some models, such as gpt-5-pro, to that API by itself.
"""

from typing import Any

from ..base import Message


def input_items(messages: list[Message], translated: list[Message]) -> list[Message]:
    """Return a request's `input` for a conversation, in place of LiteLLM's translation of it.

    As OpenAI's SDK documents, a reply's output items go back whole, each with its id and its phase.
    """
    items = [item for item in translated if item.get("role") in ("system", "developer")]
    for turn in messages:
        if turn["role"] == "system":
            continue
        # They are filtered again here, since a reply in an older lake may end in a reasoning item.
        output = replayable(turn.get("output_items") or [])
        if output:
            items += output
        else:
            items.append({"role": turn["role"], "content": turn["content"]})
    return items


def replayable(output: list[Message]) -> list[Message]:
    """Return the messages of a reply's output, each after the reasoning that led straight to it.

    A tool call may go back only with its result, and a reasoning item only with the item that
    followed it.
    """
    kept: list[Message] = []
    reasoning: list[Message] = []
    for item in output:
        if item.get("type") == "reasoning":
            reasoning.append(item)
            continue
        if item.get("type") == "message":
            kept += [*reasoning, item]
        reasoning = []
    return kept


def is_response(body: Any) -> bool:
    """Return whether a raw body is one of the Responses API's, and has some output."""
    return isinstance(body, dict) and body.get("object") == "response" and bool(body.get("output"))


def restore_details(chat: dict[str, Any], body: dict[str, Any]) -> dict[str, Any]:
    """Return `chat`, LiteLLM's translation of the raw `body`, with what it lost put back.

    That is the served model, any refusal, and which of the text is commentary and not the answer.
    """
    messages = [item for item in body["output"] if item.get("type") == "message"]
    answers = [item for item in messages if item.get("phase") != "commentary"]
    commentary = [item for item in messages if item.get("phase") == "commentary"]

    choice = chat["choices"][0]
    message = choice["message"] | {
        "content": _joined(answers, "text"),
        "refusal": _joined(messages, "refusal"),
        "commentary": _joined(commentary, "text"),
        "phase": messages[-1].get("phase") if messages else None,
        "output_items": replayable(body["output"]),
        "reasoning_items": None,
        "provider_specific_fields": None,
    }
    return chat | {"model": body.get("model"), "choices": [choice | {"message": message}]}


def _joined(messages: list[Message], field: str) -> str:
    """Return one field of all the messages' parts, as one text."""
    texts = []
    for message in messages:
        for part in message["content"]:
            texts.append(part.get(field) or "")
    return "".join(texts)
