"""Clips live in Postgres in chunks, by digest: an approval binds their bytes, and none is ever whole in memory."""

import hashlib
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused

CHUNK = 4 * 1024 * 1024  # a multiple of 256 KiB, as resumable uploads need


class Media(BaseModel):
    model_config = ConfigDict(frozen=True)

    digest: str
    size: int
    media_type: str
    title: str


def store_media(db: Db, path: Path, media_type: str, title: str) -> Media:
    with path.open("rb") as file, db.transaction():
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        media = Media(digest=digest, size=file.tell(), media_type=media_type, title=title)
        query = "INSERT INTO media (digest, size, media_type) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
        if db.execute(query, [digest, media.size, media_type]).rowcount:
            file.seek(0)
            stored = hashlib.sha256()
            for number, chunk in enumerate(iter(lambda: file.read(CHUNK), b"")):
                stored.update(chunk)
                db.execute("INSERT INTO media_chunks VALUES (%s, %s, %b)", [digest, number, chunk])
            if stored.hexdigest() != digest:
                raise Refused(f"{path} changed while it was being read; submit it again")
    return media


def read_media(db: Db, digest: str, start: int, end: int) -> Iterator[bytes]:
    """The bytes from `start` up to `end`, a chunk at a time."""
    for number in range(start // CHUNK, -(-end // CHUNK)):
        query = "SELECT content FROM media_chunks WHERE digest = %s AND number = %s"
        if (row := db.execute(query, [digest, number], binary=True).fetchone()) is None:
            raise Refused(f"the file {digest[:8]} is no longer stored")
        yield row.content[max(start - number * CHUNK, 0) : end - number * CHUNK]


@dataclass(frozen=True)
class _Stream:
    read: Callable[[], Iterator[bytes]]

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in self.read():
            yield piece


def stream_media(db: Db, digest: str, start: int, end: int) -> AsyncIterable[bytes]:
    """A request's body. It can be sent again, and a finished request that awaits collection holds none of it."""
    return _Stream(lambda: read_media(db, digest, start, end))
