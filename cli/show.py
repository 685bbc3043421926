"""`unswayed show` and `unswayed runs`."""

import json
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import polars as pl

from ..api import Invalid, Run
from ..report.text import inert, plain
from ..schemas import dollars
from . import terminal

if TYPE_CHECKING:
    from ..operations.verifying import Verification

SHOWN = {
    "items": ["benchmark", "item_id", "source_id", "text", "truth", "answer_type"],
    "prompts": ["benchmark", "item_id", "arm", "turn", "variant", "text"],
    "calls": ["reply_id", "served_model", "finish_reason", "output_tokens", "cost_usd", "reply"],
    "pins": ["model", "prompt_id", "reply_id", "status", "detail"],
    "parsed": ["model", "item_id", "arm", "status", "answer", "correct", "confidence", "reply"],
    "metrics": [
        "benchmark",
        "model",
        "metric",
        "arm",
        "slice",
        "value",
        "low",
        "high",
        "n",
        "missing",
        "status",
    ],
    "conversations": ["model", "item_id", "arm", "prompt", "reply", "status", "answer", "correct"],
}
ROWS_ON_SCREEN = 40
REPLY_ENDS = 300


def show_table(
    run: Run, table: str, form: str, limit: int | None, filters: dict[str, list[str] | None]
) -> None:
    if (
        form == "table"
        and table == "metrics"
        and filters["slice"] is None
        and filters["metric"] is None
    ):
        filters["slice"] = ["all"]
        terminal.note("Showing slice `all`. For the others, add --metric NAME or --slice '*'.")
    if form == "table" and table != "metrics" and limit is None:
        limit = ROWS_ON_SCREEN
    terminal.note(run.caveat(table))
    write_rows(_first(limit, run.scan(table, True, **filters)), form, SHOWN.get(table, []))


def _first(limit: int | None, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    left = limit or sys.maxsize
    for rows in frames:
        yield rows[:left]
        if rows.height > left:
            terminal.note(f"Showing the first {limit:,} rows. For all, add --limit 0.")
            return
        left -= rows.height


def write_rows(frames: Iterable[pl.DataFrame], form: str, shown: list[str]) -> None:
    """CSV and JSON Lines have every column; a table for a person has those in `shown`, if it names any."""
    if form == "table":
        rows = [row for frame in frames for row in frame.iter_rows(named=True)]
        if not rows:
            return terminal.note("No rows match.")
        return terminal.table(
            shown := shown or list(rows[0]), ([_cell(row, name) for name in shown] for row in rows)
        )
    for index, frame in enumerate(frames):
        text = (
            frame.write_ndjson()
            if form == "jsonl"
            else inert(frame).write_csv(include_header=index == 0)
        )
        sys.stdout.buffer.write((plain(text) if sys.stdout.isatty() else text).encode())
    return sys.stdout.flush()


def _cell(row: dict[str, Any], name: str) -> Any:
    value = row[name]
    if name == "reply" and row.get("detail"):
        value = f"{value or ''} [{row['detail']}]".strip()
    if isinstance(value, float):
        return f"{value:.6f}" if name.endswith("_usd") else f"{value:.3f}"
    if isinstance(value, str) and len(value) > 2 * REPLY_ENDS:
        return f"{value[:REPLY_ENDS]} […] {value[-REPLY_ENDS:]}"
    return value


def list_runs(runs: pl.DataFrame, as_json: bool) -> None:
    rows = [
        row | {"created_at": row["created_at"].isoformat(timespec="seconds")}
        for row in runs.to_dicts()
    ]
    if as_json:
        return print(json.dumps(rows))
    lines = [
        [run_id, epoch, created[:16].replace("T", " "), status, replies, dollars(cost)]
        for run_id, _, epoch, created, status, replies, cost in (row.values() for row in rows)
    ]
    return terminal.table(["run", "epoch", "created (UTC)", "status", "replies", "it paid"], lines)


def print_verifications(every: "Iterable[Verification]") -> int:
    code = 0
    for found in every:
        if not found.ok:
            code, verdict = Invalid.exit_code, "FAILS verification."
        elif found.is_recomputed:
            verdict = f"verifies. Digest: {found.digest}"
        else:
            verdict = f"matches its manifests, but its metrics were NOT recomputed. Digest: {found.digest}"
        terminal.say(f"Run {found.run_id} {verdict}")
        for line in dict.fromkeys(found.damage + found.notes):
            terminal.say(f"  {line}")
    return code
