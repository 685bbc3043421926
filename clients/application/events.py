"""Divides a response's text into events: server-sent events, JSON lines, or one document."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from ..base import lost_reply, unreadable

DONE = "[DONE]"
BROKE_OFF = "the stream broke off"
STREAM_TYPE = re.compile(r"event-stream|ndjson|jsonl|json-?lines|stream\+json")
# The start of an object with a key, or of a list that holds an object, a list or a text.
STARTS_AS_JSON = re.compile(r'\s*(\{\s*"|\[\s*[{\["])')
# A line of the data stream of Vercel's AI SDK 4, such as 0:"Hello".
CODED_LINE = re.compile(r'[0-9a-k]:["{\[]')
# An HTML tag, or a whole script or style sheet.
MARKUP = re.compile(r"<(script|style).*?</\1>|<[^>]*>", re.IGNORECASE | re.DOTALL)
MAX_QUOTED_PAGE_LENGTH = 20_000

Format = Literal["server-sent events", "JSON lines", "coded lines", "document"]


@dataclass(frozen=True, slots=True)
class Event:
    """One event of a stream, or all of a response that is no stream."""

    data: Any
    name: str | None = None
    streamed: bool = True

    @property
    def labels(self) -> list[str]:
        """Return what the event calls itself: its name, and its data's `event` and `type`."""
        labels = [self.name]
        if isinstance(self.data, dict):
            labels += [self.data.get("event"), self.data.get("type")]
        return [label for label in labels if label and isinstance(label, str)]

    @property
    def words(self) -> set[str]:
        """Return the words of its labels: "toolResult" and "TOOL_RESULT" give tool and result."""
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", " ".join(self.labels))
        return {word.lower() for word in words}


class EventSplitter:
    """Takes a response's text as it arrives, and gives each event once it is complete.

    The text itself shows the format, since servers often mislabel it: Rasa sends JSON lines as
    text/event-stream. `allows_text` says that the reply may be plain text instead of JSON.
    """

    def __init__(self, content_type: str, allows_text: bool) -> None:
        self._content_type = content_type
        self._allows_text = allows_text
        self._format: Format | None = None
        self._unread = ""
        self._name: str | None = None
        self._data_lines: list[str] = []

    def feed(self, text: str) -> list[Event]:
        """Return the events that this text completes. Its lines must end in a line feed alone."""
        self._unread += text
        if self._format is None:
            self._unread = self._unread.removeprefix("\ufeff")
            self._format = _format_of(self._unread, self._content_type)
        if self._format is None or self._format == "document":
            return []
        *lines, self._unread = self._unread.split("\n")
        events = []
        for line in lines:
            events += self._read_line(line)
        return events

    def finish(self) -> list[Event]:
        """Return the events that are left when the response ends. Raises CallFailed."""
        if self._format is None:
            self._format = _format_of(self._unread + "\n", self._content_type) or "document"
        if self._format == "document":
            return [self._document(self._unread)]
        last_line = self._unread
        events = self._read_line(last_line)
        events += self._read_line("")
        if self._format == "server-sent events" and last_line.strip():
            is_comment = last_line.startswith(":")
            if not is_comment and not _is_self_contained(events):
                raise lost_reply(BROKE_OFF)
        return events

    def _read_line(self, line: str) -> list[Event]:
        """Return the event that one line of a stream completes, if it completes any."""
        if self._format == "server-sent events":
            return self._read_field(line)
        if not line.strip():
            return []
        if line.strip() == DONE:
            return [Event(data=DONE)]
        if self._format == "coded lines":
            code, _, value = line.partition(":")
            return [Event(data=_parse(value), name=code)]
        return [Event(data=_parse(line))]

    def _read_field(self, line: str) -> list[Event]:
        """Read one line of server-sent events. A blank one completes an event."""
        if line:
            field, _, value = line.partition(":")
            if field == "data":
                self._data_lines.append(value.removeprefix(" "))
            elif field == "event":
                self._name = value.strip()
            elif STARTS_AS_JSON.match(line):
                # A handler that fails in the middle of a stream may write its error bare.
                return [Event(data=_parse(line))]
            return []
        events = []
        if self._data_lines:
            data = self._event_data("\n".join(self._data_lines))
            events.append(Event(data=data, name=self._name))
        elif self._name:
            events.append(Event(data=None, name=self._name))
        self._name = None
        self._data_lines = []
        return events

    def _event_data(self, text: str) -> Any:
        """Return a server-sent event's data: parsed where it is plainly JSON, and else as text.

        So {"a": 1} is parsed, but the tokens 1.50 and [1] stay as they were written.
        """
        if text.strip() == DONE:
            return DONE
        starts_as_json = STARTS_AS_JSON.match(text)
        if starts_as_json and not self._allows_text:
            return _parse(text)
        if (starts_as_json or text.startswith('"')) and _is_json(text):
            return json.loads(text)
        return text

    def _document(self, text: str) -> Event:
        """Return the one event of a response that is no stream. Raises CallFailed."""
        if not text.strip():
            raise lost_reply("the response is empty")
        if self._allows_text and self._content_type == "text/plain":
            is_mislabelled_json = text.lstrip().startswith(("{", "[{", '"')) and _is_json(text)
            if not is_mislabelled_json:
                return Event(data=text, streamed=False)
        try:
            return Event(data=json.loads(text), streamed=False)
        except ValueError:
            if text.lstrip().startswith(("{", "[", '"')):
                raise lost_reply("its JSON broke off, or is not valid") from None
        kind = self._content_type
        if text.lstrip().startswith("<"):
            kind = "an HTML page"
        raise unreadable(f"it is {kind}, not JSON or server-sent events: {without_tags(text)}")


def without_tags(text: str) -> str:
    """Return the words of an HTML page, and any other text as it is."""
    if not text.lstrip().startswith("<"):
        return text
    return MARKUP.sub(" ", text[:MAX_QUOTED_PAGE_LENGTH])


def _format_of(text: str, content_type: str) -> Format | None:
    """Return the format that the text begins in, or None if more of it is needed to tell."""
    first_line, line_break, rest = text.lstrip().partition("\n")
    if not line_break:
        return None
    if first_line.startswith(("data:", "event:")):
        return "server-sent events"
    if CODED_LINE.match(first_line) and _is_json(first_line[2:]):
        return "coded lines"
    if not first_line.startswith(("{", "[", '"')):
        if content_type == "text/event-stream":
            return "server-sent events"
        return "document"
    if not _is_json(first_line):
        return "document"
    if STREAM_TYPE.search(content_type):
        return "JSON lines"
    if not rest.strip():
        return None
    if first_line.startswith("{") and rest.lstrip().startswith(("{", DONE)):
        return "JSON lines"
    return "document"


def _is_self_contained(events: list[Event]) -> bool:
    """Return whether the last event is a JSON object or list, or [DONE], and so is not cut short.

    Plain text whose line never ended may be.
    """
    if not events:
        return False
    data = events[-1].data
    return isinstance(data, dict | list) or data == DONE


def _is_json(text: str) -> bool:
    """Return whether the text is one whole JSON value."""
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _parse(text: str) -> Any:
    """Parse an event's JSON. Raises CallFailed if it is not valid.

    To skip a damaged event would leave a hole in the reply.
    """
    try:
        return json.loads(text)
    except ValueError:
        raise lost_reply(f"{BROKE_OFF}, or an event is not valid JSON: {text}") from None
