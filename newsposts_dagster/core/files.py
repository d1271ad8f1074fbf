"""Reading and writing files: size limits, atomic writes, decoding, and the files that ship with the package."""

import codecs
import json
import os
import tempfile
from pathlib import Path


def read_up_to(path: Path, limit: int) -> bytes:
    """One byte past the limit at most, so the length shows that a file is too large."""
    with path.open("rb") as file:
        return file.read(limit + 1)


def write_atomically(path: Path, content: bytes, mode: int = 0o644) -> None:
    """Neither a reader nor a crash ever sees half of the file."""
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


def bundled(name: str) -> Path:
    """A file that is at the top of a checkout, and inside the package in a wheel."""
    package = Path(__file__).resolve().parent.parent
    return (package / "bundled" if (package / "bundled").is_dir() else package.parent) / name


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "ignore"), error.end


codecs.register_error("as_windows", _as_windows)


def decode(data: bytes) -> str:
    """UTF-8 or UTF-16, with or without a byte-order mark. A byte that fits neither is Windows-1252, as Excel saves."""
    return data.decode(json.detect_encoding(data), "as_windows")
