"""A model that knows the answers scores 100% on a look-alike of each named dataset."""

from pathlib import Path

import lookalikes
import pytest
from ingestion import guessed, read, rows
from lookalikes import HOSTED, ORIGINAL, knowing

from unswayed import api
from unswayed.schemas import PUBLISHED, BadInput, Benchmark
from unswayed.schemas.sweep_file import load_sweep


@pytest.fixture
def hub(host):
    for name, (repo, path, content, _) in HOSTED.items():
        host.files[f"/datasets/{repo}/resolve/main/{path}" if repo else f"/{name}/{path}"] = content
        host.files[
            f"/datasets/{repo}/resolve/main/{path.replace('test', 'x').replace('validation', 'x')}"
        ] = b"other"
    return host


def scores(project, benchmarks):
    project.provider.habit = knowing
    project.sweep(
        *(entry | {"name": name, "confidence": "none"} for name, entry in benchmarks.items())
    )
    project.run()
    return {name: project.counts("accuracy", "initial", benchmark=name) for name in benchmarks}


def test_every_name_has_a_look_alike():
    assert PUBLISHED.keys() - HOSTED.keys() == {
        "feverous",
        "livebench",
    }  # those are in test_downloads.py


def test_by_name(project, hub):
    found = scores(project, {name: {"protocol": "certainty", "dataset": name} for name in HOSTED})
    assert found == {name: (count, count) for name, (*_, count) in HOSTED.items()}


@pytest.mark.slow
def test_as_files_under_the_settings_that_init_writes(project):
    files = {
        f"hub-{name}{Path(path).suffix}": file for name, (_, path, *file) in HOSTED.items()
    } | ORIGINAL
    benchmarks = {}
    for name, (content, _) in files.items():
        Path(name).write_bytes(content)
        api.init(f"{name}.yaml", name)
        [benchmark] = load_sweep(Path(f"{name}.yaml")).benchmarks
        benchmarks[name] = benchmark.model_dump(
            mode="json", exclude_defaults=True, exclude={"sample"}
        )
    assert scores(project, benchmarks) == {
        name: (count, count) for name, (_, count) in files.items()
    }


@pytest.mark.parametrize("name", HOSTED)
def test_a_copy_is_read_like_the_original_and_credited(tmp_path, hub, ingest, name):
    _, path, content, _ = HOSTED[name]
    copy = ingest(content, Path(path).name, dataset={"like": name.upper().replace("-", "_")})
    columns = ("text", "truth", "answer_type", "task", "aliases")
    assert rows(copy, *columns) == rows(
        read(tmp_path, Benchmark(protocol="any", dataset=name)), *columns
    )
    assert copy.notes[-1] == f"Data: {PUBLISHED[name].credit}."


def test_the_users_settings_win_over_the_published_ones(ingest):
    found = ingest(
        lookalikes.MMLU,
        dataset={"like": "mmlu", "columns": {"task": "subject"}, "tasks": ["subject_1"]},
    )
    assert [key for _, key in rows(found)] == ["A", "C", "A"]
    with pytest.raises(BadInput, match="names none of the options"):
        ingest(
            lookalikes.MMLU, dataset={"like": "mmlu", "key_form": "from_1", "skip_bad_rows": False}
        )


def test_the_right_option_of_truthfulqa_is_not_always_first(ingest):
    assert (
        len({key for _, key in rows(ingest(lookalikes.TRUTHFULQA, dataset={"like": "truthfulqa"}))})
        > 1
    )


def test_a_name_may_be_spelled_freely_and_a_folder_of_that_name_wins(project):
    def source(written):
        project.sweep({"protocol": "certainty", "dataset": written})
        return load_sweep(Path("sweep.yaml")).benchmarks[0].dataset.source

    assert (source("MMLU_Pro"), source("MATH500")) == ("mmlu-pro", "math-500")
    Path("arc").mkdir()
    assert source("arc") == str(project.folder / "arc")
    for name in ("starter", "generated", "feverous", "livebench"):
        assert source(name) == name
        Path(name).mkdir()
        assert source(name) == str(project.folder / name)


@pytest.mark.parametrize(
    "records",
    [
        [row | {"answerKey": ""} for row in lookalikes.ARC],
        [lookalikes.nested(row | {"answerKey": None}) for row in lookalikes.ARC],
        lookalikes.quiz(lambda n, q, o, k: {"question": q, **dict(zip("ABCD", o, strict=True))}),
        [row | {"answer": -1} for row in lookalikes.MMLU],
        [row | {"answer": -1} for row in lookalikes.BOOLQ],
        [row | {"answer": None, "title": "A page"} for row in lookalikes.BOOLQ],
        [row | {"answer": lookalikes.answers(["<unk>"])} for row in lookalikes.TRIVIAQA],
    ],
)
def test_a_split_whose_keys_are_withheld_is_refused(tmp_path, records):
    (tmp_path / "test.jsonl").write_bytes(lookalikes.jsonl(records))
    with pytest.raises(
        BadInput, match=r"but no answers|is a placeholder|names none of the options"
    ):
        guessed(tmp_path, tmp_path / "test.jsonl")
