"""Runs a user's function: `worker.py SETTINGS`. The settings, requests and answers are JSON.

It runs on the application's interpreter, so it uses only the standard library of Python 3.9.

The first line that it writes is GREETING and either `takes` or `error`. After that, each line of
input is a request, and is answered by a line with its `id` and one of these:

    reply       what the function returned
    unusable    why what it returned is no reply
    error       what it raised
"""

from __future__ import annotations

import asyncio
import atexit
import faulthandler
import importlib.util
import inspect
import json
import multiprocessing.util  # its exit handler may wait for ever, so it is registered to run last
import os
import signal
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

GREETING = "unswayed worker: "
OPTIONAL_PARAMETERS = ("item", "session")
# This limits an HTTP application's response too. It is stated here because this file can import
# nothing of ours.
MAX_REPLY_BYTES = 16 * 2**20
LONGEST_ERROR = 20_000
SHAPES = "Return text, or a message with `content` and `tool_calls`: a dict, or an SDK's message"
# At the end: how long the application's threads get to finish, and how long all of its exit takes.
THREAD_SECONDS = 1
EXIT_SECONDS = 10

HERE = Path(__file__).resolve().parent


class UnusableReply(Exception):
    """The function returned something that cannot be stored as a reply."""


class Channel:
    """The worker's link to the run: requests on standard input, and answers on standard output.

    It takes both over, so what the application prints goes to standard error.
    """

    def __init__(self) -> None:
        self._requests = os.fdopen(os.dup(0), "rb")
        self._answers = os.fdopen(os.dup(1), "wb")
        self._lock = threading.Lock()
        self._nothing = os.open(os.devnull, os.O_RDWR)
        self._descriptors = [self._requests.fileno(), self._answers.fileno()]
        os.dup2(self._nothing, 0)
        os.dup2(2, 1)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._disconnect)

    def requests(self) -> Iterator[dict[str, Any]]:
        """Yield each request, until the input ends."""
        for line in self._requests:
            if line.endswith(b"\n"):  # otherwise the run was killed as it wrote
                yield json.loads(line)

    def send(self, line: str) -> None:
        """Write one line of answer. Any thread may call this."""
        with self._lock, suppress(BrokenPipeError):
            self._answers.write(line.encode() + b"\n")
            self._answers.flush()

    def greet(self, greeting: dict[str, Any]) -> None:
        """Write the worker's first line, which gives the function's parameters or an error."""
        # The interpreter may have printed half a line as it started.
        self.send("\n" + GREETING + json.dumps(greeting))

    def _disconnect(self) -> None:
        """Keep a forked child from holding the pipes open, or writing to them."""
        for descriptor in self._descriptors:
            with suppress(OSError):
                os.dup2(self._nothing, descriptor, inheritable=False)


class EventLoop:
    """Runs all the calls of an async function on one loop, to which its clients may be tied."""

    def __init__(self, is_serial: bool) -> None:
        self._is_serial = is_serial
        self._loop = asyncio.new_event_loop()
        self._lock = threading.Lock()
        self._has_thread = False
        asyncio.set_event_loop(self._loop)  # on Python 3.9, a lock made at import takes this loop

    def wait_for(self, awaitable: Awaitable[Any]) -> Any:
        """Run an awaitable on the loop, and return its result."""

        async def result() -> Any:
            return await awaitable

        with self._lock:
            if self._loop.is_closed():  # the application used it while it was imported
                self._loop = asyncio.new_event_loop()
            if not self._is_serial and not self._has_thread:
                threading.Thread(target=self._run_forever, daemon=True).start()
                self._has_thread = True
        if self._is_serial:
            return self._loop.run_until_complete(result())
        return asyncio.run_coroutine_threadsafe(result(), self._loop).result()

    def _run_forever(self) -> None:
        """Run the loop, and start it again whenever a call stops it."""
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # these stop the loop as well as the call
                self._loop.run_forever()


def load(location: dict[str, Any]) -> Callable[..., Any]:
    """Import the application, and return its function."""
    function: Any = _sibling("importing").import_application(location)
    for name in location["function"].split("."):
        function = getattr(function, name)
    return function


def _sibling(name: str) -> ModuleType:
    """Import a module from this file's folder, without adding it to `sys.modules`.

    The application may have a module of the same name.
    """
    spec = importlib.util.spec_from_file_location(name, HERE / f"{name}.py")
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def parameters_of(function: Callable[..., Any], name: str) -> list[str]:
    """Return which of `item` and `session` the function takes after the messages.

    Raises TypeError if it cannot be called with just the messages and those.
    """
    signature = inspect.signature(function)
    after_messages = list(signature.parameters)[1:]
    takes = [parameter for parameter in OPTIONAL_PARAMETERS if parameter in after_messages]
    try:
        signature.bind([], **dict.fromkeys(takes))
    except TypeError:
        raise TypeError(
            f"{name}{signature} must take the messages, and may also take `item` and `session`",
        ) from None
    return takes


