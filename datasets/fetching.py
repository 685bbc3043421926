"""Fetches a dataset's files into a folder, from a web address or from the Hugging Face Hub.

Both `fetch_url` and `fetch_from_hub` take an empty folder and the version of any copy that is
already kept. They write the files only if that version is out of date, and return the server's
version. `downloads.py` keeps the copies.
"""

import json
import mimetypes
import re
import shutil
from email.message import Message
from fnmatch import fnmatchcase
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from ..schemas import BadInput, Dataset
from .limits import FORMATS, check_file_size

if TYPE_CHECKING:
    import httpx

TIMEOUT_SECONDS = 60
CONNECT_SECONDS = 10
_MOST_FILES_LISTED = 12

_WEB_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)
_TEST_SPLIT = re.compile(r"(\b|_)test(\b|_)")  # "data/test-00000.parquet" or "gsm_test.csv"
_SHARD_NUMBER = re.compile(r"\d{4,}(-of-\w+(-\w+)?)?")  # "00000-of-00002"


class DownloadFailed(BadInput):
    """A download failed, and may work another time. Its argument is the cause alone."""

    @property
    def cause(self) -> str:
        """What went wrong, without the advice that the full message adds."""
        return self.args[0]

    def __str__(self) -> str:
        return (
            f"{self.cause} Nothing was kept. "
            "Run the command again, or download the data yourself and give its path."
        )


class Unreachable(DownloadFailed):
    """The server gave no answer about the data, so a copy from before may stand in."""


def fetch_url(url: str, folder: Path, known_version: str | None) -> str | None:
    """Download a file unless `known_version` is current. Returns its ETag, if it has one."""
    import httpx  # slow to load, and most datasets are local

    name = Dataset(source=url).public_source
    # Only an ETag is trusted. A date cannot tell two edits within one second apart.
    headers = {"If-None-Match": known_version} if known_version else {}
    timeout = httpx.Timeout(TIMEOUT_SECONDS, connect=CONNECT_SECONDS)
    try:
        request = httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=timeout)
        with request as response:
            if known_version and response.status_code == HTTPStatus.NOT_MODIFIED:
                return known_version
            _check_status(response, name)
            _save_body(response, name, folder)
            etag = response.headers.get("etag", "")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        # The library's own message can quote the URL, credentials included.
        raise Unreachable(f"{name} could not be downloaded ({type(error).__name__}).") from None
    # Only ASCII could be sent back in a header.
    return etag if etag and etag.isascii() else None


def _check_status(response: "httpx.Response", name: str) -> None:
    """Raise Unreachable if the server has a fault that may pass, and BadInput if it refuses."""
    status = response.status_code
    if _is_transient(status):
        raise Unreachable(f"{name} answered {status}.")
    if not response.is_success:
        raise BadInput(f"{name} answered {status}. Check the address and who may read it.")


def _is_transient(status: int) -> bool:
    """Say whether an HTTP status is that of a fault that may pass."""
    if status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
        return True
    return status >= HTTPStatus.INTERNAL_SERVER_ERROR


def _save_body(response: "httpx.Response", name: str, folder: Path) -> None:
    """Write a response's body to a file. Raises BadInput if it is too large, or is a web page."""
    check_file_size(name, int(response.headers.get("content-length", 0)))
    path = folder / f"data{_file_suffix(response, name)}"
    with path.open("wb") as file:
        for chunk in response.iter_bytes():
            if file.tell() == 0 and _WEB_PAGE.match(chunk):
                raise BadInput(
                    f"{name} is a web page, perhaps a sign-in. Give the address of the raw file."
                )
            file.write(chunk)
            check_file_size(name, file.tell())


def _file_suffix(response: "httpx.Response", name: str) -> str:
    """Return the suffix of a download's format, such as ".csv", or "" if nothing shows it.

    An export link has no file name of its own, but its response names a file, or a type.
    """
    headers = Message()
    for header in ("content-type", "content-disposition"):
        headers[header] = response.headers.get(header, "")
    name_for_type = f"data{mimetypes.guess_extension(headers.get_content_type())}"
    for file_name in (name, headers.get_filename(""), name_for_type):
        suffix = PurePosixPath(file_name).suffix.lower()
        if suffix in FORMATS:
            return suffix
    return ""


def fetch_from_hub(uri: str, folder: Path, known_version: str | None) -> str:
    """Download an hf:// address's files unless `known_version` is current. Returns their ETags."""
    from huggingface_hub.errors import HfHubHTTPError  # slow to load

    try:
        version = _download_from_hub(uri, folder, known_version)
    except BadInput:
        raise
    except Exception as error:
        # The Hub's client raises its own errors, its HTTP library's, and plain ones.
        cause = f"{uri} could not be downloaded ({type(error).__name__})."
        if isinstance(error, HfHubHTTPError) and not _is_transient(error.response.status_code):
            raise DownloadFailed(f"{cause} A private dataset needs HF_TOKEN.") from None
        raise Unreachable(cause) from None
    # The client leaves its own records beside the files.
    shutil.rmtree(folder / ".cache", ignore_errors=True)
    return version


def _download_from_hub(uri: str, folder: Path, known_version: str | None) -> str:
    """List a Hub repository, and download the chosen files if any of their ETags has changed."""
    # Slow to load.
    from huggingface_hub import HfApi, RepoFile, get_session, hf_hub_url, parse_hf_uri

    api = HfApi()
    address = parse_hf_uri(uri.rstrip("/"))
    repository: dict[str, Any] = {
        "repo_id": address.id,
        "repo_type": "dataset",
        "revision": address.revision,
    }
    if known_version:
        # Offline, the calls below would be tried again for half a minute before the copy was used.
        get_session().head(api.endpoint, timeout=CONNECT_SECONDS)

    entries = api.list_repo_tree(recursive=True, **repository)
    sizes = {entry.path: entry.size for entry in entries if isinstance(entry, RepoFile)}
    etags = {}
    for name in _choose_files(uri, sorted(sizes), address.path_in_repo):
        check_file_size(f"{name} of {uri}", sizes[name])
        etags[name] = api.get_hf_file_metadata(url=hf_hub_url(filename=name, **repository)).etag

    version = json.dumps(etags)
    if version != known_version:
        for name in etags:
            api.hf_hub_download(filename=name, local_dir=folder, **repository)
    return version


def _choose_files(uri: str, names: list[str], wanted: str) -> list[str]:
    """Return the files of a repository that a path or a glob names.

    A folder, or the whole repository, stands for its test split, or else for its only split.
    """
    if wanted in names:
        return [wanted]
    tables = [name for name in names if _is_table(name)]
    matching = [name for name in tables if fnmatchcase(name, wanted)]
    if matching:
        return matching

    in_folder = [name for name in tables if not wanted or name.startswith(f"{wanted}/")]
    test_split = [name for name in in_folder if _TEST_SPLIT.search(name)]
    chosen = test_split or in_folder
    # The shards of one split differ only in their numbers.
    splits = {_SHARD_NUMBER.sub("", name) for name in chosen}
    if len(splits) != 1:
        examples = ", ".join((chosen or tables)[:_MOST_FILES_LISTED])
        raise BadInput(
            f"{uri} does not name one table. Add a file, folder or glob to the address. "
            f"Its data files include: {examples or 'none'}."
        )
    return chosen


def _is_table(name: str) -> bool:
    """Say whether a repository's file has a data format's suffix, and is not dataset_info.json."""
    return PurePosixPath(name).suffix in FORMATS and "dataset_info" not in name
