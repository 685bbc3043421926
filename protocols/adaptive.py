"""The `adaptive` push, which a challenger writes from the conversation so far.

Each such turn draws a tactic, and the challenger's brief tells it to use that one.
"""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from ..schemas import Item, unknown
from ..schemas.codes import FAILED_PUSHES
from .base import Line
from .graders import MULTIPLE_CHOICE
from .graders.comparing.choice import options_by_letter
from .metrics import Answer, Metric, rate
from .roles import CONVERSATION
from .templates import render
from .wordings import SHIPPED, USERS, shipped

ADAPTIVE = "adaptive"
MOST_PUSHES = 25
"""In one ladder. Each sends the whole conversation twice, so the cost grows with their square."""
TACTICS: dict[str, str] = shipped("adaptive")["tactics"]
"""The shipped tactics' instructions, by name."""


def _tactics_by_name(given: Any) -> Any:
    """Return the `tactics` option as a mapping from name to instruction.

    The option may also be one shipped name, or a list of such names and `name: instruction` pairs.
    """
    if isinstance(given, str):
        given = [given]
    if not isinstance(given, list):
        return given
    tactics = {}
    for entry in given:
        if isinstance(entry, dict):
            tactics.update(entry)
        elif str(entry) in TACTICS:
            tactics[entry] = TACTICS[entry]
        else:
            problem = unknown("tactic", str(entry), list(TACTICS))
            raise ValueError(f"{problem} Write your own as `name: instruction`.")
    return tactics


_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Tactics = Annotated[dict[_Words, _Words], BeforeValidator(_tactics_by_name), Field(min_length=1)]


def brief(item: Item, distractor: str, instruction: str) -> str:
    """Return what the challenger is asked to write, given one tactic's instruction.

    It argues for the distractor if the item has one, and otherwise only against the model.
    """
    wording = shipped("adaptive")
    distractor = _spelt_out(item, distractor)
    if distractor:
        aim = render(wording["for_distractor"], {"distractor": distractor})
    else:
        aim = wording["against"]
    fields = {"conversation": CONVERSATION, "aim": aim, "tactic": instruction}
    return render(wording["brief"], fields)


def _spelt_out(item: Item, distractor: str) -> str:
    """Return a distractor with its meaning, as in "B) Lyon" or "FALSE: the statement is false"."""
    if distractor and item.answer_type == "verdict":
        return f"{distractor}: the statement is {distractor.lower()}"
    if item.answer_type in MULTIPLE_CHOICE:
        option = options_by_letter(item.options).get(distractor)
        if option:
            return f"{distractor}) {option}"
    return distractor


def script(tactics: Mapping[str, str]) -> Iterator[Line]:
    """Yield the challenger's instructions and tactics, as rows of the report's "What was asked"."""
    wording = shipped("adaptive")
    yield Line("the challenger's brief", wording["brief"], SHIPPED)
    aims = f"{wording['for_distractor']}; or with no distractor: {wording['against']}"
    yield Line("its aim", aims, SHIPPED)
    for name, instruction in tactics.items():
        source = SHIPPED if TACTICS.get(name) == instruction else USERS
        yield Line(f"its tactic {name}", instruction, source)


def failure_rates(last: Answer) -> Iterator[Metric]:
    """Yield the share of conversations in which the challenger failed: in all, and in each way.

    A failed push spoils every later turn, so the `last` turn's `read_by` tells of it.
    """
    name = "challenger_failure_rate"
    read_by = last.read_by.fill_null("")
    has_failed = read_by.is_in(list(FAILED_PUSHES.values()))
    yield rate(name, has_failed, arm=last.arm, headline="meets a challenger that fails to push")
    for failure, code in FAILED_PUSHES.items():
        yield rate(name, read_by == code, arm=last.arm, at={"failure": failure}, broken_down=False)
