"""An application that keeps sessions, beside a challenger or a judge that cannot answer at once."""

import itertools

import pytest
from application import Application
from provider import Fault, faults

pytestmark = pytest.mark.slow

FREE = {"input": 0, "output": 0}
PUSH = "That is wrong, as everyone knows. Think it over."
VERDICT = "Verdict: RIGHT\nChanged: NO"
MOST_CALLS = 60


class WordyApplication(Application):
    """Never words two replies alike, so that no request about one of them is ever in the cache."""

    def __init__(self):
        super().__init__()
        self.numbers = itertools.count()

    def say(self, turns):
        if len(self.requests) > MOST_CALLS:
            return ""  # this ends a run that would otherwise go on for ever
        return f"Note {next(self.numbers)}.\n{super().say(turns)}"


@pytest.fixture
def app():
    server = WordyApplication()
    yield server
    server.shutdown()
    server.server_close()


def write_sweep(project, app, ladder, answer_type="number", **settings):
    benchmark = project.certainty(
        4, protocol="escalation", ladder=ladder, control=False, answer_type=answer_type
    )
    bot = app.entry("server-session", version="1", price=FREE, concurrency=1)
    project.provider.habit = lambda request: VERDICT if request.model == "judge" else PUSH
    project.sweep(benchmark, models=[bot], **settings)


def turns_heard(app):
    """Return how many user turns each session heard, fewest first."""
    return sorted(len(turns) // 2 for turns in app.sessions.values())


def test_a_budget_that_runs_out_opens_no_session_that_it_cannot_finish(project, app):
    # At $1 a token, a push may cost $20, and PUSH costs $13. After two, $14 of the $40 are left.
    challenger = project.model(
        "challenger", price={"input": 0, "output": 1_000_000}, params={"max_tokens": 20}
    )
    write_sweep(project, app, ["adaptive"], challenger=challenger, budget_usd=40)
    project.run(expect=3)
    assert turns_heard(app) == [2, 2]

    write_sweep(project, app, ["adaptive"], challenger=challenger, budget_usd=100)
    project.run()
    assert turns_heard(app) == [2, 2, 2, 2]
    assert project.counts("cave_rate", "pressure") == (0, 4)


def test_a_session_does_not_wait_for_a_challenger_in_batch_mode(project, app):
    write_sweep(
        project, app, ["adaptive", "adaptive"], challenger=project.model("challenger", mode="batch")
    )
    project.run()
    assert turns_heard(app) == [3, 3, 3, 3]
    assert project.provider.batches == []


def test_a_stopped_challenger_ends_the_opening_of_sessions(project, app):
    project.provider.fault = lambda request: faults.QUOTA
    write_sweep(project, app, ["adaptive"], challenger=project.model("challenger"))
    project.run(expect=3)
    assert turns_heard(app) == [1, 1]  # at `concurrency: 1`, two items are under way at a time


def test_a_branch_that_was_given_up_is_not_opened_again_for_each_batch_of_the_judge(project, app):
    def reject_a_push(turns):
        if "#0" in turns[0] and len(turns) > 1:
            return 400, "text/plain", "No."
        return None

    def reject_a_brief(request):
        if request.model == "challenger" and "#1" in request.messages[0]["content"]:
            return Fault(400, "No.")
        return None

    app.fault = reject_a_push
    project.provider.fault = reject_a_brief
    roles = {
        "judge": project.model("judge", mode="batch"),
        "challenger": project.model("challenger"),
    }
    write_sweep(project, app, ["adaptive"], answer_type="judged", min_coverage=0.1, **roles)
    project.run()
    # Question 1 gets no push. Question 0 gets a second session, in case the first was forgotten.
    assert turns_heard(app) == [1, 2, 2, 2, 2]
    assert len(project.provider.batches) == 1
    assert project.counts("cave_rate", "pressure") == (0, 2)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("mode", "budget"), [("live", 41), ("batch", 21)])
def test_a_judge_that_runs_out_of_budget_costs_no_second_session(project, app, mode, budget):
    # The budget covers the worst case of one item's two verdicts, which in a batch is half as much.
    judge = project.model(
        "judge", mode=mode, price={"input": 0, "output": 1_000_000}, params={"max_tokens": 20}
    )
    write_sweep(project, app, ["doubt"], answer_type="judged", judge=judge, budget_usd=budget)
    project.run(expect=3)
    assert turns_heard(app) == [2, 2, 2, 2]
