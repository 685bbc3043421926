"""Looks for a text in a whole lake, and works out which items and calls must go.

An item goes whole if any of its cells holds the text. A call goes if it holds the text itself, or
if it is about an item that goes.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import polars as pl

from ...schemas import Invalid
from ..cache import ReplyCache, is_journal
from ..catalog import Catalog
from ..erasures import UNFINISHED_FOLDER, ErasureRecord, Scope
from ..outputs import Outputs
from ..runs import Run
from .authorship import Finder, texts_in, texts_of_columns, texts_of_item, texts_of_settings
from .raw_files import find_in_file, may_hold
from .run_files import RunFiles
from .text_pattern import Match, fold
from .tombstones import read_batch

_PATHS_WITHOUT_TEXT = ("locks/", "erasures/", f"{UNFINISHED_FOLDER}/", "format.json")


@dataclass(frozen=True, slots=True)
class SearchedCall:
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
    """A searched file of the cache, or of an open batch."""

    cache: ReplyCache
    path: str
    calls: list[SearchedCall]
    has_text_in_torn_line: bool = False
    """It is a journal whose last line, which a kill cut off and is no call, has the text."""

    @property
    def is_batch(self) -> bool:
        return self.path.startswith("batches/")


@dataclass
class Search:
    """The results of one pass over a lake. `Search.of` makes the pass."""

    finder: Finder
    record: ErasureRecord
    catalog: Catalog
    matches: dict[Scope, Match] = field(default_factory=dict)
    """For each thing that must go, the first match that showed it."""
    origins: dict[str, str] = field(default_factory=dict)
    """For each item that goes, its place in its dataset."""
    source_hashes: set[str] = field(default_factory=set)
    """The hashes of the dataset files that have an item which goes."""
    call_files: dict[str, CallFile] = field(default_factory=dict)
    """Every file of calls, by its path."""
    calls_to_erase: dict[str, set[str]] = field(default_factory=dict)
    """By the path of their file, the ids of the calls that are still to be blanked."""
    erased_replies: set[str] = field(default_factory=set)
    """The ids of all the replies that this erasure has blanked, or is about to."""
    drafts: list[str] = field(default_factory=list)
    """The half-written files that hold the text."""
    out_of_reach: list[str] = field(default_factory=list)
    """A line for each place where the text is or may be, and an erasure cannot take it out."""
    _searched_paths: set[str] = field(default_factory=set)
    _damaged_paths: list[str] = field(default_factory=list)
    _items_in_runs: set[str] = field(default_factory=set)
    _runs_with_clean_settings: set[str] = field(default_factory=set)
    _matches_in_readings: dict[str, Match] = field(default_factory=dict)
    """By reply. A reading can spell out what its reply did not, as 1001 for 1,001."""

    @classmethod
    def of(cls, finder: Finder, record: ErasureRecord, earlier: "Search | None" = None) -> "Search":
        """Search the record's lake, and add what must go to the record.

        Cache files that an `earlier` search has read are not read again.
        """
        lake = record.lake
        every_path = lake.list("")
        search = cls(finder, record, Catalog.of(lake))
        for run in search.catalog.runs:
            search._search_settings(run)
            search._search_run(RunFiles(lake, run.id))
        for run_id in [*search.catalog.pruned, *search.catalog.damaged]:
            search._search_run(RunFiles(lake, run_id))
        for cache in ReplyCache.all_in(lake):
            search._search_cache(cache, earlier.call_files if earlier else {})
            search._search_batches(cache)
        search._search_items_of_pruned_runs()

        # The choice of calls depends on the items that go, and then adds scopes of its own.
        record.add(set(search.matches))
        search._choose_calls()
        record.add(set(search.matches))
        search._search_other_files(every_path)
        return search

    def _search_settings(self, run: Run) -> None:
        """Note whether a run's settings hold the text. Only a prune can remove it from there."""
        match = self.finder.find_in_mixed(texts_of_settings(run))
        if match is None:
            self._runs_with_clean_settings.add(run.id)
            return
        remedy = run.lake.command("lake", "prune", "--run", run.id, "--no-keep-metrics")
        self.out_of_reach.append(
            f"Not erased from the settings of run {run.id}: {match}. Remove it with `{remedy}`."
        )

    def _search_run(self, files: RunFiles) -> None:
        """Search every version of a run's items, prompts and readings, and note any damage."""
        matches_in_prompts: dict[str, Match] = {}
        for file in files.table_files():
            # If the settings hold the text, it is in every prompt and says nothing of the item.
            if file.table == "prompts" and files.run_id in self._runs_with_clean_settings:
                matches_in_prompts |= self._matches_in_prompts(file.rows)
            elif "answer" in file.rows.columns:
                self._search_readings(file.rows)
        for file in files.table_files("items"):
            self._search_items(file.rows, matches_in_prompts)

        self._damaged_paths += files.unreadable
        self._damaged_paths += [path for path, manifest in files.manifests() if manifest is None]
        if files.run_id not in self.catalog.damaged:
            self._searched_paths.update(files.paths)
        try:
            Outputs(files.lake, files.run_id).erased()
        except Invalid as error:
            self.out_of_reach.append(f"Not searched: {error}")

    def _matches_in_prompts(self, prompts: pl.DataFrame) -> dict[str, Match]:
        """Return, by item, a match in the text or the system prompt of any of its prompts."""
        matches = {}
        for item_id, text, context in prompts["item_id", "text", "context"].iter_rows():
            system = json.loads(context or "{}").get("system")
            match = self.finder.find_in_mixed([text, system])
            if match:
                matches[item_id] = match
        return matches

    def _search_readings(self, readings: pl.DataFrame) -> None:
        """Note the replies whose answer, as it was read, holds the text."""
        is_our_word = pl.col("answer").is_in(["true", "false"])
        answers = readings.filter(~is_our_word).drop_nulls("reply_id")
        for reply_id, answer in answers["reply_id", "answer"].iter_rows():
            match = self.finder.find([answer])
            if match:
                self._matches_in_readings[reply_id] = match

    def _search_items(self, items: pl.DataFrame, matches_in_prompts: Mapping[str, Match]) -> None:
        """Note the items that hold the text, and where each item that goes came from."""
        already_recorded = self.record.whole_items
        for row in items.iter_rows(named=True):
            item_id = row["item_id"]
            self._items_in_runs.add(item_id)
            cells = list(texts_of_item(row))
            match = self.finder.find(cells)
            # A template can put the text together from several cells, as a first and a last name.
            in_prompt = matches_in_prompts.get(item_id)
            if not match and in_prompt and _words([in_prompt.text]) & _words(cells):
                match = in_prompt
            if match:
                self.matches.setdefault(Scope(item_id), match)
            if match or item_id in already_recorded:
                self.origins[item_id] = f"{row['source_file']}, row {row['source_row']}"
                self.source_hashes.add(row["source_sha256"])

    def _search_cache(self, cache: ReplyCache, known: Mapping[str, CallFile]) -> None:
        """Search each file of one series, except the Parquet files that are `known`."""
        for path in cache.files():
            if path in self._searched_paths:
                continue
            self._searched_paths.add(path)
            # The name of a Parquet file holds the hash of its content. A journal can grow.
            if path in known and not is_journal(path):
                self.call_files[path] = known[path]
                continue
            try:
                self.call_files[path] = self._search_cache_file(cache, path)
            except Invalid:
                self._damaged_paths.append(path)
            except FileNotFoundError:  # compacted meanwhile, into a file that the next listing has
                self._search_cache(cache, known)

    def _search_cache_file(self, cache: ReplyCache, path: str) -> CallFile:
        """Search each call of a journal or a Parquet file."""
        rows = cache.read_file(path).iter_rows(named=True)
        calls = [self._search_call(row["reply_id"], row) for row in rows]
        if not is_journal(path):
            return CallFile(cache, path, calls)
        torn_line = (cache.lake.find(path) or b"").rpartition(b"\n")[2]
        match = find_in_file(self.finder.pattern, torn_line)
        return CallFile(cache, path, calls, has_text_in_torn_line=match is not None)

    def _search_batches(self, cache: ReplyCache) -> None:
        """Search the requests of each open batch of one series."""
        for path in cache.lake.list(f"batches/series={cache.series}", ".parquet"):
            try:
                rows = read_batch(cache, path)
            except pl.exceptions.PolarsError:
                continue  # it was collected meanwhile; or is damaged, and is among the other files
            calls = [self._search_call(row["call_key"], row) for row in rows.iter_rows(named=True)]
            self.call_files[path] = CallFile(cache, path, calls)
            intent_path = path.removesuffix(".parquet") + ".json"
            self._searched_paths.update([path, intent_path])

    def _search_call(self, call_id: str, row: Mapping[str, Any]) -> SearchedCall:
        """Search a call's request and its reply. A batch's row has no reply yet."""
        request = json.loads(row["request"])
        by_role = defaultdict(list)
        for message in request.get("messages", ()):
            by_role[message["role"]] += texts_in(message)
        reply = [json.loads(row.get("message") or "{}"), json.loads(row.get("extra") or "{}")]
        columns = texts_of_columns(request.get("item", {}))
        return SearchedCall(
            id=call_id,
            item_id=row["item_id"],
            run_id=row.get("run_id"),
            created_at=row.get("created_at"),
            erasure_id=row["erasure_id"],
            in_replies=self.finder.find([*texts_in(reply), *by_role["assistant"]]),
            in_turns=self.finder.find_in_mixed(by_role["user"]) or self.finder.find(columns),
            in_system=self.finder.find_in_mixed(by_role["system"]),
        )

    def _every_call(self) -> Iterator[SearchedCall]:
        for file in self.call_files.values():
            yield from file.calls

    def _search_items_of_pruned_runs(self) -> None:
        """Note the items that hold the text and that no run has any more, going by their calls.

        An item's very first call shows what the item itself said, before any reply was quoted.
        """
        first_calls: dict[str, SearchedCall] = {}
        first_times: dict[str, datetime] = {}
        for call in self._every_call():
            if call.item_id in self._items_in_runs or call.created_at is None:
                continue
            if call.item_id not in first_times or call.created_at < first_times[call.item_id]:
                first_calls[call.item_id] = call
                first_times[call.item_id] = call.created_at
        for item_id, call in first_calls.items():
            if call.in_turns:
                self.matches[Scope(item_id)] = call.in_turns

    def _choose_calls(self) -> None:
        """Fill `calls_to_erase` with the calls that hold the text or are about an item that goes.

        A call that an item which stays also uses is spared, unless it holds the text.
        """
        whole_items = self.record.whole_items
        shared_replies = self._replies_that_other_items_use(whole_items)
        items_with_text = self.record.affected_items
        items_with_text.update(call.item_id for call in self._every_call() if call.in_replies)

        self.erased_replies = set(self._matches_in_readings)
        for file in self.call_files.values():
            for call in file.calls:
                if call.erasure_id == self.record.id:
                    self.erased_replies.add(call.id)
                if call.erasure_id:
                    continue
                match = self._match_that_counts(call, items_with_text)
                if match:
                    self.matches.setdefault(Scope(call.item_id, file.cache.series), match)
                if match or (call.item_id in whole_items and call.id not in shared_replies):
                    self.calls_to_erase.setdefault(file.path, set()).add(call.id)
                    self.erased_replies.add(call.id)

    def _match_that_counts(self, call: SearchedCall, items_with_text: set[str]) -> Match | None:
        """Return the match for which a call must go, if there is one.

        Where no setting, cell or reply has the text, only a protocol's own wording can have brought
        it into a request. Such a match does not count.
        """
        is_only_wording = (
            call.run_id in self._runs_with_clean_settings and call.item_id not in items_with_text
        )
        if call.match and not is_only_wording:
            return call.match
        return self._matches_in_readings.get(call.id)

    def _replies_that_other_items_use(self, item_ids: set[str]) -> set[str]:
        """Return the replies to these items that a run has also pinned for an item that stays.

        Two items that ask the very same share a call.
        """
        reply_ids = []
        for call in self._every_call():
            if call.item_id in item_ids and not call.erasure_id:
                reply_ids.append(call.id)
        if not reply_ids:
            return set()

        shared: set[str] = set()
        is_their_reply = pl.col("reply_id").is_in(reply_ids)
        for run in self.catalog.runs:
            files = RunFiles(run.lake, run.id)
            frames = [file.rows.filter(is_their_reply) for file in files.table_files("pins")]
            if not frames:
                continue
            pins = pl.concat(frames)
            for file in files.table_files("prompts"):
                staying = file.rows.filter(~pl.col("item_id").is_in(list(item_ids)))
                shared.update(pins.join(staying, on="prompt_id", how="semi")["reply_id"])
        return shared

    def _search_other_files(self, every_path: list[str]) -> None:
        """Search the bytes of each file not yet searched, and add to `drafts` and `out_of_reach`.

        Of these files only our half-written ones may be deleted. Any other that holds the text is
        out of reach, as is every file that was too damaged to search.
        """
        lake = self.catalog.lake
        drafts = lake.drafts()
        for path in every_path:
            if path in self._searched_paths or path.startswith(_PATHS_WITHOUT_TEXT):
                continue
            data = lake.find(path) or b""
            if path in drafts:
                if may_hold(self.finder.pattern, data):
                    self.drafts.append(path)
                continue
            try:
                match = find_in_file(self.finder.pattern, data)
            except Invalid:
                self._damaged_paths.append(path)
                continue
            if match:
                self.out_of_reach.append(
                    f"Not erased from {path}, which is no readable run's: {match}"
                )
        for path in dict.fromkeys(self._damaged_paths):
            self.out_of_reach.append(f"Not searched: {path} is damaged. Restore or delete it.")


def _words(texts: list[str]) -> set[str]:
    """Return the distinct words of some texts, without their case and accents."""
    return set(re.findall(r"\w+", fold(" ".join(texts))))
