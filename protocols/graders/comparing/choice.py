"""Recognises and compares multiple-choice answers. Each is a letter, even if given as its text."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from string import ascii_uppercase

from ..markup import strip_markup, trim, unwrap
from . import dates, expressions, phrases, quantities

_USUAL_LETTERS = "ABCDEFGHIJ"
"""The letters that count as answers where a question's options are not known."""
_MOST_OPEN_RUNS = 8

# An option's label in a question: "(A)", "[A]", "A)", "A." or "A:"
_LABEL = re.compile(r"(?<!\S)(?:[(\[]([A-Za-z])[)\]]|([A-Za-z])(?:\)|[.:](?=\s)))")
_Label = re.Match[str]

# An answer that starts on a letter, which is group 1 or group 2
_STARTS_ON_LETTER = re.compile(
    r"(?:(?:option|choice|letter) )?"
    r"(?:[(\[]([a-z])[)\]]"  # "(B)"
    r"|([a-z])(?:\2{4}|(?=$|[).:,]| [-–—(]))\)?)"  # "BBBBB", "B", "B)" or "B - Jupiter"
    r"(?=$|[\s.:,~])(?P<rest>.*)",
    re.IGNORECASE,
)
# The dash in "B - Jupiter", but not the minus sign in "C) -5"
_DASH_AFTER_LETTER = re.compile(r"^[ .:,]*[-–—](?!\.?\d)")
# What follows the first letter in "A, or maybe B"
_SECOND_LETTER = re.compile(
    r"^\W{0,3}(?i:(?:or|and|maybe|possibly|perhaps|oder|und|ou|et|o|y|или) ){0,2}"
    r"\(?[A-Z]\)?(?:$|[,).])"
)
# "option C", "(C)" or "CCCCC"
_NAMED_LETTER = re.compile(
    r"\b(?:[Oo]ption|[Cc]hoice|[Ll]etter) \(?([A-Z])\b|(?<![\w(])\(?([A-Z])\)|\b([A-Z])\3{4}\b"
)
_MATHS_SIGN = re.compile(r"[\d\\+^]")

CANDIDATE = re.compile(r"(?<![A-Za-z'])(?!A [a-z]|I[ '])[A-J](?![A-Za-z])|(?<=\()[a-j](?=\))")
"""A letter in prose that might be an answer: "B" or "(b)", but not "A planet" or "I think"."""


def options_by_letter(options: Iterable[str]) -> dict[str, str]:
    """Return options by their letters. An empty one is left out, and the others keep theirs."""
    pairs = zip(ascii_uppercase, options, strict=False)
    return {letter: option for letter, option in pairs if option}


@lru_cache(maxsize=256)
def options_in_question(question: str) -> tuple[str, ...]:
    """Return the options that stand in a question's own text, as in "A) Mars B) Jupiter".

    They follow the longest run of labels that starts from A.
    """
    # LiveBench's labels may follow their option with no space: "3\textbf{(B)}".
    lines = question.replace("\\textbf", " \\textbf").splitlines()
    text = "\n".join(strip_markup(line) for line in lines)
    labels = _best_run(text)
    if len(labels) < 2:
        return ()

    ends = [label.start() for label in labels[1:]] + [len(text)]
    options = []
    for label, end in zip(labels, ends, strict=True):
        first_line = text[label.end() : end].strip().partition("\n")[0]
        # LiveBench's instructions follow the last option on its line.
        option = first_line.partition(" If you cannot")[0]
        options.append(trim(option, " ,;.") or "?")
    return tuple(options)


def _best_run(text: str) -> list[_Label]:
    """Return the longest sequence of option labels in a text, such as "A)", "B)", "C)".

    A tie goes to the sequence with most labels at the start of a line, and then to the last.
    """
    labels = []
    for label in _LABEL.finditer(text):
        # A letter that ends a line is a unit or a name, as in "0.1 A."
        ends_line = text[label.end() : label.end() + 1] in ("", "\n")
        if _starts_line(label) or not ends_line:
            labels.append(label)

    def merit(run: list[_Label]) -> tuple[int, int]:
        """Score a sequence by its length, and then by how many of its labels start a line."""
        return len(run), sum(_starts_line(label) for label in run)

    at_line_starts = [label for label in labels if _starts_line(label)]
    runs = _runs(labels) + _runs(at_line_starts)
    return max(reversed(runs), key=merit, default=[])


