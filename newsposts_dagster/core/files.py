"""Reads files of unknown size, and writes them so that a reader, or a crash, never meets half of one."""

import os
import tempfile
from pathlib import Path


def read_up_to(path: Path, limit: int) -> bytes:
    """One byte past the limit at most, so the length shows that a file is too large."""
    with path.open("rb") as file:
        return file.read(limit + 1)


def write_whole(path: Path, content: bytes, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
