"""Prefect as its users know it: whose server, what its UI shows, and what is retried."""

import json
import os
import signal
from pathlib import Path

import habits
import httpx
import pytest
from project import UNSWAYED
from provider import faults
from services import free_port, running, until

from unswayed.schemas.errors import StorageFault
from unswayed.storage.lake import Lake

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def ordinary(provider):
    provider.habit = habits.ordinary


def ask(url, password, what, **query):
    return httpx.post(
        f"{url}/api/{what}/filter", json=query, auth=(*password.split(":"),), trust_env=False
    ).json()


def recorded(project, server, what, count):
    manifest = json.loads(next(project.lake.glob("runs/*/manifests/call.json")).read_text())
    ours = {"id": {"any_": [manifest["prefect_flow_run_id"]]}}

    def ended():
        found = ask(server.url, server.password, what, flow_runs=ours)
        return (
            len([one for one in found if one.get("state_type", "COMPLETED") == "COMPLETED"])
            == count
            and found
        )

    return until(ended, what, 60)


def without_a_server(project):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")
    }
    return environment | {
        "UNSWAYED_HOME": str(project.folder / "home"),
        "PREFECT_HOME": str(project.folder / "prefect"),
    }


def test_the_graph_has_named_tasks_and_an_edge_for_each_dependency(project, prefect_server):
    project.sweep(
        project.assertbench(4), models=[project.model("m{0}", model="openai/m")], shard_size=2
    )
    run_id = project.run().json["run_id"]
    assert recorded(project, prefect_server, "flow_runs", 1)[0]["name"] == run_id
    task_runs = recorded(project, prefect_server, "task_runs", 9)
    names = {one["id"]: one["name"] for one in task_runs}
    graph = {
        one["name"]: {names[edge["id"]] for edge in one["task_inputs"].get("wait_for", [])}
        for one in task_runs
    }
    a, b = (f"shard {item[:8]}" for item in project.table("items")["item_id"].sort()[::2])
    assert graph == {
        "ingest: test": set(),
        **{f"materialize: test, {shard}": {"ingest: test"} for shard in (a, b)},
        "call: test, m{0}": {f"materialize: test, {a}", f"materialize: test, {b}"},
        **{f"call: test, m{{0}}, {shard}": {f"materialize: test, {shard}"} for shard in (a, b)},
        **{
            f"parse: test, m{{0}}, {shard}": {name for name in graph if name.startswith("call")}
            for shard in (a, b)
        },
        "aggregate: test": {f"parse: test, m{{0}}, {a}", f"parse: test, m{{0}}, {b}"},
    }
    artifacts = {
        one["key"]: one["data"] for one in recorded(project, prefect_server, "artifacts", 3)
    }
    assert artifacts[None] == 100
    assert "| 100.0% (3 of 3), 43.9 to 100.0 |" in artifacts["test-headlines"]
    assert "| passed |" in artifacts["test-validation"]


def test_a_shard_is_retried_after_a_passing_storage_fault_and_buys_nothing_again(
    project, prefect_server, monkeypatch
):
    put, faults = Lake.put, ["calls/series"]

    def flaky(lake, path, data):
        if faults and faults[0] in path:
            raise StorageFault(faults.pop())
        put(lake, path, data)

    monkeypatch.setattr(Lake, "put", flaky)
    project.sweep(project.assertbench(2))
    assert (project.run().json["calls_made"], len(project.provider.ledger)) == (6, 6)
    retried = [
        one["name"]
        for one in recorded(project, prefect_server, "task_runs", 6)
        if one["run_count"] > 1
    ]
    assert [name.partition(", shard")[0] for name in retried] == ["call: test, m"]


def test_the_private_server_is_closed_to_other_users_and_to_web_pages(prefect_server):
    url, own = f"{prefect_server.url}/api/flow_runs/filter", prefect_server.url
    for login in (None, ("unswayed", "guess")):
        assert httpx.post(url, json={}, auth=login, trust_env=False).status_code == 401
    for origin, allowed in (("https://elsewhere.example", None), (own, own)):
        answer = httpx.options(
            url,
            headers={"Origin": origin, "Access-Control-Request-Method": "POST"},
            trust_env=False,
        )
        assert answer.headers.get("Access-Control-Allow-Origin") == allowed
    home = prefect_server.home
    files = [home.parent, home.parent / "password", home, home / "prefect.db", *home.iterdir()]
    assert not [file for file in files if file.stat().st_mode & 0o077]


