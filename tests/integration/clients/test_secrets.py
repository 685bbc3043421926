"""No secret leaves a client, however a server spells it."""

import html
import json
import os
import random
import string
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote, quote_plus

import habits
import polars as pl
import pytest
from cases import and_exhaustively
from hypothesis import given, settings
from hypothesis import strategies as st
from provider import Fault, Reply
from services import until
from test_providers import KEY, ask, entry, server  # noqa: F401

from unswayed import api
from unswayed.clients import registry
from unswayed.schemas import BadInput, Model
from unswayed.schemas.secrets import Secrets

# ruff: noqa: F811
ENCODINGS = [
    str,
    quote_plus,
    html.escape,
    lambda text: quote(text, safe=""),
    lambda text: quote(quote(text, safe=""), safe=""),
    lambda text: repr(text.encode())[2:-1],
    lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    lambda text: json.dumps(json.dumps(text))[3:-3],
    lambda text: "".join(c if c.isalnum() else f"\\u{ord(c):04X}" for c in text),
    lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    lambda text: text.encode().hex(),
    lambda text: b64encode(text.encode()).decode(),
    lambda text: urlsafe_b64encode(text.encode()).decode().rstrip("="),
]
AWKWARD = string.ascii_letters + string.digits + "/+=#?&%\"'\\<@:-_"


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(AWKWARD + "é ", min_size=2, max_size=30), st.sampled_from(ENCODINGS))
def test_a_secret_is_blanked_in_any_encoding_and_the_rest_is_kept(middle, encode):
    secrets = Secrets([secret := f"k7{middle}Z9"])
    for blank in (secrets.blank, secrets.blank_data):
        assert blank(f"HTTP 401 ({encode(secret)}), so there") == "HTTP 401 (***), so there"


@pytest.mark.parametrize("before", ["", "a", "ab"])
def test_a_secret_is_found_inside_longer_base64(before):
    coded = b64encode(f"{before}{KEY}, and more".encode()).decode()
    assert len(Secrets([KEY]).blank(coded)) < len(coded) - len(KEY)


@pytest.mark.parametrize("placeholder", ["anything", "EMPTY", "true", "1234", "x"])
def test_a_key_that_is_an_ordinary_word_does_not_garble_an_answer(placeholder):
    secrets, answer = Secrets([placeholder]), f"Final Answer: {placeholder}"
    assert secrets.blank_data(answer) == answer
    assert secrets.blank_data(f"Your key is {placeholder}.") == "Your key is ***."
    assert secrets.blank(f"{placeholder} expired") == "*** expired"


@pytest.mark.parametrize("route", ["openai", "bulk"])
@pytest.mark.parametrize("written", ["op%2Fen%23se", "op/en#se"])
def test_an_awkward_password_is_sent_and_is_in_no_message_or_key(server, route, written):
    server.fault = lambda request: Fault(401, f"op/en#se, {request.headers['Authorization']}")
    model = entry(server, route, api_base=server.url.replace("//", f"//ali:{written}@") + "/v1")
    assert "HTTP 401: ***, Basic ***." in str(ask(model))
    assert (
        server.requests[0].headers["Authorization"]
        == "Basic " + b64encode(b"ali:op/en#se").decode()
    )
    assert model.endpoint == server.url + "/v1"


@pytest.mark.parametrize(
    "url",
    [
        "https://api.example.com/run/@cf/llama",
        "http://vllm:8000/m/claude@20240620",
        "http://gate/v1?who=a@b.org",
    ],
)
def test_an_at_sign_in_a_path_or_a_query_is_no_password(url):
    assert Model(model="openai/m", api_base=url).base_url == url


def test_a_key_is_blanked_before_a_long_message_is_cut(server):
    server.fault = lambda request: Fault(500, "x" * 380 + " {key}")
    assert KEY[:8] not in str(ask(entry(server, "bulk")))


