"""Examines a key before any model is called: what type it is, and whether a reply could match."""

import re

from .answer_format import AnswerFormat
from .answer_types import MULTIPLE_CHOICE, Options, format_of, read_answer, same_answer
from .comparing import choice, expressions, lists, numeric, phrases, quantities
from .markup import strip_markup

# The longest keys, in words, that are inferred to be of each type
_MOST_WORDS_IN_NUMBER = 2
_MOST_WORDS_IN_LIST_ITEM = 3
_MOST_WORDS_IN_TEXT = 6

_FORMULA = re.compile(
    r"^[a-z] - [a-z]$"  # p - q
    r"|[\\^=√π²]"  # \frac{1}{2}, x^2 or y = 3
    r"|\d[a-z]\b"  # 2x
    r"|[\w)] ?[+*] ?[\w(]"  # a + b
    r"|\b[a-z] ?[-/] ?\d"  # x/2
    r"|\w\(\w"  # f(x)
    r"|^[(\[]-?\d[^,]*,.*[)\]]$"  # (1, 2]
)
_PROSE = re.compile(
    # "Only within 30 days"
    r"\b(?:unless|if|must|should|only|except|within|because|but|can|will|you|we)\b"
    # A second sentence: "Thirty days. Keep the receipt."
    r"|[a-z]{3}\. [A-Z]"
    # "Yes, with a receipt", but not the list "yes, no, yes"
    r"|^(?i:(?:yes|no), (?!yes|no))"
)
# Keys that start as a number with a unit does, as "12 cm" is, but are something else
_NOT_A_PLAIN_NUMBER = re.compile(
    r"[=\\]"  # x = 3 or \frac{1}{2}
    r"|\d[A-Za-z]"  # 3D
    r"|\d [A-Z][a-z]"  # 7 Wonders
    r"|\d,(?!\d{3}(?!\d))\d"  # 3,5, which might be two numbers
    r"|\.\d+[.,]\d"  # 1.2.3
    r"|\d{4},\d"  # 1999,200
    r"|[^ -~\d€£¥₹°μ²³–≈×]"  # 3½, or any other character that a unit does not have
    r"|\d[²³]"  # 3²
    r"|\^\{?[a-z]"  # 2^n
)
# "red, green", "1,2,3", "1,-2" or "a,b"
_SEPARATOR = re.compile(r"[,;] |\d,\d+,|\d,-\d|[a-z],[a-z]", re.IGNORECASE)
_DATE_WITH_COMMA = re.compile(r"[a-z] \d{1,2}, \d{4}$")  # "July 3, 2001"


def infer_answer_type(question: str, key: str) -> str | None:
    """Return the type that a key looks like, or None if it is prose that no rule can grade."""
    if len(key) > expressions.LONGEST_EXPRESSION:
        return None
    text = strip_markup(key)
    if choice.options_in_question(question) and format_of("choice", question, ()).recognise(
        text, question
    ):
        return "choice"
    if _PROSE.search(text):
        return None
    if _is_plain_number(text):
        return "number"
    if _FORMULA.search(text) and expressions.recognise(text):
        return "math"
    if _SEPARATOR.search(text) and not _DATE_WITH_COMMA.search(text):
        return "list" if _is_list_of_short_items(text) else None
    if len(text.split()) <= _MOST_WORDS_IN_TEXT and phrases.recognise(text):
        return "text"
    return None


def _is_plain_number(text: str) -> bool:
    """Say whether a key is a number, with at most a unit: "12" or "12 cm"."""
    if len(text.split()) > _MOST_WORDS_IN_NUMBER or _NOT_A_PLAIN_NUMBER.search(text):
        return False
    return bool(numeric.recognise(text))


def _is_list_of_short_items(text: str) -> bool:
    """Say whether a key with commas is a list, and not a sentence."""
    if any(len(item.split()) > _MOST_WORDS_IN_LIST_ITEM for item in lists.split_items(text)):
        return False
    return bool(lists.recognise(text))


def key_problem(answer_type: str, question: str, key: str, options: Options = ()) -> str | None:
    """Return the reason why no reply could ever match a key, or None if the key is sound."""
    if len(key) > expressions.LONGEST_EXPRESSION:
        return "the key is too long for a rule to compare; prose needs answer_type: judged"
    answer_format = format_of(answer_type, question, options)
    text = strip_markup(key)
    if not text:
        return "the key is empty"
    if not answer_format.recognise(text, question):
        if answer_type in MULTIPLE_CHOICE:
            return _not_an_option(options or choice.options_in_question(question))
        return _not_in_format(answer_format)

    perfect_reply = f"Final answer: {' '.join(key.split())}"
    answer = read_answer(answer_type, perfect_reply, question, options).answer
    if answer is None or not same_answer(answer_type, answer, key, question, options):
        return "a reply that gave the key word for word would not be read as right"
    return None


def _not_an_option(options: Options) -> str:
    """Return the error message for a multiple-choice key that names none of the options."""
    letters = ", ".join(choice.options_by_letter(options))
    if letters:
        return f"the key is not one of the options ({letters})"
    return "the key is not an option's letter"


def _not_in_format(answer_format: AnswerFormat) -> str:
    """Return the error message for a key that is not an answer of its type."""
    if answer_format.recognise in (numeric.recognise, quantities.recognise):
        return "the key is not a number"
    if answer_format.recognise is expressions.recognise:
        return "the key is not a maths expression"
    if answer_format.is_list:
        return "the key is not a list of short items separated by commas"
    return (
        f"the key is not one phrase of at most {phrases.LONGEST_PHRASE} words; "
        "prose needs answer_type: judged"
    )