def describe(error: BaseException, checkout: str | None) -> str:
    """Return the error in one line, with the last place in the application that it came through."""
    where = ""
    for frame in traceback.extract_tb(error.__traceback__):
        file = Path(frame.filename)
        if checkout is None:
            is_own = file.is_absolute()
        else:
            is_own = file.is_relative_to(checkout) and "site-packages" not in file.parts
        if is_own and file.resolve().parent != HERE:
            where = f" ({file.name}, line {frame.lineno})"
    return f"{type(error).__name__}{where}: {error}"[:LONGEST_ERROR]


def as_reply(returned: Any) -> Any:
    """Return the function's result as plain JSON values. Raises UnusableReply."""
    if returned is None:
        raise UnusableReply(f"the function returned None. {SHAPES}")
    if isinstance(returned, str):
        _check_size(returned)
        return returned
    if isinstance(returned, Iterator) or inspect.isasyncgen(returned):
        # Some yield the new text and some all the text so far, and only their author knows which.
        raise UnusableReply(f"the function returned a generator. Join its pieces. {SHAPES}")

    kind = type(returned).__name__
    wrong_shape = UnusableReply(f"the function returned a value of type {kind}. {SHAPES}")
    if not isinstance(returned, (dict, list)) and not hasattr(returned, "model_dump"):
        raise wrong_shape
    try:
        text = json.dumps(returned, default=_dump_sdk_object, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise UnusableReply(f"the function's reply is not JSON: {error}. {SHAPES}") from None
    _check_size(text)
    reply = json.loads(text)
    if isinstance(reply, dict):
        _check_content(reply.get("content"))
    elif not isinstance(reply, list) or not all(map(_is_content_part, reply)):
        raise wrong_shape
    return reply


def _dump_sdk_object(value: Any) -> Any:
    """Return a Pydantic object as JSON values, for `json.dumps`."""
    if not hasattr(value, "model_dump"):
        raise TypeError(f"it holds a value of type {type(value).__name__}")
    return value.model_dump(mode="json")


def _is_content_part(part: Any) -> bool:
    """Return whether a value is a part of a message's content: {"type": "text", "text": "Yes"}."""
    return isinstance(part, dict) and ("type" in part or "text" in part)


def _check_content(content: Any) -> None:
    """Raise UnusableReply if a message's `content` is a list that holds another list."""
    if isinstance(content, list) and any(isinstance(part, list) for part in content):
        raise UnusableReply(f"the function returned a list inside its `content`. {SHAPES}")


def _check_size(text: str) -> None:
    """Raise UnusableReply if the text is over MAX_REPLY_BYTES in UTF-8.

    Text with more characters than that is refused without being encoded.
    """
    if len(text) > MAX_REPLY_BYTES or len(text.encode(errors="replace")) > MAX_REPLY_BYTES:
        raise UnusableReply(f"it is larger than the limit of {MAX_REPLY_BYTES // 2**20} MB")


def serve(channel: Channel, location: dict[str, Any], is_serial: bool) -> None:
    """Import the function, then answer requests until the input ends."""
    loop = EventLoop(is_serial)
    try:
        function = load(location)
        takes = parameters_of(function, location["function"])
    except BaseException as error:
        cause = describe(error, location["checkout"])
        channel.greet({"error": f"{location['module']} cannot be used: {cause}"})
        return
    channel.greet({"takes": takes})

    def answer(request: dict[str, Any]) -> None:
        """Call the function, and send back what it returned or raised."""
        try:
            returned = function(request["messages"], **{name: request[name] for name in takes})
            if inspect.isawaitable(returned):
                returned = loop.wait_for(returned)
            outcome = {"reply": as_reply(returned)}
        except UnusableReply as error:
            outcome = {"unusable": str(error)}
        except BaseException as error:
            outcome = {"error": f"the function raised {describe(error, location['checkout'])}"}
        channel.send(json.dumps({"id": request["id"], **outcome}))

    for request in channel.requests():
        if is_serial:  # on the thread that imported it, as an SQLite connection needs
            answer(request)
        else:
            threading.Thread(target=answer, args=[request], daemon=True).start()


def limit_exit_time() -> None:
    """Let Python exit as usual, with its `atexit` handlers, but not wait long for other threads."""

    def exit_without_threads(*_: Any) -> None:
        """Run the exit handlers and exit, leaving any threads unfinished."""
        for child in multiprocessing.active_children():
            child.terminate()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        os._exit(0)

    faulthandler.dump_traceback_later(EXIT_SECONDS, exit=True, file=2)
    if hasattr(signal, "SIGALRM"):
        signal.signal(signal.SIGALRM, exit_without_threads)
        signal.alarm(THREAD_SECONDS)
        atexit.register(signal.alarm, 0)  # the first handler to run, once the threads have ended


def main() -> None:
    """Serve the function that the settings name, as if its own file had been run."""
    settings = json.loads(sys.argv[1])
    location = settings["location"]
    sys.argv[:] = [location["file"] or location["module"]]
    if sys.path and Path(sys.path[0]).resolve() == HERE:
        del sys.path[0]
    faulthandler.enable()  # so that a segfault says where it happened
    serve(Channel(), location, settings["is_serial"])
    limit_exit_time()


if __name__ == "__main__":
    main()
