"""Writes files so that a reader, or a crash, never meets half of one."""

import tempfile
from pathlib import Path


def write_whole(path: Path, content: bytes, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as file:
        file.write(content)
    draft = Path(file.name)
    draft.chmod(mode)
    draft.replace(path)
