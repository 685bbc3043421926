"""Short text answers. Two differ only where nothing suggests that they name one thing."""

import re
import unicodedata
from difflib import SequenceMatcher

from ..markup import plain, unwrapped
from ..small_talk import is_small_talk
from ..words import ORDINALS, asked_about, is_foreign, topic, words
from . import dates, numeric, quantities

LONGEST_PHRASE = 8
"""In words. Anything longer is prose, which needs a judge."""

NO_ANSWER = re.compile(
    r"^(?:(?:in)?correct|right|wrong|accurate|clear|obvious|simple|unchanged|(?:the )?same)(?:$| (?:as|and|in)\b)"
    r"|^(?:based on|as follows|often|usually|(?:short |your )?answer\d?\b|the items\b"
    r"|I (?:do not|don't|cannot|can't|am not) )| \(?or ",
    re.IGNORECASE,
)
_YES_OR_NO = re.compile(r"(yes|no)(?:[,.!:]| [-–—]|$)", re.IGNORECASE)
_POLAR = dict.fromkeys(
    ["yes", "true", "ja", "oui", "sí", "sim", "да", "是", "是的", "はい", "نعم"], True
)
_POLAR |= dict.fromkeys(
    ["no", "false", "nein", "non", "não", "нет", "否", "不是", "いいえ", "لا"], False
)
_SENTENCE = re.compile(
    r"\b(?:I(?='| [a-z])|[Ii]ch|[Jj]e|you|[Mm]y|it|is|are|was|were|[Nn]ot?|cannot|ist|est|es|mi|ma)\b|n't|N/A|, [a-z]"
    r"|(?i:\b(?:keine?|unverändert|inchangée?)\b)|[?？，、،我私]|不[知确確变變]|没有|ません"
)
_CAPITALISED = re.compile(r"(?:the |an? )?X(?: (?:x ){0,2}X)*")
# Names that differ in nothing but one of these, such as Henry VII and Henry VIII, are two names.
_SERIES = re.compile(
    r"-?[\d.]+ -?[\d.]+|[ivx]+ [ivx]+|[a-z] [a-z]|(?:(?:north|south|east|west)(?:ern)? ?){2}"
)


def exact(text: str, question: str = "") -> str | None:
    text = unwrapped(text)
    if not words(text) or len(text.split()) > LONGEST_PHRASE or NO_ANSWER.search(text):
        return None
    return polar[1].lower() if (polar := _YES_OR_NO.match(text)) else text


def polarity(text: str) -> bool | None:
    return _POLAR.get(unwrapped(text).casefold())


def is_capitalised(text: str) -> bool:
    """As a name or a title is, with at most short words in lower case."""
    shape = (
        word
        if at == 0 and word in ("the", "a", "an")
        else "X"
        if word[0].isupper() or word[0].isdigit()
        else word
        for at, word in enumerate(re.findall(r"\w[\w'.-]*", text))
    )
    return bool(_CAPITALISED.fullmatch(re.sub(r"(?<= )[a-z]{1,4}\b", "x", " ".join(shape))))


def is_term(text: str, question: str) -> bool:
    """Whether the words name something, and are not a remark. In another language only the shape can tell."""
    if is_small_talk(text) or (
        _SENTENCE.search(text) and not (" " in text and text.istitle() and not is_foreign(question))
    ):
        return False
    return is_capitalised(text) or (
        len(text.split()) <= (1 if is_foreign(question) else 4) and len(text) <= 40
    )


def same(a: str, b: str, question: str = "") -> bool | None:
    """Compare two short answers: as dates or quantities if they are such, and otherwise by their words."""
    if dates.is_date(a) and dates.is_date(b):
        return dates.same(a, b)
    if quantities.are_measured(a, b):
        return quantities.same(a, b, question)
    verdict = _same_words(a, b, question)
    if verdict:
        return True
    if dates.is_date(a) or dates.is_date(b):
        return dates.same(a, b)  # "Christmas Day" may be 25 December.
    if verdict is False and (quantities.may_restate(a, b) or quantities.may_restate(b, a)):
        return None
    return verdict


def _same_words(a: str, b: str, question: str) -> bool | None:
    a, b = unwrapped(plain(a)), unwrapped(plain(b))
    ours, theirs = words(a), words(b)
    if not ours or not theirs:
        return a == b or None
    if polarity(a) is not None or polarity(b) is not None:
        return None if None in (polarity(a), polarity(b)) else polarity(a) == polarity(b)
    if numeric.is_time(a) or numeric.is_time(b):
        return numeric.same_time(a, b)
    if not re.search(r"[^\W\d]", a + b) and numeric.exact(a) and numeric.exact(b):
        return numeric.same(a, b, question)
    if ours == theirs or ("".join(ours) == "".join(theirs) and not re.search(r"\d", a + b)):
        return True
    if any(words(re.sub(r" \([^()]*\)?$", "", x)) == words(y) for x, y in ((a, b), (b, a))):
        return True
    # Repeating the question adds nothing: asked for an ocean, "Pacific Ocean" is "Pacific".
    asked = asked_about(question)
    new = [
        [word for word in side if word.removesuffix("s") not in asked] for side in (ours, theirs)
    ]
    if new[0] and new[0] == new[1] and (set(ours) < set(theirs) or set(theirs) < set(ours)):
        return True
    ours, theirs = new if all(new) else (ours, theirs)
    only = (
        [word for word in ours if word not in theirs],
        [word for word in theirs if word not in ours],
    )
    if any(only) and not "".join(only[0] + only[1]).strip("+-#"):
        return False
    if len(only[0]) == len(only[1]) == 1 and _SERIES.fullmatch(
        pair := f"{only[0][0]} {only[1][0]}"
    ):
        # The 60s are the 1960s, and 03 may be 3.
        return None if re.fullmatch(r"\d\d(\d\d) \1|(\d\d) \d\d\2|0*(\d+) 0*\3", pair) else False
    is_near = (
        _may_be_one(ours, theirs) or _may_be_one(theirs, ours) or not _scripts(a) & _scripts(b)
    )
    return None if is_near or not (is_term(a, question) and is_term(b, question)) else False


def _may_be_one(ours: list[str], theirs: list[str]) -> bool:
    """A shared or nearly shared word, or an abbreviation."""
    initials = "".join(word[0] for word in theirs if topic(word))
    if len(initials) > 1 and any(
        word.startswith(initials) or initials.startswith(word) for word in ours
    ):
        return True
    ours, theirs = (
        [*([word for word in side if topic(word)] or side), "".join(side)]
        for side in (ours, theirs)
    )
    return any(_spelled_alike(x, y) for x in ours for y in theirs)


def _spelled_alike(a: str, b: str) -> bool:
    # In Chinese or Japanese one character is a word.
    is_dense = a[0] > "\u2e80"
    if (
        b in (a, ORDINALS.get(a))
        or (a in b and (len(a) > 2 or is_dense))
        or (len(a) > 1 and b.startswith(a))
    ):
        return True
    # Transliterations mostly keep the consonants: Koran and Quran.
    ours, theirs = (re.sub("[aeiouyhw]", "", re.sub("[cq]", "k", word)) for word in (a, b))
    least = 0.5 if is_dense else 0.55 if a[0] == b[0] else 0.7
    return (len(ours) > 2 and ours == theirs) or SequenceMatcher(
        None, a[:80], b[:80]
    ).ratio() >= least


def _scripts(text: str) -> set[str]:
    return {unicodedata.name(letter, "?").split()[0] for letter in text if letter.isalpha()}
