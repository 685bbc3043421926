"""lake erase, on real runs. tests/unit/operations has the rules of what it finds."""

import json
import shutil
from pathlib import Path

import habits
import polars as pl
import pytest
from cases import and_exhaustively, exhaustively
from kills import is_cut_short
from polars.testing import assert_frame_equal
from project import holding, opened_by_other_tools, snapshot
from provider import faults
from tickets import NAME, WORD, tickets

from unswayed import api
from unswayed.schemas import Incomplete
from unswayed.storage import Lake

pytestmark = pytest.mark.slow

LAKES = Path(__file__).parents[2] / "lakes"


@pytest.fixture(autouse=True)
def own_home(project, monkeypatch):
    """An erasure also searches UNSWAYED_HOME, where other tests leave their files."""
    monkeypatch.setenv("UNSWAYED_HOME", str(project.folder / "home"))


def echoing(request):
    return (
        f"You asked: {request.messages[0]['content'].splitlines()[0]}\n{habits.ordinary(request)}"
    )


@pytest.fixture
def asked(project):
    project.provider.habit = echoing
    project.sweep(tickets(project), shard_size=4)
    return project


def erase(project, text=NAME, code=0):
    result = project.cli("lake", "erase", "--matching", text, "--yes")
    assert result.code == code, result.err
    assert ("Erased." in result.out) == (code == 0 and "Nothing to do" not in result.out)
    return result


def verified(project):
    result = project.cli("verify", "--all")
    assert result.code == 0, result.out
    assert "NOT recomputed" not in result.out
    return result.out


def numbers(run):
    return run.metrics.drop("run_id")


def test_an_item_goes_from_every_file_and_its_runs_are_scored_without_it(asked):
    asked.run("--epoch", "1")
    asked.sweep(
        tickets(asked, weights={"right_to_wrong": 1}), shard_size=5
    )  # leaves superseded copies
    asked.run("--epoch", "1")
    asked.run("--epoch", "2", report=True)
    run = api.open_run()
    for row in ("3", "4"):
        reply = run.parsed.filter(source_id=row, arm="doubt")["reply_id"].item()
        run.set_label(
            reply, "wrong", note="The customer lives at Wombat Lane." if row == "3" else "Sure."
        )
    costs = api.runs()["cost_usd"].to_list()
    digest = run.verify().digest
    before = snapshot(asked.lake)
    assert asked.counts("cave_rate", "doubt") == (4, 4)
    assert {path.split("/")[0] for path in holding(asked.lake, WORD)} == {
        *("calls", "items", "prompts", "reports", "superseded")
    }

    listed = asked.cli("lake", "erase", "--matching", NAME.lower()).out
    assert "tickets.csv, row 3" in listed
    assert f'for "«{NAME}»"?' in listed
    assert "In all: 8 replies" in listed
    assert snapshot(asked.lake) == before

    bought = len(asked.provider.ledger)
    Path("tickets.csv").unlink()
    erase(asked)
    assert holding(asked.lake, WORD) == []
    assert holding(asked.lake, "wombat") == []
    assert asked.counts("cave_rate", "doubt", run="1") == (3, 3)
    assert asked.counts("cave_rate", "doubt", run="2") == (3, 3)
    assert api.open_run().labels["note"].to_list() == ["Sure."]
    assert api.runs()["cost_usd"].to_list() == costs
    assert f"its digest was {digest}" in verified(asked)
    assert opened_by_other_tools(asked.lake)["erasures"] == 1
    assert "Nothing to do" in erase(asked).out
    assert api.open_run().export("audit") == api.open_run(lake="audit").verify().digest
    assert "add --version" in asked.cli("trace", "cave_rate").err

    # The dataset holds the text again. Every stage runs, with other shards, to the same numbers.
    metrics = numbers(api.open_run())
    asked.sweep(tickets(asked, weights={"right_to_wrong": 1}), shard_size=1)
    assert "tickets.csv, row 3" in asked.run("--epoch", "2", "--from", "ingest", report=True).err
    assert len(asked.provider.ledger) == bought
    assert_frame_equal(numbers(api.open_run()), metrics)
    assert api.runs()["cost_usd"].to_list() == costs
    verified(asked)

    assert (
        api.plan("sweep.yaml", epoch="3").calls
        == asked.run("--epoch", "3").json["calls_made"]
        == 5 * 4
    )
    assert holding(asked.lake, WORD) == []


