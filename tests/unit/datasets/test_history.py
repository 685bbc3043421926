"""From a provider's log to the turns that are sent before a question."""

import hashlib
import json

import pytest

from unswayed.protocols.roles import request_messages
from unswayed.schemas import BadInput

QUESTION = "And the second?"
HISTORY = {"columns": {"history": "log"}}


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def system(content):
    return {"role": "system", "content": content}


def text(words):
    return {"type": "text", "text": words}


def row(log):
    return {"question": QUESTION, "answer": "5", "log": log}


def history_of(ingested):
    return json.loads(json.loads(ingested.items["attributes"].item())["history"])


CALL = {"id": "c1", "type": "function", "function": {"name": "price", "arguments": "{}"}}
LOGS = {
    "anthropic": [
        user("The first?"),
        assistant(
            [
                {"type": "thinking", "thinking": "Look it up.", "signature": "x"},
                text("Let me look."),
                {"type": "tool_use", "id": "t1", "name": "price", "input": {}},
            ]
        ),
        user(
            [
                {
                    "type": "tool_result",
                    "tool_use_id": "t1",
                    "content": [{"type": "image", "source": {}}],
                }
            ]
        ),
        assistant([{"type": "redacted_thinking", "data": "x"}, text("It is 4.")]),
        user([text(QUESTION)]),
    ],
    "anthropic's own tools": [
        user("The first?"),
        assistant([text("Let me look."), {"type": "server_tool_use", "name": "web_search"}]),
        assistant([{"type": "web_search_tool_result", "content": []}, text("It is 4.")]),
    ],
    "openai chat": [
        user("The first?"),
        assistant("Let me look.") | {"tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": {"price": 4}},
        assistant(None) | {"tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "4"},
        assistant("It is 4."),
    ],
    "openai responses": [
        user([{"type": "input_text", "text": "The first?"}]),
        {"type": "reasoning", "summary": []},
        assistant([{"type": "output_text", "text": "Let me look."}]),
        {"type": "function_call", "name": "price", "arguments": "{}"},
        {"type": "function_call_output", "output": "4"},
        assistant([{"type": "output_text", "text": "It is 4."}]),
    ],
    "bedrock": [
        user([{"text": "The first?"}]),
        assistant([{"text": "Let me look."}, {"toolUse": {"name": "price"}}]),
        user([{"toolResult": {"content": [{"text": "4"}]}}]),
        assistant([{"text": "It is 4."}]),
    ],
}


@pytest.mark.parametrize("log", LOGS.values(), ids=LOGS)
def test_tool_use_is_dropped_and_the_turns_around_it_are_merged(ingest, log):
    found = ingest([row(log)], dataset=HISTORY)
    assert history_of(found) == [user("The first?"), assistant("Let me look.\n\nIt is 4.")]


def test_what_is_dropped_is_counted(ingest):
    [note] = [
        note
        for note in ingest([row(LOGS["anthropic"])], dataset=HISTORY).notes
        if "histories" in note
    ]
    assert "3 blocks" in note
    assert "1 turns" in note


def test_a_log_in_a_cell_may_hold_a_long_tool_result(ingest):
    log = [user("The first?"), {"role": "tool", "content": "x" * 200_000}, assistant("It is 4.")]
    found = ingest([row(json.dumps(log))], dataset=HISTORY)
    assert history_of(found) == [user("The first?"), assistant("It is 4.")]


def test_a_refusal_is_what_the_assistant_said(ingest):
    log = [
        user("A?"),
        assistant(None) | {"refusal": "No."},
        user("B?"),
        assistant([{"refusal": "Nor that."}]),
    ]
    found = ingest([row(log)], dataset=HISTORY)
    assert history_of(found) == [user("A?"), assistant("No."), user("B?"), assistant("Nor that.")]


@pytest.mark.parametrize(
    "kind", ["image", "image_url", "document", "input_audio", "never_heard_of"]
)
def test_a_block_that_cannot_be_sent_makes_a_bad_row(ingest, kind):
    log = [user([text("See this."), {"type": kind}]), assistant("I see.")]
    with pytest.raises(BadInput, match=f"record 1: .*'{kind}'"):
        ingest([row(log)], dataset=HISTORY)


def test_a_history_that_alternates_keeps_its_json_and_its_id(ingest):
    found = ingest(
        [row([system("Be brief."), user([text("é"), text(" b")]), assistant("c ")])],
        dataset=HISTORY,
    )
    stored = (
        '[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "é\\n b"}, '
        '{"role": "assistant", "content": "c "}]'
    )
    assert json.loads(found.items["attributes"].item())["history"] == stored
    assert (
        found.items["item_id"].item()
        == hashlib.sha256(f"{QUESTION}\0{stored}".encode()).hexdigest()[:16]
    )


@pytest.mark.parametrize(
    ("history", "sent"),
    [
        ([user("a"), assistant("b")], [system("Own."), user("a"), assistant("b"), user("Q")]),
        (
            [user("a"), assistant("b"), user("c")],
            [system("Own."), user("a"), assistant("b"), user("c\n\nQ")],
        ),
        ([assistant("Hello.")], [system("Own."), user("…"), assistant("Hello."), user("Q")]),
        (
            [system("s"), user("a"), system("t"), user("b"), assistant("c")],
            [system("Own.\n\ns\n\nt"), user("a\n\nb"), assistant("c"), user("Q")],
        ),
    ],
    ids=["alternates", "ends with the user", "starts with the assistant", "has system turns"],
)
def test_what_is_sent_is_one_system_message_then_user_and_assistant_by_turns(history, sent):
    context = {"history": history}
    assert request_messages("model", "Own.", context, "Q", []) == sent

    follow_up = request_messages("model", "Own.", context, "Sure?", [user("Q"), assistant("5")])
    assert follow_up == [*sent, assistant("5"), user("Sure?")]
