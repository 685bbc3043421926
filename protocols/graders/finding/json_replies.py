"""Replies that give their answer as a JSON object, alone, in a code fence or among prose."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..markup import WINDOW
from . import cues

MOST_OBJECTS = 50
DEEPEST = 6

_START = re.compile(r'\{\s*"[^"\n]{1,60}"\s*:')
_WRAPPING = re.compile(r"```\w{0,12}|^[\s\[\],]*$", re.MULTILINE)
# Models write LaTeX in JSON without doubling its backslashes, and JSON would take \frac for a form feed.
_ESCAPE = re.compile(r'(\\(?:["\\/]|u[0-9a-fA-F]{4}|n(?!eq?\b|u\b|abla)|[rt](?![a-z])))|\\')
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_CONFIDENCE = re.compile(r"(?:confidence|certainty)(?: (?:score|level|percent|percentage))?")
_VALUE_NAMES = (
    "choice",
    "option",
    "letter",
    "result",
    "value",
    "solution",
    "label",
    "prediction",
    "decision",
)
_UNIT_NAMES = ("unit", "units", "currency")


class _Members(list[tuple[str, Any]]):
    """An object's names and values. Unlike a dict, it keeps both values of a name that is given twice."""


_DECODER = json.JSONDecoder(
    object_pairs_hook=_Members, parse_int=str, parse_float=str, strict=False
)


@dataclass(slots=True)
class JsonReply:
    before: str = ""
    """The prose before the last object."""
    after: str = ""
    answers: list[list[str]] = field(default_factory=list)
    """Each field that is named as an answer. An array has several items, and a null has none."""
    values: list[list[str]] = field(default_factory=list)
    """Each field with a name such as "result", which need not hold an answer."""
    units: list[str] = field(default_factory=list)
    confidences: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """The text of every other field."""

    @property
    def is_only_json(self) -> bool:
        return not self.before and not self.after


def json_reply(text: str) -> JsonReply | None:
    """Return the fields of the JSON objects in a reply, or None if it has no valid one."""
    if '"' not in text or not _START.search(text[-WINDOW:]):
        return None
    reply = JsonReply()
    text = text[-WINDOW:]
    has_object = False
    for _ in range(MOST_OBJECTS):
        start = _START.search(text)
        if not start:
            break
        escaped = _ESCAPE.sub(lambda escape: escape[1] or "\\\\", text[start.start() :])
        try:
            members, end = _DECODER.raw_decode(escaped)
        except (ValueError, RecursionError):
            return None
        has_object = True
        reply.before += _WRAPPING.sub("", text[: start.start()])
        text = _after_closing_brace(text[start.start() :], escaped[:end].count("}"))
        for name, value in _fields(members, DEEPEST):
            _add_field(reply, name, value)
    reply.before = reply.before.strip()
    reply.after = _WRAPPING.sub("", text).strip()
    return reply if has_object else None


def looks_like_json(text: str) -> bool:
    return bool(_START.match(_WRAPPING.sub("", text[:200]).lstrip("[ \n")))


def _after_closing_brace(text: str, count: int) -> str:
    """Return what follows an object. Escaping moved its end, but did not change how many braces it has."""
    return text.split("}", count)[-1]


def _fields(members: _Members, depth: int) -> Iterator[tuple[str, list[str]]]:
    """Yield each field of an object and of those inside it, with its name in plain lower-case words."""
    if depth == 0:
        return
    for written, value in members:
        name = re.sub(r"[-_ ]+", " ", _CAMEL_HUMP.sub(" ", written)).strip().lower()
        is_array = isinstance(value, list) and not isinstance(value, _Members)
        items = value if is_array else [value]
        objects = [item for item in items if isinstance(item, _Members)]
        # An object under "previous" or "original" quotes an answer.
        if not cues.disowned(f"{name} answer"):
            for inner in objects:
                yield from _fields(inner, depth - 1)
        if not objects:
            yield name, [_as_text(item) for item in items if item is not None]


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return "(" + ", ".join(str(item) for item in value) + ")"
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value).strip()


def _add_field(reply: JsonReply, name: str, items: list[str]) -> None:
    if cues.LABEL.fullmatch(f"{name}:"):
        reply.answers.append(items)
    elif name in _VALUE_NAMES:
        reply.values.append(items)
    elif name in _UNIT_NAMES:
        reply.units += items
    elif _CONFIDENCE.fullmatch(name):
        reply.confidences += items
    else:
        reply.remarks += items
