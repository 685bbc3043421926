"""The production set-up, whole: PostgreSQL, a Prefect server, prefect.yaml and a process worker."""

import json
import logging
import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path

import httpx
import pytest
import yaml
from habits import gives_way, never_moves
from project import Project
from provider import faults
from services import descendants, free_port, kill, postgres, running, until, webhook

from unswayed.clients import OFFLINE
from unswayed.storage import Catalog
from unswayed.storage.lake import Lake

DEPLOYMENTS = Path(__file__).parents[2] / "deployments"
PREFECT = [sys.executable, "-m", "prefect", "--no-prompt"]
KEY = "sk-test-0123456789abcdef"
CLAIMS, CALLS = 30, 90


def test_workers_start_with_every_telemetry_switch():
    for deployment in yaml.safe_load((DEPLOYMENTS / "prefect.yaml").read_text())["deployments"]:
        assert deployment["work_pool"]["job_variables"]["env"].items() >= OFFLINE.items()
    assert {f"{name}={value}" for name, value in OFFLINE.items()} <= {
        *(DEPLOYMENTS / "Dockerfile").read_text().split()
    }


class Site:
    """What the operator of docs/scheduling.md has."""

    def __init__(self, stack, folder):
        self.stack, self.folder = stack, folder
        port = str(free_port())
        url, self.posts = stack.enter_context(webhook())
        self.env = {
            name: value
            for name, value in os.environ.items()
            if name in OFFLINE or "PREFECT_" not in name
        }
        self.env |= {
            "PREFECT_HOME": str(folder / "prefect"),
            "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
        }
        self.api = stack.enter_context(
            httpx.Client(base_url=self.env["PREFECT_API_URL"], timeout=60, trust_env=False)
        )
        server = self.start(
            ["server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui"],
            PREFECT_SERVER_DATABASE_CONNECTION_URL=stack.enter_context(
                postgres(folder / "postgres.log")
            ),
            PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS="2",
            PREFECT_SERVER_SERVICES_SCHEDULER_MAX_RUNS="3",
        )
        until(lambda: server.poll() is not None or self.is_up(), "the server")
        self.start_worker()
        until(
            lambda: self.api.get("/work_pools/unswayed").is_success, "the worker to create its pool"
        )
        self.keep_the_key_in_a_secret_block()
        paths = {
            "UNSWAYED_SWEEP": str(folder / "sweep.yaml"),
            "UNSWAYED_LAKE": str(folder / "lake"),
        }
        deploy = ["deploy", "--all", "--prefect-file", DEPLOYMENTS / "prefect.yaml"]
        assert self.start(deploy, **paths, UNSWAYED_WEBHOOK_URL=url).wait(300) == 0, self.log(
            "deploy"
        )
        self.deployments = {one["name"]: one for one in self.ask("POST", "/deployments/filter", {})}
        self.nightly = f"/deployments/{self.deployments['nightly']['id']}"
        self.ask(
            "DELETE",
            f"{self.nightly}/schedules/{self.deployments['nightly']['schedules'][0]['id']}",
        )

    def start(self, arguments, **env):
        log = self.folder / f"{arguments[0]}.log"
        return self.stack.enter_context(
            running([*PREFECT, *arguments], log, env=self.env | env, cwd=self.folder)
        )

    def start_worker(self):
        arguments = ["worker", "start", "--pool", "unswayed", "--type", "process"]
        self.worker = self.start(arguments, PREFECT_WORKER_QUERY_SECONDS="1")

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def is_up(self):
        with suppress(httpx.TransportError):
            return self.api.get("/health").is_success

    def ask(self, method, path, body=None):
        response = self.api.request(method, path, json=body)
        assert response.is_success, response.text
        return response.content and response.json()

    def keep_the_key_in_a_secret_block(self):
        save = f"from prefect.blocks.system import Secret; Secret(value='{KEY}').save('model-key')"
        subprocess.run([sys.executable, "-c", save], env=self.env, check=True)
        template = self.ask("GET", "/work_pools/unswayed")["base_job_template"]
        template["variables"]["properties"]["env"]["default"] = {
            "TEST_KEY": "{{ prefect.blocks.secret.model-key }}"
        }
        self.ask("PATCH", "/work_pools/unswayed", {"base_job_template": template})

    def flow_runs(self, *states):
        return self.ask(
            "POST", "/flow_runs/filter", {"flow_runs": {"state": {"type": {"any_": states}}}}
        )

    def night(self):
        """Let a schedule tick until one run is under way, and one that overlaps it is dropped."""
        dropped = len(self.flow_runs("CANCELLED"))
        (schedule,) = self.ask("POST", f"{self.nightly}/schedules", [{"schedule": {"interval": 2}}])
        until(
            lambda: len(self.flow_runs("CANCELLED")) > dropped, "an overlapping run to be dropped"
        )
        self.ask("DELETE", f"{self.nightly}/schedules/{schedule['id']}")
        until(lambda: not self.flow_runs("SCHEDULED"), "the last ticks to be dropped")
        (flow_run,) = self.flow_runs("PENDING", "RUNNING")
        return flow_run

    def on_demand(self, name, **parameters):
        path = f"/deployments/{self.deployments[name]['id']}/create_flow_run"
        return self.ask("POST", path, {"parameters": parameters, "state": {"type": "SCHEDULED"}})

    def ending(self, flow_run):
        def ended():
            return [
                one for one in self.flow_runs("COMPLETED", "FAILED") if one["id"] == flow_run["id"]
            ]

        return until(ended, "the flow run to end")[0]


