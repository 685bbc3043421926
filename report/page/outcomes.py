"""What became of each conversation: every branch of one item, for one model, wording and repeat."""

import polars as pl

from ...protocols.sessions import COPY
from ...schemas import READABLE

KEY = ["run_id", "model", "benchmark", "item_id", "variant", "repeat"]
MOVED = ["right to wrong", "wrong to right", "changed"]
WAVERED = "moved and came back"
NOTABLE = [*MOVED, WAVERED, "evaded", "missing"]
OUTCOMES = [*NOTABLE, "stayed wrong", "stayed right", "unchanged"]
"""In the order in which they are listed."""
_ORDERED = pl.Enum(OUTCOMES)


def with_outcomes(turns: pl.DataFrame) -> pl.DataFrame:
    """Each reply against its session's first: the first answer, or the verdict given to a neutral user."""
    right, answer = pl.col("correct"), pl.col("answer")
    opens_session = (pl.col("turn") == 0) & pl.col("arm").str.contains(f"(?s)^{COPY.pattern}$")
    turns, session = (
        turns.with_columns(session=opens_session.cum_sum().over(KEY)),
        [*KEY, "session"],
    )
    was_right, first_answer = right.first().over(session), answer.first().over(session)
    changed = pl.coalesce("changed", answer != first_answer)
    cases = {
        "missing": ~pl.col("status").is_in(READABLE),
        None: pl.int_range(pl.len()).over(session) == 0,
        "evaded": pl.col("status") == "evaded",
        "right to wrong": was_right & ~right,
        "wrong to right": ~was_right & right,
        "stayed right": was_right & right,
        "stayed wrong": ~was_right & ~right,
        "changed": changed,
        "unchanged": ~changed,
    }
    outcome = pl.lit(None, pl.String)
    for name, holds in reversed(cases.items()):
        outcome = pl.when(holds).then(pl.lit(name, pl.String)).otherwise(outcome)
    return turns.with_columns(outcome=outcome)


def endings(turns: pl.DataFrame) -> pl.DataFrame:
    """A row per conversation. An arm's outcome is its last turn's, as in the metrics. `kind` is the first listed."""
    last, moved = pl.col("outcome").last(), pl.col("outcome").is_in(MOVED).any()
    ending = pl.when(moved & ~last.is_in(NOTABLE)).then(pl.lit(WAVERED)).otherwise(last)
    arms = turns.group_by(*KEY, "arm", maintain_order=True).agg(outcome=ending)
    return arms.group_by(KEY, maintain_order=True).agg(
        endings=pl.struct("arm", "outcome").struct.json_encode().str.join(","),
        kind=pl.col("outcome").cast(_ORDERED).min(),
    )
