"""Reads Parquet files into tables of text, with the same cells that JSON Lines would give."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from .cells import as_text
from .limits import MAX_CELLS, too_large
from .records import can_search_frames, tables_from_records
from .table import Table
from .table_builder import Batch, FrameBatch, in_batches

ROWS_A_READ = 256
"""Few rows are read at a time, since a few compressed bytes can stand for very long ones."""
BYTES_A_FRAME = 2_000_000
FEWEST_ROWS_FOR_FRAMES = 200
"""Python converts a smaller file sooner than Polars can start on it."""
LEAST_CELLS_A_ROW = 5
"""A row counts as at least this many cells, which limits the number of rows."""

_TYPES_POLARS_WRITES_ALIKE = (
    pa.types.is_string,
    pa.types.is_large_string,
    pa.types.is_integer,
    pa.types.is_boolean,
)
"""Tests for the types that Polars turns into the same text as `as_text` does."""


def read_parquet(
    name: str, path: Path, paths: Sequence[str], piece_rows: int | None
) -> Iterator[Table]:
    """Yield a Parquet file's rows, in tables of about `piece_rows`."""
    with pq.ParquetFile(path) as file:
        row_count = file.metadata.num_rows
        if row_count * max(len(file.schema_arrow), LEAST_CELLS_A_ROW) > MAX_CELLS:
            most_rows = MAX_CELLS // LEAST_CELLS_A_ROW
            raise too_large(name, MAX_CELLS, f"cells, or {most_rows:,} rows, a file")

        reads = file.iter_batches(batch_size=ROWS_A_READ, use_threads=False)
        is_large = row_count >= FEWEST_ROWS_FOR_FRAMES
        if is_large and _is_flat(file.schema_arrow) and can_search_frames(paths):
            batches = _as_frames(reads)
        else:
            records = chain.from_iterable(read.to_pylist() for read in reads)
            batches = in_batches(enumerate(records, 1))
        yield from tables_from_records(Table(name, unit="row"), batches, paths, piece_rows)


def _is_flat(schema: pa.Schema) -> bool:
    """Return whether a file's columns have distinct names, and hold single values."""
    if not schema.names or len(set(schema.names)) < len(schema.names):
        return False
    for data_type in schema.types:
        if pa.types.is_nested(data_type) or isinstance(data_type, pa.BaseExtensionType):
            return False
    return True


def _as_frames(reads: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
    """Yield the rows of a flat file as frames of text."""
    first_row = 1
    for rows in _joined(reads):
        rows.validate(full=True)  # Polars trusts that Arrow's text is UTF-8
        cells = {name: _as_texts(rows[name]) for name in rows.column_names}
        yield FrameBatch(range(first_row, first_row + len(rows)), pl.DataFrame(cells))
        first_row += len(rows)


def _joined(reads: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Yield small Arrow batches joined into tables of about BYTES_A_FRAME bytes."""
    waiting = []
    size = 0
    for read in reads:
        waiting.append(read)
        size += read.get_total_buffer_size()
        if size >= BYTES_A_FRAME:
            yield pa.Table.from_batches(waiting).combine_chunks()
            waiting = []
            size = 0
    if waiting:
        yield pa.Table.from_batches(waiting).combine_chunks()


def _as_texts(column: pa.ChunkedArray) -> pl.Series:
    """Return a column of single values as text, with null for a missing one."""
    if any(is_type(column.type) for is_type in _TYPES_POLARS_WRITES_ALIKE):
        return pl.Series(column).cast(pl.String)
    texts = []
    for value in column.to_pylist():
        texts.append(None if value is None else as_text(value))
    return pl.Series(texts, dtype=pl.String)
