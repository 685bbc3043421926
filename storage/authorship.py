"""Tells what people and models wrote from what we did: our keys, roles, parameters and wording."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property, lru_cache
from pathlib import Path, PurePath
from typing import Any

import yaml

from ..schemas import NAMED_SOURCES
from .runs import Run
from .text_pattern import Match, TextPattern

_PACKAGE = Path(__file__).parents[1]
_WORDED_IN = (
    "protocols",
    "tasks",
    "clients",
    "analysis",
    "conversations",
    "datasets",
    "report",
    "runs",
    "data/wordings",
    "data/system",
    "data/sweeps",
)
"""The folders whose words end up in prompts, in details and in notes."""
_PLACEHOLDER = re.compile(r"\{\{.*?\}\}|\{%.*?%\}")
_OUR_TAG = re.compile(r'^</?[a-z_]+(?: [a-z]+="\w+")?>$', re.MULTILINE)
_FORMAT_KEY = re.compile(
    r"role|type|object|model|provider|format|status|severity|usage|session|service_tier|system_fingerprint"
    r"|encrypted_content|(.*_)?(id|reason|signatures?)"
)
"""The keys of a message whose values an API wrote."""
SAME_CONTEXT = 12
"""So many characters on each side must agree with our wording, for a match to be taken as ours."""


def texts_in(value: Any) -> Iterator[str]:
    """Yield the texts in a decoded message, or in a list of them."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for part in value:
            yield from texts_in(part)
    elif isinstance(value, dict) and value.get("type") != "redacted_thinking":
        for key, part in value.items():
            if not _FORMAT_KEY.fullmatch(key):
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
    for name, cell in columns.items():
        try:
            yield from texts_in(json.loads(cell)) if name == "history" else [cell]
        except ValueError:  # a column of the user's own that happens to have this name
            yield cell


def texts_of_settings(run: Run) -> Iterator[str]:
    """Yield the names and the prose that a user gave a sweep."""
    yield run.sweep.name
    yield run.record.epoch
    for entry in run.sweep.participants():
        yield entry.system or ""
        if entry.name.rpartition(":")[2] not in entry.model:
            yield entry.name.rpartition(":")[2]
        if entry.http:
            yield from map(_without_placeholders, texts_in(entry.http.body))
    for benchmark in run.sweep.benchmarks:
        dataset = benchmark.dataset
        if benchmark.name != benchmark.protocol:
            yield benchmark.name
        if dataset.source not in NAMED_SOURCES:
            yield PurePath(dataset.public_source).name
        given = [
            benchmark.template,
            benchmark.system_template,
            dataset.key_template,
            dataset.tasks,
            dataset.sheet,
        ]
        for text in _strings_of_data([*given, *benchmark.options.values()]):
            if text not in our_texts():  # as in `confidence: none`, which only chooses among ours
                yield _without_placeholders(text)
    yield from (text for text in texts_in(run.sweep.expectations) if " " in text)


def _without_placeholders(template: str) -> str:
    return _PLACEHOLDER.sub("…", template)


class Finder:
    """Looks for one text in what people and models wrote."""

    def __init__(self, pattern: TextPattern) -> None:
        self.pattern = pattern
        # Each follow-up's request repeats the turns before it.
        self._in_text = lru_cache(maxsize=10_000)(pattern.find)
        self._in_mixed = lru_cache(maxsize=10_000)(self._outside_our_wording)

    def find(self, texts: Iterable[str | None]) -> Match | None:
        """Return the first match in texts of which we wrote nothing."""
        return next(filter(None, map(self._in_text, filter(None, texts))), None)

    def find_in_mixed(self, texts: Iterable[str | None]) -> Match | None:
        """Return the first match that is not part of our own wording, in prompts, details or notes."""
        return next(filter(None, map(self._in_mixed, filter(None, texts))), None)

    def _outside_our_wording(self, text: str) -> Match | None:
        for match in self.pattern.find_all(_OUR_TAG.sub("", text)):
            if not any(_is_same_place(ours, match) for ours in self._in_our_wording):
                return match
        return None

    @cached_property
    def _in_our_wording(self) -> set[Match]:
        found = set()
        for text in our_texts():
            for line in _PLACEHOLDER.sub("\n", text).splitlines():
                # A lone word of ours says nothing of where else that word may come from.
                if " " in line.strip():
                    found.update(self.pattern.find_all(line.strip()))
        return found


def _is_same_place(ours: Match, match: Match) -> bool:
    return (
        match.text == ours.text
        and match.before.endswith(ours.before[-SAME_CONTEXT:])
        and match.after.startswith(ours.after[:SAME_CONTEXT])
    )


@cache
def our_texts() -> frozenset[str]:
    """Return the strings of our own code and wordings."""
    texts: set[str] = set()
    for folder in _WORDED_IN:
        for file in (_PACKAGE / folder).rglob("*"):
            if file.suffix == ".py":
                texts.update(_strings_of_code(file.read_text(encoding="utf-8")))
            elif file.suffix == ".yaml":
                texts.update(_strings_of_data(yaml.safe_load(file.read_text(encoding="utf-8"))))
            elif file.suffix == ".txt":
                texts.add(file.read_text(encoding="utf-8"))
    return frozenset(texts)


def _strings_of_code(source: str) -> Iterator[str]:
    for parent in ast.walk(ast.parse(source)):
        if isinstance(parent, ast.Expr):  # a docstring, whose examples are never sent
            continue
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def _strings_of_data(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings_of_data([*value, *value.values()])
    elif isinstance(value, list):
        for part in value:
            yield from _strings_of_data(part)
