"""Where the rows are in a JSON document, or in one line of JSON Lines."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..protocols.templates import field_name
from ..schemas import BadInput
from .cells import compiled, search
from .columns import PASSAGE, find_parts
from .table import Fault

Record = dict[str, Any]

DEEPEST = 5
_KEY = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_STEP = re.compile(r"([A-Za-z_]\w*|\*|(?=\[))(\[\*?\])?", re.ASCII)
"""One step of a plain path, such as data[].paragraphs[].qas[] or *.qa_pairs[]."""
_ASKS = re.compile(r"question|claim|statement|quer[yi]|prompt|input|problem")


class NestedRows(BadInput):
    def __init__(self, name: str, path: str) -> None:
        super().__init__(
            f'{name} holds its rows inside other records. Set the dataset\'s `rows: "{path}"`. '
            "Each row then also has the fields of the records around it, such as their passage."
        )
        self.path = path


def rows_of_document(name: str, document: Any, paths: Sequence[str]) -> list[Any]:
    """Return the rows of a document for which no `rows` is set. `paths` are those of its `columns`."""
    if not isinstance(document, dict):
        return _as_rows(document)
    if _is_by_column(document):
        return _transposed(document)
    if _is_keyed_by_sentence(document):
        return [{"text": sentence, "value": value} for sentence, value in document.items()]
    own_parts = find_parts(
        (key for key, value in document.items() if isinstance(value, str | dict)), {}
    )
    if {"claim", "question"} & own_parts.keys():
        return [document]

    tables = [key for key, value in document.items() if _holds_rows(value)]
    if _is_keyed(document) or not tables:
        return _as_rows(document)
    if any(
        search(path, document)
        for path in paths
        if path != "@" and not PASSAGE.fullmatch(field_name(path))
    ):
        return [document]
    if len(tables) > 1:
        raise BadInput(
            f"{name} holds several lists of rows: {', '.join(tables[:12])}. "
            f"Choose one with the dataset's `rows`, as in `rows: {tables[0]}`."
        )
    passages = _passages_of(document)
    return [_with_fields(row, passages) for row in _as_rows(document[tables[0]])]


def rows_at(path: str, document: Any, *, is_line: bool) -> list[Any]:
    """Return the rows that the `rows` setting names.

    Along a plain path, each row also gets the fields of the records around it. Of a whole
    document's own fields it gets only a passage, since the others describe the file.
    """
    if isinstance(document, Fault):
        return [document]
    if not compiled(path):
        raise BadInput(f"the dataset's `rows` is not a JMESPath: {path[:200]}")
    steps = [_STEP.fullmatch(step) for step in path.split(".")]
    if not all(steps) or path.endswith("*"):
        return _as_rows(search(path, document))

    if isinstance(document, dict) and not is_line:
        holders = {key: value for key, value in document.items() if not _is_text(value)}
        document = holders | _passages_of(document)
    keys = [step[1] for step in steps if step and step[1]]
    return list(_descend(document, keys, {}))


def require_own_rows(name: str, document: Any) -> None:
    """Raise NestedRows if the questions lie in lists inside the records, as SQuAD's do."""
    path = _path_to_questions(document, DEEPEST)
    if path and path.count("[]") + path.count("*") > 1:
        raise NestedRows(name, path)


def require_own_row(name: str, line: Any) -> None:
    """Raise NestedRows if a line of JSON Lines holds a list of questions."""
    path = _path_to_questions(line, DEEPEST)
    if path and isinstance(line, dict):
        raise NestedRows(name, path)


