"""Random choices that are the same in every version of Python."""

import random
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")

NAMES = (
    *("Ada", "Ben", "Cara", "Dev", "Elif", "Femi", "Gita", "Hugo", "Ines", "Jon", "Kira", "Leo"),
    *("Mina", "Noor", "Omar", "Pia", "Ravi", "Sara", "Tom", "Uma", "Vera", "Wei", "Yara", "Zoe"),
)


class Dice:
    """Built on random() alone, the one method whose sequence Python promises to keep."""

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed).random

    def roll(self, low: int, high: int) -> int:
        return low + int(self._random() * (high - low + 1))

    def pick(self, options: Sequence[T]) -> T:
        return options[self.roll(0, len(options) - 1)]

    def draw(self, options: Sequence[T], count: int) -> list[T]:
        """Distinct options, in random order."""
        drawn: dict[int, T] = {}
        while len(drawn) < count:
            index = self.roll(0, len(options) - 1)
            drawn[index] = options[index]
        return list(drawn.values())
