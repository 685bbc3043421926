"""Reads records, which are JSON objects or Parquet rows. Their keys may differ from row to row."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from ..protocols.templates import field_name
from .cells import as_json, as_text, is_plain_key, replace_surrogates, search
from .limits import MAX_COLUMNS
from .table import Fault, FaultReason, Table
from .table_builder import TableBuilder

MAX_NESTED_KEYS = 100
"""An object with more keys than this, over all rows, holds data in its keys, not column names."""

Record = dict[str, Any]
NumberedRecord = tuple[int, Any]
"""Where the user would find a row, and its record: None if it is blank, or a Fault if it is bad."""

_NOT_AN_OBJECT = Fault(FaultReason.UNREADABLE, 'it is not an object such as {"claim": "…"}.')
_SINGLE_VALUES = frozenset({str, bool, int, float, type(None)})


def tables_from_records(
    table: Table, records: Iterable[NumberedRecord], paths: Iterable[str], piece_rows: int | None
) -> Iterator[Table]:
    """Yield records in tables of about `piece_rows`, starting with the empty `table`.

    Each of `paths` is searched in each record, since the records are not kept.
    """
    table.path_values = {path: [] for path in paths}
    return _RecordBuilder(table).build(records, piece_rows)


class _RecordBuilder(TableBuilder):
    """Builds tables from records, with a column for each key, one level down at most."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._paths = list(table.path_values)
        self._nested_keys = Counter[str]()
        """How many different keys each nested object has had."""

    def add_batch(self, batch: list[NumberedRecord]) -> None:
        """Add records as rows, and count the blank ones."""
        numbers = [number for number, _ in batch]
        records = [record for _, record in batch]
        if not self._add_flat_records(numbers, records):
            self._add_any_records(numbers, records)

    def _add_flat_records(self, numbers: list[int], records: list[Any]) -> bool:
        """Add records a column at a time if they are flat and alike, and return whether they were.

        Most large files are like that, and this is several times as fast as a record at a time.
        """
        if set(map(type, records)) != {dict} or len(set(map(tuple, records))) > 1:
            return False
        keys = list(records[0])
        names = [field_name(key) for key in keys]
        if not all(names) or len(set(names)) < len(names):
            return False
        columns = list(zip(*map(dict.values, records), strict=True))
        for values in columns:
            if not _SINGLE_VALUES.issuperset(map(type, values)):
                return False
        if not any(map(_has_no_blank, columns)):  # then some record may be blank
            return False

        for key in keys:
            self._column_for(key, parent="")
        blanks = dict.fromkeys(self.table.headers, ("",) * len(records))
        path_values = {path: _search_each(path, records) for path in self._paths}
        self.add_rows(numbers, blanks | dict(zip(names, columns, strict=True)), path_values)
        return True

    def _add_any_records(self, numbers: list[int], records: list[Any]) -> None:
        """Add records one at a time, whatever they hold."""
        table = self.table
        kept_numbers = []
        rows = []
        path_values: dict[str, list[Any]] = {path: [] for path in self._paths}
        for number, record in zip(numbers, records, strict=True):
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
        self.add_rows(kept_numbers, columns, path_values)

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
        """Return a row's values by column. The row is bad if two of its keys name one column."""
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


def _search_each(path: str, records: list[Record]) -> list[Any]:
    """Return what one path finds in each record."""
    if is_plain_key(path):
        return [as_json(record.get(path)) for record in records]
    return [search(path, as_json(record)) for record in records]


def _search_all(paths: list[str], record: Record) -> list[Any]:
    """Return what each path finds in one record."""
    if not record:
        return [None] * len(paths)
    if all(map(is_plain_key, paths)):
        return [as_json(record.get(path)) for path in paths]
    document = as_json(record)
    return [search(path, document) for path in paths]


def _has_no_blank(values: tuple[Any, ...]) -> bool:
    """Return whether every one of a column's values holds some text."""
    types = set(map(type, values))
    if types == {str}:
        return all(map(str.strip, values))
    return types <= {bool, int}


def _holds_text(value: Any) -> bool:
    """Return whether a value, or any value inside it, is more than blank."""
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
