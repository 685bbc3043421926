"""Turns whatever an application answers, a value or a response's events, into a Completion.

An event is one item of a streamed response, or the whole of any other. The reply's path is the
JMESPath expression in `http.reply`, and a piece is the text that it finds in one event. A stack is
the framework that the application is built on, such as LangGraph: see stacks.py.
"""

import json
from collections import deque
from dataclasses import dataclass
from typing import Any

from ...schemas import Model
from ...schemas.http import Http
from ..base import CallFailed, Completion, lost_reply, unreadable
from .authorship import assistant_only
from .ending import Ending
from .events import DONE, Event
from .joining import Piece, PieceKind, check_pieces, join_pieces
from .messages import AssistantMessage, read_messages, wrong_shape
from .paths import search, values_along
from .stacks import UNKNOWN_STACK, StackEvent, recognise, stack_rules
from .tool_calls import ToolCall, assemble, read_calls

WHOLE_VALUE = Http(reply="@")
"""The settings with which a function's return value is read, as if it were a response."""
# A stack is known by its first events with text, and to try every stack on every event is slow.
PIECES_TO_RECOGNISE = 8
# How many of a response's last events an error quotes.
EVENTS_QUOTED = 3


def read_returned(model: Model, returned: Any, session: str | None) -> Completion:
    """Return the reply in what a function returned.

    Raises CallFailed if it reports an error, or has none of the shapes of a reply.
    """
    if isinstance(returned, list | tuple):
        # ("Final answer: 21", "doc1") would pass for two messages.
        if not returned or not all(isinstance(item, dict) for item in returned):
            raise wrong_shape("a tuple or a list, but not of messages")
        returned = list(returned)
    reader = ReplyReader(WHOLE_VALUE)
    reader.add(Event(data=returned, streamed=False))
    return reader.completion(model, session)


@dataclass(frozen=True, slots=True)
class _Match:
    """What the reply's path found in one event. The fields after `label` are as in a Piece."""

    value: Any
    label: str
    """What the event calls itself, if anything."""
    kind: PieceKind | None
    message_id: str | None
    step: int
    has_role: bool


