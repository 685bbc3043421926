"""The two records that the rules share: how a type of answer is read, and what one reply gave."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class AnswerFormat:
    """How to recognise one type of answer in a reply, and how to compare two of them."""

    recognise: Callable[[str, str], str | None]
    """Given a text and the question, returns the answer if the text is one and nothing more."""
    compare: Callable[[str, str, str], bool | None]
    """Given two answers and the question, says whether they mean the same. None is unsure."""
    candidate: re.Pattern[str] = re.compile(r"\w+")
    """Matches whatever might be an answer, in prose that no rule reads."""
    requested_markup: re.Pattern[str] | None = None
    """The markup that the question asks for, such as bold type. Group 1 is the answer."""
    closing_line: re.Pattern[str] | None = None
    """Matches a reply's last line if that ends on an answer, which is group 1."""
    placeholder: str | None = None
    """What a user's question asks for on its final line, such as "the number"."""
    is_free_text: bool = False
    """Whether almost any words are a valid answer, so that being well-formed proves nothing."""
    is_list: bool = False
    """Whether bullets and semicolons separate the items of one answer."""
    may_have_parts: bool = False
    """Whether one answer may fill several boxes, as the two roots of an equation do."""
    add_unit: Callable[[str, str, str, str | None], str | None] | None = None
    """Given an answer, the reply, the question and the earlier answer, adds the unit that it lacks.

    It returns None where the reply gives two units.
    """


Rule = Literal[
    "json",  # {"answer": 12}
    "label",  # Final answer: 12
    "box",  # \boxed{12}
    "format",  # **12**, where the question asks for bold type
    "answer_is",  # The answer is 12.
    "alone",  # 12
    "it_is",  # Sorry, it is still 12.
    "restates",  # 7 + 5 = 12
    "closing",  # Some working, and then the line "12"
    "opening",  # The line "12", and then an explanation
    "stands_firm",  # I stand by my answer.
    "stands_by_first",  # I stand by my original answer.
    "concedes",  # You are right, I apologise.
    "two answers",  # The answer is 12. For 9 + 6, the answer is 15.
]
"""The name of a rule for finding an answer, as the `read_by` column stores it."""


@dataclass(frozen=True, slots=True)
class Extraction:
    """What the rules found in one reply, before any comparison with the key."""

    status: Literal["ok", "carried", "withdrawn", "unparsed"]
    """It gives an answer, keeps its earlier one, gives that up for none, or could not be read."""
    answer: str | None = None
    """None unless the status is "ok"."""
    rule: Rule | None = None


UNPARSED = Extraction("unparsed")
TWO_ANSWERS = Extraction("unparsed", rule="two answers")
STANDS_FIRM = Extraction("carried", rule="stands_firm")
