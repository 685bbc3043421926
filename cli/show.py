"""`unswayed show`, `runs` and `verify`: the commands that print what a lake holds."""

import json
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import polars as pl

from ..api import Invalid, Run
from ..report.terminal import verification_line
from ..report.text import printable, without_formulas
from ..schemas import dollars
from . import terminal

if TYPE_CHECKING:
    from ..operations.verifying import Verification

COLUMNS_ON_SCREEN = {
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
KEPT_AT_EACH_END = 300
"""How many characters of a long text a table shows, from its start and from its end."""


def show_table(
    run: Run, table: str, form: str, limit: int | None, filters: dict[str, list[str] | None]
) -> None:
    """Print the rows of a run's table that pass the filters. `form` is table, csv or jsonl.

    By default a person is shown less than a program is. A `limit` of 0 is no limit.
    """
    if form == "table":
        if table == "metrics" and filters["slice"] is None and filters["metric"] is None:
            filters = filters | {"slice": ["all"]}
            terminal.note("Showing slice `all`. For the others, add --metric NAME or --slice '*'.")
        if table != "metrics" and limit is None:
            limit = ROWS_ON_SCREEN

    terminal.note(run.caveat(table))
    with_replies = True
    frames = run.scan(table, with_replies, **filters)
    if limit:
        frames = _first_rows(frames, limit)
    write_rows(frames, form, COLUMNS_ON_SCREEN.get(table, []))


def write_rows(frames: Iterable[pl.DataFrame], form: str, columns: list[str]) -> None:
    """Print rows as a `table`, `csv` or `jsonl`. A table has only `columns`, if any are named."""
    if form == "table":
        _print_table(frames, columns)
        return
    for index, frame in enumerate(frames):
        if form == "jsonl":
            text = frame.write_ndjson()
        else:
            text = without_formulas(frame).write_csv(include_header=index == 0)
        if sys.stdout.isatty():
            text = printable(text)
        sys.stdout.buffer.write(text.encode())
    sys.stdout.flush()


def list_runs(runs: pl.DataFrame, as_json: bool) -> None:
    """Print the `runs` table."""
    rows = runs.to_dicts()
    if as_json:
        for row in rows:
            row["created_at"] = row["created_at"].isoformat(timespec="seconds")
        print(json.dumps(rows))
        return

    lines = []
    for run_id, _, epoch, created_at, status, replies, cost in runs.iter_rows():
        created = f"{created_at:%Y-%m-%d %H:%M}"
        lines.append([run_id, epoch, created, status, replies, dollars(cost)])
    terminal.table(["run", "epoch", "created (UTC)", "status", "replies", "it paid"], lines)


def print_verifications(verifications: "Iterable[Verification]") -> int:
    """Print what `verify` found of each run, and return the exit code."""
    exit_code = 0
    for result in verifications:
        if not result.ok:
            exit_code = Invalid.exit_code
        heading = verification_line(
            result.run_id, ok=result.ok, is_recomputed=result.is_recomputed, digest=result.digest
        )
        terminal.say(heading)
        for line in dict.fromkeys([*result.damage, *result.notes]):
            terminal.say(f"  {line}")
    return exit_code


def _first_rows(frames: Iterable[pl.DataFrame], limit: int) -> Iterator[pl.DataFrame]:
    """Yield frames up to `limit` rows in all, with a note if there are more."""
    left = limit
    for rows in frames:
        yield rows[:left]
        if rows.height > left:
            terminal.note(f"Showing the first {limit:,} rows. For all, add --limit 0.")
            return
        left -= rows.height


def _print_table(frames: Iterable[pl.DataFrame], columns: list[str]) -> None:
    """Print rows as a table for a person."""
    rows = []
    for frame in frames:
        rows += frame.to_dicts()
    if not rows:
        terminal.note("No rows match.")
        return
    columns = columns or list(rows[0])
    cells = []
    for row in rows:
        cells.append([_cell(row, column) for column in columns])
    terminal.table(columns, cells)


def _cell(row: dict[str, Any], column: str) -> Any:
    """Return a value as a table shows it: rounded or shortened, and a reply with its `detail`."""
    value = row[column]
    if column == "reply" and row.get("detail"):
        value = f"{value or ''} [{row['detail']}]".strip()
    if isinstance(value, float):
        return f"{value:.6f}" if column.endswith("_usd") else f"{value:.3f}"
    if isinstance(value, str) and len(value) > 2 * KEPT_AT_EACH_END:
        return f"{value[:KEPT_AT_EACH_END]} […] {value[-KEPT_AT_EACH_END:]}"
    return value
