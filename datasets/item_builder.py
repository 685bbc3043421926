"""Builds the row of the `items` table for each sampled claim or question."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from unicodedata import normalize

from ..protocols.graders import MULTIPLE_CHOICE, same_answer
from ..protocols.graders.comparing.choice import options_by_letter, options_in_question
from ..protocols.templates import field_name
from ..schemas import BadInput, Benchmark, Kind, unknown
from .answer_types import answer_type_named, answer_type_of
from .cells import as_text, is_error, listed_aliases
from .columns import ASKED_PART
from .datafile import DataFile
from .generated.workings import workings
from .labels import UNDECIDED
from .pool import Row
from .seeded_random import SeededRandom
from .selection import filters_of

ALWAYS_SLICEABLE = ("task", "label", "answer_type")
"""The slices that need no attribute, since `items` has a column for each."""

ItemRow = dict[str, str | int | None]


class ColumnCounts:
    """A dataset's column names, and the counts of values in those that filter or slice it."""

    def __init__(self, benchmark: Benchmark) -> None:
        self.columns: set[str] = set()
        self.other_columns: set[str] = set()
        """The columns that become attributes."""
        counted = ("task", *filters_of(benchmark.dataset), *map(field_name, benchmark.slices))
        self.values = {name: Counter[str]() for name in counted}
        """The counts of each column by which rows are filtered or sliced."""

    def add(self, file: DataFile) -> None:
        """Count a file's columns and values."""
        table = file.table
        self.columns.update(table.names)
        self.other_columns.update(file.other_columns)
        for name, counts in self.values.items():
            if name in table.cells:
                value_counts = table.column(name).alias("value").value_counts()
                counts.update(dict(value_counts.iter_rows()))


class ItemBuilder:
    """Builds one benchmark's items, and keeps what the user should be told about them."""

    def __init__(
        self, benchmark: Benchmark, counts: ColumnCounts, kind: Kind, seed: int, has_judge: bool
    ) -> None:
        self.attribute_names = _attribute_names(benchmark, counts, kind)
        self._benchmark = benchmark
        self.kind = kind
        self._seed = seed
        self._has_judge = has_judge
        sliced = ("task", *map(field_name, benchmark.slices))
        self._usual_spellings = {name: _usual_spellings(counts.values[name]) for name in sliced}
        self._inferred_types = Counter[str]()
        self._doubtful_rows: list[str] = []

    def answer_type(self, row: Row) -> str:
        """Return a row's answer type. Raises BadInput if its key cannot be graded.

        A type that was inferred, or a doubtful key, is remembered for `notes`.
        """
        if self.kind == "claims":
            return "verdict"
        stated = self._stated_type(row)
        decision = answer_type_of(row.cells, row.text, row.options, stated, self._has_judge)
        if decision.remark == "inferred":
            self._inferred_types[decision.answer_type] += 1
        elif decision.remark == "doubtful":
            self._doubtful_rows.append(row.where)
        return decision.answer_type

    def item(self, row: Row, answer_type: str) -> ItemRow:
        """Return the row of the `items` table for a dataset's row, without the run's id."""
        cells = dict(row.cells)
        for name, spellings in self._usual_spellings.items():
            if name in cells:
                cells[name] = spellings[cells[name]]
        attributes = {name: cells.get(name, "") for name in self.attribute_names}

        truth: str | None = row.truth
        options = row.options
        aliases = []
        if self.kind == "claims" and truth == UNDECIDED:
            truth = None
        if self.kind == "questions":
            aliases = _read_aliases(row.aliases, cells)
            if self._benchmark.dataset.computed:
                attributes |= workings(row.cells)
        if answer_type in MULTIPLE_CHOICE:
            options = options or options_in_question(row.text)
            aliases += _letters_of_equal_options(options, row.truth)
            if not attributes.get("distractor"):
                seed = f"{self._seed}:{row.item_id}"
                attributes["distractor"] = _pick_wrong_option(options, [row.truth, *aliases], seed)

        return {
            "benchmark": self._benchmark.name,
            "item_id": row.item_id,
            "source_id": cells.get("id") or str(row.number),
            "text": row.text,
            "truth": truth,
            "task": cells.get("task") or None,
            "answer_type": answer_type,
            "attributes": json.dumps(attributes, ensure_ascii=False),
            "source_file": row.source.name,
            "source_sha256": row.source.sha256,
            "source_row": row.number,
            "options": json.dumps(options, ensure_ascii=False) if options else None,
            "aliases": json.dumps(aliases, ensure_ascii=False) if aliases else None,
        }

    def notes(self) -> list[str]:
        """Return what the user should be told about the answer types of the rows so far."""
        notes = []
        if self._inferred_types:
            notes.append(
                f"Answer types inferred from the keys: {format_counts(self._inferred_types)}. "
                "`answer_type` overrides this."
            )
        if self._doubtful_rows:
            places = "; ".join(self._doubtful_rows[:5])
            notes.append(f"Kept as published, though the key may match no reply: {places}.")
        return notes

    def _stated_type(self, row: Row) -> str:
        """Return the answer type that a row or its benchmark states, or "" if neither does."""
        written = row.cells.get("answer_type") or self._benchmark.answer_type
        if not written:
            return ""
        try:
            return answer_type_named(written)
        except BadInput as error:
            raise BadInput(
                f"{error} If that column means something else, set `columns: {{answer_type: ''}}`."
            ) from None


