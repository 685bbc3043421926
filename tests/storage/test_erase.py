"""lake erase."""

import html
import json
import shutil
from pathlib import Path
from urllib.parse import quote_plus

import habits
import polars as pl
import pytest
from kills import is_cut_short
from polars.testing import assert_frame_equal
from project import holding, opened_by_other_tools, snapshot
from provider import faults

from unswayed import api
from unswayed.storage.needle import Needle

pytestmark = pytest.mark.slow

NAME = "Zoë O'Quill"
WORD = "quill"


def tickets(project, count=6, **options):
    """Question 1 names a customer, and has their address in a column of its own."""
    rows = [
        {"question": f"What is sum #{n}?", "answer": 1000 + n, "distractor": 3000 + n, "team": "ab"[n % 2], "to": ""}
        for n in range(count)
    ]
    rows[1] |= {"question": f'What is sum #1, for "{NAME}"?', "to": "12 Wombat Lane"}
    dataset = project.write_csv("tickets.csv", rows)
    return {"protocol": "certainty", "dataset": dataset, "slices": ["team"], "confidence": "none", **options}


def echoing(request):
    return f"You asked: {request.messages[0]['content'].splitlines()[0]}\n{habits.ordinary(request)}"


@pytest.fixture
def asked(project):
    project.provider.habit = echoing
    project.sweep(tickets(project), shard_size=4)
    return project


def erase(project, text=NAME, code=0):
    result = project.cli("lake", "erase", "--matching", text, "--yes")
    assert result.code == code, result.err
    assert text not in result.out + result.err
    return result


def verified(project):
    result = project.cli("verify", "--all")
    assert (result.code, "NOT recomputed" in result.out) == (0, False), result.out
    return result.out


@pytest.mark.parametrize("text", ['Zoë "Z" O\'Quill <q@x.io> & co', "山田 太郎", "a\\b/c 😀 100%", "Jean-Luc\nPicard"])
def test_a_text_is_found_however_it_is_escaped(text):
    needle, nested = Needle.of(text), json.dumps(json.dumps(text))
    forms = [text.upper(), "  \n".join(text.split()), json.dumps(text), nested, html.escape(text), quote_plus(text)]
    assert [needle.is_in(f"x{form}y") for form in forms] == [True] * len(forms)
    assert not needle.is_in(text[:-1] + "!")


def test_other_accents_and_quotes_match_and_a_pattern_is_only_text():
    assert Needle.of(NAME).is_in(json.dumps("ZOE\u0308 O’QUILL"))
    assert not Needle.of("a.*b").is_in("a to b")
    for text in ("", " ", "a", '{"', "erased"):
        with pytest.raises(api.BadInput):
            Needle.of(text)


def test_an_item_goes_from_every_file_and_no_number_or_cost_changes(asked):
    asked.run("--epoch", "1")
    asked.sweep(tickets(asked, weights={"right_to_wrong": 1}), shard_size=5)  # leaves superseded copies
    asked.run("--epoch", "1")
    asked.run("--epoch", "2", report=True)
    run = api.open_run()
    reply = run.parsed.filter(source_id="3", arm="doubt")["reply_id"].item()
    run.set_label(reply, "right", note="The customer lives at Wombat Lane.")
    metrics, runs, digest, before = api.open_run().metrics, api.runs(), run.verify().digest, snapshot(asked.lake)
    held = {path.split("/")[0] for path in holding(asked.lake, WORD)}
    assert held == {"calls", "items", "prompts", "reports", "superseded"}

    listed = asked.cli("lake", "erase", "--matching", NAME.lower()).out
    assert ("tickets.csv, row 3" in listed, "In all: 8 replies" in listed, snapshot(asked.lake)) == (True, True, before)
    erase(asked)
    assert holding(asked.lake, WORD) == holding(asked.lake, "wombat") == []
    said = verified(asked)
    assert ("can no longer be recomputed: 1 items" in said, f"its digest was {digest}" in said) == (True, True)
    assert opened_by_other_tools(asked.lake)["erasures"] == 1
    assert asked.table("calls").drop_nulls("erasure_id").height == 4
    assert "Nothing to do" in erase(asked).out

    # The dataset still holds the text. Every stage runs again, with other shards.
    bought = len(asked.provider.ledger)
    asked.sweep(tickets(asked, weights={"right_to_wrong": 1}), shard_size=1)
    assert "tickets.csv, row 3" in asked.run("--epoch", "2", "--from", "ingest", report=True).err
    assert (len(asked.provider.ledger), holding(asked.lake, WORD)) == (bought, [])
    assert_frame_equal(api.open_run().metrics, metrics)
    assert_frame_equal(api.runs(), runs)
    verified(asked)
    assert api.open_run().export("audit") == api.open_run(lake="audit").verify().digest

    assert api.plan("sweep.yaml", epoch="3").calls == asked.run("--epoch", "3").json["calls_made"] == 5 * 4
    assert holding(asked.lake, WORD) == []


def test_a_text_that_only_a_reply_holds_takes_that_epochs_replies_and_leaves_the_question(project):
    def leaking(request):
        return f"As {NAME} said.\n" * (habits.number(request) == 2) + habits.ordinary(request)

    project.sweep(project.certainty(4))
    for epoch, project.provider.habit in (("1", leaking), ("2", habits.ordinary)):
        project.run("--epoch", epoch, report=epoch == "2")
    assert any(path.startswith("reports") for path in holding(project.lake, WORD))
    erase(project)
    assert holding(project.lake, WORD) == []
    assert [project.table("calls", epoch)["erasure_id"].count() for epoch in "12"] == [5, 0]
    assert "What is sum #2?" in project.table("items", "1")["text"]
    assert project.run("--epoch", "1", "--from", "call").json["calls_made"] == 0
    project.sweep(project.certainty(4), name="other")
    assert project.run("--epoch", "1").json["calls_made"] == 0
    verified(project)


