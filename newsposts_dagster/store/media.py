"""Stores images and clips' files. `content/` reads them, since platforms need to."""

import hashlib
import io
from collections.abc import Collection
from pathlib import Path

from newsposts_dagster.content.images import Image
from newsposts_dagster.content.media import CHUNK, Media, is_stored
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused


def store_image(db: Db, image: Image) -> None:
    db.execute(
        """INSERT INTO images (digest, media_type, content) VALUES (%s, %s, %s)
           ON CONFLICT (digest) DO UPDATE SET stored_at = now()""",  # or a prune under way could take it
        [image.digest, image.media_type, image.content],
    )


def missing_images(db: Db, digests: Collection[str]) -> set[str]:
    """Those that are not stored. The others start their retention afresh."""
    query = "UPDATE images SET stored_at = now() WHERE digest = ANY(%s::text[]) RETURNING digest"
    return set(digests) - set(db.all(str, query, [list(digests)]) if digests else ())


def store_media(db: Db, content: Path | bytes, media: Media) -> None:
    with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file, db.transaction():
        query = """INSERT INTO media (digest, size, media_type, width, height)
                   VALUES (%(digest)s, %(size)s, %(media_type)s, %(width)s, %(height)s) ON CONFLICT DO NOTHING"""
        db.execute(query, media.model_dump())
        if not is_stored(db, media.digest):
            stored = hashlib.sha256()
            for number, chunk in enumerate(iter(lambda: file.read(CHUNK), b"")):
                stored.update(chunk)
                db.execute("INSERT INTO media_chunks VALUES (%s, %s, %b)", [media.digest, number, chunk])
            if (stored.hexdigest(), file.tell()) != (media.digest, media.size):
                raise Refused(f"{media.name} changed while it was being read; submit it again")
