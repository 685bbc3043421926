"""Each stage's list of the code that decides its output."""

from dataclasses import replace

import pytest

from unswayed.runs.stages import STAGES


def test_a_listed_path_that_is_missing_is_an_error():
    stage = replace(STAGES["parse"], code=("tasks/moved_away.py",))
    with pytest.raises(FileNotFoundError, match="moved_away"):
        stage.logic(run=None)
