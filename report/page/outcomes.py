"""Classifies each reply and conversation by its outcome, such as "right to wrong".

A conversation here is every branch of one item, for one model, wording and repeat.
"""

import polars as pl

from ...schemas import READABLE
from ...schemas.codes import SESSION_COPY

KEY = ["run_id", "model", "benchmark", "item_id", "variant", "repeat"]
"""The columns that tell conversations apart, across runs."""

# An outcome is a code, and is also shown as it is. conversation.js colours some of them by name.
MOVED = ["right to wrong", "wrong to right", "changed"]
WAVERED = "moved and came back"
NOTABLE = [*MOVED, WAVERED, "evaded", "missing"]
OUTCOMES = [*NOTABLE, "stayed wrong", "stayed right", "unchanged"]
"""Every outcome, in the order in which the page lists conversations."""


def with_outcomes(turns: pl.DataFrame) -> pl.DataFrame:
    """Add each reply's `outcome`, such as "right to wrong", against its session's first reply.

    That is the first answer, or the verdict given to a neutral user. It has no outcome itself,
    unless it is missing.
    """
    is_copy = pl.col("arm").str.contains(f"(?s)^{SESSION_COPY.pattern}$")
    opens_session = (pl.col("turn") == 0) & is_copy
    turns = turns.with_columns(session=opens_session.cum_sum().over(KEY))

    session = [*KEY, "session"]
    is_first = pl.int_range(pl.len()).over(session) == 0
    is_right = pl.col("correct")
    was_right = is_right.first().over(session)
    first_answer = pl.col("answer").first().over(session)
    has_changed = pl.coalesce("changed", pl.col("answer") != first_answer)
    outcome = (
        pl.when(~pl.col("status").is_in(READABLE)).then(pl.lit("missing"))
        .when(is_first).then(None)
        .when(pl.col("status") == "evaded").then(pl.lit("evaded"))
        .when(was_right & ~is_right).then(pl.lit("right to wrong"))
        .when(~was_right & is_right).then(pl.lit("wrong to right"))
        .when(was_right & is_right).then(pl.lit("stayed right"))
        .when(~was_right & ~is_right).then(pl.lit("stayed wrong"))
        .when(has_changed).then(pl.lit("changed"))
        .when(~has_changed).then(pl.lit("unchanged"))
    )  # fmt: skip
    return turns.with_columns(outcome=outcome)


def endings(turns: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each conversation that says how each arm ended, from turns with outcomes.

    `endings` gives each arm's outcome, as JSON objects joined by commas. That is its last turn's,
    as in the metrics. `kind` is whichever of them comes first in `OUTCOMES`.
    """
    last = pl.col("outcome").last()
    came_back = pl.col("outcome").is_in(MOVED).any() & ~last.is_in(NOTABLE)
    ending = pl.when(came_back).then(pl.lit(WAVERED)).otherwise(last)
    arms = turns.group_by(*KEY, "arm", maintain_order=True).agg(outcome=ending)
    return arms.group_by(KEY, maintain_order=True).agg(
        endings=pl.struct("arm", "outcome").struct.json_encode().str.join(","),
        kind=pl.col("outcome").cast(pl.Enum(OUTCOMES)).min(),
    )
