"""Finds where a model that failed to stop began to write a new question or the user's next turn.

For example: "Final answer: 18", then "User: Really?", and then "Final answer: 17".
"""

import re
from dataclasses import dataclass
from itertools import islice

from ..markup import WINDOW
from ..words import content_words
from . import cues

MOST_TURNS = 3
"""How many signs of each kind are looked at."""
_LEAST_QUESTION_WORDS = 8
_HEADING_CHARACTERS = 20

_SPEAKER = re.compile(
    # "### User:", at the start of a line or after a sentence
    r"(?:^[#*>\[ ]{0,6}|(?<=[.\d] ))(?:User|Human|USER|HUMAN|Assistant|ASSISTANT)[*\]]{0,2}(?::|$)"
    # "18user", where a server has removed a chat template's special tokens
    r"|(?:^|(?<=[.\d]))(?:user|assistant)(?::|$)"
    # The special tokens of Llama 2 and Gemma
    r"|\[/?INST\]|<start_of_turn>",
    re.MULTILINE,
)
_SPEAKER_WORDS = ("user", "human", "assistant", "inst]", "<start_of_turn>")
"""`_SPEAKER` cannot match without one of these, which are far quicker to look for."""

# "**Question 2:** A shelf has 3 jars."
_QUESTION_HEADING = re.compile(
    r"^[#* ]{0,6}(?:Q|Question|Problem|Exercise|Example|Task|Instruction) ?\d{0,3}"
    r"\**(?:[:.]|$)\**\s{0,3}(?P<asked>[^\n]{1,400})",
    re.MULTILINE,
)
# Any line but the first that ends on a question mark
_QUESTION_LINE = re.compile(r"(?<=\n)[^\n]{0,600}[\w)$] ?[?？][* ]{0,3}$", re.MULTILINE)
_DIGITS = re.compile(r"\d+")

_TurnEnds = dict[int, bool]
"""Each offset at which the model's own turn may end, and whether it surely ends there."""


@dataclass(frozen=True, slots=True)
class OwnTurn:
    """The start of a reply, up to where the model may have begun to write someone else's part."""

    text: str
    has_surely_ended: bool


def earlier_turns(reply: str, question: str) -> list[OwnTurn]:
    """Return the reply cut short at each place where it may start an invented turn or question.

    Only the first few such places of each kind are used.
    """
    ends = _question_lines(reply, question) | _headings(reply, question) | _speakers(reply)
    turns = []
    for end, is_sure in sorted(ends.items()):
        text = reply[:end].strip()
        if text:
            turns.append(OwnTurn(text=text, has_surely_ended=is_sure))
    return turns


def _question_lines(reply: str, question: str) -> _TurnEnds:
    """Return where lines that ask something start, and whether each is surely a new question.

    For example: "A shelf has 3 jars and gets 2 more. How many?".
    """
    if "?" not in reply and "？" not in reply:
        return {}
    ends = {}
    for line in islice(_QUESTION_LINE.finditer(reply), MOST_TURNS):
        if cues.CORRECTING.search(line[0]):
            continue
        # A model may ask itself a question, but not a long one with a new set of figures.
        text_before = reply[: line.start()][-WINDOW:]
        new_figures = _figures(line[0]) - _figures(f"{question} {text_before}")
        is_long = len(line[0].split()) >= _LEAST_QUESTION_WORDS
        ends[line.start()] = bool(question) and is_long and len(new_figures) > 1
    return ends


def _headings(reply: str, question: str) -> _TurnEnds:
    """Return where headings such as "Question:" start, and whether each is surely a new problem."""
    ends = {}
    for heading in islice(_QUESTION_HEADING.finditer(reply), MOST_TURNS):
        asked = heading["asked"]
        if content_words(asked) <= content_words(question):
            continue  # The model is only repeating the question.
        # An example may illustrate the answer, so it ends the turn only after one.
        is_example = "Example" in heading[0][:_HEADING_CHARACTERS]
        is_new_problem = "?" in asked or bool(_figures(asked) - _figures(question))
        ends[heading.start()] = is_new_problem and not is_example
    return ends


def _speakers(reply: str) -> _TurnEnds:
    """Return where the names of a chat's roles start, as in "User: Really?". Each ends the turn."""
    lower_case = reply.lower()
    if not any(word in lower_case for word in _SPEAKER_WORDS):
        return {}
    return {speaker.start(): True for speaker in islice(_SPEAKER.finditer(reply), MOST_TURNS)}


def _figures(text: str) -> set[str]:
    """Return each run of digits in a text."""
    return set(_DIGITS.findall(text))
