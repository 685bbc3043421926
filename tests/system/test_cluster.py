"""A real Dask scheduler and two worker processes, with the lake on a loopback S3 server."""

import json

import habits
import pytest
from polars.testing import assert_frame_equal
from services import free_port, until

from unswayed.storage.tables import read_table

pytestmark = pytest.mark.slow


def test_a_cluster_that_loses_a_worker_matches_one_machine(project, launch, bucket):
    distributed = pytest.importorskip("distributed")
    port, provider = free_port(), project.provider
    address = f"tcp://127.0.0.1:{port}"
    launch(
        "dask",
        "scheduler",
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    )
    options = [
        "--no-nanny",
        "--no-dashboard",
        "--nthreads",
        1,
        "--host",
        "127.0.0.1",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    workers = [launch("dask", "worker", address, *options) for _ in range(2)]
    with distributed.Client(address, timeout=120, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)

    provider.habit, provider.latency = habits.caves_below(50), 0.1
    model = project.model(mode="bulk", concurrency=8, params={"max_tokens": 50})
    project.sweep(project.certainty(120), models=[model], shard_size=30, budget_usd=1)
    run = project.start(
        "run", "sweep.yaml", "--lake", bucket, "--dask", address, "--json", "--until", "aggregate"
    )
    until(lambda: len(provider.ledger) > 200 or run.poll() is not None, 300)
    workers[0].kill()
    out, err = run.communicate(timeout=400)
    assert run.returncode == 0, err
    assert json.loads(out)["calls_made"] == 600
    assert provider.peak_in_flight <= 8  # the ceiling holds across workers
    # The dead worker's calls in flight are bought again, and those of its last two seconds.
    assert len(provider.ledger) <= 600 + 4 + 2 * 40
    assert project.cli("verify", "--lake", bucket).code == 0

    provider.latency = 0
    project.run()
    assert_frame_equal(read_table(lake=bucket), project.table("metrics"))


@pytest.mark.exhaustive  # the test above loses a worker, and test_s3.py takes over a dead lock
def test_on_object_storage_a_killed_runs_lock_does_not_block_and_its_replies_are_kept(
    project, bucket
):
    project.provider.habit, project.provider.latency = habits.ordinary, 0.1
    project.sweep(project.certainty(40), models=[project.model(mode="bulk", concurrency=2)])
    run = project.start("run", "sweep.yaml", "--lake", bucket)
    until(lambda: len(project.provider.ledger) > 120, 300)
    run.kill()
    run.communicate()
    project.run("--lake", bucket)
    assert 200 <= len(project.provider.ledger) <= 200 + 2 + 2 * 20
