"""How much memory, and how many cores, a local model may use.

That is the machine's, unless a container, Slurm or systemd allows less. Each of those puts the
process in a Linux control group, and a limit on that group or on any above it applies.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import psutil

from ..base import CallFailed

MEMBERSHIPS = Path("/proc/self/cgroup")
MOUNT = Path("/sys/fs/cgroup")

GB = 10**9
OVERHEAD_BYTES = 2 * GB
"""The memory that PyTorch, the pipeline and its Prefect server need besides the weights."""


@dataclass(frozen=True)
class MemoryLimit:
    """One limit on this process's memory, in bytes."""

    total: int
    used: int
    """Without the cached files that the kernel would drop first."""


def total_memory() -> int:
    """Return the machine's memory, or this process's limit if that is lower."""
    totals = [limit.total for limit in memory_limits()]
    return min([psutil.virtual_memory().total, *totals])


def is_memory_short() -> bool:
    """Return whether under a fifth of the memory that this process may use is free.

    It does not matter what took the rest: another model, or another program.
    """
    free = [limit.total - limit.used for limit in memory_limits()]
    return min([psutil.virtual_memory().available, *free]) < total_memory() / 5


def require_memory(name: str, weight_bytes: int) -> None:
    """Raise CallFailed if weights of this size would not fit in memory."""
    needed = weight_bytes + OVERHEAD_BYTES
    total = total_memory()
    if needed > total:
        raise CallFailed(
            "fatal",
            f"{name} needs about {needed / GB:.1f} GB of memory, and there are {total / GB:.1f}",
            "Choose a smaller model, such as transformers/HuggingFaceTB/SmolLM2-360M-Instruct, or "
            "a hosted one.",
        )


def memory_limits() -> list[MemoryLimit]:
    """Return every limit that a control group or Slurm puts on this process's memory."""
    limits = []
    for group in _groups("memory"):
        # Version 2's names come first. Above `memory.high` a process is slowed to a crawl.
        totals = _numbers(group, "memory.max", "memory.high", "memory.limit_in_bytes")
        if totals:
            used = sum(_numbers(group, "memory.current", "memory.usage_in_bytes"))
            used = max(0, used - _inactive_file_bytes(group))
            limits.append(MemoryLimit(total=min(totals), used=used))
    megabytes = _count_in("SLURM_MEM_PER_NODE")  # a cluster may enforce it without control groups
    if megabytes:
        limits.append(MemoryLimit(total=megabytes * 2**20, used=0))
    return limits


def cores() -> int:
    """Return how many cores this process can keep busy."""
    counts = [os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        counts.append(len(os.sched_getaffinity(0)))
    for group in _groups("cpu"):
        # "200000 100000" is two cores. With no quota, only the period is a number.
        numbers = _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(numbers) == 2:
            quota, period = numbers
            counts.append(math.ceil(quota / period))
    for_slurm_task = _count_in("SLURM_CPUS_PER_TASK")
    if for_slurm_task:
        counts.append(for_slurm_task)
    return min(counts)


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's control group, and of those above it.

    A container may see only the topmost.
    """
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
    """Return the numbers in a control group's named files, skipping any file that is missing.

    "max" and -1, which mean no limit, are left out.
    """
    words = " ".join(_text(group / name) for name in names).split()
    return [int(word) for word in words if word.isdigit()]


def _inactive_file_bytes(group: Path) -> int:
    """Return the bytes of a control group's cached files that the kernel would drop first."""
    counts = dict(line.split() for line in _text(group / "memory.stat").splitlines())
    return int(counts.get("total_inactive_file") or counts.get("inactive_file") or 0)


def _count_in(variable: str) -> int:
    """Return the whole number in an environment variable, or 0 if it holds none."""
    value = os.environ.get(variable, "")
    return int(value) if value.isdigit() else 0


def _text(path: Path) -> str:
    """Return a file's text, or "" if it cannot be read."""
    with suppress(OSError):
        return path.read_text(encoding="utf-8")
    return ""
