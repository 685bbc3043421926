"""Builds an item's context: its own system prompt, its earlier turns, and an application's columns.

An application is a model under test that is the user's own function or HTTP address. What it takes
is the names of its parameters, or of the placeholders in its request.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ..protocols.base import Turn
from ..protocols.templates import render
from ..schemas import BadInput, Benchmark, Item, Model, unknown
from ..storage import Run

BUILT_IN_INPUTS = {"message", "messages", "history", "system", "session", "item"}
"""What an application can take besides single columns. `item` is all the columns together."""
_OPTIONAL_COLUMNS = {"id", "task"}
"""An application may take these even where the dataset has none."""


def columns_taken(run: Run) -> frozenset[str]:
    """Return the columns that the applications under test take, with `item` if one takes all."""
    names: set[str] = set()
    for model in run.sweep.models:
        names.update(run.record.takes.get(model.name, ()))
    return frozenset(names - (BUILT_IN_INPUTS - {"item"}))


def context_of(
    run: Run, benchmark: Benchmark, item: Item, row: Mapping[str, Any], turns: Sequence[Turn]
) -> str | None:
    """Return an item's history, system prompt and columns as JSON, or None if none can apply.

    `row` is the item's row of `items`. Raises BadInput if an application could not be sent all that
    it needs to know.

    This is the `context` of the item's opening prompts.
    """
    has_history = bool(benchmark.dataset.columns.get("history"))
    if not (has_history or benchmark.system_template or run.record.takes):
        return None

    columns = _columns_without_key(item, row)
    context: dict[str, Any] = {}
    if has_history:
        context["history"] = json.loads(columns.pop("history"))
    if benchmark.system_template:
        context["system"] = render(benchmark.system_template, columns)

    # The key is added only now, so that a system prompt cannot give it away.
    key_column = "label" if item.answer_type == "verdict" else "answer"
    columns[key_column] = item.truth or ""
    applications = [model for model in run.sweep.models if model.name in run.record.takes]
    for model in applications:
        takes = set(run.record.takes[model.name])
        _check_columns_exist(model, takes, columns)
        _check_hears_everything(model, takes, context, turns)
        if takes & _OPTIONAL_COLUMNS:  # a placeholder needs a value in every row
            columns["id"] = row["source_id"]
            columns["task"] = item.task or ""
    if applications:
        # An application's columns are in its call keys, so it gets a computed one only by name.
        unasked = set(benchmark.dataset.computed).difference(*run.record.takes.values())
        context["item"] = {name: value for name, value in columns.items() if name not in unasked}

    filled = {name: value for name, value in context.items() if value}
    return json.dumps(filled, ensure_ascii=False)


def _columns_without_key(item: Item, row: Mapping[str, Any]) -> dict[str, str]:
    """Return an item's columns except its key, named as templates and applications know them."""
    text_column = "claim" if item.answer_type == "verdict" else "question"
    columns = {text_column: item.text}
    has_own_id = row["source_id"] != str(row["source_row"])
    if has_own_id:
        columns["id"] = row["source_id"]
    if item.task:
        columns["task"] = item.task
    columns.update(item.attributes)
    return columns


def _check_columns_exist(model: Model, takes: set[str], columns: Mapping[str, str]) -> None:
    """Raise BadInput if an application takes a column that the item does not have."""
    missing = takes - BUILT_IN_INPUTS - _OPTIONAL_COLUMNS - columns.keys()
    if missing:
        problem = unknown("column", min(missing), [*columns, *BUILT_IN_INPUTS])
        raise BadInput(f"{model.name}: its placeholders name an {problem}")


def _check_hears_everything(
    model: Model, takes: set[str], context: Mapping[str, Any], turns: Sequence[Turn]
) -> None:
    """Raise BadInput if an application would not be sent the earlier turns or a system prompt.

    It would be blamed for not knowing what it was never told.
    """
    if "messages" in takes:
        return
    carriers = {}
    if any(turn.parent and turn.addressee == "model" for turn in turns):
        carriers["the turns before a follow-up"] = {"history", "session"}
    if context.get("history"):
        carriers["the dataset's history"] = {"history"}
    if model.system:
        carriers["its system prompt"] = {"system"}
    if context.get("system"):
        # An application that takes a column may be getting the row's context that way.
        carriers["the system_template"] = {"system", *(takes - BUILT_IN_INPUTS)}

    for part, names in carriers.items():
        if takes.isdisjoint(names):
            choices = " or ".join("{{ " + name + " }}" for name in ["messages", *sorted(names)])
            raise BadInput(
                f"{model.name} would not be sent {part}. Put {choices} in its http.body."
            )
