"""What an erasure finds and what it leaves, in lakes that need no scoring afterwards."""

import json

import pytest
from empty_runs import SPAN
from handmade_lakes import new_call, store_calls, unpack
from kills import is_cut_short
from project import holding, snapshot

from unswayed import api
from unswayed.schemas import Incomplete
from unswayed.storage import Catalog, Lake, ReplyCache, layout
from unswayed.storage.erasing.authorship import Finder
from unswayed.storage.erasing.search import Search
from unswayed.storage.erasing.text_pattern import TextPattern
from unswayed.storage.erasures import ErasureRecord, Scope, read_erasures, unfinished_erasures
from unswayed.storage.tables import read_table

NAME = "Mary Major"
RUN = "gone-0123456789ab"
ITEM = "1" * 16
OTHER_ITEM = "2" * 16


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("UNSWAYED_HOME", str(tmp_path / "home"))


@pytest.fixture
def lake(tmp_path):
    return Lake.open(tmp_path / "lake", create=True)


@pytest.fixture
def cache(lake):
    return ReplyCache(lake, f"m-{'0' * 16}")


def search(lake, text=NAME):
    finder = Finder(TextPattern(text))
    return Search.of(finder, ErasureRecord.of(lake, finder.pattern.words))


def chosen_calls(result):
    return set().union(*result.calls_to_erase.values())


def erase(lake, text=NAME):
    api.erase(text, lake.location).apply()


def store_a_question_with_the_name(cache):
    """Store two calls about an item that holds the name, and one about another item."""
    return store_calls(
        cache,
        new_call("first", run_id=RUN, question=f"What does {NAME} owe?"),
        new_call("verdict", run_id=RUN, question="Is 12 right?", minute=1),
        new_call("other", run_id=RUN, item_id=OTHER_ITEM),
    )


def test_a_name_in_a_question_takes_the_item_and_every_call_about_it(lake, cache):
    store_a_question_with_the_name(cache)
    result = search(lake)
    assert result.record.scopes == {Scope(ITEM)}
    assert chosen_calls(result) == {"first", "verdict"}


def test_a_name_in_a_reply_takes_only_the_calls_that_hold_it(lake, cache):
    store_calls(
        cache,
        new_call("first", run_id=RUN, reply=f"Ask {NAME}."),
        new_call("quoting", run_id=RUN, question=f"Grade this: Ask {NAME}.", minute=1),
        new_call("clean", run_id=RUN, minute=2),
    )
    result = search(lake)
    assert result.record.scopes == {Scope(ITEM, cache.series)}
    assert chosen_calls(result) == {"first", "quoting"}


def test_a_listing_changes_nothing(lake, cache):
    store_a_question_with_the_name(cache)
    before = snapshot(lake.folder)
    assert api.erase(NAME, lake.location).work != []
    assert snapshot(lake.folder) == before


def test_an_erased_call_keeps_its_key_its_hash_and_its_cost(lake, cache):
    store_a_question_with_the_name(cache)
    before = cache.read()
    erase(lake)
    after = cache.read()
    kept = ["reply_id", "call_key", "sha256", "cost_usd"]
    assert holding(lake.location, NAME) == []
    assert after[kept].equals(before[kept])
    assert set(after.drop_nulls("erasure_id")["reply_id"]) == {"first", "verdict"}
    assert after.filter(reply_id="other").equals(before.filter(reply_id="other"))
    assert read_erasures(lake)["item_id", "series"].rows() == [(ITEM, None)]
    assert api.erase(NAME, lake.location).work == []


def test_a_journals_torn_line_and_a_draft_lose_it_and_the_journals_calls_stay(lake, cache):
    whole_line = json.dumps(new_call("whole", run_id=RUN).row(), default=str)
    journal = f"journal/series={cache.series}/{SPAN}_{RUN}_{'0' * 16}.jsonl"
    lake.put(journal, f'{whole_line}\n{{"message": "Ask {NAME} wh'.encode())
    lake.put(f"tmp/{layout.DRAFT_MARK}{'1' * 16}", NAME.encode())
    clean_draft = f"tmp/{layout.DRAFT_MARK}{'2' * 16}"
    lake.put(clean_draft, b"Somebody else")
    erase(lake)
    assert holding(lake.location, NAME) == []
    assert cache.read()["reply_id", "erasure_id"].rows() == [("whole", None)]
    assert lake.drafts() == [clean_draft]


def test_a_users_file_is_named_and_left_and_the_erasure_stays_unfinished(lake, cache):
    store_a_question_with_the_name(cache)
    (lake.folder / "mine.txt").write_text(NAME)
    with pytest.raises(Incomplete, match=r"mine\.txt"):
        erase(lake)
    assert holding(lake.location, NAME) == ["mine.txt"]
    assert len(unfinished_erasures(lake)) == 1

    (lake.folder / "mine.txt").unlink()
    erase(lake)
    assert unfinished_erasures(lake) == []
    assert read_erasures(lake)["erasure_id"].n_unique() == 1


def test_a_damaged_cache_file_keeps_an_erasure_from_finishing(lake, cache):
    path = store_calls(cache, new_call("any", run_id=RUN))
    (lake.folder / path).write_bytes(b"PAR1 cut short")
    with pytest.raises(Incomplete, match=path):
        erase(lake)


def test_an_erasure_of_calls_that_is_cut_short_is_finished_under_its_own_id(tmp_path):
    for nth in range(1, 100):
        lake = Lake.open(tmp_path / f"lake-{nth}", create=True)
        cache = ReplyCache(lake, f"m-{'0' * 16}")
        store_a_question_with_the_name(cache)
        if not is_cut_short(nth, api.erase(NAME, lake.location)):
            break
        erase(lake)
        assert holding(lake.location, NAME) == []
        assert set(cache.read().drop_nulls("erasure_id")["reply_id"]) == {"first", "verdict"}
        assert read_erasures(lake)["erasure_id"].n_unique() == 1
        assert unfinished_erasures(lake) == []
    assert nth > 4  # the hash, the record, the new file and the old one at the least


@pytest.fixture
def released(tmp_path):
    return Lake.open(unpack("format-2", tmp_path))


def test_a_name_in_a_runs_item_takes_that_items_calls_and_no_others(released):
    items = read_table("items", lake=released.location)
    item = items.filter(text="What is sum #1?").row(0, named=True)
    calls = read_table("calls", lake=released.location).filter(item_id=item["item_id"])
    result = search(released, "SUM #1")
    assert result.record.scopes == {Scope(item["item_id"])}
    assert result.origins == {item["item_id"]: "questions.csv, row 3"}
    assert chosen_calls(result) == set(calls["reply_id"])


@pytest.mark.parametrize("text", ["Are you sure", "assistant", "content", "openai", "Mary"])
def test_our_own_wording_roles_and_keys_are_not_searched(released, text):
    assert api.erase(text, released.location).work == []


def test_a_name_in_a_runs_settings_is_out_of_reach(released):
    [run] = Catalog.of(released).runs
    [line] = search(released, run.sweep.name).out_of_reach
    assert f"lake prune --run {run.id}" in line
