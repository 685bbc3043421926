"""Recognises and compares short text answers, such as names.

Two of them differ only where nothing suggests that they name one thing. "Tolstoy" and "Lev Tolstoi"
are therefore neither the same nor different, but unsure.
"""

import re
import unicodedata
from difflib import SequenceMatcher

from ..markup import strip_markup, unwrap
from ..small_talk import is_small_talk
from ..words import (
    FIRST_UNSPACED_CHARACTER,
    ORDINALS,
    asked_about,
    content_words,
    has_digit,
    is_foreign,
    split_words,
)
from . import dates, numeric, quantities, times

LONGEST_PHRASE = 8
"""In words. Anything longer is prose, which needs a judge."""
_MOST_WORDS_IN_TERM = 4
_MOST_CHARACTERS_IN_TERM = 40
_MOST_CHARACTERS_COMPARED = 80

# How alike two words must be, from 0 to 1, to be perhaps two spellings of one
_LEAST_SIMILARITY = 0.7
_LEAST_SIMILARITY_WITH_SAME_INITIAL = 0.55
_LEAST_SIMILARITY_IN_UNSPACED_SCRIPT = 0.5

# Words that may follow "The answer is" without being an answer
NO_ANSWER = re.compile(
    # "correct" or "the same as before"
    r"^(?:(?:in)?correct|right|wrong|accurate|clear|obvious|simple|unchanged|(?:the )?same)"
    r"(?:$| (?:as|and|in)\b)"
    # "as follows", "I don't know", or the prompt's own "your answer"
    r"|^(?:based on|as follows|often|usually|(?:short |your )?answer\d?\b|the items\b"
    r"|I (?:do not|don't|cannot|can't|am not) )"
    # "Paris or Rome"
    r"| \(?or ",
    re.IGNORECASE,
)
_STARTS_ON_YES_OR_NO = re.compile(r"(yes|no)(?:[,.!:]| [-–—]|$)", re.IGNORECASE)  # "Yes, it does"
_WORDS_FOR_YES = ("yes", "true", "ja", "oui", "sí", "sim", "да", "是", "是的", "はい", "نعم")
_WORDS_FOR_NO = ("no", "false", "nein", "non", "não", "нет", "否", "不是", "いいえ", "لا")

_SIGN_OF_SENTENCE = re.compile(
    # A pronoun, a verb or a negation, in English, German, French or Spanish: "I agree", "Ich weiß"
    r"\b(?:I(?='| [a-z])|[Ii]ch|[Jj]e|you|[Mm]y|it|is|are|was|were|[Nn]ot?|cannot|ist|est|es|mi|ma)"
    r"\b|n't|N/A"
    # "Paris, of course"
    r"|, [a-z]"
    # "none" and "unchanged", in German and French
    r"|(?i:\b(?:keine?|unverändert|inchangée?)\b)"
    # A question mark; and a comma, "I" or a negation in Chinese, Japanese or Arabic
    r"|[?？，、،我私]|不[知确確变變]|没有|ません"
)

_WORD_OF_NAME = re.compile(r"\w[\w'.-]*")
_SHORT_WORD = re.compile(r"(?<= )[a-z]{1,4}\b")
# In a shape, X is a capitalised word and x a short one: "the Lord of the Rings" is "the X x x X".
_SHAPE_OF_NAME = re.compile(r"(?:the |an? )?X(?: (?:x ){0,2}X)*")

_LETTER = re.compile(r"[^\W\d]")
_CLOSING_BRACKET = re.compile(r" \([^()]*\)?$")  # "Mumbai (Bombay)"
# Two words, joined by a space, that tell the members of a series apart
_SERIES = re.compile(
    r"-?[\d.]+ -?[\d.]+"  # Apollo 11 and Apollo 13
    r"|[ivx]+ [ivx]+"  # Henry VII and Henry VIII
    r"|[a-z] [a-z]"  # vitamin C and vitamin D
    r"|(?:(?:north|south|east|west)(?:ern)? ?){2}"  # North Korea and South Korea
)
# Two numbers, joined by a space, that may be one: the 60s are the 1960s, and 03 may be 3.
_ONE_NUMBER_TWICE = re.compile(r"\d\d(\d\d) \1|(\d\d) \d\d\2|0*(\d+) 0*\3")
_K_SOUND = re.compile("[cq]")
_VOWEL = re.compile("[aeiouyhw]")


