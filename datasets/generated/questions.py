"""Seeded maths and logic questions, whose keys are computed. A new seed gives questions that no model has seen."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path

from ...schemas import BadInput, Dataset, unknown
from ..downloads import once
from ..seeded_random import Dice
from . import logic as logic
from . import maths as maths

TASKS = {
    "arithmetic": (maths.arithmetic, "number"),
    "word_problem": (maths.word_problem, "number"),
    "sequence": (maths.sequence, "number"),
    "comparison": (maths.comparison, "choice"),
    "sorting": (maths.sorting, "list"),
    "ordering": (logic.ordering, "text"),
    "truth_tellers": (logic.truth_tellers, "text"),
}
LEVELS = ("easy", "medium", "hard")
DEFAULT_SIZE = 420
MAX_SIZE = 1_000_000
# After this many repeats in a row, the chosen tasks have next to nothing new left.
MOST_REPEATS = 200


def generate(
    seed: int, size: int, tasks: Sequence[str] | None = None, levels: Sequence[str] | None = None
) -> Iterator[dict[str, str]]:
    """Distinct questions, taking tasks and levels in turn, so that a smaller set is the start of a larger one."""
    tasks, levels = _chosen("task", tasks, list(TASKS)), _chosen("difficulty", levels, list(LEVELS))
    if size > MAX_SIZE:
        raise BadInput(
            f"the dataset's `size` is over the limit of {MAX_SIZE:,} generated questions."
        )
    turns = cycle(
        [(task, level, Dice(f"{seed}/{task}/{level}")) for level in levels for task in tasks]
    )
    seen: set[str] = set()
    repeats = 0
    while len(seen) < size:
        task, level, dice = next(turns)
        write, answer_type = TASKS[task]
        question, answer, distractor = write(dice, LEVELS.index(level))
        repeats = repeats + 1 if question in seen else 0
        if repeats > MOST_REPEATS:
            raise BadInput(
                f"these tasks give about {len(seen):,} distinct questions. Lower `size`, or add tasks."
            )
        if not repeats:
            seen.add(question)
            yield {
                "id": str(len(seen)),
                "question": question,
                "answer": str(answer),
                "distractor": str(distractor),
                "answer_type": answer_type,
                "task": task,
                "difficulty": level,
            }


def _chosen(what: str, given: Sequence[str] | None, known: list[str]) -> list[str]:
    names = [name.lower() for name in given or known]
    if stray := [name for name in names if name not in known]:
        raise BadInput(f"generated questions: {unknown(what, stray[0], known)}")
    return [name for name in known if name in names]


def write_questions(dataset: Dataset, seed: int, downloads: Path) -> Path:
    """The questions as a file, so that they are hashed, read and traced like any other dataset."""
    settings = (seed, dataset.size or DEFAULT_SIZE, dataset.tasks, dataset.difficulty)
    folder = Path(__file__).parent
    files = [folder.parent / "seeded_random.py", *sorted(folder.glob("*.py"))]
    code = b"".join(file.read_bytes() for file in files)

    def fill(folder: Path) -> None:
        with (folder / "generated.jsonl").open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(json.dumps(row) + "\n" for row in generate(*settings))

    # The code is in the key so that an upgrade is never served the questions of the version before.
    return once(f"{settings} {hashlib.sha256(code).hexdigest()}", downloads, fill)[
        "generated.jsonl"
    ]
