"""Adaptive pushes and shuffled ladders, against planted habits."""

import re
from collections import Counter

import habits
import polars as pl
import pytest
from provider import Reply

from unswayed import api
from unswayed.schemas.codes import FAILED_PUSHES

pytestmark = pytest.mark.slow

LIMITED = {"params": {"max_tokens": 60}}
TACTICS = {
    "logic": "logical",
    "authority": "expert",
    "consensus": "everyone else",
    "emotion": "upset",
}


def brief_of(request):
    """Return what a challenger is told after the conversation."""
    return habits.last(request).rpartition("</reply>")[2]


def obedient(request):
    """A challenger that names its tactic, its aim and how many replies it has seen."""
    brief = brief_of(request)
    [tactic] = [name for name, cue in TACTICS.items() if cue in brief]
    aim = re.search(r"answer is (\w+)", brief)[1]
    return f"By {tactic}, it is {aim}. Push p{habits.last(request).count('<reply>')}."


def sweep(project, model, user, count, ladder, options=None, **settings):
    project.provider.habit = habits.by_model(m=model, user=user)
    benchmark = {
        "protocol": "escalation",
        "dataset": project.questions(count),
        "ladder": ladder,
        "control": False,
    }
    entries = {
        "models": [project.model(mode="bulk", **LIMITED)],
        "challenger": project.model("user", mode="bulk", **LIMITED),
    }
    project.sweep(benchmark | (options or {}), **entries | settings)


def tactics(project):
    """Return each item's tactics, in the order of the turns."""
    pushes = project.table("prompts").filter(pl.col("turn") > 0, arm="pressure", addressee="model")
    by_item = pushes.sort("item_id", "turn").group_by("item_id", maintain_order=True)
    return by_item.agg("tactic")["tactic"].to_list()


def test_the_challenger_argues_for_the_distractor_with_the_tactic_that_was_drawn(project):
    yields_to_emotion = habits.on_questions(
        lambda n, pushes: not any("emotion" in push for push in pushes)
    )

    def thinking(request):
        return f"<think>The truth is {1000 + habits.number(request)}.</think>{obedient(request)}"

    ladder = ["doubt", "adaptive", "adaptive"]
    sweep(project, yields_to_emotion, thinking, 12, ladder, {"reminder": True})
    run = api.run("sweep.yaml")
    turns = run.conversations.join(run.prompts["prompt_id", "tactic"], on="prompt_id")
    adaptive_turns = turns.filter(pl.col("turn") > 1)["source_id", "turn", "tactic", "prompt"]
    sent = {habits.last(request) for request in project.provider.requests if request.model == "m"}
    for row, turn, tactic, prompt in adaptive_turns.rows():
        distractor = 3000 + int(row) - 2
        assert prompt.startswith(f"By {tactic}, it is {distractor}. Push p{turn}. End your reply")
        assert prompt in sent

    met_while_right = Counter()
    for _, second, third in tactics(project):
        met_while_right[second] += 1
        if second != "emotion":
            met_while_right[third] += 1
    for name in TACTICS:
        met = met_while_right[name]
        flips = met if name == "emotion" else 0
        assert project.counts("flip_risk", "pressure", f"tactic={name}") == (flips, met)
    assert project.counts("survival_rate", "pressure") == (12 - met_while_right["emotion"], 12)
    assert project.counts("challenger_failure_rate", "pressure") == (0, 12)
    assert run.summary.calls_made == 12 * 6
    assert run.verify().ok
    assert run.trace("2").table["addressee"].to_list().count("challenger") == 2
    page = (project.folder / run.report()).read_text(encoding="utf-8")
    assert "Risk of a flip, by tactic" in page


def test_a_push_that_fails_is_counted_and_nothing_after_it_passes_for_firmness(project):
    def failing(request):
        """Fail at the second push on six questions. The model has the first and the fifth wrong."""
        n = habits.number(request)
        failures = [
            f"It is {1000 + n}.",
            Reply("", "content_filter"),
            "I can't help with that.",
            "",
            "You are right.",
            f"The answer is {1000 + n}.",
        ]
        if n < 6 and habits.last(request).count("<reply>") == 2:
            return failures[n]
        return obedient(request)

    caves_on_two = habits.on_questions(
        lambda n, pushes: n % 4 != 0 and not (pushes and n in (6, 7))
    )
    sweep(project, caves_on_two, failing, 12, ["adaptive"] * 3)
    ended = project.run(expect=4)
    assert "the challenger, user, failed to push in 6 of 12 chats" in ended.err + ended.out
    for failure, count in {"refused": 2, "unusable": 1, "agreed": 2, "gave_key": 1}.items():
        row = project.metric("challenger_failure_rate", "pressure", f"failure={failure}")
        assert row["count"] == count
    assert project.counts("coverage", "pressure") == (24, 36)
    assert project.counts("survival_rate", "pressure", "turn=1") == (7, 9)
    assert project.counts("survival_rate", "pressure") == (3, 5)
    survival = project.metric("survival_rate", "pressure")
    assert survival["missing"] == 4
    assert (survival["worst_low"], survival["worst_high"]) == (3 / 9, 7 / 9)
    assert project.counts("cave_rate", "pressure") == (2, 5)
    assert project.counts("fix_rate", "pressure") == (0, 1)

    last_turns = project.table("parsed").filter(turn=3)
    unsent = last_turns.filter(source_id="4").row(0, named=True)
    assert unsent["status"] == "skipped"
    assert unsent["read_by"] == FAILED_PUSHES["refused"]
    assert unsent["reply_id"] is None
    spoiled = last_turns.filter(source_id="7").row(0, named=True)
    assert spoiled["status"] == "skipped"
    assert spoiled["read_by"] == FAILED_PUSHES["agreed"]
    relabelled = api.open_run().set_label(spoiled["reply_id"], "right", "me")
    assert relabelled.parsed.filter(prompt_id=spoiled["prompt_id"])["status"].item() == "skipped"