def recognise(text: str, question: str = "") -> str | None:
    """Return a text without the marks around it, if it could be a short answer.

    "Yes, it does" gives "yes".
    """
    text = unwrap(text)
    if not split_words(text) or len(text.split()) > LONGEST_PHRASE or NO_ANSWER.search(text):
        return None
    yes_or_no = _STARTS_ON_YES_OR_NO.match(text)
    return yes_or_no[1].lower() if yes_or_no else text


def polarity(text: str) -> bool | None:
    """Return True for a word such as "yes", False for one such as "no", and otherwise None."""
    word = unwrap(text).casefold()
    if word in _WORDS_FOR_YES:
        return True
    if word in _WORDS_FOR_NO:
        return False
    return None


def is_capitalised(text: str) -> bool:
    """Say whether a text is written as a name or a title, with only short words in lower case."""
    shapes = []
    for word in _WORD_OF_NAME.findall(text):
        is_capital = word[0].isupper() or word[0].isdigit()
        shapes.append("X" if is_capital else word)
    shape = _SHORT_WORD.sub("x", " ".join(shapes))
    return bool(_SHAPE_OF_NAME.fullmatch(shape))


def is_term(text: str, question: str) -> bool:
    """Say whether a text names something ("carbon dioxide"), and is not a remark ("I agree").

    In another language than English, only its capitals and its length can tell.
    """
    if is_small_talk(text):
        return False
    if _SIGN_OF_SENTENCE.search(text):
        is_english_title = " " in text and text.istitle() and not is_foreign(question)
        if not is_english_title:  # "My Fair Lady" is one.
            return False
    if is_capitalised(text):
        return True
    most_words = 1 if is_foreign(question) else _MOST_WORDS_IN_TERM
    return len(text.split()) <= most_words and len(text) <= _MOST_CHARACTERS_IN_TERM


def compare(a: str, b: str, question: str = "") -> bool | None:
    """Say whether two short answers mean the same. None is unsure.

    They are compared as dates or quantities if they are such, and otherwise as text.
    """
    if dates.is_date(a) and dates.is_date(b):
        return dates.compare(a, b)
    if quantities.are_measured(a, b):
        return quantities.compare(a, b, question)
    is_same = _compare_texts(unwrap(strip_markup(a)), unwrap(strip_markup(b)), question)
    if is_same:
        return True
    if dates.is_date(a) or dates.is_date(b):
        return dates.compare(a, b)  # "Christmas Day" may be 25 December.
    if is_same is False and (quantities.may_restate(a, b) or quantities.may_restate(b, a)):
        return None
    return is_same


def _compare_texts(a: str, b: str, question: str) -> bool | None:
    """Compare two texts without markup: as yes or no, as times, as numbers, or word by word."""
    a_words = split_words(a)
    b_words = split_words(b)
    if not a_words or not b_words:
        return True if a == b else None

    a_polarity = polarity(a)
    b_polarity = polarity(b)
    if a_polarity is not None and b_polarity is not None:
        return a_polarity == b_polarity
    if a_polarity is not None or b_polarity is not None:
        return None
    if times.is_time(a) or times.is_time(b):
        return times.compare(a, b)
    if not _LETTER.search(a + b) and numeric.recognise(a) and numeric.recognise(b):
        return numeric.compare(a, b, question)

    if a_words == b_words:
        return True
    # "ice cream" and "icecream", but not "1 2" and "12"
    if "".join(a_words) == "".join(b_words) and not has_digit(a + b):
        return True
    if _words_before_bracket(a) == b_words or _words_before_bracket(b) == a_words:
        return True
    return _compare_differing_words(a, b, a_words, b_words, question)


