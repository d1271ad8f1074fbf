"""An empty file in the home, whose name counts the database's uses. It shows that the home was copied or rolled back.

The file is only ever renamed, so it keeps its creation time, which a copy does not. Restoring a snapshot either
replaces it with a copy, or leaves its count ahead of the database's.
"""

import ctypes
import os
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX_SIZE = 256
_BTIME_OFFSET = 80


@dataclass(frozen=True)
class UseMarker:
    folder: Path
    install_id: str
    uses: int

    @classmethod
    def latest(cls, data: Path, install_id: str) -> Self:
        """Creates one if there is none and the folder is writable."""
        folder = data / "uses"
        counts = (path.suffix[1:] for path in folder.glob(f"{install_id}.*"))
        marker = cls(folder, install_id, max((int(count) for count in counts if count.isdecimal()), default=0))
        with suppress(OSError):
            folder.mkdir(exist_ok=True)
            marker.path.touch(exist_ok=False)
        return marker

    @property
    def path(self) -> Path:
        return self.folder / f"{self.install_id}.{self.uses}"

    @property
    def identity(self) -> str:
        """Unchanged by a reboot, a new container or a change of owner. An inode's number can be used again, or be
        made up at each mount, so it serves only where the time of the file's birth is not kept."""
        return _birth_time(self.path) or f"inode {self.path.stat().st_ino}"

    def advance(self, uses: int) -> None:
        with suppress(OSError):  # a marker that is behind raises no alarm
            self.path.rename(self.path.with_suffix(f".{uses}"))

    def remove_others(self) -> None:
        for path in self.folder.glob(f"{self.install_id}.*"):
            if path != self.path:
                path.unlink(missing_ok=True)


def _birth_time(path: Path) -> str | None:
    """The file's creation time, which no program can set. It needs Linux's `statx`, which Python lacks."""
    statx, found = getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer(_STATX_SIZE)
    if statx is None or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, found):
        return None
    [mask], (seconds, nanoseconds) = struct.unpack_from("I", found), struct.unpack_from("qI", found, _BTIME_OFFSET)
    return f"born {seconds}.{nanoseconds:09}" if mask & _STATX_BTIME and seconds else None
