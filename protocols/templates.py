"""Renders users' Jinja templates in a sandbox. A value that is put into one is never rendered."""

import json
import re
import subprocess
import sys
import unicodedata
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ..schemas import BadInput, unknown

MOST_SECONDS = 2
MOST_MEGABYTES = 500
MOST_CHARACTERS = 10**7

_SANDBOX = ImmutableSandboxedEnvironment(undefined=StrictUndefined, keep_trailing_newline=True)
_SANDBOX.globals.clear()
_TRIAL_SCRIPT = Path(__file__).with_name("template_trial.py")
_PLAIN_PLACEHOLDER = re.compile(r"\{\{ *\w+ *\}\}")  # {{ question }}
_JINJA_OPENING = re.compile(r"\{[{%]")
_CAMEL_CASE_GAP = re.compile(r"(?<=[a-z])(?=[A-Z])")

_passed_trials: set[tuple[str, bool]] = set()
"""Each template that has kept within the limits, and whether that was with a row's fields."""


@lru_cache(maxsize=4096)
def field_name(header: str) -> str:
    """Return the name by which templates and slices know a column.

    "Customer asks" is `customer_asks`, and "Ticket #" is `ticket_number`.
    """
    text = unicodedata.normalize("NFKC", header).strip().replace("#", " number ")
    text = _CAMEL_CASE_GAP.sub(" ", text).lower()
    words = "".join(map(_letter_or_space, text)).split()
    name = "_".join(words)
    if name and header.startswith("_"):  # a database's _id often stands beside an id
        return f"_{name}"
    if name[:1].isdigit():
        return f"column_{name}"
    return name


def _letter_or_space(character: str) -> str:
    """Return a character if it may be in an identifier and is not "_", and otherwise a space."""
    if character != "_" and f"a{character}".isidentifier():
        return character
    return " "


@cache
def variables(template: str) -> frozenset[str]:
    """Return the columns that a template names. Raises BadInput if it cannot be read."""
    _check_limits(template, {})
    try:
        return frozenset(meta.find_undeclared_variables(_SANDBOX.parse(template)))
    except TemplateSyntaxError as error:
        raise BadInput(
            f"the template {template!r} cannot be read: {error.message}. "
            "Write a column as {{ column_name }}, in lower case with _ for spaces."
        ) from None


def render(template: str, fields: Mapping[str, str]) -> str:
    """Return a template's text with one row's fields filled in. Raises BadInput if that fails."""
    missing = variables(template) - fields.keys()
    if missing:
        problem = unknown("column", min(missing), sorted(fields))
        raise BadInput(f"in the template {template!r}: {problem}")
    _check_limits(template, fields)
    try:
        return _compiled(template).render(fields)
    except Exception as error:  # a template is the user's code, and can fail in any way
        raise BadInput(f"the template {template!r} failed: {error}") from None


@cache
def _compiled(template: str) -> Template:
    return _SANDBOX.from_string(template)


def _check_limits(template: str, fields: Mapping[str, str]) -> None:
    """Raise BadInput if a template takes too much time or memory, or gives too long a text.

    The sandbox bounds none of these, and even compiling a template computes its constants. So one
    that does more than fill in names is first run in a process that can be stopped: once with no
    row, and once with its first row.
    """
    trial = (template, bool(fields))
    if trial in _passed_trials:
        return
    has_logic = _JINJA_OPENING.search(_PLAIN_PLACEHOLDER.sub("", template))
    if has_logic and not _passes_trial(template, fields):
        raise BadInput(
            f"the template {template[:200]!r} is over the limit of {MOST_SECONDS} seconds, "
            f"{MOST_MEGABYTES} MB or {MOST_CHARACTERS:,} characters. Simplify it."
        )
    _passed_trials.add(trial)


def _passes_trial(template: str, fields: Mapping[str, str]) -> bool:
    """Render a template in a process of its own, and return whether it kept within the limits."""
    trial = {
        "template": template,
        "fields": dict(fields),
        "seconds": MOST_SECONDS,
        "megabytes": MOST_MEGABYTES,
        "characters": MOST_CHARACTERS,
    }
    command = [sys.executable, "-P", str(_TRIAL_SCRIPT)]
    process = subprocess.run(command, input=json.dumps(trial), text=True, capture_output=True)
    return process.returncode == 0
