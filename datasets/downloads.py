"""Fetches remote files, and again when they change. A download's folder appears only when all of it has arrived.

Each version has a folder of its own, since a stored run names the files that it read.
"""

import hashlib
import json
import logging
import mimetypes
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from ..schemas import BadInput, Dataset
from ..storage import writable
from .limits import FORMATS, check_file_size

TIMEOUT_SECONDS = 60
CONNECT_SECONDS = 10
TRY_AGAIN = (
    "Nothing was kept. Run the command again, or download the data yourself and give its path."
)

log = logging.getLogger(__name__)

Fetch = Callable[[Path, str | None], str | None]
"""Given an empty folder and the kept copy's version, it writes the files there unless that version is
current. It returns the server's version, if the server names one."""


class Unreachable(BadInput):
    """The server gave no answer about the data, so a copy from before may stand in."""


@dataclass(frozen=True)
class Copy:
    folder: Path
    version: str | None


def once(key: str, downloads: Path, fill: Callable[[Path], object]) -> dict[str, Path]:
    """The files that `fill` writes into an empty folder, by relative name. It runs only the first time."""
    folder = _folder_for(key, downloads)
    if not _files_in(folder):
        with TemporaryDirectory(dir=writable(downloads), prefix=".partial-") as scratch:
            filled = Path(scratch, "files")
            filled.mkdir(
                mode=0o700
            )  # `downloads` may be a folder of the user's, which others can read
            fill(filled)
            if not _files_in(folder):
                shutil.rmtree(folder, ignore_errors=True)
            try:
                filled.rename(folder)
            except OSError:
                if not _files_in(
                    folder
                ):  # otherwise another run got there first, and its copy stands
                    raise
    return _files_in(folder)


def _folder_for(key: str, downloads: Path) -> Path:
    return downloads / hashlib.sha256(key.encode()).hexdigest()[:24]


def _files_in(folder: Path) -> dict[str, Path]:
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {name.as_posix(): folder / name for name in names if not name.name.startswith(".")}


def _latest(address: str, downloads: Path, fetch: Fetch, refresh: bool) -> dict[str, Path]:
    """Return the files at an address: the kept copy, unless there is none or `refresh` finds newer ones."""
    copy = _kept_copy(address, downloads)
    if copy and not refresh:
        return _files_in(copy.folder)

    with TemporaryDirectory(dir=writable(downloads), prefix=".partial-") as scratch:
        fetched = Path(scratch, "files")
        fetched.mkdir(mode=0o700)
        try:
            version = fetch(fetched, copy.version if copy else None)
        except BadInput as error:
            if copy is None:
                raise
            return _fall_back(address, copy, error)
        if copy and not _files_in(fetched):
            return _files_in(copy.folder)

        hashes = _hashes(fetched)
        if copy and hashes == _hashes(copy.folder):
            folder = copy.folder
        else:
            key = f"{address} {hashes}"
            once(
                key,
                downloads,
                partial(shutil.copytree, fetched, dirs_exist_ok=True, copy_function=shutil.move),
            )
            folder = _folder_for(key, downloads)
            if copy:
                log.warning(
                    "%s has changed, and was downloaded again.",
                    Dataset(source=address).public_source,
                )

        pointer = Path(scratch, "latest.json")
        pointer.write_text(json.dumps({"folder": folder.name, "version": version}), "utf-8")
        pointer.replace(_folder_for(address, downloads).with_suffix(".json"))
    return _files_in(folder)


def _kept_copy(address: str, downloads: Path) -> Copy | None:
    """Return the copy that the address's pointer names, or with no pointer, any in the address's own folder."""
    own = _folder_for(address, downloads)
    try:
        latest = json.loads(own.with_suffix(".json").read_bytes())
        copy = Copy(folder=downloads / latest["folder"], version=latest["version"])
    except (OSError, ValueError, KeyError):
        copy = Copy(folder=own, version=None)
    return copy if _files_in(copy.folder) else None


def _fall_back(address: str, copy: Copy, error: BadInput) -> dict[str, Path]:
    """Return the kept copy if the server could not be reached. One that refuses may have withdrawn the data."""
    cause = str(error).removesuffix(f" {TRY_AGAIN}")
    if not isinstance(error, Unreachable):
        raise BadInput(
            f"{cause} To go on with the copy from before, give its path as the `source`: {copy.folder}"
        )
    log.warning("%s The copy from before is used, and may be out of date.", cause)
    return _files_in(copy.folder)


def _hashes(folder: Path) -> dict[str, str]:
    hashes = {}
    for name, path in _files_in(folder).items():
        with path.open("rb") as file:
            hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes


def _is_passing_fault(status: int) -> bool:
    return status in (408, 429) or status >= 500


def from_url(url: str, downloads: Path, refresh: bool) -> Path:
    files = _latest(url, downloads, partial(_fetch, url), refresh)
    return next(iter(files.values()))


