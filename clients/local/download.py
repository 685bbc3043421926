"""Downloads a model from the Hugging Face hub if it will fit, and logs the progress."""

import logging
import shutil
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, constants, hf_hub_download, try_to_load_from_cache
from huggingface_hub.hf_api import RepoFile
from tqdm import tqdm

from ..base import CallFailed
from .limits import GB, require_memory
from .weights import weight_files

log = logging.getLogger(__name__)


def download(name: str, revision: str | None, *, is_for_cpu: bool) -> None:
    """Download the weights that the cache lacks. Raises CallFailed if they would not fit."""
    sizes = {}
    for entry in HfApi().list_repo_tree(name, revision=revision):
        if isinstance(entry, RepoFile):
            sizes[entry.path] = entry.size
    files = weight_files(sizes)
    if is_for_cpu:
        require_memory(name, sum(sizes[file] for file in files))

    missing = [file for file in files if not _is_cached(name, file, revision)]
    total_bytes = sum(sizes[file] for file in missing)
    cache = Path(constants.HF_HUB_CACHE)
    _require_disk(name, total_bytes, cache)
    if missing:
        log.warning(
            "Downloading %s, %.1f GB, to %s. This happens once.", name, total_bytes / GB, cache
        )
    progress_class = _progress_class(name, total_bytes)
    for file in missing:
        hf_hub_download(name, file, revision=revision, tqdm_class=progress_class)


def _is_cached(name: str, file: str, revision: str | None) -> bool:
    return isinstance(try_to_load_from_cache(name, file, revision=revision), str)


def _require_disk(name: str, needed: int, cache: Path) -> None:
    """Make the cache's folder, and raise CallFailed if its disk lacks the bytes that are needed."""
    cache.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(cache).free
    if needed > free:
        raise CallFailed(
            "fatal",
            f"{name} needs {needed / GB:.1f} GB of disk, and {cache} has {free / GB:.1f} GB free",
            "Make room, or set HF_HOME to a folder on a larger disk.",
        )


def _progress_class(name: str, total_bytes: int) -> type[tqdm]:
    """Return a stand-in for the hub's progress bar, which logs a line for each tenth of the total.

    That reads as well in a scheduler's log as in a terminal. The hub makes a bar for each file, so
    they share one count.
    """
    done_bytes = 0

    class Progress(tqdm):
        """One file's bar, which draws nothing."""

        def __init__(self, *_: Any, initial: int = 0, **others: Any) -> None:
            super().__init__(disable=True)
            self.update(initial)

        def update(self, n: float | None = 1) -> None:
            """Count more bytes, and log the progress if they complete another tenth."""
            nonlocal done_bytes
            if not n:
                return
            tenths_before = done_bytes * 10 // total_bytes
            done_bytes += int(n)
            if done_bytes * 10 // total_bytes > tenths_before:
                percent = min(done_bytes * 100 // total_bytes, 100)
                log.warning("%s: %d%% of %.1f GB downloaded.", name, percent, total_bytes / GB)

    return Progress
