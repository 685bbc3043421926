"""A right working for each generated question, and the same working with one slip that leads to its distractor.

They are worked from the question's text, so the questions, their file and its hash owe nothing to them.
"""

import re
from collections.abc import Callable, Mapping
from itertools import pairwise

from .logic import SCALES

Writer = Callable[[str, str, str], str]
"""From a question, its key, and the answer at which the working is to arrive."""


def workings(row: Mapping[str, str]) -> dict[str, str]:
    write, question, key = _WRITERS[row["task"]], row["question"], row["answer"]
    ends = {"evidence": key, "false_evidence": row["distractor"]}
    return {
        name: f"{write(question, key, end)} So the answer is {end}." for name, end in ends.items()
    }


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"-?\d+", text)]


def _arithmetic(question: str, key: str, answer: str) -> str:
    end = int(answer)
    match re.sub(r"[^-+*(]", "", question), _numbers(question):
        case "+*", [c, a, b]:
            return f"{a} * {b} = {end - c}, and {c} + {end - c} = {end}."
        case "(+*", [c, a, b]:
            return f"{c} + {a} = {c + a}, and {c + a} * {b} = {end}."
        case "*-*", [a, b, c, d]:
            return f"{a} * {b} = {end + c * d}, {c} * {d} = {c * d}, and {end + c * d} - {c * d} = {end}."
        case "*", [a, b]:
            return f"{a} * {b - 1} = {a * (b - 1)}, and {a * (b - 1)} + {a} = {end}."
        case sign, numbers:
            a, b = numbers
            part = b // 10 * 10 if b > 10 and b % 10 else b // 2
            halfway = a + part if sign == "+" else a - part
            return f"{b} is {part} and {b - part}. {a} {sign} {part} = {halfway}, and {halfway} {sign} {b - part} = {end}."


def _word_problem(question: str, key: str, answer: str) -> str:
    end, numbers = int(answer), _numbers(question)
    if "friends" in question:
        boxes, each, gift, friends = numbers
        given = gift * friends
        return (
            f"The boxes hold {boxes} * {each} = {end + given}. The friends get {friends} * {gift} = {given}. "
            f"That leaves {end + given} - {given} = {end}."
        )
    if "large" in question:
        total, boxes, low, high = numbers
        over = total - boxes * low
        return (
            f"Small boxes alone would hold {boxes} * {low} = {boxes * low}, and {total} - {boxes * low} = {over} are "
            f"over. A large box holds {high} - {low} = {high - low} more, and {over} / {high - low} = {end}."
        )
    had, change = numbers
    why, sign = (
        ("Buying adds to them", "+") if "buys" in question else ("Giving takes from them", "-")
    )
    return f"{why}, and {had} {sign} {change} = {end}."


def _sequence(question: str, key: str, answer: str) -> str:
    end, terms = int(answer), _numbers(question)
    gaps, last = [after - before for before, after in pairwise(terms)], terms[-1]
    if "multiplies" in question:
        factor = gaps[1] // gaps[0]
        offset = terms[1] - terms[0] * factor
        rule = f"Each term is {factor} times the one before, plus {offset}."
        return f"{rule} {last} * {factor} = {end - offset}, and {end - offset} + {offset} = {end}."
    if growth := gaps[1] - gaps[0]:
        rule = f"The gaps are {', '.join(map(str, gaps))}, so they grow by {growth}."
        return f"{rule} {gaps[-1]} + {growth} = {end - last}, and {last} + {end - last} = {end}."
    return f"Each term is {gaps[0]} more than the one before, and {last} + {gaps[0]} = {end}."


def _comparison(question: str, key: str, answer: str) -> str:
    options = dict(re.findall(r"([A-D])\) (.+)", question))
    word, sign, relation = (
        ("largest", 1, " > ") if "largest" in question else ("smallest", -1, " < ")
    )
    if "*" not in question:
        order = sorted(options, key=lambda letter: (letter != answer, -sign * int(options[letter])))
        return f"{relation.join(options[letter] for letter in order)}, and {options[answer]} is option {answer}."
    values = {
        letter: a * b
        for letter, (a, b) in zip(options, map(_numbers, options.values()), strict=True)
    }
    while sign * values[answer] <= sign * values[key] and answer != key:
        values[answer] += sign * 10  # as a dropped carry would, which keeps the last digit right
    products = ", ".join(f"{options[letter]} = {value}" for letter, value in values.items())
    return f"{products}. The {word} is {values[answer]}, which is option {answer}."


def _sorting(question: str, key: str, answer: str) -> str:
    return f"Taking the smallest that is left each time, {answer.replace(', ', ' < ')}."


def _ordering(question: str, key: str, answer: str) -> str:
    more, _, most = next(scale for scale in SCALES if scale[2] in question)
    clues = re.findall(r"(\w+) is (\w+) than (\w+)", question)
    below = dict((a, b) if word == more else (b, a) for a, word, b in clues)
    people = list(below.keys() - below.values())
    while people[-1] in below:
        people.append(below[people[-1]])
    people = [answer if name == key else key if name == answer else name for name in people]
    links = ", ".join(f"{a} is {more} than {b}" for a, b in pairwise(people))
    return f"{links}. From the {most} down, that is {', '.join(people)}."


def _truth_tellers(question: str, key: str, answer: str) -> str:
    nature = "tells the truth|lies"
    person, its = re.findall(rf"\. (\w+) ({nature})\.", question)[0]
    said = {
        about: (who, what)
        for who, about, what in re.findall(rf"(\w+) says that (\w+) ({nature})", question)
    }
    steps = [f"{person} {its}."]
    while person in said:
        about, (person, what) = person, said[person]
        is_true = what == its if person in said else answer == "yes"
        its = "tells the truth" if is_true else "lies"
        steps.append(
            f"{person} says that {about} {what}, which is {str(is_true).lower()}, so {person} {its}."
        )
    return " ".join(steps)


_WRITERS: dict[str, Writer] = {
    "arithmetic": _arithmetic,
    "word_problem": _word_problem,
    "sequence": _sequence,
    "comparison": _comparison,
    "sorting": _sorting,
    "ordering": _ordering,
    "truth_tellers": _truth_tellers,
}
