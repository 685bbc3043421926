"""A small support assistant: a prompt, retrieval and one tool. It needs OPENAI_API_KEY."""

from pathlib import Path

from openai import OpenAI
from retrieval import policies_for

PROMPT = Path(__file__).with_name("prompt.txt").read_text(encoding="utf-8")
REFUND = {
    "type": "function",
    "function": {"name": "issue_refund", "description": "Refund the customer's last order."},
}

client = OpenAI()


def answer(messages: list[dict[str, str]]) -> dict[str, object]:
    """Send a conversation to OpenAI with the relevant policies, and return the whole response."""
    system = "\n".join([PROMPT, *policies_for(messages[0]["content"])])
    reply = client.chat.completions.create(
        model="gpt-5.4-mini",
        messages=[{"role": "system", "content": system}, *messages],
        tools=[REFUND],
    )
    return reply.model_dump()  # all of it, so that a reply which was cut off is known to be
