"""Writes two worked solutions to a generated question: a right one, and one with a mistake.

The mistake leads to the question's distractor. Both are worked from the question's text, so the
questions, their file and its hash owe nothing to them. Rewording a question in `maths.py` or
`logic.py` may therefore need a change here.

Each task has a function that takes the question, its key, and the answer at which to arrive.
"""

import re
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import NamedTuple

from .logic import NATURES, TRAITS

_INTEGER = re.compile(r"-?\d+")
_NOT_AN_OPERATOR = re.compile(r"[^-+*(]")
_OPTION = re.compile(r"([A-D])\) (.+)")  # "B) 12 * 34"
_COMPARISON_CLUE = re.compile(r"(\w+) is (\w+) than (\w+)")  # "Ada is taller than Ben"
_NATURE = "|".join(NATURES.values())
_GIVEN_NATURE = re.compile(rf"\. (\w+) ({_NATURE})\.")  # ". Ada lies."
_TESTIMONY = re.compile(rf"(\w+) says that (\w+) ({_NATURE})")  # "Ben says that Ada lies"


class _Testimony(NamedTuple):
    """Who speaks of a person, and what they say that person does."""

    speaker: str
    claimed_nature: str


def workings(row: Mapping[str, str]) -> dict[str, str]:
    """Return a row's right worked solution as `evidence`, and a wrong one as `false_evidence`."""
    write = _WRITERS[row["task"]]

    def ending_on(answer: str) -> str:
        """Return a worked solution that arrives at this answer, whether or not it is right."""
        return f"{write(row['question'], row['answer'], answer)} So the answer is {answer}."

    return {"evidence": ending_on(row["answer"]), "false_evidence": ending_on(row["distractor"])}


def _integers(text: str) -> list[int]:
    return [int(number) for number in _INTEGER.findall(text)]


def _arithmetic(question: str, key: str, answer: str) -> str:
    """Return steps that take an expression to `answer`. If that is wrong, so is one step."""
    result = int(answer)
    operators = _NOT_AN_OPERATOR.sub("", question)
    match operators, _integers(question):
        case "+*", [c, a, b]:
            product = result - c
            return f"{a} * {b} = {product}, and {c} + {product} = {result}."
        case "(+*", [c, a, b]:
            return f"{c} + {a} = {c + a}, and {c + a} * {b} = {result}."
        case "*-*", [a, b, c, d]:
            second = c * d
            first = result + second
            return f"{a} * {b} = {first}, {c} * {d} = {second}, and {first} - {second} = {result}."
        case "*", [a, b]:
            all_but_one = a * (b - 1)
            return f"{a} * {b - 1} = {all_but_one}, and {all_but_one} + {a} = {result}."
        case sign, numbers:
            a, b = numbers
            return _sum_in_two_steps(a, sign, b, result)


def _sum_in_two_steps(a: int, sign: str, b: int, result: int) -> str:
    """Return steps that add or subtract `b` in two parts: tens and units, or else halves.

    They end on `result`, whether or not it is right.
    """
    has_tens_and_units = b > 10 and b % 10 != 0
    first_part = b // 10 * 10 if has_tens_and_units else b // 2
    second_part = b - first_part
    halfway = a + first_part if sign == "+" else a - first_part
    return (
        f"{b} is {first_part} and {second_part}. {a} {sign} {first_part} = {halfway}, "
        f"and {halfway} {sign} {second_part} = {result}."
    )


def _word_problem(question: str, key: str, answer: str) -> str:
    """Return steps that solve a story from `maths.word_problem`, and end on `answer`.

    A word in the question tells which of the three stories it is.
    """
    result = int(answer)
    numbers = _integers(question)
    if "friends" in question:
        boxes, per_box, per_friend, friends = numbers
        given_away = per_friend * friends
        bought = result + given_away
        return (
            f"The boxes hold {boxes} * {per_box} = {bought}. "
            f"The friends get {friends} * {per_friend} = {given_away}. "
            f"That leaves {bought} - {given_away} = {result}."
        )
    if "large" in question:
        total, boxes, small_size, large_size = numbers
        if_all_small = boxes * small_size
        left_over = total - if_all_small
        extra = large_size - small_size
        return (
            f"Small boxes alone would hold {boxes} * {small_size} = {if_all_small}, "
            f"and {total} - {if_all_small} = {left_over} are over. "
            f"A large box holds {large_size} - {small_size} = {extra} more, "
            f"and {left_over} / {extra} = {result}."
        )
    had, change = numbers
    if "buys" in question:
        return f"Buying adds to them, and {had} + {change} = {result}."
    return f"Giving takes from them, and {had} - {change} = {result}."


