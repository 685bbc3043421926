"""What the one record of a reply makes of a message's content."""

import pytest
from pydantic import ValidationError

from unswayed.clients.base import Completion


@pytest.mark.parametrize(
    "text",
    [
        "<think>No?</think>\n\nYes.",
        "No?\n</think>\nYes.",
        "[THINK]No?[/THINK]Yes.",
        "<|channel|>analysis<|message|>No?<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>",
        "analysisNo?assistantfinalYes.",
        "<|channel>thought\nNo?<channel|>Yes.",
    ],
)
def test_reasoning_in_the_text_is_kept_apart_from_the_answer(text):
    assert Completion({"content": text}).message == {
        "role": "assistant",
        "content": "Yes.",
        "reasoning_content": "No?",
    }


@pytest.mark.parametrize(
    "text", ["analysis shows 1 < 2.", "Write <think>so</think> here.", " Yes.\n", ""]
)
def test_any_other_text_is_kept_as_it_is(text):
    assert Completion({"content": text}).message == {"role": "assistant", "content": text}


def test_reasoning_that_never_ends_is_no_answer():
    assert (
        Completion({"content": "<|channel|>analysis<|message|>Final Answer: AGREE"}).message[
            "content"
        ]
        == ""
    )


@pytest.mark.parametrize(
    "content", [7, True, {"answer": "Yes"}, [1], [{"type": "text", "text": None}]]
)
def test_no_record_can_be_made_of_content_that_is_not_text(content):
    with pytest.raises(ValidationError):
        Completion({"content": content})


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("a\ud83db", "a\ufffdb"),
        ("\ude00\ud83d", "\ufffd\ufffd"),
        ("a\ud83d" + "\ude00", "a😀"),
        ("\ufeffa😀", "\ufeffa😀"),
    ],
)
def test_every_text_of_a_reply_can_be_written_as_utf8(text, stored):
    reply = Completion({"content": text}, served_model=text, extra={text: [text]})
    assert reply.message["content"] == stored
    assert reply.served_model == stored
    assert reply.extra == {stored: [stored]}
