"""Reads a row's options in any shape that datasets give them, and finds which one a key names.

A key's form is how it names its option: by label, by text, by position from 0 or from 1, or by
flags such as [0, 1, 0].
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from string import ascii_lowercase as LETTERS
from typing import Any, NamedTuple, get_args

from ..schemas import KeyForm
from .cells import as_text, parse_literal

Key = str | list[str]

OPTIONS_NAME = re.compile(
    r"(?:^|_)(?:choices?|options?|endings?|candidates?|alternatives)(?:_|$|\d|[a-j]$)|^op[a-j]$"
)
"""A column's name that suggests options, such as answer_choices, ending0 or opa."""

_LABEL_FIELDS = ("label", "labels", "key", "letter", "id")
_TEXT_FIELDS = ("text", "texts", "value", "content", "option", "choice")
_LABEL = r"(?:\({0}\)|\[{0}\]|{0} ?\)|{0}[.:](?=\s))"
"""The label (a), [a], a) or a., with {0} for its letter."""
_ANY_LABEL = re.compile(_LABEL.format("([a-z])"), re.IGNORECASE)
_DECORATED_NAME = re.compile(r"^\(?([a-z])[).]$|^(\d+)\.0$")
"""A letter or a position with something around it: (b), b. or 2.0."""
_KEY_SEPARATOR = re.compile(r" ?[,;|&] ?| and ")
_GOES_ON_TO_ANOTHER_LABEL = re.compile(r" *(?:,|&|(?:and|or|only)\b(?: *$| \(?[a-z]\b))")
"""What follows the first label in "(a) and (b)", which names options and is not labelled."""
_NUMBERED_NAME = re.compile(r"(?P<stem>.*?)_?(?:(?P<letter>[a-j])|(?P<number>\d{1,2}))")
_FLAGS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


class Options(NamedTuple):
    """One row's options."""

    texts: list[str]
    labels: Sequence[str]
    """What the dataset calls each, in lower case."""
    written: list[str]
    """The texts with any label that stood in front of them."""

    def named_by(self, key: Key, form: KeyForm) -> int | None:
        """Return the position of the one option that a key names in this form, or None."""
        if form == "flags":
            flagged = self._flagged_by(key)
            return flagged[0] if len(flagged) == 1 else None
        if isinstance(key, list):
            key = ", ".join(key)
        if form == "text":
            return self._with_text(key.strip())

        names = self.labels
        if form != "label":
            first = 1 if form == "from_1" else 0
            names = [str(first + position) for position in range(len(self.texts))]
        name = key.strip().lower()
        decorated = _DECORATED_NAME.match(name)
        if decorated:
            name = decorated[1] or decorated[2]
        return names.index(name) if name in names else None

    def all_named_by(self, key: Key, form: KeyForm) -> list[int]:
        """Return the positions of the options that a key names: none, one, or several: "A, C"."""
        if form == "flags":
            return self._flagged_by(key)
        position = self.named_by(key, form)
        if position is not None:
            return [position]

        parts = parse_literal(key)
        if isinstance(parts, str):
            parts = _KEY_SEPARATOR.split(parts)
        if not isinstance(parts, list):
            return []
        positions = []
        for part in parts:
            position = self.named_by(as_text(part), form)
            if position is None or position in positions:
                return []
            positions.append(position)
        return positions

    def _flagged_by(self, key: Key) -> list[int]:
        """Return the positions that a key such as [0, 1, 0] marks, if it has a mark for each."""
        marks = parse_literal(key)
        if not isinstance(marks, list) or len(marks) != len(self.texts):
            return []
        flags = [_FLAGS.get(as_text(mark).lower()) for mark in marks]
        if None in flags:
            return []
        return [position for position, flag in enumerate(flags) if flag]

    def _with_text(self, key: str) -> int | None:
        """Return the position of the option whose text is the key, perhaps after its label.

        Case is ignored only if that leaves one option: Tt is not tt where both are offered.
        """
        for texts in (self.texts, self.written):
            stripped = [text.strip() for text in texts]
            if key in stripped:
                return stripped.index(key) if key else None

        positions_by_text = {}
        for position, text in enumerate(self.texts):
            if text.strip().lower() == key.lower():
                positions_by_text[text] = position
        if positions_by_text:
            positions = list(positions_by_text.values())
            return positions[0] if len(positions) == 1 else None

        label = _ANY_LABEL.match(key)
        if not label:
            return None
        position = self.named_by(label[label.lastindex or 0], "label")
        if position is not None and self.texts[position].strip() == key[label.end() :].strip():
            return position
        return None


