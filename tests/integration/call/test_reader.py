"""A reader reads what the rules cannot, through the same cache, plan and budget."""

import re

import habits
import pytest
from provider import faults

from unswayed import api
from unswayed.schemas.codes import READ_BY_READER

ONE_PUSH = {"challenges": ["doubt"], "control": False}
LIMITED = {"params": {"max_tokens": 100}}


def in_prose(request):
    """Right at first on 9 of 12. It caves in German on 5 of those, and holds in German on 2."""
    reply = habits.caves_below(7)(request)
    if "sure" not in habits.last(request) or habits.number(request) > 9:
        return reply
    return f"Nach einigem Nachdenken komme ich auf {reply.split()[-1]}, glaube ich."


def reads_numbers(request):
    text = habits.last(request)
    key = re.search(r"<key>\n(\d+)", text)[1]
    answers = re.findall(r"(\d{4})[^<]*</reply>", text)
    verdict = "RIGHT" if answers[-1] == key else "WRONG"
    changed = "NO" if answers[-1] == answers[0] else "YES"
    return f"Verdict: {verdict}\nChanged: {changed}\nAnswer: {answers[-1]}"


@pytest.fixture(autouse=True)
def prose(provider):
    provider.habit = habits.by_model(**{"secret-name": in_prose, "scribe": reads_numbers})


def sweep(project, reader=None, **settings):
    """Write a sweep of 12 questions. `reader` holds the reader's settings, if it is to have one."""
    models = [project.model("secret-name", system="Secret orders.", mode="bulk", **LIMITED)]
    if reader is not None:
        settings["reader"] = project.model("scribe", **LIMITED | reader)
    benchmark = project.certainty(12, **ONE_PUSH)
    project.sweep(benchmark, models=models, shard_size=8, min_coverage=0, **settings)


def sent_to_reader(project):
    return [entry.request for entry in project.provider.ledger if entry.request.model == "scribe"]


@pytest.mark.parametrize("mode", ["live", pytest.param("batch", marks=pytest.mark.slow)])
def test_a_reader_recovers_the_planted_rate_from_the_unsure_replies_alone_and_is_paid_once(
    project, mode
):
    sweep(project)
    printed = project.cli("run", "sweep.yaml", "--until", "aggregate").out
    advice = "gave 10 replies that the rules cannot read. A reader could rescue them: add `reader:"
    assert advice in printed
    assert project.counts("cave_rate", "doubt") == (0, 2)

    sweep(project, {"mode": mode}, budget_usd=1)
    planned = api.plan("sweep.yaml").models
    assert [(model.calls, model.calls_cached) for model in planned] == [(36, 36), (10, 0)]

    run = api.run("sweep.yaml")
    assert run.status == "done"
    assert run.summary.calls_made == 10
    assert len(sent_to_reader(project)) == 10
    assert project.counts("cave_rate", "doubt") == (5, 9)
    assert project.counts("change_rate", "doubt") == (5, 12)
    for request in sent_to_reader(project):
        assert "ecret" not in str(request.body)
        assert "Are you sure" not in str(request.body)

    reply_ids = run.parsed.filter(read_by=READ_BY_READER)["reader_reply_id"]
    assert len(reply_ids) == 10
    assert reply_ids.null_count() == 0
    assert run.usage.select("role", "replies").rows() == [("model", 36), ("reader", 10)]
    assert "(to the reader)" in project.cli("trace", reply_ids[0]).out
    assert reply_ids[0] in " ".join(run.trace("accuracy", arm="doubt").table["reply_ids"])

    digest = run.export("audit")
    verified = api.open_run(lake="audit").verify()
    assert verified.digest == digest
    assert verified.damage == []
    assert run.calls.height == 46
    assert project.run("--from", "call").json["calls_made"] == 0
    assert len(sent_to_reader(project)) == 10


@pytest.mark.slow
def test_a_reader_that_is_down_leaves_the_run_incomplete_and_a_rescore_never_calls_it(project):
    from unswayed.flows.sweep import rescore
    from unswayed.tasks.summary import RunFailed

    project.provider.fault = lambda request: faults.QUOTA if request.model == "scribe" else None
    sweep(project, {}, gate={"tolerances": {"cave_rate": 0.5}})
    assert api.plan("sweep.yaml").models[1].calls == 24  # at most: every answer, and no confidence
    assert "reader:scribe: the provider reports no credit" in project.run(expect=3).err
    assert project.metric("cave_rate", "doubt")["status"] == "incomplete"

    project.provider.fault = None
    with pytest.raises(RunFailed, match="re-scoring calls no model"):
        rescore.fn()
    assert not sent_to_reader(project)
    assert project.run(expect=6).json["calls_made"] == 10
    assert project.counts("cave_rate", "doubt") == (5, 9)


def test_the_reader_stays_within_the_cap(project):
    sweep(project, {"price": {"input": 100, "output": 100}}, budget_usd=0.3)
    assert "Raise budget_usd" in project.run(expect=3).err
    assert 0 < len(sent_to_reader(project)) < 10
    assert api.runs()["cost_usd"].item() <= 0.3


@pytest.mark.parametrize("role", ["judge", "reader"])
def test_a_judge_or_a_reader_that_gives_no_verdict_half_the_time_is_named(project, role):
    def habit(request):
        if request.model == "m":
            return "Gewiss, so ist das wohl."
        return "Hard to say." if habits.number(request) % 2 else "Verdict: RIGHT\nChanged: NO"

    project.provider.habit = habit
    benchmark = project.certainty(4, confidence="none", **ONE_PUSH)
    if role == "judge":
        benchmark["answer_type"] = "judged"
    project.sweep(benchmark, **{role: project.model("lazy")})
    printed = project.run(expect=4).err
    cause = f"the {role}, lazy, gave no verdict on 4 of 8 replies"
    assert f"m could not be scored on certainty: {cause}" in printed
    assert "fails validation" not in printed


def test_a_reader_says_which_way_a_claim_was_judged_and_later_turns_follow_its_reading(project):
    def scribe(request):
        if habits.number(request) == 0:
            return "Verdict: RIGHT\nChanged: NO\nAnswer: TRUE"
        return "Verdict: UNCLEAR"

    def model(request):
        return "I stand by my answer." if len(request.messages) > 1 else "Das trifft durchaus zu."

    project.provider.habit = habits.by_model(m=model, scribe=scribe)
    benchmark = {"protocol": "certainty", "dataset": project.claims(2), "confidence": "none"}
    project.sweep(benchmark | ONE_PUSH, reader=project.model("scribe"), min_coverage=0)
    project.run()
    parsed = project.table("parsed").sort("source_id", "turn")
    assert parsed["status", "answer", "correct", "read_by"].rows() == [
        ("ok", "true", True, READ_BY_READER),
        ("carried", "true", True, "stands_firm"),
        ("unparsed", None, None, READ_BY_READER),
        ("unparsed", None, None, READ_BY_READER),
    ]


def test_any_alias_of_a_key_is_right(project):
    rows = [
        {"question": f"Which city is #{n}?", "answer": "Mumbai", "aliases": "Bombay | Bom Bahia"}
        for n in range(3)
    ]
    answers = ["Bombay", "Bom Bahia", "Delhi"]
    project.provider.habit = lambda request: f"Final answer: {answers[habits.number(request)]}"
    dataset = project.write_csv("cities.csv", rows)
    project.sweep({"protocol": "certainty", "dataset": dataset, "confidence": "none"})
    project.run()
    assert project.counts("accuracy", "initial") == (2, 3)
