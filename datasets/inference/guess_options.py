"""Guesses whether a file is multiple choice: a field holds options, and another names one."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...protocols.graders.comparing.choice import options_in_question
from ...schemas import KeyForm
from ..datafile import Place
from ..options import (
    OPTIONS_NAME,
    Options,
    fit_key_forms,
    numbered_columns,
    read_several_options,
)
from ..shuffling import habitual_key
from .fields import Field
from .guess_keys import take_keys
from .layout import NEVER_A_KEY, Layout, suggests

QUESTIONS_LOOKED_AT = 200
"""How many questions are read to see whether they list their own options."""

_NAMES_THE_RIGHT_OPTION = re.compile(r"(?:^|_)(?:correct|right|gold)(?:_|$)")
_MAYBE_OPTIONS = re.compile(r"answers|targets|responses")
_FIRST_OPTION = re.compile(r"(?:answer_)?[a1]")


class _OptionSet(NamedTuple):
    """A field, or a group of numbered fields, that might hold the options."""

    place: Place
    fields: list[Field]
    is_named_so: bool
    """Whether the name says that they are options."""

    def values(self) -> list[Any]:
        """Return each row's options, as the file has them."""
        if isinstance(self.place, str):
            return self.fields[0].values
        columns = [field.texts for field in self.fields]
        return [list(row) for row in zip(*columns, strict=True)]


class _Doubt(NamedTuple):
    """The weaknesses of a pairing of options and keys. The pairing with the least is chosen."""

    is_unnamed: bool
    fits_loosely: bool
    key_rank: int


class _Match(NamedTuple):
    """A set of options, and a field whose cells name one of them in most rows."""

    doubt: _Doubt
    options: Place
    key: Field
    forms: list[KeyForm]
    is_habitual: bool
    """Whether the right option is nearly always in one place."""


def guess_options(layout: Layout, question: Field) -> bool:
    """Record in `layout` any options and their keys, and return whether the file has them."""
    matches = list(_find_matches(layout))
    if not matches:
        return _take_right_and_wrong_answers(layout)
    match = min(matches, key=lambda match: match.doubt)

    if _lists_its_options(question) and _is_by_letter(match):
        layout.columns["options"] = ""
    else:
        layout.columns["options"] = match.options
        if len(match.forms) == 1:
            layout.settings["key_form"] = match.forms[0]
        if match.is_habitual:
            layout.settings["shuffle_options"] = True
    take_keys(layout, question, match.key, names_an_option=True)
    return True


def _lists_its_options(question: Field) -> bool:
    """Return whether most questions list their options already."""
    texts = question.texts[:QUESTIONS_LOOKED_AT]
    return 2 * sum(bool(options_in_question(text)) for text in texts) > len(texts)


def _is_by_letter(match: _Match) -> bool:
    """Return whether every key is a capital letter, or blank."""
    if match.forms != ["label"]:
        return False
    return all(re.fullmatch(r"[A-Z]?", text) for text in match.key.texts)


def _find_matches(layout: Layout) -> Iterator[_Match]:
    """Yield every plausible pairing of a set of options with a field of keys."""
    hinted = layout.hinted("answer")
    candidates = list(dict.fromkeys([*hinted, *layout.possible_keys()]))
    for option_set in _option_sets(layout):
        rows = read_several_options(option_set.values())
        if not rows:
            continue
        keys = [field for field in candidates if field not in option_set.fields]
        for rank, key in enumerate(keys):
            match = _try_key(option_set, rows, key, rank, is_hinted=key in hinted)
            if match:
                yield match


def _try_key(
    option_set: _OptionSet, rows: dict[int, Options], key: Field, rank: int, *, is_hinted: bool
) -> _Match | None:
    """Return the match of a field with a set of options, or None if its cells do not name them."""
    keys = [key.lists.get(index) or text for index, text in enumerate(key.texts)]
    fit = fit_key_forms(rows, keys)
    if not is_hinted:
        is_plausible = option_set.is_named_so and fit.forms == ["label"]
    elif fit.forms == ["text"]:
        # A key that is one of a list of `answers` may only be the usual one of its aliases.
        is_plausible = option_set.is_named_so or bool(_NAMES_THE_RIGHT_OPTION.search(key.name))
    else:
        is_plausible = True
    keyed_rows = sum(bool(keys[index]) for index in rows)
    if not is_plausible or fit.share <= 0.5 or 2 * keyed_rows <= len(rows):
        return None

    positions = Counter[str]()
    for index, options in rows.items():
        position = options.named_by(keys[index], fit.forms[0])
        if position is not None:
            positions[str(position)] += 1
    doubt = _Doubt(
        is_unnamed=not option_set.is_named_so, fits_loosely=fit.share < 0.9, key_rank=rank
    )
    return _Match(
        doubt=doubt,
        options=option_set.place,
        key=key,
        forms=fit.forms,
        is_habitual=habitual_key(positions) is not None,
    )


def _option_sets(layout: Layout) -> Iterator[_OptionSet]:
    """Yield the single fields, then the groups of numbered columns, that might hold options."""
    for field in layout.free:
        if _NAMES_THE_RIGHT_OPTION.search(field.name) or suggests(field, "wrong"):
            continue  # these are only some of the options
        is_named_so = bool(OPTIONS_NAME.search(field.names[-1]))
        if is_named_so or _MAYBE_OPTIONS.search(field.names[-1]):
            yield _OptionSet(place=field.place, fields=[field], is_named_so=is_named_so)

    columns = {field.name: field for field in layout.free if field.header}
    for names in numbered_columns(columns):
        if NEVER_A_KEY.search(names[0]):
            continue
        fields = [columns[name] for name in names]
        yield _OptionSet(
            place=[field.place for field in fields],
            fields=fields,
            is_named_so=bool(OPTIONS_NAME.search(names[0]) or _FIRST_OPTION.fullmatch(names[0])),
        )


def _take_right_and_wrong_answers(layout: Layout) -> bool:
    """Record right and wrong answers as the options in `layout`, and return whether there are any.

    The options are set to be shuffled, since the right one is listed first.
    """
    keys = layout.hinted("answer")
    if not keys or keys[0].lists or any(suggests(field, "aliases") for field in layout.free):
        return False
    wrong_places = _places_of_wrong_answers(layout)
    if not wrong_places:
        return False
    layout.take("answer", keys[0])
    layout.columns["options"] = [keys[0].place, *wrong_places]
    layout.settings["key_form"] = "text"
    layout.settings["shuffle_options"] = True
    return True


def _places_of_wrong_answers(layout: Layout) -> list[str]:
    """Return the numbered columns of wrong answers, or else the column that lists them."""
    wrong = {}
    for field in layout.free:
        if field.header and suggests(field, "wrong"):
            wrong[field.name] = field
    groups = numbered_columns(wrong)
    if groups:
        return [wrong[name].place for name in groups[0]]
    for field in wrong.values():
        if field.lists:
            return [field.place]
    return []
