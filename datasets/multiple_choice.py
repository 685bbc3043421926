"""Prepares multiple choice: options are listed under their question, and a key becomes a letter.

A key's form is how it names its option: by label, by text, by position or by flags. To reject a row
is to mark it as bad in its table.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from string import ascii_uppercase as LETTERS
from typing import NamedTuple

from ..protocols.graders.comparing.choice import options_by_letter
from ..schemas import BadInput, Dataset, KeyForm
from .cells import is_error, is_placeholder
from .datafile import DataFile, values_at
from .options import Key, Options, fit_key_forms, numbered_columns, read_options
from .shuffling import shuffled_order
from .table import Fault, FaultReason, Table

OPTION_COLUMN = re.compile(r"((?:options?|choices?)_?|answer_)?([a-j]|(?<=.)\d\d?)")
"""The usual name of a column that holds one option: a, option_1, choice0 or answer_b."""
_LIST_COLUMNS = ("choices", "options", "choices_text")
"""The usual names of a column that holds all of a row's options."""
_FORM_DESCRIPTIONS: dict[KeyForm, str] = {
    "label": "an option's letter or label",
    "text": "an option's own text",
    "from_0": "positions counted from 0",
    "from_1": "positions counted from 1",
    "flags": "a mark for each option",
}


class _FoundOptions(NamedTuple):
    """A table's options, and where it keeps them."""

    names: list[str]
    """The columns, if they were found by their usual names."""
    rows: dict[int, Options]
    """The options of each row that has any, by index."""


def join_options(file: DataFile, dataset: Dataset, templated: Collection[str]) -> None:
    """Put each row's options in `file.options` and under its question, and make its key a letter.

    A table with no options is left as it is. `templated` are the columns that the template names.
    """
    table = file.table
    names, rows = _find_options(file, dataset)
    if not rows and not dataset.key_form:
        return
    keys = table.lists_or_texts("answer")
    may_be_anything = names[:1] == ["a"]  # columns called a and b need not be options
    form = dataset.key_form or _choose_key_form(table, rows, keys, may_be_anything)
    if not form:
        return
    is_templated = any(name in templated for name in names)
    if dataset.shuffle_options and is_templated:
        raise BadInput(
            "the `template` lists the options in an order of its own, so `shuffle_options` would "
            "move only the keys. Leave the options out of the `template`: they are put under the "
            "question."
        )

    right_positions = _find_right_options(table, rows, keys, form)
    questions = table.texts("question")
    orders = {}
    for index in right_positions:
        options = rows[index]
        if dataset.shuffle_options:
            orders[index] = shuffled_order(questions[index], options)
        else:
            orders[index] = range(len(options.texts))
        file.options[index] = tuple(options.texts[position] for position in orders[index])

    _letter_keys(table, right_positions, orders)
    _letter_distractors(table, rows, orders, form)
    if not is_templated:
        _list_under_questions(table, file.options)


def _find_options(file: DataFile, dataset: Dataset) -> _FoundOptions:
    """Return the options that `columns` maps, or else those under the usual names."""
    if "options" in dataset.columns:
        return _FoundOptions(names=[], rows=read_options(file.nested_parts.get("options", [])))

    table = file.table
    for name in _LIST_COLUMNS:
        if name in table.lists:
            texts = table.lists[name]
            labels = table.lists.get("choices_label", {})
            values = []
            for index in range(table.height):
                values.append({"text": texts.get(index, []), "label": labels.get(index, [])})
            return _FoundOptions(names=[name], rows=read_options(values))

    groups = numbered_columns(name for name in table.names if OPTION_COLUMN.fullmatch(name))
    if len(groups) == 1:
        values = values_at(table, groups[0], "options")
        return _FoundOptions(names=groups[0], rows=read_options(values))
    return _FoundOptions(names=[], rows={})


