"""Recognises and compares maths expressions, in LaTeX or as typed.

What can be settled from the text is settled here. The rest goes to SymPy, through `algebra.py`.
"""

import re

from ..markup import strip_markup, trim
from ..words import as_typed
from . import algebra, dates, numeric, quantities, times

LONGEST_EXPRESSION = 1500
"""In characters."""
_MOST_NESTED_BRACKETS = 4
_UNDEFINED = "undefined"
"""The one spelling of an answer such as "no solution" or "does not exist"."""

_TYPED_SYMBOLS = str.maketrans(
    {
        "π": r"\pi ",
        "λ": r"\lambda ",
        "θ": r"\theta ",
        "∞": r"\infty ",
        "√": r"\sqrt",
        "∈": r"\in ",
        "∪": r"\cup ",
        "×": "*",
        "·": "*",
        "÷": "/",
        "–": "-",
        "≈": r"\approx",
        "≤": r"\le ",
        "≥": r"\ge ",
        "±": r"\pm ",
    }
)

_COMMAND_NAME = r"(?:arc)?(?:sin|cos|tan|sec|csc|cot)h?|sqrt|exp|log|ln|pi|lambda|theta|alpha|beta"
# "sin" or "pi", typed without LaTeX's backslash
_UNESCAPED_COMMAND = re.compile(rf"(?<![\\a-zA-Z])({_COMMAND_NAME})(?![a-zA-Z])")
# A word of four or more letters, or a common short one, that is not a LaTeX command or argument
_ENGLISH_WORD = re.compile(
    r"(?<![\\a-zA-Z{])"
    r"(?:[a-zA-Z]{4,}|(?i:the|and|not|for|you|yes|are|was|its|is|it|or|no|of|to|so|we|my)\b)"
)
# What may stand before "=" as the name of the answer
_NAME = re.compile(
    r"\\?[a-zA-Z]+(?:_\{?\w+\}?|\^2)?'*(?: ?\([\\\w ]{1,12}\))?"  # area, x_1, \sigma^2 or f'(x)
    r"|\\frac\{d\w?\}\{d\w\}.*|d\w/d\w"  # \frac{dy}{dx} or dy/dx
    r"|\\(?:int|det).*"  # \int x dx
)
_NO_VALUE = re.compile(
    r"undefined|not defined|does not exist|DNE|no (?:real )?solutions?", re.IGNORECASE
)
_BETWEEN_ROOTS = re.compile(r"(?:,| or| and) (?=[a-z] ?=)")  # in "x = 2 or x = 3"
_EQUALS_SIGN = re.compile("(?<![<>])=")
_WORD_CHARACTER = re.compile(r"\w")
_LETTER = re.compile(r"[a-zA-Z]")

# "x = 3" or "x \in [0, 1]"
_ASSIGNMENT = re.compile(r"(?P<variable>[a-zA-Z]) ?(?:=|\\in\b) ?(?P<value>[^=]+)")
_DEGREE_SIGN = re.compile(r" ?(?:\^\{?\\circ\}?|°)")
# The " cm^2" of "4\pi cm^2"
_CLOSING_UNIT = re.compile(r"(?<=[\d})i]) [a-z]{1,3}(?:/[a-z]{1,3})?(?:\^\{?\d\}?)?$")
_POWER_TOWER = re.compile(r"\^(?:\{\w+\}|\d+|[a-z])\^")  # 9^9^9
_EMPTY_OR_INFINITE = re.compile(r"emptyset|varnothing|infty|\{ ?\\\}")
_SHORT_WORDS = re.compile(r"(?!pi$)(?:[a-zA-Z]{2,3}\b[ ,!']*)+|N/A")  # "ja" or "oh no"
_ASKS_FOR_INTEGRAL = re.compile(
    r"indefinite integral|antiderivative|\bintegrate\b|\bintegral of|\\int(?![_a-z])|∫",
    re.IGNORECASE,
)
_HAS_LIMITS = re.compile(r"\bfrom\b.{1,40}\bto\b|\bdefinite")  # "from 0 to 1"

_SIZED_FRACTION = re.compile(r"\\[dt]frac")
_SPACE_OUTSIDE_NUMBER = re.compile(r"(?<!\d) | (?!\d)")
_BRACED_CHARACTER = re.compile(r"([\^_])\{(\w)\}")  # x^{2}

