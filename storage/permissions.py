"""Makes files and folders that only their owner can read, or the group of a folder that is shared.

The umask is left alone, since it belongs to the whole process.
"""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedWriter, FileIO
from pathlib import Path


@dataclass(frozen=True)
class Access:
    group_bits: int = 0

    @classmethod
    def of(cls, folder: Path) -> "Access":
        """Return the access that a lake's folder asks for.

        It is shared where it has the setgid bit, or lets its group write and nobody else in. A mode such
        as 755 or 775 shows no intent, since the usual umasks give those.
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
        return self.folder_mode & 0o666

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
        return bool(path.lstat().st_mode & 0o777 & ~self.folder_mode)

    def restrict(self, path: Path) -> None:
        """Take away any access beyond this. What is another user's, or on a disk without modes, stays as it is."""
        with suppress(OSError):
            found = path.lstat()
            if (
                os.name == "posix"
                and found.st_uid == os.geteuid()
                and not stat.S_ISLNK(found.st_mode)
            ):
                path.chmod(stat.S_IMODE(found.st_mode) & (self.folder_mode | stat.S_ISGID))

    def _undo_umask(self, path: Path, mode: int) -> None:
        if self.group_bits:
            with suppress(OSError):  # some network disks have no modes
                path.chmod(mode)


PRIVATE = Access()
