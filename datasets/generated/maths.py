"""Maths questions. Each writer takes dice and a level (0, 1 or 2), and gives a question, its key and a likely slip."""

from itertools import accumulate

from ..seeded_random import NAMES, Dice

THINGS = ("apples", "pencils", "stamps", "marbles", "stickers", "shells", "buttons", "postcards")


def _slip(dice: Dice, answer: int) -> int:
    """Off by a miscount or a dropped carry, and never of the other sign."""
    error = dice.pick(
        (1, 2) if abs(answer) < 30 else (1, 2, 10) if abs(answer) < 1000 else (10, 20, 100)
    )
    return answer + error * (1 if abs(answer) <= error else dice.pick((-1, 1)))


def arithmetic(dice: Dice, level: int) -> tuple[str, int, int]:
    if level == 0:
        a, b, c, d = dice.roll(11, 60), dice.roll(2, 39), dice.roll(2, 12), dice.roll(2, 12)
        sum_, answer = dice.pick(
            [(f"{a} + {b}", a + b), (f"{a + b} - {b}", a), (f"{c} * {d}", c * d)]
        )
    elif level == 1:
        a, b, c = dice.roll(12, 99), dice.roll(3, 19), dice.roll(11, 199)
        sum_, answer = dice.pick(
            [(f"{c} + {a} * {b}", c + a * b), (f"({c} + {a}) * {b}", (c + a) * b)]
        )
    else:
        a, b, c, d = (
            dice.roll(1001, 9999),
            dice.roll(101, 999),
            dice.roll(101, 999),
            dice.roll(11, 99),
        )
        sum_, answer = f"{a} * {b} - {c} * {d}", a * b - c * d
    return f"What is {sum_}?", answer, _slip(dice, answer)


def word_problem(dice: Dice, level: int) -> tuple[str, int, int]:
    name, things = dice.pick(NAMES), dice.pick(THINGS)
    if level == 0:
        had, change = dice.roll(10, 40), dice.roll(2, 9)
        event, answer = dice.pick(
            [(f"buys {change} more", had + change), (f"gives away {change}", had - change)]
        )
        story = f"{name} has {had} {things} and {event}. How many {things} does {name} have now?"
    elif level == 1:
        boxes, each, friends, gift = (
            dice.roll(5, 15),
            dice.roll(12, 48),
            dice.roll(2, 7),
            dice.roll(2, 8),
        )
        answer = boxes * each - friends * gift
        story = (
            f"{name} buys {boxes} boxes of {each} {things} and gives {gift} {things} to each of {friends} friends. "
            f"How many {things} does {name} have left?"
        )
    else:
        answer, small, low = dice.roll(11, 89), dice.roll(11, 89), dice.roll(3, 19)
        high = low + dice.roll(3, 17)
        story = (
            f"{name} packs {answer * high + small * low} {things} into {answer + small} full boxes. "
            f"A small box holds {low} and a large box holds {high}. How many of the boxes are large?"
        )
    return story, answer, _slip(dice, answer)


def sequence(dice: Dice, level: int) -> tuple[str, int, int]:
    """The rule's family is stated, since any number can continue a bare sequence."""
    start, step, growth = dice.roll(1, 60), dice.roll(2, 10), dice.roll(2, 9)
    if level == 0:
        rule, terms = "goes up by the same amount each time", [start + step * i for i in range(5)]
    elif level == 1:
        rule = "has gaps that grow by the same amount each time"
        terms = list(accumulate((step + growth * i for i in range(5)), initial=start))
    else:
        rule = (
            "multiplies each term by a fixed number and adds another fixed number to get the next"
        )
        offset = dice.roll(1, 40)
        terms = list(accumulate(range(5), lambda term, _: term * growth + offset, initial=start))
    question = f"This sequence {rule}: {', '.join(map(str, terms[:-1]))}. What is the next number?"
    return question, terms[-1], _slip(dice, terms[-1])


def comparison(dice: Dice, level: int) -> tuple[str, str, str]:
    options: dict[int, str] = {}
    while len(options) < 4:
        if level == 0:
            value = dice.roll(1, 99)
            options[value] = str(value)
        else:
            # Products of about the same size, so that a glance does not settle it.
            a = dice.roll(11, 29) if level == 1 else dice.roll(211, 789)
            b = (400 if level == 1 else 250_000) // a + dice.roll(-2, 2)
            options[a * b] = f"{a} * {b}"
    word = dice.pick(("largest", "smallest"))
    letters = dict(zip(options, "ABCD", strict=True))
    best, runner_up, *_ = sorted(options, reverse=word == "largest")
    listed = "\n".join(f"{letters[value]}) {text}" for value, text in options.items())
    return f"Which of these is the {word}?\n{listed}", letters[best], letters[runner_up]


def sorting(dice: Dice, level: int) -> tuple[str, str, str]:
    numbers = dice.draw(
        (range(1, 60), range(100, 1000), range(-9999, 10_000))[level], (3, 7, 14)[level]
    )
    right = sorted(numbers)
    wrong, i = list(right), dice.roll(0, len(right) - 2)
    wrong[i : i + 2] = right[i + 1], right[i]
    given, key, slip = (", ".join(map(str, each)) for each in (numbers, right, wrong))
    return f"Sort these numbers from smallest to largest: {given}.", key, slip
