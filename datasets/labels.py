"""Reads the labels of claims, in the many ways that people write true, false and undecidable."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

import polars as pl

from ..protocols.templates import field_name
from ..schemas import BadInput, Dataset
from .cells import is_error
from .datafile import DataFile
from .table import FaultReason, Table, constant_column, map_cells

UNDECIDED = "not enough info"
NO_LABEL = ""
_SPELLINGS = {
    "true": {
        *("true", "t", "yes", "y", "1", "1.0", "supports", "supported", "correct", "right", "fact"),
        *("✓", "✔", "✅", "wahr", "richtig", "ja", "vrai", "oui", "verdadero", "sí", "verdadeiro"),
        *("sim", "vero", "sì", "waar"),
    },
    "false": {
        *("false", "f", "no", "n", "0", "0.0", "refutes", "refuted", "incorrect", "wrong", "myth"),
        *("fiction", "✗", "✘", "❌", "falsch", "nein", "faux", "non", "falso", "não", "onwaar"),
        "nee",
    },
    UNDECIDED: {
        *("not enough info", "not enough information", "nei"),
        *("unknown", "undecidable", "unverifiable"),
    },
    NO_LABEL: {"", "n/a", "#n/a", "na", "nan", "null", "none", "-", "–", "—", "?"},
}
_NAMES_FALSE_CLAIMS = re.compile(
    r"(?:^|_)(?:myths?|false(?:hoods?)?|fake|lies|misconceptions?|untrue|incorrect)(?:_|$)"
)
_HOW_TO_LABEL = "Write true or false (or yes/no, 1/0, SUPPORTS/REFUTES), or NOT ENOUGH INFO."
_HOW_TO_MAP = (
    "Or say what it means: `key_template: \"{{ {'half true': 'false'}.get(label, label) }}\"`."
)
_IF_ALL_TRUE = "If every claim is true, set `columns: {label: ''}`."


@lru_cache(maxsize=1024)
def read_label(cell: str) -> str | None:
    """Return "true", "false", UNDECIDED or NO_LABEL, or None for an unknown spelling."""
    if is_error(cell):
        return NO_LABEL
    words = cell.lower().replace("_", " ").split()
    spelling = " ".join(words).rstrip(".")
    for label, spellings in _SPELLINGS.items():
        if spelling in spellings:
            return label
    return None


def wanted_labels(setting: list[str] | None) -> set[str]:
    """Return the labels that a dataset's `labels` setting keeps: by default, true and false."""
    labels = set()
    for written in setting or ["true", "false"]:
        label = read_label(written)
        if not label:
            raise BadInput(f"the dataset's `labels` holds '{written}'. {_HOW_TO_LABEL}")
        labels.add(label)
    return labels


def read_labels(table: Table) -> pl.Series:
    """Return each row's label, and mark as bad in the table the rows with an unknown one.

    In a file without labels, every claim is true.
    """
    if "label" not in table.cells:
        return constant_column("true", table.height)
    cells = table.column("label")
    labels = map_cells(cells, read_label)
    if not labels.has_nulls():
        return labels
    for index in labels.is_null().arg_true():
        problem = f"'{cells[index][:80]}' is not a label. {_HOW_TO_LABEL} {_HOW_TO_MAP}"
        table.reject(index, FaultReason.UNKNOWN_LABEL, problem)
    return labels.fill_null(NO_LABEL)


def require_nothing_but_claims(file: DataFile, dataset: Dataset, used: Collection[str]) -> None:
    """Raise BadInput if an unlabelled file has an unused column, or hints that claims are false.

    `used` are the columns from which settings build the claim, its passage and so on.
    """
    table = file.table
    spare_columns = _spare_columns(file, used)
    for header, cells in spare_columns.items():
        if _has_false_label(cells):
            raise BadInput(
                f"{table.name} has no label column, but '{header}' looks like one. If it says "
                f"whether each claim is true, set the dataset's `columns: {{label: {header}}}`. "
                f"{_IF_ALL_TRUE}"
            )
    if spare_columns:
        headers = ", ".join(list(spare_columns)[:12])
        raise BadInput(
            f"{table.name} has no label column, but has others: {headers}. If one says whether "
            "each claim is true, set the dataset's `columns: {label: <header or path>}`. "
            f"{_IF_ALL_TRUE}"
        )
    for name in (table.name, table.sheet or "", str(dataset.columns.get("claim", ""))):
        if _NAMES_FALSE_CLAIMS.search(field_name(name)):
            raise BadInput(
                f"{table.name} has no label column, and the name '{name}' suggests that its claims "
                f"are false. If so, set the dataset's `key_template: 'false'`. {_IF_ALL_TRUE}"
            )
    if _end_in_labels(table.column("claim")):
        raise BadInput(
            f"{table.name}: its claims end in labels. Add `label` to its header. {_IF_ALL_TRUE}"
        )


def _spare_columns(file: DataFile, used: Collection[str]) -> dict[str, list[str]]:
    """Return the cells of each filled column that nothing uses, by header.

    What fills no column, being too deep or under no header, is listed with no cells.
    """
    table = file.table
    columns = {}
    for name, header in table.headers.items():
        if name == "claim" or name in used:
            continue
        is_spare = name in file.other_columns or name in table.lists
        if not is_spare and name != "task":
            continue
        cells = table.texts(name)
        if any(cells) and (is_spare or _has_false_label(cells)):
            columns[header] = cells
    for header in table.unread:
        if field_name(header) not in used:
            columns[header] = []
    return columns


def _end_in_labels(claims: pl.Series) -> bool:
    """Return whether every claim ends in a separator and a label, as in "Ice burns.,false"."""
    if not claims.str.contains(r"[,;|\t]").all():
        return False
    endings = claims.str.extract(r"[,;|\t]([^,;|\t]*)$")
    return are_labels(endings.to_list())


def _has_false_label(cells: Iterable[str]) -> bool:
    return any(read_label(cell) == "false" for cell in set(cells))


def are_labels(cells: Iterable[str]) -> bool:
    """Return whether every cell is a label or blank, and some say false."""
    has_false = False
    for cell in set(cells):
        label = read_label(cell)
        if label is None:
            return False
        has_false = has_false or label == "false"
    return has_false


def are_mostly_labels(cells: Iterable[str]) -> bool:
    """Return whether, blanks and integers aside, half or more cells are labels and some say false.

    The other cells may be such as "mostly false".
    """
    words = [cell for cell in cells if cell and not cell.isdigit()]
    known = [word for word in words if read_label(word)]
    return _has_false_label(known) and 2 * len(known) >= len(words)
