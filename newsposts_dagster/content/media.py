"""Clips live in Postgres in chunks, by digest: an approval binds their bytes, and none is ever whole in memory."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass

from psycopg.rows import scalar_row
from pydantic import BaseModel, ByteSize, ConfigDict

from newsposts_dagster.core.database import Db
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
    return db.one(bool, "SELECT EXISTS (SELECT FROM media_chunks WHERE digest = %s)", [digest])


def read_media(db: Db, digest: str, start: int, end: int) -> Iterator[bytes]:
    """The bytes from `start` up to `end`, a chunk at a time."""
    for number in range(start // CHUNK, -(-end // CHUNK)):
        query = "SELECT content FROM media_chunks WHERE digest = %s AND number = %s"
        if (
            chunk := db.cursor(binary=True, row_factory=scalar_row).execute(query, [digest, number]).fetchone()
        ) is None:
            raise Refused(PRUNED)
        yield chunk[max(start - number * CHUNK, 0) : end - number * CHUNK]


@dataclass(frozen=True)
class MediaStream:
    """`read_media` as a request body that can be sent more than once, and keeps no chunk in memory between sends."""

    db: Db
    digest: str
    start: int
    end: int

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in read_media(self.db, self.digest, self.start, self.end):
            yield piece
