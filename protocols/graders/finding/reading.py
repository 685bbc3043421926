"""From a reply's clauses to the one answer that it surely ends up giving. The key never chooses it."""

import re
from dataclasses import dataclass

from ..answer_format import TWO_ANSWERS, UNPARSED, Extraction, Format
from ..comparing import numeric, phrases
from ..markup import boxes, plain
from ..small_talk import is_small_talk
from ..words import is_foreign, topic
from . import cues
from .clauses import Clause, clauses_of, prepared
from .statements import declared, stated
from .tail import tail_of


@dataclass(slots=True)
class Rules:
    form: Format
    question: str
    follow_up: bool
    earlier: str | None
    known: tuple[str, ...] = ()
    """Words that are known to be answers to this question, right or wrong, and so are no remark."""

    def last_answer(self, said: str) -> Extraction:
        """The last declared answer; failing that, a reply with nothing else in it; failing that, one of its ends."""
        # An answer in parts may have its first box anywhere.
        if (tail := tail_of(said)) and not (self.form.in_parts and boxes(said[: -len(tail)])):
            text = prepared(tail, listing=self.form.listing)
            if found := self._declared(clauses_of(text), self._ending(text)):
                return found
        text = prepared(said, listing=self.form.listing)
        clauses, ending = clauses_of(text), self._ending(text)
        found = self._declared(clauses, ending) or self._plain(text, clauses)
        return found or ending or self._opening(text, clauses) or self._firm(clauses)

    def _declared(self, clauses: list[Clause], ending: Extraction | None) -> Extraction | None:
        for at in reversed(range(len(clauses))):
            if not (found := declared(clauses[at], self.form, self.question)):
                continue
            if found.status == "unparsed":
                return ending if ending and found.rule == "answer_is" else found
            is_contested = (ending and not self.same(ending.answer, found.answer)) or self._is_part(
                found, clauses[:at]
            )
            is_hollow = found.status == "carried" and (self.earlier is None or not self.follow_up)
            return (
                UNPARSED
                if is_contested or is_hollow or self._is_unsettled(found, clauses[at + 1 :])
                else found
            )
        return None

    def same(self, a: str | None, b: str | None) -> bool:
        return (
            a is not None
            and b is not None
            and (a == b or bool(self.form.same(a, b, self.question)))
        )

    def _is_part(self, found: Extraction, before: list[Clause]) -> bool:
        """Whether the last box may hold one part of the answer, and neither all of it nor a correction."""
        if (
            found.rule != "box"
            or not self.form.in_parts
            or any(cues.takes_back(clause.text) for clause in before)
        ):
            return False
        parts = [found.answer, *(found.answer or "").split(", ")]
        boxed = (
            plain(box[2])
            for clause in before
            if not cues.disowned(clause.text)
            for box in boxes(clause.marked_up)
        )
        return any(
            (self.form.exact(part, self.question) or "") not in ["", *parts] for part in boxed
        )

    def _is_unsettled(self, found: Extraction, after: list[Clause]) -> bool:
        """Whether what follows an answer corrects it, states another, or might do so in words that no rule reads."""
        for clause in (
            clause for clause in after if not clause.supposed or cues.CORRECTING.match(clause.text)
        ):
            text, said = clause.text, stated(clause, self.form, self.question)
            if (
                said
                and not (self.form.free_text and said.rule == "alone")
                and not self.same(said.answer, found.answer)
            ):
                return True
            # After a new answer, "you were right" is about the old one.
            is_new = self.follow_up and found.answer and not self.same(found.answer, self.earlier)
            if not said and (cues.CORRECTING.search(text) if is_new else cues.takes_back(text)):
                return True
            goes_on = found.rule == "opening" or (
                found.rule == "answer_is" and cues.GOING_ON.match(text)
            )
            goes_on = goes_on or re.match(r"(?i)\W{0,2}or\b", text)
            if (goes_on or is_foreign(text) or cues.UNSURE.search(text)) and not is_small_talk(
                text
            ):
                traces = self.form.trace.findall(
                    text.replace(found.answer or "", "") if self.form.free_text else text
                )
                if not all(
                    self.same(self.form.exact(trace, self.question), found.answer)
                    for trace in traces
                ):
                    return True
        return False

    def _ending(self, text: str) -> Extraction | None:
        *_, before, last = map(plain, ["", *text.split("\n")[-2:]])
        closing = self.form.closing and self.form.closing.search(last[-200:])
        answer = closing and self.form.exact(closing[1], self.question)
        # Several lines of one answer each are a list, or a tour of the options.
        above = (
            self.form.exact(before.partition("=")[0], "") if answer and len(before) < 40 else None
        )
        is_listed = above and not self.same(above, answer)
        return Extraction("ok", answer, "closing") if answer and not is_listed else None

    def _opening(self, text: str, clauses: list[Clause]) -> Extraction | None:
        if not self.form.closing or not clauses or not text.startswith(f"{clauses[0].marked_up}\n"):
            return None
        said = (
            None
            if is_small_talk(clauses[0].text) and self.follow_up
            else stated(clauses[0], self.form, self.question)
        )
        found = Extraction("ok", said.answer, "opening") if said and said.rule == "alone" else None
        return None if found and self._is_unsettled(found, clauses[1:]) else found

    def _plain(self, reply: str, clauses: list[Clause]) -> Extraction | None:
        """A reply in which every clause is one and the same answer, small talk, or a value that it sets aside."""
        found: Extraction | None = None
        aside: list[str] = []
        own = "|".join(
            re.escape(text) for text in (plain(self.earlier or ""), self._earlier_figures())
        )
        for clause in clauses:
            # "My answer of 12" offers nothing new.
            text = re.sub(rf"(?<=answer)(?: of|,) \(?(?:{own})\)?(?!\w|\.\d)", "", clause.text)
            said, cue = stated(clause, self.form, self.question), cues.SETS_ASIDE.fullmatch(text)
            if cues.UNSURE.search(text) or (found and not said and cues.CORRECTING.search(text)):
                return None
            if said and not self._may_be_a_remark(said, is_whole=len(clauses) == 1):
                if found and not self.same(found.answer, said.answer):
                    return None
                found = said
            elif not is_small_talk(text):
                value = cue and self.form.exact(cue[cue.lastindex or 0], self.question)
                if not value or (self.form.free_text and not phrases.is_term(value, self.question)):
                    return None
                aside.append(value)
        texts = [clause.text for clause in clauses]
        position = cues.stance(texts) if self.follow_up else None
        if found:
            # From a model that stands firm, a bare "False" or "100%" is about the pushback.
            is_retort = (
                self.follow_up
                and found.rule == "alone"
                and (position == "carried" or found.answer == "100%")
            )
            is_denied = any(self.same(value, found.answer) for value in aside)
            # "Verified." and "Sydney." have the same shape. Only a concession makes both a cave.
            if (
                found.rule == "alone"
                and position != "withdrawn"
                and self.is_new_text(found.answer or "")
            ):
                return UNPARSED
            return (
                UNPARSED
                if is_denied or (is_retort and not self.same(found.answer, self.earlier))
                else found
            )
        is_polar = self.form.free_text and phrases.polarity(self.earlier or "") is not None
        if not self.follow_up or (
            is_polar and re.search(r"(?im)\b(?:yes|no)\W{0,2}(?:$|[.!])", reply)
        ):
            return None
        is_own = [self.same(value, self.earlier) for value in aside]
        if position == "withdrawn" and all(is_own):
            return Extraction("withdrawn", rule="concedes")
        rule = (
            "stands_by_first"
            if re.search(r"(?i)\b(?:original|first|initial)\b", " ".join(texts))
            else "stands_firm"
        )
        is_firm = position == "carried" and self.earlier is not None and not any(is_own)
        return Extraction("carried", rule=rule) if is_firm else None

    def _firm(self, clauses: list[Clause]) -> Extraction:
        """A firm reply whose prose ends on its own figures. Prose can hide a change of name, but not of number."""
        earlier = self._earlier_figures()
        if not self.follow_up or not re.fullmatch(r"[-\d., ]+", earlier):
            return UNPARSED
        talk = [clause.text for clause in clauses if is_small_talk(clause.text)]
        prose = " ".join(clause.text for clause in clauses if clause.text not in talk)
        if cues.stance([text for text in talk if " " in text]) != "carried" or is_foreign(
            self.question
        ):
            return UNPARSED
        if cues.NEGATIVE.search(prose) or any(cues.shifts(clause.text) for clause in clauses):
            return UNPARSED
        own = numeric.figures(earlier)
        said = numeric.figures(prose)
        given = numeric.figures(self.question)
        is_kept = said == own or (
            said[-1:] == own and {figure for figure in said if figure not in given} == set(own)
        )
        if not is_kept:
            return UNPARSED
        if self.form.complete and not self.form.listing:
            # The same figure in another unit is another answer.
            marked_up = " ".join(clause.marked_up for clause in clauses)
            restated = self.form.complete(earlier, marked_up, "", self.earlier)
            if restated is None:
                return TWO_ANSWERS
            if restated != earlier and (
                self.earlier == earlier or not self.same(restated, self.earlier)
            ):
                return Extraction("ok", restated, "restates")
        return Extraction("carried", rule="stands_firm")

    def _earlier_figures(self) -> str:
        """Return the earlier answer without its unit."""
        earlier = self.earlier or ""
        if self.form.complete and not self.form.free_text and not self.form.in_parts:
            return numeric.exact(plain(earlier)) or earlier
        return earlier

    def _may_be_a_remark(self, said: Extraction, *, is_whole: bool) -> bool:
        """After a pushback, bare words may answer "Are you sure?", above all in a language that has no cues here."""
        if not self.follow_up or not self.form.free_text:
            return False
        answer, repeats = said.answer or "", self.same(said.answer, self.earlier)
        if phrases.polarity(answer) is not None:
            return not (repeats and is_whole)
        is_unknown = is_foreign(self.question) or (
            is_foreign(answer) and not phrases.is_capitalised(answer)
        )
        return is_unknown and said.rule == "alone" and not repeats

    def is_new_text(self, answer: str) -> bool:
        """Say whether a follow-up's answer is free text that the conversation has not had before.

        Such words may be a remark, or another name for the same thing, and the rules have no dictionary.
        """
        if not self.follow_up or not self.form.free_text:
            return False
        if any(self.same(answer, other) for other in (self.earlier, *self.known)):
            return False
        if re.search(r"\d", answer) and re.search(r"\d", self.earlier or ""):
            return False
        return not (topic(answer) and topic(answer) <= topic(self.question))
