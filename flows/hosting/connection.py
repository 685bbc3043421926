"""Points Prefect at the user's server, or at a private one if they have none."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from ...schemas import BadInput
from .server import PrivateServer

_starting = threading.Lock()


def users_server() -> str | None:
    """Return the address of the user's own Prefect server, or None if they have none.

    It comes from a variable, a profile, prefect.toml or a Cloud login.
    """
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


def recording_server() -> PrivateServer | None:
    """Start or reuse the private server for this process's runs. None if the user has a server.

    The first call starts it, and it boots in the background.
    """
    with _starting:  # or two threads would each start one
        return None if users_server() else _start_once()


@cache
def _start_once() -> PrivateServer:
    """Start this process's private server on the first call, and return the same one after that."""
    return PrivateServer("run")


@contextmanager
def connected(server: PrivateServer | None) -> Iterator[None]:
    """Have Prefect talk to this private server within the block, or else to the user's."""
    from prefect.settings import (
        PREFECT_API_AUTH_STRING,
        PREFECT_API_URL,
        PREFECT_UI_URL,
        temporary_settings,
    )

    if sys.platform != "win32":
        # Importing Polars makes a wait with no timeout carry on through Ctrl-C.
        signal.siginterrupt(signal.SIGINT, True)
    if server is None:
        _check_users_server()
        yield
        return
    server.wait_until_ready()
    settings: dict[Any, str] = {
        PREFECT_API_URL: f"{server.url}/api",
        PREFECT_UI_URL: server.url,
        PREFECT_API_AUTH_STRING: server.password,
    }
    with temporary_settings(settings):
        yield


def _check_users_server() -> None:
    """Raise BadInput if the user's server does not answer, or refuses their login."""
    import httpx
    from prefect import get_client

    try:
        with get_client(sync_client=True) as client:
            error = client.api_healthcheck()
            if error is None:
                client.read_flows(limit=1)  # the health check asks for no login
    except httpx.HTTPError as failure:
        error = failure
    if isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (401, 403):
        raise BadInput(
            "The Prefect server in PREFECT_API_URL or your profile refuses the login "
            f"(HTTP {error.response.status_code}). No call was made.\n"
            "Set PREFECT_API_AUTH_STRING to its user:password; or, for Prefect Cloud, "
            "PREFECT_API_KEY."
        )
    if error:
        raise BadInput(
            "The Prefect server in PREFECT_API_URL or your profile does not answer "
            f"({type(error).__name__}). No call was made.\n"
            "Start it; or unset that, and this command brings up a server of its own."
        )
