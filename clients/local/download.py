"""Fetches a model from the hub, once it is known to fit, and says how far it has got."""

import logging
import shutil
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, constants, hf_hub_download, try_to_load_from_cache
from huggingface_hub.hf_api import RepoFile
from tqdm import tqdm

from ..base import CallFailed
from .memory import GB, require_memory
from .weights import weight_files

log = logging.getLogger(__name__)


def download(name: str, revision: str | None, *, is_for_cpu: bool) -> None:
    listed = HfApi().list_repo_tree(name, revision=revision)
    sizes = {one.path: one.size for one in listed if isinstance(one, RepoFile)}
    weights = weight_files(sizes)
    if is_for_cpu:
        require_memory(name, sum(sizes[file] for file in weights))
    lacking = [
        file
        for file in weights
        if not isinstance(try_to_load_from_cache(name, file, revision=revision), str)
    ]
    total = sum(sizes[file] for file in lacking)
    (cache := Path(constants.HF_HUB_CACHE)).mkdir(parents=True, exist_ok=True)
    if total > (free := shutil.disk_usage(cache).free):
        cause = f"{name} needs {total / GB:.1f} GB of disk, and {cache} has {free / GB:.1f} GB free"
        raise CallFailed("fatal", cause, "Make room, or set HF_HOME to a folder on a larger disk.")
    if lacking:
        log.warning("Downloading %s, %.1f GB, to %s. This happens once.", name, total / GB, cache)
    progress = _progress(name, total)
    for file in lacking:
        hf_hub_download(name, file, revision=revision, tqdm_class=progress)


def _progress(name: str, total: int) -> type[tqdm]:
    """A line for each tenth, which reads as well in a scheduler's log as in a terminal."""
    done = 0

    class Progress(tqdm):
        def __init__(self, *_: Any, initial: int = 0, **others: Any) -> None:
            super().__init__(disable=True)
            self.update(initial)

        def update(self, n: float | None = 1) -> None:
            nonlocal done
            before, done = done, done + int(n or 0)
            if n and done * 10 // total > before * 10 // total:
                log.warning(
                    "%s: %d%% of %.1f GB downloaded.",
                    name,
                    min(done * 100 // total, 100),
                    total / GB,
                )

    return Progress
