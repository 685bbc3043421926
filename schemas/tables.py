"""The lake's tables. Their columns are public: add to them, never rename or retype."""

import polars as pl
import pyarrow as pa

_TYPES = {
    "int": pa.int64(),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "time": pa.timestamp("us", "UTC"),
}


def _schema(*columns: str) -> pa.Schema:
    """From words such as `arm` and `turn:int`. A column that names no type holds text."""
    pairs = (column.partition(":")[::2] for column in " ".join(columns).split())
    return pa.schema((name, _TYPES[kind] if kind else pa.large_string()) for name, kind in pairs)


_PROMPT = "benchmark item_id prompt_id parent_id arm turn:int variant repeat:int"
_PINS = "run_id model prompt_id reply_id reply_sha256 status detail"
_PARSED = (
    f"run_id model {_PROMPT} source_id reply_id status answer correct:bool changed:bool is_distractor:bool "
    "confidence:float read_by judge_reply_id detail reader_reply_id label_id"
)

TABLES = {
    "items": _schema(
        "run_id benchmark item_id source_id text truth task answer_type attributes",
        "source_file source_sha256 source_row:int options aliases",
    ),
    "prompts": _schema("run_id", _PROMPT, "addressee names_answer text context tactic"),
    "calls": _schema(
        "reply_id call_key item_id run_id model request sent_params message finish_reason native_finish_reason",
        "served_model input_tokens:int cached_tokens:int output_tokens:int cost_usd:float mode seconds:float",
        "created_at:time sha256 extra erasure_id",
    ),
    "pins": _schema(_PINS),
    "parsed": _schema(_PARSED),
    "reader_pins": _schema(_PINS),
    "reviewed": _schema(_PARSED),
    "audited": _schema(_PARSED, "reading"),
    "draws": _schema("run_id draw_id row_id model prompt_id reply_id created_at:time"),
    "labels": _schema(
        "run_id label_id draw_id model prompt_id reply_id label note author created_at:time"
    ),
    "metrics": _schema(
        "run_id benchmark model metric arm slice value:float low:float high:float count:int n:int missing:int",
        "p_value:float status worst_low:float worst_high:float",
    ),
    "runs": _schema("run_id name epoch created_at:time status replies:int cost_usd:float"),
    "usage": _schema(
        "run_id model role series replies:int failed:int worth_usd:float paid_usd:float served_models"
    ),
    "erasures": _schema("erasure_id created_at:time finished_at:time item_id series"),
}

FRAMES = {name: pl.Schema(schema) for name, schema in TABLES.items()}
"""The same schemas, as Polars has them."""


def conform(rows: pl.DataFrame, table: str) -> pl.DataFrame:
    """The table's columns, in order. One that the rows lack, as those of an older format may, is null."""
    present = set(rows.columns)
    columns = (
        (pl.col(name) if name in present else pl.lit(None).alias(name), kind)
        for name, kind in FRAMES[table].items()
    )
    return rows.select(column.cast(kind) for column, kind in columns)
