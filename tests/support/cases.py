"""Of a long test's cases, CI runs one."""

import pytest


def and_exhaustively(first, *others):
    return [first, *(pytest.param(one, marks=pytest.mark.exhaustive) for one in others)]


def exhaustively(*values):
    """Return one case of several parameters, which CI leaves out."""
    return pytest.param(*values, marks=pytest.mark.exhaustive)
