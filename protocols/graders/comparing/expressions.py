"""Maths expressions, in LaTeX or as typed."""

import re

from ..markup import plain, trimmed
from ..words import typed_out
from . import algebra, dates, numeric, quantities

LONGEST_EXPRESSION = 1500

_FUNCTIONS = r"(?:arc)?(?:sin|cos|tan|sec|csc|cot)h?|sqrt|exp|log|ln|pi|lambda|theta|alpha|beta"
_UNESCAPED = re.compile(rf"(?<![\\a-zA-Z])({_FUNCTIONS})(?![a-zA-Z])")
_PROSE = re.compile(
    r"(?<![\\a-zA-Z{])(?:[a-zA-Z]{4,}|(?i:the|and|not|for|you|yes|are|was|its|is|it|or|no|of|to|so|we|my)\b)"
)
_NAME = re.compile(
    r"\\?[a-zA-Z]+(?:_\{?\w+\}?|\^2)?'*(?: ?\([\\\w ]{1,12}\))?|\\frac\{d\w?\}\{d\w\}.*|d\w/d\w|\\(?:int|det).*"
)
_SYMBOLS = {
    "π": r"\pi ",
    "λ": r"\lambda ",
    "θ": r"\theta ",
    "∞": r"\infty ",
    "√": r"\sqrt",
    "∈": r"\in ",
    "∪": r"\cup ",
}
_SYMBOLS |= {
    "×": "*",
    "·": "*",
    "÷": "/",
    "–": "-",
    "≈": r"\approx",
    "≤": r"\le ",
    "≥": r"\ge ",
    "±": r"\pm ",
}
_INTEGRAL = re.compile(
    r"indefinite integral|antiderivative|\bintegrate\b|\bintegral of|\\int(?![_a-z])|∫", re.I
)
_NO_VALUE = re.compile(
    r"undefined|not defined|does not exist|DNE|no (?:real )?solutions?", re.IGNORECASE
)
_VARIABLE = re.compile(r"([a-zA-Z]) ?(?:=|\\in\b) ?([^=]+)")
_DEGREES = re.compile(r" ?(?:\^\{?\\circ\}?|°)")
_UNIT = re.compile(r"(?<=[\d})i]) [a-z]{1,3}(?:/[a-z]{1,3})?(?:\^\{?\d\}?)?$")
_TOWER = re.compile(r"\^(?:\{\w+\}|\d+|[a-z])\^")


def exact(text: str, question: str = "") -> str | None:
    """An expression without the approximation after it, or a name in front of it that is more than a letter."""
    text = trimmed(typed_out(text).translate(str.maketrans(_SYMBOLS)), ' .,;:"')
    if text.startswith("<") and text.endswith(">"):
        text = text[1:-1]
    if not text or len(text) > LONGEST_EXPRESSION:
        return None
    if _NO_VALUE.fullmatch(text):
        return "undefined"
    roots = re.split(r"(?:,| or| and) (?=[a-z] ?=)", text)
    if len(roots) > 1 and len({root[:1] for root in roots}) == 1:
        text = ", ".join(root.partition("=")[2].strip(" ,") for root in roots)
    before, _, after = text.partition(r"\approx")
    sides = [
        side.strip()
        for side in re.split(
            "(?<![<>])=", after if after and _NAME.fullmatch(before.strip()) else before
        )
    ]
    is_chain = len(sides) > 2 and "," not in text
    is_named = len(sides) == 2 and (
        _NAME.fullmatch(sides[0]) or compact(sides[0]) in compact(question)
    )
    if is_chain or (is_named and len(sides[0]) > 1):
        sides = sides[-1:]
    text = " = ".join(sides)
    if _PROSE.search(_UNESCAPED.sub(r"\\\1", text)):
        return quantities.exact(text)
    return text if re.search(r"\w", text.replace(r"\checkmark", "")) else None


def same(a: str, b: str, question: str) -> bool | None:
    """Equal up to algebra; an indefinite integral, up to a constant."""
    if dates.is_date(a) and dates.is_date(b):
        return dates.same(a, b)
    if (_has_unit(a) or _has_unit(b)) and quantities.parse(a) and quantities.parse(b):
        return quantities.same(a, b, question)
    verdict = _same_expression(_without_unit(a), _without_unit(b), question)
    if verdict:
        return True
    # 500g is 0.5kg, though as products of letters they differ.
    if quantities.are_measured(a, b) and quantities.same(a, b, question):
        return True
    return verdict