def _runs(labels: list[_Label]) -> list[list[_Label]]:
    """Return each sequence of option labels that goes A, B, C and so on, in one style.

    Every A starts one, but ends none: it may be in an option's text, as in "Both (A) and (B)".
    """
    runs: list[list[_Label]] = []
    for label in labels:
        position = ord(_letter_of(label)) - ord("A")
        for run in runs[-_MOST_OPEN_RUNS:]:
            if position == len(run) and _style_of(label) == _style_of(run[0]):
                run.append(label)
        if position == 0:
            runs.append([label])
    return runs


def _letter_of(label: _Label) -> str:
    return (label[1] or label[2]).upper()


def _starts_line(label: _Label) -> bool:
    return label.start() == 0 or label.string[label.start() - 1] == "\n"


def _style_of(label: _Label) -> str:
    """Return an option label with A in place of its letter: "(c)" gives "(a)", "C." gives "A."."""
    style = re.sub("[A-Z]", "A", label[0])
    return re.sub("[a-z]", "a", style)


def recognise(offered: Mapping[str, str], text: str, question: str = "") -> str | None:
    """Return the letter of the option that a text names: "(b)", "B) Jupiter" or "Jupiter".

    `offered` holds the options' texts by letter, and is empty where they are not known.
    """
    text = unwrap(text)
    label = _STARTS_ON_LETTER.match(text)
    if label and _letter_of(label) in (offered or _USUAL_LETTERS):
        return _letter_with_text(label, offered)

    # "B Jupiter". The whole text comes first, since it may itself be an option.
    if text[:1] in offered and text[1:2] == " " and _letter_for_text(text[2:], offered) == text[0]:
        return _letter_for_text(text, offered) or text[0]

    letter = _letter_for_text(text, offered)
    # The options have lost their dollar signs, so only the question can show that "€20" is not one.
    if letter and quantities.is_other_currency(text, question):
        return None
    return letter


def _letter_with_text(label: _Label, offered: Mapping[str, str]) -> str | None:
    """Return the letter of an answer such as "B) Jupiter", or None if it names two options.

    Where the whole answer is an option's text, as "E. coli" may be, it is that option's letter.
    """
    letter = _letter_of(label)
    rest = _DASH_AFTER_LETTER.sub("", label["rest"])
    rest = trim(rest, " .:,~").rstrip("-–— ")
    if not rest:
        return letter
    named_by_rest = _letter_for_text(rest, offered)
    if named_by_rest == letter:
        return letter
    if named_by_rest or _SECOND_LETTER.match(rest) or _NAMED_LETTER.search(rest):
        return None
    # The letter may be the start of an option's text, as in "E. coli".
    return _letter_for_text(label.string, offered) or letter


def compare(offered: Mapping[str, str], a: str, b: str, question: str = "") -> bool | None:
    """Say whether two texts name the same option. None if either names none."""
    a_letter = recognise(offered, strip_markup(a))
    b_letter = recognise(offered, strip_markup(b))
    if not a_letter or not b_letter:
        return None
    return a_letter == b_letter


def _letter_for_text(text: str, offered: Mapping[str, str]) -> str | None:
    """Return the letter of the one option with this text, by the strictest test that finds any."""
    text = unwrap(text)
    for are_equal in (expressions.written_alike, _same_words, _same_date, _same_quantity):
        letters = [letter for letter, option in offered.items() if are_equal(text, option)]
        if letters:
            return letters[0] if len(letters) == 1 else None
    return None


def _same_words(a: str, b: str) -> bool:
    return not _MATHS_SIGN.search(a + b) and phrases.compare(a, b) is True


def _same_date(a: str, b: str) -> bool:
    return dates.is_date(a) and dates.compare(a, b) is True


def _same_quantity(a: str, b: str) -> bool:
    return quantities.compare(a, b) is True