_BARE_EXPONENT = re.compile(r"\^(-?\d+)")  # x^10
_BARE_ROOT = re.compile(r"\\sqrt ?(\d+|[a-z])")  # \sqrt 12
_BRACKETED_ARGUMENT = re.compile(r"(\\sqrt|\^) ?\(((?:[^()]|\([^()]*\))*)\)")  # e^(2x)
_LOG_WITHOUT_BASE = re.compile(r"\\log(?! ?_)")
# The x of "x(x + 1)". The letters f, g and h are left to be functions.
_FACTOR_BEFORE_BRACKET = re.compile(r"((?<![\\a-zA-Z])[a-ei-z]|\\lambda|\\pi) ?(?=[(\[])")


def recognise(text: str, question: str = "") -> str | None:
    r"""Return a text as a maths expression, or None if it is not one.

    A name before the expression and an approximation after it are dropped:
    "area = 2\pi \approx 6.28" gives "2\pi". A name of one letter stays, as in "y = 2x".
    """
    text = trim(as_typed(text).translate(_TYPED_SYMBOLS), ' .,;:"')
    if text.startswith("<") and text.endswith(">"):
        text = text[1:-1]
    if not text or len(text) > LONGEST_EXPRESSION:
        return None
    if _NO_VALUE.fullmatch(text):
        return _UNDEFINED

    text = _final_form(_with_roots_listed(text), question)
    if _has_english_word(text):
        return quantities.recognise(text)  # "12 apples"
    if not _WORD_CHARACTER.search(text.replace(r"\checkmark", "")):
        return None
    return text


def _with_roots_listed(text: str) -> str:
    """Turn "x = 2 or x = 3" into "2, 3", and return any other text as it is."""
    equations = _BETWEEN_ROOTS.split(text)
    variables = {equation[:1] for equation in equations}
    if len(equations) == 1 or len(variables) > 1:
        return text
    roots = [equation.partition("=")[2].strip(" ,") for equation in equations]
    return ", ".join(roots)


def _final_form(text: str, question: str) -> str:
    """Return the result that a text ends on: "3" for "x = 1 + 2 = 3" or for "area = 3".

    An approximation after the result is dropped. An equation such as "y = 2x" stays whole.
    """
    equation, _, approximation = text.partition(r"\approx")
    # In "area \approx 6.28", the approximation is all the answer that there is.
    if approximation and _NAME.fullmatch(equation.strip()):
        equation = approximation
    sides = [side.strip() for side in _EQUALS_SIGN.split(equation)]

    if len(sides) > 2 and "," not in text:
        return sides[-1]
    if len(sides) == 2:
        left, right = sides
        if len(left) > 1 and (_NAME.fullmatch(left) or compact(left) in compact(question)):
            return right
    return " = ".join(sides)


def _has_english_word(text: str) -> bool:
    """Say whether a text has a word that is not the name of a function or a constant."""
    return bool(_ENGLISH_WORD.search(_UNESCAPED_COMMAND.sub(r"\\\1", text)))


def compare(a: str, b: str, question: str) -> bool | None:
    """Say whether two expressions are equal up to algebra. None is unsure.

    Where the question asks for an indefinite integral, they may differ by a constant.
    """
    if dates.is_date(a) and dates.is_date(b):
        return dates.compare(a, b)
    if (_has_unit(a) or _has_unit(b)) and quantities.parse(a) and quantities.parse(b):
        return quantities.compare(a, b, question)
    a_expression = _bare_expression(a, question)
    b_expression = _bare_expression(b, question)
    is_same = _compare_expressions(a_expression, b_expression, question)
    if is_same:
        return True
    # 500g is 0.5kg, though as products of letters they differ.
    if quantities.are_measured(a, b) and quantities.compare(a, b, question):
        return True
    return is_same


def _has_unit(text: str) -> bool:
    """Say whether a text is a number with a currency sign or a word, which cannot be a factor."""
    quantity = quantities.parse(text)
    if quantity is None:
        return False
    return bool(quantity.symbol) or _has_english_word(quantity.label)


def _bare_expression(text: str, question: str) -> str:
    """Return an answer or a key without its markup, its unit or its name."""
    if _has_unit(text):
        text = numeric.recognise(strip_markup(text)) or text
    text = strip_markup(text)
    return recognise(text, question) or text