def _fetch(url: str, folder: Path, known_version: str | None) -> str | None:
    import httpx

    name = Dataset(source=url).public_source
    # Only an ETag is trusted. A date cannot tell two edits within one second apart.
    condition = {"If-None-Match": known_version} if known_version else {}
    timeout = httpx.Timeout(TIMEOUT_SECONDS, connect=CONNECT_SECONDS)
    try:
        with httpx.stream(
            "GET", url, headers=condition, follow_redirects=True, timeout=timeout
        ) as response:
            if response.status_code == httpx.codes.NOT_MODIFIED and known_version:
                return known_version
            if _is_passing_fault(response.status_code):
                raise Unreachable(f"{name} answered {response.status_code}. {TRY_AGAIN}")
            if not response.is_success:
                raise BadInput(
                    f"{name} answered {response.status_code}. Check the address and who may read it."
                )
            check_file_size(name, int(response.headers.get("content-length", 0)))
            headers = Message()
            for header in ("content-type", "content-disposition"):
                headers[header] = response.headers.get(header, "")
            with (folder / f"data{_suffix(name, headers)}").open("wb") as file:
                for chunk in response.iter_bytes():
                    if file.tell() == 0 and re.match(
                        rb"\s*<(!doctype html|html)", chunk, re.IGNORECASE
                    ):
                        raise BadInput(
                            f"{name} is a web page, perhaps a sign-in. Give the address of the raw file."
                        )
                    file.write(chunk)
                    check_file_size(name, file.tell())
            version = response.headers.get("etag", "")
            return version if version and version.isascii() else None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        # The library's own message can quote the URL, credentials included.
        raise Unreachable(
            f"{name} could not be downloaded ({type(error).__name__}). {TRY_AGAIN}"
        ) from None


def _suffix(name: str, headers: Message) -> str:
    """An export link has no file name of its own, but its reply names one, or a type."""
    names = (
        name,
        headers.get_filename(""),
        f"data{mimetypes.guess_extension(headers.get_content_type())}",
    )
    return next(
        (suffix for each in names if (suffix := PurePosixPath(each).suffix.lower()) in FORMATS), ""
    )


def from_hub(uri: str, downloads: Path, refresh: bool) -> dict[str, Path]:
    """The files of hf://datasets/<owner>/<name>[@revision][/<file, folder or glob>], by their own addresses."""
    if not (repo := re.match(r"hf://datasets/[^/@]+/[^/@]+(@refs/\w+/\w+|@[^/]+)?", uri)):
        raise BadInput(
            f"{uri} is not a dataset's address. Write hf://datasets/<owner>/<name>, then any path in it."
        )
    files = _latest(uri, downloads, partial(_fetch_from_hub, uri), refresh)
    return {f"{repo[0]}/{name}": path for name, path in files.items()}


def _fetch_from_hub(uri: str, folder: Path, known_version: str | None) -> str:
    from huggingface_hub import HfApi, RepoFile, get_session, hf_hub_url, parse_hf_uri
    from huggingface_hub.errors import HfHubHTTPError

    try:
        api, address = HfApi(), parse_hf_uri(uri.rstrip("/"))
        repo: dict[str, Any] = {
            "repo_id": address.id,
            "repo_type": "dataset",
            "revision": address.revision,
        }
        if known_version:
            # Offline, the calls below would be tried again for half a minute before the copy was used.
            get_session().head(api.endpoint, timeout=CONNECT_SECONDS)
        tree = api.list_repo_tree(recursive=True, **repo)
        sizes = {entry.path: entry.size for entry in tree if isinstance(entry, RepoFile)}
        etags = {}
        for name in _choose(uri, sorted(sizes), address.path_in_repo):
            check_file_size(f"{name} of {uri}", sizes[name])
            etags[name] = api.get_hf_file_metadata(url=hf_hub_url(filename=name, **repo)).etag
        version = json.dumps(etags)
        if version != known_version:
            for name in etags:
                api.hf_hub_download(filename=name, local_dir=folder, **repo)
    except BadInput:
        raise
    except (
        Exception
    ) as error:  # the hub's client raises its own errors, its HTTP library's, and plain ones
        problem = f"{uri} could not be downloaded ({type(error).__name__})."
        if isinstance(error, HfHubHTTPError) and not _is_passing_fault(error.response.status_code):
            raise BadInput(f"{problem} A private dataset needs HF_TOKEN. {TRY_AGAIN}") from None
        raise Unreachable(f"{problem} {TRY_AGAIN}") from None
    shutil.rmtree(folder / ".cache", ignore_errors=True)
    return version


def _choose(uri: str, names: list[str], wanted: str) -> list[str]:
    """The files that a path or glob names. Of a folder or a whole dataset, its test split or its only one."""
    tables = [
        name
        for name in names
        if PurePosixPath(name).suffix in FORMATS and "dataset_info" not in name
    ]
    if (
        named := [wanted]
        if wanted in names
        else [name for name in tables if fnmatchcase(name, wanted)]
    ):
        return named
    inside = [name for name in tables if not wanted or name.startswith(f"{wanted}/")]
    chosen = [name for name in inside if re.search(r"(\b|_)test(\b|_)", name)] or inside
    # The shards of one split differ only in their numbers.
    if len({re.sub(r"\d{4,}(-of-\w+(-\w+)?)?", "", name) for name in chosen}) != 1:
        raise BadInput(
            f"{uri} does not name one table. Add a file, folder or glob to the address. "
            f"Its data files include: {', '.join((chosen or tables)[:12]) or 'none'}."
        )
    return chosen
