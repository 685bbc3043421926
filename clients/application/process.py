"""Starts, talks to and ends the process in which a user's function runs."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

from ...schemas import BadInput, Model
from .location import interpreter_of, locate
from .worker import EXIT_SECONDS, GREETING, MAX_REPLY_BYTES

WORKER = Path(__file__).with_name("worker.py")
SUPERVISOR = Path(__file__).with_name("supervisor.py")
# JSON may write one byte of a reply as six.
LONGEST_LINE = 8 * MAX_REPLY_BYTES
LEAST_IMPORT_SECONDS = 120.0
# How long a process gets to end when calls are still running in it, as after Ctrl-C.
INTERRUPTED_EXIT_SECONDS = 2.0
SEE_OUTPUT = "Its own output, above, may say why."


class ImportFailed(Exception):
    """The process did not get as far as taking calls. The message says why."""


@dataclass(eq=False)
class ProcessLost(Exception):
    """The process ended, or was ended, before it answered a call."""

    cause: str
    timed_out: bool
    was_alone: bool
    """Whether the call had the process to itself throughout, so that no other can be to blame."""


def command_for(model: Model) -> list[str]:
    """Return the command that runs the function. Raises BadInput."""
    settings = {"location": asdict(locate(model)), "is_serial": model.concurrency == 1}
    # Without -B, a file that is edited within the second would be run from stale bytecode.
    # Without -u, what the function printed last would be lost in a crash.
    worker = [interpreter_of(model), "-B", "-u", str(WORKER), json.dumps(settings, default=str)]
    if os.name != "posix":
        return worker
    return [sys.executable, "-I", "-S", str(SUPERVISOR), str(os.getpid()), *worker]


def read_parameters(model: Model) -> list[str]:
    """Import the function in a new process, and return what it takes besides the messages."""
    process = subprocess.Popen(
        command_for(model),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        output, _ = process.communicate(timeout=_import_seconds(model))
        for line in output.splitlines():
            if line.startswith(GREETING.encode()):
                return _parameters_in(line)
        raise _ended_early(process.returncode)
    except subprocess.TimeoutExpired:
        raise BadInput(f"{model.name}: {_import_timed_out(model)}") from None
    except ImportFailed as error:
        raise BadInput(f"{model.name}: {error}") from None
    finally:
        with process:
            process.terminate()


def _import_seconds(model: Model) -> float:
    """Return how long importing the function may take."""
    return max(model.timeout, LEAST_IMPORT_SECONDS)


def _parameters_in(greeting: bytes) -> list[str]:
    """Return the parameters in the worker's first line. Raises ImportFailed if it has an error."""
    content = json.loads(greeting.removeprefix(GREETING.encode()))
    if "error" in content:
        raise ImportFailed(content["error"])
    return content["takes"]


def _import_timed_out(model: Model) -> ImportFailed:
    """Return the error for an import that ran out of time."""
    return ImportFailed(
        f"importing it did not end within {_import_seconds(model):g} seconds. "
        'Start any server under `if __name__ == "__main__":`.'
    )


def _ended_early(code: int) -> ImportFailed:
    """Return the error for a process that exited before it had imported the function."""
    return ImportFailed(f"{_how_it_ended(code)} before the function was imported. {SEE_OUTPUT}")


def _how_it_ended(code: int) -> str:
    """Return an exit code in words. One above 128 stands for a signal, as in a shell."""
    words = f"its process ended with exit code {code}"
    with suppress(ValueError):
        words += f" ({signal.Signals(code - 128).name})"
    return words


@dataclass
class _PendingCall:
    """A call that has been sent, and has no answer yet."""

    answer: asyncio.Future[dict[str, Any]]
    was_alone: bool = True


class FunctionProcess:
    """A child process that runs the user's function. Once it has ended, it takes no more calls."""

    def __init__(self, model: Model, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self.sessions: set[str] = set()
        """The ids of the sessions that began in this process. No other process knows them."""
        self._model = model
        self._process = process
        self._requests = process.stdin
        self._answers = process.stdout
        self._numbers = count()
        self._pending: dict[int, _PendingCall] = {}
        self._listener: asyncio.Task[None] | None = None
        self._timed_out = False
        self._has_abandoned_calls = False

    @classmethod
    async def start(cls, model: Model, command: list[str]) -> "FunctionProcess":
        """Start a process, and return it once it has imported the function. Raises ImportFailed."""
        # In a session of its own, Ctrl-C does not reach it, so the replies in flight still come.
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            limit=LONGEST_LINE,
            start_new_session=True,
        )
        started = cls(model, process)
        try:
            await started._wait_for_import()
        except BaseException:
            await started._kill()
            raise
        return started

    @property
    def takes_calls(self) -> bool:
        return self._listener is not None and not self._listener.done() and not self._timed_out

    async def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        """Send one call, and return the worker's answer. Raises ProcessLost.

        A call that runs out of time ends the process: its thread cannot be stopped, and may hold
        a lock that every later call would wait for.
        """
        assert self._listener
        number = next(self._numbers)
        call = _PendingCall(asyncio.get_running_loop().create_future())
        self._pending[number] = call
        if len(self._pending) > 1:
            for overlapping in self._pending.values():
                overlapping.was_alone = False
        self._requests.write(json.dumps({"id": number, **request}).encode() + b"\n")
        try:
            await asyncio.wait(
                [call.answer, self._listener],
                timeout=self._model.timeout,
                return_when=asyncio.FIRST_COMPLETED,
            )
        except asyncio.CancelledError:
            self._has_abandoned_calls = True
            raise
        finally:
            del self._pending[number]

        if call.answer.done():
            return call.answer.result()
        if not self._listener.done():
            self._timed_out = True
        cause = _how_it_ended(await self._kill())
        if self._timed_out:
            cause = f"no reply within {self._model.timeout:g} seconds"
        raise ProcessLost(cause, timed_out=self._timed_out, was_alone=call.was_alone)

    async def close(self) -> None:
        """Ask the process to exit, kill it if it is slow to, and wait until it has gone.

        It is first given time to exit as Python does. Its children are gone too when this returns.
        """
        self._requests.close()
        seconds = EXIT_SECONDS + 1
        if self._pending or self._has_abandoned_calls:
            seconds = INTERRUPTED_EXIT_SECONDS
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), seconds)
        await self._kill()

    async def _wait_for_import(self) -> None:
        """Wait for the worker to say that it has imported the function, then listen for answers.

        Raises ImportFailed if it reports an error, exits, or takes too long.
        """
        try:
            async with asyncio.timeout(_import_seconds(self._model)):
                async for line in self._answers:
                    if line.startswith(GREETING.encode()):
                        _parameters_in(line)
                        self._listener = asyncio.create_task(self._listen())
                        return
                raise _ended_early(await self._process.wait())
        except TimeoutError:
            raise _import_timed_out(self._model) from None

    async def _listen(self) -> None:
        """Hand each answer to its call, until the process ends."""
        async for line in self._answers:
            if line.endswith(b"\n"):  # otherwise it died as it wrote
                answer = json.loads(line)
                if answer["id"] in self._pending:
                    self._pending[answer["id"]].answer.set_result(answer)
        await self._process.wait()

    async def _kill(self) -> int:
        """End the process and its children, unless they have ended, and return the exit code."""
        if self._process.returncode is None:
            # Not `terminate`, which may collect the exit code before asyncio does.
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGTERM)
        return await self._process.wait()
