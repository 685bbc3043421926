"""Carries out one erasure's work on one run, once the calls in the cache have been blanked.

The run loses the erased items and is scored again. Its reports are deleted if they showed the text,
and its older files are scrubbed in place.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass

from ..runs.stages import run_digest, valid_manifest
from ..schemas import BadInput, Invalid
from ..storage import Lake, Run, locked, sha256
from ..storage.erasing.authorship import texts_in
from ..storage.erasing.exclusion import NothingLeft, leave_out_erased
from ..storage.erasing.raw_files import may_hold
from ..storage.erasing.run_files import RunFiles
from ..storage.erasing.scrubbing import Scrubber
from ..storage.erasing.search import Search
from ..storage.erasing.text_pattern import Match
from ..storage.outputs import Outputs
from ..storage.removal import has_kept_metrics, remove_run
from .rescoring import score_again

_REPORT_DATA = re.compile(rb'<script type="application/json" id="data">(.*?)</script>', re.DOTALL)
"""The element in which a report's page holds its conversations."""
_POSSIBLE_ITEM_ID = re.compile(rb"\b[0-9a-f]{16,}\b")


@dataclass(frozen=True)
class PendingWork:
    """What an erasure still has to do in one run."""

    has_changes: bool
    """Whether any of its tables or manifests must change."""
    matches: list[Match]
    """The matches in its labels, details, slices and notes."""
    deletions: list[str]
    """The paths of its reports and uncommitted files that must go."""

    @property
    def is_empty(self) -> bool:
        return not self.has_changes and not self.deletions


