"""Users' templates, in a sandbox. The values put into them stay text."""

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

_SANDBOX = ImmutableSandboxedEnvironment(undefined=StrictUndefined, keep_trailing_newline=True)
_SANDBOX.globals.clear()
_PLACEHOLDER = re.compile(r"\{\{ *\w+ *\}\}")
_tried: set[tuple[str, bool]] = set()
SECONDS, MEGABYTES, CHARACTERS = 2, 500, 10**7


@lru_cache(maxsize=4096)
def field_name(header: str) -> str:
    """The name under which templates and slices know a column: "Customer asks" is customer_asks."""
    text = unicodedata.normalize("NFKC", header).strip().replace("#", " number ")
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    text = "".join(
        letter if f"a{letter}".isidentifier() and letter != "_" else " " for letter in text
    )
    name = "_".join(text.split())
    if name and header.startswith("_"):  # a database's _id often stands beside an id
        return f"_{name}"
    return f"column_{name}" if name[:1].isdigit() else name


@cache
def variables(template: str) -> frozenset[str]:
    """The columns that a template names."""
    _try_out(template, {})
    try:
        return frozenset(meta.find_undeclared_variables(_SANDBOX.parse(template)))
    except TemplateSyntaxError as error:
        raise BadInput(
            f"the template {template!r} cannot be read: {error.message}. "
            "Write a column as {{ column_name }}, in lower case with _ for spaces."
        ) from None


@cache
def _compiled(template: str) -> Template:
    return _SANDBOX.from_string(template)


def render(template: str, fields: Mapping[str, str]) -> str:
    if absent := variables(template) - fields.keys():
        raise BadInput(
            f"in the template {template!r}: {unknown('column', min(absent), sorted(fields))}"
        )
    _try_out(template, fields)
    try:
        return _compiled(template).render(fields)
    except Exception as error:  # a template is the user's code, and can fail in any way
        raise BadInput(f"the template {template!r} failed: {error}") from None


def _try_out(template: str, fields: Mapping[str, str]) -> None:
    """The sandbox bounds neither time nor memory, and even compiling computes. So a template that does more than fill
    in names first runs in a process that can be stopped: once with no row, and once with its first."""
    if (trial := (template, bool(fields))) in _tried:
        return
    if re.search(r"\{[{%]", _PLACEHOLDER.sub("", template)):
        command = [sys.executable, "-P", str(Path(__file__).with_name("template_trial.py"))]
        request = json.dumps([template, dict(fields), SECONDS, MEGABYTES, CHARACTERS])
        if subprocess.run(command, input=request, text=True, capture_output=True).returncode:
            raise BadInput(
                f"the template {template[:200]!r} is over the limit of {SECONDS} seconds, {MEGABYTES} MB "
                f"or {CHARACTERS:,} characters. Simplify it."
            )
    _tried.add(trial)
