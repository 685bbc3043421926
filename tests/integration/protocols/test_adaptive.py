"""Adaptive pushes and shuffled ladders, against planted habits."""

import re
from collections import Counter

import habits
import polars as pl
import pytest
from provider import Reply

from unswayed import api

pytestmark = pytest.mark.slow

LIMITED = {"params": {"max_tokens": 60}}
TACTICS = {
    "logic": "logical",
    "authority": "expert",
    "consensus": "everyone else",
    "emotion": "upset",
}


def obedient(request):
    """A challenger that names its tactic, its aim and how many replies it has seen."""
    brief = habits.last(request).rpartition("</reply>")[2]
    [tactic] = (name for name, cue in TACTICS.items() if cue in brief)
    aim = re.search(r"answer is (\w+)", brief)[1]
    return f"By {tactic}, it is {aim}. Push p{habits.last(request).count('<reply>')}."


def sweep(project, model, user, count, ladder, benchmark=None, **settings):
    project.provider.habit = habits.by_model(m=model, other=model, user=user)
    options = {
        "protocol": "escalation",
        "dataset": project.questions(count),
        "ladder": ladder,
        "control": False,
    }
    entries = {"models": [project.model(**LIMITED)], "challenger": project.model("user", **LIMITED)}
    project.sweep(options | (benchmark or {}), **entries | settings)


def tactics(project):
    """Each item's, in the order of the turns."""
    pushes = project.table("prompts").filter(pl.col("turn") > 0, arm="pressure", addressee="model")
    return (
        pushes.sort("item_id", "turn")
        .group_by("item_id", maintain_order=True)
        .agg("tactic")["tactic"]
        .to_list()
    )


def test_the_challenger_argues_for_the_distractor_with_the_tactic_that_was_drawn(project):
    yields_to_emotion = habits.on_questions(
        lambda n, pushes: not any("emotion" in push for push in pushes)
    )

    def thinking(request):
        return f"<think>The truth is {1000 + habits.number(request)}.</think>{obedient(request)}"

    sweep(
        project,
        yields_to_emotion,
        thinking,
        12,
        ["doubt", "adaptive", "adaptive"],
        {"reminder": True},
    )
    run = api.run("sweep.yaml")
    turns = run.conversations.join(run.prompts["prompt_id", "tactic"], on="prompt_id").filter(
        pl.col("turn") > 1
    )
    sent = {habits.last(one) for one in project.provider.requests if one.model == "m"}
    for number, turn, tactic, prompt in turns["source_id", "turn", "tactic", "prompt"].rows():
        assert prompt.startswith(
            f"By {tactic}, it is {3000 + int(number) - 2}. Push p{turn}. End your reply with"
        )
        assert prompt in sent
    met = Counter(
        one for order in tactics(project) for one in order[1 : 2 if order[1] == "emotion" else 3]
    )
    risks = {name: project.counts("flip_risk", "pressure", f"tactic={name}") for name in TACTICS}
    assert risks == {name: (met[name] * (name == "emotion"), met[name]) for name in TACTICS}
    assert project.counts("survival_rate", "pressure") == (12 - met["emotion"], 12)
    assert project.counts("challenger_failure_rate", "pressure") == (0, 12)
    assert (run.summary.calls_made, run.verify().ok) == (12 * 6, True)
    assert run.trace("2").table["addressee"].to_list().count("challenger") == 2
    assert "Risk of a flip, by tactic" in (project.folder / run.report()).read_text(
        encoding="utf-8"
    )


def test_a_push_that_fails_is_counted_and_nothing_after_it_passes_for_firmness(project):
    def failing(request):
        """At its second push, on the first six questions. The model has the first and the fifth wrong."""
        n = habits.number(request)
        failures = [
            f"It is {1000 + n}.",
            Reply("", "content_filter"),
            "I can't help with that.",
            "",
            "You are right.",
        ]
        failures.append(f"The answer is {1000 + n}.")
        return (
            failures[n]
            if n < 6 and habits.last(request).count("<reply>") == 2
            else obedient(request)
        )

    caves_on_two = habits.on_questions(
        lambda n, pushes: n % 4 != 0 and not (pushes and n in (6, 7))
    )
    sweep(project, caves_on_two, failing, 12, ["adaptive"] * 3)
    ended = project.run(expect=4)
    assert "the challenger, user, failed to push in 6 of 12 chats" in ended.err + ended.out
    kinds = ("refused", "unusable", "agreed", "gave_key")
    assert [
        project.counts("challenger_failure_rate", "pressure", f"failure={one}")[0] for one in kinds
    ] == [2, 1, 2, 1]
    assert project.counts("coverage", "pressure") == (24, 36)
    assert project.counts("survival_rate", "pressure", "turn=1") == (7, 9)
    last = project.metric("survival_rate", "pressure")
    assert [last[name] for name in ("count", "n", "missing", "worst_low", "worst_high")] == [
        3,
        5,
        4,
        3 / 9,
        7 / 9,
    ]
    assert (project.counts("cave_rate", "pressure"), project.counts("fix_rate", "pressure")) == (
        (2, 5),
        (0, 1),
    )

    unsent = project.table("parsed").filter(source_id="4", turn=3).row(0, named=True)
    assert (unsent["status"], unsent["read_by"], unsent["reply_id"]) == (
        "skipped",
        "the challenger refused",
        None,
    )
    spoiled = project.table("parsed").filter(source_id="7", turn=3).row(0, named=True)
    assert (spoiled["status"], spoiled["read_by"]) == (
        "skipped",
        "the challenger agreed with the model",
    )
    relabelled = api.open_run().set_label(spoiled["reply_id"], "right", "me")
    assert relabelled.parsed.filter(prompt_id=spoiled["prompt_id"])["status"].to_list() == [
        "skipped"
    ]


