"""Each common stack's healthy, failed, cut-off and broken responses, through the real client."""

import json
from dataclasses import dataclass

import pytest
from canned import JSON, LINES, QUESTION, SSE, ask, calls_of, lines, outcome, sse

RETRIED = "<transient>"
LENGTH = "<length>"
FILTERED = "<content_filter>"
AFTER_TOOL = "Let me check.\n125"
LOOK_UP = [("look_up", '{"order": 7}')]


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def response_event(kind, **fields):
    return (f"response.{kind}", {"type": f"response.{kind}", **fields})


def incomplete(reason):
    return response_event(
        "incomplete", response={"status": "incomplete", "incomplete_details": {"reason": reason}}
    )


def block_delta(index, **delta):
    return ("content_block_delta", {"type": "content_block_delta", "index": index, "delta": delta})


def block_start(index, **block):
    return (
        "content_block_start",
        {"type": "content_block_start", "index": index, "content_block": block},
    )


def message_end(stop_reason):
    return [
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}},
        {"type": "message_stop"},
    ]


def ollama(content, done=False, **fields):
    return {
        "model": "m",
        "message": {"role": "assistant", "content": content},
        "done": done,
        **fields,
    }


def graph_chunk(content, message_id="b", node="agent", **fields):
    message = {"type": "AIMessageChunk", "id": message_id, "content": content, **fields}
    return ("messages", [message, {"langgraph_node": node}])


def graph_end(reason, message_id="b"):
    return graph_chunk("", message_id, response_metadata={"finish_reason": reason})


def dify(event, **fields):
    return {"event": event, "conversation_id": "c", **fields}


@dataclass(frozen=True)
class Stream:
    """A stack's stream, in parts. `text` says 1, 12 and 5; `tool_step` says "Let me check."."""

    path: str
    start: list
    text: list
    end: list
    tool_step: list
    failures: list
    length: list | None = None
    filtered: list | None = None
    has_end_marker: bool = True


