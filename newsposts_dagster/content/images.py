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


def store_image(db: Db, image: Image) -> None:
    db.execute(
        """INSERT INTO images (digest, media_type, content) VALUES (%s, %s, %s)
           ON CONFLICT (digest) DO UPDATE SET stored_at = now()""",  # or a prune under way could take it
        [image.digest, image.media_type, image.content],
    )


def load_image(db: Db, digest: str | None) -> Image | None:
    row = db.execute("SELECT content, media_type FROM images WHERE digest = %s", [digest]).fetchone()
    return Image(*row) if row else None
