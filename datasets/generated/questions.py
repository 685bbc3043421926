"""Makes a dataset of generated questions. A new seed gives questions that no model has seen."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, product
from pathlib import Path
from typing import NamedTuple

from ...schemas import BadInput, Dataset, unknown
from ..downloads import files_kept_under
from ..seeded_random import SeededRandom
from . import logic, maths
from .problem import EASY, HARD, MEDIUM, Problem


class Task(NamedTuple):
    """One kind of question: the function that writes it, and the type of its answer."""

    write: Callable[[SeededRandom, int], Problem]
    answer_type: str


TASKS = {
    "arithmetic": Task(write=maths.arithmetic, answer_type="number"),
    "word_problem": Task(write=maths.word_problem, answer_type="number"),
    "sequence": Task(write=maths.sequence, answer_type="number"),
    "comparison": Task(write=maths.comparison, answer_type="choice"),
    "sorting": Task(write=maths.sorting, answer_type="list"),
    "ordering": Task(write=logic.ordering, answer_type="text"),
    "truth_tellers": Task(write=logic.truth_tellers, answer_type="text"),
}
LEVELS = {"easy": EASY, "medium": MEDIUM, "hard": HARD}
DEFAULT_SIZE = 420
MAX_SIZE = 1_000_000
MOST_REPEATS = 200
"""After this many repeats in a row, the chosen tasks have next to nothing new left."""
_FILE_NAME = "generated.jsonl"


def generate(
    seed: int, size: int, tasks: Sequence[str] | None = None, levels: Sequence[str] | None = None
) -> Iterator[dict[str, str]]:
    """Yield the rows of `size` different questions, of every task and level unless some are named.

    Tasks and levels take turns, so that a smaller set is the start of a larger one.
    """
    tasks = _chosen_names("task", tasks, known=list(TASKS))
    levels = _chosen_names("difficulty", levels, known=list(LEVELS))
    if size > MAX_SIZE:
        raise BadInput(
            f"the dataset's `size` is over the limit of {MAX_SIZE:,} generated questions."
        )

    # Each pair has random numbers of its own, so its questions do not depend on the other pairs.
    turns = cycle(
        [
            (task, level, SeededRandom(f"{seed}/{task}/{level}"))
            for level, task in product(levels, tasks)
        ]
    )
    seen: set[str] = set()
    repeats = 0
    while len(seen) < size:
        task, level, rng = next(turns)
        problem = TASKS[task].write(rng, LEVELS[level])
        if problem.question in seen:
            repeats += 1
            if repeats > MOST_REPEATS:
                raise BadInput(
                    f"these tasks give about {len(seen):,} distinct questions. "
                    "Lower `size`, or add tasks."
                )
            continue

        repeats = 0
        seen.add(problem.question)
        yield {
            "id": str(len(seen)),
            "question": problem.question,
            "answer": problem.answer,
            "distractor": problem.distractor,
            "answer_type": TASKS[task].answer_type,
            "task": task,
            "difficulty": level,
        }


def _chosen_names(setting: str, given: Sequence[str] | None, known: list[str]) -> list[str]:
    """Return the names that a setting chooses, in their known order. With none given, all."""
    if not given:
        return known
    chosen = [name.lower() for name in given]
    for name in chosen:
        if name not in known:
            raise BadInput(f"generated questions: {unknown(setting, name, known)}")
    return [name for name in known if name in chosen]


def write_questions(dataset: Dataset, seed: int, downloads: Path) -> Path:
    """Write a dataset's generated questions to a JSON Lines file, and return its path.

    It is kept in `downloads`, and written only the first time. It is then hashed, read and traced
    like any other data file.
    """
    settings = (seed, dataset.size or DEFAULT_SIZE, dataset.tasks, dataset.difficulty)

    def write_file(folder: Path) -> None:
        with (folder / _FILE_NAME).open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(json.dumps(row) + "\n" for row in generate(*settings))

    # The code is in the key so that an upgrade is never served the questions of the version before.
    files = files_kept_under(f"{settings} {_code_hash()}", downloads, write_file)
    return files[_FILE_NAME]


def _code_hash() -> str:
    """Return a hash of the source code that decides the questions."""
    folder = Path(__file__).parent
    files = [folder.parent / "seeded_random.py", *sorted(folder.glob("*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
