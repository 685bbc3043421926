"""Where a file keeps its keys, and how they are written."""

from ...schemas import BadInput
from ..checks import OPTIONS, WORKING, look_like_aliases, look_like_yes_or_no
from ..choices import OPTION_COLUMN
from ..datafile import headers_of
from ..keys import decimal_marks
from ..options import numbered_columns
from ..table import Table
from .fields import Field
from .layout import Layout, suggests

KEY_PATTERNS = (
    "####(.+)",
    r"\\(?:boxed|fbox)\s*\{((?:[^{}]|\{(?1)\})+)\}",
    r"(?i)\banswer(?: is)?\b:?\s*(.{1,80}?)\.?\s*$",
)


def guess_open_answer(layout: Layout, question: Field, table: Table) -> None:
    # A test split is often published with its options and without its keys.
    options = [
        one
        for one in layout.free
        if OPTIONS.search(one.name) and (one.lists or not suggests(one, "answer"))
    ]
    lettered = {
        name for group in numbered_columns(one.name for one in layout.free) for name in group
    }
    options += [
        one for one in layout.free if one.name in lettered and OPTION_COLUMN.fullmatch(one.name)
    ]
    rest = [one for one in layout.possible_keys() if one.share(r"\?$") < 0.5 and not options]
    hinted = [one for one in layout.hinted("answer") if one not in options]
    if not (keys := hinted or (rest if len(rest) == 1 else [])):
        raise BadInput(
            f"{table.name} has questions, but no answers: no column is filled and named like them. Its columns are: "
            f"{', '.join(headers_of(table))}. Add, fill or rename one, as answer."
        )
    take_keys(layout, question, key := keys[0], names_an_option=False)
    if aliases := [
        one
        for one in layout.free
        if one.lists and suggests(one, "aliases") and not suggests(one, "wrong")
    ]:
        layout.take("aliases", aliases[0])
    is_worked = key.share(WORKING.pattern) > 0.5 or key.length > 40
    if pattern := next(
        (pattern for pattern in KEY_PATTERNS if is_worked and key.share(pattern) > 0.8), None
    ):
        layout.settings["key_pattern"] = pattern
    elif look_like_yes_or_no(
        [pair for pair in zip(question.texts, key.texts, strict=True) if all(pair)]
    ):
        layout.settings["key_template"] = "{{ {'1': 'yes', '0': 'no'}[answer] }}"
    elif table.separator == ";" and decimal_marks(key.texts) == {","}:
        layout.settings["decimal"] = ","


def take_keys(layout: Layout, question: Field, key: Field, *, names_an_option: bool) -> None:
    """Rows of another sort may keep their key elsewhere, and a list may be one answer's several names."""
    layout.take("answer", key)
    empty, keys = {at for at, text in enumerate(key.texts) if not text}, [key]
    for one in layout.hinted("answer"):
        if empty and (filled := {at for at, text in enumerate(one.texts) if text}) <= empty:
            empty -= filled
            keys.append(one)
    paths = []
    for one in keys:
        lists = {at: (question.texts[at], value) for at, value in one.lists.items()}
        if has_aliases := not (one is key and names_an_option) and look_like_aliases(lists):
            layout.columns["aliases"] = layout.take("aliases", one).place
            paths.append(f"{one.path} | [0]" if "*" in one.path else f"{one.path}[0]")
        if not has_aliases or len(one.lists) < sum(map(bool, one.texts)):
            paths.append(one.path)
    if paths != [key.path]:
        layout.columns["answer"] = " || ".join(
            f"({path})" if "|" in path else path for path in paths
        )
