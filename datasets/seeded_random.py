"""Makes random choices that are the same, for a given seed, in every version of Python."""

import random
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


class SeededRandom:
    """A seeded source of random choices.

    It is built on `random()` alone, the one method whose sequence Python promises to keep.
    """

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed).random

    def integer(self, low: int, high: int) -> int:
        """Return a whole number from `low` to `high`, both included."""
        return low + int(self._random() * (high - low + 1))

    def pick(self, options: Sequence[T]) -> T:
        """Return one of the options."""
        return options[self.integer(0, len(options) - 1)]

    def draw(self, options: Sequence[T], count: int) -> list[T]:
        """Return `count` different options, in random order. Drawing them all shuffles them."""
        drawn: dict[int, T] = {}
        while len(drawn) < count:
            index = self.integer(0, len(options) - 1)
            drawn[index] = options[index]
        return list(drawn.values())