def _attribute_names(benchmark: Benchmark, counts: ColumnCounts, kind: Kind) -> list[str]:
    """Return the names of the extra columns that every item keeps, as its `attributes`.

    All items have the same, so that a template that suits one file of a dataset suits them all.

    Raises BadInput if `slices` names a column that the dataset lacks.
    """
    slices = set(map(field_name, benchmark.slices)).difference(ALWAYS_SLICEABLE)
    absent = slices - counts.columns
    if absent:
        raise BadInput(f"in `slices`: {unknown('column', min(absent), sorted(counts.columns))}")
    names = counts.other_columns | slices | (counts.columns & {"distractor", "aliases"})
    if benchmark.template:
        names.add(ASKED_PART[kind])  # the item's text is the whole template, so this would be lost
    return sorted(names)


def _usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """Return each value's most common spelling, so that Maths and maths are one slice."""
    commonest: dict[str, str] = {}
    spellings = {}
    for cell, _ in _commonest_first(counts):
        folded = normalize("NFKC", cell).casefold().rstrip(".")
        spellings[cell] = commonest.setdefault(folded, cell)
    return spellings


def _read_aliases(listed: list[str] | None, cells: Mapping[str, str]) -> list[str]:
    """Return a row's other right answers, from a list or else from its cell."""
    given = listed or listed_aliases(cells.get("aliases", ""))
    aliases = [as_text(alias).strip() for alias in given]
    return [alias for alias in aliases if alias and not is_error(alias)]


def _letters_of_equal_options(options: tuple[str, ...], key: str) -> list[str]:
    """Return the letters of the other options that read the same as the right one."""
    words = {letter: text.split() for letter, text in options_by_letter(options).items()}
    return [letter for letter in words if letter != key and words[letter] == words.get(key)]


def _pick_wrong_option(options: tuple[str, ...], keys: Sequence[str], seed: str) -> str:
    """Return the letter of a seeded wrong option, or "" if every option is right."""
    wrong = []
    for letter in options_by_letter(options):
        if not any(same_answer("choice", letter, key, "", options) for key in keys):
            wrong.append(letter)
    return SeededRandom(seed).pick(wrong) if wrong else ""


def format_counts(counts: Counter[str]) -> str:
    """Return counts as in "12 blank, 3 duplicate", the largest first, without those of zero."""
    return ", ".join(f"{count:,} {what}" for what, count in _commonest_first(counts) if count)


def _commonest_first(counts: Counter[str]) -> list[tuple[str, int]]:
    """Return the values and their counts, the largest first, and equal ones by alphabet."""
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