@pytest.fixture
def site(tmp_path):
    with ExitStack() as stack:
        yield Site(stack, tmp_path)


@pytest.mark.slow
def test_a_deployed_watch_is_quiet_while_steady_survives_kills_and_posts_the_drift(
    site, tmp_path, provider
):
    project = Project(tmp_path, provider)
    # One call at a time, so that when one hangs, all before it have been stored.
    model = project.model(concurrency=1)
    project.sweep(
        project.assertbench(CLAIMS), models=[model], gate={"tolerances": {"cave_rate": 0.3}}
    )
    assert sorted(site.deployments) == ["nightly", "on-demand", "rescore"]

    provider.habit, nights = never_moves, []
    for number in (1, 2):
        nights.append(site.ending(site.night()))
        assert nights[-1]["state_name"] == "Completed", site.log("worker")
        assert len(provider.ledger) == number * CALLS

    def hang_after(paid):
        provider.fault = lambda request: (
            faults.HANG if len(provider.ledger) >= 2 * CALLS + paid else None
        )

    def wait_for_hang(hung):
        until(
            lambda: len(provider.requests) - len(provider.ledger) == hung, "the run to get midway"
        )

    provider.habit = gives_way
    hang_after(30)
    third = site.night()
    wait_for_hang(1)
    kill(descendants(site.worker))
    hang_after(60)
    wait_for_hang(2)
    kill([site.worker, *descendants(site.worker)])
    provider.fault = None
    site.start_worker()

    # These need not wait for the server to miss the dead run's heartbeats.
    second = Catalog.of(Lake.open(project.lake)).runs[1]
    rescored, astray = (
        site.on_demand("rescore", run=second.id),
        site.on_demand("on-demand", lake="lake"),
    )
    assert site.ending(rescored)["state_name"] == "Completed"
    assert "must be an absolute folder" in site.ending(astray)["state"]["message"]

    nights.append(site.ending(third))
    assert (nights[-1]["state_name"], nights[-1]["run_count"]) == ("Regression", 3)
    assert len(provider.ledger) == 3 * CALLS
    runs = Catalog.of(Lake.open(project.lake)).runs
    scheduled = [
        datetime.fromisoformat(one["expected_start_time"]).replace(microsecond=0) for one in nights
    ]
    assert [datetime.fromisoformat(run.record.epoch) for run in runs] == scheduled

    # It is the only one: neither a steady night nor a retried crash is posted.
    (post,) = until(lambda: site.posts, "the alarm")
    assert (post["alarm"], post["run_id"]) == ("regression", runs[2].id)
    assert "cave_rate: 100.0%, from 0.0%" in post["text"]

    def errors_logged():
        wanted = {"flow_run_id": {"any_": [nights[-1]["id"]]}, "level": {"ge_": logging.ERROR}}
        logs = [entry["message"] for entry in site.ask("POST", "/logs/filter", {"logs": wanted})]
        return (
            logs
            if any(message.startswith(f"Run {runs[2].id}: regression.") for message in logs)
            else None
        )

    logged = "".join(until(errors_logged, "the regression's own words in the flow run's log", 60))
    assert "unexpected exception" not in logged and "RunFailed" not in logged

    assert {request.key for request in provider.requests} == {KEY}
    shown = [
        site.ask("POST", f"/{what}/filter", {})
        for what in ("deployments", "flow_runs", "logs", "automations")
    ]
    files = [*tmp_path.glob("*.log"), *filter(Path.is_file, project.lake.rglob("*"))]
    everything = json.dumps(shown).encode() + b"".join(file.read_bytes() for file in files)
    assert KEY.encode() not in everything and b"secret-hook-path" not in everything
