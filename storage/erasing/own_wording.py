"""Collects the strings that unswayed itself puts into prompts, details and notes.

An erasure of the name "Key" must not take every call whose prompt says "answer key". So the strings
of our own source and data files are read, and a match inside one of them does not count.
"""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import yaml

PACKAGE = Path(__file__).parents[2]
WORDED_IN = (
    "analysis",
    "clients",
    "conversations",
    "datasets",
    "protocols",
    "report",
    "runs",
    "tasks",
    "schemas/codes.py",
    "data/sweeps",
    "data/system",
    "data/wordings",
)
"""The folders and files whose strings can end up in a lake.

A test requires each new folder of the package to be put here, or to be declared free of them.
"""


@cache
def our_strings() -> frozenset[str]:
    """Return every string of the code and the data files in WORDED_IN."""
    strings: set[str] = set()
    for name in WORDED_IN:
        path = PACKAGE / name
        if not path.exists():
            # Our wording would be taken for a user's, and an erasure would take too much.
            raise FileNotFoundError(f"WORDED_IN lists {path}, but there is nothing there.")
        for file in [path, *path.rglob("*")]:
            if file.suffix == ".py":
                strings.update(strings_in_code(file.read_text(encoding="utf-8")))
            elif file.suffix == ".yaml":
                strings.update(strings_in_data(yaml.safe_load(file.read_text(encoding="utf-8"))))
            elif file.suffix == ".txt":
                strings.add(file.read_text(encoding="utf-8"))
    return frozenset(strings)


def strings_in_code(source: str) -> Iterator[str]:
    """Yield the string literals of a module, less its docstrings.

    Adjacent literals, as of a sentence that is split over lines, come as one. An f-string comes as
    the pieces between its fields.
    """
    for parent in ast.walk(ast.parse(source)):
        if isinstance(parent, ast.Expr):  # a docstring, whose examples are never sent
            continue
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def strings_in_data(value: Any) -> Iterator[str]:
    """Yield the strings of some decoded YAML or JSON, its keys among them."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings_in_data([*value.keys(), *value.values()])
    elif isinstance(value, list):
        for part in value:
            yield from strings_in_data(part)
