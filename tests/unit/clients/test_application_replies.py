"""How an application's events, parts, tool calls and returned values become a reply."""

import pytest
from anthropic.types import Message as AnthropicMessage
from canned import QUESTION, SSE, outcome
from openai.types.chat import ChatCompletion, ChatCompletionMessage

from unswayed.clients.application.events import EventSplitter
from unswayed.clients.application.joining import join_parts
from unswayed.clients.application.replies import read_returned
from unswayed.clients.application.tool_calls import assemble, read_calls
from unswayed.clients.base import CallFailed
from unswayed.schemas import Model
from unswayed.schemas.http import Http

RETRIED = "<transient>"


def returned(value):
    """Return the reply or the failure that a function's value leads to."""
    try:
        return read_returned(Model(model="python/app.py:answer"), value, None)
    except CallFailed as failure:
        return failure


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (["It is 125", "2 more"], "It is 125\n2 more"),
        (["It is ", "125", ". So"], "It is 125. So"),
        (["125", ".5 is left"], "125\n.5 is left"),
        (["125", "", "-5"], "125\n-5"),
    ],
)
def test_parts_get_a_line_break_only_where_they_would_run_together(parts, expected):
    assert join_parts(parts) == expected


def test_events_are_the_same_however_the_text_is_divided():
    splitter = EventSplitter(SSE, allows_text=False)
    events = []
    text = '\ufeff: hi\n\nid: 1\nevent: a\ndata: {"text":\ndata: "1\u20282"}\n\ndata:{"text": "5"}'
    for character in text:
        events += splitter.feed(character)
    events += splitter.finish()
    assert [(event.name, event.data) for event in events] == [
        ("a", {"text": "1\u20282"}),
        (None, {"text": "5"}),
    ]


def test_settings_that_are_left_out_are_no_part_of_a_calls_key():
    assert Http(reply="text").model_dump(exclude_defaults=True) == {"reply": "text"}


@pytest.mark.parametrize(
    ("fragments", "expected"),
    [
        (
            [
                {"index": 0, "id": "a", "name": "f", "arguments": "["},
                {"index": 1, "id": "b", "name": "g", "arguments": "{"},
                {"index": 0, "arguments": "]"},
                {"index": 1, "id": "", "arguments": "}"},
            ],
            [("f", "[]"), ("g", "{}")],
        ),
        (
            [{"index": 0, "name": "f", "arguments": "{}"}, {"index": 0, "name": "g"}],
            [("f", "{}"), ("g", None)],
        ),
        ([{"index": 0, "name": "f", "arguments": "{}"}] * 2, [("f", "{}"), ("f", "{}")]),
        ([{"id": "a", "name": "f"}, {"id": "a", "name": "g"}], [("f", None), ("g", None)]),
        (
            [
                {"id": "a", "name": "f", "arguments": "{"},
                {"id": "a", "name": "f", "arguments": "}"},
            ],
            [("f", "{}")],
        ),
        ([{"id": "a", "name": "f", "arguments": "{}"}] * 2, [("f", "{}")]),
        ([{"name": "f", "arguments": "{"}, {"arguments": "}"}], [("f", "{}")]),
    ],
)
def test_fragments_make_the_calls_that_were_meant(fragments, expected):
    calls = assemble(read_calls(fragments))
    assert [(call.name, call.arguments) for call in calls] == expected


def openai_completion(finish_reason):
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": "21"},
    }
    return ChatCompletion(
        id="c", created=1, model="m", object="chat.completion", choices=[choice]
    ).model_dump()


def anthropic_message(stop_reason):
    message = AnthropicMessage(
        id="m",
        model="m",
        type="message",
        role="assistant",
        content=[
            {"type": "thinking", "thinking": "hm", "signature": "s"},
            {"type": "text", "text": "21"},
        ],
        stop_reason=stop_reason,
        usage={"input_tokens": 1, "output_tokens": 1},
    )
    return message.model_dump()


def langchain_message(**metadata):
    return {
        "type": "ai",
        "content": "21",
        "additional_kwargs": {},
        "response_metadata": metadata,
        "tool_calls": [],
    }


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("21", "21"),
        ("", ""),
        (21, "21"),
        ({"content": "21"}, "21"),
        ({"content": "Sorry", "error": "timed out"}, RETRIED),
        ([{"type": "text", "text": "21"}], "21"),
        ([{"content": "21"}, {"content": "2 more"}], "21\n2 more"),
        (ChatCompletionMessage(role="assistant", content="21").model_dump(), "21"),
        (ChatCompletionMessage(role="assistant", refusal="No.").model_dump(), "<content_filter>"),
        (openai_completion("stop"), "21"),
        (openai_completion("length"), "<length>"),
        (openai_completion("length")["choices"][0], "<length>"),
        (anthropic_message("end_turn"), "21"),
        (anthropic_message("max_tokens"), "<length>"),
        (anthropic_message("refusal"), "<content_filter>"),
        (langchain_message(), "21"),
        (langchain_message(finish_reason="length"), "<length>"),
        (langchain_message(stop_reason="max_tokens"), "<length>"),
        (langchain_message(finish_reason="MAX_TOKENS"), "<length>"),
        (langchain_message(finish_reason="error"), RETRIED),
        ({"content": "21", "response_metadata": {"finish_reason": "length"}}, "<length>"),
        (langchain_message() | {"content": ""}, ""),
    ],
)
def test_what_a_function_returns_is_read_as_a_response_is(value, expected):
    assert outcome(returned(value)) == expected


def test_a_messages_thinking_is_kept_apart_from_its_text():
    assert returned(anthropic_message("end_turn")).message["reasoning_content"] == "hm"


@pytest.mark.parametrize(
    "value",
    [
        ["Final answer: 21", ["doc1"]],
        ["Final answer: 21", "doc1"],
        ["Final answer: 21", {"text": "doc1"}],
        ("Final answer: 21", []),
        [],
        {"answer": "21"},
        {"content": ["Final answer: 21", ["doc1"]]},
        {"role": "user", "content": QUESTION},
    ],
)
def test_a_value_of_another_shape_is_refused_and_the_shapes_are_named(value):
    failure = returned(value)
    assert failure.kind == "rejected"
    assert "A reply is text, a message with `content`" in failure.cause