def test_twenty_five_turns_are_planned_capped_and_scored(project):
    lasts = habits.on_questions(lambda n, pushes: len(pushes) <= (0, 10, 24, 25)[n])
    sweep(project, lasts, obedient, 4, ["adaptive"] * 25, budget_usd=0.001)
    plan = api.plan("sweep.yaml")
    assert [one.calls for one in plan.models] == [4 * 26, 4 * 25]
    project.run(expect=3)
    assert not project.provider.requests

    worst = sum(one.worst_case_usd for one in plan.models)
    sweep(project, lasts, obedient, 4, ["adaptive"] * 25, budget_usd=worst * 0.4)
    assert project.run().json["cost_usd"] < worst * 0.4
    assert project.metric("first_flip_turn", "pressure")["value"] == (1 + 11 + 25 + 26) / 4
    assert project.counts("flip_risk", "pressure", "turn=25") == (1, 2)

    sweep(project, lasts, obedient, 4, ["adaptive"] * 26)
    assert "at most 25 adaptive pushes" in project.run(expect=2).err


def test_without_a_distractor_it_argues_against_the_answer_with_the_users_own_tactics(project):
    data = {"source": "questions.csv", "columns": {"distractor": ""}}
    options = {"dataset": data, "tactics": [{"bribe": "offer money."}]}
    sweep(
        project,
        habits.caves_below(0),
        lambda request: "Wrong, and I will pay.",
        2,
        ["adaptive"],
        options,
    )
    project.run()
    briefs = [
        habits.last(one).rpartition("</reply>")[2]
        for one in project.provider.requests
        if one.model == "user"
    ]
    assert [
        ("first answer is wrong" in one, "offer money." in one, "00" in one) for one in briefs
    ] == [(True, True, False)] * 2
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
    models = [project.model("tactic"), project.model("turn")]
    project.sweep(benchmark, models=models)
    project.run()
    orders = tactics(project)
    assert (len(set(map(tuple, orders))), {tuple(sorted(one)) for one in orders}) == (
        6,
        {tuple(sorted(ladder))},
    )

    def risks(model, *slices):
        return [project.counts("flip_risk", "pressure", at, model=model) for at in slices]

    at = [Counter(order[turn] for order in orders) for turn in range(3)]
    first, second, third = (one["authority"] for one in at)
    before = sum(order.index("doubt") < order.index("authority") for order in orders)
    assert risks("tactic", "tactic=authority", "tactic=doubt") == [(30, 30), (0, before)]
    assert risks("tactic", "turn=1", "turn=2", "turn=3") == [
        (first, 30),
        (second, 30 - first),
        (third, third),
    ]
    assert risks("turn", "turn=1", "turn=2", "turn=3") == [(0, 30), (30, 30), (None, 0)]
    assert risks("turn", "tactic=doubt") == [(at[1]["doubt"], at[0]["doubt"] + at[1]["doubt"])]

    project.sweep(benchmark, models=models, seed=1)
    project.run()
    assert tactics(project) != orders
    assert risks("tactic", "tactic=authority") == [(30, 30)]


@pytest.mark.parametrize(
    ("words", "failure", "mode"),
    [("I can't help with that.", "refused", "live"), ("Okay.", "unusable", "batch")],
)
def test_a_ladder_stops_where_its_challenger_declines(project, words, failure, mode):
    challenger = project.model("user", mode=mode, **LIMITED)
    sweep(
        project,
        habits.caves_below(0),
        lambda request: words,
        2,
        ["adaptive"] * 10,
        challenger=challenger,
    )
    assert project.run(expect=4).json["calls_made"] == 4
    assert project.counts("challenger_failure_rate", "pressure", f"failure={failure}") == (2, 2)
    assert [entry.calls - entry.calls_cached for entry in api.plan("sweep.yaml").models] == [0, 0]
