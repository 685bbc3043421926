"""Multiple choice. The answer is a letter, even where the reply gives the option's text."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from string import ascii_uppercase as LETTERS

from ..markup import plain, trimmed, unwrapped
from . import dates, expressions, phrases, quantities

_LABEL = re.compile(r"(?<!\S)(?:[(\[]([A-Za-z])[)\]]|([A-Za-z])(?:\)|[.:](?=\s)))")
_LEADING = re.compile(
    r"(?:(?:option|choice|letter) )?(?:[(\[]([a-z])[)\]]|([a-z])"
    r"(?:\2{4}|(?=$|[).:,]| [-–—(]))\)?)(?=$|[\s.:,~])(?P<rest>.*)",
    re.IGNORECASE,
)
_NAMED = re.compile(
    r"\b(?:[Oo]ption|[Cc]hoice|[Ll]etter) \(?([A-Z])\b|(?<![\w(])\(?([A-Z])\)|\b([A-Z])\3{4}\b"
)
TRACE = re.compile(r"(?<![A-Za-z'])(?!A [a-z]|I[ '])[A-J](?![A-Za-z])|(?<=\()[a-j](?=\))")
_SECOND_LETTER = re.compile(
    r"^\W{0,3}(?i:(?:or|and|maybe|possibly|perhaps|oder|und|ou|et|o|y|или) ){0,2}\(?[A-Z]\)?(?:$|[,).])"
)


@lru_cache(maxsize=256)
def listed_in(question: str) -> tuple[str, ...]:
    """The options of a question whose dataset gave none apart from it: the longest run of labels from A."""
    text = "\n".join(map(plain, question.replace("\\textbf", " \\textbf").splitlines()))
    # A letter that ends a line is a unit or a name, as in "0.1 A."
    labels = [
        x
        for x in _LABEL.finditer(text)
        if _starts_line(x) or text[x.end() : x.end() + 1] not in ("", "\n")
    ]
    runs = [*_runs(labels), *_runs(filter(_starts_line, labels))]
    run = max(reversed(runs), key=lambda run: (len(run), sum(map(_starts_line, run))), default=[])
    if len(run) < 2:
        return ()
    ends = [label.start() for label in run[1:]] + [len(text)]
    texts = (
        text[label.end() : end].strip().partition("\n")[0]
        for label, end in zip(run, ends, strict=True)
    )
    return tuple(trimmed(text.partition(" If you cannot")[0], " ,;.") or "?" for text in texts)


def lettered(options: Iterable[str]) -> dict[str, str]:
    """An empty option is not offered, and the others keep their letters."""
    return {letter: option for letter, option in zip(LETTERS, options, strict=False) if option}


def exact(offered: Mapping[str, str], text: str, question: str = "") -> str | None:
    text = unwrapped(text)
    label = _LEADING.match(text)
    if label and (letter := (label[1] or label[2]).upper()) in (offered or "ABCDEFGHIJ"):
        rest = trimmed(re.sub(r"^[ .:,]*[-–—](?!\.?\d)", "", label["rest"]), " .:,~").rstrip("-–— ")
        if not rest or _by_text(rest, offered) == letter:
            return letter
        if _by_text(rest, offered) or _SECOND_LETTER.match(rest) or _NAMED.search(rest):
            return None
        return _by_text(text, offered) or letter
    if text[:1] in offered and text[1:2] == " " and _by_text(text[2:], offered) == text[0]:
        return _by_text(text, offered) or text[0]
    letter = _by_text(text, offered)
    # The options have lost their dollar signs, so only the question can show that "€20" is not one of them.
    if letter and quantities.is_other_money(text, question):
        return None
    return letter


def same(offered: Mapping[str, str], a: str, b: str, question: str = "") -> bool | None:
    ours, theirs = exact(offered, plain(a)), exact(offered, plain(b))
    return ours == theirs if ours and theirs else None


def _runs(labels: Iterable[re.Match[str]]) -> list[list[re.Match[str]]]:
    """Every A starts a run, and ends none: it may be an option's own words, as in "Both (A) and (B)"."""
    runs: list[list[re.Match[str]]] = []
    for label in labels:
        place = ord((label[1] or label[2]).upper()) - ord("A")
        for run in runs[-8:]:
            if place == len(run) and _style(label) == _style(run[0]):
                run.append(label)
        if place == 0:
            runs.append([label])
    return runs


def _starts_line(label: re.Match[str]) -> bool:
    return label.start() == 0 or label.string[label.start() - 1] == "\n"


def _style(label: re.Match[str]) -> str:
    return re.sub("[a-z]", "a", re.sub("[A-Z]", "A", label[0]))


def _by_text(text: str, offered: Mapping[str, str]) -> str | None:
    """The one option with this text, by the strictest comparison that finds any."""
    text = unwrapped(text)
    for equal in (expressions.written_alike, _same_words, _same_date, _same_quantity):
        if letters := [letter for letter, option in offered.items() if equal(text, option)]:
            return letters[0] if len(letters) == 1 else None
    return None


def _same_words(a: str, b: str) -> bool:
    return not re.search(r"[\d\\+^]", a + b) and bool(phrases.same(a, b))


def _same_quantity(a: str, b: str) -> bool:
    return bool(quantities.same(a, b))


def _same_date(a: str, b: str) -> bool:
    return dates.is_date(a) and bool(dates.same(a, b))
