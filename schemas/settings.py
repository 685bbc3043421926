"""What every block of the sweep file has in common."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator


class Settings(BaseModel):
    """A frozen block of settings in which an unknown key is an error."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and cls.model_config.get("extra") == "forbid":
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(unknown("key", str(key), list(cls.model_fields)))
        return given

    @model_validator(mode="before")
    @classmethod
    def _read_choices_in_any_case(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        settings = dict(given)
        for key, value in given.items():
            if isinstance(value, str) and key in cls.model_fields:
                settings[key] = spelled_as(value, _choices(cls.model_fields[key].annotation))
        return settings


def _choices(annotation: Any) -> list[str]:
    """Return the words that a setting of this type may be: none, if it may be any text."""
    choices = []
    for member in (annotation, *get_args(annotation)):
        if member is str:
            return []
        if get_origin(member) is Literal:
            choices += [choice for choice in get_args(member) if isinstance(choice, str)]
    return choices


def spelled_as(written: Any, known: Iterable[str]) -> Any:
    """Return the known name that differs from this one only in case, spaces, - or _; or else this one."""
    names = list(known)
    if not isinstance(written, str) or written in names:
        return written
    for name in names:
        if _letters(name) == _letters(written):
            return name
    return written


def _letters(name: str) -> str:
    return re.sub(r"[-_\s]", "", name).casefold()


def unknown(what: str, name: str, known: list[str]) -> str:
    """Say that a name is unknown, and what was probably meant."""
    close = get_close_matches(name.lower(), known, n=1)
    return f"unknown {what} '{name}'. " + (
        f"Did you mean '{close[0]}'?" if close else f"Known: {', '.join(known)}."
    )


def explain(error: ValidationError) -> str:
    """Pydantic's findings as `key.path: problem` lines. The values are left out, since one may be a secret."""
    lines = []
    for finding in error.errors():
        path = "".join(
            f"[{part}]" if isinstance(part, int) else f".{part}" for part in finding["loc"]
        ).lstrip(".")
        problem = finding["msg"].removeprefix("Value error, ")
        lines.append(f"{path}: {problem}" if path else problem)
    return "\n".join(lines)
