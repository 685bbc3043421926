"""`unswayed trace`: prints the items behind a metric, or the exchanges of an item or a call."""

from ..api import Run
from ..report import terminal as wording
from ..report.tracing import Trace
from . import terminal
from .show import write_rows

ROWS_ON_SCREEN = 20
COLUMNS_ON_SCREEN = ["item_id", "source_row", "counted", "value", "reply_ids"]


def print_trace(run: Run, trace: Trace, form: str) -> None:
    """Print a trace for a person, or else all its rows as `csv` or `jsonl`."""
    terminal.note(*trace.notes)
    if form != "table":
        write_rows(trace.frames, form, [])
    elif trace.exchanges:
        _print_exchanges(trace)
    else:
        _print_metric_rows(run, trace)


def _print_exchanges(trace: Trace) -> None:
    """Print each traced exchange, with an empty line after it."""
    for rows in trace.exchanges:
        for row in rows.iter_rows(named=True):
            terminal.say(wording.describe_exchange(row) + "\n")


def _print_metric_rows(run: Run, trace: Trace) -> None:
    """Print each traced row of `metrics`, and under it the items that add most to it."""
    for row, contributions in trace.metric_rows:
        terminal.say(wording.metric_line(row))
        ordered = contributions.sort("value", descending=True, nulls_last=True, maintain_order=True)
        write_rows([ordered.head(ROWS_ON_SCREEN)], "table", COLUMNS_ON_SCREEN)

    item_ids = trace.table["item_id"]
    command = run.command("trace", item_ids[0] if len(item_ids) else "ITEM_ID")
    terminal.note(
        f"Up to {ROWS_ON_SCREEN} rows each; --format csv gives all. For an item's calls:\n"
        f"  {command}"
    )
