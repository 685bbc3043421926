"""What the page shows of each benchmark: its figures, its headlines and its tables by wording."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ...protocols.registry import protocol_of
from ...protocols.views import Scorecard
from ...schemas import Benchmark
from ...storage import Run
from .figures import Figure, by_task, draw
from .numbers import read_numbers
from .variation import Epoch, WordingTable, over_time, wording_tables


@dataclass(frozen=True)
class Section:
    """One benchmark's part of the page."""

    benchmark: Benchmark
    card: Scorecard
    headlines: pl.DataFrame
    figures: list[Figure]
    wording_tables: list[WordingTable]
    is_model_labelled: bool

    @property
    def example_column(self) -> int:
        """The index of the column in the benchmark's table whose example conversation is shown."""
        metric = self.card.caves or self.card.score
        return self.card.columns.index(metric) if metric else 0


def section_of(
    run: Run, benchmark: Benchmark, epochs: Sequence[Epoch], is_model_labelled: bool
) -> Section:
    """Return a benchmark's section, with each figure for which it has numbers."""
    protocol = protocol_of(benchmark)
    card = Scorecard.of(protocol.metrics())
    numbers = read_numbers(run, benchmark)
    figures = []
    if numbers.height:
        figures.append(over_time(numbers, card.main, epochs))
        figures += [draw(view, numbers) for view in protocol.views]
        figures.append(by_task(numbers, card.main))
    return Section(
        benchmark=benchmark,
        card=card,
        headlines=numbers.drop_nulls("headline").filter(by="all"),
        figures=[figure for figure in figures if figure],
        wording_tables=wording_tables(numbers),
        is_model_labelled=is_model_labelled,
    )