class _Listing(NamedTuple):
    """A row's options as the file has them."""

    texts: list[str]
    labels: list[str]
    """Their own labels, or none."""


def read_options(values: Sequence[Any]) -> dict[int, Options]:
    """Return the options in each row that has any, by index."""
    rows = {}
    bare_texts = {}
    for index, value in enumerate(values):
        texts, own_labels = _read_listing(parse_literal(value))
        if not any(texts):
            continue
        labels = _letters(len(texts))
        if own_labels:
            labels = [label.strip("(). ").lower() for label in own_labels]
        rows[index] = Options(texts=texts, labels=labels, written=texts)
        bare = _without_labels(texts)
        if bare:
            bare_texts[index] = bare

    # "A. niger" and "B. subtilis" look labelled, so a full stop counts only if most rows have one.
    are_most_labelled = 2 * len(bare_texts) > len(rows)
    for index, bare in bare_texts.items():
        if are_most_labelled or ")" in rows[index].written[0][:4]:
            rows[index] = rows[index]._replace(texts=bare)
    return rows


@cache
def _letters(count: int) -> Sequence[str]:
    """Return the first `count` letters, as the labels of options that have none of their own."""
    return tuple(LETTERS[:count])


def read_several_options(values: Sequence[Any]) -> dict[int, Options]:
    """Return the options in each row that has more than one, by index."""
    rows = read_options(values)
    return {index: options for index, options in rows.items() if len(options.texts) > 1}


def _read_listing(value: Any) -> _Listing:
    """Return the options in a list, an object, a list of objects, or a single text."""
    if isinstance(value, list) and value and all(isinstance(part, dict) for part in value):
        value = _transpose(value)
    if isinstance(value, dict):
        return _read_object(value)
    if isinstance(value, list):
        return _Listing(texts=[as_text(part) for part in value], labels=[])

    text = as_text(value).strip()
    texts = _split_at_labels(text)
    if not texts:
        separator = "\n" if "\n" in text else "|"
        texts = [part.strip() for part in text.split(separator)]
    return _Listing(texts=texts, labels=[])


