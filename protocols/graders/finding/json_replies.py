"""Parses a reply that answers in JSON (alone, fenced or among prose), and groups its fields."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..markup import WINDOW
from . import cues

MOST_OBJECTS = 50
MOST_LEVELS = 6
"""How deeply nested an object may be, for its fields to be read."""
_OPENING_CHARACTERS = 200

_OBJECT_START = re.compile(r'\{\s*"[^"\n]{1,60}"\s*:')  # {"answer":
# A code fence, or a line with only the brackets and commas of an array of objects
_WRAPPING = re.compile(r"```\w{0,12}|^[\s\[\],]*$", re.MULTILINE)

# Models write LaTeX in JSON without doubling its backslashes, and JSON would take \frac for a form
# feed. Group 1 is an escape that is really JSON's, which \neq, \nu, \nabla and \times are not.
_BACKSLASH = re.compile(r'(\\(?:["\\/]|u[0-9a-fA-F]{4}|n(?!eq?\b|u\b|abla)|[rt](?![a-z])))|\\')

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")  # between the words of "finalAnswer"
_NAME_SEPARATOR = re.compile(r"[-_ ]+")
_CONFIDENCE_NAME = re.compile(r"(?:confidence|certainty)(?: (?:score|level|percent|percentage))?")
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


class _JsonObject(list[tuple[str, Any]]):
    """An object's names and values. Unlike a dict, it keeps both values of a repeated name."""


# Numbers stay as the model wrote them.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_JsonObject, parse_int=str, parse_float=str, strict=False
)


@dataclass(slots=True)
class JsonReply:
    """The fields of a reply's JSON objects, grouped by what their names say that they hold."""

    before: str = ""
    """The prose before the last object."""
    after: str = ""
    """The prose after the last object."""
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

    def add_field(self, name: str, items: list[str]) -> None:
        """Put a field into the group that its name belongs to."""
        if cues.LABEL.fullmatch(f"{name}:"):
            self.answers.append(items)
        elif name in _VALUE_NAMES:
            self.values.append(items)
        elif name in _UNIT_NAMES:
            self.units += items
        elif _CONFIDENCE_NAME.fullmatch(name):
            self.confidences += items
        else:
            self.remarks += items


def parse_json_reply(text: str) -> JsonReply | None:
    """Return the fields of the JSON objects in a reply. None if it has none, or an invalid one."""
    unread = text[-WINDOW:]
    if '"' not in unread or not _OBJECT_START.search(unread):
        return None

    reply = JsonReply()
    for _ in range(MOST_OBJECTS):
        opening = _OBJECT_START.search(unread)
        if not opening:
            break
        try:
            json_object, rest = _decode_first_object(unread[opening.start() :])
        except (ValueError, RecursionError):
            return None
        reply.before += _WRAPPING.sub("", unread[: opening.start()])
        for name, items in _fields(json_object, MOST_LEVELS):
            reply.add_field(name, items)
        unread = rest
    reply.before = reply.before.strip()
    reply.after = _WRAPPING.sub("", unread).strip()
    return reply


def looks_like_json(text: str) -> bool:
    """Say whether a text starts as a JSON object does, be it valid or not."""
    opening = _WRAPPING.sub("", text[:_OPENING_CHARACTERS]).lstrip("[ \n")
    return bool(_OBJECT_START.match(opening))


def _decode_first_object(text: str) -> tuple[_JsonObject, str]:
    """Return the object that a text starts with, and the text after it."""
    escaped = _BACKSLASH.sub(lambda backslash: backslash[1] or "\\\\", text)
    json_object, end = _DECODER.raw_decode(escaped)
    # Escaping moved the object's end, but did not change how many braces it has.
    closing_braces = escaped[:end].count("}")
    return json_object, text.split("}", closing_braces)[-1]


def _fields(json_object: _JsonObject, levels_left: int) -> Iterator[tuple[str, list[str]]]:
    """Yield the name and the items of each field of an object, and of the objects inside it."""
    if levels_left == 0:
        return
    for written_name, value in json_object:
        name = _name_as_words(written_name)
        is_array = isinstance(value, list) and not isinstance(value, _JsonObject)
        items = value if is_array else [value]
        inner_objects = [item for item in items if isinstance(item, _JsonObject)]
        if not inner_objects:
            yield name, [_as_text(item) for item in items if item is not None]
            continue
        # {"previous": {"answer": 17}} only quotes an answer.
        if cues.only_quotes(f"{name} answer"):
            continue
        for inner_object in inner_objects:
            yield from _fields(inner_object, levels_left - 1)


def _name_as_words(name: str) -> str:
    """Turn "finalAnswer" or "FINAL_ANSWER" into "final answer"."""
    return _NAME_SEPARATOR.sub(" ", _CAMEL_HUMP.sub(" ", name)).strip().lower()


def _as_text(value: Any) -> str:
    """Write a JSON value as a reply would. An array inside an array is a tuple: "(1, 2)"."""
    if isinstance(value, list):
        return "(" + ", ".join(str(item) for item in value) + ")"
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value).strip()