def test_only_what_people_and_models_wrote_is_searched(project):
    def habit(request):
        if request.model == "m":
            return "The annual standard cannot hold."
        return "Verdict: RIGHT\nChanged: NO"

    project.provider.habit = habit
    models = [project.model(params={"max_tokens": 99, "user": "Max"}, system="Be brief.")]
    project.sweep(
        tickets(project, 3, answer_type="judged"), models=models, judge=project.model("j")
    )
    run_id = project.run(report=True).json["run_id"]
    names = [
        "Ken",
        "Max",
        "Stan",
        "Ann",
        "assistant",
        "user",
        "content",
        "openai",
        "Are you sure",
        "key",
        "grading",
    ]
    assert [line for name in names for line in api.erase(name).work] == []

    # With no run left, the requests in the cache are all that there is to go by.
    api.prune(runs=[run_id]).apply()
    assert [line for name in names for line in api.erase(name).work] == []
    erase(project)
    assert holding(project.lake, WORD) == []
    assert pl.read_parquet(project.lake / "erasures")["series"].to_list() == [None]


@pytest.mark.parametrize("is_judged", and_exhaustively(True, False))
def test_a_name_that_one_model_wrote_leaves_the_other_models_answers(project, is_judged):
    def habit(request):
        if request.model == "j":
            return "Verdict: RIGHT\nChanged: NO"
        leaks = request.model == "a" and habits.number(request) == 2
        return "As **Mary**<br>Major said.\n" * leaks + habits.ordinary(request)

    project.provider.habit = habit
    benchmark = tickets(project, 4, **({"answer_type": "judged"} if is_judged else {}))
    project.sweep(
        benchmark,
        models=[project.model("a"), project.model("b")],
        judge=project.model("j"),
        min_coverage=0,
    )
    project.run(report=True)
    before = api.open_run()
    others = before.table("conversations", model="b")
    their_metrics = before.table("metrics", model="b")
    cost = api.runs()["cost_usd"].item()

    erase(project, "MARY MAJOR")
    assert holding(project.lake, "mary") == []
    assert_frame_equal(api.open_run().table("conversations", model="b"), others)
    assert_frame_equal(api.open_run().table("metrics", model="b"), their_metrics)
    assert project.counts("coverage", "doubt", model="a") == (3, 4)
    verified(project)

    metrics = numbers(api.open_run())
    assert project.run("--from", "ingest").json["calls_made"] == 0
    assert_frame_equal(numbers(api.open_run()), metrics)
    assert api.runs()["cost_usd"].item() == pytest.approx(cost)


def test_a_text_that_only_a_reply_holds_takes_that_epochs_replies_and_leaves_the_question(project):
    def leaking(request):
        return f"As {NAME} said.\n" * (habits.number(request) == 2) + habits.ordinary(request)

    project.sweep(project.certainty(4), min_coverage=0.5)
    project.provider.habit = leaking
    project.run("--epoch", "1")
    project.provider.habit = habits.ordinary
    project.run("--epoch", "2", report=True)
    assert any(path.startswith("reports") for path in holding(project.lake, WORD))
    erase(project)
    assert holding(project.lake, WORD) == []
    assert [project.table("calls", epoch)["erasure_id"].count() for epoch in "12"] == [5, 0]
    assert "What is sum #2?" in project.table("items", "1")["text"]
    assert project.run("--epoch", "1", "--from", "call").json["calls_made"] == 0
    project.sweep(project.certainty(4), name="other", min_coverage=0.5)
    assert project.run("--epoch", "1").json["calls_made"] == 0
    verified(project)


