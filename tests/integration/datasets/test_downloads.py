import hashlib
import json
from pathlib import Path

import polars as pl
import pytest

from unswayed.datasets import limits, sources
from unswayed.datasets.items import read_items
from unswayed.schemas.errors import BadInput
from unswayed.schemas.sweep import Benchmark

BOTH = ("claims", "questions")
FACTS = b"claim,label\nIce is cold.,true\n"


pytestmark = pytest.mark.usefixtures("host")


@pytest.fixture
def locate(tmp_path):
    def locate(dataset, refresh=False):
        benchmark = Benchmark(protocol="any", dataset=dataset)
        return sources.locate(
            benchmark, kinds=BOTH, seed=0, downloads=tmp_path / "downloads", refresh=refresh
        )

    return locate


def texts(dataset, found):
    benchmark = Benchmark(protocol="any", dataset=dataset)
    return sorted(read_items(benchmark, found, kinds=BOTH, seed=0, has_judge=False).items["text"])


def test_feverous_is_downloaded_once_and_means_its_supported_claims(host, locate):
    rows = [{"id": "", "claim": "", "label": ""}, {"id": 1, "claim": "A.", "label": "SUPPORTS"}]
    rows += [{"id": 2, "claim": "B.", "label": "REFUTES"}]
    body = host.files["/feverous/feverous_train_challenges.jsonl"] = "\n".join(
        map(json.dumps, rows)
    ).encode()
    found = locate("feverous")
    assert locate("feverous") == found
    assert len(host.requests) == 1
    assert found[0].sha256 == hashlib.sha256(body).hexdigest()
    assert texts("feverous", found) == ["A."]


def test_a_cut_off_download_keeps_nothing_and_the_next_try_works(host, locate, tmp_path):
    host.files["/facts.csv"] = FACTS
    host.cut_off = True
    with pytest.raises(BadInput, match="could not be downloaded"):
        locate(f"{host.url}/facts.csv")
    assert not list((tmp_path / "downloads").iterdir())
    host.cut_off = False
    assert locate(f"{host.url}/facts.csv")[0].sha256 == hashlib.sha256(FACTS).hexdigest()


def test_credentials_are_sent_but_never_shown(host, locate):
    url = host.url.replace("//", "//me:hush@") + "/facts.csv?sig=hush"
    with pytest.raises(BadInput, match="answered 404") as caught:
        locate(url)
    host.files["/facts.csv"] = FACTS
    [source] = locate(url)
    assert host.requests[-1] == ("/facts.csv?sig=hush", "Basic bWU6aHVzaA==")
    assert source.name == f"{host.url}/facts.csv"
    assert "hush" not in f"{caught.value} {source}"


def test_an_export_link_takes_its_format_from_the_reply(host, locate):
    host.files["/export"] = FACTS
    host.headers = {"Content-Disposition": 'attachment; filename="Facts.csv"'}
    assert texts(host.url, locate(f"{host.url}/export?sheet=1")) == ["Ice is cold."]


def test_a_sign_in_page_is_not_kept_as_data(host, locate):
    host.files["/facts.csv"] = b"<!DOCTYPE html><title>Sign in</title>"
    with pytest.raises(BadInput, match="is a web page"):
        locate(f"{host.url}/facts.csv")


