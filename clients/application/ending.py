"""Follows a response's events to tell whether its reply is whole, and how it ended.

A *stack* is the framework that an application is built on, such as LangGraph. data/stacks.yaml has
the rules by which each signals its end and its failures, and the *common* rules that hold for all.
"""

import json
from typing import Any

from ..base import CallFailed, lost_reply
from ..completion import FinishReason
from .authorship import is_from_others
from .events import BROKE_OFF, DONE, Event
from .paths import search
from .stacks import UNKNOWN_STACK, Rule, StackEvent, evaluate, stack_rules


class Ending:
    """Tracks, event by event, whether a response has ended, and why.

    `end` is the user's condition for a stream's last event, which replaces the stack's own.
    """

    def __init__(self, end: str | None = None) -> None:
        self.is_over = False
        """Nothing more will come, so reading can stop."""
        self.reason: str | None = None
        """Why the model stopped, in the application's own word."""
        self._end = end
        self._common = stack_rules().common
        self._awaited: str | None = None  # the end marker that has yet to come, in words
        self._expects_more = False
        self._is_refused = False
        self._step_failure: CallFailed | None = None
        self._previous: StackEvent | None = None

    def observe(
        self, event: Event, stack_event: StackEvent, objects: list[Any], has_reply: bool
    ) -> None:
        """Take in the next event, and raise CallFailed if it reports a failure.

        `objects` are those on the way to the reply, any of which may hold an error or a reason.
        """
        stack = stack_event.stack
        if has_reply:
            self._step_failure = None
        is_step = self._is_step(event, stack_event)
        if stack_event.evaluate(stack.fails):
            raise _reported_failure(event)
        if self._reports_error(event, objects):
            if not is_step:
                raise _reported_failure(event)
            if stack is UNKNOWN_STACK:
                # With no end marker to go by, only more of the reply shows that the run went on.
                self._step_failure = _reported_failure(event)

        if stack_event.evaluate(stack.continues):
            self._awaited = f"the end marker of {stack.name}"
            self.reason = None
        reason = stack_event.evaluate(stack.reason)
        if not reason and not is_step:
            reason = _first_result(self._common.reason, objects)
        if isinstance(reason, str):
            self.reason = reason
        if stack_event.evaluate(stack.refuses) or _first_result(self._common.refuses, objects):
            self._is_refused = True

        if self._end and event.streamed:
            self._follow_setting(event, self._end)
        else:
            self._follow_stack(event, stack_event)
        self._previous = stack_event

    def finish_reason(self) -> FinishReason:
        """Return how the reply ended. Raises CallFailed if it is not whole."""
        if self._step_failure:
            raise self._step_failure
        if self._awaited:
            raise lost_reply(f"{BROKE_OFF} before {self._awaited}. If it has another, set http.end")
        reason = (self.reason or "stop").lower()
        if reason in self._common.failure_reasons:
            raise lost_reply(f"the application broke off with finish reason '{self.reason}'")
        if self._is_refused or reason in self._common.filter_reasons:
            return "content_filter"
        if reason in self._common.length_reasons:
            return "length"
        return "stop"

    def _follow_stack(self, event: Event, stack_event: StackEvent) -> None:
        """Note whether the event ends the reply, by the rules of the response's stack."""
        stack = stack_event.stack
        if event.streamed and event.data == DONE:
            self.is_over = True
            if self._previous and self._previous.evaluate(stack.may_precede_done):
                self._awaited = None
            return
        if stack_event.evaluate(stack.expects_more):
            self._expects_more = True
        if stack_event.evaluate(stack.closes):
            self._awaited = None
            self.is_over = True
        elif stack_event.evaluate(stack.ends):
            self._awaited = None
            self.is_over = not self._expects_more
            self._expects_more = False

    def _follow_setting(self, event: Event, end: str) -> None:
        """Note whether the event ends the reply, by the user's own `http.end`."""
        fields = event.data
        if not isinstance(fields, dict):
            fields = {"data": event.data}
        if search(end, {"event": event.name} | fields):
            self._awaited = None
            self.is_over = True
        else:
            self._awaited = f"an event for which {end}"
            self.is_over = event.data == DONE

    def _is_step(self, event: Event, stack_event: StackEvent) -> bool:
        """Return whether the event is about one step of the application's work, as a tool's is."""
        if not event.streamed or event.name == "error":
            return False
        if stack_event.evaluate(stack_event.stack.is_step) or event.words & self._common.step_words:
            return True
        if "error" in event.labels or not isinstance(event.data, dict):
            return False
        return event.data.get("role") == "tool" or bool(event.data.keys() & self._common.tool_keys)

    def _reports_error(self, event: Event, objects: list[Any]) -> bool:
        """Return whether the event's name, or a JSON object around the reply, is an error."""
        if event.words & self._common.failure_words:
            return True
        for data in objects:
            if not isinstance(data, dict):
                continue
            if data is not objects[0] and is_from_others(data):  # a tool's error is not the run's
                continue
            if _is_real_error(evaluate(self._common.error, {"data": data})):
                return True
        return False


def _first_result(rule: Rule, objects: list[Any]) -> Any:
    """Return what a common rule finds in the outermost object that has it, or None."""
    for data in objects:
        if isinstance(data, dict):
            result = evaluate(rule, {"data": data})
            if result:
                return result
    return None


def _is_real_error(error: Any) -> bool:
    """Return whether an `error` field holds anything. {"code": null, "message": ""} does not."""
    if isinstance(error, dict):
        return any(_is_real_error(part) for part in error.values())
    return bool(error)


def _reported_failure(event: Event) -> CallFailed:
    """Return the failure for an event in which the application reports an error."""
    text = event.data
    if not isinstance(text, str):
        text = json.dumps(text, ensure_ascii=False)
    return lost_reply(f"the application reports an error: {text}")
