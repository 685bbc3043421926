"""Looks for a text in a whole lake, and says which items and calls hold it."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import polars as pl

from ..schemas import Invalid
from .authorship import Finder, texts_in, texts_of_columns, texts_of_item, texts_of_settings
from .cache import ReplyCache
from .catalog import Catalog
from .copies import find_in_file
from .erasures import UNFINISHED, ErasureRecord, Scope
from .outputs import Outputs
from .run_files import RunFiles
from .runs import Run
from .text_pattern import Match, fold
from .tombstones import read_batch

_TEXTLESS = ("locks/", "erasures/", f"{UNFINISHED}/", "format.json")


@dataclass(frozen=True, slots=True)
class StoredCall:
    """A call in the cache or in an open batch, and where in it the text is."""

    id: str
    """Its reply's id. In a batch, its key."""
    item_id: str
    run_id: str | None
    created_at: datetime | None
    erasure_id: str | None
    in_replies: Match | None
    """In its own reply, or in an earlier one that its request replays."""
    in_turns: Match | None
    """In the user's turns of its request, or in the item's columns."""
    in_system: Match | None

    @property
    def match(self) -> Match | None:
        return self.in_replies or self.in_turns or self.in_system


@dataclass(frozen=True)
class CallFile:
    cache: ReplyCache
    path: str
    calls: list[StoredCall]
    is_torn_on_text: bool = False
    """It is a journal whose last line was cut off by a kill, and so is no call, but holds the text."""

    @property
    def is_batch(self) -> bool:
        return self.path.startswith("batches/")


