"""A lake on a loopback S3 server: its credentials, its locks and its upkeep."""

import json
import os
import sys
import threading
import time
import urllib.error
import urllib.request
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import boto3
import habits
import pytest
from botocore.awsrequest import AWSResponse
from botocore.config import Config
from kills import is_cut_short
from nights import epoch, fabricate
from project import holding
from services import free_port, listening, running, until
from tickets import NAME, WORD, tickets

from unswayed import api
from unswayed.storage import Busy, Lake, lock, locked
from unswayed.storage.s3 import BucketAddress, locate_bucket

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def s3_server(tmp_path_factory):
    """One server for all these tests, since it is slow to start."""
    pytest.importorskip("moto")
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with running(command, tmp_path_factory.mktemp("moto") / "server.log"):
        until(lambda: listening(port), "the S3 server")
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The address of a lake in a new bucket."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server)
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    name = f"lake-{uuid.uuid4().hex}"
    urllib.request.urlopen(urllib.request.Request(f"{s3_server}/{name}", method="PUT")).close()
    return f"s3://{name}/team"


@contextmanager
def relay(status_for=lambda request, status: status, region=None):
    """Stands before the S3 server. Yields its address, and the headers of each request."""
    upstream = os.environ["AWS_ENDPOINT_URL"]
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            seen.append(self.headers)
            body = self.rfile.read(int(self.headers["Content-Length"] or 0)) or None
            headers = {**self.headers, "Content-Type": "application/octet-stream"}
            try:
                reply = urllib.request.urlopen(
                    urllib.request.Request(upstream + self.path, body, headers, method=self.command)
                )
            except urllib.error.HTTPError as error:
                reply = error
            self.send_response(status_for(self, reply.status))
            if region:
                self.send_header("x-amz-bucket-region", region)
            for name, value in reply.headers.items():
                if name.lower() != "x-amz-bucket-region":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.read())

        do_GET = do_PUT = do_HEAD = do_POST = do_DELETE = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def test_a_profile_gives_the_credentials_the_region_and_the_endpoint(bucket, tmp_path, monkeypatch):
    login = {
        "Version": 1,
        "AccessKeyId": "FROMPROCESS",
        "SecretAccessKey": "s",
        "SessionToken": "t",
    }
    (tmp_path / "login.py").write_text(f"print({json.dumps(login)!r})")
    (tmp_path / "credentials").write_text(
        "[team]\naws_access_key_id = FROMFILE\naws_secret_access_key = s\n"
    )
    with relay() as (address, seen):
        where = f"region = eu-west-3\nendpoint_url = {address}\n"
        (tmp_path / "config").write_text(
            f"[profile team]\n{where}"
            f"[profile tool]\n{where}credential_process = {sys.executable} {tmp_path}/login.py\n"
            f"[profile sso]\n{where}sso_start_url = {address}/start\nsso_region = eu-west-3\n"
            "sso_account_id = 1\nsso_role_name = r\n"
            f"[profile bare]\n{where}"
        )
        for name in [
            name for name in os.environ if name.startswith("AWS_") and "METADATA" not in name
        ]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
        for profile, key in (("team", "FROMFILE"), ("tool", "FROMPROCESS")):
            monkeypatch.setenv("AWS_PROFILE", profile)
            assert Lake.open(f"{bucket}/{profile}", create=True).list("") == ["format.json"]
            assert f"Credential={key}/" in seen[-1]["Authorization"]
            assert "/eu-west-3/" in seen[-1]["Authorization"]
        for profile, cause in (("sso", "SSO"), ("bare", "none were found"), ("typo", "typo")):
            monkeypatch.setenv("AWS_PROFILE", profile)
            with pytest.raises(api.BadInput, match=f"needs AWS credentials: .*{cause}"):
                api.runs(f"{bucket}/{profile}")


def test_a_bucket_in_another_region_than_the_profiles_is_followed(bucket, monkeypatch):
    def status_for(request, status):
        return status if "/eu-north-1/" in request.headers["Authorization"] else 301

    with relay(status_for, region="eu-north-1") as (address, _):
        monkeypatch.setenv("AWS_ENDPOINT_URL", address)
        assert Lake.open(bucket, create=True).list("") == ["format.json"]


PRIVATE_LINK = "https://bucket.vpce-0a1-b2.s3.us-east-2.vpce.amazonaws.com"


