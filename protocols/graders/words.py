"""Splits text into words that can be compared, and finds the words that a question is about."""

import re
import unicodedata
from functools import lru_cache

_BELOW_TWENTY = """
zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
sixteen seventeen eighteen nineteen
"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_FIRST_ORDINALS = """
first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
"""

NUMBER_WORDS = {word: number for number, word in enumerate(_BELOW_TWENTY.split())}
NUMBER_WORDS |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), start=2)}


def _ordinals() -> dict[str, str]:
    """Return the digits of each ordinal that is one word: "3" for "third", "20" for "twentieth"."""
    ordinals = {word: str(number) for number, word in enumerate(_FIRST_ORDINALS.split(), start=1)}
    for word, number in NUMBER_WORDS.items():
        if number > 12:
            ordinals[word.replace("ty", "tie") + "th"] = str(number)
    return ordinals


ORDINALS = _ordinals()

CJK = "\u3040-\ud7af"
"""The characters of Chinese, Japanese and Korean, as a range for a pattern."""
FIRST_UNSPACED_CHARACTER = "\u2e80"
"""From here on come the scripts that put no spaces between words, such as Chinese and Japanese."""

_ARTICLES = ("a", "an", "the")
_STOP_WORD_LIST = """
a an the is are was were be of in on at to by for from with and as that which what who where when
how many much do does did has have it its this there called name correct
"""
_STOP_WORDS = frozenset(_STOP_WORD_LIST.split())
_ENGLISH_WORD = re.compile(
    r"\b(?:the|of|is|are|and|it|you|my|this|that|than|not|but|with|wh(?:at|ich|o|en|ere)|how|does"
    r"|can|find|order|from|there|their|many|each|compute|evaluate|simplify|solve|calculate)\b",
    re.IGNORECASE,
)
_WORD_IN_ANY_LANGUAGE = re.compile(rf"[{CJK}]|[^\W\d_]{{2,}}")

_SPECIAL_DIGITS = re.compile("(?P<raised>[⁰¹²³⁴-⁹⁺⁻ⁿ]+)|(?P<lowered>[₀-₉]+)|[¼-¾⅐-⅞]")
# The fraction slash, the minus sign, and Arabic's decimal and thousands separators
_SPECIAL_SIGNS = str.maketrans("⁄−٫٬", "/-.,")
_ACCENT = re.compile("[\u0300-\u036f]")
# The full stop inside "u.s", and any apostrophe
_MARK_INSIDE_WORD = re.compile(r"(?<=\b\w)\.(?=[a-z]\b)|'")
_PUNCTUATION = r"!-/:-@\[-`{-~–—。、«»「」『』《》¿¡·・"
_WORD = re.compile(
    r"(?:(?<!\w)-)?\d+(?:\.\d+)?"  # a number: -3.5
    rf"|[^\s\d{_PUNCTUATION}]+"  # letters
    r"|(?<=\w)(?:[+#]+|-$)"  # the sign that ends C++, C# or A-
)
_SENTENCE_END = re.compile(r"\n|\. ")
_DIGIT = re.compile(r"\d")


def as_typed(text: str) -> str:
    """Write raised, lowered and fraction characters as a keyboard would: "x²" becomes "x^{2}".

    Unicode's own folding will not do, since it makes "3½" into "31/2".
    """
    text = _SPECIAL_DIGITS.sub(_typed_digits, text).translate(_SPECIAL_SIGNS)
    return text.replace("  ", " ").strip()


def _typed_digits(special: re.Match[str]) -> str:
    """Return "^{2}" for "²", "_{2}" for "₂", and a space and a fraction for "½"."""
    digits = unicodedata.normalize("NFKC", special[0])
    if special["raised"]:
        return f"^{{{digits}}}"
    if special["lowered"]:
        return f"_{{{digits}}}"
    return f" {digits}"


def split_words(text: str) -> list[str]:
    """Return a text's words in lower case, without accents or a leading article.

    "The Three Cafés" gives "3" and "cafes". A closing sign is a word, since C++ is not C.
    """
    letters = unicodedata.normalize("NFKD", as_typed(text).casefold())
    letters = _ACCENT.sub("", letters)
    letters = _MARK_INSIDE_WORD.sub("", letters.replace("&", " and "))
    words = [str(NUMBER_WORDS.get(word, word)) for word in _WORD.findall(letters)]
    # The "A" of "A+" is a grade, and not an article.
    if len(words) > 1 and words[0] in _ARTICLES and words[1][0] not in "+-#":
        return words[1:]
    return words


def content_words(text: str) -> frozenset[str]:
    """Return the words of a text that carry its meaning, without plural endings."""
    words = split_words(text)
    return frozenset(word.removesuffix("s") for word in words if word not in _STOP_WORDS)


@lru_cache(maxsize=256)
def asked_about(question: str) -> frozenset[str]:
    """Return the content words of the one sentence of a question that does the asking.

    Any passage before it and any options after it are left out.
    """
    up_to_the_request = question.rpartition("?")[0]
    if not up_to_the_request:
        up_to_the_request = question.strip().partition("\n")[0]
    return content_words(_SENTENCE_END.split(up_to_the_request)[-1])


def is_foreign(text: str) -> bool:
    """Say whether a text has at least two words, and no sign of being in English."""
    return len(_WORD_IN_ANY_LANGUAGE.findall(text)) > 1 and not _ENGLISH_WORD.search(text)


def has_digit(text: str) -> bool:
    return bool(_DIGIT.search(text))
