"""Clips live in Postgres in chunks, by digest: an approval binds their bytes, and none is ever whole in memory."""

import hashlib
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ByteSize, ConfigDict

from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.errors import Refused

CHUNK = 4 * 1024 * 1024  # a multiple of 256 KiB, as resumable uploads need
PRUNED = "the file is no longer stored; give it again with newsposts submit --video"


class Media(BaseModel):
    model_config = ConfigDict(frozen=True)

    digest: str
    size: int
    media_type: str
    title: str
    name: str = ""  # of the file that was submitted
    width: int | None = None  # of an image, the right way up
    height: int | None = None

    @property
    def kind(self) -> str:
        """`video` or `image`, as in `Channel.takes`."""
        return self.media_type.partition("/")[0]

    @property
    def summary(self) -> str:
        """Which file it is, for an editor."""
        return f"{self.name} ({ByteSize(self.size).human_readable(True, ' ')}, SHA-256 {self.digest[:12]})".lstrip()


def is_stored(db: Db, digest: str) -> bool:
    """False once a published clip's file has been pruned."""
    return bool(scalar(db, "SELECT EXISTS (SELECT FROM media_chunks WHERE digest = %s)", [digest]))


def store_media(db: Db, path: Path, media: Media) -> None:
    with path.open("rb") as file, db.transaction():
        query = """INSERT INTO media (digest, size, media_type, width, height)
                   VALUES (%(digest)s, %(size)s, %(media_type)s, %(width)s, %(height)s) ON CONFLICT DO NOTHING"""
        db.execute(query, media.model_dump())
        if not is_stored(db, media.digest):
            stored = hashlib.sha256()
            for number, chunk in enumerate(iter(lambda: file.read(CHUNK), b"")):
                stored.update(chunk)
                db.execute("INSERT INTO media_chunks VALUES (%s, %s, %b)", [media.digest, number, chunk])
            if (stored.hexdigest(), file.tell()) != (media.digest, media.size):
                raise Refused(f"{path} changed while it was being read; submit it again")


def read_media(db: Db, digest: str, start: int, end: int) -> Iterator[bytes]:
    """The bytes from `start` up to `end`, a chunk at a time."""
    for number in range(start // CHUNK, -(-end // CHUNK)):
        query = "SELECT content FROM media_chunks WHERE digest = %s AND number = %s"
        if (row := db.execute(query, [digest, number], binary=True).fetchone()) is None:
            raise Refused(PRUNED)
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