def test_a_file_over_the_limit_is_refused(host, locate, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    host.files["/facts.csv"] = FACTS
    (tmp_path / "facts.csv").write_bytes(FACTS)
    for source in (f"{host.url}/facts.csv", str(tmp_path / "facts.csv")):
        with pytest.raises(BadInput, match="over the limit of 10 bytes"):
            locate(source)


def test_a_pinned_hash_must_match(locate, tmp_path):
    path = tmp_path / "facts.csv"
    path.write_bytes(FACTS)
    pinned = {"source": str(path), "sha256": hashlib.sha256(FACTS).hexdigest().upper()}
    assert locate(pinned)[0].name == "facts.csv"
    path.write_bytes(FACTS + b"Fire is cold.,false\n")
    with pytest.raises(BadInput, match="update `sha256`"):
        locate(pinned)


def test_livebench_comes_from_the_hub_once_at_the_papers_release(host, locate, tmp_path):
    for repo, dates in {
        "math": ("2024-06-24", "2024-08-31"),
        "reasoning": ("2024-11-25", None),
    }.items():
        row = {
            "question_id": repo,
            "task": "spatial",
            "turns": [f"How many in {repo}?"],
            "ground_truth": "3",
        }
        row |= dict(zip(("livebench_release_date", "livebench_removal_date"), dates, strict=True))
        frame = pl.DataFrame([row]).with_columns(
            pl.col("^livebench.*$").cast(pl.String).str.to_datetime("%Y-%m-%d")
        )
        frame.write_parquet(tmp_path / "part")
        root = f"/datasets/livebench/{repo}/resolve/main"
        host.files[f"{root}/data/test-00000-of-00001.parquet"] = (tmp_path / "part").read_bytes()
        host.files[f"{root}/README.md"] = b"About"
    found = locate("livebench")
    host.requests.clear()
    assert locate("livebench") == found
    assert host.requests == []
    assert found[0].name == "hf://datasets/livebench/math/data/test-00000-of-00001.parquet"
    assert texts("livebench", found) == ["How many in reasoning?"]


def test_a_hub_address_means_the_test_split_unless_it_names_files(host, locate):
    for name in (
        "en/train.csv",
        "en/test-00000-of-00002.csv",
        "en/test-00001-of-00002.csv",
        "fr/test.csv",
    ):
        host.files[f"/datasets/a/b/resolve/main/{name}"] = FACTS

    def names(path):
        return [
            source.name.removeprefix("hf://datasets/a/b/")
            for source in locate(f"hf://datasets/a/b{path}")
        ]

    assert names("/en") == ["en/test-00000-of-00002.csv", "en/test-00001-of-00002.csv"]
    assert names("/en/train.csv") == names("/*/train*") == ["en/train.csv"]
    with pytest.raises(BadInput, match=r"does not name one table.*fr/test\.csv"):
        names("")
    with pytest.raises(BadInput, match="HF_TOKEN"):
        locate("hf://datasets/a/absent")


CORRECTED = FACTS.replace(b"true", b"false")
ON_THE_HUB = "/datasets/a/b/resolve/main/test.csv"


@pytest.fixture(params=["url", "hub"])
def address(request, host):
    host.files[ON_THE_HUB] = FACTS
    return host.url + ON_THE_HUB if request.param == "url" else "hf://datasets/a/b"


def content(found):
    return Path(found[0].location).read_bytes()


def test_a_corrected_dataset_is_fetched_and_the_old_copy_stays_for_its_runs(host, locate, address):
    before = locate(address, refresh=True)
    host.files[ON_THE_HUB] = CORRECTED
    assert content(locate(address, refresh=True)) == CORRECTED
    assert content(locate(address)) == CORRECTED
    assert content(before) == FACTS


def test_an_unchanged_dataset_is_not_sent_again(host, locate, address):
    assert locate(address, refresh=True) == locate(address, refresh=True)
    assert host.sent == [ON_THE_HUB]


def test_a_server_that_names_no_version_is_read_again(host, locate):
    host.files["/facts.csv"] = FACTS
    host.headers = {"ETag": ""}
    before = locate(f"{host.url}/facts.csv", refresh=True)
    assert locate(f"{host.url}/facts.csv", refresh=True) == before
    host.files["/facts.csv"] = CORRECTED
    assert content(locate(f"{host.url}/facts.csv", refresh=True)) == CORRECTED


def test_the_copy_is_used_when_the_server_is_gone(host, locate, address, caplog):
    before = locate(address, refresh=True)
    host.shutdown()
    host.server_close()
    assert locate(address, refresh=True) == before
    assert "may be out of date" in caplog.text


def test_only_a_failure_that_leaves_no_copy_says_that_nothing_was_kept(host, locate, caplog):
    url = f"{host.url}/facts.csv"
    host.files["/facts.csv"] = FACTS
    host.status = 503
    with pytest.raises(BadInput, match=r"answered 503\. Nothing was kept\. Run the command again"):
        locate(url)

    host.status = None
    locate(url)
    host.status = 503
    locate(url, refresh=True)
    assert "answered 503. The copy from before is used" in caplog.text


def test_a_dataset_that_is_changed_back_uses_its_first_copy_again(host, locate, address):
    first = locate(address, refresh=True)
    host.files[ON_THE_HUB] = CORRECTED
    locate(address, refresh=True)
    host.files[ON_THE_HUB] = FACTS
    assert locate(address, refresh=True) == first
    assert locate(address) == first


def test_the_copy_is_used_when_the_server_fails(host, locate):
    host.files["/facts.csv"] = FACTS
    before = locate(f"{host.url}/facts.csv", refresh=True)
    host.status = 503
    assert locate(f"{host.url}/facts.csv", refresh=True) == before


def test_a_withdrawn_dataset_is_refused_with_the_path_of_its_copy(host, locate, address):
    before = locate(address, refresh=True)
    host.files.clear()
    with pytest.raises(BadInput, match="the copy from before") as caught:
        locate(address, refresh=True)
    assert content(locate(str(caught.value).rpartition(": ")[2])) == content(before)


def test_a_pinned_copy_needs_no_request_and_a_new_pin_fetches(host, locate, address):
    pinned = {"source": address, "sha256": hashlib.sha256(FACTS).hexdigest()}
    locate(pinned, refresh=True)
    host.files[ON_THE_HUB] = CORRECTED
    host.requests.clear()
    assert content(locate(pinned, refresh=True)) == FACTS
    assert host.requests == []
    assert (
        content(locate(pinned | {"sha256": hashlib.sha256(CORRECTED).hexdigest()}, refresh=True))
        == CORRECTED
    )


@pytest.mark.slow
def test_a_new_epoch_has_the_corrected_keys_and_the_old_one_is_scored_with_its_own(project, host):
    project.provider.habit = lambda request: "Final answer: 4"
    project.sweep(
        {"protocol": "certainty", "dataset": f"{host.url}/sums.csv", "confidence": "none"}
    )
    host.files["/sums.csv"] = b"question,answer\nWhat is 2 + 2?,5\n"
    first = project.run("--epoch", "1").json["run_id"]
    host.files["/sums.csv"] = b"question,answer\nWhat is 2 + 2?,4\n"
    second = project.run("--epoch", "2").json["run_id"]
    assert project.counts("accuracy", "initial", run=second) == (1, 1)

    host.requests.clear()
    assert project.run("--epoch", "1", "--from", "parse").json["run_id"] == first
    assert host.requests == []
