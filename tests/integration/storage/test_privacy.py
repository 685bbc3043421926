"""What we create is private and ignored by git, and what a user made is left as it is."""

import os
import stat
import subprocess
from pathlib import Path
from zipfile import ZipFile

import habits
import pytest
from project import opened_by_other_tools

from unswayed import api
from unswayed.storage import Journal, Lake, locked, make_folder_in_home

RUN = "test-0123456789ab"
SPAN = "0000000000000000_ffffffffffffffff"
METRICS = f"metrics/run={RUN}/metrics.parquet"
RELEASED = sorted((Path(__file__).parents[2] / "lakes").glob("*.zip"))


@pytest.fixture(autouse=True, params=[0o022])
def umask(request):
    before = os.umask(request.param)
    yield
    assert os.umask(before) == request.param


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def open_to_others(*paths):
    return [path for path in paths if mode(path) & 0o077]


def staged_by_git(folder):
    subprocess.run(["git", "add", "-A"], cwd=folder, check=True)
    return subprocess.check_output(["git", "ls-files"], cwd=folder, text=True).splitlines()


@pytest.fixture
def repository(tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    return tmp_path


def write_in_every_way(folder):
    lake = Lake.open(folder, create=True)
    staged = f"runs/{RUN}/staged/{'0' * 32}"
    with locked(lake, RUN):
        lake.put(staged, b"rows")
        lake.move(staged, METRICS)
        journal = Journal(lake, f"journal/series=m-{'0' * 16}/{SPAN}_{RUN}")
        journal.append({"reply": "Yes."})
        journal.close()


@pytest.mark.parametrize("umask", [0o022, 0o002, 0], indirect=True)
def test_a_new_lake_is_private_and_ignored_whatever_the_umask(repository):
    lake = repository / "results" / "lake"
    write_in_every_way(lake)
    assert open_to_others(lake, *lake.rglob("*")) == []
    assert staged_by_git(repository) == []


@pytest.mark.parametrize("name", [".", "team [a]/project"])
def test_a_project_folder_keeps_its_modes_and_its_place_in_git(repository, name):
    folder = repository / name
    mine = [
        folder / path
        for path in (".gitignore", "tmp/thesis.docx", "metrics/mine.parquet", f"runs/{RUN}/a.md")
    ]
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine\n")
    modes = {path: mode(path) for path in (folder, *mine, folder / "tmp", folder / "metrics")}
    write_in_every_way(folder)
    excluded = (repository / ".git/info/exclude").read_text()
    write_in_every_way(folder)

    assert {path: mode(path) for path in modes} == modes
    assert (folder / ".gitignore").read_text() == "mine\n"
    assert {repository / path for path in staged_by_git(repository)} == set(mine)
    assert open_to_others(folder / "format.json", folder / METRICS, folder / "journal") == []
    assert (repository / ".git/info/exclude").read_text() == excluded


def test_an_empty_working_folder_is_the_users(repository, monkeypatch):
    (repository / "new").mkdir()
    monkeypatch.chdir(repository / "new")
    write_in_every_way(".")
    Path("sweep.yaml").write_text("name: mine")
    assert staged_by_git(repository) == ["new/sweep.yaml"]


@pytest.mark.parametrize(
    ("shared", "folder_mode", "file_mode"),
    [(0o2770, 0o2770, 0o660), (0o770, 0o2770, 0o660), (0o2755, 0o2750, 0o640)],
)
def test_a_folder_that_a_team_shares_stays_open_to_the_team_alone(
    tmp_path, shared, folder_mode, file_mode
):
    tmp_path.chmod(shared)
    write_in_every_way(tmp_path)
    assert mode(tmp_path) == shared
    assert {mode(path) for path in tmp_path.rglob("*") if path.is_dir()} == {folder_mode}
    assert {mode(path) for path in tmp_path.rglob("*") if path.is_file()} == {file_mode}


def test_a_new_lake_inside_a_shared_folder_is_private(tmp_path):
    tmp_path.chmod(0o2775)
    write_in_every_way(tmp_path / "lake")
    assert open_to_others(*tmp_path.rglob("*")) == []


@pytest.mark.parametrize("archive", RELEASED, ids=lambda archive: archive.stem)
def test_an_earlier_releases_lake_is_closed_when_it_is_next_written_to(repository, archive):
    ZipFile(archive).extractall(repository)
    lake = repository / "lake"
    Lake.open(lake)
    assert mode(lake) == 0o755
    Lake.open(lake, create=True)
    assert open_to_others(lake, *filter(Path.is_file, lake.rglob("*"))) == []
    assert [path for path in staged_by_git(repository) if path.startswith("lake/")] == []


def test_of_an_earlier_lake_in_a_project_folder_only_our_files_are_closed(repository):
    ZipFile(RELEASED[0]).extractall(repository)
    lake = repository / "lake"
    notes = lake / "reports" / "notes.md"
    notes.write_text("Mine.")
    Lake.open(lake, create=True)
    assert open_to_others(lake, *filter(Path.is_file, lake.rglob("*"))) == [lake, notes]
    assert [path for path in staged_by_git(repository) if path.startswith("lake/")] == [
        "lake/reports/notes.md"
    ]


@pytest.mark.parametrize("is_from_an_earlier_release", [False, True])
def test_our_home_is_private_and_ignored(repository, monkeypatch, is_from_an_earlier_release):
    home = repository / "home"
    monkeypatch.setenv("UNSWAYED_HOME", str(home))
    if is_from_an_earlier_release:
        (home / "downloads" / ("0" * 24)).mkdir(parents=True)
    (make_folder_in_home(home / "prefect") / "password").write_text("secret")
    assert open_to_others(home, *home.iterdir()) == []
    assert staged_by_git(repository) == []


def test_a_home_that_is_the_users_folder_keeps_its_modes_and_its_place_in_git(
    repository, monkeypatch
):
    home = repository / "home"
    monkeypatch.setenv("UNSWAYED_HOME", str(home))
    (home / "downloads").mkdir(parents=True)
    (home / "downloads" / "paper.pdf").write_text("Mine.")
    make_folder_in_home(home / "downloads")
    (make_folder_in_home(home / "prefect") / "password").write_text("secret")
    assert open_to_others(home, home / "downloads", home / "prefect") == [home, home / "downloads"]
    assert staged_by_git(repository) == ["home/downloads/paper.pdf"]


@pytest.mark.slow
def test_a_whole_run_and_its_exports_are_private_and_every_file_has_a_name_of_ours(
    project, repository
):
    project.provider.habit = habits.ordinary
    project.sweep(
        project.certainty(4),
        min_coverage=0.5,
        gate={"limits": {"cave_rate": 0.99}, "inconclusive": "pass"},
    )
    project.run(report=True)
    run = api.open_run()
    run.set_label(run.parsed["reply_id"][0], "right")
    project.run(report=True)
    run.export("copy")
    run.data_docs("pages")

    for folder in (project.lake, repository / "copy", repository / "pages"):
        assert open_to_others(folder, *folder.rglob("*")) == []
    lake = Lake.open(project.lake)
    assert [path for path in lake.list("") if not lake.is_ours(path)] == []
    assert [
        path for path in staged_by_git(repository) if path.startswith(("lake/", "copy/", "pages/"))
    ] == []
    assert opened_by_other_tools(project.lake)["items"] == 4

    run.data_docs("pages")
    (repository / "pages" / "index.html").write_text("Mine.")
    with pytest.raises(api.BadInput):
        run.data_docs("pages")
    assert (repository / "pages" / "index.html").read_text() == "Mine."