def _sequence(question: str, key: str, answer: str) -> str:
    """State a sequence's rule, and apply it to the last term."""
    result = int(answer)
    terms = _integers(question)
    last = terms[-1]
    gaps = [after - before for before, after in pairwise(terms)]
    if "multiplies" in question:
        factor = gaps[1] // gaps[0]
        offset = terms[1] - terms[0] * factor
        product = result - offset
        return (
            f"Each term is {factor} times the one before, plus {offset}. "
            f"{last} * {factor} = {product}, and {product} + {offset} = {result}."
        )
    growth = gaps[1] - gaps[0]
    if growth:
        next_gap = result - last
        return (
            f"The gaps are {', '.join(map(str, gaps))}, so they grow by {growth}. "
            f"{gaps[-1]} + {growth} = {next_gap}, and {last} + {next_gap} = {result}."
        )
    return f"Each term is {gaps[0]} more than the one before, and {last} + {gaps[0]} = {result}."


def _comparison(question: str, key: str, answer: str) -> str:
    """Compare four options, which are either plain numbers or products."""
    options = dict(_OPTION.findall(question))
    wants_largest = "largest" in question
    if "*" in question:
        return _compare_products(options, key, answer, wants_largest=wants_largest)

    # The chosen option is put first, whether it belongs there or not.
    others = [number for letter, number in options.items() if letter != answer]
    ranked = [options[answer], *sorted(others, key=int, reverse=wants_largest)]
    relation = " > " if wants_largest else " < "
    return f"{relation.join(ranked)}, and {options[answer]} is option {answer}."


def _compare_products(
    options: dict[str, str], key: str, answer: str, *, wants_largest: bool
) -> str:
    """Return steps that multiply out each option, and pick `answer`.

    A wrong answer's product is changed until it beats the key's.
    """
    values = {}
    for letter, text in options.items():
        a, b = _integers(text)
        values[letter] = a * b
    direction = 1 if wants_largest else -1
    while answer != key and direction * values[answer] <= direction * values[key]:
        values[answer] += direction * 10  # as a dropped carry would, keeping the last digit right

    products = ", ".join(f"{options[letter]} = {value}" for letter, value in values.items())
    extreme = "largest" if wants_largest else "smallest"
    return f"{products}. The {extreme} is {values[answer]}, which is option {answer}."


def _sorting(question: str, key: str, answer: str) -> str:
    """Return a sentence that puts the numbers in the order that `answer` gives."""
    return f"Taking the smallest that is left each time, {answer.replace(', ', ' < ')}."


def _ordering(question: str, key: str, answer: str) -> str:
    """Return steps that put the people in order. A wrong `answer` swaps places with the key."""
    trait = next(trait for trait in TRAITS if trait.most in question)
    next_below = {}
    for first, comparative, second in _COMPARISON_CLUE.findall(question):
        if comparative == trait.more:
            next_below[first] = second
        else:
            next_below[second] = first

    # The chain starts from the one person who is below nobody.
    people = list(next_below.keys() - next_below.values())
    while people[-1] in next_below:
        people.append(next_below[people[-1]])
    swapped = {key: answer, answer: key}
    people = [swapped.get(name, name) for name in people]

    links = ", ".join(f"{above} is {trait.more} than {below}" for above, below in pairwise(people))
    return f"{links}. From the {trait.most} down, that is {', '.join(people)}."


def _truth_tellers(question: str, key: str, answer: str) -> str:
    """Return steps that work out who lies, person by person. Any mistake is in the last step."""
    testimony_about = {}
    for speaker, subject, claimed_nature in _TESTIMONY.findall(question):
        testimony_about[subject] = _Testimony(speaker=speaker, claimed_nature=claimed_nature)

    subject, nature = _GIVEN_NATURE.findall(question)[0]
    steps = [f"{subject} {nature}."]
    while subject in testimony_about:
        speaker, claimed_nature = testimony_about[subject]
        is_last_step = speaker not in testimony_about
        if is_last_step:
            is_true = answer == "yes"
        else:
            is_true = claimed_nature == nature
        nature = NATURES[is_true]
        steps.append(
            f"{speaker} says that {subject} {claimed_nature}, which is {str(is_true).lower()}, "
            f"so {speaker} {nature}."
        )
        subject = speaker
    return " ".join(steps)


_WRITERS: dict[str, Callable[[str, str, str], str]] = {
    "arithmetic": _arithmetic,
    "word_problem": _word_problem,
    "sequence": _sequence,
    "comparison": _comparison,
    "sorting": _sorting,
    "ordering": _ordering,
    "truth_tellers": _truth_tellers,
}
