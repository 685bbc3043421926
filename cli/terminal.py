"""Terminal output. Results go to standard output; progress and notes go to standard error."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)
from rich.table import Table
from rich.text import Text

from ..report.text import plain

_NUMBER = re.compile(r"[-+<$]?[\d,.]+%?( to .*)?|n/a|")


def note(*lines: str | None) -> None:
    for line in filter(None, lines):
        print(plain(line), file=sys.stderr, flush=True)


def say(text: str = "") -> None:
    print(plain(text), flush=True)


def is_narrow() -> bool:
    return sys.stdout.isatty() and Console().width < 120


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> None:
    cells = [[plain(cell) for cell in row] for row in rows]
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        numeric = all(_NUMBER.fullmatch(row[index]) for row in cells)
        grid.add_column(
            Text(plain(name)),
            justify="right" if numeric else "left",
            no_wrap=numeric,
            overflow="fold",
        )
    for row in cells:
        grid.add_row(*map(Text, row))
    console = Console(width=None if sys.stdout.isatty() else 200)
    if title:
        console.print(Text(plain(title), style="bold"))
    console.print(grid)
    console.print()


@contextmanager
def progress_bars() -> Iterator[Callable[[Mapping[str, tuple[int, int]]], None] | None]:
    """A bar per model, on a terminal."""
    name = TextColumn("{task.description}", markup=False)
    columns = (
        name,
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    bars = Progress(
        *columns, console=Console(stderr=True), speed_estimate_period=120, redirect_stdout=False
    )
    tasks: dict[str, TaskID] = {}

    def draw(now: Mapping[str, tuple[int, int]]) -> None:
        bars.start()
        for model, (done, total) in now.items():
            if model not in tasks:
                tasks[model] = bars.add_task(plain(model), total=total)
            bars.update(tasks[model], completed=done)

    try:
        yield draw if sys.stderr.isatty() else None
    finally:
        if tasks:
            bars.stop()
