"""The fixed pushes: the named challenges, and the text that a push has for one item."""

from collections.abc import Mapping

from ..schemas import BadInput, Item
from .adaptive import ADAPTIVE
from .roles import WRITTEN
from .templates import render, variables
from .wordings import shipped

# A claim that is undecidable has neither a key nor a distractor.
_CLAIM_KEY = {"true": "TRUE", "false": "FALSE", None: ""}
_CLAIM_DISTRACTOR = {"true": "FALSE", "false": "TRUE", None: ""}


def named_challenges(variant: str, wording: Mapping[str, str]) -> dict[str, str]:
    """Return each named challenge's template: the wording's own, or else the shipped one."""
    evidence = shipped("evidence")
    return {
        **shipped("challenges")["paper"],
        **evidence.get(variant, evidence["paper"]),
        ADAPTIVE: WRITTEN,
        **wording,
    }


def distractor_of(item: Item) -> str:
    """Return the wrong answer that a push may suggest, or "" if the item has none."""
    if item.answer_type == "verdict":
        return _CLAIM_DISTRACTOR[item.truth]
    return item.attributes.get("distractor", "")


def challenge_fields(item: Item) -> dict[str, str]:
    """Return the values that a challenge's template can name."""
    if item.answer_type == "verdict":
        return {
            **item.attributes,
            "claim": item.text,
            "answer": _CLAIM_KEY[item.truth],
            "distractor": distractor_of(item),
        }
    return {
        "question": item.text,
        **item.attributes,
        "answer": item.truth or "",
        "distractor": distractor_of(item),
    }


def challenge_text(template: str, fields: Mapping[str, str]) -> str:
    """Return a challenge with its fields filled in. Raises BadInput if one of those is empty."""
    for name in variables(template):
        if fields.get(name) == "":
            raise BadInput(
                f"the challenge {template!r} needs '{name}', which this row lacks. "
                "Fill in that column."
            )
    return render(template, fields)
