"""Tracks the failures of a user's Python function by question, and decides when to stop trying."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...storage import digest
from ..base import CallFailed, FunctionFailed, Message
from ..circuit_breaker import FAILED_ITEMS_TO_TRIP
from .process import SEE_OUTPUT, ProcessLost

# How many tries a question gets. One that hangs gets the fewest, since each takes a whole timeout.
TRIES_AFTER_TIMEOUT = 2
TRIES_AFTER_CRASH = 3
# The throttle retries other errors. It cannot retry a session's later turn, so those count here.
TRIES_IN_SESSIONS = 5


@dataclass(frozen=True)
class Question:
    """What identifies a call across retries: its dataset row, and every turn but the assistant's.

    Its session and earlier replies are left out, since they may differ when it is asked again.
    """

    row: str
    """A digest of the dataset's row and the user's first turn, which a row's questions share."""
    turns: str
    """A digest of every turn but the assistant's."""

    @classmethod
    def of(cls, messages: list[Message], item: Mapping[str, str]) -> "Question":
        """Return the question that a conversation about a dataset's row asks."""
        asked = [message["content"] for message in messages if message["role"] != "assistant"]
        from_user = [message["content"] for message in messages if message["role"] == "user"]
        return cls(row=digest([dict(item), from_user[:1]]), turns=digest(asked))


class Blame:
    """The failures of one function, by question. A reply to a question clears its record."""

    def __init__(self) -> None:
        self._processes_lost: Counter[Question] = Counter()
        self._errors_in_sessions: Counter[Question] = Counter()
        self._given_up: dict[Question, CallFailed] = {}
        self._blamed_rows: set[str] = set()
        self._newly_blamed_in_a_row = 0
        self._fatal: CallFailed | None = None

    def check(self, question: Question) -> None:
        """Raise the recorded CallFailed if this question, or the whole function, is given up on."""
        failure = self._fatal or self._given_up.get(question)
        if failure is not None:
            raise replace(failure, maybe_billed=False)

    def is_suspect(self, question: Question) -> bool:
        """Return whether the question was in a process that crashed or hung, so must go alone."""
        return question in self._processes_lost

    def record_answer(self, question: Question) -> None:
        """Clear the record of a question that has been answered."""
        self._processes_lost.pop(question, None)
        self._errors_in_sessions.pop(question, None)
        self._newly_blamed_in_a_row = 0

    def record_error(self, question: Question, cause: str, *, is_later_turn: bool) -> CallFailed:
        """Return the failure for a call in which the function raised an error.

        Errors in a session's later turns are counted, and the question is given up after
        TRIES_IN_SESSIONS of them.
        """
        failure = FunctionFailed("transient", cause, "Fix the function.", maybe_billed=True)
        if is_later_turn:
            self._errors_in_sessions[question] += 1
            if self._errors_in_sessions[question] >= TRIES_IN_SESSIONS:
                return self._give_up(question, failure)
        return failure

    def record_loss(self, question: Question, loss: ProcessLost) -> CallFailed | None:
        """Record that the process crashed or hung during a call, and return the call's failure.

        It is None if other calls shared the process, since any may be to blame. Repeated losses
        give up the question, and losses on several items in a row stop the function altogether.
        """
        self._processes_lost[question] += 1
        if not loss.was_alone:
            return None

        if loss.timed_out:
            tries = TRIES_AFTER_TIMEOUT
            advice = "If it needs longer, raise its `timeout`."
        else:
            tries = TRIES_AFTER_CRASH
            advice = SEE_OUTPUT
        if question.row not in self._blamed_rows:
            self._blamed_rows.add(question.row)
            self._newly_blamed_in_a_row += 1
        if self._newly_blamed_in_a_row >= FAILED_ITEMS_TO_TRIP:
            # The throttle would first hear out every call that is waiting, at one restart each.
            cause = f"{FAILED_ITEMS_TO_TRIP} items in a row failed alike ({loss.cause})"
            return self.stop(CallFailed("fatal", cause, advice, maybe_billed=True))

        failure = FunctionFailed("transient", loss.cause, advice, maybe_billed=True)
        if self._processes_lost[question] >= tries:
            return self._give_up(question, failure)
        return failure

    def stop(self, failure: CallFailed) -> CallFailed:
        """Make `check` raise this failure for every question from now on, and return it."""
        self._fatal = failure
        return failure

    def _give_up(self, question: Question, failure: FunctionFailed) -> CallFailed:
        """Mark the question as not to be sent again, and return its failure as a rejection."""
        self._given_up[question] = failure.as_rejection()
        return self._given_up[question]
