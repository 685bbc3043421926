"""Loads the rules of data/stacks.yaml, and applies them to one event.

A stack is a framework or a product that applications are built on, such as LangGraph or Rasa. Each
has its own way to signal a reply's text, its end and its failures.
"""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

import jmespath
import yaml
from jmespath.parser import ParsedResult
from jmespath.visitor import TreeInterpreter
from pydantic import BaseModel, BeforeValidator, ConfigDict

from ...data import FOLDER

Rule = Annotated[ParsedResult, BeforeValidator(jmespath.compile)]
NEVER = jmespath.compile("`null`")
# A rule's own `search` builds an interpreter each time, and a stream has thousands of events.
INTERPRETER = TreeInterpreter()


class _Rules(BaseModel):
    """The base of the records that are read from data/stacks.yaml: frozen, with no unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)


class Stack(_Rules):
    """One stack's format, as JMESPath rules that are each evaluated on one event."""

    name: str
    checked_against: str = ""
    recognised_by: Rule = NEVER
    message: Rule = NEVER
    """The object that the other rules call `message`."""

    text: Rule = NEVER
    """Where the reply is, for `reply: "@"` and for what a function returns."""
    tool_calls: Rule = NEVER
    """The calls, or fragments of calls, in the event."""
    is_delta: Rule = NEVER
    """Its text goes on from the text before it."""
    is_snapshot: Rule = NEVER
    """Its text replaces that of its `message_id`, or else all the text so far."""
    is_message: Rule = NEVER
    """Its text is a whole message."""
    is_aside: Rule = NEVER
    """Its text is no part of the reply, and nor is any other text with its `message_id`."""
    message_id: Rule = NEVER
    ends_message: Rule = NEVER
    """The next delta begins another message."""

    is_step: Rule = NEVER
    """It is about one step of the run, so the common rules do not take it for a failure."""
    fails: Rule = NEVER
    refuses: Rule = NEVER
    """The model refused, or a filter stepped in."""
    reason: Rule = NEVER
    """Why the model stopped. The last reason counts."""
    continues: Rule = NEVER
    """The reply is not whole until an event `ends` it."""
    ends: Rule = NEVER
    """The reply is whole. Reading stops, unless an event since the last end `expects_more`."""
    expects_more: Rule = NEVER
    closes: Rule = NEVER
    """The reply is whole, and reading stops whatever was expected."""
    may_precede_done: Rule = NEVER
    """A `[DONE]` straight after it shows that the reply is whole."""

    @property
    def says_where_text_is(self) -> bool:
        return self.text is not NEVER


class Common(_Rules):
    """The rules that hold for every response. data/stacks.yaml explains each of them."""

    error: Rule
    reason: Rule
    refuses: Rule
    tool_keys: frozenset[str]
    length_reasons: frozenset[str]
    filter_reasons: frozenset[str]
    failure_reasons: frozenset[str]
    failure_words: frozenset[str]
    step_words: frozenset[str]
    aside_words: frozenset[str]


class StackRules(_Rules):
    """The whole of data/stacks.yaml."""

    common: Common
    stacks: list[Stack]


UNKNOWN_STACK = Stack(name="unknown")


@cache
def stack_rules() -> StackRules:
    """Return the shipped rules, compiled."""
    text = (FOLDER / "stacks.yaml").read_text(encoding="utf-8")
    return StackRules.model_validate(yaml.safe_load(text))


@dataclass(frozen=True, slots=True)
class StackEvent:
    """An event as one stack's rules see it."""

    stack: Stack
    facts: dict[str, Any]

    @classmethod
    def of(cls, stack: Stack, data: Any, name: str | None, streamed: bool) -> "StackEvent":
        """Return the event with the facts for rules: `data`, `event`, `streamed`, `message`."""
        facts = {"data": data, "event": name, "streamed": streamed}
        event = cls(stack=stack, facts=facts)
        facts["message"] = event.evaluate(stack.message)
        return event

    def evaluate(self, rule: Rule) -> Any:
        """Return what the rule finds in this event, or None if that is false or empty."""
        if rule is NEVER:
            return None
        return evaluate(rule, self.facts)


def evaluate(rule: Rule, facts: dict[str, Any]) -> Any:
    """Return what the rule finds in the facts, or None if that is false or empty."""
    return INTERPRETER.visit(rule.parsed, facts) or None


def recognise(data: Any, name: str | None, streamed: bool) -> Stack:
    """Return the stack that sends such events, or UNKNOWN_STACK."""
    for stack in stack_rules().stacks:
        if StackEvent.of(stack, data, name, streamed).evaluate(stack.recognised_by):
            return stack
    return UNKNOWN_STACK
