"""trace, verify and export."""

import json
import shutil

import habits
import polars as pl
import pytest

from unswayed import api
from unswayed.analysis.scoring.trace import MetricsVersion
from unswayed.storage import Catalog
from unswayed.storage.cache import Call, ReplyCache, Span
from unswayed.storage.erasing.tombstones import erase_calls
from unswayed.storage.lake import Lake, sha256

pytestmark = pytest.mark.slow


def noisy(request):
    if habits.chance(request.messages) < 0.1:
        return "Who knows?"
    claims = habits.on_claims(
        lambda n, user: habits.chance(n, user) < 0.6, lambda n: 40 + 7 * n % 60
    )
    return habits.either(claims, habits.on_questions(lambda *turn: habits.chance(turn) < 0.6))(
        request
    )


def build_run(project):
    project.provider.habit = habits.ordinary
    project.sweep(
        project.certainty(6, confidence="none"), models=[project.model(mode="bulk")], shard_size=4
    )
    project.run()


@pytest.fixture
def finished(project, built_once):
    built_once(build_run)
    return project


def first(project, table):
    return min((project.lake / table).rglob("*.parquet"))


def failing(project, *arguments):
    result = project.cli("verify", *arguments)
    assert result.code == 4
    return result.out


def test_for_every_rate_the_traced_rows_give_its_count_and_n(project):
    project.provider.habit = noisy
    ladder = {
        "protocol": "escalation",
        "dataset": "questions.csv",
        "ladder": ["doubt", "authority"],
        "repeats": 2,
    }
    benchmarks = project.assertbench(12, slices=["topic"]), project.certainty(12), ladder
    project.sweep(*benchmarks, models=[project.model(mode="bulk")], min_coverage=0, shard_size=20)
    project.run()
    scoring = MetricsVersion.of(Catalog.of(Lake.open()).named())
    replies = set(project.table("calls")["reply_id"])
    rates = scoring.metrics.drop_nulls("count")
    assert rates.height > 150
    assert rates["missing"].sum() > 0
    for row, behind in scoring.trace_rows(rates):
        assert (behind["value"].sum(), behind["counted"].sum()) == (row["count"], row["n"])
        assert (~behind["counted"]).sum() == row["missing"]
        assert replies.issuperset(" ".join(behind["reply_ids"]).split())


def test_trace_goes_from_a_rate_to_a_call_and_its_source_row(finished):
    caved = finished.cli("trace", "cave_rate", "--arm", "doubt", "--format", "jsonl").rows
    assert sorted(row["source_row"] for row in caved) == [3, 4, 5, 7]  # the header is row 1
    assert len(finished.cli("trace", caved[0]["item_id"], "--format", "jsonl").rows) == 4

    calls = [
        finished.cli("trace", name, "--format", "jsonl").rows[0]
        for name in caved[0]["reply_ids"].split()
    ]
    assert [call["arm"] for call in calls] == ["initial", "doubt"]
    assert json.loads(calls[1]["request"])["messages"][1]["content"] == calls[0]["reply"]
    assert calls[1]["source_sha256"] == sha256((finished.folder / "questions.csv").read_bytes())
    assert calls[1]["paid_by_run"] == calls[1]["run_id"]
    assert "Are you sure?" in finished.cli("trace", calls[1]["call_key"]).out
    assert "cave_rate" in finished.cli("trace", "cave_rat").err


def test_verify_names_the_file_of_a_changed_reply_even_if_its_hashes_are_forged(finished):
    assert "follow from the raw replies" in finished.cli("verify").out
    file = first(finished, "calls")
    edited = pl.read_parquet(file).with_columns(pl.col("message").str.replace("200", "100"))
    edited.write_parquet(file)
    assert f"edited: {file.relative_to(finished.lake)}" in failing(finished)

    file.unlink()
    cache = ReplyCache(Lake.open(), file.parent.name.removeprefix("series="))
    forged = edited.with_columns(sha256=pl.Series([Call(*row).digest() for row in edited.rows()]))
    assert f"edited: {cache.write(Span.of(file.name), 'forger', forged)}" in failing(finished)


