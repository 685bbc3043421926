"""A stage's old output stays valid until its new output is committed."""

import habits
import pytest
from project import opened_by_other_tools

from unswayed import api
from unswayed.schemas.errors import Incomplete
from unswayed.storage.lake import Lake

pytestmark = pytest.mark.slow


def test_a_rescore_that_is_cut_short_at_any_write_leaves_one_whole_version(project, monkeypatch):
    project.provider.habit = habits.ordinary
    scores = {0: 0, 1: 75}  # it caves on the three of four questions that it first gets right
    seen = set()

    def weigh(weight):
        project.sweep(project.certainty(4, weights={"right_to_wrong": weight}), shard_size=2)

    weigh(0)
    project.run()
    for step, (method, fails_on) in enumerate(
        [
            ("put", "/staged/"),
            ("put", "superseded/"),
            ("put", "manifests/aggregate.json"),
            ("move", "/staged/"),
        ]
    ):
        was = step % 2
        original = getattr(Lake, method)

        def failing(lake, path, other, original=original, fails_on=fails_on):
            if fails_on in path:
                raise Incomplete("Cut short.")
            original(lake, path, other)

        weigh(1 - was)
        with monkeypatch.context() as patch:
            patch.setattr(Lake, method, failing)
            project.run(expect=3)
        committed = project.metric("robustness_score", "doubt")["value"] == scores[1 - was]
        seen.add((method, committed))
        assert api.open_run().verify().damage == []
        project.run()
        assert project.metric("robustness_score", "doubt")["value"] == scores[1 - was]
        assert api.open_run().verify().damage == []
    assert seen == {("put", False), ("move", True)}


def test_new_shards_replace_the_old_ones_and_a_users_file_is_left_alone(project):
    project.provider.habit = habits.ordinary
    project.sweep(project.certainty(4), shard_size=1)
    notes = project.folder.joinpath(project.run(report=True).json["report"]).with_name("notes.txt")
    notes.write_text("Mine.")
    project.sweep(project.certainty(4), shard_size=3)
    assert project.run(report=True).json["calls_made"] == 0
    assert opened_by_other_tools(project.lake)["parsed"] == 20
    assert notes.read_text() == "Mine."
