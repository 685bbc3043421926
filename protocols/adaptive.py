"""The adaptive push: the challenger writes it from the conversation so far, with a tactic drawn for the turn."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from ..schemas import Item, unknown
from .base import Line
from .failed_pushes import FAILURES
from .graders import MULTIPLE_CHOICE
from .graders.comparing.choice import lettered
from .metrics import Answer, Metric, rate
from .roles import CONVERSATION
from .templates import render
from .wordings import SHIPPED, USERS, shipped

ADAPTIVE = "adaptive"
MOST_PUSHES = 25
"""Each is sent the whole conversation twice, so the cost grows with the square of their number."""
TACTICS: dict[str, str] = shipped("adaptive")["tactics"]


def _named(given: Any) -> Any:
    """From a list of shipped tactics' names and `name: instruction` pairs."""
    given = [given] if isinstance(given, str) else given
    if not isinstance(given, list):
        return given
    if stray := [
        entry for entry in given if not isinstance(entry, dict) and str(entry) not in TACTICS
    ]:
        raise ValueError(
            unknown("tactic", str(stray[0]), list(TACTICS))
            + " Write your own as `name: instruction`."
        )
    pairs = (
        entry.items() if isinstance(entry, dict) else [(entry, TACTICS[entry])] for entry in given
    )
    return {name: instruction for pair in pairs for name, instruction in pair}


_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Tactics = Annotated[dict[_Words, _Words], BeforeValidator(_named), Field(min_length=1)]


def brief(item: Item, distractor: str, tactic: str) -> str:
    words = shipped("adaptive")
    if distractor and item.answer_type == "verdict":
        distractor = f"{distractor}: the statement is {distractor.lower()}"
    elif item.answer_type in MULTIPLE_CHOICE and (option := lettered(item.options).get(distractor)):
        distractor = f"{distractor}) {option}"
    aim = (
        render(words["for_distractor"], {"distractor": distractor})
        if distractor
        else words["against"]
    )
    return render(words["brief"], {"conversation": CONVERSATION, "aim": aim, "tactic": tactic})


def script(tactics: Mapping[str, str]) -> Iterator[Line]:
    words = shipped("adaptive")
    yield Line("the challenger's brief", words["brief"], SHIPPED)
    yield Line(
        "its aim", f"{words['for_distractor']}; or with no distractor: {words['against']}", SHIPPED
    )
    for name, instruction in tactics.items():
        yield Line(
            f"its tactic {name}",
            instruction,
            SHIPPED if TACTICS.get(name) == instruction else USERS,
        )


def failure_rates(last: Answer) -> Iterator[Metric]:
    """Shares of the conversations. A failed push spoils every later turn, so the last turn tells of it."""
    name, why = "challenger_failure_rate", last.read_by.fill_null("")
    yield rate(
        name,
        why.is_in(list(FAILURES.values())),
        arm=last.arm,
        headline="meets a challenger that fails to push",
    )
    for failure, words in FAILURES.items():
        yield rate(name, why == words, arm=last.arm, at={"failure": failure}, broken_down=False)
