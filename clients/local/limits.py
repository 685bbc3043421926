"""The memory and the cores that this process is allowed, where a container, Slurm or systemd limits them.

Each puts the process in a Linux control group. A limit on that group or on any above it applies.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

MEMBERSHIPS = Path("/proc/self/cgroup")
MOUNT = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class MemoryLimit:
    total: int
    used: int
    """Without the cached files that the kernel would drop first."""


def memory_limits() -> list[MemoryLimit]:
    limits = []
    for group in _groups("memory"):
        # Version 2's names come first. Above `memory.high` a process is slowed to a crawl.
        totals = _numbers(group, "memory.max", "memory.high", "memory.limit_in_bytes")
        if totals:
            used = sum(_numbers(group, "memory.current", "memory.usage_in_bytes"))
            limits.append(
                MemoryLimit(total=min(totals), used=max(0, used - _inactive_files(group)))
            )
    megabytes = _count_in("SLURM_MEM_PER_NODE")  # a cluster may enforce it without control groups
    if megabytes:
        limits.append(MemoryLimit(total=megabytes * 2**20, used=0))
    return limits


def cores() -> int:
    counts = [os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        counts.append(len(os.sched_getaffinity(0)))
    for group in _groups("cpu"):
        # "200000 100000" is two cores. With no quota, only the period is a number.
        found = _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(found) == 2:
            quota, period = found
            counts.append(math.ceil(quota / period))
    for_slurm_task = _count_in("SLURM_CPUS_PER_TASK")
    if for_slurm_task:
        counts.append(for_slurm_task)
    return min(counts)


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's group and of those above it. A container may see only the topmost."""
    for line in _text(MEMBERSHIPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers == "":
            root = MOUNT
        elif controller in controllers.split(","):
            root = MOUNT / controller  # version 1 has a tree for each
        else:
            continue
        group = PurePosixPath(path.lstrip("/"))
        for level in (group, *group.parents):
            yield root / level


def _numbers(group: Path, *names: str) -> list[int]:
    """Return the numbers in those of the files that exist. "max" and -1 mean no limit, and are left out."""
    words = " ".join(_text(group / name) for name in names).split()
    return [int(word) for word in words if word.isdigit()]


def _inactive_files(group: Path) -> int:
    counts = dict(line.split() for line in _text(group / "memory.stat").splitlines())
    return int(counts.get("total_inactive_file") or counts.get("inactive_file") or 0)


def _count_in(variable: str) -> int:
    value = os.environ.get(variable, "")
    return int(value) if value.isdigit() else 0


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(encoding="utf-8")
    return ""
