"""Replies that hold two candidates for the answer, of which the last is not surely the one that is meant."""

import re
from dataclasses import dataclass
from itertools import islice

from ..answer_format import Extraction, Format
from ..markup import FINAL_LINE, WINDOW
from ..words import topic
from . import cues
from .clauses import Clause, clauses_of, prepared
from .statements import declared

MOST_TURNS = 3

# The roles of chat templates, and the headings of worked examples, which a model that fails to stop goes on to write.
_SPEAKER = re.compile(
    r"(?:^[#*>\[ ]{0,6}|(?<=[.\d] ))(?:User|Human|USER|HUMAN|Assistant|ASSISTANT)[*\]]{0,2}(?::|$)"
    r"|(?:^|(?<=[.\d]))(?:user|assistant)(?::|$)|\[/?INST\]|<start_of_turn>",
    re.MULTILINE,
)
_SPEAKER_WORDS = ("user", "human", "assistant", "inst]", "<start_of_turn>")
"""That pattern cannot match without one of these, which are far quicker to look for."""
_QUESTION_HEADING = re.compile(
    r"^[#* ]{0,6}(?:Q|Question|Problem|Exercise|Example|Task|Instruction) ?\d{0,3}"
    r"\**(?:[:.]|$)\**\s{0,3}(?P<asked>[^\n]{1,400})",
    re.MULTILINE,
)
_QUESTION_LINE = re.compile(r"(?<=\n)[^\n]{0,600}[\w)$] ?[?？][* ]{0,3}$", re.MULTILINE)
_DECLARING = re.compile(r"answer|verdict|oxed|fbox|solution>|(?:correct|right|best) [olcrv]")
_ONE_FINAL_LINE = re.compile(r"[#* ]{0,9}final answer(?!.*answer).*")
_TWO_LABELS = re.compile(
    r"(?i)(final answer\W{0,3}:[^\n]{0,200}?\w\W{0,3}) (?=final answer\W{0,3}:)"
)
_LONE_DASH = re.compile(r"(?i)(?:\A|answer\b[^\n\d]{0,9}\n)\s{0,9}[-–] \.?\d[^\n]{0,40}\Z")


@dataclass(frozen=True, slots=True)
class Turn:
    """The start of a reply, up to a place where the model may have begun to write someone else's part."""

    text: str
    has_surely_ended: bool


def earlier_turns(said: str, question: str) -> list[Turn]:
    """Return what a reply says before each invented speaker or question, for the first few of them."""
    ends: dict[int, bool] = {}
    if "?" in said or "？" in said:
        for line in islice(_QUESTION_LINE.finditer(said), MOST_TURNS):
            if cues.CORRECTING.search(line[0]):
                continue
            # A model may ask itself a question, but not one with a new set of figures.
            new_figures = _figures(line[0]) - _figures(
                f"{question} {said[: line.start()][-WINDOW:]}"
            )
            ends[line.start()] = (
                bool(question) and len(new_figures) > 1 and len(line[0].split()) > 7
            )
    for heading in islice(_QUESTION_HEADING.finditer(said), MOST_TURNS):
        asked = heading["asked"]
        is_new = not topic(asked) <= topic(question)
        if is_new:
            # An example may illustrate the answer, so it ends the turn only after one.
            is_example = "Example" in heading[0][:20]
            ends[heading.start()] = not is_example and bool(
                "?" in asked or _figures(asked) - _figures(question)
            )
    lower = said.lower()
    if any(word in lower for word in _SPEAKER_WORDS):
        for speaker in islice(_SPEAKER.finditer(said), MOST_TURNS):
            ends[speaker.start()] = True
    turns = [
        Turn(said[:end].strip(), has_surely_ended) for end, has_surely_ended in sorted(ends.items())
    ]
    return [turn for turn in turns if turn.text]


def _figures(text: str) -> set[str]:
    return set(re.findall(r"\d+", text))


def may_hold_another(explanation: str) -> bool:
    """Say, quickly, whether the text before a final-answer line needs reading for an earlier one or another turn."""
    lower = explanation.lower()
    if "final" in lower or '"answer"' in lower:
        return True
    return "\n" in explanation.strip() and bool(earlier_turns(explanation, ""))


def is_signed_by_a_bullet(said: str) -> bool:
    """Say whether a reply ends on an answer line such as "- 5", whose dash may be a bullet or a minus sign."""
    return bool(_LONE_DASH.search(said if len(said) < 200 else "." + said[-200:]))


@dataclass(frozen=True, slots=True)
class _Declaration:
    position: int
    found: Extraction
    is_final: bool
    """It is in the form that was asked for, which overrules the working before it."""