STREAMS = {
    "openai chat": Stream(
        path="choices[0].delta.content",
        start=[
            {"choices": [], "prompt_filter_results": []},
            chunk(role="assistant", reasoning_content="hm"),
        ],
        text=[chunk(content="1"), chunk(content="12"), chunk(content="5")],
        end=[chunk("stop"), {"choices": [], "usage": {}, "error": None}, "[DONE]"],
        tool_step=[
            chunk(content="Let me check."),
            chunk(
                tool_calls=[
                    {"index": 0, "id": "a", "function": {"name": "look_up", "arguments": ""}}
                ]
            ),
            chunk(tool_calls=[{"index": 0, "function": {"arguments": '{"order"'}}]),
            chunk(tool_calls=[{"index": 0, "function": {"arguments": ": 7}"}}]),
            chunk("tool_calls"),
            chunk(role="tool", content="Error: no such order"),
        ],
        failures=[
            [{"error": {"message": "overloaded"}}, "[DONE]"],
            [chunk("error"), "[DONE]"],
            [chunk("abort")],
        ],
        length=[chunk("length"), "[DONE]"],
        filtered=[chunk("content_filter"), "[DONE]"],
    ),
    "openai responses": Stream(
        path="delta",
        start=[
            response_event(
                "created", response={"status": "in_progress", "error": None, "output": []}
            ),
            response_event("reasoning_summary_text.delta", item_id="r", delta="hm"),
        ],
        text=[
            response_event("output_text.delta", item_id="b", delta=text)
            for text in ("1", "12", "5")
        ],
        end=[response_event("completed", response={"status": "completed", "error": None})],
        tool_step=[
            response_event("output_text.delta", item_id="a", delta="Let me check."),
            response_event(
                "output_item.added",
                item={"type": "function_call", "call_id": "c", "name": "look_up"},
            ),
            response_event("function_call_arguments.delta", item_id="f", delta='{"order": 7}'),
            response_event(
                "output_item.done",
                item={
                    "type": "function_call",
                    "call_id": "c",
                    "name": "look_up",
                    "arguments": '{"order": 7}',
                },
            ),
            response_event("mcp_call.failed", item_id="m"),
            response_event("completed", response={"status": "completed"}),
        ],
        failures=[
            [response_event("failed", response={"status": "failed"})],
            [("error", {"type": "error", "message": "overloaded"})],
            [response_event("incomplete", response={"status": "incomplete"})],
        ],
        length=[incomplete("max_output_tokens")],
        filtered=[incomplete("content_filter")],
    ),
    "anthropic": Stream(
        path="delta.text",
        start=[
            {
                "type": "message_start",
                "message": {"role": "assistant", "content": [], "stop_reason": None},
            },
            ("ping", {"type": "ping"}),
            block_delta(0, type="thinking_delta", thinking="hm"),
        ],
        text=[block_delta(1, type="text_delta", text=text) for text in ("1", "12", "5")],
        end=message_end("end_turn"),
        tool_step=[
            block_delta(1, type="text_delta", text="Let me check."),
            block_start(2, type="tool_use", id="a", name="look_up", input={}),
            block_delta(2, type="input_json_delta", partial_json='{"order"'),
            block_delta(2, type="input_json_delta", partial_json=": 7}"),
            *message_end("tool_use"),
        ],
        failures=[
            [("error", {"type": "error", "error": {"type": "overloaded_error"}})],
            message_end("pause_turn"),
            message_end("end_turn")[:1],
        ],
        length=message_end("max_tokens"),
        filtered=message_end("refusal"),
    ),
    "ollama": Stream(
        path="message.content",
        start=[{"message": {"role": "assistant", "content": "", "thinking": "hm"}, "done": False}],
        text=[ollama("1"), ollama("12"), ollama("5")],
        end=[ollama("", done=True, done_reason="stop")],
        tool_step=[
            ollama("Let me check."),
            {
                "message": {
                    "tool_calls": [{"function": {"name": "look_up", "arguments": {"order": 7}}}]
                },
                "done": False,
            },
            ollama("", done=True, done_reason="stop"),
        ],
        failures=[[{"error": "the runner crashed"}]],
        length=[ollama("", done=True, done_reason="length")],
    ),
    "vercel": Stream(
        path="delta",
        start=[
            {"type": "start"},
            {"type": "start-step"},
            {"type": "reasoning-delta", "id": "0", "delta": "hm"},
        ],
        text=[{"type": "text-delta", "id": "0", "delta": text} for text in ("1", "12", "5")],
        end=[{"type": "text-end", "id": "0"}, {"type": "finish-step"}, {"type": "finish"}],
        tool_step=[
            {"type": "text-delta", "id": "0", "delta": "Let me check."},
            {"type": "tool-input-start", "toolCallId": "a", "toolName": "look_up"},
            {"type": "tool-input-delta", "toolCallId": "a", "inputTextDelta": '{"order": 7}'},
            {
                "type": "tool-input-available",
                "toolCallId": "a",
                "toolName": "look_up",
                "input": {"order": 7},
            },
            {"type": "tool-output-error", "toolCallId": "a", "errorText": "no such order"},
            {"type": "finish-step", "finishReason": "length"},
        ],
        failures=[
            [{"type": "error", "errorText": "overloaded"}, {"type": "finish"}, "[DONE]"],
            [{"type": "abort"}, "[DONE]"],
            [{"type": "finish", "finishReason": "error"}, "[DONE]"],
            ["[DONE]"],
        ],
        length=[{"type": "finish", "finishReason": "length"}],
        filtered=[{"type": "finish", "finishReason": "content-filter"}],
    ),
    "ag-ui": Stream(
        path="delta",
        start=[
            {"type": "RUN_STARTED", "runId": "r"},
            {"type": "TEXT_MESSAGE_START", "messageId": "u", "role": "user"},
            {"type": "TEXT_MESSAGE_CONTENT", "messageId": "u", "delta": QUESTION},
            {"type": "REASONING_MESSAGE_CONTENT", "messageId": "r", "delta": "hm"},
            {"type": "STATE_DELTA", "delta": [{"op": "add", "path": "/a", "value": 1}]},
        ],
        text=[
            {"type": "TEXT_MESSAGE_CONTENT", "messageId": "b", "delta": text}
            for text in ("1", "12", "5")
        ],
        end=[{"type": "TEXT_MESSAGE_END", "messageId": "b"}, {"type": "RUN_FINISHED"}],
        tool_step=[
            {"type": "TEXT_MESSAGE_CONTENT", "messageId": "a", "delta": "Let me check."},
            {"type": "TOOL_CALL_START", "toolCallId": "c", "toolCallName": "look_up"},
            {"type": "TOOL_CALL_ARGS", "toolCallId": "c", "delta": '{"order": 7}'},
            {
                "type": "TOOL_CALL_RESULT",
                "toolCallId": "c",
                "content": "none",
                "error": "no such order",
            },
            {"type": "SUBAGENT_ERROR", "subagentRunId": "s", "message": "it failed"},
        ],
        failures=[
            [{"type": "RUN_ERROR", "message": "overloaded"}],
            [{"type": "RUN_FINISHED", "outcome": {"type": "cancelled"}}],
            [{"type": "TEXT_MESSAGE_END", "messageId": "b"}],
        ],
    ),
    "dify": Stream(
        path="answer",
        start=[
            dify("workflow_started", data={}),
            dify(
                "node_finished",
                data={"node_id": "n", "status": "failed", "outputs": {"finish_reason": "length"}},
            ),
        ],
        text=[dify("message", answer=text) for text in ("1", "12", "5")],
        end=[
            dify("message_end"),
            dify("workflow_finished", data={"status": "partial-succeeded", "error": None}),
        ],
        tool_step=[
            dify("agent_message", answer="Let me check."),
            dify(
                "agent_thought", id="t", tool="look_up", tool_input='{"order": 7}', observation=""
            ),
            dify(
                "agent_thought",
                id="t",
                tool="look_up",
                tool_input='{"order": 7}',
                observation="none",
            ),
        ],
        failures=[
            [{"event": "error", "status": 500, "message": "overloaded"}],
            [dify("message_end"), dify("workflow_finished", data={"status": "failed"})],
            [dify("workflow_finished", data={"status": "stopped"}), dify("message_end")],
        ],
        filtered=[dify("message_replace", answer="I cannot say."), dify("message_end")],
    ),
    "langgraph": Stream(
        path="[0].content",
        start=[("metadata", {"run_id": "r", "attempt": 1})],
        text=[graph_chunk("1"), graph_chunk("12"), graph_chunk("5")],
        end=[graph_end("stop"), graph_chunk("", usage_metadata={}, chunk_position="last")],
        tool_step=[
            graph_chunk("Let me check.", "a"),
            graph_chunk(
                "", "a", tool_call_chunks=[{"index": 0, "id": "c", "name": "look_up", "args": ""}]
            ),
            graph_chunk(
                "",
                "a",
                tool_call_chunks=[{"index": 0, "id": None, "name": None, "args": '{"order": 7}'}],
            ),
            graph_end("length", "a"),
            graph_chunk("A tool's own model", "inner", node="tools"),
            ("messages", [{"type": "tool", "content": "no such order", "status": "error"}, {}]),
            ("updates", {"tools": {"error": "no such order"}}),
        ],
        failures=[
            [graph_end("stop"), ("error", {"error": "ValueError", "message": "x"})],
            [("gap", {})],
        ],
        length=[graph_end("length")],
        filtered=[graph_end("content_filter")],
        has_end_marker=False,
    ),
}

