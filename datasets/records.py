"""Reads records, which are JSON objects or Parquet rows. Their keys may differ from row to row."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from ..protocols.templates import field_name
from .cells import as_json, as_text, is_plain_key, replace_surrogates, search
from .limits import MAX_COLUMNS
from .table import Fault, FaultReason, Table
from .table_builder import Batch, FrameBatch, TableBuilder, clean_cells

MAX_NESTED_KEYS = 100
"""An object with more keys than this, over all rows, holds data in its keys, not column names."""

Record = dict[str, Any]
NumberedRecord = tuple[int, Any]
"""Where the user would find a row, and its record: None if it is blank, or a Fault if it is bad."""

_NOT_AN_OBJECT = Fault(FaultReason.UNREADABLE, 'it is not an object such as {"claim": "…"}.')
_SINGLE_VALUES = frozenset({str, bool, int, float, type(None)})


def tables_from_records(
    table: Table, batches: Iterable[Batch], paths: Iterable[str], piece_rows: int | None
) -> Iterator[Table]:
    """Yield records in tables of about `piece_rows`, starting with the empty `table`.

    Each of `paths` is searched in each record, since the records are not kept. A batch may be a
    frame only if the records in it are flat, and `can_search_frames(paths)`.
    """
    table.path_values = {path: [] for path in paths}
    return _RecordBuilder(table).build(batches, piece_rows)


def can_search_frames(paths: Iterable[str]) -> bool:
    """Return whether every JMESPath is a bare key, which can be read as a column of a frame."""
    return all(map(is_plain_key, paths))


class _RecordBuilder(TableBuilder):
    """Builds tables from records, with a column for each key, one level down at most."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._paths = list(table.path_values)
        self._nested_keys = Counter[str]()
        """How many different keys each nested object has had."""

    def add_batch(self, batch: Batch) -> None:
        """Add records as rows, and count the blank ones."""
        if not isinstance(batch, FrameBatch):
            self._add_records(batch)
            return
        keys = batch.cells.columns
        cells = {field_name(column.name): clean_cells(column) for column in batch.cells}
        has_distinct_names = len(cells) == len(keys) and "" not in cells
        has_no_blank_row = any((column != "").all() for column in cells.values())
        if not has_distinct_names or not has_no_blank_row:
            self._add_records(zip(batch.numbers, batch.cells.iter_rows(named=True), strict=True))
            return

        for key in keys:
            self._column_for(key, parent="")
        for path, values in self.table.path_values.items():
            values += batch.cells[path].to_list() if path in keys else [None] * len(batch)
        self.add_cells(batch.numbers, cells)

    def _add_records(self, records: Iterable[NumberedRecord]) -> None:
        """Add records one at a time, whatever they hold."""
        table = self.table
        kept_numbers = []
        rows = []
        path_values: dict[str, list[Any]] = {path: [] for path in self._paths}
        for number, record in records:
            fault = None
            if not isinstance(record, dict):
                if record is not None:
                    fault = record if isinstance(record, Fault) else _NOT_AN_OBJECT
                record = {}

            fields = list(self._flatten(record, parent=""))
            found = _search_all(self._paths, record)
            values = [value for _, _, value in fields]
            # FEVEROUS starts with a record whose every value is empty.
            if not fault and not any(map(_holds_text, values + found)):
                table.blank_rows += 1
                continue

            index = table.height + len(rows)
            if fault:
                table.faults[index] = fault
            kept_numbers.append(number)
            rows.append(self._by_column(fields, index))
            for path, value in zip(self._paths, found, strict=True):
                path_values[path].append(value)

        columns = {}
        for name in table.headers:
            columns[name] = [row.get(name, "") for row in rows]
        self.add_values(kept_numbers, columns, path_values)

    def _flatten(self, record: Record, parent: str) -> Iterator[tuple[str, str, Any]]:
        """Yield the parent's key, the header and the value of each field that can fill a cell.

        Those are single values and lists of them. Anything deeper is noted as unread.
        """
        unread = self.table.unread
        for key, value in record.items():
            if type(value) in _SINGLE_VALUES:
                yield parent, parent + key, value
            elif isinstance(value, dict) and not parent:
                yield from self._flatten(value, parent=f"{key} ")
            elif _is_nested(value):
                if len(unread) < MAX_COLUMNS:
                    unread.setdefault(replace_surrogates(parent + key), value)
            elif value not in ([], {}):
                yield parent, parent + key, value

    def _by_column(self, fields: list[tuple[str, str, Any]], index: int) -> Record:
        """Return a row's values by column, adding new columns to the table.

        The row is marked as bad if two of its keys name one column.
        """
        row = {}
        for parent, header, value in fields:
            name = self._column_for(header, parent)
            if name in row and not parent:
                problem = f"it has two keys called '{name}'. Rename one."
                self.table.faults[index] = Fault(FaultReason.UNREADABLE, problem)
            elif name:
                row.setdefault(name, value)
        return row

    def _column_for(self, header: str, parent: str) -> str:
        """Return the name of a field's column, which is added if it is new, or "" for none."""
        name = field_name(header)
        if not name or name in self.table.headers:
            return name
        if parent:
            self._nested_keys[parent] += 1
            if self._nested_keys[parent] > MAX_NESTED_KEYS:
                return ""
        return self.add_column(header)


def _search_all(paths: list[str], record: Record) -> list[Any]:
    """Return what each path finds in one record."""
    if not record or not paths:
        return [None] * len(paths)
    if can_search_frames(paths):
        return [as_json(record.get(path)) for path in paths]
    document = as_json(record)
    return [search(path, document) for path in paths]


def _holds_text(value: Any) -> bool:
    """Return whether a value, or any value in an object, is filled text or a non-empty list."""
    if isinstance(value, dict):
        return any(map(_holds_text, value.values()))
    if isinstance(value, list):
        return bool(value)
    return bool(as_text(value).strip())


def _is_nested(value: Any) -> bool:
    """Return whether a value is too deep for a cell: an object, or a list of lists or objects."""
    if isinstance(value, list):
        return any(isinstance(part, dict | list | tuple) for part in value)
    return isinstance(value, dict) and bool(value)