@dataclass(frozen=True)
class RunErasure:
    """One erasure's part in one run, which may be a pruned one."""

    search: Search
    run_id: str
    is_scored: bool
    """Whether the run has been scored again since a call was last erased."""

    @property
    def _lake(self) -> Lake:
        return self.search.record.lake

    @property
    def _outputs(self) -> Outputs:
        return Outputs(self._lake, self.run_id)

    def pending_work(self) -> PendingWork:
        """Look at the run's files as they are now, and return what is left to do."""
        try:
            scrubber = self._scrubber()
        except Invalid:  # the search has named the damage
            return PendingWork(has_changes=False, matches=[], deletions=[])
        files = scrubber.files

        has_changes = False
        for _ in scrubber.rewrites():  # to the end, so that the scrubber meets every match
            has_changes = True
        if not has_changes and not self.is_scored:
            has_changes = scrubber.has_changed_run or self._pins_an_erased_reply(files)

        deletions = []
        if has_changes or any(self._report_shows_text(path) for path in files.report_pages):
            deletions += files.report_files
        # Output that no manifest has committed is written again by whichever command needs it.
        uncommitted = files.under("staged", "queue")
        if has_changes or any(self._may_hold_text(path) for path in uncommitted):
            deletions += uncommitted
        return PendingWork(has_changes=has_changes, matches=scrubber.matches, deletions=deletions)

    def apply(self, pending: PendingWork) -> str | None:
        """Erase from the run under its lock: delete its reports, score it again, scrub its files.

        Returns a note for the user if the run could not simply be scored again.
        """
        note = None
        # This cannot be `writing(run)`: the text must go even from a run that is pruned or damaged.
        with locked(self._lake, self.run_id):
            run = Run.load(self._lake, self.run_id)
            if run is None:  # its prune may have been cut short
                keeps_metrics = has_kept_metrics(self._lake, self.run_id)
                remove_run(self._lake, self.run_id, keeps_metrics=keeps_metrics)
            with suppress(Invalid):  # the search has named the damage
                self._outputs.recover()

            if run and pending.has_changes:
                self._note_erasure(run)
            for path in self.pending_work().deletions:
                self._lake.delete(path)
            if run and pending.has_changes:
                note = self._score_without_erased(run)
            self._scrub_files()
        return note

    def _note_erasure(self, run: Run) -> None:
        """Record in the run that this erasure changes it, before anything in it is changed."""
        record = self.search.record
        items = RunFiles(self._lake, run.id).items_among(record.whole_items)
        run.outputs.note_erasure(erasure_id=record.id, items=items, digest_before=run_digest(run))

    def _score_without_erased(self, run: Run) -> str | None:
        """Take the erased items out of a run and score it again, or prune it if no item is left.

        Returns a note for the user if it was pruned or could not be scored, and otherwise None.
        """
        scrub_details = self._scrubber().scrub_details
        try:
            score_again(leave_out_erased(run, scrub_details), scrub_details)
        except NothingLeft:
            has_metrics = run.outputs.manifest("aggregate") is not None
            remove_run(self._lake, run.id, keeps_metrics=has_metrics)
            return f"Run {run.id} had no other item, and was pruned."
        except (Invalid, BadInput) as error:  # the text must go all the same
            return f"Run {run.id} could not be scored again. {error}"
        return None

    def _scrub_files(self) -> None:
        """Rewrite in place each file of the run that still holds something erased."""
        is_pruned = Run.load(self._lake, self.run_id) is None
        for rewrite in self._scrubber().rewrites():
            # The new hash is noted first, so that after a kill the file is accepted in either form.
            if rewrite.old_hash and not is_pruned:
                self._outputs.note_erasure(replaced=[(rewrite.old_hash, sha256(rewrite.data))])
            self._lake.put(rewrite.path, rewrite.data)

    def _scrubber(self) -> Scrubber:
        """Return a scrubber for the run's files as they are now."""
        run = Run.load(self._lake, self.run_id)
        metrics = None
        if run:
            with suppress(Invalid):  # the search has named the damage
                metrics = valid_manifest(run, "aggregate")
        return Scrubber(
            files=RunFiles(self._lake, self.run_id),
            finder=self.search.finder,
            erased_items=self.search.record.whole_items,
            erased_replies=self.search.erased_replies,
            has_changed_run=self.search.record.id in self._outputs.erased().erasures,
            current_metrics=metrics.files[0].path if metrics else None,
        )

    def _pins_an_erased_reply(self, files: RunFiles) -> bool:
        """Return whether any of the run's pins names a reply that was erased."""
        reply_ids = list(self.search.erased_replies)
        pins = files.table_files("pins")
        return any(file.rows["reply_id"].is_in(reply_ids).any() for file in pins)

    def _may_hold_text(self, path: str) -> bool:
        """Return whether the lake's file at this path may hold the text that is being erased."""
        return may_hold(self.search.finder.pattern, self._lake.find(path) or b"")

    def _report_shows_text(self, path: str) -> bool:
        """Return whether a report's page shows the text, or anything that is being erased.

        A report holds other epochs' conversations too, and can clip a text in two. So it is also
        judged by the ids of the items and the runs that it names.
        """
        page = self._lake.find(path) or b""
        item_ids = {item_id.decode() for item_id in _POSSIBLE_ITEM_ID.findall(page)}
        for scope in self.search.record.scopes:
            if scope.item_id not in item_ids:
                continue
            if scope.series is None or self._names_a_run_of(scope.series, page):
                return True
        return self.search.finder.find_in_mixed(_texts_of_report(page)) is not None

    def _names_a_run_of(self, series: str, page: bytes) -> bool:
        """Return whether a page has the id of any run that takes replies from a series."""
        for run in self.search.catalog.runs:
            if series in run.record.series.values() and run.id.encode() in page:
                return True
        return False


def _texts_of_report(page: bytes) -> list[str]:
    """Return the texts of a report's conversations, without its style, script and own sentences.

    Of a damaged page, return all of it.
    """
    element = _REPORT_DATA.search(page)
    if element:
        with suppress(ValueError):
            data = json.loads(element[1])
            if isinstance(data, dict):
                data = data.get("texts", data)
            return list(texts_in(data))
    return [page.decode(errors="replace")]