each_stream = pytest.mark.parametrize("stream", STREAMS.values(), ids=STREAMS)


def as_lines(events):
    """Return the events as JSON lines, which have no names and no [DONE]."""
    data = [event[1] if isinstance(event, tuple) else event for event in events]
    return lines(*(item for item in data if item != "[DONE]"))


@each_stream
def test_a_healthy_stream_gives_its_text_alone(stream):
    events = stream.start + stream.text + stream.end
    assert outcome(ask(sse(*events), reply=stream.path)) == "1125"
    assert outcome(ask(sse(*events), reply="@")) == "1125"
    assert outcome(ask(as_lines(events), LINES, reply=stream.path)) == "1125"


@each_stream
def test_reading_stops_at_the_end_marker(stream):
    events = stream.start + stream.text + stream.end
    if not stream.has_end_marker:
        events.append(("end", "null"))
    assert outcome(ask(sse(*events), then="hold", reply=stream.path)) == "1125"


@each_stream
def test_an_agent_that_answers_after_a_tool_is_healthy(stream):
    events = stream.start + stream.tool_step + stream.text + stream.end
    for path in (stream.path, "@"):
        reply = ask(sse(*events), reply=path)
        assert outcome(reply) == "Let me check.\n1125"
        assert calls_of(reply) == LOOK_UP


