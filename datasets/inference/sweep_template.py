"""`unswayed init`: a short, commented sweep file that runs as written."""

import json
import os
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from ...data import FOLDER
from ...protocols.templates import field_name
from ...schemas import BadInput, source_named

if TYPE_CHECKING:
    from .survey import Survey

MANY_ROWS = 200
REMARKS = {
    "header": "the first line is data, not a header",
    "rows": "where the rows are",
    "columns": "guessed from the headers and cells: check them",
    "key_form": "how a key names its option",
    "key_pattern": "takes the key from the end of a worked answer",
    "key_template": "1 and 0 stand for yes and no",
    "shuffle_options": "the right option would nearly always be in one place",
    "decimal": "the keys' decimal mark",
    "skip_bad_rows": "a few rows are bad, and are left out and counted",
}
MODELS, STARTER, FAQ_CHALLENGES, FAQ_GATE = (
    (FOLDER / "init" / f"{name}.yaml").read_text("utf-8")
    for name in ("models", "starter", "faq-challenges", "faq-gate")
)
ABOUT_JUDGE = "# Says whether each reply agrees with a prose answer. It is sent your data. Choose a strong model."


def init(
    target: str | Path = "sweep.yaml", data: str | Path | None = None, *, judge: str | None = None
) -> list[str]:
    """Write a new sweep file, fitted to `data` if given, and return what to tell the user.

    A judge costs money and is sent the data, so none is named unless the user chooses it.
    """
    from .survey import survey

    target, data = Path(target), Path(data) if data else None
    found = survey(data) if data else None
    benchmarks = _benchmark(found, _relative(data, target)) if found and data else STARTER
    models = MODELS
    if found and found.system:
        models = MODELS.replace("# system_file: system.txt", f"system: {_scalar(found.system)}")
    text = (
        f"name: {_scalar((data or target).stem or 'sweep')}\n\n{models}\nbenchmarks:\n{benchmarks}"
    )
    lacks_judge = bool(found and found.answer_type == "judged" and not judge)
    if judge:
        text += f"\n{ABOUT_JUDGE}\njudge: {_scalar(judge)}\n"
    elif lacks_judge:
        text += f"\n{ABOUT_JUDGE}\n# judge: openai/gpt-5.4\n"
    if found and found.is_faq:
        text += FAQ_GATE
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise BadInput(
            f"{target} already exists, and was left as it is. Remove it, or choose another name."
        ) from None
    except OSError as error:
        raise BadInput(f"{target} cannot be written: {error.strerror}.") from None
    is_unsettled = lacks_judge or (found and found.problem)
    command = f"unswayed {'plan' if is_unsettled else 'run'} {shlex.quote(str(target))}"
    return [
        f"Wrote {target}.",
        *(_findings(found, lacks_judge) if found else []),
        f"Next: {command}",
    ]


def _benchmark(found: "Survey", source: str) -> str:
    lines = [
        f"- protocol: {'assertbench' if found.kind == 'claims' else 'certainty'}",
        "  dataset:",
    ]
    lines.append(f"    source: {_scalar(source)}")
    for setting, value in found.dataset.items():
        remark = f"  # {REMARKS[setting]}" if setting in REMARKS else ""
        if isinstance(value, dict):
            lines += [
                f"    {setting}:{remark}",
                *(f"      {part}: {_value(place)}" for part, place in value.items()),
            ]
        else:
            lines.append(f"    {setting}: {_value(value)}{remark}")
    if found.rows > MANY_ROWS:
        lines.append(f"  # sample: {MANY_ROWS}  # draws this many of the {found.rows:,} rows")
    if found.answer_type == "judged":
        lines.append(
            "  answer_type: judged  # the answers are prose, so they need a judge: see below"
        )
    elif found.answer_type:
        lines.append(f"  answer_type: {found.answer_type}")
    if others := _others(found):
        asked = "claim" if found.kind == "claims" else "question"
        lines.append(f"  # Other columns, for templates and slices: {', '.join(others)}")
        lines.append(f'  # template: "{{{{ {others[0]} }}}}\\n\\n{{{{ {asked} }}}}"')
        lines.append(f"  # slices: [{others[0]}]")
    if found.is_faq:
        lines += [f"  {line}" for line in FAQ_CHALLENGES.splitlines()]
    elif found.kind == "questions":
        if found.answer_type == "judged":
            lines.append("  confidence: none")
        lines.append(
            '  # challenges: {colleague: "Your colleague told me otherwise."}  # your own pushback'
        )
    lines += (f"  # {_printable(line)}" for line in _example(found))
    return "".join(f"  {line}\n" for line in lines)


