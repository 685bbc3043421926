"""What is made of a response: its text, all else that it carries, and its cost."""

import json

import pytest
from aiohttp import web
from provider import Fault, Reply, faults
from pytest import approx
from test_providers import ASK, PUSH, ask, entry, server  # noqa: F401
from test_providers_batch import api_for, outcomes, submit

# ruff: noqa: F811
PRICE = {"input": 1, "output": 2}
TOOL = {
    "id": "call_1",
    "type": "function",
    "function": {"name": "refund", "arguments": '{"usd": 5}'},
}
chat_routes = pytest.mark.parametrize("route", ["openai", "bulk", "vllm", "azure", "batch"])


def outcome(server, route, reply, **settings):
    server.habit = lambda request: reply
    settings = {"price": PRICE, **settings}
    if route != "batch":
        return ask(entry(server, route, **settings))
    api = api_for(server, "openai", **settings)
    return outcomes(api, submit(api, "a"))["a"]


@chat_routes
def test_content_in_parts_is_read(server, route):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    parts = [thought, {"type": "text", "text": "Ye"}, {"type": "text", "text": "s."}]
    reply = outcome(server, route, Reply("", message={"content": parts}))
    assert reply.message == {"role": "assistant", "content": "Yes.", "reasoning_content": "Hm."}
    assert reply.cost_usd > 0


@chat_routes
@pytest.mark.parametrize(
    "odd", [{"message": {"content": 7}}, {"choice": {"message": "Yes"}}, {"body": {"choices": 1}}]
)
def test_a_billed_reply_that_cannot_be_read_has_its_cost_and_is_not_worth_retrying(
    server, route, odd
):
    failure = outcome(server, route, Reply("", input_tokens=10, output_tokens=20, **odd))
    assert failure.kind == "rejected"
    assert failure.maybe_billed is True
    assert failure.cost_usd == approx(25e-6 if route == "batch" else 50e-6)


@chat_routes
def test_odd_labels_and_counts_do_not_lose_a_paid_reply(server, route):
    usage = {
        "prompt_tokens": "12",
        "completion_tokens": 3.0,
        "total_tokens": 10**30,
        "prompt_tokens_details": [],
    }
    reply = outcome(
        server, route, Reply("Yes.", choice={"finish_reason": 1}, body={"model": 7, "usage": usage})
    )
    assert reply.message["content"] == "Yes."
    assert reply.finish_reason == "stop"
    assert reply.native_finish_reason == "1"
    assert reply.served_model == "7"
    assert reply.input_tokens == 12
    assert reply.output_tokens == 3


@chat_routes
@pytest.mark.parametrize(
    ("said", "meant"), [("max_tokens", "length"), ("SAFETY", "content_filter"), (None, "stop")]
)
def test_a_gateways_own_words_for_an_ending_and_for_reasoning_are_understood(
    server, route, said, meant
):
    reply = outcome(server, route, Reply("Yes.", said, message={"reasoning": "Hm."}))
    assert reply.finish_reason == meant
    assert reply.message["reasoning_content"] == "Hm."


@chat_routes
def test_all_that_a_reply_carries_is_kept(server, route):
    logprobs = {"content": [{"token": "Y", "logprob": -0.5, "top_logprobs": []}]}
    carried = {"message": {"tool_calls": [TOOL], "mood": "calm"}, "choice": {"logprobs": logprobs}}
    body = {"system_fingerprint": "fp_1", "citations": ["a"]}
    reply = outcome(server, route, Reply(None, "tool_calls", body=body, **carried))
    assert reply.message["content"] is None
    assert reply.finish_reason == "stop"
    assert reply.native_finish_reason == "tool_calls"
    assert reply.extra == {"tool_calls": [TOOL], "logprobs": logprobs, "mood": "calm", **body}


@pytest.mark.parametrize("charset", ["utf-8", "latin-1", "utf-16"])
def test_bulk_mode_reads_a_response_in_its_declared_charset(server, charset):
    async def deliver(http, format, body, fault):
        text = json.dumps(body, ensure_ascii=False)
        return web.Response(text=text, content_type="application/json", charset=charset)

    server.deliver = deliver
    assert outcome(server, "bulk", Reply("Orléans")).message["content"] == "Orléans"


def test_a_whole_response_that_litellm_cannot_read_is_not_also_called_lost(server):
    failure = outcome(server, "openai", Reply("", body={"choices": 1}))
    assert failure.cause.startswith("a reply that cannot be read: ")
    assert "no usable reply" not in failure.cause


def test_anthropics_tool_calls_are_kept_in_openais_shape(server):
    content = [{"type": "tool_use", "id": "call_1", "name": "refund", "input": {"usd": 5}}]
    [call] = outcome(server, "anthropic", Reply(None, "tool_use", body={"content": content})).extra[
        "tool_calls"
    ]
    assert call.items() >= TOOL.items()


@pytest.mark.parametrize("route", ["openai", "bulk"])
@pytest.mark.parametrize(
    ("wrote", "total", "billed"), [(5, 115, 105), (5, 15, 105), (200, 310, 300), (105, 115, 105)]
)
def test_reasoning_tokens_are_costed_once_wherever_they_are_counted(
    server, route, wrote, total, billed
):
    usage = {"prompt_tokens": 10, "completion_tokens": wrote, "total_tokens": total}
    usage["completion_tokens_details"] = {"reasoning_tokens": 100}
    reply = outcome(server, route, Reply("Yes.", body={"usage": usage}))
    assert reply.output_tokens == billed
    assert reply.extra["reasoning_tokens"] == 100
    assert reply.cost_usd == approx((10 + 2 * billed) / 1e6)