@each_stream
def test_a_stream_without_its_end_is_retried(stream):
    events = stream.start + stream.text
    assert outcome(ask(sse(*events), reply=stream.path)) == RETRIED
    assert outcome(ask(as_lines(events), LINES, reply=stream.path)) == RETRIED
    assert outcome(ask(sse(*stream.text), reply=stream.path)) == RETRIED
    assert (
        outcome(ask(sse(*stream.start, *stream.tool_step, *stream.text), reply=stream.path))
        == RETRIED
    )


@each_stream
def test_a_failure_after_some_text_is_retried(stream):
    for failure in stream.failures:
        assert (
            outcome(ask(sse(*stream.start, *stream.text, *failure), reply=stream.path)) == RETRIED
        ), failure


@each_stream
def test_a_cut_off_is_named_as_for_a_hosted_model(stream):
    if stream.length:
        assert (
            outcome(ask(sse(*stream.start, *stream.text, *stream.length), reply=stream.path))
            == LENGTH
        )
        assert outcome(ask(sse(*stream.start, *stream.length), reply=stream.path)) == LENGTH
    if stream.filtered:
        assert (
            outcome(ask(sse(*stream.start, *stream.text, *stream.filtered), reply=stream.path))
            == FILTERED
        )


def chat_completion(finish_reason, **message):
    return {
        "choices": [
            {
                "message": {"role": "assistant", "content": "125"} | message,
                "finish_reason": finish_reason,
            }
        ]
    }


def response(status, reason=None):
    output = [
        {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "hm"}]},
        {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "125"}],
        },
    ]
    details = reason and {"reason": reason}
    return {
        "object": "response",
        "status": status,
        "error": None,
        "incomplete_details": details,
        "output": output,
    }


def anthropic_message(stop_reason):
    content = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "125"}]
    return {"type": "message", "role": "assistant", "content": content, "stop_reason": stop_reason}


def graph_state(**metadata):
    messages = [
        {"type": "human", "content": "What is it?"},
        {"type": "ai", "content": "It is 7.", "response_metadata": {"finish_reason": "length"}},
        {"type": "human", "content": QUESTION},
        {"type": "tool", "content": "no such order", "status": "error"},
        {"type": "ai", "content": "125", "response_metadata": metadata},
    ]
    return {"messages": messages}


def workflow(status):
    return {"workflow_run_id": "w", "data": {"status": status, "outputs": {"text": "125"}}}


DOCUMENTS = [
    ("choices[0].message.content", chat_completion("stop"), "125"),
    ("choices[0].message.content", chat_completion("length"), LENGTH),
    ("choices[0].message.content", chat_completion("length", content=None), LENGTH),
    ("choices[0].message.content", chat_completion("content_filter"), FILTERED),
    ("choices[0].message.content", chat_completion("stop", content=None, refusal="No."), FILTERED),
    ("choices[0].message.content", chat_completion("error"), RETRIED),
    ("output[].content[].text", response("completed"), "125"),
    ("output[].content[].text", response("incomplete", "max_output_tokens"), LENGTH),
    ("output[].content[].text", response("incomplete", "content_filter"), FILTERED),
    ("output[].content[].text", response("failed"), RETRIED),
    ("output[].content[].text", response("in_progress"), RETRIED),
    ("content", anthropic_message("end_turn"), "125"),
    ("content[].text", anthropic_message("max_tokens"), LENGTH),
    ("content", anthropic_message("model_context_window_exceeded"), LENGTH),
    ("content", anthropic_message("refusal"), FILTERED),
    ("content", {"type": "error", "error": {"type": "overloaded_error"}}, RETRIED),
    ("message", ollama("125", done=True, done_reason="stop"), "125"),
    ("response", {"response": "125", "done": True, "done_reason": "length"}, LENGTH),
    ("message", ollama("12"), RETRIED),
    ("text", {"text": "125", "finishReason": "stop", "steps": [{"finishReason": "length"}]}, "125"),
    ("text", {"text": "12", "finishReason": "length"}, LENGTH),
    ("messages[-1].content", graph_state(finish_reason="stop"), "125"),
    ("messages[].content", graph_state(), "125"),
    ("messages[-1].content", graph_state(stop_reason="max_tokens"), LENGTH),
    ("messages[-1].content", {"messages": graph_state()["messages"][:3]}, RETRIED),
    ("messages[-1].content", {"__error__": {"error": "ValueError", "message": "x"}}, RETRIED),
    ("answer", {"event": "message", "mode": "chat", "answer": "125"}, "125"),
    ("data.outputs.text", workflow("failed"), RETRIED),
    ("data.outputs.text", workflow("stopped"), RETRIED),
    (
        "[].text",
        [{"recipient_id": "u", "text": "125"}, {"recipient_id": "u", "image": "a.png"}],
        "125",
    ),
    (
        "[].text",
        [{"recipient_id": "u", "text": "125"}, {"recipient_id": "u", "text": "125"}],
        "125\n125",
    ),
    ("[].text", [], RETRIED),
]


