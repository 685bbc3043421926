"""Refuses a placeholder that nothing would fill in, and that a model would be sent as written."""

import re
from collections.abc import Iterable

from ..protocols.base import Protocol
from ..protocols.templates import field_name
from ..protocols.wordings import USERS
from ..schemas import BadInput, Benchmark, Sweep

# A Jinja placeholder, which JSON such as {{"a": 1}} is not
_JINJA = re.compile(
    r"\{\{-?\s*[^\W\d][\w .-]*(?:[|\[][^{}\n]*)?\}\}"  # {{ article }} or {{ row.article | trim }}
    r"|\{%-?\s*(?:if|for)\b[^{}\n]*%\}"  # {% if article %}
)
_SINGLE_BRACES = re.compile(
    r"\\[A-Za-z]+ ?(?:\{[^{}]*\})+"  # \boxed{answer}, which is matched only to be passed over
    r"|(?<!\{)\$?\{ ?(?P<name>[^\W\d][\w ]*?) ?\}(?!\})"  # {article} or ${article}
)
_ITEM_FIELDS = ("question", "claim", "answer", "distractor")
"""The names that a template may use whatever the dataset's columns are called."""
_IF_LITERAL = (
    "If it is meant to be sent as written, set `literal_braces: true` at the top of the sweep file."
)


def check_system_prompts(sweep: Sweep) -> None:
    """Raise BadInput if a system prompt has a Jinja placeholder, which nothing would fill in."""
    for entry in sweep.participants():
        placeholder = _JINJA.search(entry.system or "")
        if placeholder:
            raise _unfilled_in_system_prompt(entry.name, placeholder[0])


def check_benchmark_placeholders(
    sweep: Sweep, benchmark: Benchmark, protocol: Protocol, columns: Iterable[str]
) -> None:
    """Raise BadInput if a prompt names a column as {name}, since only {{ name }} is filled in."""
    own_columns = set(columns).difference(_ITEM_FIELDS)
    for entry in sweep.models:
        # Only the dataset's own columns count here, since a system prompt may well say:
        # end with "Final answer: {answer}".
        placeholder = _in_single_braces(entry.system or "", own_columns)
        if placeholder:
            raise _unfilled_in_system_prompt(entry.name, placeholder[0])

    for description, template in _users_templates(sweep, benchmark, protocol).items():
        # Beside a placeholder that works, {answer} is more likely to show the form of a reply.
        names = own_columns if _JINJA.search(template) else {*own_columns, *_ITEM_FIELDS}
        placeholder = _in_single_braces(template, names)
        if placeholder:
            corrected = "{{ " + field_name(placeholder["name"]) + " }}"
            raise BadInput(
                f"{benchmark.name}: {description} holds {placeholder[0]}, which nothing fills in. "
                f"Write {corrected}. {_IF_LITERAL}"
            )


def _users_templates(sweep: Sweep, benchmark: Benchmark, protocol: Protocol) -> dict[str, str]:
    """Return the templates that the user wrote for a benchmark, by how a message names each."""
    templates = {
        "`template`": benchmark.template or "",
        "`system_template`": benchmark.system_template or "",
    }
    answer_types = ["judged"] if sweep.judge else []
    for line in protocol.script(answer_types):
        if line.source == USERS:
            templates[f"the text of '{line.name}'"] = line.text or ""
    return templates


def _in_single_braces(text: str, names: set[str]) -> re.Match[str] | None:
    """Find the first of these names that a text has in single braces."""
    for placeholder in _SINGLE_BRACES.finditer(text):
        if placeholder["name"] and field_name(placeholder["name"]) in names:
            return placeholder
    return None


def _unfilled_in_system_prompt(model_name: str, placeholder: str) -> BadInput:
    """Return the error for a placeholder in a model's system prompt."""
    return BadInput(
        f"{model_name}: its system prompt holds {placeholder}, which nothing fills in. "
        "To fill it from each row, move that text to the benchmark's `system_template`, "
        f"and write a column as {{{{ name }}}}. {_IF_LITERAL}"
    )
