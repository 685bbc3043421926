"""Reading replies: extract one answer without seeing the key, then compare it."""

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
from .markup import spoken, strip_reasoning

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