@pytest.mark.parametrize(("path", "document", "expected"), DOCUMENTS)
def test_one_json_document_is_read_by_its_path_or_by_its_stack(path, document, expected):
    assert outcome(ask(json.dumps(document), JSON, reply=path)) == expected
    assert outcome(ask(json.dumps(document), JSON, reply="@")) == expected


def test_a_stacks_response_may_be_wrapped_in_another():
    wrapped = json.dumps({"result": chat_completion("length")})
    assert outcome(ask(wrapped, JSON, reply="result.choices[0].message.content")) == LENGTH
    assert (
        outcome(ask(json.dumps({"result": chat_completion("stop")}), JSON, reply="result")) == "125"
    )
    assert (
        outcome(ask(sse({"chunk": chunk(content="12")}), reply="chunk.choices[0].delta.content"))
        == RETRIED
    )


def test_a_reply_of_tool_calls_alone_is_kept_but_a_mistyped_path_is_not_taken_for_one():
    calls = [
        {
            "id": "a",
            "type": "function",
            "function": {"name": "look_up", "arguments": '{"order": 7}'},
        }
    ]
    only_calls = json.dumps(chat_completion("tool_calls", content=None, tool_calls=calls))
    with_text = json.dumps(chat_completion("tool_calls", tool_calls=calls))
    assert calls_of(ask(only_calls, JSON, reply="choices[0].message.content")) == LOOK_UP
    assert outcome(ask(with_text, JSON, reply="choices[0].message.contnet")) == "<rejected>"


def test_done_alone_ends_an_openai_stream_and_a_hand_written_vercel_one():
    assert outcome(ask(sse(chunk(content="125"), "[DONE]"))) == "125"
    assert (
        outcome(ask(sse({"type": "text-delta", "delta": "125"}, {"type": "text-end"}, "[DONE]")))
        == "125"
    )


def test_an_openai_stream_whose_deltas_are_really_snapshots_is_refused():
    texts = ["Final", "Final answer:", "Final answer: 125"]
    failure = ask(sse(*(chunk(content=text) for text in texts), chunk("stop")))
    assert "http.pieces" in failure.cause


def test_the_responses_apis_closing_events_do_not_double_its_text():
    events = sse(
        response_event("output_text.delta", item_id="a", delta="125"),
        response_event("output_text.done", item_id="a", text="125"),
        response_event("completed", response=response("completed")),
    )
    for path in ("@", "delta || text", "text", "response.output"):
        assert outcome(ask(events, reply=path)) == "125"


def test_vercels_older_data_stream_is_read():
    start = 'f:{"messageId":"m"}\ng:"hm"\n0:"Let me check."\n'
    start += '9:{"toolCallId":"a","toolName":"look_up","args":{"order":7}}\n'
    start += 'a:{"toolCallId":"a","error":"none"}\n'
    start += 'e:{"finishReason":"length"}\n0:"1"\n0:"25"\n'
    healthy = ask(start + 'd:{"finishReason":"stop"}\n', "text/plain", then="hold")
    assert outcome(healthy) == AFTER_TOOL
    assert calls_of(healthy) == LOOK_UP
    assert outcome(ask(start + 'd:{"finishReason":"length"}\n', "text/plain")) == LENGTH
    assert outcome(ask(start + '3:"An error occurred."\nd:{}\n', "text/plain")) == RETRIED
    assert outcome(ask(start, "text/plain")) == RETRIED