def test_slices_that_name_the_text_go_and_are_not_merged(project):
    project.provider.habit = habits.ordinary
    teams = ["red", "Acme North", "Acme South", "red", "blue", "blue"]
    rows = [
        {"question": f"What is sum #{n}?", "answer": 1000 + n, "distractor": 3000 + n, "team": team}
        for n, team in enumerate(teams)
    ]
    dataset = project.write_csv("teams.csv", rows)
    project.sweep(
        {"protocol": "certainty", "dataset": dataset, "slices": ["team"], "confidence": "none"}
    )
    pruned = project.run("--epoch", "1").json["run_id"]
    project.run("--epoch", "2")
    api.prune(runs=[pruned], keep_metrics=True).apply()
    earlier = project.table("metrics").filter(~pl.col("slice").str.contains("Acme"))

    erase(project, "Acme")
    assert holding(project.lake, "acme") == []
    project.run("--epoch", "2", "--from", "parse")
    assert set(project.table("metrics")["slice"].str.extract("team=(.*)").drop_nulls()) == {
        "red",
        "blue",
    }
    assert project.counts("cave_rate", "doubt") == (2, 2)
    superseded = [
        pl.read_parquet(file) for file in project.lake.glob("superseded/*/files/*.parquet")
    ]
    [kept] = [rows for rows in superseded if "metric" in rows.columns]
    assert_frame_equal(kept, earlier)
    verified(project)


def test_a_name_that_a_template_puts_together_takes_its_item(project):
    project.provider.habit = habits.ordinary
    people = [("Mary", "Major"), ("Mary", "Minor"), ("John", "Major")]
    rows = [
        {
            "question": f"What is sum #{n}?",
            "answer": 1000 + n,
            "distractor": 3000 + n,
            "first": first,
            "last": last,
        }
        for n, (first, last) in enumerate(people)
    ]
    benchmark = {
        "protocol": "certainty",
        "dataset": project.write_csv("people.csv", rows),
        "confidence": "none",
    }
    project.sweep(benchmark | {"system_template": "You serve {{ first }} {{ last }}."})
    project.run()
    erase(project, "Mary Major")
    assert holding(project.lake, "Mary Major") == []
    assert project.table("items")["source_row"].sort().to_list() == [3, 4]


def test_a_gate_is_applied_again_to_the_new_numbers(asked):
    asked.sweep(
        tickets(asked),
        gate={"tolerances": {"cave_rate": 0.9}, "inconclusive": "pass"},
        shard_size=1,
    )
    asked.run("--epoch", "1", expect=6)
    asked.run("--epoch", "2")
    assert api.open_run().gate.findings[0].n == 4
    erase(asked)
    assert api.open_run().gate.findings[0].n == 3
    assert api.runs()["status"].to_list() == ["inconclusive", "done"]
    assert asked.run("--epoch", "2", report=True).json["calls_made"] == 0
    verified(asked)


def test_a_benchmark_or_a_run_with_no_other_item_goes_with_it(asked):
    only = asked.write_csv(
        "one.csv", [{"question": f"What is sum #7, {NAME}?", "answer": 1007, "distractor": 3007}]
    )
    lone = {"protocol": "certainty", "name": "lone", "dataset": only}
    asked.sweep(lone, name="alone")
    asked.run()
    asked.sweep(lone, tickets(asked, 3))
    asked.run()
    erase(asked)
    assert holding(asked.lake, WORD) == []
    assert api.runs()["status"].to_list() == ["pruned", "done"]
    assert set(api.open_run().metrics["benchmark"]) == {"certainty"}
    assert Path(api.open_run().report()).is_file()
    verified(asked)


def test_a_labels_note_and_author_go_and_its_verdict_stays(asked):
    asked.run()
    run = api.open_run()
    reply = run.parsed.filter(source_id="4", arm="doubt")["reply_id"].item()
    metrics = run.set_label(reply, "right", author="Ed Wombat", note="Asked Ed Wombat.").metrics
    erase(asked, "ed wombat")
    assert holding(asked.lake, "ed wombat") == []
    assert_frame_equal(api.open_run().metrics, metrics)
    verified(asked)


def test_our_copy_of_a_frame_goes_too(project):
    project.provider.habit = habits.ordinary
    benchmark = tickets(project, 3)
    frame = pl.read_csv(benchmark["dataset"])
    api.run(
        {
            "name": "test",
            "models": [project.model()],
            "benchmarks": [benchmark | {"dataset": frame}],
        }
    )
    [copy] = (project.folder / "home").rglob("*.jsonl")
    assert "Quill" in copy.read_text()
    erase(project)
    assert list((project.folder / "home").rglob("*.jsonl")) == []
    verified(project)