@pytest.mark.parametrize("login", ["unswayed:guess", ""])
def test_a_wrong_password_for_the_users_server_is_bad_input(project, login):
    from prefect.settings import PREFECT_API_AUTH_STRING, temporary_settings

    project.sweep(project.assertbench(1))
    with temporary_settings({PREFECT_API_AUTH_STRING: login}):
        assert "PREFECT_API_AUTH_STRING" in project.run(expect=2).err
    assert project.provider.requests == []


def test_the_server_in_a_users_profile_is_used(project, prefect_server):
    environment = without_a_server(project)
    Path(environment["PREFECT_HOME"]).mkdir()
    profiles = f'active = "team"\n[profiles.team]\nPREFECT_API_URL = "{prefect_server.url}/api"\n'
    profiles += f'PREFECT_API_AUTH_STRING = "{prefect_server.password}"\n'
    Path(environment["PREFECT_HOME"], "profiles.toml").write_text(profiles)
    project.sweep(project.assertbench(1))
    process = project.start("run", "sweep.yaml", "--until", "call", env=environment)
    assert (process.communicate(timeout=300) and process.returncode) == 0
    assert recorded(project, prefect_server, "flow_runs", 1)
    assert not (project.folder / "home" / "prefect").exists()


def test_the_ui_shows_every_task_of_runs_that_had_private_servers_at_once(project):
    environment, port, log = without_a_server(project), free_port(), project.folder / "ui.log"
    project.sweep(project.assertbench(20), shard_size=2)
    both = [
        project.start("run", "sweep.yaml", "--json", "--epoch", epoch, env=environment)
        for epoch in "ab"
    ]
    said = [process.communicate(timeout=400) for process in both]
    assert not [
        err
        for _, err in said
        if "Traceback" in err or "prefect" in err.lower().replace(str(project.folder), "")
    ]
    with running([*UNSWAYED, "ui", "--port", str(port)], log, env=environment) as ui:
        until(lambda: f"http://127.0.0.1:{port}/runs" in log.read_text(), "the address")
        url, password = (
            f"http://127.0.0.1:{port}",
            Path(log.read_text().split("text of ")[1].split()[0]).read_text(),
        )
        page = httpx.get(
            f"{url}/runs", headers={"Accept": "text/html"}, trust_env=False, follow_redirects=True
        )
        assert "<html" in page.text
        assert {one["name"] for one in ask(url, password, "flow_runs")} == {
            json.loads(out)["run_id"] for out, _ in said
        }
        assert [one["state_type"] for one in ask(url, password, "task_runs")] == [
            "COMPLETED"
        ] * 2 * (3 * 10 + 4)
        assert any("Read 20 rows" in one["message"] for one in ask(url, password, "logs"))
        os.killpg(ui.pid, signal.SIGINT)
        assert ui.wait(60) == 0


def test_a_commands_flow_run_can_be_run_again_from_what_prefect_recorded(project, prefect_server):
    from unswayed.flows.sweep import sweep

    project.provider.fault = lambda request: (
        faults.QUOTA if len(project.provider.ledger) >= 2 else None
    )
    project.sweep(project.assertbench(2), models=[project.model(concurrency=1)])
    run_id = project.run(expect=3).json["run_id"]
    [flow_run] = ask(
        prefect_server.url,
        prefect_server.password,
        "flow_runs",
        flow_runs={"name": {"any_": [run_id]}},
    )
    assert flow_run["parameters"]["run"] == run_id

    project.provider.fault = None
    (project.folder / "sweep.yaml").unlink()
    summary = sweep(**flow_run["parameters"])
    assert summary.run_id == run_id
    assert summary.status == "done"
    assert summary.calls_made == 4
    assert len(project.provider.ledger) == 6
