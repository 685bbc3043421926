"""The one join of a prompt, its reply and its reading."""

from collections.abc import Iterator, Sequence

import polars as pl

from ..protocols.roles import ROLES, WRITTEN, filled_in
from ..runs.stages import valid_manifest
from ..schemas.tables import FRAMES
from ..storage import Run, Span
from ..storage.tables import TEXT, TOOL_CALLS, pinned_calls, review_of, reviewed

READING = ["answer", "correct", "changed", "is_distractor", "confidence", "read_by"]
_REVIEW = ["reader_reply_id", "label_id"]
_SOURCE = ["source_id", "truth", "answer_type", "source_file", "source_sha256", "source_row"]
_GRADERS = [name for name, role in ROLES.items() if role.speaks_as is None]
_WRITERS = [name for name, role in ROLES.items() if role.speaks_as == "user"]


def exchanges(run: Run, model: str, span: Span, of_calls: Sequence[str] = ()) -> pl.DataFrame:
    """One shard's prompts to every participant, each with its item's source, its pin and its `reply`.

    `of_calls` are further columns of the reply's call. Its `run_id` is `paid_by_run` here.
    """
    run = run.snapshot()
    items, prompts = (
        run.outputs.read(run.manifest(stage).file(span)) for stage in ("ingest", "materialize")
    )
    pins = pinned_calls(
        run,
        run.manifest("call").file(span, model),
        list(dict.fromkeys(["message", "extra", *of_calls])),
    ).drop("run_id", "reply_sha256")
    rows = (
        prompts.join(
            items.select("benchmark", "item_id", *_SOURCE),
            on=["benchmark", "item_id"],
            maintain_order="left",
        )
        .join(
            pins.rename({"run_id_of_call": "paid_by_run"}, strict=False),
            on="prompt_id",
            maintain_order="left",
        )
        .with_columns(reply=TEXT, tool_calls=TOOL_CALLS)
    )
    return written_in(rows)


def written_in(rows: pl.DataFrame) -> pl.DataFrame:
    """A turn that a participant wrote follows the model's last turn, and its text is that participant's reply."""
    written = rows.filter(pl.col("addressee").is_in(_WRITERS))
    written = written.select(
        parent_id="prompt_id", follows="parent_id", written="reply", writer_status="status"
    )
    rows = rows.join(written, on="parent_id", how="left", maintain_order="left")
    is_framed = pl.col("writer_status").is_not_null() & pl.col("text").str.contains(
        WRITTEN, literal=True
    )
    if framed := rows.filter(is_framed)["prompt_id", "text", "written"].rows():
        filled = [(prompt_id, said and filled_in(text, said)) for prompt_id, text, said in framed]
        texts = pl.DataFrame(filled, {"prompt_id": pl.String, "text": pl.String}, orient="row")
        rows = rows.update(texts, on="prompt_id", include_nulls=True)
    placed = {
        "text": pl.coalesce("text", "written"),
        "parent_id": pl.coalesce("follows", "parent_id"),
    }
    return rows.with_columns(**placed).drop("follows")


def turns(exchanged: pl.DataFrame) -> pl.DataFrame:
    """The model's own exchanges, each with what the judge said of it."""
    verdicts = exchanged.filter(pl.col("addressee").is_in(_GRADERS)).select(
        prompt_id="parent_id",
        judge_reply_id="reply_id",
        judge_status="status",
        judge_detail="detail",
        judgement="reply",
    )
    return exchanged.filter(addressee="model").join(
        verdicts, on="prompt_id", how="left", maintain_order="left"
    )


def with_readings(run: Run, model: str, span: Span, rows: pl.DataFrame) -> pl.DataFrame:
    """A reading's status and detail replace its pin's. A reply that has not been read keeps the pin's."""
    parsed = valid_manifest(run, "parse")
    if parsed is None:
        return rows.with_columns(
            pl.lit(None, FRAMES["parsed"][name]).alias(name) for name in READING + _REVIEW
        )
    read = reviewed(run, review_of(run), parsed.file(span, model)).select(
        "prompt_id", "status", "detail", *READING, *_REVIEW
    )
    return (
        rows.join(read, on="prompt_id", how="left", suffix="_read", maintain_order="left")
        .with_columns(
            pl.coalesce(f"{name}_read", name).alias(name) for name in ("status", "detail")
        )
        .drop("status_read", "detail_read")
    )


def shards(run: Run, model: str | None = None) -> Iterator[tuple[str, Span]]:
    files = run.manifest("call").files
    return (
        (file.model, file.span)
        for file in files
        if file.model and file.span and model in (None, file.model)
    )


def conversations(run: Run, model: str, span: Span) -> pl.DataFrame:
    """One row per turn of the model: its ids, the prompt, the reply and its reading."""
    ids = [
        "run_id",
        "model",
        "benchmark",
        "item_id",
        "source_id",
        "arm",
        "turn",
        "variant",
        "repeat",
    ]
    rows = with_readings(
        run := run.snapshot(), model, span, turns(exchanges(run, model, span))
    ).rename({"text": "prompt"})
    said = ["prompt", "reply", "truth", "status", *READING, "detail", "judgement"]
    return rows.select(
        *ids, *said, "prompt_id", "parent_id", "reply_id", "judge_reply_id", *_REVIEW, "tool_calls"
    )
