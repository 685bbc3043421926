"""Whether a file's first line is data, and if so, what to call its columns."""

import re
from collections.abc import Sequence
from statistics import fmean, median
from string import ascii_uppercase as LETTERS

from ...schemas import BadInput
from ..columns import find_parts
from ..labels import are_labels, are_mostly_labels, read_label
from ..table import Table


def _shape(cell: str) -> str | None:
    shapes = {"letter": r"\(?[A-Ja-j]\)?", "number": r"-?[\d.,]+", "sentence": r"\S+ .*\S+ .*[?.:]"}
    found = (
        name for name, pattern in shapes.items() if re.fullmatch(pattern, cell[:1000], re.DOTALL)
    )
    return next(found, "label" if read_label(cell) else None)


def is_headless(table: Table) -> bool:
    """A header differs in shape from what is under it."""
    if len(find_parts(table.headers, {})) > 1 or not any(
        len(cell.split()) > 2 for cell in table.header_line
    ):
        return False
    alike = [
        fmean(_shape(cell) == shape for cell in table.columns[name])
        >= (0.5 if shape == "sentence" else 0.9)
        for name, header in table.headers.items()
        if (shape := _shape(header))
    ]
    return any(alike)


def _holding(mark: str, columns: Sequence[Sequence[str]], share: float) -> list[int]:
    return [at for at, cells in enumerate(columns) if fmean(mark in cell for cell in cells) > share]


def names_for(table: Table) -> list[str]:
    """`table` was read with a name for every column."""
    names, lines = list(table.columns), [list(row.values()) for row in table.rows()]
    usual = median(sum(map(bool, line)) for line in lines)
    columns = list(
        zip(*(line for line in lines if sum(map(bool, line)) >= usual), strict=True)
    )  # without any title
    asked = [*_holding("?", columns, 0.3), *_holding(" ", columns, 0.5), 0][0]
    rest = [at for at, cells in enumerate(columns) if at != asked and any(cells)]
    pointing = [
        at
        for at in rest
        if fmean(bool(re.fullmatch(r"\(?[A-Ja-j\d]\)?", cell)) for cell in columns[at]) > 0.9
    ]
    labels = [at for at in rest if are_labels(columns[at]) or are_mostly_labels(columns[at])]
    if len(rest) >= 3 and (pointing or len(labels) > 1):
        labels = []  # they are more likely to be options, or to name one
    if not rest or (labels and asked not in _holding("?", columns, 0.5)):
        parts = {asked: "claim", **dict.fromkeys(labels[-1:], "label")}
    else:
        after = [at for at in rest if at > asked] or rest
        key = (
            [at for at in pointing if _shape(columns[at][0]) == "letter"] or pointing or after[:1]
        )[-1]
        options = [at for at in after if at < key] or [at for at in after if at > key]
        parts = (
            dict(zip(options, LETTERS, strict=False))
            if key in pointing and len(options) > 1
            else {}
        )
        if parts and options[0] < asked:
            raise BadInput(
                f"{table.name} has no header, and its options come before its question, so which one a key names "
                "cannot be told. Add a first line that names the columns, such as answer,A,B,C,D,question."
            )
        parts |= {asked: "question", key: "answer"}
    return [parts.get(at, name) for at, name in enumerate(names)]