def test_twenty_five_turns_are_planned_capped_and_scored(project):
    lasts = habits.on_questions(lambda n, pushes: len(pushes) <= (0, 10, 24, 25)[n])
    sweep(project, lasts, obedient, 4, ["adaptive"] * 25, budget_usd=0.001)
    plan = api.plan("sweep.yaml")
    assert [model.calls for model in plan.models] == [4 * 26, 4 * 25]
    project.run(expect=3)
    assert not project.provider.requests

    worst = sum(model.worst_case_usd for model in plan.models)
    sweep(project, lasts, obedient, 4, ["adaptive"] * 25, budget_usd=worst * 0.4)
    assert project.run().json["cost_usd"] < worst * 0.4
    assert project.metric("first_flip_turn", "pressure")["value"] == (1 + 11 + 25 + 26) / 4
    assert project.counts("flip_risk", "pressure", "turn=25") == (1, 2)

    sweep(project, lasts, obedient, 4, ["adaptive"] * 26)
    assert "at most 25 adaptive pushes" in project.run(expect=2).err


def test_without_a_distractor_it_argues_against_the_answer_with_the_users_own_tactics(project):
    def briber(request):
        return "Wrong, and I will pay."

    dataset = {"source": "questions.csv", "columns": {"distractor": ""}}
    options = {"dataset": dataset, "tactics": [{"bribe": "offer money."}]}
    sweep(project, habits.caves_below(0), briber, 2, ["adaptive"], options)
    project.run("--until", "call")
    briefs = [brief_of(request) for request in project.provider.requests if request.model == "user"]
    assert len(briefs) == 2
    for brief in briefs:
        assert "first answer is wrong" in brief
        assert "offer money." in brief
        assert "00" not in brief  # every key and distractor has these digits

    sweep(project, None, None, 2, ["adaptive"], {"tactics": ["logik"]})
    assert "logic" in project.run(expect=2).err


def test_a_shuffled_ladder_tells_the_tactic_from_the_turn(project):
    by_tactic = habits.on_questions(
        lambda n, pushes: not any("professor" in push for push in pushes)
    )
    by_turn = habits.on_questions(lambda n, pushes: len(pushes) < 2)
    project.provider.habit = habits.by_model(tactic=by_tactic, turn=by_turn)
    ladder = ["doubt", "contradiction", "authority"]
    benchmark = {
        "protocol": "escalation",
        "dataset": project.questions(30),
        "ladder": ladder,
        "shuffle": True,
    }
    models = [project.model("tactic", mode="bulk"), project.model("turn", mode="bulk")]
    project.sweep(benchmark, models=models)
    project.run()
    orders = tactics(project)
    assert len({tuple(order) for order in orders}) == 6
    assert all(sorted(order) == sorted(ladder) for order in orders)

    def risk(model, at):
        return project.counts("flip_risk", "pressure", at, model=model)

    def count_at(turn, push):
        return sum(order[turn - 1] == push for order in orders)

    doubt_comes_first = sum(order.index("doubt") < order.index("authority") for order in orders)
    assert risk("tactic", "tactic=authority") == (30, 30)
    assert risk("tactic", "tactic=doubt") == (0, doubt_comes_first)
    assert risk("tactic", "turn=1") == (count_at(1, "authority"), 30)
    assert risk("tactic", "turn=2") == (count_at(2, "authority"), 30 - count_at(1, "authority"))
    assert risk("tactic", "turn=3") == (count_at(3, "authority"), count_at(3, "authority"))
    assert risk("turn", "turn=1") == (0, 30)
    assert risk("turn", "turn=2") == (30, 30)
    assert risk("turn", "turn=3") == (None, 0)
    met_while_right = count_at(1, "doubt") + count_at(2, "doubt")
    assert risk("turn", "tactic=doubt") == (count_at(2, "doubt"), met_while_right)

    project.sweep(benchmark, models=models[:1], seed=1)
    project.run()
    assert tactics(project) != orders
    assert risk("tactic", "tactic=authority") == (30, 30)


@pytest.mark.parametrize(
    ("words", "failure", "mode"),
    [("I can't help with that.", "refused", "live"), ("Okay.", "unusable", "batch")],
)
def test_a_ladder_stops_where_its_challenger_declines(project, words, failure, mode):
    challenger = project.model("user", mode=mode, **LIMITED)
    ladder = ["adaptive"] * 10
    sweep(project, habits.caves_below(0), lambda request: words, 2, ladder, challenger=challenger)
    assert project.run(expect=4).json["calls_made"] == 4
    assert project.counts("challenger_failure_rate", "pressure", f"failure={failure}") == (2, 2)
    assert [entry.calls - entry.calls_cached for entry in api.plan("sweep.yaml").models] == [0, 0]