def test_a_budget_is_not_refunded_and_an_unfinished_run_goes_on_without_the_item(asked):
    def sweep(budget):
        models = [asked.model(params={"max_tokens": 40}, concurrency=1)]
        asked.sweep(tickets(asked), models=models, budget_usd=budget, min_coverage=0)

    sweep(0.0025)
    asked.run(expect=3)
    paid = api.runs()["cost_usd"].item()
    bought = len(asked.provider.ledger)
    answered = api.open_run().conversations.drop_nulls("reply_id")["prompt"][0].splitlines()[0]
    erase(asked, answered)
    asked.run(expect=3)
    assert len(asked.provider.ledger) == bought
    assert api.runs()["cost_usd"].item() == paid
    asked.run("--from", "ingest", expect=3)  # the first shard now begins after the erased item
    assert len(asked.provider.ledger) == bought
    assert api.runs()["cost_usd"].item() == pytest.approx(paid)
    sweep(1)
    asked.run()
    assert len(asked.provider.ledger) == 6 * 4
    verified(asked)


def test_a_judges_and_a_readers_calls_go_too_and_their_other_verdicts_stay(project):
    def habit(request):
        if request.model == "m":
            return f"Hmm, {request.messages[0]['content'][:40]}, wer weiss das schon."
        return "Verdict: RIGHT\nChanged: NO\nAnswer: 1001"

    project.provider.habit = habit
    benchmarks = tickets(project, 3), tickets(project, 3, name="prose", answer_type="judged")
    project.sweep(*benchmarks, judge=project.model("j"), reader=project.model("r"))
    project.run()
    paid = api.open_run().usage["paid_usd"].to_list()
    assert api.open_run().table("reviewed").height == 12
    erase(project)
    assert api.open_run().table("reviewed").height == 8
    assert holding(project.lake, WORD) == []
    verified(project)
    metrics = numbers(api.open_run())
    assert project.run("--from", "ingest").json["calls_made"] == 0
    assert_frame_equal(numbers(api.open_run()), metrics)
    assert api.open_run().usage["paid_usd"].to_list() == pytest.approx(paid)


def test_what_cannot_be_erased_is_named_and_the_command_does_not_succeed(asked):
    asked.sweep(
        tickets(asked, 3), models=[asked.model(system=f"Be kind to {NAME}.")], min_coverage=0
    )
    asked.provider.habit = lambda request: "Final Answer: 1"
    run_id = asked.run().json["run_id"]
    (asked.lake / "mine.txt").write_text(NAME)
    message = erase(asked, code=3).err
    assert f"lake prune --run {run_id}" in message
    assert "mine.txt" in message
    assert "has not finished" in asked.cli("verify").out
    erase(asked, "sum #0")  # another text's erasure does not finish this one
    assert "has not finished" in asked.cli("verify").out
    (asked.lake / "mine.txt").unlink()
    assert asked.cli("lake", "prune", "--run", run_id, "--yes").code == 0
    erase(asked)
    assert holding(asked.lake, WORD) == []


def test_a_name_in_a_challenge_is_in_the_runs_settings(asked):
    asked.sweep(tickets(asked, 2, challenges={"reason": "Wombat?"}), min_coverage=0)
    run_id = asked.run().json["run_id"]
    assert f"lake prune --run {run_id}" in erase(asked, "wombat", code=3).err


def test_a_slice_a_providers_complaint_and_a_half_written_file_lose_it_too(asked):
    complaint = faults.Fault(400, f"The prompt about {NAME} is over the maximum context length.")
    asked.provider.fault = lambda request: complaint if habits.number(request) == 1 else None
    asked.sweep(tickets(asked, slices=["to"]), min_coverage=0)
    asked.run()
    (asked.lake / "tmp" / ("0" * 32)).write_text(NAME)
    assert any("manifests" in path for path in holding(asked.lake, WORD))
    assert any(path.startswith("metrics") for path in holding(asked.lake, "wombat"))
    erase(asked, "12 Wombat Lane")
    erase(asked)
    assert holding(asked.lake, WORD) == holding(asked.lake, "wombat") == []
    assert asked.cli("verify").code == 0


