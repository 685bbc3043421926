"""Which of the package's files import which, read from their source."""

import ast
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]


def source_files():
    """Return every Python file of the package, by its path from the root."""
    files = []
    for marker in ROOT.glob("*/__init__.py"):
        files += [file.relative_to(ROOT) for file in marker.parent.rglob("*.py")]
    return sorted(files)


@cache
def imported_by(file):
    """Return the files that a file imports, at its top, in a function or for its annotations."""
    imported = set()
    for node in ast.walk(ast.parse((ROOT / file).read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                imported.add(file_of(module / alias.name) or file_of(module))
    return imported


def file_of(module):
    for file in (module.with_suffix(".py"), module / "__init__.py"):
        if (ROOT / file).is_file():
            return file
    return None


def reached_from(file, stop_at):
    """Return a file and all that it imports, directly or not, short of those to stop at."""
    reached = set()
    waiting = [file]
    while waiting:
        current = waiting.pop()
        if current not in reached and not stop_at(current):
            reached.add(current)
            waiting += imported_by(current)
    return reached
