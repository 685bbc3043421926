"""Finds the rows in a JSON document, or in one line of JSON Lines.

A plain path is a JMESPath that only steps into objects and lists: `data[].paragraphs[].qas[]`.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..protocols.templates import field_name
from ..schemas import BadInput
from .cells import as_list, compile_path, is_plain_key, search
from .columns import PASSAGE, find_parts
from .records import Record

MAX_DEPTH = 5
"""How many levels down questions are looked for."""
RECORDS_LOOKED_AT = 20
"""How many of a list's records are looked at for a question."""

_PLAIN_STEP = re.compile(r"(?P<key>[A-Za-z_]\w*|\*|(?=\[))(?:\[\*?\])?", re.ASCII)
"""One step of a plain path, such as data[].paragraphs[].qas[] or *.qa_pairs[]."""
_ASKING_KEY = re.compile(r"question|claim|statement|quer[yi]|prompt|input|problem")


class NestedRows(BadInput):
    """A file's rows lie inside other records, at `path`, and no setting says so."""

    def __init__(self, name: str, path: str) -> None:
        super().__init__(
            f'{name} holds its rows inside other records. Set the dataset\'s `rows: "{path}"`. '
            "Each row then also has the fields of the records around it, such as their passage."
        )
        self.path = path


def rows_of_document(name: str, document: Any, paths: Sequence[str]) -> list[Any]:
    """Return a JSON document's rows, found by its shape, for when `rows` is not set.

    `paths` are from `columns`. Raises BadInput if the document holds several lists of rows.
    """
    if not isinstance(document, dict):
        return _as_rows(document)
    if _is_by_column(document):
        return _transpose(document)
    if _is_keyed_by_sentence(document):
        return [{"text": sentence, "value": value} for sentence, value in document.items()]
    if _asks_something(document):
        return [document]

    keys_of_rows = [key for key, value in document.items() if _holds_rows(value)]
    if _is_keyed_by_id(document) or not keys_of_rows:
        return _as_rows(document)
    if _is_found_by_paths(document, paths):
        return [document]
    if len(keys_of_rows) > 1:
        raise BadInput(
            f"{name} holds several lists of rows: {', '.join(keys_of_rows[:12])}. "
            f"Choose one with the dataset's `rows`, as in `rows: {keys_of_rows[0]}`."
        )
    passages = _passages_of(document)
    return [_with_fields(row, passages) for row in _as_rows(document[keys_of_rows[0]])]


def rows_at(path: str, document: Any, *, is_line: bool) -> list[Any]:
    """Return the rows that the `rows` setting names.

    Along a plain path, each row also gets the fields of the records around it. Of a whole
    document's own fields it gets only a passage, since the others describe the file.
    """
    if not compile_path(path):
        raise BadInput(f"the dataset's `rows` is not a JMESPath: {path[:200]}")
    keys = _keys_of_plain_path(path)
    if keys is None:
        return _as_rows(search(path, document))

    if isinstance(document, dict) and not is_line:
        containers = {key: value for key, value in document.items() if not _is_text(value)}
        document = containers | _passages_of(document)
    return list(_descend(document, keys, outer_fields={}))


def refuse_nested_document(name: str, document: Any) -> None:
    """Raise NestedRows if the questions lie in lists inside the records, as SQuAD's do."""
    path = _path_to_questions(document, MAX_DEPTH)
    if path and path.count("[]") + path.count("*") > 1:
        raise NestedRows(name, path)


def refuse_nested_line(name: str, line: Any) -> None:
    """Raise NestedRows if a line of JSON Lines holds a list of questions."""
    path = _path_to_questions(line, MAX_DEPTH)
    if path and isinstance(line, dict):
        raise NestedRows(name, path)


def _asks_something(document: Record) -> bool:
    """Return whether a document has a claim or a question of its own, and so is a single row."""
    keys = [key for key, value in document.items() if isinstance(value, str | dict)]
    parts = find_parts(keys, {})
    return "claim" in parts or "question" in parts


def _is_found_by_paths(document: Record, paths: Sequence[str]) -> bool:
    """Return whether any of `paths` finds a value at the document's top, so that it is one row.

    A path that is named like a passage does not count.
    """
    for path in paths:
        if path != "@" and not PASSAGE.fullmatch(field_name(path)) and search(path, document):
            return True
    return False


def _keys_of_plain_path(path: str) -> list[str] | None:
    """Return the keys along a path that only steps into objects and lists, or else None."""
    if path.endswith("*"):
        return None
    keys = []
    for text in path.split("."):
        step = _PLAIN_STEP.fullmatch(text)
        if not step:
            return None
        if step["key"]:
            keys.append(step["key"])
    return keys