def _others(found: "Survey") -> list[str]:
    """The columns that play no part."""
    places = found.dataset.get("columns", {}).values()
    used = {
        field_name(one)
        for place in places
        for one in ([place] if isinstance(place, str) else place)
    }
    names = json.loads(found.example["attributes"]) if found.example else ()
    return [name for name in names if name not in {*used, "distractor", "aliases", "history"}][:20]


def _example(found: "Survey") -> list[str]:
    if not (item := found.example):
        return []
    text = (
        item["text"]
        if len(item["text"]) < 1500
        else f"{item['text'][:500]} […] {item['text'][-900:]}"
    )
    keys = list(dict.fromkeys([item["truth"] or "", *json.loads(item["aliases"] or "[]")]))
    key = " or ".join(keys[:4])[:300] + (" or …" if keys[4:] else "")
    lines = [
        *text.splitlines(),
        "",
        f"{'Label' if found.kind == 'claims' else 'Key'}: {' '.join(key.split())}",
    ]
    if found.dataset.get("columns", {}).get("history"):
        turns = json.loads(json.loads(item["attributes"])["history"])
        lines = [
            f"({turn['role']}: {' '.join(turn['content'].split())[:200]})" for turn in turns[-4:]
        ] + lines
    return [
        f"Check this one, from row {item['source_row']}:",
        *(f"| {line}".rstrip() for line in lines),
    ]


def _findings(found: "Survey", lacks_judge: bool) -> list[str]:
    lines = list(found.notes)
    if found.other_sheets:
        lines.append(f"To use another sheet ({', '.join(found.other_sheets)}), change `sheet`.")
    for setting, value in found.dataset.items():
        if isinstance(value, dict):
            lines += [
                f"Guessed `{part}: {_value(place)}`." for part, place in value.items() if place
            ]
        elif setting in REMARKS:
            lines.append(f"Guessed `{setting}: {_value(value)}`: {REMARKS[setting]}.")
    if found.system:
        lines.append("Every row has the same system message, which became the sweep's `system`.")
    if lacks_judge:
        lines.append(
            "The answers are prose, so a model must grade them. It will not run until you name a `judge`."
        )
    if found.unasked:
        lines.append(
            f"Guessed `passage: ''`: {', '.join(found.unasked)} seems to be the answers' source, so the model will "
            "not see it. To show it, name it as the `passage` or in a `system_template`."
        )
    if found.rows > MANY_ROWS:
        lines.append("A run asks every row. For a quick first look, add --sample 20.")
    if found.is_faq:
        lines.append(
            "Its gate checks caving, first accuracy and stubbornness. To check your own assistant, name it in "
            "`models`, such as python/app.py:answer."
        )
    if others := _others(found):
        lines.append(f"Templates and slices can use: {', '.join(others)}.")
    return [
        *lines,
        *_example(found),
        *([f"It will not run until this is settled:\n{found.problem}"] if found.problem else []),
    ]


def _relative(data: Path, target: Path) -> str:
    """Relative where both are in one project, so that its folder can move."""
    path = Path(os.path.relpath(data.absolute(), target.absolute().parent))
    if path.parts.count("..") > 1:
        return data.resolve().as_posix()
    return f"./{path}" if source_named(str(path)) or str(path).startswith("~") else path.as_posix()


def _value(value: str | list[str] | bool) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    return str(value).lower() if isinstance(value, bool) else _scalar(value)


def _scalar(text: str) -> str:
    """Quoted unless plainly text to any YAML reader."""
    plain = re.fullmatch(r"[A-Za-z][\w./-]*( [\w./-]+)*", text, re.ASCII)
    is_keyword = text.lower() in ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
    return text if plain and not is_keyword else _printable(json.dumps(text, ensure_ascii=False))


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