def test_a_dify_agents_closing_message_is_not_added_to_its_deltas():
    deltas = [dify("agent_message", answer="1"), dify("agent_message", answer="25")]
    assert (
        outcome(ask(sse(*deltas, dify("message", answer="125"), dify("message_end")), then="hold"))
        == "125"
    )


def test_a_dify_chatflow_may_finish_its_workflow_before_its_message():
    finished = dify("workflow_finished", data={"status": "succeeded", "outputs": {}})
    events = sse(
        dify("workflow_started"), finished, dify("message", answer="125"), dify("message_end")
    )
    assert outcome(ask(events, then="hold")) == "125"


def test_a_dify_workflow_is_read_from_its_outputs():
    node = dify("node_finished", data={"node_id": "n", "outputs": {"text": "a draft"}})
    events = sse(dify("workflow_started"), node, dify("workflow_finished", **workflow("succeeded")))
    assert outcome(ask(events, then="hold", reply="data.outputs.text")) == "125"
    assert outcome(ask(json.dumps(workflow("succeeded")), JSON, reply="data.outputs.text")) == "125"


def test_langgraphs_values_give_the_last_message_and_this_turns_calls():
    messages = [
        {"type": "human", "content": "What is it?"},
        {
            "type": "ai",
            "content": "It is 7.",
            "tool_calls": [{"id": "old", "name": "issue_refund", "args": {}}],
        },
        {"type": "human", "content": QUESTION},
        {
            "type": "ai",
            "content": "Checking.",
            "tool_calls": [{"id": "a", "name": "look_up", "args": {"order": 7}}],
        },
        {"type": "tool", "content": "125"},
        {"type": "ai", "content": "It is 125."},
    ]
    snapshots = [
        ("values", {"messages": messages[:count], "error": "dealt with"}) for count in (3, 4, 5, 6)
    ]
    reply = ask(sse(*snapshots), reply="messages[-1].content")
    assert outcome(reply) == "It is 125."
    assert calls_of(reply) == LOOK_UP
    assert outcome(ask(sse(*snapshots[:1]), reply="messages[-1].content")) == RETRIED
    assert outcome(ask(sse(*snapshots[:3]), reply="messages[-1].content")) == RETRIED


def test_langgraphs_partial_messages_are_snapshots_and_its_updates_are_messages():
    first = ("messages/partial", [{"type": "ai", "id": "a", "content": "1"}])
    last = (
        "messages/partial",
        [
            {
                "type": "ai",
                "id": "a",
                "content": "125",
                "response_metadata": {"finish_reason": "stop"},
            }
        ],
    )
    assert outcome(ask(sse(first, last), reply="[0].content")) == "125"
    assert outcome(ask(sse(first), reply="[0].content")) == RETRIED
    updates = [
        ("updates", {"agent": {"messages": [{"type": "ai", "content": text}]}})
        for text in ("125", "2 more")
    ]
    assert outcome(ask(sse(*updates), reply="agent.messages[-1].content")) == "125\n2 more"


def test_langgraphs_modes_together_give_the_text_once():
    state = ("values", {"messages": [{"type": "ai", "id": "b", "content": "125"}]})
    update = ("updates", {"agent": state[1]})
    assert (
        outcome(ask(sse(graph_chunk("1"), graph_chunk("25"), graph_end("stop"), update, state)))
        == "125"
    )


def test_rasas_stream_is_json_lines_of_bubbles_under_another_name():
    bubbles = lines({"recipient_id": "u", "text": "125"}, {"recipient_id": "u", "text": "2"})
    assert outcome(ask(bubbles, SSE, reply="text")) == "125\n2"
    assert outcome(ask(bubbles[:-9], SSE, reply="text")) == RETRIED
    assert outcome(ask("", SSE, reply="text")) == RETRIED
