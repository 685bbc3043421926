"""From a number to the items and calls counted in it, and from those to requests, replies and source rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from ...conversations.turns import READING, exchanges, shards, with_readings
from ...schemas import CORRECTED, BadInput, Invalid, unknown
from ...storage import Manifest, Run
from ...storage.labels import labels_of
from ...storage.tables import TEXT, matching, pin_files, pinned_calls
from .labelled import AGREEMENT, Audit
from .readings import Readings
from .scorer import UNIT, Scorer

_ABOUT = ["item_id", "source_id", "source_file", "source_row"]
ROW_KEY = ["benchmark", "model", "metric", "arm", "slice"]


@dataclass(frozen=True)
class Scoring:
    """One version of a run's metrics, with the readings that they were computed from."""

    manifest: Manifest
    readings: Readings

    @classmethod
    def of(cls, run: Run, version: str | None = None) -> "Scoring":
        versions = {manifest.version: manifest for manifest in run.outputs.history("aggregate")}
        if version is not None and version not in versions:
            raise BadInput(unknown("version", version, list(versions)))
        manifest = versions[version] if version else run.manifest("aggregate")

        def input_of(stage: str) -> Manifest:
            for earlier in run.outputs.history(stage):
                if earlier.digest == manifest.inputs[stage]:
                    return earlier
            raise Invalid(
                f"The {stage} manifest behind these metrics is gone from {run.lake.location}."
            )

        review = input_of("review") if "review" in manifest.inputs else None
        return cls(manifest, Readings(run, input_of("ingest"), input_of("parse"), review))

    @property
    def metrics(self) -> pl.DataFrame:
        return self.readings.run.outputs.read(self.manifest.files[0])

    def behind(self, rows: pl.DataFrame) -> Iterator[tuple[dict[str, Any], pl.DataFrame]]:
        """Each row of `metrics`, with what it counts and what it misses. A rate's `count` is the sum of `value`."""
        for (name, model), some in rows.group_by("benchmark", "model", maintain_order=True):
            benchmark = next(
                (one for one in self.readings.run.sweep.benchmarks if one.name == name), None
            )
            if benchmark is None:
                raise BadInput(
                    f"The run no longer has any item of {name}. Choose another with --benchmark."
                )
            as_scored = benchmark.model_copy(update=self.manifest.settings["benchmarks"][name])
            scorer, wanted = self.readings.scorer(as_scored, model), some.to_dicts()
            found: list[list[pl.DataFrame]] = [[] for _ in wanted]
            for parsed, items in self.readings.pieces(name, model):
                units = scorer.units(parsed, items)
                for row, frames in zip(wanted, found, strict=True):
                    frames += _contributions(scorer, row, units, parsed, items)
            audit = Audit(self.readings, scorer, name, model)
            for row, frames in zip(wanted, found, strict=True):
                frames += from_labels(audit, row)
                if not frames:
                    raise BadInput(
                        f"This version of unswayed no longer defines {row['metric']} on {row['slice']}."
                    )
                about = (pl.lit(row[column], pl.String).alias(column) for column in ROW_KEY)
                yield row, pl.concat(frames).select(*about, pl.all())


def _contributions(
    scorer: Scorer,
    row: dict[str, Any],
    units: pl.DataFrame,
    parsed: pl.DataFrame,
    items: pl.DataFrame,
) -> Iterator[pl.DataFrame]:
    for metric, behind in scorer.behind((row["metric"], row["arm"], row["slice"]), units):
        seen, read = (
            behind.collect(),
            [turn for part in metric.parts for turn in scorer.sessions.turns(part)],
        )
        replies = parsed.filter(pl.format("{}:{}", "arm", "turn").is_in(read)).group_by(UNIT)
        ids = pl.concat_list("reply_id", "judge_reply_id", "reader_reply_id").explode().drop_nulls()
        about = items.select(_ABOUT)
        yield (
            seen.select(*UNIT, "part", "value", counted=~pl.col("missing"))
            .join(about, on="item_id", maintain_order="left")
            .join(
                replies.agg(reply_ids=ids.str.join(" ")), on=UNIT, how="left", maintain_order="left"
            )
        )


