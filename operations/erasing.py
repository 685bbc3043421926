"""Erases whatever holds a text: from the cache, from every run, and from our copies outside the lake.

The ids of what must go are recorded first, and from then on no new run takes those items in. Passes
over the lake are repeated until one finds nothing, so a running sweep cannot outlast the erasure.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from ..runs.stages import run_digest, valid_manifest
from ..runs.writing import write_records
from ..schemas import BadInput, Incomplete, Invalid
from ..storage import Busy, Lake, Run, locked, sha256
from ..storage.authorship import Finder, texts_in
from ..storage.copies import Copies, find_in_file
from ..storage.erasures import ErasureRecord
from ..storage.exclusion import NothingLeft, leave_out_erased
from ..storage.outputs import Outputs
from ..storage.redaction import Redaction
from ..storage.removal import kept_metrics, remove
from ..storage.run_files import RunFiles
from ..storage.search import Search
from ..storage.text_pattern import Match, TextPattern
from ..storage.tombstones import erase_batch_requests, erase_calls
from ..tasks.summary import summarize
from .rescoring import apply_gate_again, score_again

ELSEWHERE = (
    "This searches the lake and this machine's UNSWAYED_HOME. Remove the text yourself from your dataset, from files "
    "that you exported, from backups and older versions of S3 objects, and from a Prefect server of your own."
)
MOST_PASSES = 20
_REPORT_DATA = re.compile(rb'<script type="application/json" id="data">(.*?)</script>', re.DOTALL)


@dataclass(frozen=True)
class _RunWork:
    """What is left to do in one run."""

    has_changes: bool
    matches: list[Match]
    """In its labels, details, slices and notes."""
    deletions: list[str]


class Erasure:
    def __init__(self, lake: Lake, text: str) -> None:
        self._lake = lake
        self._finder = Finder(TextPattern(text))
        self._record = ErasureRecord.of(lake, self._finder.pattern.words)
        self._search = Search.of(self._finder, self._record)
        self._scored: set[str] = set()
        """The runs that were scored since a call was last erased."""
        self._remarks: dict[str, str] = {}
        """By run: what became of it, where that is not simply that it was scored again."""

    def listing(self) -> tuple[list[str], list[str]]:
        """Return the work, with what matched; and notes on what it cannot reach."""
        work = list(self._scopes_in_words())
        runs = reports = 0
        for run_id in self._run_ids():
            todo = self._work_in(run_id)
            runs += todo.has_changes
            reports += sum(path.endswith(".html") for path in todo.deletions)
            for match in dict.fromkeys(todo.matches):
                work.append(f"Erase a label's note, an error or a slice of run {run_id}: {match}")
        work += self._copies().listing()
        out_of_reach = self._out_of_reach()
        if work or out_of_reach or self._record.is_begun or self._has_work():
            calls = sum(map(len, self._search.calls_to_erase.values()))
            work.append(
                f"In all: {calls:,} replies to erase. Runs to update: {runs:,}. Reports to delete: {reports:,}."
            )
        return work, [*out_of_reach, ELSEWHERE]

    def _scopes_in_words(self) -> Iterator[str]:
        search = self._search
        calls: Counter[tuple[str, str]] = Counter()
        for path, call_ids in search.calls_to_erase.items():
            file = search.call_files[path]
            calls.update(
                (call.item_id, file.cache.series) for call in file.calls if call.id in call_ids
            )
        for item, series in sorted(self._record.scopes, key=str):
            match = search.matches.get((item, series), "found before this erasure was cut short")
            if series:
                yield f"Erase {calls[item, series]:,} of the replies about item {item} in {series}: {match}"
            else:
                origin = search.origins.get(item, "of a pruned run")
                yield f"Erase item {item} ({origin}), and every reply to it: {match}"

    def apply(self) -> list[str]:
        self._record = ErasureRecord.of(self._lake, self._finder.pattern.words)
        self._look_again()
        if not self.listing()[0]:
            return ["Nothing holds the text, so nothing was changed."]
        for _ in range(MOST_PASSES):
            self._record.save()
            waited = self._wait_for_running_sweeps()
            self._copies().remove()
            if not waited and not self._has_work():
                break
            if not waited:
                self._erase_calls()
                for run_id in self._run_ids():
                    self._erase_from(run_id)
            self._look_again()
        else:
            raise Incomplete(
                f"The erasure {self._record.id} is not finished, since the text keeps coming back. "
                "Stop the sweeps that write to this lake, then run the same command."
            )

        lines = list(self._conclude_runs())
        out_of_reach = self._out_of_reach()
        if out_of_reach:
            opening = f"The erasure {self._record.id} is not finished. Deal with these, then run the same command."
            raise Incomplete("\n".join([opening, *out_of_reach, *lines]))
        self._record.finish()
        closing = f"Erased. The table `erasures` records it as {self._record.id}. `report` writes a deleted report again."
        return [*lines, closing]

    def _look_again(self) -> None:
        self._search = Search.of(self._finder, self._record, self._search)

    def _run_ids(self) -> list[str]:
        catalog = self._search.catalog
        return [*(run.id for run in catalog.runs), *catalog.pruned]

    def _items(self) -> set[str]:
        """Return the items that go, or lose some of their calls."""
        return {item for item, _ in self._record.scopes}

    def _copies(self) -> Copies:
        return Copies(self._finder, self._record.items, self._search.source_hashes)

    def _out_of_reach(self) -> list[str]:
        lines = list(self._search.out_of_reach)
        for run_id, why in self._search.catalog.damaged.items():
            if _items_among(RunFiles(self._lake, run_id), self._items()):
                lines.append(f"Not erased from run {run_id}: {why}")
        return lines

    def _has_work(self) -> bool:
        search = self._search
        if (
            search.calls_to_erase
            or search.drafts
            or any(file.is_torn_on_text for file in search.call_files.values())
        ):
            return True
        for run_id in self._run_ids():
            todo = self._work_in(run_id)
            if todo.has_changes or todo.deletions:
                return True
        return False

    def _wait_for_running_sweeps(self) -> bool:
        """Wait for those that may have the text in memory. Returns whether there was any."""
        waited = False
        for run in self._search.catalog.runs:
            try:
                with locked(self._lake, run.id, wait=False):
                    continue
            except Busy:
                files = RunFiles(self._lake, run.id)
                if run.outputs.path("ingest") not in files.paths or _items_among(
                    files, self._items()
                ):
                    with locked(self._lake, run.id):
                        waited = True
        return waited

    def _erase_calls(self) -> None:
        if self._search.calls_to_erase:
            self._scored.clear()
        for path in self._search.drafts:
            self._lake.delete(path)
        for path, file in self._search.call_files.items():
            call_ids = self._search.calls_to_erase.get(path, set())
            if file.is_batch and call_ids:
                erase_batch_requests(file.cache, path, call_ids, self._record.id)
            elif call_ids or file.is_torn_on_text:
                erase_calls(file.cache, path, call_ids, self._record.id)

    def _redaction(self, run_id: str) -> Redaction:
        run = Run.load(self._lake, run_id)
        metrics = None
        with suppress(Invalid):  # the search has named the damage
            metrics = run and valid_manifest(run, "aggregate")
        return Redaction(
            RunFiles(self._lake, run_id),
            self._finder,
            items=self._record.items,
            replies=self._search.erased_replies,
            is_begun=self._has_changed(run_id),
            current_metrics=metrics.files[0].path if metrics else None,
        )

    def _has_changed(self, run_id: str) -> bool:
        return self._record.id in Outputs(self._lake, run_id).erased().erasures

    def _work_in(self, run_id: str) -> _RunWork:
        try:
            redaction = self._redaction(run_id)
        except Invalid:  # the search has named it
            return _RunWork(has_changes=False, matches=[], deletions=[])
        files = redaction.files
        has_changes = (
            sum(1 for _ in redaction.changes()) > 0
        )  # to the end, so that every match is met
        if not has_changes and run_id not in self._scored:
            has_changes = redaction.is_begun or _pins_any(files, self._search.erased_replies)

        deletions = []
        pages = [path for path in files.report if path.endswith(".html")]
        if has_changes or any(self._is_shown_by(self._lake.find(path) or b"") for path in pages):
            deletions += files.report
        # Output that no manifest has committed is written again by whichever command needs it.
        scratch = files.under("staged", "queue")
        if has_changes or any(
            self._is_in_scratch(self._lake.find(path) or b"") for path in scratch
        ):
            deletions += scratch
        return _RunWork(has_changes=has_changes, matches=redaction.matches, deletions=deletions)

    def _is_shown_by(self, page: bytes) -> bool:
        """A report holds other epochs' conversations, and can clip a text in two. So it is known by ids too."""
        item_ids = {found.decode() for found in re.findall(rb"\b[0-9a-f]{16,}\b", page)}
        for item, series in self._record.scopes:
            if item not in item_ids:
                continue
            runs = [
                run for run in self._search.catalog.runs if series in run.record.series.values()
            ]
            if series is None or any(run.id.encode() in page for run in runs):
                return True
        return self._finder.find_in_mixed(_texts_of_report(page)) is not None

    def _is_in_scratch(self, data: bytes) -> bool:
        try:
            return find_in_file(self._finder.pattern, data) is not None
        except Invalid:
            return True

    def _erase_from(self, run_id: str) -> None:
        todo = self._work_in(run_id)
        if not todo.has_changes and not todo.deletions:
            return
        outputs = Outputs(self._lake, run_id)
        with locked(self._lake, run_id):
            run = Run.load(self._lake, run_id)
            if run is None:  # a prune may have been cut short
                remove(self._lake, run_id, keeps_metrics=kept_metrics(self._lake, run_id))
            with suppress(Invalid):  # the search has named the damage
                outputs.recover()
            if run and todo.has_changes:
                items = _items_among(RunFiles(self._lake, run_id), self._record.items)
                outputs.note_erasure(
                    erasure_id=self._record.id, items=items, digest_before=run_digest(run)
                )
            for path in self._work_in(run_id).deletions:
                self._lake.delete(path)
            if run and todo.has_changes:
                self._score_without(run)
            self._redact(run_id)
            self._scored.add(run_id)

    def _score_without(self, run: Run) -> None:
        clean = self._redaction(run.id).details
        try:
            score_again(leave_out_erased(run, clean), clean)
        except NothingLeft:
            self._remarks[run.id] = f"Run {run.id} had no other item, and was pruned."
            remove(self._lake, run.id, keeps_metrics=run.outputs.manifest("aggregate") is not None)
        except (Invalid, BadInput) as error:  # the text must go all the same
            self._remarks[run.id] = f"Run {run.id} could not be scored again. {error}"

    def _redact(self, run_id: str) -> None:
        is_pruned = Run.load(self._lake, run_id) is None
        for change in self._redaction(run_id).changes():
            # The new hash is noted first, so that after a kill the file is accepted in either form.
            if change.old_hash and not is_pruned:
                Outputs(self._lake, run_id).note_erasure(
                    replaced=[(change.old_hash, sha256(change.data))]
                )
            self._lake.put(change.path, change.data)

    def _conclude_runs(self) -> Iterator[str]:
        """Apply the changed runs' gates, now that their baselines are scored. Yields what a user should know."""
        for run in self._search.catalog.runs:
            with suppress(Invalid):  # damage that has been named
                if not self._has_changed(run.id):
                    continue
                with locked(self._lake, run.id):
                    run.outputs.recover()
                    with suppress(
                        BadInput
                    ):  # its status then says that the gate has not been applied
                        apply_gate_again(run)
                    write_records(run)
                summary = summarize(run)
                if summary.status != "done" and summary.problems:
                    yield f"Run {run.id} is {summary.status}. {summary.problems[0]}"
        yield from self._remarks.values()


def _texts_of_report(page: bytes) -> list[str]:
    """Return the texts of a report's conversations, without its style, its script and its own sentences."""
    found = _REPORT_DATA.search(page)
    with suppress(ValueError):  # it is damaged
        if found:
            data = json.loads(found[1])
            return list(texts_in(data.get("texts", data) if isinstance(data, dict) else data))
    return [page.decode(errors="replace")]


def _items_among(files: RunFiles, item_ids: set[str]) -> list[str]:
    return files.items_among(pl.Series(list(item_ids), dtype=pl.String))


def _pins_any(files: RunFiles, reply_ids: set[str]) -> bool:
    return any(pins["reply_id"].is_in(list(reply_ids)).any() for _, _, pins in files.frames("pins"))
