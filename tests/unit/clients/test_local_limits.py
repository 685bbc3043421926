"""A local model keeps to the memory and the cores that its container, job or service is allowed."""

import os
from types import SimpleNamespace

import pytest

from unswayed.clients.local import limits

GB = 10**9
JOB = "system.slice/slurmstepd.scope/job_7"


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """Lays out control groups on a machine with 64 cores and 500 GB, most of it free."""
    monkeypatch.setattr(limits, "MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(limits, "MOUNT", tmp_path)
    monkeypatch.setattr(
        limits.psutil, "virtual_memory", lambda: SimpleNamespace(total=500 * GB, available=400 * GB)
    )
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    for variable in ("SLURM_MEM_PER_NODE", "SLURM_CPUS_PER_TASK"):
        monkeypatch.delenv(variable, raising=False)

    def lay_out(memberships, files):
        (tmp_path / "memberships").write_text(memberships)
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return lay_out


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        ("0::/", {"memory.max": 8 * GB}, 8),
        ("0::/", {"memory.max": "max"}, 500),
        (f"0::/{JOB}/step_0", {f"{JOB}/memory.max": 6 * GB, f"{JOB}/step_0/memory.max": "max"}, 6),
        ("0::/my.service", {"my.service/memory.max": 9 * GB, "my.service/memory.high": 5 * GB}, 5),
        ("4:memory:/slurm/job_7\n0::/", {"memory/slurm/job_7/memory.limit_in_bytes": 4 * GB}, 4),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 3 * GB}, 3),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, 500),
        ("", {}, 500),
    ],
)
def test_the_lowest_memory_limit_above_the_process_applies(groups, memberships, files, expected):
    groups(memberships, files)
    assert limits.total_memory() == expected * GB


@pytest.mark.parametrize(("cached_files", "is_short"), [(0, True), (3 * GB, False)])
def test_memory_is_short_where_the_group_is_full_though_the_host_is_not(
    groups, cached_files, is_short
):
    files = {
        "memory.max": 10 * GB,
        "memory.current": 9 * GB,
        "memory.stat": f"anon 1\ninactive_file {cached_files}",
    }
    groups("0::/", files)
    assert limits.is_memory_short() == is_short


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/user.slice/my.service", {"user.slice/cpu.max": "400000 100000"}, 4),
        (
            "2:cpu,cpuacct:/job",
            {"cpu/job/cpu.cfs_quota_us": 300000, "cpu/job/cpu.cfs_period_us": 100000},
            3,
        ),
        (
            "2:cpu,cpuacct:/job",
            {"cpu/job/cpu.cfs_quota_us": -1, "cpu/job/cpu.cfs_period_us": 100000},
            64,
        ),
    ],
)
def test_a_quota_limits_the_cores(groups, memberships, files, expected):
    groups(memberships, files)
    assert limits.cores() == expected


def test_slurms_variables_apply_without_control_groups(groups, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "4096")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert limits.total_memory() == 4 * 2**30
    assert limits.cores() == 3