@pytest.mark.parametrize(
    ("settings", "url"),
    [
        ({}, "https://team.s3.us-east-2.amazonaws.com"),
        ({"region_name": "eu-west-3"}, "https://team.s3.us-east-2.amazonaws.com"),
        (
            {"config": Config(use_fips_endpoint=True)},
            "https://team.s3-fips.us-east-2.amazonaws.com",
        ),
        (
            {"config": Config(use_dualstack_endpoint=True)},
            "https://team.s3.dualstack.us-east-2.amazonaws.com",
        ),
        ({"endpoint_url": PRIVATE_LINK}, f"{PRIVATE_LINK}/team"),
    ],
)
@pytest.mark.parametrize("status", [200, 403])
def test_a_bucket_is_reached_at_the_endpoint_that_boto3_would_use(settings, url, status):
    def answer_without_sending(request, **_):
        is_right_region = "/us-east-2/" in str(request.headers["Authorization"])
        headers = {"x-amz-bucket-region": "us-east-2"}
        return AWSResponse(
            request.url, status if is_right_region else 301, headers, SimpleNamespace(stream=list)
        )

    session = boto3.Session("testing", "testing", region_name="us-east-2")
    client = session.client("s3", **settings)
    client.meta.events.register("before-send.s3", answer_without_sending)
    assert locate_bucket(client, "team") == BucketAddress(url=url, region="us-east-2")


@pytest.mark.parametrize("variable", ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"])
@pytest.mark.parametrize("is_public", [False, True])
def test_files_land_in_the_bucket_whichever_variable_names_the_endpoint(
    bucket, monkeypatch, variable, is_public
):
    address = os.environ["AWS_ENDPOINT_URL"]
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv(variable, address)
    monkeypatch.setenv("AWS_SKIP_SIGNATURE", str(is_public))
    Lake.open(bucket, create=True)
    listed = boto3.client("s3", endpoint_url=address).list_objects_v2(Bucket=bucket.split("/")[2])
    assert [entry["Key"] for entry in listed["Contents"]] == ["team/format.json"]


def test_a_lock_is_kept_when_a_write_is_applied_but_answered_with_an_error(bucket, monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.1)
    monkeypatch.setattr(lock, "DEAD_AFTER_SECONDS", 3)
    faults = iter([500, 200, 500])  # the write that takes the lock, and a heartbeat

    def status_for(request, status):
        return (
            next(faults, 200)
            if (request.command, status) == ("PUT", 200) and "locks" in request.path
            else status
        )

    with relay(status_for) as (address, _):
        monkeypatch.setenv("AWS_ENDPOINT_URL", address)
        lake = Lake.open(bucket, create=True)
        stop = threading.Event()
        with locked(lake, "run", wait=False):
            time.sleep(1)
            threading.Timer(6, stop.set).start()
            with pytest.raises(Busy), locked(lake, "run", stop=stop):
                pass
        assert lake.list("locks") == []
        assert list(faults) == []


@pytest.mark.parametrize("wait", [True, False])
def test_the_lock_of_a_dead_process_is_taken_over(bucket, monkeypatch, wait):
    monkeypatch.setattr(lock, "DEAD_AFTER_SECONDS", 0.4)
    lake = Lake.open(bucket, create=True)
    lake.put("locks/upkeep", b"a holder that no longer renews it")
    with locked(lake, "upkeep", wait=wait):
        assert lake.find("locks/upkeep") != b"a holder that no longer renews it"
    assert lake.list("locks") == []


def test_the_lock_of_a_live_process_is_not_taken_over(bucket, monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.1)
    lake = Lake.open(bucket, create=True)
    with locked(lake, "upkeep"):
        assert lock.is_locked(lake, "upkeep")
    assert not lock.is_locked(lake, "upkeep")


def test_prune_erase_and_compact_finish_after_being_cut_short(project, bucket, monkeypatch):
    monkeypatch.setenv("UNSWAYED_HOME", str(project.folder / "home"))
    project.provider.habit = habits.ordinary
    project.sweep(tickets(project, 3), shard_size=2)
    fabricate(project, 2, lake=bucket)
    for nth, upkeep in (
        (3, lambda: api.prune(bucket, keep=1, unused_replies=True)),
        (3, lambda: api.erase(NAME, bucket)),
        (1, lambda: api.compact(bucket)),
    ):
        assert is_cut_short(nth, upkeep())
        upkeep().apply()
    assert [found.is_recomputed for found in api.verify_all(bucket)] == [True]
    assert holding(bucket, WORD) == []
    again = project.run("--epoch", epoch(1), "--from", "ingest", "--lake", bucket)
    assert again.json["calls_made"] == 0
