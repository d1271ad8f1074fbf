"""Images live in Postgres, by digest, so an approval binds their bytes and no worker needs another's disk."""

import hashlib
from dataclasses import dataclass

from newsposts_dagster.core.database import Db


@dataclass(frozen=True)
class Image:
    content: bytes
    media_type: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @property
    def extension(self) -> str:
        return "." + self.media_type.removeprefix("image/").replace("jpeg", "jpg")


def load_image(db: Db, digest: str | None) -> Image | None:
    return db.first(Image, "SELECT content, media_type FROM images WHERE digest = %s", [digest])
