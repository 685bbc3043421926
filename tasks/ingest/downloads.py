"""Fetch remote files once. A download's folder appears only when all of it has arrived."""

import hashlib
import mimetypes
import re
import shutil
from collections.abc import Callable
from email.message import Message
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from ...schemas import BadInput, Dataset
from ...storage import writable
from .limits import FORMATS, check_file_size

TIMEOUT_SECONDS = 60
TRY_AGAIN = "Nothing was kept. Run the command again, or download the data yourself and give its path."


def once(key: str, downloads: Path, fill: Callable[[Path], object]) -> dict[str, Path]:
    """The files that `fill` writes into an empty folder, by relative name. It runs only the first time."""
    folder = downloads / hashlib.sha256(key.encode()).hexdigest()[:24]
    if not _files_in(folder):
        with TemporaryDirectory(dir=writable(downloads), prefix=".partial-") as scratch:
            partial = Path(scratch, "files")
            partial.mkdir()
            fill(partial)
            if not _files_in(folder):
                shutil.rmtree(folder, ignore_errors=True)
            try:
                partial.rename(folder)
            except OSError:
                if not _files_in(folder):  # otherwise another run got there first, and its copy stands
                    raise
    return _files_in(folder)


def _files_in(folder: Path) -> dict[str, Path]:
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {name.as_posix(): folder / name for name in names if not name.name.startswith(".")}


def from_url(url: str, downloads: Path) -> Path:
    return next(iter(once(url, downloads, lambda folder: _fetch(url, folder)).values()))


def _fetch(url: str, folder: Path) -> None:
    import httpx

    name = Dataset(source=url).public_source
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=TIMEOUT_SECONDS) as response:
            if not response.is_success:
                raise BadInput(f"{name} answered {response.status_code}. Check the address and who may read it.")
            check_file_size(name, int(response.headers.get("content-length", 0)))
            headers = Message()
            for header in ("content-type", "content-disposition"):
                headers[header] = response.headers.get(header, "")
            with (folder / f"data{_suffix(name, headers)}").open("wb") as file:
                for chunk in response.iter_bytes():
                    if file.tell() == 0 and re.match(rb"\s*<(!doctype html|html)", chunk, re.IGNORECASE):
                        raise BadInput(f"{name} is a web page, perhaps a sign-in. Give the address of the raw file.")
                    file.write(chunk)
                    check_file_size(name, file.tell())
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        # The library's own message can quote the URL, credentials included.
        raise BadInput(f"{name} could not be downloaded ({type(error).__name__}). {TRY_AGAIN}") from None


def _suffix(name: str, headers: Message) -> str:
    """An export link has no file name of its own, but its reply names one, or a type."""
    names = (name, headers.get_filename(""), f"data{mimetypes.guess_extension(headers.get_content_type())}")
    return next((suffix for each in names if (suffix := PurePosixPath(each).suffix.lower()) in FORMATS), "")


def from_hub(uri: str, downloads: Path) -> dict[str, Path]:
    """The files of hf://datasets/<owner>/<name>[@revision][/<file, folder or glob>], by their own addresses."""
    if not (repo := re.match(r"hf://datasets/[^/@]+/[^/@]+(@refs/\w+/\w+|@[^/]+)?", uri)):
        raise BadInput(f"{uri} is not a dataset's address. Write hf://datasets/<owner>/<name>, then any path in it.")
    files = once(uri, downloads, lambda folder: _fetch_from_hub(uri, folder))
    return {f"{repo[0]}/{name}": path for name, path in files.items()}


def _fetch_from_hub(uri: str, folder: Path) -> None:
    from huggingface_hub import HfApi, RepoFile, parse_hf_uri

    try:
        api, address = HfApi(), parse_hf_uri(uri.rstrip("/"))
        tree = api.list_repo_tree(address.id, recursive=True, repo_type="dataset", revision=address.revision)
        sizes = {entry.path: entry.size for entry in tree if isinstance(entry, RepoFile)}
        for name in _choose(uri, sorted(sizes), address.path_in_repo):
            check_file_size(f"{name} of {uri}", sizes[name])
            api.hf_hub_download(address.id, name, repo_type="dataset", revision=address.revision, local_dir=folder)
    except BadInput:
        raise
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's, and plain ones
        raise BadInput(
            f"{uri} could not be downloaded ({type(error).__name__}). A private dataset needs HF_TOKEN. {TRY_AGAIN}"
        ) from None
    shutil.rmtree(folder / ".cache", ignore_errors=True)


def _choose(uri: str, names: list[str], wanted: str) -> list[str]:
    """The files that a path or glob names. Of a folder or a whole dataset, its test split or its only one."""
    tables = [name for name in names if PurePosixPath(name).suffix in FORMATS and "dataset_info" not in name]
    if named := [wanted] if wanted in names else [name for name in tables if fnmatchcase(name, wanted)]:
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
