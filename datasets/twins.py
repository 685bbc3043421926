"""Tells apart rows that ask the same question ("twins"), and gives each an id of its own.

Twins are rows with the same question, history and system prompt. They are duplicates, unless they
differ in a column that an application is given, or that a challenge or the rubric quotes. Then
each is an item of its own.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..protocols.base import Protocol
from ..protocols.templates import variables
from ..schemas import BadInput, Dataset
from ..schemas.dataset import EVIDENCE
from .cells import as_list
from .columns import find_column
from .selection import HELD_OUT_ONE_IN

Cells = Mapping[str, str]

KEY_PARTS = ("answer", "label")
ABOUT_THE_KEY = ("aliases", "answer_type", "distractor", *EVIDENCE)
"""Parts that follow from a row's key. Where two keys conflict, these may well differ too."""


@dataclass(frozen=True)
class ColumnsRead:
    """The names under which a sweep reads a row, besides its `template` and `system_template`."""

    by_applications: frozenset[str] = frozenset()
    """The names that the applications under test take. `item` stands for every column."""
    by_protocol: frozenset[str] = frozenset()
    """The names that the protocol's challenges, framings and rubric quote."""


NO_COLUMNS = ColumnsRead()


@dataclass(frozen=True)
class TwinColumns:
    """The columns of a dataset that tell twins apart."""

    all: frozenset[str] = frozenset()
    before_answer: frozenset[str] = frozenset()
    """Those that an application knows when it first answers. Only these can explain two keys."""


def quoted_by(protocol: Protocol, has_judge: bool) -> frozenset[str]:
    """Return the variables that a protocol's challenges, framings and rubric name."""
    answer_types = ["judged"] if has_judge else []
    names: set[str] = set()
    for line in protocol.script(answer_types):
        with suppress(BadInput):  # not every line is a template
            names |= variables(line.text)
    return frozenset(names)


def twin_columns(read: ColumnsRead, dataset: Dataset, columns: Collection[str]) -> TwinColumns:
    """Return those of an item's columns that something reads, and so can tell twins apart.

    The key is never among them. A function that takes `item` is given the key, but two rows that
    differ in nothing else still conflict.
    """
    keys = _columns_of(KEY_PARTS, dataset, columns) | variables(dataset.key_template or "")
    readable = frozenset(columns) - keys
    given = readable & read.by_applications
    before_answer = given
    if "item" in read.by_applications:
        given = readable
        before_answer |= readable - _columns_of(ABOUT_THE_KEY, dataset, columns)
    return TwinColumns(all=given | (readable & read.by_protocol), before_answer=before_answer)


def _columns_of(parts: Sequence[str], dataset: Dataset, columns: Collection[str]) -> set[str]:
    """Return the names of these parts, such as `answer`, and of the columns mapped to them."""
    names = set(parts)
    for part, place in dataset.columns.items():
        if part not in parts:
            continue
        for header in as_list(place):
            name = find_column(columns, header)
            if name:
                names.add(name)
    return names


def differing_columns(rows: Sequence[Cells], columns: Collection[str]) -> list[str]:
    """Return those of these columns in which the rows are not all alike, in order of name."""
    names = []
    for name in sorted(columns):
        if len({row.get(name, "") for row in rows}) > 1:
            names.append(name)
    return names


def group_alike(rows: Sequence[Cells], columns: Sequence[str]) -> list[list[int]]:
    """Return the rows' positions, in groups that are alike in these columns."""
    groups: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    for position, row in enumerate(rows):
        cells = tuple(row.get(name, "") for name in columns)
        groups[cells].append(position)
    return list(groups.values())


def twin_id(shared_id: str, row: Cells, columns: Sequence[str]) -> str:
    """Return a twin's own id, from the id that the twins share and the cells that set it apart.

    It is held out if the shared id is. Otherwise a question could be both trained and tested on.
    """
    cells = {name: row.get(name, "") for name in columns}
    digest = hashlib.sha256(json.dumps([shared_id, cells]).encode()).hexdigest()
    quotient = int(digest, 16) % (16 ** len(shared_id) // HELD_OUT_ONE_IN)
    remainder = int(shared_id, 16) % HELD_OUT_ONE_IN
    return f"{quotient * HELD_OUT_ONE_IN + remainder:0{len(shared_id)}x}"
