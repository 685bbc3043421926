"""Erases whatever holds a text: from the cache, from every run, and from our copies elsewhere.

The ids of what must go are recorded first, and from then on no new run takes those items in. Passes
over the lake are repeated until one finds nothing, so a running sweep cannot outlast the erasure.
`run_erasure.py` has the work on each run.
"""

from collections import Counter
from contextlib import suppress

from ..runs.writing import writing
from ..schemas import BadInput, Incomplete, Invalid
from ..storage import Lake, Run, locked
from ..storage.erasing.authorship import Finder
from ..storage.erasing.copies import Copies
from ..storage.erasing.run_files import RunFiles
from ..storage.erasing.search import Search
from ..storage.erasing.text_pattern import TextPattern
from ..storage.erasing.tombstones import erase_batch_requests, erase_calls
from ..storage.erasures import ErasureRecord, Scope
from ..storage.lock import is_locked
from ..tasks.summary import summarize
from .listing import Listing
from .rescoring import apply_gate_again
from .run_erasure import RunErasure

ELSEWHERE = (
    "This searches the lake and this machine's UNSWAYED_HOME. Remove the text yourself from your "
    "dataset, from files that you exported, from backups and older versions of S3 objects, and "
    "from a Prefect server of your own."
)
MOST_PASSES = 20


