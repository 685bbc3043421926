"""Text as comparable words, and what a question is about."""

import re
import unicodedata
from functools import lru_cache

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: n for n, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split())}
NUMBER_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), start=2)}
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
ORDINALS = {word: str(n) for n, word in enumerate(_ORDINALS.split(), start=1)}
ORDINALS |= {f"{word.replace('ty', 'tie')}th": str(n) for word, n in NUMBER_WORDS.items() if n > 12}

_GLUE = re.compile(
    "an?|the|is|are|was|were|be|of|in|on|at|to|by|for|from|with|and|as|that|which|what|who|where|when|how|many|much|"
    "do|does|did|has|have|it|its|this|there|called|name|correct"
)
_ENGLISH = re.compile(
    r"(?i)\b(?:the|of|is|are|and|it|you|my|this|that|than|not|but|with|wh(?:at|ich|o|en|ere)|how|does|can|find|order"
    r"|from|there|their|many|each|compute|evaluate|simplify|solve|calculate)\b"
)
_SCRIPTS = re.compile("([⁰¹²³⁴-⁹⁺⁻ⁿ]+)|([₀-₉]+)|[¼-¾⅐-⅞]")
_MARKS = str.maketrans("⁄−٫٬", "/-.,")
_WORD = re.compile(
    r"(?:(?<!\w)-)?\d+(?:\.\d+)?|[^\s\d!-/:-@\[-`{-~–—。、«»「」『』《》¿¡·・]+|(?<=\w)(?:[+#]+|-$)"
)


def typed_out(text: str) -> str:
    """Raised, lowered and fraction characters as a keyboard gives them. Unicode's own folding makes 3½ into 31/2."""

    def typed(found: re.Match[str]) -> str:
        flat = unicodedata.normalize("NFKC", found[0])
        return f"^{{{flat}}}" if found[1] else f"_{{{flat}}}" if found[2] else f" {flat}"

    return _SCRIPTS.sub(typed, text).translate(_MARKS).replace("  ", " ").strip()


def words(text: str) -> list[str]:
    """Lower-case words without accents or a leading article. A closing sign is a word, since C++ is not C."""
    letters = re.sub(
        "[\u0300-\u036f]", "", unicodedata.normalize("NFKD", typed_out(text).casefold())
    )
    letters = re.sub(r"(?<=\b\w)\.(?=[a-z]\b)|'", "", letters.replace("&", " and "))
    found = [str(NUMBER_WORDS.get(word, word)) for word in _WORD.findall(letters)]
    return (
        found[1:]
        if found[1:] and found[0] in ("a", "an", "the") and found[1][0] not in "+-#"
        else found
    )


def topic(text: str) -> frozenset[str]:
    """The words that carry meaning, without plural endings."""
    return frozenset(word.removesuffix("s") for word in words(text) if not _GLUE.fullmatch(word))


@lru_cache(maxsize=256)
def asked_about(question: str) -> frozenset[str]:
    """The topic of the sentence that asks, apart from any passage before it and options after it."""
    asking = question.rpartition("?")[0] or question.strip().partition("\n")[0]
    return topic(re.split(r"\n|\. ", asking)[-1])


def is_foreign(text: str) -> bool:
    """Whether there are enough words to tell, and no sign of English."""
    return len(re.findall(r"[\u3040-\ud7af]|[^\W\d_]{2,}", text)) > 1 and not _ENGLISH.search(text)
