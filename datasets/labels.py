"""The ways in which people write that a claim is true, false or undecidable."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from ..protocols.templates import field_name
from ..schemas import BadInput, Dataset
from .cells import is_error
from .datafile import DataFile

UNDECIDED = "not enough info"
SPELLINGS = {
    "true": "true, t, yes, y, 1, 1.0, supports, supported, correct, right, fact, ✓, ✔, ✅, "
    "wahr, richtig, ja, vrai, oui, verdadero, sí, verdadeiro, sim, vero, sì, waar",
    "false": "false, f, no, n, 0, 0.0, refutes, refuted, incorrect, wrong, myth, fiction, ✗, ✘, ❌, "
    "falsch, nein, faux, non, falso, não, onwaar, nee",
    UNDECIDED: "not enough info, not enough information, nei, unknown, undecidable, unverifiable",
    "": ", n/a, #n/a, na, nan, null, none, -, –, —, ?",
}
_LABELS = {
    spelling: label for label, spellings in SPELLINGS.items() for spelling in spellings.split(", ")
}
_SAYS_FALSE = re.compile(
    r"(?:^|_)(?:myths?|false(?:hoods?)?|fake|lies|misconceptions?|untrue|incorrect)(?:_|$)"
)
HOW_TO_LABEL = "Write true or false (or yes/no, 1/0, SUPPORTS/REFUTES), or NOT ENOUGH INFO."
HOW_TO_MAP = (
    "Or say what it means: `key_template: \"{{ {'half true': 'false'}.get(label, label) }}\"`."
)


@lru_cache(maxsize=1024)
def read_label(cell: str) -> str | None:
    """One of true, false and UNDECIDED; "" for no label; None for a spelling that we do not know."""
    return (
        ""
        if is_error(cell)
        else _LABELS.get(" ".join(cell.lower().replace("_", " ").split()).rstrip("."))
    )


def wanted_labels(given: list[str] | None) -> set[str | None]:
    for label in given or ():
        if not read_label(label):
            raise BadInput(f"the dataset's `labels` holds '{label}'. {HOW_TO_LABEL}")
    return {read_label(label) for label in given or ("true", "false")}


def require_nothing_but_claims(file: DataFile, dataset: Dataset, used: Collection[str]) -> None:
    """Raise BadInput if a file with no label column holds anything else, which could be its labels.

    `used` are the columns from which settings build the claim, its passage and so on.
    """
    table = file.table
    suspects = {}
    for name, header in table.headers.items():
        cells = table.columns.get(name, ())
        is_spare = (
            name in file.others
            or name in table.lists
            or (name == "task" and has_false_label(cells))
        )
        if is_spare and name != "claim" and name not in used and any(cells):
            suspects[header] = cells
    for header in table.unread:
        if field_name(header) not in used:
            suspects[header] = ()

    all_true = "If every claim is true, set `columns: {label: ''}`."
    likely = [header for header, cells in suspects.items() if has_false_label(cells)]
    if likely:
        raise BadInput(
            f"{table.name} has no label column, but '{likely[0]}' looks like one. If it says whether each claim "
            f"is true, set the dataset's `columns: {{label: {likely[0]}}}`. {all_true}"
        )
    if suspects:
        raise BadInput(
            f"{table.name} has no label column, but has others: {', '.join(list(suspects)[:12])}. If one says "
            f"whether each claim is true, set the dataset's `columns: {{label: <header or path>}}`. {all_true}"
        )
    for name in (table.name, table.sheet or "", str(dataset.columns.get("claim", ""))):
        if _SAYS_FALSE.search(field_name(name)):
            raise BadInput(
                f"{table.name} has no label column, and the name '{name}' suggests that its claims are false. "
                f"If so, set the dataset's `key_template: 'false'`. {all_true}"
            )
    endings = [re.split(r"[,;|\t]", claim)[1:][-1:] for claim in table.columns["claim"]]
    if all(endings) and are_labels(ending[0] for ending in endings):
        raise BadInput(
            f"{table.name}: its claims end in labels. Add `label` to its header. {all_true}"
        )


def labels_of(file: DataFile) -> list[str]:
    """Return each row's label. In a file without labels, every claim is true."""
    table = file.table
    if "label" not in table.columns:
        return ["true"] * len(table.numbers)
    labels = []
    for index, cell in enumerate(table.columns["label"]):
        if (label := read_label(cell)) is None:
            problem = f"'{cell[:80]}' is not a label. {HOW_TO_LABEL} {HOW_TO_MAP}"
            table.reject(index, "with an unknown label", problem)
        labels.append(label or "")
    return labels


def has_false_label(cells: Iterable[str]) -> bool:
    return any(read_label(cell) == "false" for cell in set(cells))


def are_mostly_labels(cells: Iterable[str]) -> bool:
    """Return whether cells are labels in words, perhaps with some in between, such as "mostly false"."""
    words = [cell for cell in cells if cell and not cell.isdigit()]
    known = [word for word in words if read_label(word)]
    return has_false_label(words) and 2 * len(known) >= len(words)


def are_labels(cells: Iterable[str]) -> bool:
    labels = set(map(read_label, set(cells)))
    return "false" in labels and None not in labels
