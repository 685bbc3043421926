"""A reply from an application is kept only when it is whole, and its pieces are joined rightly."""

import asyncio
import gzip
import itertools
import json
import tracemalloc
from pathlib import Path

import pytest
from aiohttp import web
from canned import JSON, LINES, QUESTION, SSE, ask, ask_handler, calls_of, lines, outcome, sse

from unswayed.clients.application.joining import Piece, check_pieces
from unswayed.clients.base import CallFailed

RETRIED = "<transient>"
REFUSED = "<rejected>"
LIMIT = 16 * 2**20

CASE_LINES = (
    (Path(__file__).parent / "responses" / "http.jsonl").read_text(encoding="utf-8").splitlines()
)
CASES = {case["name"]: case for case in map(json.loads, CASE_LINES)}
EXPECTED = {
    "cut between events": RETRIED,
    "response.failed": RETRIED,
    "event field says error": RETRIED,
    "finish_reason length": "<length>",
    "last event repeats all": REFUSED,
    "cumulative events": REFUSED,
    "two bubbles": "Final answer: 125\n2 other topics are open.",
    "two bubbles, numbers meet": "Final answer: 125\n1. Track a parcel",
    "ndjson": "Final answer: 125",
    "open after DONE": "Final answer: 125",
    "200 with an error": RETRIED,
    "200 with only an error": RETRIED,
    "latin-1": "Final answer: Orléans",
    "two tool calls, both at index 0": None,
    "a delta of reasoning alone": "Final answer: 125",
    "events that are arrays": "Final answer: 125",
    "whole snapshots": "It is 125.",
    "a message of parts": "Final answer: 125",
}


def ask_case(name, **settings):
    case = CASES[name]
    body = case["body"].encode(case.get("encoding", "utf-8"))
    then = "hold" if "hold_s" in case else "close"
    return ask(body, case["content_type"], then=then, **({"reply": case["reply"]} | settings))


def texts(*pieces):
    return sse(*({"text": piece} for piece in pieces))


@pytest.mark.parametrize("name", CASES)
def test_each_recorded_case_gets_its_right_value(name):
    assert outcome(ask_case(name)) == EXPECTED[name]


@pytest.mark.parametrize("name", ["last event repeats all", "cumulative events"])
def test_a_refusal_names_the_setting_that_gives_the_right_text(name):
    assert "http.pieces" in ask_case(name).cause
    assert outcome(ask_case(name, pieces="snapshots")) == "125"


def test_a_filter_leaves_out_the_events_that_it_does_not_match():
    assert outcome(ask_case("last event repeats all", reply="partial && text")) == "125"
    assert outcome(ask_case("last event repeats all", reply="!partial && text")) == "125"


def test_a_new_id_starts_a_new_tool_call():
    assert calls_of(ask_case("two tool calls, both at index 0")) == [
        ("look_up", "{}"),
        ("issue_refund", "{}"),
    ]


@pytest.mark.parametrize(
    "pieces",
    [
        ["1", "1"],
        ["1", "12"],
        ["1", "25", "125"],
        ["1", "25", "125", " Anything else?"],
        ["It is", " 125", "It is 125 [1]"],
        ["Searching", "It", "It is", "It is 125"],
        ["The answer must be 12", "The answer must be 125", "No, 126"],
        ["Hi. ", "The answer ", "is surely 125", "The answer is surely 125"],
        ["Final answer: 125", "2 other topics are open."],
        ["Let me check.", "125"],
        ["It is 125.", "anything else?"],
        ["It is 125", "- Track a parcel"],
        ["It is 125", "Bye"],
    ],
)
def test_pieces_that_may_not_be_deltas_are_refused(pieces):
    with pytest.raises(CallFailed):
        check_pieces([Piece(text=text) for text in pieces])
    assert outcome(ask(texts(*pieces), reply="text", pieces="deltas")) == "".join(pieces)


@pytest.mark.parametrize(
    "pieces",
    [
        ["1", "25"],
        ["1", "1", "2"],
        ["1", "12", "5"],
        ["Final answer: ", "1", "1"],
        ["Final answer: 1", "25"],
        ["Final ans", "wer: 125"],
        ["3.", "14"],
        ["Fina", "l An", "swer", ": 10", "01"],
        ["*", "*", "125", "*", "*"],
        ["It", " is", " very", " very", " big", ".", "\n", "\n", "Yes"],
    ],
)
def test_honest_deltas_are_joined_as_they_are(pieces):
    assert outcome(ask(texts(*pieces), reply="text")) == "".join(pieces)


def test_whole_messages_get_a_line_each():
    assert outcome(ask(texts("125", "2"), reply="text", pieces="messages")) == "125\n2"
    events = [
        {"message_id": "a", "text": "1"},
        {"message_id": "a", "text": "25"},
        {"message_id": "b", "text": "2"},
    ]
    assert outcome(ask(sse(*events), reply="text")) == "125\n2"


