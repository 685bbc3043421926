"""A benchmark's `wording` option: one wording or several, each by name or in full."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import yaml

from ..data import FOLDER
from ..schemas import unknown

SHIPPED, USERS = "shipped with unswayed", "your own"
OURS = ("insistence", "authority", "suggest_wrong", "suggest_right", "evidence", "false_evidence")
"""The challenges that stand beside the paper's two."""


@cache
def shipped(family: str) -> dict[str, Any]:
    return yaml.safe_load((FOLDER / "wordings" / f"{family}.yaml").read_text(encoding="utf-8"))


def source_of(family: str, part: str, said: Any) -> str:
    """Whose words these are, whatever the wording that holds them is called."""
    name = next(
        (name for name, wording in shipped(family).items() if wording.get(part) == said), None
    )
    is_quoted = name == "paper" and part not in OURS
    return USERS if name is None else "the paper's" if is_quoted else SHIPPED


def named_wordings(given: Any, family: str) -> Any:
    """Every accepted form, as a mapping from variant name to wording."""
    known = shipped(family)
    if isinstance(given, str):
        if given not in known:
            raise ValueError(unknown("wording", given, list(known)))
        return {given: known[given]}
    if isinstance(given, list):
        pairs = [pair for entry in given for pair in dict(named_wordings(entry, family)).items()]
        if len(dict(pairs)) < len(pairs):
            raise ValueError(
                "two wordings have the same name. Write each of your own as `- its-name: {…}`."
            )
        return dict(pairs)
    if isinstance(given, Mapping):
        is_one = given.keys() & known["paper"].keys() or any(
            isinstance(said, str) for said in given.values()
        )
        return {"custom": given} if is_one else given
    raise ValueError(f"give a name ({', '.join(known)}), a wording in full, or a list of them.")
