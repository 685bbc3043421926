"""Makes files and folders that only their owner can read, or the group of a shared folder.

The umask is left alone, since it belongs to the whole process.
"""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedWriter, FileIO
from pathlib import Path

_READ_AND_WRITE_BITS = 0o666
_PERMISSION_BITS = 0o777


@dataclass(frozen=True)
class Access:
    """Who may use the files that we make: their owner, and perhaps a group."""

    group_bits: int = 0
    """The group's permission bits. With none, the files are private."""

    @classmethod
    def of(cls, folder: Path) -> "Access":
        """Return the access for a lake's files: private, unless its folder is set up for a group.

        A folder is for a group if it has the setgid bit, or lets its group write and nobody else
        in. A mode such as 755 or 775 shows no intent, since the usual umasks give those.
        """
        try:
            mode = folder.stat().st_mode
        except FileNotFoundError:
            return PRIVATE
        is_for_group_alone = mode & stat.S_IWGRP and not mode & stat.S_IRWXO
        if mode & stat.S_ISGID or is_for_group_alone:
            return cls(group_bits=mode & stat.S_IRWXG)
        return PRIVATE

    @property
    def folder_mode(self) -> int:
        return stat.S_IRWXU | self.group_bits

    @property
    def file_mode(self) -> int:
        return self.folder_mode & _READ_AND_WRITE_BITS

    def make_folder(self, folder: Path) -> None:
        """Make a folder and those above it. One that exists is left as it is."""
        if folder.is_dir():
            return
        self.make_folder(folder.parent)
        with suppress(FileExistsError):
            folder.mkdir(self.folder_mode)
            self._undo_umask(folder, self.folder_mode | stat.S_ISGID)

    def create(self, path: Path) -> FileIO:
        """Open a new file for writing, unbuffered. Raises FileExistsError."""
        file = FileIO(path, "x", opener=lambda name, flags: os.open(name, flags, self.file_mode))
        self._undo_umask(path, self.file_mode)
        return file

    def write(self, path: Path, data: bytes) -> None:
        """Write a new file, and wait until it is on the disk. Raises FileExistsError."""
        with BufferedWriter(self.create(path)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())

    def is_exceeded_by(self, path: Path) -> bool:
        """Return whether a file or folder is open to anyone whom this access leaves out."""
        return bool(path.lstat().st_mode & _PERMISSION_BITS & ~self.folder_mode)

    def restrict(self, path: Path) -> None:
        """Remove from a file or folder any permissions that this access does not give.

        A link, another user's file and a file on a disk without modes stay as they are.
        """
        if os.name != "posix":
            return
        with suppress(OSError):
            status = path.lstat()
            if status.st_uid == os.geteuid() and not stat.S_ISLNK(status.st_mode):
                path.chmod(stat.S_IMODE(status.st_mode) & (self.folder_mode | stat.S_ISGID))

    def _undo_umask(self, path: Path, mode: int) -> None:
        """Give a new file or folder the group's bits, which the umask may have taken off."""
        if self.group_bits:
            with suppress(OSError):  # some network disks have no modes
                path.chmod(mode)


PRIVATE = Access()
