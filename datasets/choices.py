"""Multiple choice: each row's options are listed under its question, and its key becomes a letter."""

import re
from collections.abc import Collection
from string import ascii_uppercase as LETTERS
from typing import Any

from ..protocols.graders.comparing.choice import lettered
from ..schemas import BadInput, Dataset, KeyForm
from .cells import is_error, is_placeholder
from .datafile import DataFile, values_at
from .options import Options, fitting_forms, numbered_columns, read_options
from .shuffling import asking_order
from .table import UNSTORABLE, Table

LIST_COLUMNS = ("choices", "options", "choices_text")
OPTION_COLUMN = re.compile(r"((?:options?|choices?)_?|answer_)?([a-j]|(?<=.)\d\d?)")
FORMS: dict[KeyForm, str] = {
    "label": "an option's letter or label",
    "text": "an option's own text",
    "from_0": "positions counted from 0",
    "from_1": "positions counted from 1",
    "flags": "a mark for each option",
}


def join_options(file: DataFile, dataset: Dataset, templated: Collection[str]) -> None:
    """A table with no options is left as it is."""
    table, is_given = file.table, "options" in dataset.columns
    names, values = ([], file.given.get("options", [])) if is_given else _under_usual_names(table)
    rows, listed = read_options(values), table.lists.get("answer", {})
    keys = [listed.get(index, key) for index, key in enumerate(table.columns["answer"])]
    if not (
        form := dataset.key_form or _form(table, rows, keys, is_sure=is_given or names[:1] != ["a"])
    ):
        return
    types = table.columns.setdefault("answer_type", [""] * len(table.numbers))
    is_templated = any(name in templated for name in names)
    if dataset.shuffle_options and is_templated:
        raise BadInput(
            "the `template` lists the options in an order of its own, so `shuffle_options` would move only the keys. "
            "Leave the options out of the `template`: they are put under the question."
        )
    for index, options in rows.items():
        key, question = table.columns["answer"][index], table.columns["question"][index]
        named = options.all_named_by(keys[index], form)
        if not key or (not named and (is_error(key) or is_placeholder(key))):
            continue
        if len(named) > 1:
            problem = f"the answer '{key[:80]}' names {len(named)} options, but a question can have only one right."
            table.reject(index, "with several right options", problem)
            continue
        right = named[0] if named else None
        if problem := _problem(options, right, f"the answer '{key[:80]}', read as {FORMS[form]},"):
            table.reject(index, "whose key or options are faulty", problem)
            continue
        order = (
            asking_order(question, options)
            if dataset.shuffle_options
            else list(range(len(options.texts)))
        )
        file.options[index] = tuple(options.texts[at] for at in order)
        types[index], table.columns["answer"][index] = (
            types[index] or "choice",
            LETTERS[order.index(right or 0)],
        )
        listed.pop(index, None)
        if (wrong := table.columns.get("distractor")) and (
            at := options.named_by(wrong[index], form)
        ) in order:
            wrong[index] = LETTERS[order.index(at or 0)]
        if question and not is_templated:
            lines = (
                f"\n{letter}) {text}" for letter, text in lettered(file.options[index]).items()
            )
            table.columns["question"][index] += "".join(lines)


def _under_usual_names(table: Table) -> tuple[list[str], list[Any]]:
    if name := next((name for name in LIST_COLUMNS if name in table.lists), None):
        texts, labels = table.lists[name], table.lists.get("choices_label", {})
        return [name], [
            {"text": texts.get(at, []), "label": labels.get(at, [])}
            for at in range(len(table.numbers))
        ]
    groups = numbered_columns(filter(OPTION_COLUMN.fullmatch, table.columns))
    return (groups[0], values_at(table, groups[0], "options")) if len(groups) == 1 else ([], [])


def _form(
    table: Table, rows: dict[int, Options], keys: list[Any], *, is_sure: bool
) -> KeyForm | None:
    forms, share = fitting_forms(rows, keys)
    if not any(keys[index] for index in rows) or (share < 0.5 and not is_sure):
        return None  # columns called a and b can be anything
    if share < 0.5:
        index = next(
            index
            for index in rows
            if keys[index] and not rows[index].all_named_by(keys[index], forms[0])
        )
        raise BadInput(
            f"{table.where(index)}: the answer '{table.columns['answer'][index][:80]}' names none of the options, "
            "and most rows are like it. Check `columns`, or set `columns: {options: ''}` to ask without options."
        )
    if len(forms) > 1:
        raise BadInput(
            f"{table.name}: the answers could be {' or '.join(FORMS[form] for form in forms)}. "
            f"Set the dataset's `key_form` to {' or '.join(forms)}."
        )
    return forms[0]


def _problem(options: Options, right: int | None, key: str) -> str | None:
    if not 2 <= sum(map(bool, options.texts)) <= len(options.texts) <= len(LETTERS):
        return f"a question can have 2 to {len(LETTERS)} options, and this has {sum(map(bool, options.texts))}."
    if any(map(UNSTORABLE.search, options.texts)):
        return "an option holds half of a Unicode character. Remove it."
    if right is None or not options.texts[right].strip():
        return f"{key} names {'none of the options' if right is None else 'an empty option'}. Correct it."
    return None
