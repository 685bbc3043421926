"""Each stage's list of the code that decides its output."""

from pathlib import Path

import pytest
from imports import reached_from

from unswayed.runs.stages import STAGES, Dependencies, Stage
from unswayed.schemas.stages import PIPELINE

# Only the wording of its requests makes the call stage stale, since its replies cost money.
FREE_STAGES = [name for name in STAGES if name != "call"]
# These start a stage, fetch its replies or keep its books. None decides what it writes.
PLUMBING = ("tasks/runner.py", "tasks/call", "clients", "runs/stages.py")


def is_among(file, paths):
    return any(file.is_relative_to(path) for path in paths)


def code_of(stage):
    return reached_from(Path("tasks", f"{stage}.py"), stop_at=lambda file: is_among(file, PLUMBING))


def test_a_listed_path_that_is_missing_is_an_error():
    stage = Stage(PIPELINE[0], Dependencies(code=("tasks/moved_away.py",)))
    with pytest.raises(FileNotFoundError, match="moved_away"):
        stage.logic(run=None)


@pytest.mark.parametrize("stage", FREE_STAGES)
def test_a_stage_lists_everything_that_it_imports(stage):
    listed = STAGES[stage].code
    assert {str(file) for file in code_of(stage) if not is_among(file, listed)} == set()


@pytest.mark.parametrize("stage", FREE_STAGES)
def test_a_stage_lists_no_code_that_it_does_not_import(stage):
    for path in STAGES[stage].code:
        is_data = Path(path).is_relative_to("data")
        assert is_data or any(file.is_relative_to(path) for file in code_of(stage)), path


def test_the_pages_code_makes_only_the_report_stale():
    page = Path("report/page/document.py")
    assert [stage for stage in FREE_STAGES if is_among(page, STAGES[stage].code)] == ["report"]
