"""Prefect as a command or a notebook needs it: the user's server or a private one, and a quiet console."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module

from ..runs.status import Summary
from ..schemas import BadInput
from ..storage import Run
from ..tasks.runner import Runner
from .server import PrivateServer

log = logging.getLogger(__name__)
_starting = threading.Lock()


def users_server() -> str | None:
    """From a variable, a profile, prefect.toml or a login to Prefect Cloud."""
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


@cache
def recording_server() -> PrivateServer:
    """One for the process, so that a notebook starts it once."""
    return PrivateServer("run")


@contextmanager
def connected(
    private: Callable[[], PrivateServer], meanwhile: Callable[[], object] = lambda: None
) -> Iterator[PrivateServer | None]:
    """Within this, Prefect talks to the user's server, or else to `private()`, which boots during `meanwhile`."""
    if sys.platform != "win32":  # importing Polars makes a wait with no timeout carry on through Ctrl-C
        signal.siginterrupt(signal.SIGINT, True)
    with _starting:  # or two threads would each start one
        server = None if users_server() else private()
    meanwhile()
    from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, PREFECT_UI_URL, temporary_settings

    if server:
        server.wait_until_ready()
        where = {PREFECT_API_URL: f"{server.url}/api", PREFECT_UI_URL: server.url}
        with temporary_settings({**where, PREFECT_API_AUTH_STRING: server.password}):
            yield server
        return
    _check_users_server()
    yield None


def _check_users_server() -> None:
    import httpx
    from prefect import get_client

    try:
        with get_client(sync_client=True) as client:
            error = client.api_healthcheck()
            if error is None:
                client.read_flows(limit=1)  # Prefect answers the health check without asking for a login
    except httpx.HTTPError as failure:
        error = failure
    if isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (401, 403):
        raise BadInput(
            f"The Prefect server in PREFECT_API_URL or your profile refuses the login (HTTP "
            f"{error.response.status_code}). No call was made.\nSet PREFECT_API_AUTH_STRING to its user:password; "
            "or, for Prefect Cloud, PREFECT_API_KEY."
        )
    if error:
        raise BadInput(
            f"The Prefect server in PREFECT_API_URL or your profile does not answer ({type(error).__name__})"
            ". No call was made.\nStart it; or unset that, and this command brings up a server of its own."
        )


@contextmanager
def quiet_console() -> Iterator[None]:
    """Prefect's logs still reach its server, and ours join them. UNSWAYED_DEBUG=1 shows them all."""
    from prefect.logging.handlers import APILogHandler, PrefectConsoleHandler

    def nothing(record: logging.LogRecord) -> bool:
        return False

    ours = logging.getLogger("unswayed")
    with ExitStack() as stack:
        if not any(isinstance(handler, APILogHandler) for handler in ours.handlers):
            ours.addHandler(to_server := APILogHandler())
            stack.callback(ours.removeHandler, to_server)
        if not os.environ.get("UNSWAYED_DEBUG"):
            for console in (one for one in logging.getLogger().handlers if isinstance(one, PrefectConsoleHandler)):
                console.addFilter(nothing)
                stack.callback(console.removeFilter, nothing)
        yield


def through_prefect(run: Run, stages: Sequence[str], runner: Runner, dask: str | None = None) -> Summary:
    """Carry a run out as a flow run, from a process that may have neither imported Prefect nor got a server."""

    def load() -> None:
        with quiet_console():
            import_module(".sweep", __package__)
            import_module(".steps", __package__).check_first(run, stages, redo=runner.redo)

    with connected(recording_server, load) as server, quiet_console():
        from .sweep import run_as_flow

        try:
            return run_as_flow(run, stages, runner, dask)
        except BaseException as error:
            if not isinstance(error, Exception):  # Ctrl-C or Prefect's cancel, and whoever sent it is waiting
                log.warning("Run %s to continue.", run.same_command)
                server = None
            raise
        finally:
            if server:
                server.wait_until_recorded()
