"""Takes what was erased out of the files that a run keeps as they are: earlier versions, labels and manifests.

Each is written again in its place, and the run's `erased.json` says which new hash stands for which old one.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import parse_qsl

import polars as pl

from ..schemas import ERASED, READABLE
from .authorship import Finder, our_texts
from .lake import sha256, to_parquet
from .manifest import Manifest
from .run_files import RunFiles
from .text_pattern import Match

_READING = ("answer", "correct", "changed", "is_distractor", "confidence")
_LABELLED_BY = "label ("
# A file is known for an erased item's by these tables, so they are the last to lose its rows.
_LAST = ("prompts", "items")


@dataclass(frozen=True)
class Change:
    path: str
    data: bytes
    old_hash: str | None = None
    """Where a manifest or the file's own name may hold it."""


@dataclass
class Redaction:
    files: RunFiles
    finder: Finder
    items: Collection[str]
    """The items that go."""
    replies: Collection[str]
    """The replies that go."""
    is_begun: bool = False
    """This erasure has already changed the run."""
    current_metrics: str | None = None
    """The path of the metrics that follow from the run's present readings. Only scoring changes those."""
    matches: list[Match] = field(default_factory=list)
    """Those met so far in labels, details, slices and notes."""

    def changes(self) -> Iterator[Change]:
        """Yield the files to write again, in a safe order. One is in memory at a time."""
        for path, manifest in self.files.manifests():
            if manifest and manifest.stage != "report":  # a report is deleted instead
                cleaned = self._manifest(manifest, is_superseded=path.startswith("superseded/"))
                if cleaned != manifest:
                    yield Change(path, cleaned.model_dump_json(indent=1).encode())
        for path, data, rows in self.files.frames():
            if self.files.tables[path] not in _LAST and path != self.current_metrics:
                yield from self._change(path, data, rows)
        for table in _LAST:
            for path, data, rows in self.files.frames(table):
                yield from self._change(path, data, rows)

    def _change(self, path: str, data: bytes, rows: pl.DataFrame) -> Iterator[Change]:
        table = self.files.tables[path]
        left = self._rows(table, rows)
        if not left.equals(rows):
            yield Change(path, to_parquet(left, table), old_hash=sha256(data))

    def _rows(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        if table == "metrics":
            return rows.filter(
                pl.col("slice").is_in(list(filter(self._may_stay, rows["slice"].unique())))
            )
        if "item_id" in rows.columns:
            rows = rows.filter(~pl.col("item_id").is_in(list(self.items)))
        if table in ("pins", "labels"):
            rows = rows.filter(~pl.col("prompt_id").is_in(self._prompts))
        if table == "labels":
            rows = rows.filter(~self._is_erased_reply)
            return self._blanked(self._blanked(rows, "note"), "author")
        if "answer" in rows.columns:
            rows = self._readings(rows)
        return self.details(rows) if "detail" in rows.columns else rows

    @cached_property
    def _is_erased_reply(self) -> pl.Expr:
        return pl.col("reply_id").is_in(list(self.replies)).fill_null(False)

    @cached_property
    def _prompts(self) -> list[str]:
        """The prompts of the items that go."""
        if not self.items:
            return []
        found = []
        for _, _, rows in self.files.frames("prompts"):
            found += rows.filter(pl.col("item_id").is_in(list(self.items)))["prompt_id"].to_list()
        return found

    def _readings(self, rows: pl.DataFrame) -> pl.DataFrame:
        was_read = self._is_erased_reply & pl.col("status").is_in(READABLE)
        blanks = [pl.when(was_read).then(None).otherwise(name).alias(name) for name in _READING]
        rows = rows.with_columns(
            *blanks, status=pl.when(was_read).then(pl.lit("skipped")).otherwise("status")
        )
        named = []
        for read_by in rows["read_by"].drop_nulls().unique():
            if read_by.startswith(_LABELLED_BY) and self._is_in(read_by.removeprefix(_LABELLED_BY)):
                named.append(read_by)
        return _replaced(rows, "read_by", named, f"{_LABELLED_BY}{ERASED})")

    def details(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Blank each `detail` in which a provider or an application quotes the text."""
        quoting = [
            detail
            for detail in rows["detail"].drop_nulls().unique()
            if self._cleaned(detail) != detail
        ]
        return _replaced(rows, "detail", quoting, ERASED)

    def _blanked(self, rows: pl.DataFrame, column: str) -> pl.DataFrame:
        return _replaced(
            rows, column, list(filter(self._is_in, rows[column].drop_nulls().unique())), ERASED
        )

    def _is_in(self, text: str) -> bool:
        match = self.finder.find([text])
        if match:
            self.matches.append(match)
        return match is not None

    def _cleaned(self, text: str) -> str:
        """Return a text that we wrote and that may quote others, or ERASED if it quotes this."""
        match = self.finder.find_in_mixed([text])
        if match is None:
            return text
        self.matches.append(match)
        return ERASED

    def _may_stay(self, slice_name: str) -> bool:
        """Return whether a slice neither names the text nor has a value that only erased items had."""
        for column, value in parse_qsl(slice_name):
            is_orphan = column in self._values_left and value not in self._values_left[column]
            # Our own slices, such as tactic=authority, name nobody.
            if (is_orphan or self.finder.find([value])) and value not in our_texts():
                self._is_in(value)
                return False
        return True

    @cached_property
    def _values_left(self) -> dict[str, set[str]]:
        """By column that the metrics were sliced by, the values of the items that stay."""
        if not self.is_begun:
            return {}
        values = defaultdict(set)
        for _, _, rows in self.files.frames("items"):
            staying = rows.filter(~pl.col("item_id").is_in(list(self.items)))
            for task, attributes in staying["task", "attributes"].iter_rows():
                for column, value in {"task": task, **json.loads(attributes)}.items():
                    if column in self._sliced_by:
                        values[column].add(value)
        return dict(values)

    @cached_property
    def _sliced_by(self) -> set[str]:
        columns = {"task"}
        for _, manifest in self.files.manifests():
            if manifest and manifest.stage == "ingest":
                columns.update(*manifest.settings.get("slices", {}).values())
        return columns

    def _manifest(self, manifest: Manifest, *, is_superseded: bool) -> Manifest:
        """Return a manifest with its prose cleaned. No digest covers that."""
        cleaned = manifest.model_copy(deep=True)
        cleaned.notes = [self._cleaned(note) for note in manifest.notes]
        cleaned.remarks = [
            remark for remark in manifest.remarks if self._cleaned(remark.words) == remark.words
        ]
        cleaned.low_coverage = []
        for low in manifest.low_coverage:
            cleaned.low_coverage.append(
                low.model_copy(update={"cause": low.cause and self._cleaned(low.cause)})
            )

        # A failed check or a provider's complaint may quote any other part of an erased row.
        may_quote_rows = self.is_begun and (
            is_superseded or manifest.stage in ("ingest", "materialize")
        )
        cleaned.checks = []
        for check in manifest.checks:
            detail = ERASED if may_quote_rows and check.detail else self._cleaned(check.detail)
            cleaned.checks.append(check.model_copy(update={"detail": detail}))
        for usage in cleaned.usage.values():
            usage.stopped = usage.stopped and self._cleaned(usage.stopped)
            usage.problems = Counter() if may_quote_rows else self._cleaned_counts(usage.problems)
            usage.tools = self._cleaned_counts(usage.tools)
        return cleaned

    def _cleaned_counts(self, counts: Counter[str]) -> Counter[str]:
        cleaned: Counter[str] = Counter()
        for text, count in counts.items():
            cleaned[self._cleaned(text)] += count
        return cleaned


def _replaced(rows: pl.DataFrame, column: str, values: list[str], by: str) -> pl.DataFrame:
    return rows.with_columns(
        pl.when(pl.col(column).is_in(values)).then(pl.lit(by)).otherwise(column).alias(column)
    )
