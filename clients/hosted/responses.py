"""Models that LiteLLM sends to OpenAI's Responses API. Its translation to and from chat loses what is restored here."""

from typing import Any

from ..base import Message


def input_items(messages: list[Message], translated: list[Message]) -> list[Message]:
    """As OpenAI's SDK documents: a reply's output items go back whole, each with its id and its phase."""
    items = [item for item in translated if item.get("role") in ("system", "developer")]
    for turn in (turn for turn in messages if turn["role"] != "system"):
        # Filtered again here, since a reply that an earlier release stored may end in a reasoning item.
        output = replayable(turn.get("output_items") or [])
        items += output or [{"role": turn["role"], "content": turn["content"]}]
    return items


def replayable(output: list[Message]) -> list[Message]:
    """Return the messages of a reply's output, each with the reasoning items that led straight to it.

    A tool call may go back only with its result, and a reasoning item only with the item that followed it.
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
    return isinstance(body, dict) and body.get("object") == "response" and bool(body.get("output"))


def restored(chat: dict[str, Any], body: dict[str, Any]) -> dict[str, Any]:
    """LiteLLM's translation of `body`, with its served model and its refusal, and its commentary apart."""
    choice, said = (
        chat["choices"][0],
        [item for item in body["output"] if item.get("type") == "message"],
    )
    final = [item for item in said if item.get("phase") != "commentary"]

    def text(items: list[Message], field: str) -> str:
        return "".join(part.get(field) or "" for item in items for part in item["content"])

    message = choice["message"] | {
        "content": text(final, "text"),
        "refusal": text(said, "refusal"),
        "commentary": text([item for item in said if item not in final], "text"),
        "phase": said[-1].get("phase") if said else None,
        "output_items": replayable(body["output"]),
        "reasoning_items": None,
        "provider_specific_fields": None,
    }
    return chat | {"model": body.get("model"), "choices": [choice | {"message": message}]}