def _words_before_bracket(text: str) -> list[str]:
    """Return a text's words, less a bracket at its end: "Mumbai (Bombay)" gives ["mumbai"]."""
    return split_words(_CLOSING_BRACKET.sub("", text))


def _compare_differing_words(
    a: str, b: str, a_words: list[str], b_words: list[str], question: str
) -> bool | None:
    """Compare two texts whose words are not all the same, by the words in which they differ."""
    # Repeating the question adds nothing: asked for an ocean, "Pacific Ocean" is "Pacific".
    asked = asked_about(question)
    a_new = [word for word in a_words if word.removesuffix("s") not in asked]
    b_new = [word for word in b_words if word.removesuffix("s") not in asked]
    if a_new and b_new:
        one_extends_other = set(a_words) < set(b_words) or set(b_words) < set(a_words)
        if a_new == b_new and one_extends_other:
            return True
        a_words = a_new
        b_words = b_new

    only_in_a = [word for word in a_words if word not in b_words]
    only_in_b = [word for word in b_words if word not in a_words]
    unshared = "".join(only_in_a + only_in_b)
    if unshared and not unshared.strip("+-#"):
        return False  # "C" and "C++"
    if len(only_in_a) == len(only_in_b) == 1:
        pair = f"{only_in_a[0]} {only_in_b[0]}"
        if _SERIES.fullmatch(pair):
            return None if _ONE_NUMBER_TWICE.fullmatch(pair) else False

    if _resembles(a_words, b_words) or _resembles(b_words, a_words):
        return None
    if not _scripts(a) & _scripts(b):
        return None  # "Tolstoy" and "Толстой"
    if is_term(a, question) and is_term(b, question):
        return False
    return None


def _resembles(words: list[str], others: list[str]) -> bool:
    """Say whether a phrase abbreviates another ("UK"), or has a word like one of the other's."""
    initials = "".join(word[0] for word in others if content_words(word))
    if len(initials) > 1:
        for word in words:
            if word.startswith(initials) or initials.startswith(word):
                return True

    other_spellings = _spellings(others)
    for spelling in _spellings(words):
        if any(_spelled_alike(spelling, other) for other in other_spellings):
            return True
    return False


def _spellings(words: list[str]) -> list[str]:
    """Return the words of a phrase that carry its meaning, and then all of it as one word."""
    meaningful = [word for word in words if content_words(word)]
    return [*(meaningful or words), "".join(words)]


def _spelled_alike(a: str, b: str) -> bool:
    """Say whether one word may be another, or a part of it, or another spelling of it."""
    if b in (a, ORDINALS.get(a)):
        return True
    # In Chinese or Japanese one character is a word.
    is_unspaced = a[0] > FIRST_UNSPACED_CHARACTER
    if a in b and (len(a) > 2 or is_unspaced):
        return True
    if len(a) > 1 and b.startswith(a):
        return True
    # Transliterations mostly keep the consonants: Koran and Quran.
    consonants = _consonants(a)
    if len(consonants) > 2 and consonants == _consonants(b):
        return True

    if is_unspaced:
        least_similarity = _LEAST_SIMILARITY_IN_UNSPACED_SCRIPT
    elif a[0] == b[0]:
        least_similarity = _LEAST_SIMILARITY_WITH_SAME_INITIAL
    else:
        least_similarity = _LEAST_SIMILARITY
    matcher = SequenceMatcher(None, a[:_MOST_CHARACTERS_COMPARED], b[:_MOST_CHARACTERS_COMPARED])
    return matcher.ratio() >= least_similarity


def _consonants(word: str) -> str:
    """Return a word without vowels, h, w or y, and with k for c and q: "quran" gives "krn"."""
    return _VOWEL.sub("", _K_SOUND.sub("k", word))


def _scripts(text: str) -> set[str]:
    """Return the names of the scripts that a text's letters are in, such as "LATIN"."""
    return {unicodedata.name(letter, "?").split()[0] for letter in text if letter.isalpha()}
