"""Keeps what we store from other users and from git. The user's own files are left as they are."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from . import layout
from .permissions import PRIVATE, Access

HEADER = "# Written by unswayed: these files hold conversations."
IGNORE_ALL = f"{HEADER}\n*\n".encode()
"""Our .gitignore. It also marks a folder as all ours."""
_FILE_MANAGER_LITTER = (".ds_store", "desktop.ini", "thumbs.db")
_UNDER_HOME = {
    "downloads": re.compile(r"\.gitignore|\.partial-.*|[0-9a-f]{24}.*"),
    "prefect": re.compile(r"\.gitignore|password(\.lock)?|(run|serve)-\d+(\.lock)?"),
}
"""Our folders under UNSWAYED_HOME, and the names of what we keep in each."""


def protect_lake(folder: Path) -> None:
    """Make a lake's folder if need be, and keep what we store there private and out of git."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    PRIVATE.make_folder(folder)
    access = Access.of(folder)
    is_all_ours = is_marked_as_ours(folder) or holds_only_a_lake(folder)
    if is_all_ours:
        _ignore_all(folder, access)
    else:
        _exclude_from_git(folder)

    # An earlier release left everything open. The marker is closed last, so that after a kill the
    # next command still sees that there is work to do.
    marker = folder / "format.json"
    if os.name == "posix" and marker.exists() and access.is_exceeded_by(marker):
        for path in _our_files(folder):
            access.restrict(path)
        if is_all_ours:
            access.restrict(folder)
        access.restrict(marker)


def protect_under_home(home: Path, folder: Path) -> None:
    """Make a folder under UNSWAYED_HOME if need be, and keep it private and out of git.

    The folder, or UNSWAYED_HOME itself, may be a user's own. It then stays as it is.
    """
    home.parent.mkdir(parents=True, exist_ok=True)
    PRIVATE.make_folder(folder)
    present = [home / name for name in _UNDER_HOME if (home / name).is_dir()]
    ours = [child for child in present if _holds_only(child, _UNDER_HOME[child.name].fullmatch)]
    is_all_ours = is_marked_as_ours(home) or (
        ours == present and _holds_only(home, lambda name: name in _UNDER_HOME)
    )

    for child in ours:
        PRIVATE.restrict(child)
    if is_all_ours:
        PRIVATE.restrict(home)
        _ignore_all(home, PRIVATE)
    else:
        for child in ours:
            _ignore_all(child, PRIVATE)


def make_protected_folder(folder: Path) -> None:
    """Make a folder that is private and out of git. One that exists is the user's, and is left."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        PRIVATE.make_folder(folder)
        _ignore_all(folder, PRIVATE)


def is_marked_as_ours(folder: Path) -> bool:
    """Return whether a folder has our .gitignore, which marks it as holding only our files.

    It gets that if we made it, or found nothing but our own files in it.
    """
    with suppress(OSError):
        return (folder / ".gitignore").read_bytes() == IGNORE_ALL
    return False


def holds_only_a_lake(folder: Path) -> bool:
    """Return whether a folder is empty, or holds a lake and nothing else."""
    if not (folder / "format.json").exists():
        return _holds_only(folder, lambda name: False)
    if not _holds_only(folder, lambda name: name in layout.TOP_LEVEL):
        return False
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        is_ours = (
            layout.is_our_file(name)
            or layout.is_our_folder(name)
            or layout.OLD_DRAFT.fullmatch(name)
        )
        if not is_ours and path.name.lower() not in _FILE_MANAGER_LITTER:
            return False
    return True


def _holds_only(folder: Path, is_ours: Callable[[str], object]) -> bool:
    """Return whether every name directly in a folder passes `is_ours`, .DS_Store and such aside.

    The working directory never passes.
    """
    if folder == Path.cwd():  # the user works here, even if it is still empty
        return False
    return all(
        is_ours(path.name) or path.name.lower() in _FILE_MANAGER_LITTER for path in folder.iterdir()
    )


def _our_files(folder: Path) -> Iterator[Path]:
    """Yield each file in a lake's folder that has one of our names."""
    for top in layout.TOP_LEVEL:
        for path in (folder / top).rglob("*"):
            if layout.is_our_file(path.relative_to(folder).as_posix()):
                yield path


def _ignore_all(folder: Path, access: Access) -> None:
    """Give a folder a .gitignore that ignores all of it."""
    with suppress(OSError):  # it is there already, or we may only read this folder
        access.write(folder / ".gitignore", IGNORE_ALL)


def _exclude_from_git(folder: Path) -> None:
    """List our files in the repository's own exclude file, which is never committed.

    The folder's .gitignore is the user's, and one in a table's folder would stop Polars from
    reading that table.
    """
    with suppress(OSError, subprocess.CalledProcessError):  # there is no git, or no repository
        command = ["git", "rev-parse", "--git-path", "info/exclude", "--show-prefix"]
        answer = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
        exclude_name, prefix, *_ = os.fsdecode(answer).split("\n")
        escaped_prefix = re.sub(r"([][*?\\])", r"\\\1", prefix)
        wanted = [os.fsencode(f"/{escaped_prefix}{pattern}") for pattern in layout.git_patterns()]

        exclude = folder / exclude_name
        present = exclude.read_bytes().splitlines() if exclude.exists() else []
        missing = [line for line in wanted if line not in present]
        if missing:
            exclude.parent.mkdir(exist_ok=True)
            with exclude.open("ab") as file:
                file.write(b"\n".join([b"", HEADER.encode(), *missing, b""]))