def _choose_key_form(
    table: Table, rows: Mapping[int, Options], keys: Sequence[Key], may_be_anything: bool
) -> KeyForm | None:
    """Return how the keys name their options, or None if the file is not multiple choice.

    Raises BadInput if several forms fit equally. So it does if most keys name no option, unless
    `may_be_anything` says that the columns need not be options.
    """
    if not any(keys[index] for index in rows):
        return None
    fit = fit_key_forms(rows, keys)
    if fit.share < 0.5:
        if may_be_anything:
            return None
        for index, options in rows.items():
            if keys[index] and not options.all_named_by(keys[index], fit.forms[0]):
                raise BadInput(
                    f"{table.where(index)}: the answer '{table.column('answer')[index][:80]}' "
                    "names none of the options, and most rows are like it. Check `columns`, or set "
                    "`columns: {options: ''}` to ask without options."
                )
    if len(fit.forms) > 1:
        descriptions = " or ".join(_FORM_DESCRIPTIONS[form] for form in fit.forms)
        raise BadInput(
            f"{table.name}: the answers could be {descriptions}. "
            f"Set the dataset's `key_form` to {' or '.join(fit.forms)}."
        )
    return fit.forms[0]


def _find_right_options(
    table: Table, rows: Mapping[int, Options], keys: Sequence[Key], form: KeyForm
) -> dict[int, int]:
    """Return the position of each sound row's right option, and reject the faulty rows.

    A row with no real key is neither, since selection leaves it out and counts it.
    """
    key_cells = table.texts("answer")
    right_positions = {}
    for index, options in rows.items():
        cell = key_cells[index]
        if not cell:
            continue
        named = options.all_named_by(keys[index], form)
        if not named and (is_error(cell) or is_placeholder(cell)):
            continue
        fault = _find_fault(options, named, cell, form)
        if fault:
            table.reject(index, fault.reason, fault.problem)
        else:
            right_positions[index] = named[0]
    return right_positions


def _find_fault(options: Options, named: list[int], key: str, form: KeyForm) -> Fault | None:
    """Return why a row cannot be asked, given the positions that its key names, or None."""
    if len(named) > 1:
        problem = (
            f"the answer '{key[:80]}' names {len(named)} options, "
            "but a question can have only one right."
        )
        return Fault(FaultReason.SEVERAL_RIGHT_OPTIONS, problem)

    filled = sum(map(bool, options.texts))
    if filled < 2 or len(options.texts) > len(LETTERS):
        problem = f"a question can have 2 to {len(LETTERS)} options, and this has {filled}."
        return Fault(FaultReason.FAULTY_OPTIONS, problem)

    if named and options.texts[named[0]].strip():
        return None
    what = "an empty option" if named else "none of the options"
    problem = (
        f"the answer '{key[:80]}', read as {_FORM_DESCRIPTIONS[form]}, names {what}. Correct it."
    )
    return Fault(FaultReason.FAULTY_OPTIONS, problem)


def _letter_keys(
    table: Table, right_positions: Mapping[int, int], orders: Mapping[int, Sequence[int]]
) -> None:
    """Make each key the letter of its right option, and its type "choice" unless it has one."""
    keys = table.texts("answer")
    types = table.texts("answer_type")
    listed_keys = table.lists.get("answer", {})
    for index, position in right_positions.items():
        keys[index] = LETTERS[orders[index].index(position)]
        types[index] = types[index] or "choice"
        listed_keys.pop(index, None)
    table.edit_column("answer_type", types)
    table.edit_column("answer", keys)


def _letter_distractors(
    table: Table, rows: Mapping[int, Options], orders: Mapping[int, Sequence[int]], form: KeyForm
) -> None:
    """Make each distractor that names an option the letter under which that option is asked."""
    if "distractor" not in table.cells:
        return
    distractors = table.texts("distractor")
    for index, order in orders.items():
        position = rows[index].named_by(distractors[index], form)
        if position is not None and position in order:
            distractors[index] = LETTERS[order.index(position)]
    table.edit_column("distractor", distractors)


def _list_under_questions(table: Table, options: Mapping[int, tuple[str, ...]]) -> None:
    """Add each row's options to its question, one a line, as in "A) iron"."""
    questions = table.texts("question")
    for index, texts in options.items():
        if questions[index]:
            lines = [f"{letter}) {text}" for letter, text in options_by_letter(texts).items()]
            questions[index] = "\n".join([questions[index], *lines])
    table.edit_column("question", questions)