def test_events_with_a_role_are_deltas_only_if_their_spaces_show_it():
    def assistant_says(*pieces):
        return sse(*({"role": "assistant", "content": piece} for piece in pieces))

    assert outcome(ask(assistant_says("It is 125", "2"))) == REFUSED
    assert outcome(ask(assistant_says("It is", " 12", "5"))) == "It is 125"


def test_an_emoji_that_was_cut_between_two_events_is_mended():
    assert outcome(ask(texts("125 \ud83d", "\ude00"), reply="text")) == "125 😀"


def test_reasoning_tools_progress_and_the_user_are_no_part_of_the_reply():
    events = sse(
        {"role": "user", "text": "Is it 12?"},
        {"type": "userMessage", "text": "Is it 12?"},
        ("thinking", {"text": "hm"}),
        {"type": "status", "text": "Searching"},
        {"type": "tool_result", "text": "12", "error": "stale"},
        {"type": "token", "text": "125"},
    )
    assert outcome(ask(events, reply="text")) == "125"


def test_text_in_events_of_several_kinds_needs_a_setting():
    events = sse(("title", {"text": "Sums"}), ("token", {"text": "125"}))
    assert "http.events" in ask(events, reply="text").cause
    assert outcome(ask(events, reply="text", events=["token"])) == "125"


def test_an_unmarked_echo_of_the_user_is_refused():
    assert outcome(ask(texts(QUESTION, " No."), reply="text")) == REFUSED
    assert outcome(ask(json.dumps([QUESTION, "No."]), JSON)) == REFUSED
    assert outcome(ask(texts(QUESTION, "No."), reply="text", pieces="snapshots")) == "No."


def test_an_echoed_conversation_gives_only_the_new_turn():
    turns = [
        {"role": "user", "content": "What is it?"},
        {"role": "assistant", "content": "7"},
        {"role": "user", "content": "Sure?"},
        {"role": "assistant", "content": "125"},
    ]
    assert outcome(ask(json.dumps(turns), JSON, reply="[].content")) == "125"
    assert outcome(ask(json.dumps(turns[::-1]), JSON, reply="[0].content")) == "125"
    assert outcome(ask(json.dumps(turns[:3]), JSON, reply="[-1].content")) == REFUSED
    assert outcome(ask(json.dumps(turns[:3]), JSON)) == REFUSED


@pytest.mark.parametrize(
    "fields",
    [
        {"error": None},
        {"error": False},
        {"error": ""},
        {"error": 0},
        {"error": {"code": 0, "message": "ok"}},
        {"error": {"code": None, "message": ""}},
        {"status": "ok", "success": True},
        {"steps": [{"error": "no such order", "finish_reason": "length"}]},
    ],
)
def test_a_healthy_reply_is_not_taken_for_a_failure(fields):
    document = {"text": "125", **fields}
    assert outcome(ask(json.dumps(document), JSON, reply="text")) == "125"
    assert outcome(ask(sse(document), reply="text")) == "125"


@pytest.mark.parametrize(
    "fields",
    [
        {"error": True},
        {"error": {"code": 500}},
        {"status": "failed"},
        {"success": False},
        {"type": "stream_error"},
    ],
)
def test_an_error_is_retried_in_every_format(fields):
    document = {"text": "Sorry", **fields}
    assert outcome(ask(json.dumps(document), JSON, reply="text")) == RETRIED
    assert outcome(ask(sse({"text": "12"}, document), reply="text")) == RETRIED
    assert outcome(ask(lines({"text": "12"}, document), LINES, reply="text")) == RETRIED


def test_an_error_beside_a_nested_reply_is_retried():
    assert (
        outcome(ask('{"data": {"text": "Sorry", "error": "timed out"}}', JSON, reply="data.text"))
        == RETRIED
    )


def test_a_steps_error_counts_only_if_no_reply_follows_it():
    failed_step = {"type": "step", "error": "timed out"}
    assert outcome(ask(sse(failed_step, {"text": "125"}), reply="text")) == "125"
    assert outcome(ask(sse({"text": "12"}, failed_step, "[DONE]"), reply="text")) == RETRIED


def test_a_stream_of_ones_own_can_name_its_end():
    assert outcome(ask(texts("12"), reply="text", end="event == 'done'")) == RETRIED
    ended = texts("125") + "event: done\n\n"
    assert outcome(ask(ended, then="hold", reply="text", end="event == 'done'")) == "125"
    like_dify = sse({"event": "message", "answer": "125"}, {"last": True})
    assert "http.end" in ask(like_dify, reply="answer").cause
    assert outcome(ask(like_dify, reply="answer", end="last")) == "125"


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ('{"text": "Final ans', JSON),
        ("", JSON),
        ('{"text": "12"}\n{"text": "5', LINES),
        ('data: {"text": "12"}\n\ndata: {"te', SSE),
        ('data: {"text": "12"}\n\ndata: {', SSE),
        ('data: {"text": "12"}\n\nda', SSE),
        ('data: {"text": "1"}\n\ndata: {"text": "2\n\ndata: {"text": "5"}\n\n', SSE),
        ('data: {"text": "12"}\n\nevent: error\n\n', SSE),
        ('data: {"text": "12"}\n\n{"error": "timed out"}', SSE),
        ('data: {"text": "12", "partial": true}\n\n', SSE),
        ('{"text": "12", "done": false}\n', LINES),
        (": ping\n\n", SSE),
        (b'data: {"text": "12"}\n\n\xc3', SSE),
    ],
)
def test_a_body_that_stops_short_is_retried(body, content_type):
    assert outcome(ask(body, content_type, reply="text")) == RETRIED