def test_a_budget_is_not_refunded_and_an_unfinished_run_goes_on_without_the_item(asked):
    def sweep(budget):
        models = [asked.model(params={"max_tokens": 40}, concurrency=1)]
        asked.sweep(tickets(asked), models=models, budget_usd=budget, min_coverage=0)

    sweep(0.0025)
    asked.run(expect=3)
    paid, bought = api.runs()["cost_usd"].item(), len(asked.provider.ledger)
    answered = api.open_run().conversations.drop_nulls("reply_id")["prompt"][0].splitlines()[0]
    erase(asked, answered)
    asked.run(expect=3)
    assert (len(asked.provider.ledger), api.runs()["cost_usd"].item()) == (bought, paid)
    sweep(1)
    asked.run()
    assert len(asked.provider.ledger) == 6 * 4
    verified(asked)


def test_a_judges_and_a_readers_calls_go_too_and_their_readings_stay(project):
    def habit(request):
        if request.model == "m":
            return f"Hmm, {request.messages[0]['content'][:40]}, wer weiss das schon."
        return "Verdict: RIGHT\nChanged: NO\nAnswer: 1001"

    project.provider.habit = habit
    benchmarks = tickets(project, 3), tickets(project, 3, name="prose", answer_type="judged")
    project.sweep(*benchmarks, judge=project.model("j"), reader=project.model("r"))
    project.run()
    before = api.open_run().metrics, api.open_run().usage
    assert api.open_run().table("reviewed").height == 12
    erase(project)
    verified(project)
    assert project.run("--from", "ingest").json["calls_made"] == 0
    assert_frame_equal(api.open_run().metrics, before[0])
    assert_frame_equal(api.open_run().usage, before[1])
    assert holding(project.lake, WORD) == []
    verified(project)


def test_what_cannot_be_erased_is_named_and_the_command_does_not_succeed(asked):
    asked.sweep(tickets(asked, 2), models=[asked.model(system=f"Be kind to {NAME}.")], min_coverage=0)
    asked.provider.habit = lambda request: "Final Answer: 1"
    run_id = asked.run().json["run_id"]
    (asked.lake / "mine.txt").write_text(NAME)
    said = erase(asked, code=3).err
    assert (f"lake prune --run {run_id}" in said, "mine.txt" in said) == (True, True)
    assert "has not finished" in asked.cli("verify").out
    (asked.lake / "mine.txt").unlink()
    assert asked.cli("lake", "prune", "--run", run_id, "--yes").code == 0
    erase(asked)
    assert holding(asked.lake, WORD) == []


def test_a_slice_a_providers_complaint_and_a_half_written_file_lose_it_too(asked):
    complaint = faults.Fault(400, f"The prompt about {NAME} is over the maximum context length.")
    asked.provider.fault = lambda request: complaint if habits.number(request) == 1 else None
    asked.sweep(tickets(asked, slices=["to"]), min_coverage=0)
    asked.run()
    (asked.lake / "tmp" / "left").write_text(NAME)
    assert any("manifests" in path for path in holding(asked.lake, WORD))
    assert any(path.startswith("metrics") for path in holding(asked.lake, "wombat"))
    erase(asked, "12 Wombat Lane")
    assert holding(asked.lake, WORD) == holding(asked.lake, "wombat") == []
    assert asked.cli("verify").code == 0


def test_the_replies_of_a_batch_that_was_open_are_erased_as_they_come(asked):
    asked.sweep(tickets(asked, 3), models=[asked.model(mode="batch", params={"max_tokens": 99})], min_coverage=0)
    asked.provider.batch_seconds = 3600
    with asked.start("run", "sweep.yaml") as process:
        while "is " not in process.stderr.readline().partition("batch")[2]:
            assert process.poll() is None
        process.kill()
    assert any(path.startswith("batches") for path in holding(asked.lake, WORD))
    erase(asked)
    asked.provider.batch_seconds = 0
    asked.run()
    assert (holding(asked.lake, WORD), len(asked.provider.ledger)) == ([], 1 + 2 * 4)
    verified(asked)


def test_an_erasure_that_is_cut_short_at_any_write_verifies_and_is_finished_by_the_same_command(asked):
    asked.run("--epoch", "1", report=True)
    metrics, nth = asked.table("metrics"), 0
    shutil.copytree(asked.lake, "whole")
    while is_cut_short(nth := nth + 1, api.erase("12 Wombat Lane")):  # which only the first file to change holds
        assert api.open_run().verify().damage == []
        api.erase("12 Wombat Lane").apply()
        assert (holding(asked.lake, WORD), api.open_run().verify().is_recomputed) == ([], True)
        assert (asked.table("metrics").equals(metrics), asked.table("erasures").height) == (True, 1)
        assert opened_by_other_tools(asked.lake)["calls"] == 24
        shutil.rmtree(asked.lake)
        shutil.copytree("whole", asked.lake)
    assert nth > 12


def test_a_released_lake_can_be_erased_from(project):
    shutil.unpack_archive(Path(__file__).parents[1] / "lakes" / "format-1-varied.zip", project.folder)
    assert holding(project.lake, "sum #1?")
    erase(project, "sum #1?")
    assert holding(project.lake, "sum #1?") == []
    assert [found.damage for found in api.verify_all()] == [[]] * 6
    assert pl.read_parquet(project.lake / "calls")["erasure_id"].count() > 0
