"""Proxies and certificates work alike in every mode. The loopback provider is also the proxy."""

import os
import socket
import ssl
import subprocess
import threading
from base64 import b64encode

import pytest
from provider import Fault, Provider
from test_providers import ask, entry, server  # noqa: F401
from test_providers_batch import api_for, outcomes, submit

from unswayed.clients.base import CallFailed
from unswayed.schemas import BadInput

# ruff: noqa: F811
every_mode = pytest.mark.parametrize(
    "route", ["openai", "vllm", "anthropic", "bulk", "batch:openai", "batch:anthropic"]
)


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    import litellm

    kept = {
        name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")
    }
    monkeypatch.setattr(
        os, "environ", {name: value for name, value in kept.items() if "SSL_" not in name}
    )
    litellm.in_memory_llm_clients_cache.flush_cache()


def attempt(server, route):
    if not route.startswith("batch:"):
        return ask(entry(server, route))
    api = api_for(server, route.removeprefix("batch:"))
    try:
        return outcomes(api, submit(api, "a"))["a"]
    except CallFailed as failure:
        return failure


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    file = tmp_path_factory.mktemp("tls") / "own.pem"
    subject = ["-subj", "/CN=loopback", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-keyout",
        file,
        "-out",
        file,
        *subject,
    ]
    subprocess.run(command, check=True, capture_output=True)
    return str(file)


@pytest.fixture
def secure(server, certificate):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with Provider(server.habit, tls=tls) as provider:
        yield provider


@every_mode
@pytest.mark.parametrize(("variable", "scheme"), [("ALL_PROXY", "http://"), ("HTTP_PROXY", "")])
def test_a_proxy_is_used_however_it_is_named(server, route, variable, scheme):
    with Provider(str) as unreachable:
        pass
    os.environ[variable] = server.url.replace("http://", f"{scheme}ali:op/en@")
    assert attempt(unreachable, route).message["content"] == "Yes."
    assert (
        server.requests[0].headers["Proxy-Authorization"]
        == "Basic " + b64encode(b"ali:op/en").decode()
    )


@every_mode
def test_a_proxy_that_refuses_a_tunnel_is_named_without_its_password_and_costs_nothing(
    secure, route
):
    def refuse(listener):
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(
                b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n"
            )

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, args=[listener], daemon=True).start()
        os.environ["HTTPS_PROXY"] = f"http://ali:hunter2@127.0.0.1:{listener.getsockname()[1]}"
        failure = attempt(secure, route)
    assert failure.kind == "fatal"
    assert failure.maybe_billed is False
    assert "407" in str(failure)
    assert "hunter2" not in str(failure)


def test_a_407_blames_the_proxy_and_a_socks_proxy_is_refused(server):
    server.fault = lambda request: Fault(407, "Who are you?")
    assert "HTTPS_PROXY" in str(ask(entry(server, "bulk")))
    os.environ["ALL_PROXY"] = server.url.replace("http", "socks5")
    with pytest.raises(BadInput, match="socks5 proxy is not supported"):
        ask(entry(server))


@every_mode
def test_a_certificate_that_is_not_trusted_is_named(secure, route):
    failure = attempt(secure, route)
    assert failure.kind == "fatal"
    assert failure.maybe_billed is False
    assert "self-signed certificate" in str(failure)
    assert "SSL_CERT_FILE" in str(failure)


@every_mode
@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_VERIFY"])
def test_a_certificate_can_be_trusted_or_its_check_switched_off(
    secure, route, variable, certificate
):
    os.environ[variable] = certificate if variable == "SSL_CERT_FILE" else "False"
    assert attempt(secure, route).message["content"] == "Yes."


def test_anthropics_results_are_fetched_through_api_base_wherever_the_batch_says_they_are(server):
    api = api_for(server, "anthropic")
    with Provider(str) as elsewhere:
        server.url = elsewhere.url  # which is what results_url is made of
        assert outcomes(api, submit(api, "a"))["a"].message["content"] == "Yes."
