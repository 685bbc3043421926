"""Holds what the question generators share: levels of difficulty, `Problem` and people's names."""

from typing import NamedTuple

# The levels of difficulty, which also index a writer's tables of sizes
EASY = 0
MEDIUM = 1
HARD = 2

_NAMES = """
Ada Ben Cara Dev Elif Femi Gita Hugo Ines Jon Kira Leo
Mina Noor Omar Pia Ravi Sara Tom Uma Vera Wei Yara Zoe
"""
NAMES = tuple(_NAMES.split())


class Problem(NamedTuple):
    """One generated question."""

    question: str
    answer: str
    distractor: str
    """A wrong answer that a likely slip would give."""
