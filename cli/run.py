"""`unswayed run`, and the short table that ends it."""

import atexit
import gc
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .. import api
from ..runs.status import EXIT_CODES
from ..schemas import Conclusion, dollars
from . import terminal


def run_sweep(
    sweep: str | None, as_json: bool, junit: Path | None, markdown: Path | None, **options: Any
) -> int:
    # Written first, so that a bad path costs nothing, and after a kill no old result passes for this one.
    _write_failure(junit, markdown, "The run did not finish. Its own output says why.")
    # The process is ours here, as it is not in `api.run`. The libraries and a shard keep a million small objects
    # alive, which are not garbage, and the collector would take seconds to go over them.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        with terminal.progress_bars() as draw:
            run = api.run(sweep, on_progress=draw, **options)
    except api.UnswayedError as error:  # only our own messages are known to hold no secret
        _write_failure(junit, markdown, str(error))
        raise
    if junit:
        _write(junit, run.junit())
    if markdown:
        _write(markdown, run.markdown())
    if as_json:
        print(json.dumps(asdict(run.summary)))
        terminal.note(
            *(
                f"Doubt the numbers of {one.model} on {one.benchmark}: {one.words}."
                for one in run.doubts
            )
        )
    else:
        print_results(run)
    terminal.note(*run.summary.problems, *run.warnings)
    return EXIT_CODES[run.summary.status]


def _write_failure(junit: Path | None, markdown: Path | None, cause: str) -> None:
    if not junit and not markdown:
        return
    from ..report.ci import (  # it loads the statistics, which are slow to import
        junit_of_failure,
        page_of_failure,
    )

    if junit:
        _write(junit, junit_of_failure(cause))
    if markdown:
        _write(markdown, page_of_failure(cause))


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise api.BadInput(
            f"{path} cannot be written: {error.strerror}. Any replies are stored."
        ) from None


def print_results(run: api.Run) -> None:
    terminal.say()
    if run.is_scored:
        terminal.note(run.caveat())
        _print_conclusion(run.conclusion)
    warnings = run.warnings
    for line in (line for line in run.notes if line not in warnings):
        terminal.say(line)
    if usage := run.usage.select("model", "replies", "worth_usd").rows():
        terminal.say(
            f"Replies and their cost: {'; '.join(f'{name} {n:,}, {dollars(usd)}' for name, n, usd in usage)}."
        )
    for line in run.reuse:
        terminal.say(line)
    summary = run.summary
    terminal.say(
        f"Run {run.id}: {summary.status}. {summary.calls_made:,} calls made (cost: {dollars(summary.cost_usd)}), "
        f"{summary.calls_reused:,} reused, {summary.calls_failed:,} failed."
    )
    if summary.report:
        terminal.say(f"Report: {summary.report}")


def _print_conclusion(conclusion: Conclusion) -> None:
    for board in (one for one in conclusion.boards if one.standings):
        rows = board.rows("\n")
        if terminal.is_narrow():  # the cells must wrap, so keep a count in one piece
            rows = [[cell.replace("% (", "%\n(") for cell in row] for row in rows]
        terminal.table(
            board.header, rows, f"{board.benchmark}: how often each model, with 95% intervals"
        )
        if board.lead:
            terminal.say(f"{board.lead}\n")
    terminal.say(conclusion.verdict)
    for sentence in [*conclusion.findings, *conclusion.warnings]:
        terminal.say(f"- {sentence}")
    terminal.say()