def _path_to_questions(value: Any, depth: int) -> str | None:
    """Return the path to the first records that hold a question or a claim, or None.

    It is a plain path, and is "" if `value` is itself such a record.
    """
    if not depth:
        return None
    if _is_list_of_records(value):
        for record in value[:RECORDS_LOOKED_AT]:
            rest = _path_to_questions(record, depth)
            if rest is not None:
                return f"[].{rest}".rstrip(".")
        return None
    if not isinstance(value, dict):
        return None

    for key, field in value.items():
        if _ASKING_KEY.search(field_name(key)) and _is_text(field):
            return ""
    if _is_keyed_by_id(value):
        first_record = next(iter(value.values()))
        rest = _path_to_questions(first_record, depth - 1)
        return f"*.{rest}" if rest else None
    for key, field in value.items():
        if not is_plain_key(key):
            continue
        rest = _path_to_questions(field, depth - 1)
        if rest:
            return f"{key}{rest}" if rest.startswith("[") else f"{key}.{rest}"
    return None


def _descend(value: Any, keys: Sequence[str], outer_fields: Record) -> Iterator[Any]:
    """Yield the rows at the end of these keys, each with the fields that were passed on the way."""
    if not keys:
        for row in _as_rows(value):
            yield _with_fields(row, outer_fields)
        return
    next_key, *later_keys = keys
    for record in as_list(value):
        if not isinstance(record, dict):
            continue
        if next_key == "*":
            yield from _descend(list(record.values()), later_keys, outer_fields)
            continue
        fields = dict(outer_fields)
        for key, field in record.items():
            if key != next_key and _is_text(field):
                fields[key] = field
        yield from _descend(record.get(next_key), later_keys, fields)


def _with_fields(row: Any, outer_fields: Record) -> Any:
    """Return a row with the fields of the records around it, the nearest first.

    Fields that would play a part are left out: a paragraph's id or label is not its questions'.
    """
    if not isinstance(row, dict) or not outer_fields:
        return row
    taken = set(map(field_name, row))
    whole = dict(row)
    for key, value in reversed(outer_fields.items()):
        if field_name(key) not in taken and not find_parts([key], {}):
            taken.add(field_name(key))
            whole[key] = value
    return whole


def _passages_of(document: Record) -> Record:
    """Return the fields of a document that are named like a passage and hold text."""
    passages = {}
    for key, value in document.items():
        if PASSAGE.fullmatch(field_name(key)) and _is_text(value):
            passages[key] = value
    return passages


def _as_rows(value: Any) -> list[Any]:
    """Return the rows in a value: a list of them, an object of them by id, or a single one."""
    if value is None:
        return []
    if not _is_keyed_by_id(value):
        return as_list(value)
    rows = []
    for key, record in value.items():
        if "id" in find_parts(record, {}):
            rows.append(record)
        else:
            rows.append({"id": key, **record})
    return rows


def _is_text(value: Any) -> bool:
    """Return whether a value is a text or a list of texts. Numbers were read as text."""
    if isinstance(value, list):
        return bool(value) and all(isinstance(part, str) for part in value)
    return isinstance(value, str)


def _is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _holds_rows(value: Any) -> bool:
    """Return whether a value is a collection of records, other than the turns of a chat."""
    if not _is_list_of_records(value):
        return _is_keyed_by_id(value)
    keys = value[0].keys()
    is_chat = keys >= {"role", "content"} or keys >= {"from", "value"}
    return not is_chat


def _is_keyed_by_id(value: Any) -> bool:
    """Return whether an object holds one record under each id: {"9000": {…}, "9001": {…}}."""
    if not isinstance(value, dict) or not value:
        return False
    if not all(isinstance(record, dict) for record in value.values()):
        return False
    shared_keys = set.intersection(*map(set, value.values()))
    if not shared_keys:
        return False
    if len(value) == 1:
        [key] = value
        return not is_plain_key(key)
    return not find_parts(value, {})


def _is_keyed_by_sentence(document: Record) -> bool:
    """Return whether a document's keys are its questions or claims: {"What is 1 + 1?": "2", …}."""
    for value in document.values():
        if isinstance(value, dict):
            return False
        # Above rows, a long key is a title: {"Questions on capital cities": [{"question": …}]}.
        first = value[0] if isinstance(value, list) and value else None
        if isinstance(first, dict) and _asks_something(first):
            return False
    sentences = [key for key in document if key.endswith(("?", "？", ".")) or len(key.split()) > 3]
    return 2 * len(sentences) > len(document)


def _is_by_column(document: Record) -> bool:
    """Return whether a document holds columns, as pandas writes them: {"question": {"0": …}, …}."""
    columns = list(document.values())
    if len(columns) < 2 or not all(isinstance(column, dict) and column for column in columns):
        return False
    if any(key.isdigit() for key in document):
        return False
    row_keys = columns[0].keys()
    is_rectangular = all(column.keys() == row_keys for column in columns)
    return is_rectangular and all(key.isdigit() for key in row_keys)


def _transpose(columns: Record) -> list[Record]:
    """Return the rows of a document that holds columns."""
    rows = []
    for row_key in next(iter(columns.values())):
        rows.append({name: column[row_key] for name, column in columns.items()})
    return rows
