"""Writes logic questions. Each public function writes one, at a given level of difficulty."""

from itertools import pairwise
from typing import NamedTuple

from ..seeded_random import SeededRandom
from .problem import EASY, HARD, NAMES, Problem


class Trait(NamedTuple):
    """The words for comparing people by one trait."""

    more: str
    less: str
    most: str


TRAITS = (
    Trait(more="taller", less="shorter", most="tallest"),
    Trait(more="older", less="younger", most="oldest"),
    Trait(more="faster", less="slower", most="fastest"),
    Trait(more="richer", less="poorer", most="richest"),
)
NATURES = {True: "tells the truth", False: "lies"}
"""What is said of a person, by whether they are honest."""

_PLACES = ("", "second ", "third ", "fourth ", "fifth ", "sixth ", "seventh ")
_PEOPLE_TO_ORDER = (3, 5, 9)
_PEOPLE_WHO_SPEAK = (2, 5, 10)


def ordering(rng: SeededRandom, level: int) -> Problem:
    """Ask who has a given place in an order, such as the second tallest.

    Each neighbouring pair is compared once, which fixes the whole order.
    """
    people = rng.draw(NAMES, _PEOPLE_TO_ORDER[level])
    trait = rng.pick(TRAITS)
    clues = []
    for above, below in pairwise(people):
        if level != EASY and rng.integer(0, 1):
            clues.append(f"{below} is {trait.less} than {above}.")
        else:
            clues.append(f"{above} is {trait.more} than {below}.")
    # An easy question asks for the first place, and harder ones for a place further down.
    place = rng.integer(level, 3 * level)
    shuffled_clues = rng.draw(clues, len(clues))
    return Problem(
        question=f"{' '.join(shuffled_clues)} Who is the {_PLACES[place]}{trait.most}?",
        answer=people[place],
        distractor=people[place + 1],
    )


def truth_tellers(rng: SeededRandom, level: int) -> Problem:
    """Ask whether the last of a chain of people tells the truth.

    The first person's nature is given, and each of the others speaks of the one before.
    """
    people = rng.draw(NAMES, _PEOPLE_WHO_SPEAK[level])
    is_honest = {person: bool(rng.integer(0, 1)) for person in people}
    clues = [f"{people[0]} {NATURES[is_honest[people[0]]]}."]
    for subject, speaker in pairwise(people):
        calls_honest = is_honest[speaker] == is_honest[subject]
        clues.append(f"{speaker} says that {subject} {NATURES[calls_honest]}.")
    if level == HARD:
        clues = rng.draw(clues, len(clues))

    last_person = people[-1]
    question = (
        f"Each person always tells the truth or always lies. {' '.join(clues)} "
        f"Does {last_person} tell the truth, yes or no?"
    )
    if is_honest[last_person]:
        return Problem(question=question, answer="yes", distractor="no")
    return Problem(question=question, answer="no", distractor="yes")