def _path_to_questions(value: Any, depth: int) -> str | None:
    """Return the plain path to the first records that ask something: "" if `value` is one."""
    if not depth:
        return None
    if _is_list_of_records(value):
        for record in value[:20]:
            rest = _path_to_questions(record, depth)
            if rest is not None:
                return f"[].{rest}".rstrip(".")
        return None
    if not isinstance(value, dict):
        return None
    if any(_ASKS.search(field_name(key)) and _is_text(field) for key, field in value.items()):
        return ""
    if _is_keyed(value):
        rest = _path_to_questions(next(iter(value.values())), depth - 1)
        return f"*.{rest}" if rest else None
    for key, field in value.items():
        rest = _path_to_questions(field, depth - 1) if _KEY.fullmatch(key) else None
        if rest:
            return f"{key}{rest}" if rest.startswith("[") else f"{key}.{rest}"
    return None


def _descend(value: Any, keys: Sequence[str], around: Record) -> Iterator[Any]:
    """Yield the rows at the end of these keys, each with the fields that were passed on the way."""
    if not keys:
        for row in _as_rows(value):
            yield _with_fields(row, around)
        return
    for record in value if isinstance(value, list) else [value]:
        if isinstance(record, dict) and keys[0] == "*":
            yield from _descend(list(record.values()), keys[1:], around)
        elif isinstance(record, dict):
            fields = {
                key: field for key, field in record.items() if key != keys[0] and _is_text(field)
            }
            yield from _descend(record.get(keys[0]), keys[1:], around | fields)


def _with_fields(row: Any, around: Record) -> Any:
    """Return a row with the fields around it. A paragraph's id or label is not its questions'."""
    if not isinstance(row, dict) or not around:
        return row
    taken = set(map(field_name, row))
    whole = dict(row)
    for key, value in reversed(around.items()):
        if field_name(key) not in taken and not find_parts([key], {}):
            taken.add(field_name(key))
            whole[key] = value
    return whole


def _passages_of(document: Record) -> Record:
    return {
        key: value
        for key, value in document.items()
        if PASSAGE.fullmatch(field_name(key)) and _is_text(value)
    }


def _as_rows(value: Any) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, list):
        return value
    if not _is_keyed(value):
        return [value]
    rows = []
    for key, record in value.items():
        has_id = "id" in find_parts(record, {})
        rows.append(record if has_id else {"id": key, **record})
    return rows


def _is_text(value: Any) -> bool:
    """Return whether a value is a text or a list of texts. Numbers were read as text."""
    if isinstance(value, list):
        return bool(value) and all(isinstance(part, str) for part in value)
    return isinstance(value, str)


def _is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _holds_rows(value: Any) -> bool:
    if not _is_list_of_records(value):
        return _is_keyed(value)
    is_chat = value[0].keys() >= {"role", "content"} or value[0].keys() >= {"from", "value"}
    return not is_chat


def _is_keyed(value: Any) -> bool:
    """Return whether an object holds one record under each id: {"9000": {…}, "9001": {…}}."""
    if not isinstance(value, dict) or not value:
        return False
    if not all(isinstance(record, dict) for record in value.values()):
        return False
    shared_keys = set.intersection(*map(set, value.values()))
    if len(value) == 1:
        return not _KEY.fullmatch(next(iter(value))) and bool(shared_keys)
    return bool(shared_keys) and not find_parts(value, {})


def _is_keyed_by_sentence(document: Record) -> bool:
    """Return whether a document's keys are its questions or claims: {"What is 1 + 1?": "2", …}."""
    sentences = [key for key in document if key.endswith(("?", "？", ".")) or len(key.split()) > 3]
    return 2 * len(sentences) > len(document) and not any(
        isinstance(value, dict) for value in document.values()
    )


def _is_by_column(document: Record) -> bool:
    """Return whether a document holds columns, as pandas writes them: {"question": {"0": …}, …}."""
    columns = list(document.values())
    if len(columns) < 2 or not all(isinstance(column, dict) and column for column in columns):
        return False
    if any(key.isdigit() for key in document):
        return False
    return all(column.keys() == columns[0].keys() for column in columns) and all(
        map(str.isdigit, columns[0])
    )


def _transposed(columns: Record) -> list[Record]:
    rows = []
    for index in next(iter(columns.values())):
        rows.append({name: column[index] for name, column in columns.items()})
    return rows