def _without_unit(text: str) -> str:
    figure = numeric.exact(plain(text)) if _has_unit(text) else None
    return figure or text


def _has_unit(text: str) -> bool:
    """Say whether a text is a number with a currency sign or a word, neither of which can be a factor."""
    quantity = quantities.parse(text)
    return quantity is not None and bool(
        quantity.symbol or _PROSE.search(_UNESCAPED.sub(r"\\\1", quantity.label))
    )


def _same_expression(a: str, b: str, question: str) -> bool | None:
    a, b = (exact(text, question) or text for text in (plain(a), plain(b)))
    if written_alike(a, b):
        return True
    if numeric.is_time(a) or numeric.is_time(b):
        return numeric.same_time(a, b)
    named = [_VARIABLE.fullmatch(text) for text in (a, b)]
    values = [found[2] if found else text for found, text in zip(named, (a, b), strict=True)]
    if " = " in "".join(values):
        return _same_value(a, b, question)
    verdict = _same_value(values[0], values[1], question)
    if named[0] and named[1] and named[0][1] != named[1][1]:
        # x = 3 and y = 3 are two lines, or one value under two names.
        return _same_value(a, b, question) or (None if verdict is not False else False)
    return verdict


def _same_value(a: str, b: str, question: str) -> bool | None:
    may_be_radians = bool(_DEGREES.search(a + b)) and "pi" in a + b
    a, b = _DEGREES.sub("", a), _DEGREES.sub("", b)
    if written_alike(a, b):
        return True
    if (
        not re.search(r"[a-zA-Z]", (a + b).replace("\\frac", ""))
        and numeric.exact(a)
        and numeric.exact(b)
    ):
        verdict = numeric.same(a, b, question)
        if verdict or "!" not in a + b:  # 5! is 5 with emphasis, or 120
            return verdict
    if a.count("'") != b.count("'"):
        return None  # The parser drops primes.
    if (
        not (a + b).isascii()
        or _TOWER.search(f"{a} {b}")
        or max(len(a), len(b)) > LONGEST_EXPRESSION
    ):
        return None
    if "undefined" in (a, b):
        return None if re.search(r"emptyset|varnothing|infty|\{ ?\\\}", a + b) else False
    if any(re.fullmatch(r"(?!pi$)(?:[a-zA-Z]{2,3}\b[ ,!']*)+|N/A", side) for side in (a, b)):
        return None  # A short word parses as a product.
    up_to_constant = bool(_INTEGRAL.search(question)) and not re.search(
        r"\bfrom\b.{1,40}\bto\b|\bdefinite", question
    )
    slack = float(max(numeric.rounding_slack(a), numeric.rounding_slack(b)))

    def equal(*sides: str) -> bool | None:
        first, second = sorted(map(_latex, sides))
        return algebra.equal(first, second, up_to_constant, slack)

    verdict = equal(a, b)
    # Closing letters may be a unit, and not a factor.
    return (
        None
        if verdict is False and (may_be_radians or equal(_UNIT.sub("", a), _UNIT.sub("", b)))
        else verdict
    )


def written_alike(a: str, b: str) -> bool:
    return compact(a) == compact(b)


def compact(text: str) -> str:
    text = re.sub(r"\\[dt]frac", r"\\frac", text)
    return re.sub(r"([\^_])\{(\w)\}", r"\1\2", re.sub(r"(?<!\d) | (?!\d)", "", text))


def _latex(text: str) -> str:
    """Spell out what the LaTeX parser would read differently from a person."""
    text = _UNESCAPED.sub(r"\\\1 ", text).replace("<=", "\\le ").replace(">=", "\\ge ")
    text = re.sub(r"\\sqrt ?(\d+|[a-z])", r"\\sqrt{\1}", re.sub(r"\^(-?\d+)", r"^{\1}", text))
    # Innermost first, a few levels deep: sqrt(x) and e^(x) as typed.
    for _ in range(4):
        text = re.sub(r"(\\sqrt|\^) ?\(((?:[^()]|\([^()]*\))*)\)", r"\1{\2}", text)
    text = re.sub(r"\\log(?! ?_)", r"\\ln", text)
    return re.sub(r"((?<![\\a-zA-Z])[a-ei-z]|\\lambda|\\pi) ?(?=[(\[])", r"\1 \\cdot ", text)
