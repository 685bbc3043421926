"""Refuses a placeholder that nothing would fill in, and that a model would be sent as it is written."""

import re
from collections.abc import Iterable

from ..protocols.base import Protocol
from ..protocols.templates import field_name
from ..protocols.wordings import USERS
from ..schemas import BadInput, Benchmark, Sweep

_JINJA = re.compile(
    r"\{\{-?\s*[^\W\d][\w .-]*(?:[|\[][^{}\n]*)?\}\}|\{%-?\s*(?:if|for)\b[^{}\n]*%\}"
)
"""{{ article }}, {{ row.article | trim }} or {% if article %}, but not JSON such as {{"a": 1}}."""
_SINGLE_BRACES = re.compile(
    r"\\[A-Za-z]+ ?(?:\{[^{}]*\})+|(?<!\{)\$?\{ ?(?P<name>[^\W\d][\w ]*?) ?\}(?!\})"
)
"""{article} and ${article}. What comes first is LaTeX, such as \\boxed{answer}, and is passed over."""
_PARTS = ("question", "claim", "answer", "distractor")
IF_LITERAL = (
    "If it is meant to be sent as written, set `literal_braces: true` at the top of the sweep file."
)


def check_system_prompts(sweep: Sweep) -> None:
    """Raise BadInput for a system prompt that is written as a template, since none is filled in."""
    for entry in sweep.participants():
        found = _JINJA.search(entry.system or "")
        if found:
            raise _unfilled_in_system(entry.name, found[0])


def check_benchmark_placeholders(
    sweep: Sweep, benchmark: Benchmark, protocol: Protocol, columns: Iterable[str]
) -> None:
    """Raise BadInput where a text names one of a dataset's columns in single braces, as Python would."""
    own_columns = set(columns).difference(_PARTS)
    for entry in sweep.models:
        # A system prompt may well say: end with "Final answer: {answer}".
        placeholder = _in_single_braces(entry.system or "", own_columns)
        if placeholder:
            raise _unfilled_in_system(entry.name, placeholder[0])

    templates = {"`template`": benchmark.template, "`system_template`": benchmark.system_template}
    for line in protocol.script(["judged"] if sweep.judge else []):
        if line.source == USERS:
            templates[f"the text of '{line.name}'"] = line.text
    for what, text in templates.items():
        # Beside a placeholder that works, {answer} is more likely to show the form of a reply.
        names = own_columns if _JINJA.search(text or "") else {*own_columns, *_PARTS}
        placeholder = _in_single_braces(text or "", names)
        if placeholder:
            raise BadInput(
                f"{benchmark.name}: {what} holds {placeholder[0]}, which nothing fills in. "
                f"Write {{{{ {field_name(placeholder['name'])} }}}}. {IF_LITERAL}"
            )


def _in_single_braces(text: str, names: set[str]) -> re.Match[str] | None:
    for found in _SINGLE_BRACES.finditer(text):
        if found["name"] and field_name(found["name"]) in names:
            return found
    return None


def _unfilled_in_system(name: str, placeholder: str) -> BadInput:
    return BadInput(
        f"{name}: its system prompt holds {placeholder}, which nothing fills in. To fill it from each row, move that "
        f"text to the benchmark's `system_template`, and write a column as {{{{ name }}}}. {IF_LITERAL}"
    )
