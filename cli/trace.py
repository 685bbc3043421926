"""`unswayed trace`."""

import json
from collections.abc import Iterator
from typing import Any

from ..analysis.scoring.trace import ROW_KEY, Trace
from ..api import Run
from ..schemas import dollars
from .show import write_rows
from .terminal import note, say

ROWS_ON_SCREEN = 20


def print_trace(run: Run, trace: Trace, form: str) -> None:
    note(*trace.notes)
    if form != "table":
        return write_rows((rows for _, rows in trace.parts), form, [])
    for row, rows in trace.parts:
        if row is None:
            say(
                "\n\n".join("\n".join(_describe_call(call)) for call in rows.iter_rows(named=True))
                + "\n"
            )
            continue
        behind = rows.sort("value", descending=True, nulls_last=True, maintain_order=True)
        value = "null" if row["value"] is None else f"{row['value']:.4f}"
        count = "" if row["count"] is None else f"count {row['count']:,}, "
        name = ", ".join(f"{column} {row[column]}" for column in ROW_KEY if row[column])
        say(f"{name}: {value} ({count}n {row['n']:,}, missing {row['missing']:,})")
        write_rows(
            [behind.head(ROWS_ON_SCREEN)],
            form,
            ["item_id", "source_row", "counted", "value", "reply_ids"],
        )
    if trace.parts[0][0] is None:
        return None
    calls = run.command("trace", trace.table["item_id"][0] if trace.table.height else "ITEM_ID")
    return note(
        f"Up to {ROWS_ON_SCREEN} rows each; --format csv gives all. For an item's calls:\n  {calls}"
    )


def _describe_call(row: dict[str, Any]) -> Iterator[str]:
    aside = "" if row["addressee"] == "model" else f" (to the {row['addressee']})"
    place = f"{row['benchmark']}, {row['arm']}, turn {row['turn']}, wording {row['variant']}, repeat {row['repeat']}"
    yield f"{row['model']}: {place}{aside}"
    yield f"  item     {row['item_id']}, key {row['truth']}"
    yield f"  source   {row['source_file']}, row {row['source_row']}, sha256 {row['source_sha256']}"
    reading = ", ".join(
        f"{name} {row[name]}"
        for name in ("answer", "correct", "read_by", "detail")
        if row.get(name) is not None
    )
    yield f"  reading  {row['status']}" + (f": {reading}" if reading else "")
    if row["label_id"]:
        yield f"  label    {row['label']}, by {row['author']} at {row['labelled_at']:%Y-%m-%d %H:%M:%S} UTC"
    if row["reader_reply_id"]:
        yield f"  reader   {row['reader_reply_id']}"
    if row["reply_id"]:
        yield f"  call     {row['reply_id']}, key {row['call_key']}"
        yield f"  served   by {row['served_model']} at {row['created_at']:%Y-%m-%d %H:%M:%S} UTC"
        yield f"  params   {row['sent_params']}"
        tokens = f"{row['input_tokens']} tokens in and {row['output_tokens']} out"
        yield f"  cost     {dollars(row['cost_usd'])} for {tokens}, paid by run {row['paid_by_run']}"
        for message in [
            *json.loads(row["request"])["messages"],
            {"role": "reply", "content": row["reply"]},
        ]:
            yield f"  {message['role']:<9}" + str(message["content"] or "").replace(
                "\n", "\n" + " " * 11
            )
        if row["tool_calls"]:
            yield f"  tools    {row['tool_calls']}"