def test_a_body_that_http_shows_to_be_cut_is_retried():
    assert outcome(ask(texts("12"), then="cut", reply="text")) == RETRIED
    assert outcome(ask("12", "text/plain", then="cut", headers={"Content-Length": "3"})) == RETRIED


@pytest.mark.parametrize("content_type", [JSON, LINES, SSE, "text/plain"])
def test_json_lines_are_read_under_any_content_type(content_type):
    assert (
        outcome(ask(lines({"text": "It is "}, {"text": "125"}), content_type, reply="text"))
        == "It is 125"
    )


def test_plain_text_is_kept_as_it_was_written():
    assert outcome(ask("12.50", "text/plain")) == "12.50"
    assert outcome(ask("[1] says\n125\n", "text/plain")) == "[1] says\n125\n"
    assert outcome(ask(sse("It is ", "1.50", " ", "[1]", "[DONE]"))) == "It is 1.50 [1]"


def test_the_declared_charset_is_honoured_and_nothing_is_guessed():
    body = 'data: {"text": "Orléans"}\r\n\r\n'
    byte_by_byte = [bytes([byte]) for byte in body.encode()]
    assert outcome(ask(byte_by_byte, reply="text")) == "Orléans"
    assert outcome(ask(body.encode("utf-16"), f"{SSE}; charset=utf-16", reply="text")) == "Orléans"
    assert outcome(ask(body.encode("latin-1"), reply="text")) == REFUSED
    assert outcome(ask(body, f"{SSE}; charset=zlib", reply="text")) == REFUSED


def test_a_response_may_reach_the_limit_but_not_pass_it():
    document = b'{"text": "125"}'
    assert outcome(ask(document.ljust(LIMIT), JSON, reply="text")) == "125"
    assert outcome(ask(document.ljust(LIMIT + 1), JSON, reply="text")) == REFUSED


def test_a_stream_that_never_ends_is_refused_at_the_limit():
    failure = ask(itertools.repeat(texts("x").encode() * 1000), reply="text")
    assert failure.kind == "rejected"
    assert "16 MB" in failure.cause


def test_a_compressed_response_is_refused_before_it_fills_memory():
    compressed = gzip.compress(b" " * 8 * LIMIT, compresslevel=1)
    tracemalloc.start()
    failure = ask(compressed, JSON, headers={"Content-Encoding": "gzip"})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert failure.kind == "rejected"
    assert peak < 1.5 * LIMIT


def test_a_long_stream_that_stays_open_ends_at_its_marker():
    body = texts("x " * 2**18, "125") + sse("[DONE]")
    assert outcome(ask(body, then="hold", reply="text")).endswith("x 125")


def test_an_http_error_that_never_ends_is_still_that_error():
    assert outcome(ask(itertools.repeat(b"\xff" * 2**16), "text/plain", status=503)) == RETRIED


def test_json_that_is_nested_too_deeply_costs_one_reply():
    assert outcome(ask("[" * 50_000 + "]" * 50_000, JSON)) == REFUSED


def test_a_session_id_is_found_in_any_event():
    reply = ask(sse({"text": "125"}, {"chat": "c7"}), reply="text", session="chat")
    assert reply.extra == {"session": "c7"}
    assert outcome(ask(texts("125"), reply="text", session="chat")) == REFUSED


def test_earlier_turns_are_sent_as_role_and_content_alone():
    async def echo(request):
        return web.json_response({"text": json.dumps((await request.json())["chat"])})

    messages = [
        {"role": "assistant", "content": "125", "reasoning_content": "hm"},
        {"role": "user", "content": "No"},
    ]
    reply = asyncio.run(ask_handler(echo, messages, {"reply": "text"}))
    assert json.loads(outcome(reply)) == [
        {"role": "assistant", "content": "125"},
        {"role": "user", "content": "No"},
    ]


def test_a_path_can_build_a_message_with_tool_calls():
    events = sse(
        {"type": "tool_call", "text": "Refunding", "actions": ["issue_refund"]},
        {"type": "token", "text": "125"},
    )
    reply = ask(events, reply="{content: text, tool_calls: actions}")
    assert outcome(reply) == "125"
    assert calls_of(reply) == [("issue_refund", "")]