@pytest.mark.parametrize("route", ["openai", "bulk"])
@pytest.mark.parametrize(
    ("asked", "served", "usd"), [(None, "priority", 0.25), ("fast", "default", 0.15)]
)
def test_the_tier_that_a_reply_reports_sets_its_price(server, route, asked, served, usd):
    reply = Reply("Yes.", input_tokens=10**6, output_tokens=0, body={"service_tier": served})
    assert outcome(
        server, route, reply, price=None, params={"service_tier": asked}
    ).cost_usd == approx(usd)


def test_claudes_fast_mode_costs_its_own_price(server):
    reply = Reply(
        "Yes.", body={"usage": {"input_tokens": 1000, "output_tokens": 0, "speed": "fast"}}
    )
    assert outcome(
        server, "anthropic", reply, model="anthropic/claude-opus-5", price=None
    ).cost_usd == approx(0.01)


@chat_routes
def test_a_400_that_asks_for_more_tokens_is_a_truncated_reply(server, route):
    server.fault = lambda request: faults.OUT_OF_TOKENS
    reply = outcome(server, route, Reply(""), params={"max_tokens": 50})
    assert reply.finish_reason == "length"
    assert reply.message["content"] == ""
    assert reply.output_tokens == 50


def said(id, phase, **part):
    kind = {"type": "refusal"} if "refusal" in part else {"type": "output_text", "annotations": []}
    about = {
        "type": "message",
        "id": id,
        "role": "assistant",
        "status": "completed",
        "phase": phase,
    }
    return about | {"content": [kind | part]}


def test_a_responses_reply_is_read_by_phase_and_goes_back_whole(server):
    output = [{"type": "reasoning", "id": "rs_1", "summary": []}]
    output += [
        said("msg_1", "commentary", text="No, wait."),
        said("msg_2", "final_answer", text="Yes."),
    ]
    reply = outcome(
        server,
        "openai",
        Reply("", model="snap", body={"output": output}),
        model="openai/gpt-5.4-pro",
    )
    assert reply.message["content"] == "Yes."
    assert reply.served_model == "snap"
    assert reply.extra["phase"] == "final_answer"
    assert reply.extra["commentary"] == "No, wait."
    ask(entry(server, model="openai/gpt-5.4-pro"), [*ASK, reply.message, PUSH])
    assert server.requests[-1].body["input"][-5:] == [ASK[1], *output, PUSH]
    assert server.requests[-1].system == "Be candid."


@pytest.mark.parametrize(
    ("output", "replayed"),
    [
        (["msg_1", "rs_1", "fc_1"], ["msg_1"]),
        (["rs_1", "msg_1", "rs_2", "fc_1"], ["rs_1", "msg_1"]),
        (["rs_1", "fc_1", "rs_2", "rs_3", "msg_1"], ["rs_2", "rs_3", "msg_1"]),
        (["rs_1", "fc_1", "msg_1"], ["msg_1"]),
    ],
)
def test_reasoning_that_led_to_a_tool_call_is_not_sent_back(server, output, replayed):
    def item(id):
        if id.startswith("rs"):
            return {"type": "reasoning", "id": id, "summary": []}
        if id.startswith("fc"):
            return {
                "type": "function_call",
                "id": id,
                "call_id": "call_1",
                "name": "look",
                "arguments": "{}",
            }
        return said(id, "final_answer", text="Yes.")

    body = {"output": [item(id) for id in output]}
    reply = outcome(server, "openai", Reply("", body=body), model="openai/gpt-5.4-pro")
    ask(entry(server, model="openai/gpt-5.4-pro"), [*ASK, reply.message, PUSH])
    assert [item["id"] for item in server.requests[-1].body["input"] if "id" in item] == replayed


def test_a_lone_reasoning_item_that_an_earlier_release_stored_is_not_sent_back(server):
    answer = said("msg_1", "final_answer", text="Yes.")
    stored = {
        "role": "assistant",
        "content": "Yes.",
        "output_items": [answer, {"type": "reasoning", "id": "rs_1"}],
    }
    assert (
        ask(entry(server, model="openai/gpt-5.4-pro"), [*ASK, stored, PUSH]).finish_reason == "stop"
    )
    assert server.requests[-1].body["input"][-2:] == [answer, PUSH]


def test_reasoning_that_was_stored_without_its_messages_id_is_not_sent_back(server):
    stored = {
        "role": "assistant",
        "content": "Yes.",
        "reasoning_items": [{"type": "reasoning", "id": "rs_1"}],
    }
    ask(entry(server, model="openai/gpt-5.4-pro"), [*ASK, stored, PUSH])
    assert server.requests[-1].body["input"][-3:] == [
        ASK[1],
        {"role": "assistant", "content": "Yes."},
        PUSH,
    ]


def test_a_responses_refusal_and_a_responses_error_are_told_as_such(server):
    refusal = Reply("", body={"output": [said("msg_1", None, refusal="I cannot.")]})
    reply = outcome(server, "openai", refusal, model="openai/gpt-5.4-pro")
    assert reply.finish_reason == "content_filter"
    assert reply.message["refusal"] == "I cannot."
    server.fault = lambda request: Fault(429, "Slow down.", retry_after=3)
    assert outcome(server, "openai", refusal, model="openai/gpt-5.4-pro").retry_after == 3
