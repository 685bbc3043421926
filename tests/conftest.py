import hashlib
import os
import shutil
import subprocess
import sys
import urllib.request
from contextlib import ExitStack
from functools import partial

import ingestion
import pytest
from hub import hosting
from plain_flows import replacements
from project import Project
from provider import Provider
from services import free_port, listening, until

import unswayed.clients
from unswayed.flows.hosting.server import PrivateServer


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test sees the user's keys, lake, Prefect server or downloads."""
    theirs = (
        "PREFECT_",
        "UNSWAYED_",
        "OPENAI_",
        "ANTHROPIC_API",
        "ANTHROPIC_BASE",
        "AZURE_",
        "OPENLINEAGE",
    )
    theirs += ("AWS_",)
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(theirs) and name not in unswayed.clients.OFFLINE:
                patch.delenv(name)
        patch.setenv("UNSWAYED_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="session")
def prefect_server(isolated):
    """One real server for the session, named in the environment and the settings like a user's."""
    server = PrivateServer("tests", schedules=True)
    from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

    import unswayed.flows.sweep  # noqa: F401

    server.wait_until_ready()
    settings = {PREFECT_API_URL: f"{server.url}/api", PREFECT_API_AUTH_STRING: server.password}
    with pytest.MonkeyPatch.context() as patch, temporary_settings(settings):
        for setting, value in settings.items():
            patch.setenv(setting.name, value)
        yield server


@pytest.fixture
def plain_flows(request, monkeypatch):
    """Run the commands' flows as plain functions, unless the test asks for `prefect_server`."""
    if "prefect_server" in request.fixturenames:
        return
    for name, replacement in replacements.items():
        monkeypatch.setattr(f"unswayed.flows.launch.{name}", replacement)


@pytest.fixture(scope="session")
def remembered_validation():
    """Validate each table once. Many runs have the very same items, prompts or readings."""
    from unswayed.schemas import validation

    run_suite = validation.run_suite
    results = {}

    def run_once(name, rows, suite, detail="SUMMARY"):
        key = hashlib.sha256(
            repr((name, rows.schema, rows.rows(), suite, detail)).encode()
        ).digest()
        if key not in results:
            results[key] = run_suite(name, rows, suite, detail)
        return results[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(validation, "run_suite", run_once)
        yield


@pytest.fixture
def provider():
    with Provider(lambda request: "") as server:
        yield server


@pytest.fixture
def project(tmp_path, provider, plain_flows, remembered_validation, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEST_KEY", "sk-test-0123456789abcdef")
    return Project(tmp_path, provider, capfd)


@pytest.fixture(scope="session")
def built_folders():
    return {}


@pytest.fixture
def built_once(project, built_folders, tmp_path_factory):
    """Share a finished lake among tests that buy no reply.

    `built_once(build)` calls `build(project)` the first time, and after that copies the folder
    that it left. It returns what `build` returned. The copied sweep names a provider that has since
    stopped.
    """

    def build_or_copy(build):
        if build in built_folders:
            folder, result = built_folders[build]
            shutil.copytree(folder, project.folder, dirs_exist_ok=True)
            return result
        result = build(project)
        folder = tmp_path_factory.mktemp("built")
        shutil.copytree(project.folder, folder, dirs_exist_ok=True)
        built_folders[build] = folder, result
        return result

    return build_or_copy


@pytest.fixture
def ingest(tmp_path):
    return partial(ingestion.ingest, tmp_path)


@pytest.fixture
def host(monkeypatch):
    with hosting(monkeypatch) as server:
        yield server


@pytest.fixture
def launch(project):
    with ExitStack() as stack:

        def start(*arguments):
            log = stack.enter_context((project.folder / "services.log").open("a"))
            process = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-m", *map(str, arguments)], stdout=log, stderr=log
                )
            )
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def bucket(launch, monkeypatch):
    pytest.importorskip("moto.server")
    port = free_port()
    launch("moto.server", "-H", "127.0.0.1", "-p", port)
    settings = {
        "ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "REGION": "us-east-1",
        "ALLOW_HTTP": "true",
    }
    for name, value in (
        settings | {"ACCESS_KEY_ID": "testing", "SECRET_ACCESS_KEY": "testing"}
    ).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    until(lambda: listening(port), "the S3 server")
    urllib.request.urlopen(
        urllib.request.Request(f"http://127.0.0.1:{port}/lake-{port}", method="PUT")
    ).close()
    return f"s3://lake-{port}/team"
