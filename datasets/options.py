"""One row's options, in any shape that datasets give them, and the ways in which a key can name one."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from string import ascii_lowercase as LETTERS
from typing import Any, NamedTuple, get_args

from ..schemas import KeyForm
from .cells import as_text, decoded

_LABELS, _TEXTS = (
    ("label", "labels", "key", "letter", "id"),
    ("text", "texts", "value", "content", "option", "choice"),
)
_LABEL = r"(?:\({0}\)|\[{0}\]|{0} ?\)|{0}[.:](?=\s))"
_FLAGS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


class Options(NamedTuple):
    texts: list[str]
    labels: list[str]
    """What the dataset calls each, in lower case."""
    written: list[str]
    """The texts with any label that stood in front of them."""

    def named_by(self, key: str | list[str], form: KeyForm) -> int | None:
        """The position of the option that the key names in this way."""
        if form == "flags":
            marks = decoded(key)
            flags = [
                _FLAGS.get(as_text(mark).lower())
                for mark in (marks if isinstance(marks, list) else ())
            ]
            is_sound = (
                len(flags) == len(self.texts) and None not in flags and sum(map(bool, flags)) == 1
            )
            return flags.index(True) if is_sound else None
        key = ", ".join(key) if isinstance(key, list) else key
        if form == "text":
            return self._with_text(key.strip())
        first = form == "from_1"
        names = (
            self.labels
            if form == "label"
            else [str(n) for n in range(first, len(self.texts) + first)]
        )
        key = re.sub(r"^\(?([a-z])[).]$|^(\d+)\.0$", r"\1\2", key.strip().lower())
        return names.index(key) if key in names else None

    def all_named_by(self, key: str | list[str], form: KeyForm) -> list[int]:
        """Return the positions of the options that a key names: one, several as in "A, C", or none."""
        position = self.named_by(key, form)
        if position is not None:
            return [position]
        if form == "flags":
            marks = decoded(key)
            flags = (
                [_FLAGS.get(as_text(mark).lower()) for mark in marks]
                if isinstance(marks, list)
                else []
            )
            is_sound = len(flags) == len(self.texts) and None not in flags
            return [at for at, flag in enumerate(flags) if flag and is_sound]
        parts = decoded(key)
        if not isinstance(parts, list):
            parts = re.split(r" ?[,;|&] ?| and ", parts) if isinstance(parts, str) else []
        positions = [self.named_by(as_text(part), form) for part in parts]
        if None in positions or len(set(positions)) < len(positions):
            return []
        return [position for position in positions if position is not None]

    def _with_text(self, key: str) -> int | None:
        """Tt is not tt where both are offered."""
        for texts in (self.texts, self.written):
            if key in (texts := [text.strip() for text in texts]):
                return texts.index(key) if key else None
        alike = {
            text: at for at, text in enumerate(self.texts) if text.strip().lower() == key.lower()
        }
        if not alike and (label := re.match(_LABEL.format("([a-z])"), key, re.IGNORECASE)):
            at = self.named_by(label[label.lastindex or 0], "label")
            return (
                at
                if at is not None and self.texts[at].strip() == key[label.end() :].strip()
                else None
            )
        return alike.popitem()[1] if len(alike) == 1 else None


def read_options(values: Sequence[Any]) -> dict[int, Options]:
    """By row, for the rows that have any."""
    rows = {
        at: found for at, value in enumerate(values) if any((found := _shape(decoded(value)))[0])
    }
    bare = {at: _unlabelled(texts) for at, (texts, _) in rows.items()}
    # "A. niger" and "B. subtilis" look labelled, so a full stop counts only where most rows have one.
    is_usual = 2 * sum(map(bool, bare.values())) > len(rows)
    return {
        at: Options(
            (bare[at] if is_usual or ")" in texts[0][:4] else None) or texts,
            [label.strip("(). ").lower() for label in labels] or list(LETTERS[: len(texts)]),
            texts,
        )
        for at, (texts, labels) in rows.items()
    }


def _shape(value: Any) -> tuple[list[str], list[str]]:
    """The texts, and their labels if they have their own."""
    if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        value = {
            key: [each.get(key) for each in value]
            for key in dict.fromkeys(chain(*value[: len(LETTERS)]))
        }
    if isinstance(value, dict):
        lists = {key.lower(): part for key, part in value.items() if isinstance(part, list)}
        if lists:
            texts, labels = (
                next((lists[key] for key in keys if key in lists), []) for keys in (_TEXTS, _LABELS)
            )
            return list(map(as_text, texts)), list(map(as_text, labels)) if len(labels) == len(
                texts
            ) else []
        labels = sorted(value, key=lambda label: (len(label), label))
        return [as_text(value[label]).strip() for label in labels], labels
    if isinstance(value, list):
        return list(map(as_text, value)), []
    text = as_text(value).strip()
    return _split_at_labels(text) or [
        part.strip() for part in re.split("\n" if "\n" in text else r"\|", text)
    ], []


def _split_at_labels(text: str) -> list[str]:
    """ "(A) 40 (B) 42", with each label left on its option."""
    starts: list[int] = []
    for letter in LETTERS:
        label = re.compile(r"(?<![^\s,;|])" + _LABEL.format(letter), re.IGNORECASE)
        at_line, after = (
            re.compile(rf"(?im)^ *{_LABEL.format(letter)}"),
            starts[-1] + 1 if starts else 0,
        )
        if not (
            found := (at_line.search(text, after) or label.search(text, after))
            if starts
            else label.match(text)
        ):
            break
        starts.append(found.start())
    parts = [
        text[start:end].strip(" ,;|\n")
        for start, end in zip(starts, [*starts[1:], None], strict=False)
    ]
    return parts if len(parts) > 1 else []


def _unlabelled(texts: list[str]) -> list[str] | None:
    """The texts without the letters in front of them, if each has its own."""
    bare = []
    for letter, text in zip(LETTERS, texts, strict=False):
        found = re.fullmatch(
            rf"\s*(?:{_LABEL.format(letter)}|{letter}\.(?![a-z]\.))(.+)",
            text,
            re.IGNORECASE | re.DOTALL,
        )
        if text and (
            not found or re.match(r" *(?:,|&|(?:and|or|only)\b(?: *$| \(?[a-z]\b))", found[1])
        ):
            return None  # as in "(a) and (b)"
        bare.append(found[1].strip() if found else "")
    return bare if len(bare) == len(texts) else None


def fitting_forms(
    rows: dict[int, Options], keys: Sequence[str | list[str]]
) -> tuple[list[KeyForm], float]:
    """The ways of naming that fit the most keys and disagree with each other, and the share that they fit.

    A key of 2 may be the second option, the third, or the one that reads "2". Only the whole column can tell.
    """
    keyed = [at for at in rows if keys[at]]
    readings: dict[tuple[tuple[int, ...], ...], KeyForm] = {}
    for form in get_args(KeyForm):
        reading = tuple(tuple(rows[at].all_named_by(keys[at], form)) for at in keyed)
        readings.setdefault(reading, form)
        if form == "label" and all(reading):
            break
    fewest = min(reading.count(()) for reading in readings)
    forms: list[KeyForm] = [
        form for reading, form in readings.items() if reading.count(()) == fewest
    ]
    return forms[:1] if forms[0] == "label" else forms, 1 - fewest / len(keyed) if keyed else 0


def numbered_columns(names: Iterable[str]) -> list[list[str]]:
    """Groups of columns that count up together: a, b, c; choice0, choice1; option_1, option_2."""
    groups: dict[str, dict[int, str]] = defaultdict(dict)
    for name in names:
        if found := re.fullmatch(r"(.*?)_?(?:([a-j])|(\d{1,2}))", name):
            groups[found[1] + "#" * bool(found[3])][
                int(found[3]) if found[3] else LETTERS.index(found[2])
            ] = name
    return [
        [group[place] for place in sorted(group)]
        for stem, group in groups.items()
        if len(group) > 1
        and min(group) <= stem.endswith("#")
        and max(group) - min(group) == len(group) - 1
    ]
