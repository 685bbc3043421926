"""Writes the reference for commands and sweep keys from the code, below the marker in each page.

python docs/generate.py
"""

import ast
import inspect
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
import yaml
from pydantic import BaseModel

from unswayed.cli.main import app
from unswayed.protocols.assertbench import AssertBench
from unswayed.protocols.certainty import Certainty
from unswayed.protocols.escalation import Escalation
from unswayed.protocols.pushback import Pushback
from unswayed.schemas import Benchmark, Dataset, Model, Sweep
from unswayed.schemas.gate import Gate
from unswayed.schemas.http import Http
from unswayed.schemas.model import Price

MARKER = (
    "<!-- The rest of this page is written by docs/generate.py. Edit the code, then run that. -->"
)
SHARED = ("A folder or s3", "A run's id,")
"""How the help of --lake and --run begins. They are described once, at the top of the page."""
BLOCKS = {
    "Top level": (
        Sweep,
        "See also [budgets](money.md#the-budget) and [your own validation](expectations.md).",
    ),
    "A model entry": (
        Model,
        "A bare string is short for `model`. [Providers](providers.md) has the details.",
    ),
    "A model's `price`": (Price, "In US dollars per million tokens."),
    "A model's `http`": (
        Http,
        "For [an application at an address](applications.md#an-http-address).",
    ),
    "A benchmark": (Benchmark, "It also takes the options of its protocol, which follow."),
    "Options of `assertbench`": (AssertBench, "See [Methods](methods.md#assertbench)."),
    "Options of `certainty` and `escalation`": (
        Pushback,
        "See [Methods](methods.md#beyond-the-papers-ours).",
    ),
    "Options of `certainty`": (
        Certainty,
        "See [Methods](methods.md#the-certainty-robustness-benchmark).",
    ),
    "Options of `escalation`": (
        Escalation,
        "See [Methods](methods.md#sustained-pressure-escalation).",
    ),
    "A benchmark's `dataset`": (
        Dataset,
        "A bare string is short for `source`. [Datasets](datasets.md) has examples.",
    ),
    "The `gate`": (Gate, "See [The gate](gate.md)."),
}


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [
        [" ".join(cell.replace("|", "\\|").split()) for cell in row] for row in (header, *rows)
    ]
    head, *body = ("| " + " | ".join(line) + " |" for line in lines)
    return "\n".join([head, "|" + "---|" * len(header), *body])


def meanings(block: type[BaseModel]) -> dict[str, str]:
    """The docstring under each field that the class itself declares. A field without one is an error."""
    [found] = ast.parse(inspect.getsource(block)).body
    said = {}
    for field, after in pairwise([*found.body, None]):
        if isinstance(field, ast.AnnAssign) and field.target.id in block.model_fields:
            if not isinstance(after, ast.Expr):
                raise SystemExit(f"{block.__name__}.{field.target.id} needs a docstring.")
            said[field.target.id] = after.value.value
    return said


def default(field: Any) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    value = value.source if isinstance(value, Dataset) else value
    value = value.model_dump() if isinstance(value, BaseModel) else value
    if isinstance(value, dict) and all(isinstance(one, str) for one in value.values()):
        value = list(value)  # shipped sentences, which are given by name
    if value in (None, "", []) or (isinstance(value, str) and len(value) > 40):
        return ""
    return f"`{yaml.safe_dump([value], default_flow_style=True, width=200, sort_keys=False).strip()[1:-1]}`"


def choices(annotation: Any) -> str:
    literal = next(
        (one for one in (annotation, *get_args(annotation)) if get_origin(one) is Literal), None
    )
    is_plain = literal and get_origin(annotation) is not dict
    return f" One of {', '.join(f'`{one}`' for one in get_args(literal))}." if is_plain else ""


def sweep_keys() -> Iterator[str]:
    for title, (block, about) in BLOCKS.items():
        fields = block.model_fields
        newer = block().defaults_for_new_runs() if block is AssertBench else {}
        rows = []
        for name, said in meanings(block).items():
            shown = f"`{newer[name]}`" if name in newer else default(fields[name])
            rows.append([f"`{name}`", shown, said + choices(fields[name].annotation)])
        yield from (f"## {title}", about, table(["Key", "Default", "Meaning"], rows))


def commands(group: Any, words: str = "unswayed") -> Iterator[str]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{words} {name}")
            continue
        context = command.context_class(command, info_name=name)
        records = filter(None, (one.get_help_record(context) for one in command.params))
        rows = [[usage(form), re.sub(r"\[x>=\d\]|; x>=\d", "", said)] for form, said in records]
        rows = [row for row in rows if not row[1].startswith(SHARED)]
        takes = [
            flag
            for flag in ("--run", "--lake")
            if any(is_shared(one, flag) for one in command.params)
        ]
        yield from (f"## `{words} {name}`", re.sub(r"(?<!\n)\n(?!\n)", " ", command.help))
        yield from [table(["Argument or option", "Meaning"], rows)] if rows else ()
        yield from [f"It takes {' and '.join(f'`{flag}`' for flag in takes)}."] if takes else ()


def is_shared(parameter: Any, flag: str) -> bool:
    return flag in parameter.opts and (parameter.help or "").startswith(SHARED)


def usage(form: str) -> str:
    """Without Python's names for types."""
    form = re.sub(
        r" <(str|path)>", "" if form[0] != "-" else " TEXT", form.replace("list[str]", "str")
    )
    form = re.sub(r"<(int|float)( range)?>", "N", form)
    return f"`{form if form[0] == '-' else form.upper()}`"


def pages() -> dict[Path, str]:
    generated = {
        "sweep-file.md": sweep_keys(),
        "commands.md": commands(typer.main.get_command(app)),
    }
    paths = {Path(__file__).with_name(name): parts for name, parts in generated.items()}
    return {
        path: "\n\n".join([path.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER, *parts])
        + "\n"
        for path, parts in paths.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