class Erasure:
    """The erasure of one text from one lake. Making it only searches; `apply` erases."""

    def __init__(self, lake: Lake, text: str) -> None:
        self._lake = lake
        self._finder = Finder(TextPattern(text))
        self._record = ErasureRecord.of(lake, self._finder.pattern.words)
        self._search = Search.of(self._finder, self._record)
        self._scored_runs: set[str] = set()
        """The runs that were scored since a call was last erased."""
        self._run_notes: dict[str, str] = {}
        """By run: what became of it, where that is not simply that it was scored again."""

    def listing(self) -> Listing:
        """Return what would be erased and what matched, with notes on what is out of reach."""
        work = self._describe_scopes()
        runs = 0
        reports = 0
        for run in self._run_erasures():
            pending = run.pending_work()
            if pending.has_changes:
                runs += 1
            reports += sum(path.endswith(".html") for path in pending.deletions)
            for match in dict.fromkeys(pending.matches):
                work.append(
                    f"Erase a label's note, an error or a slice of run {run.run_id}: {match}"
                )
        work += self._copies().listing()

        out_of_reach = self._out_of_reach()
        if work or out_of_reach or self._record.is_begun or self._has_work():
            calls = sum(len(call_ids) for call_ids in self._search.calls_to_erase.values())
            work.append(
                f"In all: {calls:,} replies to erase. Runs to update: {runs:,}. "
                f"Reports to delete: {reports:,}."
            )
        return Listing(work=work, notes=[*out_of_reach, ELSEWHERE])

    def apply(self) -> list[str]:
        """Erase the text, and return what was done. The caller holds the upkeep lock.

        It raises Incomplete, and stays on record as unfinished, if the text is anywhere that it
        cannot reach.
        """
        # The lake may have changed since the listing.
        self._record = ErasureRecord.of(self._lake, self._finder.pattern.words)
        self._search_again()
        if not self.listing().work:
            return ["Nothing holds the text, so nothing was changed."]

        self._erase_until_nothing_is_found()
        lines = self._conclude_runs()
        out_of_reach = self._out_of_reach()
        if out_of_reach:
            opening = (
                f"The erasure {self._record.id} is not finished. "
                "Deal with these, then run the same command."
            )
            raise Incomplete("\n".join([opening, *out_of_reach, *lines]))
        self._record.finish()
        closing = (
            f"Erased. The table `erasures` records it as {self._record.id}. "
            "`report` writes a deleted report again."
        )
        return [*lines, closing]

    def _erase_until_nothing_is_found(self) -> None:
        """Record, erase and search again, until a search finds nothing and no sweep was running."""
        for _ in range(MOST_PASSES):
            self._record.save()
            has_waited = self._wait_for_running_sweeps()
            self._copies().remove()
            if not has_waited:  # otherwise the last search is out of date
                if not self._has_work():
                    return
                self._erase_calls()
                self._erase_from_runs()
            self._search_again()
        raise Incomplete(
            f"The erasure {self._record.id} is not finished, since the text keeps coming back. "
            "Stop the sweeps that write to this lake, then run the same command."
        )

    def _search_again(self) -> None:
        """Search the lake for the text again, and keep the result as the last search."""
        self._search = Search.of(self._finder, self._record, earlier=self._search)

    def _run_erasures(self) -> list[RunErasure]:
        """Return this erasure's part in each run, pruned ones too, as of the last search."""
        catalog = self._search.catalog
        run_ids = [run.id for run in catalog.runs] + catalog.pruned
        return [
            RunErasure(self._search, run_id, is_scored=run_id in self._scored_runs)
            for run_id in run_ids
        ]

    def _copies(self) -> Copies:
        """Return the copies of the text that lie outside the lake, in UNSWAYED_HOME."""
        return Copies(self._finder, self._record.whole_items, self._search.source_hashes)

    def _describe_scopes(self) -> list[str]:
        """Return a line for each item that goes, or that loses some of its calls."""
        search = self._search
        call_counts: Counter[Scope] = Counter()
        for path, call_ids in search.calls_to_erase.items():
            file = search.call_files[path]
            for call in file.calls:
                if call.id in call_ids:
                    call_counts[Scope(call.item_id, file.cache.series)] += 1

        lines = []
        for scope in sorted(self._record.scopes, key=str):
            match = search.matches.get(scope, "found before this erasure was cut short")
            if scope.series:
                lines.append(
                    f"Erase {call_counts[scope]:,} of the replies about item {scope.item_id} "
                    f"in {scope.series}: {match}"
                )
            else:
                origin = search.origins.get(scope.item_id, "of a pruned run")
                lines.append(
                    f"Erase item {scope.item_id} ({origin}), and every reply to it: {match}"
                )
        return lines

    def _out_of_reach(self) -> list[str]:
        """Return a line for each place that may hold the text, and that only the user can fix."""
        lines = list(self._search.out_of_reach)
        for run_id, problem in self._search.catalog.damaged.items():
            if RunFiles(self._lake, run_id).items_among(self._record.affected_items):
                lines.append(f"Not erased from run {run_id}: {problem}")
        return lines

    def _has_work(self) -> bool:
        """Return whether the last search left anything in the lake to erase."""
        search = self._search
        if search.calls_to_erase or search.drafts:
            return True
        if any(file.has_text_in_torn_line for file in search.call_files.values()):
            return True
        return any(not run.pending_work().is_empty for run in self._run_erasures())

    def _wait_for_running_sweeps(self) -> bool:
        """Wait for the runs that may have the text in memory, and return whether there was any."""
        has_waited = False
        for run in self._search.catalog.runs:
            if is_locked(self._lake, run.id) and self._may_have_the_text(run):
                with locked(self._lake, run.id):
                    has_waited = True
        return has_waited

    def _may_have_the_text(self, run: Run) -> bool:
        """Return whether a run has an affected item, or is still choosing its items."""
        files = RunFiles(self._lake, run.id)
        if run.outputs.manifest_path("ingest") not in files.paths:
            return True
        return bool(files.items_among(self._record.affected_items))

    def _erase_calls(self) -> None:
        """Blank the calls that the search found, in the cache and in open batches.

        It also deletes the half-written files that the search found.
        """
        search = self._search
        if search.calls_to_erase:
            self._scored_runs.clear()
        for path in search.drafts:
            self._lake.delete(path)
        for path, file in search.call_files.items():
            call_ids = search.calls_to_erase.get(path, set())
            if file.is_batch and call_ids:
                erase_batch_requests(file.cache, path, call_ids, self._record.id)
            elif call_ids or file.has_text_in_torn_line:
                erase_calls(file.cache, path, call_ids, self._record.id)

    def _erase_from_runs(self) -> None:
        """Erase from each run that has anything to erase, and score it again."""
        for run in self._run_erasures():
            pending = run.pending_work()
            if pending.is_empty:
                continue
            note = run.apply(pending)
            if note:
                self._run_notes[run.run_id] = note
            self._scored_runs.add(run.run_id)

    def _conclude_runs(self) -> list[str]:
        """Apply the changed runs' gates, and return what the user should know of those runs.

        The gates come last, since each needs its baseline to have been scored again too.
        """
        lines = []
        for run in self._search.catalog.runs:
            with suppress(Invalid):  # the search has named the damage
                if self._record.id not in run.outputs.erased().erasures:
                    continue
                # After BadInput, the run's status says that its gate has not been applied.
                with writing(run), suppress(BadInput):
                    apply_gate_again(run)
                summary = summarize(run)
                if summary.status != "done" and summary.problems:
                    lines.append(f"Run {run.id} is {summary.status}. {summary.problems[0]}")
        return [*lines, *self._run_notes.values()]
