"""Guesses where a file keeps its keys, and how they are written.

The guesses are recorded in a `Layout`. A field is free until it is given a part there, such as
question or answer.
"""

from ...schemas import BadInput
from ..answer_keys import decimal_marks
from ..datafile import short_headers
from ..key_checks import WORKED_SOLUTION, rows_with_aliases, stand_for_yes_and_no
from ..multiple_choice import OPTION_COLUMN
from ..options import OPTIONS_NAME, numbered_columns
from ..table import Table
from .fields import Field
from .layout import Layout, suggests

_KEY_PATTERNS = (
    "####(.+)",  # … #### 18
    r"\\(?:boxed|fbox)\s*\{((?:[^{}]|\{(?1)\})+)\}",  # … \boxed{\frac{1}{2}}
    r"(?i)\banswer(?: is)?\b:?\s*(.{1,80}?)\.?\s*$",  # … The answer is 18.
)
"""The values of `key_pattern` that take the result from a worked solution."""
LONGEST_BARE_KEYS = 40
"""Keys that are longer than this on average may be worked solutions."""


def guess_open_answer(layout: Layout, question: Field, table: Table) -> None:
    """Record in `layout` the keys and aliases of optionless questions, and how to read the keys.

    Raises BadInput if no field holds keys.
    """
    key = _find_key_field(layout, table)
    take_keys(layout, question, key, names_an_option=False)
    for field in layout.free:
        if field.lists and suggests(field, "aliases") and not suggests(field, "wrong"):
            layout.take("aliases", field)
            break

    pattern = _guess_key_pattern(key)
    pairs = zip(question.texts, key.texts, strict=True)
    if pattern:
        layout.settings["key_pattern"] = pattern
    elif stand_for_yes_and_no(pair for pair in pairs if all(pair)):
        layout.settings["key_template"] = "{{ {'1': 'yes', '0': 'no'}[answer] }}"
    elif table.separator == ";" and decimal_marks(key.texts) == {","}:
        layout.settings["decimal"] = ","


def _find_key_field(layout: Layout, table: Table) -> Field:
    """Return the field named like the answers, or else the only possible one, or raise BadInput."""
    # A test split is often published with its options and without its keys.
    options = _option_fields(layout)
    for field in layout.hinted("answer"):
        if field not in options:
            return field
    if not options:
        possible = [field for field in layout.possible_keys() if field.share_matching(r"\?$") < 0.5]
        if len(possible) == 1:
            return possible[0]
    raise BadInput(
        f"{table.name} has questions, but no answers: no column is filled and named like them. "
        f"Its columns are: {', '.join(short_headers(table))}. Add, fill or rename one, as answer."
    )


def _option_fields(layout: Layout) -> list[Field]:
    """Return the free fields that are named like options."""
    numbered = set()
    for group in numbered_columns(field.name for field in layout.free):
        numbered.update(group)
    fields = []
    for field in layout.free:
        is_named_so = OPTIONS_NAME.search(field.name)
        # A single text under a name such as correct_option is the key.
        holds_options = is_named_so and (field.lists or not suggests(field, "answer"))
        holds_an_option = field.name in numbered and OPTION_COLUMN.fullmatch(field.name)
        if holds_options or holds_an_option:
            fields.append(field)
    return fields


def _guess_key_pattern(key: Field) -> str | None:
    """Return the `key_pattern` that finds a result in most keys, if they are worked solutions."""
    is_worked = key.share_matching(WORKED_SOLUTION.pattern) > 0.5
    if not is_worked and key.mean_length <= LONGEST_BARE_KEYS:
        return None
    for pattern in _KEY_PATTERNS:
        if key.share_matching(pattern) > 0.8:
            return pattern
    return None


def take_keys(layout: Layout, question: Field, key: Field, *, names_an_option: bool) -> None:
    """Record in `layout` that a field holds the keys, with any others that fill its blank rows.

    A list of names for one answer gives its first as the key, and all of them as aliases.
    """
    layout.take("answer", key)
    paths = []
    for field in [key, *_fields_filling_gaps(layout, key)]:
        may_be_aliases = not (field is key and names_an_option)
        if not may_be_aliases or not rows_with_aliases(question.texts, field.lists):
            paths.append(field.path)
            continue
        layout.take("aliases", field)
        layout.columns["aliases"] = field.place
        paths.append(f"{field.path} | [0]" if "*" in field.path else f"{field.path}[0]")
        has_single_texts = len(field.lists) < len(_filled_rows(field))
        if has_single_texts:
            paths.append(field.path)

    if paths != [key.path]:
        layout.columns["answer"] = " || ".join(map(_bracket_pipes, paths))


def _fields_filling_gaps(layout: Layout, key: Field) -> list[Field]:
    """Return the fields that hold answers only where `key` has none, for rows of another sort."""
    gaps = set(range(len(key.texts))) - _filled_rows(key)
    fields = []
    for field in layout.hinted("answer"):
        if gaps and _filled_rows(field) <= gaps:
            gaps -= _filled_rows(field)
            fields.append(field)
    return fields


def _filled_rows(field: Field) -> set[int]:
    return {index for index, text in enumerate(field.texts) if text}


def _bracket_pipes(path: str) -> str:
    """Return a JMESPath in brackets if it holds a pipe, since || binds more tightly than that."""
    return f"({path})" if "|" in path else path
