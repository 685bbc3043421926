"""How much memory a local model may use."""

import ctypes
import platform
from contextlib import suppress
from pathlib import Path

import psutil

from ..base import CallFailed

GB = 10**9
BESIDES = 2 * GB
"""For PyTorch, the pipeline and its Prefect server."""
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def installed() -> int:
    """The machine's memory, or its container's limit."""
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # "max" is no limit
            limits.append(int(Path(path).read_text()))
    return min(limits)


def is_short() -> bool:
    """Whatever took it: another model, or another program."""
    return psutil.virtual_memory().available < installed() / 5


def release_freed() -> None:
    """glibc keeps freed blocks that lie between live ones. After laying weights out, a quarter of their size."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def require_memory(name: str, weights: int) -> None:
    if weights + BESIDES > installed():
        cause = f"{name} needs about {(weights + BESIDES) / GB:.1f} GB of memory, and there are {installed() / GB:.1f}"
        advice = "Choose a smaller model, such as transformers/HuggingFaceTB/SmolLM2-360M-Instruct, or a hosted one."
        raise CallFailed("fatal", cause, advice)
