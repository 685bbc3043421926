"""What a key says about its question, before any model is called."""

import re

from .answer_types import MULTIPLE_CHOICE, Options, format_of, read_answer, same_answer
from .comparing import choice, expressions, lists, numeric, phrases, quantities
from .markup import plain

_FORMULA = re.compile(
    r"^[a-z] - [a-z]$|[\\^=√π²]|\d[a-z]\b|[\w)] ?[+*] ?[\w(]|\b[a-z] ?[-/] ?\d|\w\(\w|^[(\[]-?\d[^,]*,.*[)\]]$"
)
_PROSE = re.compile(
    r"\b(?:unless|if|must|should|only|except|within|because|but|can|will|you|we)\b|[a-z]{3}\. [A-Z]"
    r"|^(?i:(?:yes|no), (?!yes|no))"
)
# "12 cm" is a number; "3D" and "7 Wonders" are names, and "3,5" might be two numbers.
_NO_PLAIN_NUMBER = re.compile(
    r"[=\\]|\d[A-Za-z]|\d [A-Z][a-z]|\d,(?!\d{3}(?!\d))\d|\.\d+[.,]\d|\d{4},\d|[^ -~\d€£¥₹°μ²³–≈×]|\d[²³]|\^\{?[a-z]"
)
_SEPARATED = re.compile(r"[,;] |\d,\d+,|\d,-\d|[a-z],[a-z]", re.IGNORECASE)
_DATE = re.compile(r"[a-z] \d{1,2}, \d{4}$")


def infer_answer_type(question: str, key: str) -> str | None:
    """The type that a key looks like, or None where it is prose that no rule can grade."""
    if len(key) > expressions.LONGEST_EXPRESSION:
        return None
    text = plain(key)
    if choice.listed_in(question) and format_of("choice", question, ()).exact(text, question):
        return "choice"
    if _PROSE.search(text):
        return None
    if numeric.exact(text) and len(text.split()) <= 2 and not _NO_PLAIN_NUMBER.search(text):
        return "number"
    if _FORMULA.search(text) and expressions.exact(text):
        return "math"
    if _SEPARATED.search(text) and not _DATE.search(text):
        is_list = all(len(item.split()) <= 3 for item in lists.items(text)) and lists.exact(text)
        return "list" if is_list else None
    return "text" if len(text.split()) <= 6 and phrases.exact(text) else None


def key_problem(answer_type: str, question: str, key: str, options: Options = ()) -> str | None:
    """Why no reply could ever match this key, if that is so."""
    if len(key) > expressions.LONGEST_EXPRESSION:
        return "the key is too long for a rule to compare; prose needs answer_type: judged"
    form, text = format_of(answer_type, question, options), plain(key)
    if not text:
        return "the key is empty"
    if form.exact(text, question):
        said = read_answer(
            answer_type, f"Final answer: {' '.join(key.split())}", question, options
        ).answer
        is_accepted = said is not None and same_answer(answer_type, said, key, question, options)
        return (
            None
            if is_accepted
            else "a reply that gave the key word for word would not be read as right"
        )
    if answer_type in MULTIPLE_CHOICE:
        letters = ", ".join(choice.lettered(options or choice.listed_in(question)))
        return (
            f"the key is not one of the options ({letters})"
            if letters
            else "the key is not an option's letter"
        )
    if form.exact in (numeric.exact, quantities.exact):
        return "the key is not a number"
    if form.exact is expressions.exact:
        return "the key is not a maths expression"
    if form.listing:
        return "the key is not a list of short items separated by commas"
    return f"the key is not one phrase of at most {phrases.LONGEST_PHRASE} words; prose needs answer_type: judged"