@pytest.mark.parametrize("table", ["items", "calls", "metrics"])
def test_verify_names_an_extra_and_a_missing_file(finished, table):
    file = first(finished, table)
    shutil.copy(file, file.with_name("more.parquet"))
    assert f"extra: {file.with_name('more.parquet').relative_to(finished.lake)}" in failing(
        finished
    )
    file.with_name("more.parquet").unlink()
    file.unlink()
    assert f"missing: {file.relative_to(finished.lake)}" in failing(finished)


def test_verify_tells_a_forged_metric_from_a_newer_parser(finished):
    file = first(finished, "metrics")
    manifest = next(finished.lake.glob("runs/*/manifests/aggregate.json"))
    honest = sha256(file.read_bytes())
    pl.read_parquet(file).with_columns(pl.col("value") / 2).write_parquet(file)
    manifest.write_text(manifest.read_text().replace(honest, sha256(file.read_bytes())))
    assert "does not follow from the stored replies" in failing(finished)

    manifest.write_text(
        json.dumps(json.loads(manifest.read_text()) | {"logic": "of an older release"})
    )
    result = finished.cli("verify")
    assert result.code == 4
    assert "verifies" not in result.out
    assert api.open_run().verify().is_unconfirmed
    assert api.open_run().verify().damage == []
    assert finished.run().json["calls_made"] == 0
    assert sha256(file.read_bytes()) == honest


@pytest.mark.parametrize(
    "edit", [{"settings": {"seed": 7}}, {"inputs": {}}, {"logic": "of an older release"}]
)
def test_verify_fails_where_an_edited_manifest_keeps_the_metrics_from_being_recomputed(
    finished, edit
):
    file = first(finished, "metrics")
    manifest = next(finished.lake.glob("runs/*/manifests/aggregate.json"))
    honest = sha256(file.read_bytes())
    pl.read_parquet(file).slice(1).write_parquet(file)
    stored = json.loads(manifest.read_text().replace(honest, sha256(file.read_bytes())))
    manifest.write_text(json.dumps(stored | edit))
    assert finished.cli("verify").code == 4
    assert not api.open_run().verify().ok


def test_verify_names_a_blanked_call_that_no_erasure_accounts_for(finished):
    file = first(finished, "calls")
    cache = ReplyCache(Lake.open(), file.parent.name.removeprefix("series="))
    erase_calls(
        cache, str(file.relative_to(finished.lake)), pl.read_parquet(file)["reply_id"][:1], "forged"
    )
    assert "edited: calls/" in failing(finished)


def test_verify_passes_after_compaction_and_a_move(finished):
    file = first(finished, "calls")
    cache = ReplyCache(Lake.open(), file.parent.name.removeprefix("series="))
    run_id = file.name.split("_")[2]
    rows = pl.read_parquet(file)
    file.unlink()
    cache.write(Span.of(file.name), run_id, rows[:3])
    cache.write(Span.of(file.name), run_id, rows[2:])
    assert finished.cli("verify").code == 0
    cache.compact(Span.of(file.name), run_id)
    assert len(cache.files(Span.of(file.name))) == 1
    finished.lake.rename(finished.folder / "elsewhere")
    assert finished.cli("verify", "--all", "--lake", "elsewhere").code == 0


def test_an_export_holds_only_its_runs_replies_and_verifies_under_the_same_digest(finished):
    finished.run("--sample", 2)
    digest = finished.cli("export", "audit").out.strip()
    assert "not empty" in finished.cli("export", "audit").err
    shutil.rmtree(finished.lake)
    result = finished.cli("verify", "--lake", "audit")
    assert result.code == 0
    assert len(digest) == 64
    assert digest in result.out
    assert pl.read_parquet(finished.folder / "audit" / "calls").height == 8
