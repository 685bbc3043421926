"""What comes with an item's turns: its own system prompt, earlier turns, and the columns for an application."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ..protocols.base import Turn
from ..protocols.templates import render
from ..schemas import BadInput, Benchmark, Item, Model, unknown
from ..storage import Run

OURS = {"message", "messages", "history", "system", "session", "item"}
"""What an application can take besides the item's columns."""


def columns_taken(run: Run) -> frozenset[str]:
    """Return the columns that the applications under test take, with `item` if one takes them all."""
    names: set[str] = set()
    for model in run.sweep.models:
        names.update(run.record.takes.get(model.name, ()))
    return frozenset(names - (OURS - {"item"}))


def context_of(
    run: Run, benchmark: Benchmark, item: Item, row: Mapping[str, Any], turns: Sequence[Turn]
) -> str | None:
    """As JSON, for the `context` of its opening prompts. Raises BadInput if a model could not be told all of it."""
    has_history = bool(benchmark.dataset.columns.get("history"))
    if not (has_history or benchmark.system_template or run.record.takes):
        return None
    asked = {"claim" if item.answer_type == "verdict" else "question": item.text}
    own_id = {"id": row["source_id"]} if row["source_id"] != str(row["source_row"]) else {}
    columns = {**asked, **own_id, **({"task": item.task} if item.task else {}), **item.attributes}
    context = {
        "history": json.loads(columns.pop("history")) if has_history else None,
        "system": benchmark.system_template and render(benchmark.system_template, columns),
    }
    columns["label" if "claim" in asked else "answer"] = item.truth or ""
    for model in (model for model in run.sweep.models if model.name in run.record.takes):
        takes = set(run.record.takes[model.name])
        if absent := takes - OURS - {*columns, "id", "task"}:
            raise BadInput(
                f"{model.name}: its placeholders name an {unknown('column', min(absent), [*columns, *OURS])}"
            )
        _require_hearing(
            model, takes, context, any(turn.parent and turn.addressee == "model" for turn in turns)
        )
        if takes & {"id", "task"}:  # a placeholder needs a value in every row
            columns |= {"id": row["source_id"], "task": item.task or ""}
        # An application's columns are in its calls' keys, so it gets a computed one only by name.
        unasked = set(benchmark.dataset.computed).difference(*run.record.takes.values())
        context["item"] = {name: value for name, value in columns.items() if name not in unasked}
    return json.dumps({name: value for name, value in context.items() if value}, ensure_ascii=False)


def _require_hearing(
    model: Model, takes: set[str], context: Mapping[str, Any], has_follow_ups: bool
) -> None:
    """An application that is not told something would be blamed for not knowing it."""
    needs = {
        "the turns before a follow-up": (has_follow_ups, {"history", "session"}),
        "the dataset's history": (context["history"], {"history"}),
        "its system prompt": (model.system, {"system"}),
        # One that takes a column may be getting the row's context that way.
        "the system_template": (context["system"], {"system", *(takes - OURS)}),
    }
    for what, (is_needed, ways) in needs.items():
        if is_needed and not takes & {"messages", *ways}:
            named = " or ".join(f"{{{{ {name} }}}}" for name in ["messages", *sorted(ways)])
            raise BadInput(f"{model.name} would not be sent {what}. Put {named} in its http.body.")