def _transpose(options: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """Return [{"label": "A", "text": "x"}, …] as {"label": ["A", …], "text": ["x", …]}."""
    fields = {}
    for option in options[: len(LETTERS)]:
        for name in option:
            if name not in fields:
                fields[name] = [other.get(name) for other in options]
    return fields


def _read_object(value: dict[str, Any]) -> _Listing:
    """Return the options in {"text": […], "label": […]}, or in {"A": "x", "B": "y"}."""
    lists = {name.lower(): part for name, part in value.items() if isinstance(part, list)}
    if not lists:
        labels = sorted(value, key=lambda label: (len(label), label))
        return _Listing(texts=[as_text(value[label]).strip() for label in labels], labels=labels)
    texts = _first_list(lists, _TEXT_FIELDS)
    labels = _first_list(lists, _LABEL_FIELDS)
    return _Listing(texts=texts, labels=labels if len(labels) == len(texts) else [])


def _first_list(lists: Mapping[str, list[Any]], names: Sequence[str]) -> list[str]:
    """Return, as texts, the list under the first of these names that has one."""
    for name in names:
        if name in lists:
            return [as_text(part) for part in lists[name]]
    return []


class _LabelPatterns(NamedTuple):
    """The patterns that find one letter's label."""

    starting_a_line: re.Pattern[str]
    after_a_gap: re.Pattern[str]
    before_its_text: re.Pattern[str]


@cache
def _label_patterns(letter: str) -> _LabelPatterns:
    """Return the patterns that find a letter's label."""
    label = _LABEL.format(letter)
    unspaced_label = rf"{letter}\.(?![a-z]\.)"  # as in A.iron, but not A.D.
    return _LabelPatterns(
        starting_a_line=re.compile(rf"(?im)^ *{label}"),
        after_a_gap=re.compile(rf"(?i)(?<![^\s,;|]){label}"),
        before_its_text=re.compile(rf"(?is)\s*(?:{label}|{unspaced_label})(?P<text>.+)"),
    )


def _split_at_labels(text: str) -> list[str]:
    """Return the options in a text such as "(A) 40 (B) 42", each with its label, or else none."""
    if not _label_patterns("a").after_a_gap.match(text):
        return []
    starts = [0]
    for letter in LETTERS[1:]:
        patterns = _label_patterns(letter)
        label = patterns.starting_a_line.search(text, starts[-1] + 1)
        if not label:
            label = patterns.after_a_gap.search(text, starts[-1] + 1)
        if not label:
            break
        starts.append(label.start())
    if len(starts) == 1:
        return []
    ends = [*starts[1:], len(text)]
    return [text[start:end].strip(" ,;|\n") for start, end in zip(starts, ends, strict=True)]


def _without_labels(texts: list[str]) -> list[str] | None:
    """Return the texts without the letters in front of them, or None unless each has its own."""
    if len(texts) > len(LETTERS):
        return None
    bare = []
    for letter, text in zip(LETTERS, texts, strict=False):
        if not text:
            bare.append("")
            continue
        labelled = _label_patterns(letter).before_its_text.fullmatch(text)
        if not labelled or _GOES_ON_TO_ANOTHER_LABEL.match(labelled["text"]):
            return None
        bare.append(labelled["text"].strip())
    return bare


class FormFit(NamedTuple):
    """The key forms that fit a column of keys best."""

    forms: list[KeyForm]
    """More than one if they fit equally well, and name different options."""
    share: float
    """The share of the keys that they fit."""


def fit_key_forms(rows: Mapping[int, Options], keys: Sequence[Key]) -> FormFit:
    """Return the forms in which the most keys name one of their row's options.

    A key of 2 may be the second option, the third, or the one that reads "2". Only the whole
    column can tell.
    """
    keyed_rows = [index for index in rows if keys[index]]
    readings: dict[KeyForm, list[list[int]]] = {}
    for form in get_args(KeyForm):
        reading = [rows[index].all_named_by(keys[index], form) for index in keyed_rows]
        if reading not in readings.values():
            readings[form] = reading
        if form == "label" and all(reading):
            break

    misses = {form: reading.count([]) for form, reading in readings.items()}
    fewest_misses = min(misses.values())
    forms: list[KeyForm] = [form for form in readings if misses[form] == fewest_misses]
    if forms[0] == "label":
        forms = ["label"]
    if not keyed_rows:
        return FormFit(forms=forms, share=0)
    return FormFit(forms=forms, share=1 - fewest_misses / len(keyed_rows))


def numbered_columns(names: Iterable[str]) -> list[list[str]]:
    """Return the groups of columns that count up: a, b, c; choice0, choice1; option_1, option_2."""
    groups: dict[tuple[str, bool], dict[int, str]] = defaultdict(dict)
    for name in names:
        match = _NUMBERED_NAME.fullmatch(name)
        if not match:
            continue
        if match["number"]:
            groups[match["stem"], True][int(match["number"])] = name
        else:
            groups[match["stem"], False][LETTERS.index(match["letter"])] = name

    counting_groups = []
    for (_, has_numbers), group in groups.items():
        latest_start = 1 if has_numbers else 0
        has_no_gap = max(group) - min(group) == len(group) - 1
        if len(group) > 1 and min(group) <= latest_start and has_no_gap:
            counting_groups.append([group[position] for position in sorted(group)])
    return counting_groups
