"""The outbox's page, feed and image files, written afresh from the database."""

import functools
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import UUID

from newsposts_dagster.content.images import load_image
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.files import write_atomically

if TYPE_CHECKING:
    from jinja2 import Environment

THREADS_SHOWN = 200

_SHOWN = """
WITH firsts AS (SELECT * FROM outbox_posts WHERE channel = %s AND root IS NULL ORDER BY posted_at DESC LIMIT %s)
SELECT key, root, text, link, has_card, warning, images, posted_at, edited_at
FROM (TABLE firsts UNION ALL SELECT * FROM outbox_posts WHERE root = ANY(ARRAY(SELECT key FROM firsts))) shown
ORDER BY posted_at DESC"""


class OutboxPost(NamedTuple):
    key: UUID
    root: UUID | None
    text: str
    link: str | None
    has_card: bool
    warning: str | None
    images: list[dict[str, Any]]
    posted_at: datetime
    edited_at: datetime | None


@functools.cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader

    return Environment(loader=PackageLoader("newsposts_dagster.channels.platforms.outbox"), autoescape=True)


def write_pages(db: Db, channel: str, folder: Path) -> Path:
    """Returns the page's file."""
    posts, replies = db.all(OutboxPost, _SHOWN, [channel, THREADS_SHOWN]), defaultdict(list)
    for post in reversed(posts):
        replies[post.root].append(post)
    _write_images(db, folder / "images", {image["file"] for post in posts for image in post.images})
    for name in ("feed.xml", "index.html"):
        page = _templates().get_template(name).render(channel=channel, posts=posts, replies=replies, updated=now())
        write_atomically(folder / name, page.encode())
    return folder / "index.html"


def _write_images(db: Db, folder: Path, shown: set[str]) -> None:
    written = {file.name for file in folder.glob("[!.]*")}
    for name in written - shown:
        (folder / name).unlink(missing_ok=True)
    for name in shown - written:
        if image := load_image(db, Path(name).stem):  # where retention has pruned it, the page shows its alt text
            write_atomically(folder / name, image.content)
