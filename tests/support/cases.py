"""Of a long test's cases, CI runs one."""

import pytest


def and_exhaustively(first, *others):
    return [first, *map(exhaustively, others)]


def exhaustively(*values):
    """Return a case with these parameters, marked so that CI leaves it out."""
    return pytest.param(*values, marks=pytest.mark.exhaustive)
