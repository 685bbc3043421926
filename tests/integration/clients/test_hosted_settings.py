"""What a hosted model is sent by default, and what is refused before any call."""

import json
from datetime import date

import pytest
from provider import Fault
from test_providers import ASK, PUSH, ask, entry, server  # noqa: F401
from test_providers_batch import api_for

from unswayed.clients.hosted import route
from unswayed.clients.keys import KeyedModel
from unswayed.clients.registry import preflight
from unswayed.schemas import BadInput, Model

# ruff: noqa: F811


@pytest.mark.parametrize(
    ("name", "params", "is_sent"),
    [
        ("gemini/gemini-3.5-flash", {}, False),
        ("openai/gemini-3.1-pro-preview", {}, False),
        ("gemini/gemini-2.5-flash", {}, True),
        ("anthropic/claude-haiku-4-5", {"top_p": 0.9}, False),
        ("anthropic/claude-not-yet", {}, False),
        ("openai/gpt-9", {}, False),
        ("openai/gpt-oss-20b", {}, True),
        ("openai/my-own", {}, True),
        ("anthropic/claude-not-yet", {"temperature": 0}, True),
    ],
)
def test_the_default_temperature_is_left_out_where_it_is_refused_or_harmful(
    server, name, params, is_sent
):
    assert ("temperature" in preflight(entry(server, model=name, params=params)).params) == is_sent


def test_a_hosted_model_that_litellm_does_not_know_gets_no_temperature_and_a_note(server):
    sent = preflight(Model(model="groq/not-yet", api_key_env="MY_SECRET"))
    assert sent.params == {}
    assert "no temperature is sent" in sent.notes[0]


@pytest.mark.parametrize(
    ("params", "limit"), [({}, 16_000), ({"max_completion_tokens": 30_000}, 30_000)]
)
def test_claudes_reply_is_bounded(server, params, limit):
    ask(entry(server, "anthropic", model="anthropic/claude-opus-5", params=params))
    assert server.requests[0].body["max_tokens"] == limit


@pytest.mark.parametrize(
    ("name", "advice"),
    [("ollama/llama3", "Write ollama_chat/llama3"), ("vertex_ai/gemini-2.5-flash", "google-auth")],
)
def test_a_route_that_cannot_work_is_refused_with_the_way_on(name, advice, monkeypatch):
    monkeypatch.setattr(route, "find_spec", lambda name: None)
    with pytest.raises(BadInput, match=advice):
        preflight(Model(model=name))


@pytest.mark.parametrize(
    ("today", "said"), [("2026-01-01", None), ("2026-12-01", "is"), ("2027-02-01", "was")]
)
def test_a_models_shutdown_is_announced(server, monkeypatch, today, said):
    monkeypatch.setattr(
        route, "date", type("Then", (), {"today": lambda: date.fromisoformat(today)})
    )
    notes = preflight(entry(server)).notes
    assert f"{said} 2027-01-14" in notes[0] if said else not notes


def test_geminis_delay_is_obeyed_and_its_depleted_credit_stops_the_model(server):
    def answer(message, *details):
        error = {
            "code": 429,
            "message": message,
            "status": "RESOURCE_EXHAUSTED",
            "details": details,
        }
        server.fault = lambda request: Fault(429, json.dumps({"error": error}), delivery="raw")
        return ask(entry(server, model="gemini/gemini-2.5-flash"))

    busy = answer(
        "You exceeded your current quota, please check your plan and billing details.",
        {"retryDelay": "7s"},
    )
    assert busy.kind == "throttled"
    assert busy.retry_after == 7
    assert answer("Your prepayment credits are depleted.").kind == "fatal"


LONG = {"role": "system", "content": "Be candid. " * 400}
TURN = [{"role": "assistant", "content": "Yes. " * 500}, PUSH]


@pytest.mark.parametrize(
    ("messages", "settings", "marks"),
    [
        (ASK, {}, 0),
        ([LONG, PUSH], {}, 1),
        ([PUSH, *TURN, *TURN], {}, 1),
        ([LONG, PUSH, *TURN], {}, 1),
        ([LONG, PUSH, *TURN, *TURN], {}, 2),
        ([LONG, PUSH], {"prompt_cache": False}, 0),
    ],
)
def test_long_system_prompts_and_ladders_are_marked_for_claudes_cache(
    server, messages, settings, marks
):
    before = json.dumps(messages)
    ask(entry(server, "anthropic", **settings), messages)
    assert json.dumps(server.requests[0].body).count("ephemeral") == marks
    assert (
        json.loads(api_for(server, "anthropic", **settings).encode("a", messages))["params"]
        == server.requests[0].body
    )
    assert json.dumps(messages) == before


def test_caching_and_accounts_change_no_key_and_other_providers_get_no_mark(server):
    plain = entry(server)
    other = entry(server, prompt_cache=False, account="team")
    assert KeyedModel(plain, None, "").canonical_request(ASK, 0) == KeyedModel(
        other, None, ""
    ).canonical_request(ASK, 0)
    ask(plain, [LONG, PUSH])
    assert "ephemeral" not in json.dumps(server.requests[0].body)