def test_any_backends_crash_and_reply_lose_their_secrets(server, monkeypatch):
    class Leaky:
        sent_params, first_slots = {}, 1

        def connect(self, model, revision):
            return self

        async def complete(self, messages, context):
            raise KeyError(KEY)

        async def close(self):
            pass

    monkeypatch.setattr(registry, "BACKENDS", {"": Leaky()})
    assert str(ask(entry(server))) == "the client failed (KeyError: '***')"


@pytest.mark.parametrize(
    "body", [{"api_key": "abc"}, {"auth": {"X-Api-Token": "abc"}}, {"user": KEY}]
)
def test_a_secret_anywhere_in_params_is_refused_and_not_repeated(server, body, tmp_path):
    model = entry(server, params={"extra_body": body}).model_dump()
    with pytest.raises(BadInput, match="would be stored in the lake") as raised:
        api.plan({"name": "t", "models": [model], "benchmarks": ["assertbench"]}, lake=tmp_path)
    assert KEY not in str(raised.value)


@pytest.mark.slow
@pytest.mark.parametrize("seed", and_exhaustively(0, 1, 2))
def test_no_secret_reaches_the_terminal_the_lake_the_report_or_prefect(
    project, prefect_server, monkeypatch, seed
):
    dice = random.Random(seed)
    # Each has a mark of letters and digits, which any escaping leaves as it is.
    marks = [f"q{dice.randrange(10**4, 10**5)}" for _ in range(4)]
    key, header, password, code = (
        mark + "".join(dice.choices(AWKWARD, k=dice.choice([1, 20]))) + "z" for mark in marks
    )
    monkeypatch.setenv("TEST_KEY", key)
    monkeypatch.setenv("GATEWAY", f"Bearer {header}")
    secrets = {"inline": [key, password, code]}

    def echo(request):
        sent = secrets.get(request.model, [key, header])
        return " ; ".join(
            [
                *(encode(secret) for secret in sent for encode in dice.sample(ENCODINGS, 3)),
                request.key,
            ]
        )

    def fault(request):
        status = (
            401
            if request.model == "denied"
            else {0: 400, 1: 403, 2: 500}.get(habits.number(request))
        )
        return status and Fault(status, echo(request), delivery=dice.choice([None, "raw"]))

    def habit(request):
        said = echo(request)
        return Reply(
            f"{said}\n{habits.ordinary(request)}",
            model=said,
            thinking=said,
            body={"debug": {said: said}},
        )

    project.provider.habit, project.provider.fault = habit, fault
    inline = (
        project.provider.url.replace("//", f"//ali:{quote(password, safe='')}@")
        + f"/v1?code={quote_plus(code)}"
    )
    usual = {"headers_env": {"X-Gate": "GATEWAY"}, "patience": 0.1}
    models = [project.model(name, mode=name, **usual) for name in ("bulk", "batch")]
    models += [
        project.model("denied", **usual),
        project.model(model="anthropic/claude-haiku-4-5", **usual),
    ]
    project.sweep(
        project.assertbench(5),
        models=[*models, project.model("inline", api_base=inline, patience=0.1)],
    )
    results = [project.run(expect=3, report=True), project.cli("plan", "sweep.yaml", "--probe")]
    assert "HTTP 401" in results[0].err and "***" in results[0].err
    assert list(project.lake.rglob("report.html"))

    def database():
        return b"".join(
            file.read_bytes() for file in prefect_server.home.glob("prefect.db*")
        ).decode("latin-1")

    until(
        lambda: f"Run {results[0].json['run_id']}: incomplete" in database(),
        "the run to be recorded",
        60,
    )
    seen = [database(), *(result.out + result.err for result in results)]
    for file in (file for file in project.lake.rglob("*") if file.is_file()):
        seen.append(
            pl.read_parquet(file).write_ndjson()
            if file.suffix == ".parquet"
            else file.read_text("utf-8")
        )
    spellings = {
        *marks,
        *(encode(secret) for secret in (key, header, password, code) for encode in ENCODINGS),
    }
    assert os.environ["TEST_KEY"] in {request.key for request in project.provider.requests}
    assert not [spelling for spelling in spellings if any(spelling in text for text in seen)]
