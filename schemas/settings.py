"""The base class of every block of the sweep file, and how a mistake in a block is reported."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator


class BadKey(ValueError):
    """A mistake that a whole block's validator finds in one of the block's keys.

    Pydantic knows only the block, so this carries the key, whose line the user is then shown.
    """

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


class Settings(BaseModel):
    """A frozen block of settings in which an unknown key is an error."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        """Refuse an unknown key, and suggest the one that was probably meant."""
        if isinstance(given, Mapping) and cls.model_config.get("extra") == "forbid":
            for key in given:
                if key not in cls.model_fields:
                    message = unknown("key", str(key), list(cls.model_fields))
                    raise BadKey(message, key=str(key))
        return given

    @model_validator(mode="before")
    @classmethod
    def _read_choices_in_any_case(cls, given: Any) -> Any:
        """Respell each setting that has fixed choices, so that `mode: Batch` means `batch`."""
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
    """Return the known name that differs from `written` only in case, spaces, - or _.

    If there is no such name, `written` is returned as it is.
    """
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
    """Return a message that says that a name is unknown, and what was probably meant."""
    close_matches = get_close_matches(name.lower(), known, n=1)
    if close_matches:
        return f"unknown {what} '{name}'. Did you mean '{close_matches[0]}'?"
    return f"unknown {what} '{name}'. Known: {', '.join(known)}."


@dataclass(frozen=True)
class Problem:
    """One mistake that validation found. It does not hold the value, which may be a secret."""

    path: str
    """Where it was found, such as `models[0].price`. It is empty for the top level."""
    message: str
    key: str = ""
    """The key at fault, if `path` is only that of its block."""

    def __str__(self) -> str:
        if self.path:
            return f"{self.path}: {self.message}"
        return self.message


def problems_in(error: ValidationError) -> list[Problem]:
    """Return the mistakes that Pydantic found. Our validators' messages are kept word for word."""
    problems = []
    for details in error.errors():
        message = details["msg"]
        key = ""
        raised = details.get("ctx", {}).get("error")
        if isinstance(raised, ValueError):
            message = str(raised)
        if isinstance(raised, BadKey):
            key = raised.key
        problems.append(Problem(path=_key_path(details["loc"]), message=message, key=key))
    return problems


def _key_path(location: Iterable[int | str]) -> str:
    """Return Pydantic's ("models", 0, "price") as `models[0].price`."""
    path = ""
    for step in location:
        if isinstance(step, int):
            path += f"[{step}]"
        else:
            path += f".{step}"
    return path.lstrip(".")


def explain(error: ValidationError) -> str:
    """Return the mistakes that Pydantic found, each on a line as `key.path: problem`."""
    return "\n".join(str(problem) for problem in problems_in(error))
