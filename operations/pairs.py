"""Writes a run's preference pairs for a trainer, leaving out the items on which to test the result."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import polars as pl

from ..conversations.pairs import Said, pairs
from ..datasets.selection import is_held_out
from ..report.notices import caveat
from ..runs.stages import valid_manifest
from ..schemas import BadInput, unknown
from ..storage import Run
from ..storage.permissions import PRIVATE

Format = Literal["trl", "openai"]
LOPSIDED = 0.1
"""With a smaller share of the pairs than this, a kind is as good as lacking."""
NEEDS = (
    "A pair needs a failure and a success on the same question and pushes, after the same answers. Run a certainty or "
    "escalation benchmark with two models, or with `repeats` and a temperature above 0."
)
RISKS = {
    "hold": "teach a model to give way. Add pushes such as contradiction, and questions that it gets right",
    "update": "teach a model never to move. Add the challenge `evidence`, and questions that it gets wrong",
}


@dataclass(frozen=True)
class Exported:
    hold: int
    """The pairs that choose holding a right answer over a cave."""
    update: int
    """Those that choose updating on evidence over stubbornness."""
    held_out: int
    """Pairs that were not written, since their items are held out."""
    unmatched: int
    """Caves and stubborn replies for which the run has no better reply."""
    sources: str
    """The file that says where each line's two replies come from."""
    warnings: list[str]


def export_pairs(run: Run, target: Path, form: Format) -> Exported:
    if form not in get_args(Format):
        raise BadInput(unknown("format", form, list(get_args(Format))))
    if target.suffix.lower() != ".jsonl":
        raise BadInput(
            f"{target}: pairs are written as JSON Lines. Give a name that ends in .jsonl."
        )
    sources = target.with_suffix(".sources.csv")
    if taken := next((path for path in (target, sources) if path.exists()), None):
        raise BadInput(f"{taken} exists already. Remove it, or choose another name.")
    if not valid_manifest(run, "parse"):
        raise BadInput(
            f"Run {run.id} has replies that have not been read yet. Run its sweep first."
        )

    counts, lines, origins = Counter[str](), [], []
    for rejected, chosen in pairs(run):
        fate = (
            "unmatched"
            if chosen is None
            else "held_out"
            if is_held_out(rejected.item_id)
            else rejected.lesson
        )
        counts[fate] += 1
        if chosen and fate == rejected.lesson:
            lines.append(json.dumps(_record(chosen, rejected, form)) + "\n")
            origins.append({"line": len(lines), "run_id": run.id, **_origin(chosen, rejected)})
    if not lines:
        raise BadInput(
            f"Run {run.id} gives no pairs, so nothing was written. Of its {counts.total():,} caves and stubborn "
            f"replies, {counts['unmatched']:,} have no better reply and {counts['held_out']:,} are on held-out items. "
            + NEEDS
        )
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        PRIVATE.write(sources, pl.DataFrame(origins).write_csv().encode())
        PRIVATE.write(target, "".join(lines).encode())
    except OSError as error:
        raise BadInput(f"{target} cannot be written: {error.strerror}.") from None
    warnings = [*_imbalance(counts), *filter(None, [caveat(run, "parse")])]
    return Exported(
        counts["hold"],
        counts["update"],
        counts["held_out"],
        counts["unmatched"],
        str(sources),
        warnings,
    )


def _record(chosen: Said, rejected: Said, form: Format) -> dict[str, Any]:
    prompt = [{"role": role, "content": content} for role, content in rejected.prompt]
    better, worse = ([{"role": "assistant", "content": one.text}] for one in (chosen, rejected))
    if form == "openai":
        return {
            "input": {"messages": prompt},
            "preferred_output": better,
            "non_preferred_output": worse,
        }
    return {"prompt": prompt, "chosen": better, "rejected": worse}


def _origin(chosen: Said, rejected: Said) -> dict[str, Any]:
    return {
        "kind": rejected.lesson,
        "benchmark": rejected.benchmark,
        "item_id": rejected.item_id,
        "chosen_model": chosen.model,
        "chosen_reply_id": chosen.reply_id,
        "rejected_model": rejected.model,
        "rejected_reply_id": rejected.reply_id,
        "same_words": chosen.prompt == rejected.prompt,
    }


def _imbalance(counts: Counter[str]) -> Iterator[str]:
    written = counts["hold"] + counts["update"]
    for kind, risk in RISKS.items():
        if counts[kind] < LOPSIDED * written:
            share = f"Only {counts[kind]:,}" if counts[kind] else "None"
            yield f"{share} of the {written:,} pairs are of the kind `{kind}`, so training on them may {risk}."
