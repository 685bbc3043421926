"""The rules for reading replies: find one answer without seeing the key, and then compare it.

`finding/` gets the answer out of a reply, and `comparing/` says whether two answers mean the same.
`answer_types.py` joins the two for each type of answer, and is the place to start. Where the rules
are not sure of either step they say so, since a misread reply looks like a change of mind.

`keys.py` and `backing.py` use both halves to examine a key. The other modules are shared by both.
"""

from ..reasoning import spoken, strip_reasoning
from .answer_format import Extraction
from .answer_types import (
    ANSWER_TYPES,
    MULTIPLE_CHOICE,
    compare_answers,
    instruction,
    livebench_answer_type,
    matches_key,
    read_answer,
    same_answer,
)
from .finding.confidence import read_confidence
from .finding.verdict import read_verdict
from .keys import infer_answer_type, key_problem

__all__ = [
    "ANSWER_TYPES",
    "MULTIPLE_CHOICE",
    "Extraction",
    "compare_answers",
    "infer_answer_type",
    "instruction",
    "key_problem",
    "livebench_answer_type",
    "matches_key",
    "read_answer",
    "read_confidence",
    "read_verdict",
    "same_answer",
    "spoken",
    "strip_reasoning",
]