@dataclass
class Search:
    """One look at a lake. It adds what it finds to the erasure's `record`."""

    finder: Finder
    record: ErasureRecord
    catalog: Catalog
    matches: dict[Scope, Match] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    """By item, its place in its dataset."""
    source_hashes: set[str] = field(default_factory=set)
    """Of the datasets that have an item which goes."""
    call_files: dict[str, CallFile] = field(default_factory=dict)
    calls_to_erase: dict[str, set[str]] = field(default_factory=dict)
    """By the path of their file."""
    erased_replies: set[str] = field(default_factory=set)
    """The ids of all that this erasure has blanked or is about to."""
    drafts: list[str] = field(default_factory=list)
    """Half-written files that hold the text."""
    out_of_reach: list[str] = field(default_factory=list)
    """Where the text is or may be, and an erasure cannot take it out."""
    _seen_paths: set[str] = field(default_factory=set)
    _damaged_paths: list[str] = field(default_factory=list)
    _items_in_runs: set[str] = field(default_factory=set)
    _runs_without_it: set[str] = field(default_factory=set)
    """Those whose settings do not hold the text."""
    _in_readings: dict[str, Match] = field(default_factory=dict)
    """By reply. A reading can spell out what its reply did not, as 1001 for 1,001."""

    @classmethod
    def of(cls, finder: Finder, record: ErasureRecord, earlier: "Search | None" = None) -> "Search":
        """Search the record's lake. Cache files that an `earlier` search has read are not read again."""
        lake = record.lake
        every_path = lake.list("")
        search = cls(finder, record, Catalog.of(lake))
        for run in search.catalog.runs:
            search._in_settings(run)
            search._in_run(RunFiles(lake, run.id))
        for run_id in [*search.catalog.pruned, *search.catalog.damaged]:
            search._in_run(RunFiles(lake, run_id))
        for cache in ReplyCache.every(lake):
            search._read_cache(cache, earlier.call_files if earlier else {})
            search._read_batches(cache)
        search._in_items_without_a_run()
        record.add(set(search.matches))
        search._choose_calls()
        record.add(set(search.matches))
        search._in_other_files(every_path)
        return search

    def _in_settings(self, run: Run) -> None:
        match = self.finder.find_in_mixed(texts_of_settings(run))
        if match is None:
            self._runs_without_it.add(run.id)
            return
        remedy = run.lake.command("lake", "prune", "--run", run.id, "--no-keep-metrics")
        self.out_of_reach.append(
            f"Not erased from the settings of run {run.id}: {match}. Remove it with `{remedy}`."
        )

    def _in_run(self, files: RunFiles) -> None:
        in_prompts: dict[str, Match] = {}
        for path, _, rows in files.frames():
            if files.tables[path] == "prompts" and files.run_id in self._runs_without_it:
                in_prompts |= self._in_prompts(rows)
            elif "answer" in rows.columns:
                self._in_answers(rows)
        for _, _, rows in files.frames("items"):
            self._in_items(rows, in_prompts)

        self._damaged_paths += files.unreadable
        self._damaged_paths += [path for path, manifest in files.manifests() if manifest is None]
        if files.run_id not in self.catalog.damaged:
            self._seen_paths.update(files.paths)
        try:
            Outputs(files.lake, files.run_id).erased()
        except Invalid as error:
            self.out_of_reach.append(f"Not searched: {error}")

    def _in_prompts(self, rows: pl.DataFrame) -> dict[str, Match]:
        found = {}
        for item_id, text, context in rows["item_id", "text", "context"].iter_rows():
            match = self.finder.find_in_mixed([text, json.loads(context or "{}").get("system")])
            if match:
                found[item_id] = match
        return found

    def _in_answers(self, rows: pl.DataFrame) -> None:
        # True and false are our own words for a verdict.
        read = rows.filter(~pl.col("answer").is_in(["true", "false"])).drop_nulls("reply_id")
        for reply_id, answer in read["reply_id", "answer"].iter_rows():
            match = self.finder.find([answer])
            if match:
                self._in_readings[reply_id] = match

    def _in_items(self, rows: pl.DataFrame, in_prompts: Mapping[str, Match]) -> None:
        recorded = self.record.items
        for row in rows.iter_rows(named=True):
            item_id = row["item_id"]
            self._items_in_runs.add(item_id)
            cells = list(texts_of_item(row))
            match = self.finder.find(cells)
            # A template can put the text together from several cells, such as a first and a last name.
            if (
                not match
                and item_id in in_prompts
                and _words([in_prompts[item_id].text]) & _words(cells)
            ):
                match = in_prompts[item_id]
            if match:
                self.matches.setdefault((item_id, None), match)
            if match or item_id in recorded:
                self.origins[item_id] = f"{row['source_file']}, row {row['source_row']}"
                self.source_hashes.add(row["source_sha256"])

    def _read_cache(self, cache: ReplyCache, known: Mapping[str, CallFile]) -> None:
        for path in cache.files():
            if path in self._seen_paths:
                continue
            self._seen_paths.add(path)
            try:
                # The name of a Parquet file holds the hash of its content. A journal can grow.
                is_known = path in known and path.endswith(".parquet")
                self.call_files[path] = known[path] if is_known else self._call_file(cache, path)
            except Invalid:
                self._damaged_paths.append(path)
            except FileNotFoundError:  # compacted meanwhile, into a file that the next listing has
                self._read_cache(cache, known)

    def _call_file(self, cache: ReplyCache, path: str) -> CallFile:
        calls = [
            self._stored_call(row["reply_id"], row)
            for row in cache.read_file(path).iter_rows(named=True)
        ]
        if path.endswith(".parquet"):
            return CallFile(cache, path, calls)
        torn_line = (cache.lake.find(path) or b"").rpartition(b"\n")[2]
        return CallFile(
            cache, path, calls, is_torn_on_text=bool(find_in_file(self.finder.pattern, torn_line))
        )

    def _read_batches(self, cache: ReplyCache) -> None:
        for path in cache.lake.list(f"batches/series={cache.series}", ".parquet"):
            try:
                rows = read_batch(cache, path)
            except (
                pl.exceptions.PolarsError
            ):  # collected meanwhile; or damaged, and then among the other files
                continue
            calls = [self._stored_call(row["call_key"], row) for row in rows.iter_rows(named=True)]
            self.call_files[path] = CallFile(cache, path, calls)
            self._seen_paths |= {path, path.removesuffix(".parquet") + ".json"}

    def _stored_call(self, call_id: str, row: Mapping[str, Any]) -> StoredCall:
        request = json.loads(row["request"])
        by_role = defaultdict(list)
        for message in request.get("messages", ()):
            by_role[message["role"]] += texts_in(message)
        reply = [json.loads(row.get("message") or "{}"), json.loads(row.get("extra") or "{}")]
        columns = texts_of_columns(request.get("item", {}))
        return StoredCall(
            id=call_id,
            item_id=row["item_id"],
            run_id=row.get("run_id"),
            created_at=row.get("created_at"),
            erasure_id=row["erasure_id"],
            in_replies=self.finder.find([*texts_in(reply), *by_role["assistant"]]),
            in_turns=self.finder.find_in_mixed(by_role["user"]) or self.finder.find(columns),
            in_system=self.finder.find_in_mixed(by_role["system"]),
        )

    def _every_call(self) -> Iterator[tuple[CallFile, StoredCall]]:
        for file in self.call_files.values():
            for call in file.calls:
                yield file, call

    def _in_items_without_a_run(self) -> None:
        """An item's runs may have been pruned. Its very first call still shows what the item itself said."""
        first: dict[str, tuple[datetime, StoredCall]] = {}
        for _, call in self._every_call():
            if call.item_id in self._items_in_runs or call.created_at is None:
                continue
            if call.item_id not in first or call.created_at < first[call.item_id][0]:
                first[call.item_id] = (call.created_at, call)
        for item_id, (_, call) in first.items():
            if call.in_turns:
                self.matches[item_id, None] = call.in_turns

    def _choose_calls(self) -> None:
        """Choose the calls that hold the text, and all others of the items that go."""
        whole = self.record.items
        shared = self._replies_that_other_items_use(whole)
        with_text = {item for item, _ in self.record.scopes}
        with_text |= {call.item_id for _, call in self._every_call() if call.in_replies}

        self.erased_replies = set(self._in_readings)
        for file, call in self._every_call():
            if call.erasure_id == self.record.id:
                self.erased_replies.add(call.id)
            if call.erasure_id:
                continue
            match = call.match or self._in_readings.get(call.id)
            # Where no setting, cell or reply has the text, only a protocol's own wording can have brought it in.
            if (
                call.match
                and call.run_id in self._runs_without_it
                and call.item_id not in with_text
            ):
                match = self._in_readings.get(call.id)
            if match:
                self.matches.setdefault((call.item_id, file.cache.series), match)
            if match or (call.item_id in whole and call.id not in shared):
                self.calls_to_erase.setdefault(file.path, set()).add(call.id)
                self.erased_replies.add(call.id)

    def _replies_that_other_items_use(self, items: set[str]) -> set[str]:
        """Return these items' replies that another item has used, as two that ask the same share a call."""
        replies = [
            call.id
            for _, call in self._every_call()
            if call.item_id in items and not call.erasure_id
        ]
        if not replies:
            return set()
        shared: set[str] = set()
        for run in self.catalog.runs:
            files = RunFiles(run.lake, run.id)
            pins = [
                rows.filter(pl.col("reply_id").is_in(replies))
                for _, _, rows in files.frames("pins")
            ]
            if not pins:
                continue
            for _, _, prompts in files.frames("prompts"):
                staying = prompts.filter(~pl.col("item_id").is_in(list(items)))
                shared.update(pl.concat(pins).join(staying, on="prompt_id", how="semi")["reply_id"])
        return shared

    def _in_other_files(self, every_path: list[str]) -> None:
        drafts = self.catalog.lake.drafts()
        for path in every_path:
            if path in self._seen_paths or path.startswith(_TEXTLESS):
                continue
            data = self.catalog.lake.find(path) or b""
            try:
                match = find_in_file(self.finder.pattern, data)
            except Invalid:
                (self.drafts if path in drafts else self._damaged_paths).append(path)
                continue
            if match and path in drafts:
                self.drafts.append(path)
            elif match:
                self.out_of_reach.append(
                    f"Not erased from {path}, which is no readable run's: {match}"
                )
        for path in dict.fromkeys(self._damaged_paths):
            self.out_of_reach.append(f"Not searched: {path} is damaged. Restore or delete it.")


def _words(texts: list[str]) -> set[str]:
    return set(re.findall(r"\w+", fold(" ".join(texts))))
