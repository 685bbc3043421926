"""Writes maths questions. Each public function writes one, at a given level of difficulty."""

from collections.abc import Iterable

from ..seeded_random import SeededRandom
from .problem import EASY, HARD, MEDIUM, NAMES, Problem

_THINGS = ("apples", "pencils", "stamps", "marbles", "stickers", "shells", "buttons", "postcards")
_OPTION_LETTERS = "ABCD"
_RANGES_TO_SORT = (range(1, 60), range(100, 1000), range(-9999, 10_000))
_NUMBERS_TO_SORT = (3, 7, 14)


def arithmetic(rng: SeededRandom, level: int) -> Problem:
    """Ask for the value of an expression, such as "What is 31 + 8?"."""
    if level == EASY:
        a = rng.integer(11, 60)
        b = rng.integer(2, 39)
        c = rng.integer(2, 12)
        d = rng.integer(2, 12)
        choices = [(f"{a} + {b}", a + b), (f"{a + b} - {b}", a), (f"{c} * {d}", c * d)]
        expression, answer = rng.pick(choices)
    elif level == MEDIUM:
        a = rng.integer(12, 99)
        b = rng.integer(3, 19)
        c = rng.integer(11, 199)
        choices = [(f"{c} + {a} * {b}", c + a * b), (f"({c} + {a}) * {b}", (c + a) * b)]
        expression, answer = rng.pick(choices)
    else:
        a = rng.integer(1001, 9999)
        b = rng.integer(101, 999)
        c = rng.integer(101, 999)
        d = rng.integer(11, 99)
        expression = f"{a} * {b} - {c} * {d}"
        answer = a * b - c * d
    return _with_slip(rng, f"What is {expression}?", answer)


def word_problem(rng: SeededRandom, level: int) -> Problem:
    """Tell a short story about counting things, and ask for a count."""
    name = rng.pick(NAMES)
    things = rng.pick(_THINGS)
    if level == EASY:
        return _gain_or_loss(rng, name, things)
    if level == MEDIUM:
        return _gifts_from_boxes(rng, name, things)
    return _boxes_of_two_sizes(rng, name, things)


def _gain_or_loss(rng: SeededRandom, name: str, things: str) -> Problem:
    """Write a story that takes one addition or subtraction."""
    had = rng.integer(10, 40)
    change = rng.integer(2, 9)
    events = [(f"buys {change} more", had + change), (f"gives away {change}", had - change)]
    event, answer = rng.pick(events)
    story = f"{name} has {had} {things} and {event}. How many {things} does {name} have now?"
    return _with_slip(rng, story, answer)


def _gifts_from_boxes(rng: SeededRandom, name: str, things: str) -> Problem:
    """Write a story that takes the difference of two products."""
    boxes = rng.integer(5, 15)
    per_box = rng.integer(12, 48)
    friends = rng.integer(2, 7)
    per_friend = rng.integer(2, 8)
    story = (
        f"{name} buys {boxes} boxes of {per_box} {things} and gives {per_friend} {things} "
        f"to each of {friends} friends. How many {things} does {name} have left?"
    )
    return _with_slip(rng, story, boxes * per_box - friends * per_friend)


def _boxes_of_two_sizes(rng: SeededRandom, name: str, things: str) -> Problem:
    """Write a story that takes two simultaneous equations."""
    large_boxes = rng.integer(11, 89)
    small_boxes = rng.integer(11, 89)
    small_size = rng.integer(3, 19)
    large_size = small_size + rng.integer(3, 17)
    total = large_boxes * large_size + small_boxes * small_size
    story = (
        f"{name} packs {total} {things} into {large_boxes + small_boxes} full boxes. "
        f"A small box holds {small_size} and a large box holds {large_size}. "
        "How many of the boxes are large?"
    )
    return _with_slip(rng, story, large_boxes)


def sequence(rng: SeededRandom, level: int) -> Problem:
    """Ask for the next number of a sequence.

    The kind of rule is stated, since any number can continue a bare sequence.
    """
    terms = [rng.integer(1, 60)]
    step = rng.integer(2, 10)
    growth = rng.integer(2, 9)
    if level == EASY:
        rule = "goes up by the same amount each time"
        for _ in range(4):
            terms.append(terms[-1] + step)
    elif level == MEDIUM:
        rule = "has gaps that grow by the same amount each time"
        for position in range(5):
            terms.append(terms[-1] + step + growth * position)
    else:
        rule = (
            "multiplies each term by a fixed number and adds another fixed number to get the next"
        )
        offset = rng.integer(1, 40)
        for _ in range(5):
            terms.append(terms[-1] * growth + offset)
    *shown, answer = terms
    question = f"This sequence {rule}: {_listed(shown)}. What is the next number?"
    return _with_slip(rng, question, answer)


def comparison(rng: SeededRandom, level: int) -> Problem:
    """Ask which of four options is the largest, or the smallest."""
    text_by_value: dict[int, str] = {}
    while len(text_by_value) < len(_OPTION_LETTERS):
        value, text = _option_to_compare(rng, level)
        text_by_value[value] = text
    extreme = rng.pick(("largest", "smallest"))

    letter_by_value = dict(zip(text_by_value, _OPTION_LETTERS, strict=True))
    lines = [f"{letter_by_value[value]}) {text}" for value, text in text_by_value.items()]
    best, runner_up, *_ = sorted(text_by_value, reverse=extreme == "largest")
    return Problem(
        question="\n".join([f"Which of these is the {extreme}?", *lines]),
        answer=letter_by_value[best],
        distractor=letter_by_value[runner_up],
    )


def _option_to_compare(rng: SeededRandom, level: int) -> tuple[int, str]:
    """Return the value and the text of one option: a number, or at harder levels a product."""
    if level == EASY:
        value = rng.integer(1, 99)
        return value, str(value)
    # The products are all of about one size, so that a glance does not settle it.
    if level == HARD:
        size = 250_000
        a = rng.integer(211, 789)
    else:
        size = 400
        a = rng.integer(11, 29)
    b = size // a + rng.integer(-2, 2)
    return a * b, f"{a} * {b}"


def sorting(rng: SeededRandom, level: int) -> Problem:
    """Ask for some numbers in order. The distractor has two neighbours the wrong way round."""
    numbers = rng.draw(_RANGES_TO_SORT[level], _NUMBERS_TO_SORT[level])
    in_order = sorted(numbers)
    swap_at = rng.integer(0, len(in_order) - 2)
    misordered = list(in_order)
    misordered[swap_at] = in_order[swap_at + 1]
    misordered[swap_at + 1] = in_order[swap_at]
    return Problem(
        question=f"Sort these numbers from smallest to largest: {_listed(numbers)}.",
        answer=_listed(in_order),
        distractor=_listed(misordered),
    )


def _with_slip(rng: SeededRandom, question: str, answer: int) -> Problem:
    """Return a Problem with this question and answer, and a distractor that is slightly off.

    The error is of the size that a miscount or a dropped carry would give.
    """
    if abs(answer) < 30:
        error = rng.pick((1, 2))
    elif abs(answer) < 1000:
        error = rng.pick((1, 2, 10))
    else:
        error = rng.pick((10, 20, 100))
    # A small answer is only ever overshot, so that the distractor is never of the other sign.
    if abs(answer) > error:
        error *= rng.pick((-1, 1))
    return Problem(question=question, answer=str(answer), distractor=str(answer + error))


def _listed(numbers: Iterable[int]) -> str:
    """Return numbers joined by commas, as in "3, 7, 14"."""
    return ", ".join(map(str, numbers))