def _compare_expressions(a: str, b: str, question: str) -> bool | None:
    """Say whether two expressions are equal, allowing for a leading "x =". None is unsure."""
    if written_alike(a, b):
        return True
    if times.is_time(a) or times.is_time(b):
        return times.compare(a, b)

    a_assignment = _ASSIGNMENT.fullmatch(a)
    b_assignment = _ASSIGNMENT.fullmatch(b)
    a_value = a_assignment["value"] if a_assignment else a
    b_value = b_assignment["value"] if b_assignment else b
    # Beside an equation such as "2x - y = 0", "y = 2x" is an equation too.
    if " = " in a_value + b_value:
        return _compare_values(a, b, question)

    same_value = _compare_values(a_value, b_value, question)
    if not a_assignment or not b_assignment or a_assignment["variable"] == b_assignment["variable"]:
        return same_value
    # "x = 3" and "y = 3" are two lines, or one value under two names.
    if _compare_values(a, b, question):
        return True
    return False if same_value is False else None


def _compare_values(a: str, b: str, question: str) -> bool | None:
    """Compare two values or two equations: by their text, as numbers, or else by algebra."""
    may_be_radians = bool(_DEGREE_SIGN.search(a + b)) and "pi" in a + b
    a = _DEGREE_SIGN.sub("", a)
    b = _DEGREE_SIGN.sub("", b)
    if written_alike(a, b):
        return True

    has_letters = _LETTER.search((a + b).replace("\\frac", ""))
    if not has_letters and numeric.recognise(a) and numeric.recognise(b):
        same_number = numeric.compare(a, b, question)
        # "5!" is 5 with emphasis, or else 120.
        if same_number or "!" not in a + b:
            return same_number

    if _is_beyond_the_parser(a, b):
        return None
    if _UNDEFINED in (a, b):
        return None if _EMPTY_OR_INFINITE.search(a + b) else False
    if _SHORT_WORDS.fullmatch(a) or _SHORT_WORDS.fullmatch(b):
        return None  # A short word would parse as a product.
    return _compare_by_algebra(a, b, question, may_be_radians=may_be_radians)


def _is_beyond_the_parser(a: str, b: str) -> bool:
    """Say whether the LaTeX parser might misread two expressions, or never finish with them."""
    if a.count("'") != b.count("'"):
        return True  # It drops primes, and so takes f'(x) for f(x).
    if not (a + b).isascii() or max(len(a), len(b)) > LONGEST_EXPRESSION:
        return True
    return bool(_POWER_TOWER.search(f"{a} {b}"))


def _compare_by_algebra(a: str, b: str, question: str, *, may_be_radians: bool) -> bool | None:
    """Have SymPy compare two expressions. A difference that units could explain is unsure."""
    up_to_constant = bool(_ASKS_FOR_INTEGRAL.search(question)) and not _HAS_LIMITS.search(question)
    slack = float(max(numeric.rounding_slack(a), numeric.rounding_slack(b)))

    def ask(left: str, right: str) -> bool | None:
        """Ask SymPy whether two expressions are equal. None is unsure."""
        # In a fixed order, so that a pair has one result whichever side is the key.
        first, second = sorted((_strict_latex(left), _strict_latex(right)))
        return algebra.equal(first, second, up_to_constant, slack)

    is_same = ask(a, b)
    if is_same is not False:
        return is_same
    # Closing letters may be a unit, and not a factor.
    if may_be_radians or ask(_CLOSING_UNIT.sub("", a), _CLOSING_UNIT.sub("", b)):
        return None
    return False


def written_alike(a: str, b: str) -> bool:
    """Say whether two expressions are the same text, apart from spacing and optional braces."""
    return compact(a) == compact(b)


def compact(text: str) -> str:
    r"""Remove what does not change an expression's meaning: "x^{2} + \dfrac12" is "x^2+\frac12"."""
    text = _SIZED_FRACTION.sub(r"\\frac", text)
    text = _SPACE_OUTSIDE_NUMBER.sub("", text)
    return _BRACED_CHARACTER.sub(r"\1\2", text)


def _strict_latex(text: str) -> str:
    """Rewrite an expression so that the LaTeX parser reads it as meant: "x^10" as "x^{10}"."""
    text = _UNESCAPED_COMMAND.sub(r"\\\1 ", text)
    text = text.replace("<=", "\\le ").replace(">=", "\\ge ")
    text = _BARE_EXPONENT.sub(r"^{\1}", text)
    text = _BARE_ROOT.sub(r"\\sqrt{\1}", text)
    for _ in range(_MOST_NESTED_BRACKETS):
        text = _BRACKETED_ARGUMENT.sub(r"\1{\2}", text)
    text = _LOG_WITHOUT_BASE.sub(r"\\ln", text)
    return _FACTOR_BEFORE_BRACKET.sub(r"\1 \\cdot ", text)
