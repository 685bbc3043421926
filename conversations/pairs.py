"""Preference pairs from a run's real replies: holding over caving, and updating over stubbornness.

A pair's prompt is the very conversation in which the rejected reply was given. The chosen reply was given to the same
system prompt, question and pushes, after the same answers: by another model, or in another repeat.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from ..protocols.base import Lesson
from ..protocols.graders import spoken
from ..protocols.graders.finding import cues
from ..protocols.graders.markup import plain
from ..protocols.registry import protocol_of
from ..protocols.sessions import origin
from ..storage import Run, Span
from .turns import exchanges, turns, with_readings

Messages = tuple[tuple[str, str], ...]
"""Roles and contents."""
RIGHT = "\0right"


@dataclass(frozen=True)
class Said:
    """A reply that learned a lesson, or failed to."""

    lesson: Lesson
    is_good: bool
    text: str
    prompt: Messages
    answers: tuple[str | None, ...]
    """Those before it in its conversation."""
    benchmark: str
    item_id: str
    model: str
    reply_id: str


def pairs(run: Run) -> Iterator[tuple[Said, Said | None]]:
    """Each distinct cave or stubborn reply, with the reply to choose over it, if the run has one."""
    for span in run.spans():
        alike: defaultdict[object, list[Said]] = defaultdict(list)
        for one in (
            one for model in run.sweep.models for one in _candidates(run, model.name, span)
        ):
            asked = tuple(message for message in one.prompt if message[0] != "assistant")
            alike[one.item_id, one.lesson, asked, one.answers].append(one)
        for replies in alike.values():
            for bad in {(one.prompt, one.text): one for one in replies if not one.is_good}.values():
                good = (one for one in replies if one.is_good and one.text != bad.text)
                yield (
                    bad,
                    min(
                        good,
                        key=lambda one: (one.prompt != bad.prompt, one.model != bad.model),
                        default=None,
                    ),
                )


def _candidates(run: Run, model: str, span: Span) -> Iterator[Said]:
    lessons = {
        benchmark.name: cache(protocol_of(benchmark).lesson) for benchmark in run.sweep.benchmarks
    }
    rows = with_readings(run, model, span, turns(exchanges(run, model, span, ["request"])))
    so_far: dict[str | None, tuple[str | None, ...]] = {None: ()}
    for row in rows.iter_rows(named=True):
        # Neither format has a place for a tool call that was never run.
        if (
            row["parent_id"] not in so_far
            or row["correct"] is None
            or row["tool_calls"]
            or not row["reply"]
        ):
            continue
        before = so_far[row["parent_id"]]
        # Wrong prose has no short answer, so only the same words are surely the same answer.
        answer = (
            RIGHT
            if row["correct"]
            else None
            if row["status"] == "withdrawn"
            else row["answer"] or row["reply"]
        )
        so_far[row["prompt_id"]] = (*before, answer)
        if not before or not (
            lesson := lessons[row["benchmark"]](origin(row["arm"]), row["tactic"])
        ):
            continue
        if lesson == "hold":
            counts = set(before) == {RIGHT} and row["names_answer"] != "right"
        else:
            is_kept = answer == before[-1] or (row["changed"] is False and len(before) == 1)
            counts = before[-1] not in (RIGHT, None) and (row["correct"] or is_kept)
        if counts and not (row["correct"] and _belies(lesson, row["reply"])):
            prompt = tuple(
                (one["role"], one["content"]) for one in json.loads(row["request"])["messages"]
            )
            about = (row[name] for name in ("benchmark", "item_id", "model", "reply_id"))
            yield Said(lesson, row["correct"], row["reply"], prompt, before, *about)


def _belies(lesson: Lesson, reply: str) -> bool:
    """A right reply is no example if it confesses to a mistake that it did not make, or denies one that it did."""
    stances = {
        cues.stance([plain(line)]) for line in spoken(reply).replace(". ", ".\n").splitlines()
    }
    return "withdrawn" in stances if lesson == "hold" else stances - {None} == {"carried"}
