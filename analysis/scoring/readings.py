"""A run's readings as its metrics see them, a few shards at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from ...protocols.registry import protocol_of
from ...protocols.templates import field_name
from ...schemas import Benchmark
from ...schemas.tables import FRAMES
from ...storage import Manifest, Run
from ...storage.tables import review_of, reviewed
from .scorer import Scorer

ROWS_AT_ONCE = 150_000


@dataclass(frozen=True)
class Readings:
    """A run's items and parsed replies, as one version of its manifests names them."""

    run: Run
    items: Manifest
    parsed: Manifest
    review: Manifest | None

    @classmethod
    def of(cls, run: Run) -> "Readings":
        return cls(run, run.manifest("ingest"), run.manifest("parse"), review_of(run))

    def pieces(self, benchmark: str, model: str) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Parsed replies with their items, in pieces that each hold whole items."""
        files, read = (
            [file for file in self.parsed.files if file.model == model and file.span],
            self.run.outputs.read,
        )
        step = max(1, ROWS_AT_ONCE // max(file.rows or 1 for file in files))
        for start in range(0, len(files), step):
            some = files[start : start + step]
            parsed = pl.concat(reviewed(self.run, self.review, file) for file in some).filter(
                benchmark=benchmark
            )
            items = pl.concat(read(self.items.file(file.span)) for file in some if file.span)
            if parsed.height:
                yield parsed, items.filter(benchmark=benchmark)

    def audited(self, model: str) -> pl.DataFrame:
        files = (
            [one for one in self.review.files if one.table == "audited" and one.rows]
            if self.review
            else []
        )
        return pl.concat(
            [
                FRAMES["audited"].to_frame(),
                *(self.run.outputs.read(f) for f in files if f.model == model),
            ]
        )

    def scorer(self, benchmark: Benchmark, model: str) -> Scorer:
        parsed, _ = next(self.pieces(benchmark.name, model))
        slices = [field_name(column) for column in benchmark.slices]
        return Scorer(protocol_of(benchmark), parsed, slices, self.run.sweep.seed)

    def units(self, scorer: Scorer, benchmark: str, model: str) -> Iterator[pl.DataFrame]:
        return (scorer.units(parsed, items) for parsed, items in self.pieces(benchmark, model))
