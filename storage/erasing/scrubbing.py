"""Takes what was erased out of the files that scoring a run again would not rewrite.

Those are its superseded versions, its labels and the prose in its manifests. Each is written again
in its place, and the run's `erased.json` says which new hash stands for which old one.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import parse_qsl

import polars as pl

from ...schemas import ERASED, READABLE
from ...schemas.codes import label_author, read_by_label
from ..lake import sha256, to_parquet
from ..manifest import Manifest
from .authorship import Finder
from .own_wording import our_strings
from .run_files import RunFiles, TableFile
from .text_pattern import Match

_READING_COLUMNS = ("answer", "correct", "changed", "is_distractor", "confidence")
_SCRUBBED_LAST = ("prompts", "items")
"""These tables show which rows of the others are an erased item's, so they lose its rows last."""


@dataclass(frozen=True)
class Rewrite:
    """The new content for one file."""

    path: str
    data: bytes
    old_hash: str | None = None
    """The hash of the old content, if a manifest or the file's own name may hold it."""


@dataclass
class Scrubber:
    """Works out how one run's files must change for one erasure. It writes nothing itself."""

    files: RunFiles
    finder: Finder
    erased_items: Collection[str]
    erased_replies: Collection[str]
    has_changed_run: bool = False
    """Whether this erasure has already changed the run."""
    current_metrics: str | None = None
    """The path of the metrics that follow from the present readings. Only scoring changes those."""
    matches: list[Match] = field(default_factory=list)
    """The matches met so far in labels, details, slices and notes."""

    def rewrites(self) -> Iterator[Rewrite]:
        """Yield the files to write again, in an order that is safe under a kill."""
        for path, manifest in self.files.manifests():
            if manifest is None or manifest.stage == "report":  # a report is deleted instead
                continue
            scrubbed = self._scrub_manifest(manifest, is_superseded=path.startswith("superseded/"))
            if scrubbed != manifest:
                yield Rewrite(path, scrubbed.model_dump_json(indent=1).encode())
        for file in self._table_files_in_order():
            rows = self._scrub_rows(file.table, file.rows)
            if not rows.equals(file.rows):
                yield Rewrite(file.path, to_parquet(rows, file.table), old_hash=sha256(file.data))

    def _table_files_in_order(self) -> Iterator[TableFile]:
        """Yield the Parquet files that may need scrubbing, one at a time."""
        for file in self.files.table_files():
            if file.table not in _SCRUBBED_LAST and file.path != self.current_metrics:
                yield file
        for table in _SCRUBBED_LAST:
            yield from self.files.table_files(table)

    def _scrub_rows(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        """Return a table's rows without the erased items, the erased replies and the text."""
        if table == "metrics":
            staying = [name for name in rows["slice"].unique() if self._slice_may_stay(name)]
            return rows.filter(pl.col("slice").is_in(staying))
        if "item_id" in rows.columns:
            rows = rows.filter(~self._is_erased_item)
        if table in ("pins", "labels"):
            rows = rows.filter(~pl.col("prompt_id").is_in(self._erased_prompts))
        if table == "labels":
            rows = rows.filter(~self._is_erased_reply)
            rows = self._blank_values(rows, "note")
            return self._blank_values(rows, "author")
        if "answer" in rows.columns:
            rows = self._scrub_readings(rows)
        if "detail" in rows.columns:
            rows = self.scrub_details(rows)
        return rows

    @cached_property
    def _is_erased_item(self) -> pl.Expr:
        return pl.col("item_id").is_in(list(self.erased_items))

    @cached_property
    def _is_erased_reply(self) -> pl.Expr:
        return pl.col("reply_id").is_in(list(self.erased_replies)).fill_null(False)

    @cached_property
    def _erased_prompts(self) -> list[str]:
        """The ids of the prompts of the erased items."""
        if not self.erased_items:
            return []
        prompt_ids = []
        for file in self.files.table_files("prompts"):
            prompt_ids += file.rows.filter(self._is_erased_item)["prompt_id"].to_list()
        return prompt_ids

    def _scrub_readings(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Blank the readings of erased replies, and any labeller's name that holds the text."""
        was_read = self._is_erased_reply & pl.col("status").is_in(READABLE)
        blanks = []
        for name in _READING_COLUMNS:
            blanks.append(pl.when(was_read).then(None).otherwise(name).alias(name))
        status = pl.when(was_read).then(pl.lit("skipped")).otherwise("status")
        rows = rows.with_columns(*blanks, status=status)

        naming_the_text = []
        for read_by in rows["read_by"].drop_nulls().unique():
            author = label_author(read_by)
            if author and self._holds_text(author):
                naming_the_text.append(read_by)
        return _replace_values(rows, "read_by", naming_the_text, read_by_label(ERASED))

    def scrub_details(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Blank each `detail` in which a provider or an application quotes the text."""
        details = rows["detail"].drop_nulls().unique()
        quoting = [detail for detail in details if self._quotes_text(detail)]
        return _replace_values(rows, "detail", quoting, ERASED)

    def _blank_values(self, rows: pl.DataFrame, column: str) -> pl.DataFrame:
        """Blank each value that holds the text, in a column that a person filled in."""
        values = rows[column].drop_nulls().unique()
        holding = [value for value in values if self._holds_text(value)]
        return _replace_values(rows, column, holding, ERASED)

    def _slice_may_stay(self, slice_name: str) -> bool:
        """Return whether a slice neither names the text, nor had only erased items."""
        for column, value in parse_qsl(slice_name):
            values_left = self._slice_values_left.get(column)
            is_emptied = values_left is not None and value not in values_left
            # Our own slices, such as tactic=authority, name nobody.
            if (is_emptied or self.finder.find([value])) and value not in our_strings():
                self._note(self.finder.find([value]))
                return False
        return True

    @cached_property
    def _slice_values_left(self) -> dict[str, set[str]]:
        """For each column that the metrics were sliced by, the values of the items that stay."""
        if not self.has_changed_run:
            return {}
        values = defaultdict(set)
        for file in self.files.table_files("items"):
            staying = file.rows.filter(~self._is_erased_item)
            for task, attributes in staying["task", "attributes"].iter_rows():
                for column, value in {"task": task, **json.loads(attributes)}.items():
                    if column in self._slice_columns:
                        values[column].add(value)
        return dict(values)

    @cached_property
    def _slice_columns(self) -> set[str]:
        """The items' columns that any version of the run sliced its metrics by."""
        columns = {"task"}
        for _, manifest in self.files.manifests():
            if manifest and manifest.stage == "ingest":
                for slices in manifest.settings.get("slices", {}).values():
                    columns.update(slices)
        return columns

    def _scrub_manifest(self, manifest: Manifest, *, is_superseded: bool) -> Manifest:
        """Return a manifest with the text taken out of its prose, which no digest covers."""
        scrubbed = manifest.model_copy(deep=True)
        scrubbed.notes = [self._scrub_prose(note) for note in manifest.notes]
        scrubbed.remarks = []
        for remark in manifest.remarks:
            if not self._quotes_text(remark.words):
                scrubbed.remarks.append(remark)
        scrubbed.low_coverage = []
        for low in manifest.low_coverage:
            if low.cause:
                low = low.model_copy(update={"cause": self._scrub_prose(low.cause)})
            scrubbed.low_coverage.append(low)

        # A failed check or a provider's complaint may quote any other part of an erased row.
        is_from_before = is_superseded or manifest.stage in ("ingest", "materialize")
        may_quote_erased_rows = self.has_changed_run and is_from_before
        scrubbed.checks = []
        for check in manifest.checks:
            if check.detail and (may_quote_erased_rows or self._quotes_text(check.detail)):
                check = check.model_copy(update={"detail": ERASED})
            scrubbed.checks.append(check)
        for usage in scrubbed.usage.values():
            if usage.stopped:
                usage.stopped = self._scrub_prose(usage.stopped)
            if may_quote_erased_rows:
                usage.problems = Counter()
            else:
                usage.problems = self._scrub_counts(usage.problems)
            usage.tools = self._scrub_counts(usage.tools)
        return scrubbed

    def _scrub_counts(self, counts: Counter[str]) -> Counter[str]:
        """Return counts in which all the keys that quote the text have become one, ERASED."""
        scrubbed: Counter[str] = Counter()
        for prose, count in counts.items():
            scrubbed[self._scrub_prose(prose)] += count
        return scrubbed

    def _scrub_prose(self, prose: str) -> str:
        return ERASED if self._quotes_text(prose) else prose

    def _holds_text(self, value: str) -> bool:
        """Return whether something that a person wrote holds the text, and note the match."""
        return self._note(self.finder.find([value]))

    def _quotes_text(self, prose: str) -> bool:
        """Return whether something that we wrote quotes the text, and note the match."""
        return self._note(self.finder.find_in_mixed([prose]))

    def _note(self, match: Match | None) -> bool:
        """Add a match, if there is one, to `matches`, and return whether there was."""
        if match:
            self.matches.append(match)
        return match is not None


def _replace_values(
    rows: pl.DataFrame, column: str, values: list[str], replacement: str
) -> pl.DataFrame:
    """Return rows in which each of these values of a column has become the replacement."""
    replaced = pl.when(pl.col(column).is_in(values)).then(pl.lit(replacement)).otherwise(column)
    return rows.with_columns(replaced.alias(column))