class ReplyReader:
    """Builds one reply from a response's events. `question` is the user's latest turn."""

    def __init__(self, http: Http, question: str | None = None) -> None:
        self._http = http
        self._question = question
        self._ending = Ending(http.end)
        self._stack = UNKNOWN_STACK
        self._stack_depth = 0  # how many steps of the reply's path lead to the stack's own object
        self._stack_has_text = False
        self._stack_calls: list[ToolCall] = []
        self._matches: list[_Match] = []
        self._aside_ids: set[str] = set()
        self._step = 0
        self._last_events: deque[Event] = deque(maxlen=EVENTS_QUOTED)

    @property
    def is_over(self) -> bool:
        """Return whether the stream's end marker has come."""
        return self._ending.is_over

    def add(self, event: Event) -> None:
        """Take in the next event. Raises CallFailed if it reports a failure."""
        data = assistant_only(event.data)
        values = values_along(self._http.reply, data)
        stack_event = self._stack_event(event, values)
        value = None
        if event.data is not None and not (event.streamed and event.data == DONE):
            self._last_events.append(event)
            value = self._find_reply(event, data, stack_event)
        self._ending.observe(event, stack_event, _with_last_items(values), has_reply=bool(value))

        self._stack_calls += read_calls(stack_event.evaluate(self._stack.tool_calls))
        if value is not None:
            match = _Match(
                value=value,
                label=" ".join(event.labels[-1:]),
                kind=self._kind_of(event, stack_event),
                message_id=_message_id(event, stack_event),
                step=self._step,
                has_role=any(isinstance(part, dict) and "role" in part for part in values),
            )
            self._matches.append(match)
        if stack_event.evaluate(self._stack.ends_message):
            self._step += 1

    def completion(self, model: Model, session: str | None) -> Completion:
        """Return the reply, once the response has ended. Raises CallFailed if there is none."""
        finish_reason = self._ending.finish_reason()
        messages, pieces = self._read_matches()
        calls = self._tool_calls(messages)
        only_calls = calls and not self._stack_has_text
        if not messages and not only_calls and finish_reason == "stop":
            raise self._nothing_found()

        turn: dict[str, Any] = {"content": None}
        if any(message.text is not None for message in messages):
            turn["content"] = join_pieces(pieces)
        reasoning = "".join(message.reasoning for message in messages)
        if reasoning:
            turn["reasoning_content"] = reasoning
        extra: dict[str, Any] = {}
        if calls:
            extra["tool_calls"] = [call.as_openai() for call in calls]
        if session:
            extra["session"] = session
        native_reason = self._ending.reason
        if native_reason == finish_reason:
            native_reason = None
        return Completion(
            message=turn,
            finish_reason=finish_reason,
            native_finish_reason=native_reason,
            cost_usd=0.0 if model.price else None,
            extra=extra,
        )

    def _stack_event(self, event: Event, values: list[Any]) -> StackEvent:
        """Return the event as its stack sees it, recognising the stack if that is still unknown.

        The stack's own object may be wrapped in others, so each value along the path is tried.
        """
        for depth, value in enumerate(values):
            if self._stack is not UNKNOWN_STACK or len(self._matches) >= PIECES_TO_RECOGNISE:
                break
            if depth == 0 or isinstance(value, dict):
                self._stack = recognise(value, event.name, event.streamed)
                self._stack_depth = depth
        return StackEvent.of(self._stack, values[self._stack_depth], event.name, event.streamed)

    def _find_reply(self, event: Event, data: Any, stack_event: StackEvent) -> Any:
        """Return what the event holds of the reply, or None."""
        value = search(self._http.reply, data)
        if self._is_aside(event, stack_event):
            if isinstance(value, dict) and value.get("tool_calls"):
                return {"tool_calls": value["tool_calls"]}
            return None
        stack_text = stack_event.evaluate(self._stack.text)
        if stack_text:
            self._stack_has_text = True
        if value is stack_event.facts["data"] and self._stack.says_where_text_is:
            if stack_text is None and not event.streamed:
                return ""  # the stack's own shape with no text in it is an empty reply
            return stack_text
        if value is False and event.streamed:
            return None  # a filter such as `type == 'token' && text` did not match
        return value

    def _is_aside(self, event: Event, stack_event: StackEvent) -> bool:
        """Return whether a streamed event's text is outside the reply, as reasoning or a tool's is.

        If its stack says so, its message id is remembered, to rule out the rest of that message.
        """
        if not event.streamed:
            return False
        message_id = _message_id(event, stack_event)
        if message_id in self._aside_ids:
            return True
        if stack_event.evaluate(self._stack.is_aside):
            if message_id is not None:
                self._aside_ids.add(message_id)
            return True
        if self._http.events:
            # A server-sent event without a name is called "message".
            return not set(event.labels or ["message"]) & set(self._http.events)
        return bool(event.words & stack_rules().common.aside_words)

    def _kind_of(self, event: Event, stack_event: StackEvent) -> PieceKind | None:
        """Return what kind of piece the event holds, or None if its stack does not say."""
        if stack_event.evaluate(self._stack.is_delta):
            return "deltas"
        if stack_event.evaluate(self._stack.is_snapshot):
            return "snapshots"
        if stack_event.evaluate(self._stack.is_message) or not event.streamed:
            return "messages"
        return None

    def _read_matches(self) -> tuple[list[AssistantMessage], list[Piece]]:
        """Return the assistant's messages that the path found, and their texts as pieces.

        Raises CallFailed if it is unclear which of the texts make the reply, or how to join them.
        """
        # Where the stack's own events hold the reply, what the path finds in others is not of it.
        chosen = [match for match in self._matches if match.kind and match.value]
        if not chosen or self._http.events:
            chosen = self._matches
        setting = self._http.pieces
        messages: list[AssistantMessage] = []
        pieces: list[Piece] = []
        labels: set[str] = set()
        for match in chosen:
            in_event = _messages_in(match)
            messages += in_event
            texts = [message.text for message in in_event if message.text]
            if not texts:
                continue
            if match.kind is None:
                labels.add(match.label or "message")
            self._check_not_echoed(texts, match)
            pieces.append(_piece_of(texts, match, setting))

        if len(labels) > 1 and not self._http.events:
            raise unreadable(
                f"http.reply ({self._http.reply}) finds text in events of several kinds: "
                f"{', '.join(sorted(labels))}. Name those that hold the reply in http.events"
            )
        if setting is None:
            check_pieces(pieces)
        return messages, pieces

    def _check_not_echoed(self, texts: list[str], match: _Match) -> None:
        """Raise CallFailed if the user's turn is among the texts, with nothing to mark it so."""
        if not self._question or match.kind == "deltas":
            return
        if len(texts) == 1 and not self._last_events[-1].streamed:
            return
        if self._http.pieces == "snapshots" and match is not self._matches[-1]:
            return
        if any(text.strip() == self._question.strip() for text in texts):
            raise unreadable(
                f"http.reply ({self._http.reply}) also finds the user's own words. Leave them out "
                "with http.events, http.pieces, or a filter such as `kind == 'bot' && text`"
            )

    def _tool_calls(self, messages: list[AssistantMessage]) -> list[ToolCall]:
        """Return the tool calls that the stack's rules found, and any others in these messages."""
        calls = assemble(self._stack_calls)
        names = [call.name for call in calls]
        fragments = []
        for message in messages:
            fragments += message.tool_calls
        return calls + [call for call in assemble(fragments) if call.name not in names]

    def _nothing_found(self) -> CallFailed:
        """Return the failure for a response that has ended with no reply in it."""
        last_data = [event.data for event in self._last_events]
        # Rasa answers an empty list when it fails or times out.
        if last_data in ([], [[]]):
            return lost_reply("the response is empty")
        if self._http is WHOLE_VALUE:
            return wrong_shape("no message of the assistant's")
        shown = ", ".join(json.dumps(data) for data in last_data)
        return unreadable(
            f"http.reply ({self._http.reply}) finds nothing in {shown}. The words of users and "
            "tools, and reasoning, are left out"
        )