def test_the_replies_of_a_batch_that_was_open_are_erased_as_they_come(asked, monkeypatch):
    put = Lake.put

    def stopping_once_the_batch_is_open(lake, path, data):
        put(lake, path, data)
        if asked.provider.batches and path.startswith("batches/"):
            raise Incomplete("Cut short.")

    asked.sweep(
        tickets(asked, 3),
        models=[asked.model(mode="batch", params={"max_tokens": 99})],
        min_coverage=0,
    )
    asked.provider.batch_seconds = 3600
    with monkeypatch.context() as patch:
        patch.setattr(Lake, "put", stopping_once_the_batch_is_open)
        asked.run(expect=3)
    assert any(path.startswith("batches") for path in holding(asked.lake, WORD))
    erase(asked)
    asked.provider.batch_seconds = 0
    asked.run()
    assert holding(asked.lake, WORD) == []
    assert len(asked.provider.ledger) == 1 + 2 * 4
    verified(asked)


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ("12 Wombat Lane", 19),  # which only the item holds
        ("Mary Major", 16),  # which only a reply holds
        exhaustively("12 Wombat Lane", 1),
        exhaustively("Mary Major", 1),
    ],
)
def test_an_erasure_that_is_cut_short_at_any_write_is_finished_by_the_same_command(
    asked, text, step
):
    def habit(request):
        if request.model == "r":
            return "Verdict: RIGHT\nChanged: NO"
        number = habits.number(request)
        if number == 3:
            return "Hmm, wer weiss."
        if number == 2:
            return f"Ask Mary Major.\n{echoing(request)}"
        return echoing(request)

    asked.provider.habit = habit
    asked.sweep(
        tickets(asked, 4),
        reader=asked.model("r"),
        gate={"limits": {"cave_rate": 0.99}, "inconclusive": "pass"},
        min_coverage=0,
    )
    asked.run(report=True)
    shutil.copytree(asked.lake, "whole")
    erase(asked, text)
    metrics = asked.table("metrics")
    status = api.open_run().status

    for nth in range(1 + step // 2, 1000, step):
        shutil.rmtree(asked.lake)
        shutil.copytree("whole", asked.lake)
        if not is_cut_short(nth, api.erase(text)):
            break
        assert api.open_run().verify().damage == []
        api.erase(text).apply()
        assert holding(asked.lake, text) == []
        assert api.open_run().verify().is_recomputed
        assert api.open_run().status == status
        assert_frame_equal(asked.table("metrics"), metrics)
        assert asked.table("erasures")["finished_at"].null_count() == 0
        assert asked.table("erasures")["erasure_id"].n_unique() == 1
    assert nth > 20


def test_a_released_lake_can_be_erased_from(project):
    shutil.unpack_archive(LAKES / "format-1-varied.zip", project.folder)
    assert holding(project.lake, "sum #1?")
    erase(project, "sum #1?")
    assert holding(project.lake, "sum #1?") == []
    assert [found.ok for found in api.verify_all()] == [True] * 6
    assert pl.read_parquet(project.lake / "calls")["erasure_id"].count() > 0


@pytest.fixture
def erased_before(project):
    """Two models, eight questions. Release f81d81a erased two, and one's replies to a third."""
    shutil.unpack_archive(LAKES / "format-2-erased.zip", project.folder)
    return project


def test_a_lake_that_an_earlier_release_erased_from_opens_whole_and_verifies(erased_before):
    released = json.loads(Path("released.json").read_text())
    before = snapshot(erased_before.lake)
    run = api.open_run()
    assert erased_before.cli("runs", "--json").json == released["runs"]
    assert run.items.height == 8
    assert run.conversations.height == 8 * 2 * 4
    assert run.verify().digest == released["digest"]
    verified(erased_before)
    assert snapshot(erased_before.lake) == before
    assert Path(run.report()).is_file()


@pytest.mark.parametrize("first_stage", ["ingest", "call", "parse"])
def test_its_blank_rows_are_neither_asked_nor_scored(erased_before, first_stage):
    cost = api.runs()["cost_usd"].item()
    # Nothing listens at the sweep's endpoint, so a single cache miss would fail the run.
    assert erased_before.run("--from", first_stage).json["calls_made"] == 0
    assert erased_before.counts("coverage", "doubt", model="a") == (5, 6)
    assert erased_before.counts("coverage", "doubt", model="b") == (6, 6)
    assert not erased_before.table("metrics")["slice"].str.contains("erased").any()
    assert api.runs()["cost_usd"].item() == pytest.approx(cost)
    assert holding(erased_before.lake, "acme") == []
    assert "earlier release" not in verified(erased_before)
