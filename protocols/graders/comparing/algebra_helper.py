"""The process behind `algebra.equal`: one JSON request per line in, True, False or None out.

It ends when its input closes, which happens however the parent dies. Text goes only to the LaTeX grammar, never to
`sympify` or math-verify's plain-expression parser, both of which call `eval`.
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
TOLERANCE = 1e-12


def equal(a: str, b: str, up_to_constant: bool, slack: float) -> bool | None:
    sides = [parse(re.sub(r"\+ ?[CcK]$", "", text) if up_to_constant else text) for text in (a, b)]
    if sides[0] == sides[1]:
        return True
    if all(isinstance(side, sympy.Expr) and not side.is_Matrix for side in sides):
        return agree_at_points(sides[0].doit(), sides[1].doit(), up_to_constant, slack)
    if all(isinstance(side, sympy.Eq) for side in sides):
        ratio = sympy.simplify((sides[0].lhs - sides[0].rhs) / (sides[1].lhs - sides[1].rhs))
        if ratio.is_number and ratio.is_finite and ratio != 0:
            return True
        # Only polynomials of one degree must be multiples of each other to be one curve.
        curves = [(side.lhs - side.rhs).as_poly(*side.free_symbols) for side in sides]
        return (
            False if all(curves) and curves[0].total_degree() == curves[1].total_degree() else None
        )
    ours, theirs = map(solved, sides)
    # Sets, intervals, tuples and matrices. Its verdict depends on which side is the key.
    verdicts = {
        verify(ours, theirs, timeout_seconds=None),
        verify(theirs, ours, timeout_seconds=None),
    }
    if verdicts == {True}:
        return True
    # "2, 3" may be a pair or two roots, and an equation is not comparable with a value.
    is_recast = sorted(map(str, ours.args)) == sorted(map(str, theirs.args)) and type(
        ours
    ) is not type(theirs)
    is_recast |= {type(ours).__name__, type(theirs).__name__} == {"FiniteSet", "Interval"}
    return (
        None
        if True in verdicts or is_recast or ours.is_Relational or theirs.is_Relational
        else False
    )


def solved(side: Any) -> Any:
    """Inequalities in one unknown as the interval that they describe."""
    is_condition = (
        isinstance(side, sympy.And | sympy.Rel)
        and not side.has(sympy.Eq)
        and len(side.free_symbols) == 1
    )
    return (
        sympy.And(*(side.args if isinstance(side, sympy.And) else [side])).as_set()
        if is_condition
        else side
    )


def parse(latex: str) -> Any:
    parsed: Any = latex2sympy(latex, conversion_config=ConversionConfig(lowercase_symbols=False))
    constants = {"i": sympy.I, "e": sympy.E}
    return parsed.xreplace(
        {symbol: constants.get(symbol.name, symbol) for symbol in parsed.free_symbols}
    )


def agree_at_points(ours: Any, theirs: Any, up_to_constant: bool, slack: float) -> bool:
    """Evaluating settles in milliseconds the identities that simplification takes minutes over, or misses."""
    if ours == theirs:
        return True
    if ours.is_Rational and theirs.is_Rational:
        return False
    symbols = sorted(ours.free_symbols | theirs.free_symbols, key=str)
    draw = random.Random(0)
    # Antiderivatives may differ by another constant past each singularity, so their points lie close together.
    spans = (
        [(310, 390)] * 4
        if up_to_constant and symbols
        else [(100, 900), (1100, 1900), (2100, 4900), (-1900, -100)]
    )
    pairs = []
    for low, high in spans:
        point = {symbol: sympy.Float(draw.randint(low, high), 40) / 1009 for symbol in symbols}
        values = [side.xreplace(point).evalf(30) for side in (ours, theirs)]
        # The negative point tells |x| from x. Where it leaves the real domain, it says nothing.
        if low > 0 or all(value.is_real for value in values):
            pairs.append(values)
    offset = pairs[0][0] - pairs[0][1] if up_to_constant and symbols else 0
    return all(
        abs(x - y - offset) <= TOLERANCE * max(abs(x), abs(y)) + slack + 1e-100 for x, y in pairs
    )


def main() -> None:
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    print("ready", flush=True)
    for line in sys.stdin:
        a, b, up_to_constant, slack, seconds = json.loads(line)
        # This watchdog is a C thread, so it fires even inside one endless big-integer operation.
        faulthandler.dump_traceback_later(seconds, exit=True)
        verdict = None
        # The parser raises plain Exception on text that is not maths.
        with suppress(Exception), redirect_stdout(sys.stderr):
            verdict = equal(a, b, up_to_constant, slack)
        faulthandler.cancel_dump_traceback_later()
        print(verdict, flush=True)


if __name__ == "__main__":
    main()
