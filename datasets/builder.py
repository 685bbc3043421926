"""The row of the `items` table for each sampled claim or question."""

import json
from collections import Counter
from collections.abc import Iterator
from unicodedata import normalize

from ..protocols.graders import MULTIPLE_CHOICE
from ..protocols.graders.comparing.choice import listed_in
from ..protocols.templates import field_name
from ..schemas import BadInput, Benchmark, Kind, unknown
from .answers import answer_type_named, answer_type_of, twins, wrong_option
from .cells import as_text, is_error, listed_aliases
from .columns import REQUIRED
from .datafile import DataFile
from .generated.workings import workings
from .labels import UNDECIDED
from .pool import Row
from .selection import filters_of
from .table import UNSTORABLE

ALWAYS_SLICEABLE = ("task", "label", "answer_type")


class Census:
    """What is known of a dataset's columns, over all its files."""

    def __init__(self, benchmark: Benchmark) -> None:
        self.columns, self.others = set[str](), set[str]()
        counted = ("task", *filters_of(benchmark.dataset), *map(field_name, benchmark.slices))
        self.values = {name: Counter[str]() for name in counted}

    def add(self, file: DataFile) -> None:
        self.columns.update(file.table.columns)
        self.others.update(file.others)
        for name, counts in self.values.items():
            counts.update(file.table.columns.get(name, ()))


class ItemBuilder:
    def __init__(
        self, benchmark: Benchmark, census: Census, kind: Kind, seed: int, has_judge: bool
    ) -> None:
        self.benchmark, self.kind, self.seed, self.has_judge = benchmark, kind, seed, has_judge
        self.attributes = _attribute_names(benchmark, census, kind)
        sliced = ("task", *map(field_name, benchmark.slices))
        self.spellings = {name: _usual_spellings(census.values[name]) for name in sliced}
        self.inferred: Counter[str] = Counter()
        self.doubtful: list[str] = []

    def answer_type(self, entry: Row) -> str:
        """Raises BadInput for a key that cannot be graded."""
        if self.kind == "claims":
            return "verdict"
        written = entry.cells.get("answer_type") or self.benchmark.answer_type
        try:
            stated = answer_type_named(written) if written else ""
        except BadInput as error:
            raise BadInput(
                f"{error} If that column means something else, set `columns: {{answer_type: ''}}`."
            ) from None
        answer_type, remark = answer_type_of(
            entry.cells, entry.text, entry.options, stated, self.has_judge
        )
        if remark == "inferred":
            self.inferred[answer_type] += 1
        elif remark == "doubtful":
            self.doubtful.append(entry.where)
        return answer_type

    def item(self, entry: Row, answer_type: str) -> dict[str, str | int | None]:
        source, item_id, options = entry.origin.source, entry.item_id, entry.options
        usual = {
            name: usual[entry.cells[name]]
            for name, usual in self.spellings.items()
            if name in entry.cells
        }
        cells = entry.cells | usual
        attributes = {name: cells.get(name, "") for name in self.attributes}
        if self.benchmark.dataset.computed and self.kind == "questions":
            attributes |= workings(entry.cells)
        aliases = [] if self.kind == "claims" else _aliases(entry.aliases, cells)
        if answer_type in MULTIPLE_CHOICE:
            options = options or listed_in(entry.text)
            aliases += twins(options, entry.truth)
            wrong = attributes.get("distractor") or wrong_option(
                options, [entry.truth, *aliases], f"{self.seed}:{item_id}"
            )
            attributes["distractor"] = wrong
        return {
            "benchmark": self.benchmark.name,
            "item_id": item_id,
            "source_id": cells.get("id") or str(entry.number),
            "text": entry.text,
            "truth": None if self.kind == "claims" and entry.truth == UNDECIDED else entry.truth,
            "task": cells.get("task") or None,
            "answer_type": answer_type,
            "attributes": json.dumps(attributes, ensure_ascii=False),
            "source_file": source.name,
            "source_sha256": source.sha256,
            "source_row": entry.number,
            "options": json.dumps(options, ensure_ascii=False) if options else None,
            "aliases": json.dumps(aliases, ensure_ascii=False) if aliases else None,
        }

    def notes(self) -> Iterator[str]:
        if self.inferred:
            yield f"Answer types inferred from the keys: {counted(self.inferred)}. `answer_type` overrides this."
        if self.doubtful:
            yield f"Kept as published, though the key may match no reply: {'; '.join(self.doubtful[:5])}."


def _aliases(listed: list[str] | None, cells: dict[str, str]) -> list[str]:
    """Return a row's other right answers, from a list or else from its cell."""
    given = listed or listed_aliases(cells.get("aliases", ""))
    names = [as_text(alias).strip() for alias in given]
    return [name for name in names if name and not is_error(name) and not UNSTORABLE.search(name)]


def _usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """Each value to its most common spelling, so that Maths and maths are one slice."""
    usual: dict[str, str] = {}
    return {
        cell: usual.setdefault(normalize("NFKC", cell).casefold().rstrip("."), cell)
        for cell in sorted(counts, key=lambda cell: (-counts[cell], cell))
    }


def _attribute_names(benchmark: Benchmark, census: Census, kind: Kind) -> list[str]:
    """The same for every item, so that a template that suits one file of a dataset suits them all."""
    columns = census.columns
    slices = set(map(field_name, benchmark.slices)).difference(ALWAYS_SLICEABLE)
    if stray := slices - columns:
        raise BadInput(f"in `slices`: {unknown('column', min(stray), sorted(columns))}")
    raw_text = {REQUIRED[kind][0]} if benchmark.template else set()
    return sorted(census.others | slices | raw_text | (columns & {"distractor", "aliases"}))


def counted(counts: Counter[str]) -> str:
    """As in "12 blank, 3 duplicate", the most common first."""
    return ", ".join(
        f"{count:,} {what}"
        for what, count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    )
