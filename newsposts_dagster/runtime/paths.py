"""Private folders, locks on files, and paths short enough for a socket."""

import fcntl
import hashlib
import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import IO

from newsposts_dagster.core.errors import Refused

LONGEST_SOCKET_FOLDER = 80


def own_folder(path: Path, mode: int) -> Path:
    """A folder in a place that others can write to, checked to be ours."""
    with suppress(FileExistsError):
        path.mkdir(mode)
        path.chmod(mode)
    found = path.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o022:
        raise Refused(f"{path} belongs to another user, or others can write to it; remove it")
    return path


def socket_folder(folder: Path) -> Path:
    """The folder itself, or a private link to it when its path is too long or too odd for a socket's address."""
    if re.fullmatch(rf"[\w./-]{{1,{LONGEST_SOCKET_FOLDER}}}", str(folder), re.ASCII):
        return folder
    link = own_folder(Path(f"/tmp/newsposts-{os.geteuid()}"), 0o700) / hashlib.sha256(bytes(folder)).hexdigest()[:16]
    with suppress(FileExistsError):
        link.symlink_to(folder)
    return link


def try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
