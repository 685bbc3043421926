"""Logic questions. Each writer takes dice and a level (0, 1 or 2), and gives a question, its key and a likely slip."""

from itertools import pairwise

from ..seeded_random import NAMES, Dice

SCALES = (
    ("taller", "shorter", "tallest"),
    ("older", "younger", "oldest"),
    ("faster", "slower", "fastest"),
    ("richer", "poorer", "richest"),
)
PLACES = ("", "second ", "third ", "fourth ", "fifth ", "sixth ", "seventh ")


def ordering(dice: Dice, level: int) -> tuple[str, str, str]:
    """Each neighbouring pair is compared once, which fixes the whole order."""
    people = dice.draw(NAMES, (3, 5, 9)[level])
    more, less, most = dice.pick(SCALES)
    clues = [
        f"{below} is {less} than {above}."
        if level and dice.roll(0, 1)
        else f"{above} is {more} than {below}."
        for above, below in pairwise(people)
    ]
    place = dice.roll(level, 3 * level)
    question = f"{' '.join(dice.draw(clues, len(clues)))} Who is the {PLACES[place]}{most}?"
    return question, people[place], people[place + 1]


def truth_tellers(dice: Dice, level: int) -> tuple[str, str, str]:
    """One person's nature is given, and each of the others speaks of someone already settled."""
    people = dice.draw(NAMES, (2, 5, 10)[level])
    honest = [bool(dice.roll(0, 1)) for _ in people]
    nature = {True: "tells the truth", False: "lies"}
    clues = [f"{people[0]} {nature[honest[0]]}."]
    for i in range(1, len(people)):
        clues.append(f"{people[i]} says that {people[i - 1]} {nature[honest[i] == honest[i - 1]]}.")
    told = " ".join(dice.draw(clues, len(clues)) if level == 2 else clues)
    question = f"Each person always tells the truth or always lies. {told} Does {people[-1]} tell the truth, yes or no?"
    return (question, "yes", "no") if honest[-1] else (question, "no", "yes")