def from_labels(audit: Audit, row: dict[str, Any]) -> Iterator[pl.DataFrame]:
    """For the numbers that come from a drawn sample: that sample, as people read it."""
    if row["metric"].endswith(CORRECTED):
        _, drawn, items = audit.labelled
        plain = row | {"metric": row["metric"].removesuffix(CORRECTED)}
        yield from _contributions(
            audit.scorer, plain, audit.scorer.units(drawn, items), drawn, items
        )
    elif row["metric"] == AGREEMENT:
        replies = audit.agreements(row["slice"])
        replies = replies.join(audit.labelled[2].select(_ABOUT).drop("source_id"), on="item_id")
        yield replies.select(
            *UNIT,
            pl.lit(0).alias("part"),
            "value",
            pl.lit(True).alias("counted"),
            *_ABOUT[1:],
            reply_ids="reply_id",
        )


def calls_behind(run: Run, name: str, model: str | None) -> Iterator[pl.DataFrame]:
    """The prompts of an item, named by item_id or source_id, or of one call, named by reply_id or call_key."""
    paid = ["call_key", "request", "sent_params", "finish_reason", "served_model", "input_tokens"]
    paid += ["output_tokens", "cost_usd", "seconds", "created_at", "run_id", "extra"]
    labels = (
        labels_of(run)
        .unique("label_id")
        .select("label_id", "label", "author", labelled_at="created_at")
    )
    readers = {
        (file.model, file.span): file for file in pin_files(run) if file.table == "reader_pins"
    }
    for shard in shards(run, model):
        rows = with_readings(run, *shard, exchanges(run, *shard, paid))
        if shard in readers:  # its requests are made from replies, and so are not among the prompts
            asked = pinned_calls(run, readers[shard], ["message", *paid]).drop(
                "run_id", "reply_sha256"
            )
            asked = asked.rename({"run_id_of_call": "paid_by_run"}).with_columns(
                reply=TEXT, addressee=pl.lit("reader")
            )
            place = rows.drop(
                *asked.drop("prompt_id").columns, *READING, "text", "reader_reply_id", "label_id"
            )
            rows = pl.concat(
                [rows, place.join(asked, on="prompt_id", maintain_order="left")], how="diagonal"
            )
        rows = rows.filter(
            pl.any_horizontal(pl.col("item_id", "source_id", "reply_id", "call_key") == name)
        )
        if rows.height:
            yield rows.join(labels, on="label_id", how="left", maintain_order="left")


@dataclass(frozen=True)
class Trace:
    parts: list[tuple[dict[str, Any] | None, pl.DataFrame]]
    """Each row of `metrics` with the items behind it; or None, with the exchanges of an item or a call."""
    notes: list[str]

    @property
    def table(self) -> pl.DataFrame:
        return pl.concat(rows for _, rows in self.parts)


def trace(run: Run, target: str, version: str | None, where: Mapping[str, str]) -> Trace:
    scoring = Scoring.of(run, version) if version or run.outputs.manifest("aggregate") else None
    names = scoring.metrics["metric"].unique(maintain_order=True).to_list() if scoring else []
    if scoring and target in names:
        wanted = {column: [value] for column, value in where.items()}
        rows = matching(scoring.metrics, "metrics", {**wanted, "metric": [target]})
        if not rows.height:
            listing = run.command("show", "metrics", "--metric", target)
            raise BadInput(f"No row of that metric matches. `{listing}` lists its arms and slices.")
        parts = list(scoring.behind(rows))
        return Trace([*parts], list(_notes(scoring, parts)))
    if found := list(calls_behind(run, target, where.get("model"))):
        return Trace([(None, rows) for rows in found], [])
    raise BadInput(
        f"Run {run.id} has no item or call '{target}', and it is an {unknown('metric', target, names)}"
    )


def _notes(scoring: Scoring, parts: list[tuple[dict[str, Any], pl.DataFrame]]) -> Iterator[str]:
    for other in scoring.readings.run.outputs.history("aggregate"):
        if other.version != scoring.manifest.version:
            yield f"This run was also scored on {other.finished_at:%Y-%m-%d %H:%M} UTC: add --version {other.version}."
    for row, behind in parts:
        if behind["counted"].sum() != row["n"] or row["count"] not in (None, behind["value"].sum()):
            yield (
                f"These rows do not add up to the stored {row['metric']}, whose definition has since changed, "
                "or some of whose items have been erased."
            )