def _with_last_items(values: list[Any]) -> list[Any]:
    """Return the values along a path, and also the last item if the path ends at a list.

    That item is the final message or chat bubble, which may hold the finish reason.
    """
    for value in reversed(values):
        if value is None:
            continue
        if isinstance(value, list) and value:
            return [*values, value[-1]]
        break
    return values


def _message_id(event: Event, stack_event: StackEvent) -> str | None:
    """Return the id of the message that the event belongs to, if it gives one."""
    message_id = stack_event.evaluate(stack_event.stack.message_id)
    if stack_event.stack is UNKNOWN_STACK and isinstance(event.data, dict):
        message_id = event.data.get("message_id") or event.data.get("messageId")
    if message_id is None:
        return None
    return str(message_id)


def _messages_in(match: _Match) -> list[AssistantMessage]:
    """Return the assistant's messages in a match. Raises CallFailed if it has no known shape."""
    try:
        return read_messages(match.value)
    except CallFailed:
        if match.kind == "deltas" and isinstance(match.value, dict):
            return []  # a delta of audio, say, or of citations
        raise


def _piece_of(texts: list[str], match: _Match, setting: PieceKind | None) -> Piece:
    """Return one event's texts as a piece: a line each, or run together if `setting` is deltas."""
    if setting == "deltas":
        return Piece(text="".join(texts), kind=setting, message_id=match.message_id)
    if setting is not None:
        return Piece(text="\n".join(texts), kind=setting)
    return Piece(
        text="\n".join(texts),
        kind=match.kind,
        message_id=match.message_id,
        step=match.step,
        has_role=match.has_role,
    )