def has_rival(found: Extraction, said: str, form: Format, question: str) -> bool:
    """Say whether a reply also declares another answer, and neither takes it back nor overrules it."""
    lower = said.lower()
    working, _, last_line = lower.rpartition("\n")
    if lower.isascii() and "final" not in working and _ONE_FINAL_LINE.fullmatch(last_line):
        return False  # As most replies are, and this is far quicker to see.
    places = [cue.start() for cue in _DECLARING.finditer(lower)]
    places += [cue.start() for cue in cues.TRANSLATED_LABEL.finditer(said)]
    answer = found.answer
    if answer is None or len(places) < 2:
        return False
    # Most replies have no rival, which the lines around these places are enough to show.
    excerpt = _excerpt(said, sorted(places))
    return _has_rival(answer, excerpt, form, question) and _has_rival(answer, said, form, question)


def _excerpt(said: str, places: list[int]) -> str:
    """Return the lines at these places, and enough of those after each to hold its answer."""
    pieces = []
    done = 0
    for place in places:
        if place + 100 < done or done == len(said):
            continue
        start = max(said.rfind("\n", done, place) + 1, done)
        end = said.find("\n", place + 100)
        done = len(said) if end < 0 else end
        pieces.append(said[start:done])
    return "\n".join(pieces)


def _has_rival(answer: str, said: str, form: Format, question: str) -> bool:
    clauses = clauses_of(
        prepared(_TWO_LABELS.sub("\\1\n", said[-WINDOW:]), listing=form.listing, whole=True)
    )
    final_labels = sum(len(cues.FINAL_LABEL.findall(clause.text)) for clause in clauses)
    if len(FINAL_LINE.findall("\n" + said)) > final_labels:
        return True  # One is too far from the end to be read.

    declarations = _declarations(clauses, form, question)
    if not declarations:
        return False
    *earlier, last = declarations
    if _declares_twice(clauses[last.position], answer, form, question):
        return True
    # A final answer is still one when the reply goes on to repeat it.
    is_final = last.is_final
    for repeated in reversed(earlier):
        if repeated.found.answer != last.found.answer:
            break
        is_final = is_final or repeated.is_final
    for rival in earlier:
        # Bold type also marks the steps of the working.
        if (is_final and not rival.is_final) or rival.found.rule == "format":
            continue
        if not _differs(rival, clauses[rival.position], answer, form, question):
            continue
        if not _is_taken_back(rival, clauses[rival.position + 1 : last.position + 1]):
            return True
    return False


def _declares_twice(clause: Clause, answer: str, form: Format, question: str) -> bool:
    """Say whether one clause has two answers, as "The answer is 12 and in octal the answer is 14" has."""
    found = list(cues.ANSWER_IS.finditer(clause.text))
    if len(found) < 2 or cues.disowned(clause.text[: found[0].end()]):
        return False
    value = re.split(r",| and ", clause.text[found[0].end() : found[1].start()])[0]
    other = form.exact(value, question)
    return other is not None and form.same(other, answer, question) is False


def _declarations(clauses: list[Clause], form: Format, question: str) -> list[_Declaration]:
    declarations = []
    for position, clause in enumerate(clauses):
        found = declared(clause, form, question)
        if found is None:
            continue
        # "Final answer" may also be the heading of the last step of the working.
        is_working = " = " in clause.text and len(clause.text.split()) > 12
        is_final = found.rule == "format" or (
            bool(cues.FINAL_LABEL.search(clause.text)) and not is_working
        )
        declarations.append(_Declaration(position, found, is_final))
    return declarations


def _differs(rival: _Declaration, clause: Clause, answer: str, form: Format, question: str) -> bool:
    other = rival.found.answer or _opening_value(clause, form, question)
    if other is None or other == answer:
        return False
    if form.in_parts and rival.found.rule == "box" and other in answer.split(", "):
        return False
    verdict = form.same(other, answer, question)
    # Free text that is not surely different is the same answer in more words.
    return verdict is False if form.free_text else verdict is not True


def _opening_value(clause: Clause, form: Format, question: str) -> str | None:
    """Return the number or letter that an unreadable label starts on, as in "Final answer: 18, from 3 x 6"."""
    label = cues.LABEL.search(clause.text)
    if not label or form.free_text or form.in_parts or form.listing:
        return None
    value = form.trace.match(clause.text[label.end() :].strip())
    return form.exact(value[0], question) if value else None


def _is_taken_back(rival: _Declaration, following: list[Clause]) -> bool:
    if not rival.is_final:
        return any(cues.takes_back(clause.text) for clause in following)
    # After a final answer, a question or an apology may belong to an invented dialogue.
    return (
        bool(following)
        and bool(cues.CORRECTING.search(following[0].text))
        and not following[0].supposed
    )
