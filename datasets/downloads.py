"""Keeps copies of remote and generated datasets in the downloads folder, and refreshes them.

Each version of a dataset has a folder of its own, since a stored run names the files that it read.
That folder appears only when all of it has arrived. For each address, a small JSON file points to
the latest version.
"""

import hashlib
import json
import logging
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ..schemas import BadInput, Dataset
from ..storage import make_folder_in_home
from .fetching import DownloadFailed, Unreachable, fetch_from_hub, fetch_url

log = logging.getLogger(__name__)

Fetch = Callable[[str, Path, str | None], str | None]
"""A function of `fetching.py`, which takes an address, an empty folder and the kept version."""

_FOLDER_NAME_LENGTH = 24
# "hf://datasets/owner/name", perhaps with "@main" or "@refs/convert/parquet"
_HUB_REPOSITORY = re.compile(r"hf://datasets/[^/@]+/[^/@]+(@refs/\w+/\w+|@[^/]+)?")


@dataclass(frozen=True)
class Copy:
    """A kept download: its folder, and the version that the server gave it, if any."""

    folder: Path
    version: str | None


def from_url(url: str, downloads: Path, refresh: bool) -> Path:
    """Return the local copy of the file at a web address, downloading it first if need be.

    With `refresh`, a kept copy is checked against the server.
    """
    files = _latest_files(url, downloads, fetch_url, refresh)
    return next(iter(files.values()))


def from_hub(uri: str, downloads: Path, refresh: bool) -> dict[str, Path]:
    """Return a Hugging Face dataset's local files by address, downloading them first if need be.

    `uri` is hf://datasets/<owner>/<name>[@revision][/<file, folder or glob>].
    """
    repository = _HUB_REPOSITORY.match(uri)
    if not repository:
        raise BadInput(
            f"{uri} is not a dataset's address. "
            "Write hf://datasets/<owner>/<name>, then any path in it."
        )
    files = _latest_files(uri, downloads, fetch_from_hub, refresh)
    return {f"{repository[0]}/{name}": path for name, path in files.items()}


def files_kept_under(key: str, downloads: Path, fill: Callable[[Path], object]) -> dict[str, Path]:
    """Return the files cached under a key, by relative name. If none are, `fill` writes them.

    `fill` is called with an empty folder.
    """
    folder = _folder_for(key, downloads)
    if not _files_in(folder):
        with _scratch_folder(downloads) as scratch:
            fill(scratch)
            _move_into_place(scratch, folder)
    return _files_in(folder)


def file_sha256(path: Path) -> str:
    """Return the SHA-256 of a file's bytes, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _latest_files(address: str, downloads: Path, fetch: Fetch, refresh: bool) -> dict[str, Path]:
    """Return an address's local files, fetching them if none are kept or `refresh` is set.

    What is fetched is recorded as the latest copy.
    """
    kept = _kept_copy(address, downloads)
    if kept and not refresh:
        return _files_in(kept.folder)

    with _scratch_folder(downloads) as scratch:
        try:
            version = fetch(address, scratch, kept.version if kept else None)
        except BadInput as error:
            if kept is None:
                raise
            return _fall_back(kept, error)
        if kept and not _files_in(scratch):
            return _files_in(kept.folder)  # The server says that the kept version is current.

        folder = _keep_download(address, downloads, scratch, kept)
        # The pointer is written elsewhere and renamed, so that no reader sees half of it.
        pointer = scratch.with_name("latest.json")
        pointer.write_text(json.dumps({"folder": folder.name, "version": version}), "utf-8")
        pointer.replace(_pointer_for(address, downloads))
    return _files_in(folder)


def _keep_download(address: str, downloads: Path, fetched: Path, kept: Copy | None) -> Path:
    """Move freshly fetched files into a lasting folder, and return that folder.

    If they equal the kept copy's files, nothing moves and that copy's folder is returned.
    """
    hashes = _hashes(fetched)
    if kept and hashes == _hashes(kept.folder):
        return kept.folder
    folder = _folder_for(f"{address} {hashes}", downloads)
    _move_into_place(fetched, folder)
    if kept:
        name = Dataset(source=address).public_source
        log.warning("%s has changed, and was downloaded again.", name)
    return folder


def _kept_copy(address: str, downloads: Path) -> Copy | None:
    """Return the latest copy of the files at an address, or None if there is none.

    With no pointer to read, that is any copy in the folder that is named after the address.
    """
    try:
        latest = json.loads(_pointer_for(address, downloads).read_bytes())
        copy = Copy(folder=downloads / latest["folder"], version=latest["version"])
    except (OSError, ValueError, KeyError):
        copy = Copy(folder=_folder_for(address, downloads), version=None)
    return copy if _files_in(copy.folder) else None


def _fall_back(kept: Copy, error: BadInput) -> dict[str, Path]:
    """Return the kept copy's files if the server could not be reached, and otherwise raise.

    A server that refuses may have withdrawn the data, so going on is left to the user.
    """
    cause = error.cause if isinstance(error, DownloadFailed) else str(error)
    if not isinstance(error, Unreachable):
        raise BadInput(
            f"{cause} To go on with the copy from before, "
            f"give its path as the `source`: {kept.folder}"
        )
    log.warning("%s The copy from before is used, and may be out of date.", cause)
    return _files_in(kept.folder)


@contextmanager
def _scratch_folder(downloads: Path) -> Iterator[Path]:
    """Yield an empty folder, which is deleted afterwards unless it has been moved into place."""
    with TemporaryDirectory(dir=make_folder_in_home(downloads), prefix=".partial-") as parent:
        folder = Path(parent, "files")
        # `downloads` may be a folder of the user's, which others can read.
        folder.mkdir(mode=0o700)
        yield folder


def _move_into_place(scratch: Path, folder: Path) -> None:
    """Rename a filled scratch folder. If another run got there first, its files stand."""
    if not _files_in(folder):
        shutil.rmtree(folder, ignore_errors=True)
    try:
        scratch.rename(folder)
    except OSError:
        if not _files_in(folder):
            raise


def _folder_for(key: str, downloads: Path) -> Path:
    """Return the path of the folder in `downloads` that is named by a hash of the key."""
    return downloads / hashlib.sha256(key.encode()).hexdigest()[:_FOLDER_NAME_LENGTH]


def _pointer_for(address: str, downloads: Path) -> Path:
    """Return the path of the JSON file that names the latest copy of an address."""
    return _folder_for(address, downloads).with_suffix(".json")


def _files_in(folder: Path) -> dict[str, Path]:
    """Return the files under a folder by relative name, in order, leaving out hidden ones."""
    files = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not path.name.startswith("."):
            files[path.relative_to(folder).as_posix()] = path
    return files


def _hashes(folder: Path) -> dict[str, str]:
    return {name: file_sha256(path) for name, path in _files_in(folder).items()}
