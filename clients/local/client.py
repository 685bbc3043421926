"""`transformers/…` models, which run in this process. PyTorch and the weights load at the first call, if any."""

import asyncio
import atexit
import os
import threading
from collections import deque
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field

from ...schemas import Model
from ..base import NO_CONTEXT, CallFailed, Completion, Context, Message
from .weights import PREFIX, Sampling, sent_params

STOP_SECONDS = 3
# Transformers patches PyTorch for the whole process while it loads, so two loads at once leave both without weights.
_loading = threading.Lock()

# Read as PyTorch loads. By default its threads spin while they wait for each other, and one busy neighbour, such as
# the Prefect server, then slows generation several times over.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@dataclass(frozen=True, eq=False)
class Job:
    messages: list[Message]
    sampling: Sampling
    outcome: Future[Completion] = field(default_factory=Future)

    def finish(self, outcome: Completion | CallFailed) -> None:
        with suppress(InvalidStateError):  # cancelled meanwhile
            if isinstance(outcome, CallFailed):
                self.outcome.set_exception(outcome)
            else:
                self.outcome.set_result(outcome)


class Worker:
    """The thread that holds one set of weights, for all the entries that name them."""

    def __init__(self, weights: str, revision: str | None) -> None:
        self.clients: set[LocalClient] = set()
        self._source = weights, revision
        self._waiting: deque[Job] = deque()
        self._wake, self._stopping = threading.Event(), threading.Event()
        # A daemon, so that Ctrl-C need not wait for a download.
        self._thread = threading.Thread(target=self._work, name=f"generate {weights}", daemon=True)
        self._thread.start()
        atexit.register(self.stop)

    def submit(self, job: Job) -> None:
        self._waiting.append(job)
        self._wake.set()

    def stop(self) -> None:
        """Waits for the step in progress: PyTorch aborts the process if Python exits in the middle of one."""
        atexit.unregister(self.stop)
        self._stopping.set()
        self._wake.set()
        self._thread.join(STOP_SECONDS)

    def _work(self) -> None:
        engine = None
        while self._wake.wait() and not self._stopping.is_set():
            self._wake.clear()
            try:
                if engine is None:
                    with _loading:
                        from .engine import Engine

                        engine = Engine(*self._source)
                engine.serve(self._waiting, self._stopping)
            except Exception as error:
                cause = f"cannot {'run' if engine else 'load'} {self._source[0]}: {str(error) or type(error).__name__}"
                advice = (
                    "If memory ran out, lower concurrency."
                    if engine
                    else "Check the name, the files and the network."
                )
                failure = (
                    error if isinstance(error, CallFailed) else CallFailed("fatal", cause, advice)
                )
                jobs = engine.abandon() if engine else []
                while self._waiting:
                    jobs.append(self._waiting.popleft())
                for job in jobs:
                    job.finish(failure)


_workers: dict[tuple[str, str | None], Worker] = {}
_workers_lock = threading.Lock()


class LocalClient:
    def __init__(self, model: Model, revision: str | None) -> None:
        self.sent_params = sent_params(model)
        self.first_slots = model.concurrency
        self._sampling = Sampling.model_validate(self.sent_params)
        self._source = model.model.removeprefix(PREFIX), revision
        self._jobs: set[Job] = set()

    async def complete(self, messages: list[Message], context: Context = NO_CONTEXT) -> Completion:
        job = Job(messages, self._sampling)
        with _workers_lock:
            if self._source not in _workers:
                _workers[self._source] = Worker(*self._source)
            _workers[self._source].clients.add(self)
            _workers[self._source].submit(job)
        self._jobs.add(job)
        try:
            return await asyncio.wrap_future(job.outcome)
        finally:
            self._jobs.discard(job)

    async def close(self) -> None:
        for job in list(self._jobs):
            job.outcome.cancel()
        with _workers_lock:
            if not (worker := _workers.get(self._source)):
                return
            worker.clients.discard(self)
            if worker.clients:
                return
            del _workers[self._source]
        await asyncio.to_thread(worker.stop)
