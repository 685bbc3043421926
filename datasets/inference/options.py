"""Whether a file is multiple choice: some field holds options, and another names one of them in most rows."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...protocols.graders.comparing.choice import listed_in
from ...schemas import KeyForm
from ..checks import OPTIONS
from ..datafile import Place
from ..options import fitting_forms, numbered_columns, read_options
from ..shuffling import habitual_key
from .fields import Field
from .keys import take_keys
from .layout import NEVER_A_KEY, Layout, suggests

_RIGHT = re.compile(r"(?:^|_)(?:correct|right|gold)(?:_|$)")


class Match(NamedTuple):
    doubt: tuple[bool, bool, int]
    """The least wins."""
    options: Place
    key: Field
    forms: list[KeyForm]
    is_in_one_place: bool
    """Whether the right option nearly always is."""


def guess_options(layout: Layout, question: Field) -> bool:
    if not (match := min(_matches(layout), key=lambda one: one.doubt, default=None)):
        return _among_wrong_answers(layout)
    head = question.texts[:200]
    is_listed = 2 * sum(bool(listed_in(text)) for text in head) > len(head)
    is_by_letter = match.forms == ["label"] and all(
        re.fullmatch(r"[A-Z]?", text) for text in match.key.texts
    )
    layout.columns["options"] = "" if is_listed and is_by_letter else match.options
    if layout.columns["options"] and len(match.forms) == 1:
        layout.settings["key_form"] = match.forms[0]
    if layout.columns["options"] and match.is_in_one_place:
        layout.settings["shuffle_options"] = True
    take_keys(layout, question, match.key, names_an_option=True)
    return True


def _matches(layout: Layout) -> Iterator[Match]:
    hinted = layout.hinted("answer")
    candidates = list(dict.fromkeys([*hinted, *layout.possible_keys()]))
    for place, parts, is_named in _option_sets(layout):
        cells = zip(*(one.texts for one in parts), strict=True)
        values: list[Any] = parts[0].values if isinstance(place, str) else list(map(list, cells))
        rows = {
            at: options for at, options in read_options(values).items() if len(options.texts) > 1
        }
        for rank, key in enumerate(one for one in candidates if rows and one not in parts):
            keys = [key.lists.get(at) or text for at, text in enumerate(key.texts)]
            forms, share = fitting_forms(rows, keys)
            # A key that is one of a list of `answers` may only be the usual one of its aliases.
            is_chosen = is_named or forms != ["text"] or bool(_RIGHT.search(key.name))
            is_plausible = is_chosen if key in hinted else (is_named and forms == ["label"])
            if share > 0.5 and is_plausible and 2 * sum(bool(keys[at]) for at in rows) > len(rows):
                positions = [rows[at].named_by(keys[at], forms[0]) for at in rows]
                habit = habitual_key(
                    Counter(str(position) for position in positions if position is not None)
                )
                yield Match(
                    (not is_named, share < 0.9, rank),
                    place,
                    key,
                    forms,
                    is_in_one_place=habit is not None,
                )


def _option_sets(layout: Layout) -> Iterator[tuple[Place, list[Field], bool]]:
    """Where options might be, and whether their name says so."""
    for one in layout.free:
        is_named = bool(OPTIONS.search(one.names[-1]))
        if _RIGHT.search(one.name) or suggests(one, "wrong"):
            continue  # these are only some of the options
        if is_named or re.search(r"answers|targets|responses", one.names[-1]):
            yield one.place, [one], is_named
    by_name = {one.name: one for one in layout.free if one.header}
    for names in numbered_columns(by_name):
        if not NEVER_A_KEY.search(names[0]):
            is_named = bool(OPTIONS.search(names[0]) or re.fullmatch(r"(?:answer_)?[a1]", names[0]))
            yield (
                [by_name[name].place for name in names],
                [by_name[name] for name in names],
                is_named,
            )


def _among_wrong_answers(layout: Layout) -> bool:
    """A right answer beside several wrong ones."""
    keys, wrong = (
        layout.hinted("answer"),
        {one.name: one for one in layout.free if one.header and suggests(one, "wrong")},
    )
    places = [[wrong[name].place for name in names] for names in numbered_columns(wrong)]
    places += [[one.place] for one in wrong.values() if one.lists]
    if (
        not places
        or not keys
        or keys[0].lists
        or any(suggests(one, "aliases") for one in layout.free)
    ):
        return False
    layout.columns["options"] = [layout.take("answer", keys[0]).place, *places[0]]
    layout.settings |= {"key_form": "text", "shuffle_options": True}
    return True
