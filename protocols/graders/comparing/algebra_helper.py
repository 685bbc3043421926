"""The process behind `algebra.equal`. For each line of JSON, it prints True, False or None.

It ends when its input closes, which happens however the parent dies. Text goes only to the LaTeX
grammar, never to `sympify` or math-verify's plain-expression parser, both of which call `eval`.
"""

import faulthandler
import json
import random
import re
import sys
from contextlib import redirect_stdout, suppress
from typing import Any

import sympy
from latex2sympy2_extended.latex2sympy2 import ConversionConfig, latex2sympy
from math_verify import verify

MEMORY_BYTES = 2 << 30
RELATIVE_TOLERANCE = 1e-12
_ABSOLUTE_TOLERANCE = 1e-100
_DIGITS_OF_POINT = 40
_DIGITS_OF_VALUE = 30

# A variable's value at a test point is a whole number from a range, divided by this prime.
_POINT_DENOMINATOR = 1009
# The negative range tells |x| from x.
_SPREAD_RANGES = [(100, 900), (1100, 1900), (2100, 4900), (-1900, -100)]
# Antiderivatives may differ by another constant past each singularity, so their points lie close.
_CLOSE_RANGES = [(310, 390)] * 4

_CONSTANT_OF_INTEGRATION = re.compile(r"\+ ?[CcK]$")
_CONSTANTS = {"i": sympy.I, "e": sympy.E}


def equal(a_latex: str, b_latex: str, up_to_constant: bool, slack: float) -> bool | None:
    """Say whether two LaTeX texts are equal, as values, as equations or as collections."""
    if up_to_constant:
        a_latex = _CONSTANT_OF_INTEGRATION.sub("", a_latex)
        b_latex = _CONSTANT_OF_INTEGRATION.sub("", b_latex)
    a = _parse(a_latex)
    b = _parse(b_latex)
    if a == b:
        return True
    if _is_scalar(a) and _is_scalar(b):
        return _agree_at_points(a.doit(), b.doit(), up_to_constant, slack)
    if isinstance(a, sympy.Eq) and isinstance(b, sympy.Eq):
        return _compare_equations(a, b)
    return _compare_collections(_as_interval(a), _as_interval(b))


def _parse(latex: str) -> Any:
    """Parse LaTeX into a SymPy object, in which i and e are the constants."""
    parsed: Any = latex2sympy(latex, conversion_config=ConversionConfig(lowercase_symbols=False))
    replacements = {symbol: _CONSTANTS.get(symbol.name, symbol) for symbol in parsed.free_symbols}
    return parsed.xreplace(replacements)


def _is_scalar(parsed: Any) -> bool:
    return isinstance(parsed, sympy.Expr) and not parsed.is_Matrix


def _agree_at_points(a: Any, b: Any, up_to_constant: bool, slack: float) -> bool:
    """Say whether two expressions have the same value at each of a few fixed points.

    That settles in milliseconds the identities that simplification takes minutes over, or misses.
    """
    if a == b:
        return True
    if a.is_Rational and b.is_Rational:
        return False

    if up_to_constant and (a.free_symbols or b.free_symbols):
        values = _values_at_points(a, b, _CLOSE_RANGES)
        first_a, first_b = values[0]
        constant = first_a - first_b
    else:
        values = _values_at_points(a, b, _SPREAD_RANGES)
        constant = 0

    for a_value, b_value in values:
        size = max(abs(a_value), abs(b_value))
        allowed_gap = RELATIVE_TOLERANCE * size + slack + _ABSOLUTE_TOLERANCE
        is_close = abs(a_value - b_value - constant) <= allowed_gap
        if not is_close:
            return False
    return True


def _values_at_points(a: Any, b: Any, ranges: list[tuple[int, int]]) -> list[tuple[Any, Any]]:
    """Return the values of two expressions at one point from each range."""
    symbols = sorted(a.free_symbols | b.free_symbols, key=str)
    rng = random.Random(0)
    values = []
    for low, high in ranges:
        point = {}
        for symbol in symbols:
            numerator = sympy.Float(rng.randint(low, high), _DIGITS_OF_POINT)
            point[symbol] = numerator / _POINT_DENOMINATOR
        a_value = a.xreplace(point).evalf(_DIGITS_OF_VALUE)
        b_value = b.xreplace(point).evalf(_DIGITS_OF_VALUE)
        # A negative point that leaves the real domain says nothing.
        if low > 0 or (a_value.is_real and b_value.is_real):
            values.append((a_value, b_value))
    return values


def _compare_equations(a: Any, b: Any) -> bool | None:
    """Say whether two equations are one curve, as they are if one is a multiple of the other."""
    a_moved_left = a.lhs - a.rhs
    b_moved_left = b.lhs - b.rhs
    ratio = sympy.simplify(a_moved_left / b_moved_left)
    if ratio.is_number and ratio.is_finite and ratio != 0:
        return True
    # Only polynomials of one degree must be multiples of each other to be one curve.
    a_polynomial = a_moved_left.as_poly(*a.free_symbols)
    b_polynomial = b_moved_left.as_poly(*b.free_symbols)
    if a_polynomial and b_polynomial and a_polynomial.total_degree() == b_polynomial.total_degree():
        return False
    return None


def _as_interval(parsed: Any) -> Any:
    """Turn inequalities in one unknown into the interval that they describe. Keep anything else."""
    is_inequality = isinstance(parsed, sympy.And | sympy.Rel) and not parsed.has(sympy.Eq)
    if not is_inequality or len(parsed.free_symbols) != 1:
        return parsed
    inequalities = parsed.args if isinstance(parsed, sympy.And) else [parsed]
    return sympy.And(*inequalities).as_set()


def _compare_collections(a: Any, b: Any) -> bool | None:
    """Have math-verify compare sets, intervals, tuples or matrices."""
    # Its result depends on which side is the key, so both orders are tried.
    forwards = verify(a, b, timeout_seconds=None)
    backwards = verify(b, a, timeout_seconds=None)
    if forwards and backwards:
        return True
    if forwards or backwards or _may_be_one_in_two_notations(a, b):
        return None
    # An equation is not comparable with a value.
    if a.is_Relational or b.is_Relational:
        return None
    return False


def _may_be_one_in_two_notations(a: Any, b: Any) -> bool:
    """Say whether two collections may differ only in notation: "2, 3" is a pair, or two roots."""
    if {type(a).__name__, type(b).__name__} == {"FiniteSet", "Interval"}:
        return True
    a_members = sorted(str(member) for member in a.args)
    b_members = sorted(str(member) for member in b.args)
    return a_members == b_members and type(a) is not type(b)


def main() -> None:
    """Answer requests until the input closes, or until one of them runs out of time."""
    if sys.platform == "linux":
        import resource  # which Windows lacks

        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    print("ready", flush=True)
    for line in sys.stdin:
        a, b, up_to_constant, slack, seconds = json.loads(line)
        # This watchdog is a C thread, so it fires even inside one endless big-integer operation.
        faulthandler.dump_traceback_later(seconds, exit=True)
        result = None
        # The parser raises plain Exception on text that is not maths.
        with suppress(Exception), redirect_stdout(sys.stderr):
            result = equal(a, b, up_to_constant, slack)
        faulthandler.cancel_dump_traceback_later()
        print(result, flush=True)


if __name__ == "__main__":
    main()
