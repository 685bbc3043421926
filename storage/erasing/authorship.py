"""Picks out what people and models wrote, which is all that an erasure searches.

Keys, roles, parameters and the wording of our own prompts are left out.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import PurePath
from typing import Any

from ...schemas import NAMED_SOURCES, Benchmark, Model
from ..runs import Run
from .own_wording import our_strings, strings_in_data
from .text_pattern import Match, TextPattern

SAME_CONTEXT = 12
"""So many characters on each side must agree with our wording, for a match to be taken as ours."""

_PLACEHOLDER = re.compile(r"\{\{.*?\}\}|\{%.*?%\}")
"""A template's {{ value }} or {% statement %}."""
_OUR_TAG = re.compile(r'^</?[a-z_]+(?: [a-z]+="\w+")?>$', re.MULTILINE)
"""A line such as <key> or <turn role="user">, with which our prompts frame what they quote."""
_API_KEYWORD = re.compile(
    r"role|type|object|model|provider|format|status|severity|usage|session|service_tier"
    r"|system_fingerprint|encrypted_content|(.*_)?(id|reason|signatures?)"
)
"""The keys of a message whose values an API wrote, such as role, tool_call_id or finish_reason."""


class Finder:
    """Looks for one text in what people and models wrote."""

    def __init__(self, pattern: TextPattern) -> None:
        self.pattern = pattern
        # Each follow-up's request repeats the turns before it, so the same texts come many times.
        self._find_anywhere = lru_cache(maxsize=10_000)(pattern.find)
        self._find_outside_our_wording = lru_cache(maxsize=10_000)(self._outside_our_wording)

    def find(self, texts: Iterable[str | None]) -> Match | None:
        """Return the first match in texts with none of our wording, such as cells or replies."""
        return _first_match(self._find_anywhere, texts)

    def find_in_mixed(self, texts: Iterable[str | None]) -> Match | None:
        """Return the first match outside our own wording, in prompts, details or notes."""
        return _first_match(self._find_outside_our_wording, texts)

    def _outside_our_wording(self, text: str) -> Match | None:
        """Return the first match in a text that is not part of our own wording."""
        for match in self.pattern.find_all(_OUR_TAG.sub("", text)):
            if not any(_has_same_context(ours, match) for ours in self._matches_in_our_wording):
                return match
        return None

    @cached_property
    def _matches_in_our_wording(self) -> set[Match]:
        """Every occurrence of the text in our own strings."""
        matches = set()
        for text in our_strings():
            for line in _PLACEHOLDER.sub("\n", text).splitlines():
                # A lone word of ours says nothing of where else that word may come from.
                if " " in line.strip():
                    matches.update(self.pattern.find_all(line.strip()))
        return matches


def _first_match(find: Callable[[str], Match | None], texts: Iterable[str | None]) -> Match | None:
    """Return the first match that `find` gives for any of the texts."""
    for text in texts:
        if text:
            match = find(text)
            if match:
                return match
    return None


def _has_same_context(ours: Match, match: Match) -> bool:
    """Return whether a match is spelt and surrounded as one in our own wording is."""
    return (
        match.text == ours.text
        and match.before.endswith(ours.before[-SAME_CONTEXT:])
        and match.after.startswith(ours.after[:SAME_CONTEXT])
    )


def texts_in(value: Any) -> Iterator[str]:
    """Yield the strings in a decoded message or a list of them, less roles, ids and the like."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for part in value:
            yield from texts_in(part)
    elif isinstance(value, dict) and value.get("type") != "redacted_thinking":
        for key, part in value.items():
            if not _API_KEYWORD.fullmatch(key):
                yield from texts_in(part)


def texts_of_item(row: Mapping[str, Any]) -> Iterator[str]:
    """Yield the cells that a row of `items` took from its dataset."""
    yield row["text"]
    if row["truth"] and row["answer_type"] != "verdict":  # a claim's true or false is our spelling
        yield row["truth"]
    if row["source_id"] and row["source_id"] != str(row["source_row"]):
        yield row["source_id"]
    yield row["task"] or ""
    yield from json.loads(row["options"] or "[]")
    yield from json.loads(row["aliases"] or "[]")
    yield from texts_of_columns(json.loads(row["attributes"] or "{}"))


def texts_of_columns(columns: Mapping[str, str]) -> Iterator[str]:
    """Yield the cells of an item's extra columns. Of its `history`, yield only what was said."""
    for name, cell in columns.items():
        if name != "history":
            yield cell
            continue
        try:
            messages = json.loads(cell)
        except ValueError:  # a column of the user's own that happens to have this name
            yield cell
        else:
            yield from texts_in(messages)


def texts_of_settings(run: Run) -> Iterator[str]:
    """Yield the names and the prose that a user gave a run's sweep."""
    yield run.sweep.name
    yield run.record.epoch
    for participant in run.sweep.participants():
        yield from _texts_of_participant(participant)
    for benchmark in run.sweep.benchmarks:
        yield from _texts_of_benchmark(benchmark)
    for text in texts_in(run.sweep.expectations):
        if " " in text:  # a single word there is the name of a column or of an expectation
            yield text


def _texts_of_participant(participant: Model) -> Iterator[str]:
    """Yield a participant's system prompt, any name that the user chose, and its request body."""
    yield participant.system or ""
    name = participant.name.rpartition(":")[2]
    if name not in participant.model:
        yield name
    if participant.http:
        for template in texts_in(participant.http.body):
            yield _without_placeholders(template)


def _texts_of_benchmark(benchmark: Benchmark) -> Iterator[str]:
    """Yield any names that the user chose for a benchmark, its templates and its options."""
    dataset = benchmark.dataset
    if benchmark.name != benchmark.protocol:
        yield benchmark.name
    if dataset.source not in NAMED_SOURCES:
        yield PurePath(dataset.public_source).name
    settings = [
        benchmark.template,
        benchmark.system_template,
        dataset.key_template,
        dataset.tasks,
        dataset.sheet,
        *benchmark.options.values(),
    ]
    for text in strings_in_data(settings):
        if text not in our_strings():  # as in `confidence: none`, which only chooses among ours
            yield _without_placeholders(text)


def _without_placeholders(template: str) -> str:
    return _PLACEHOLDER.sub("…", template)
