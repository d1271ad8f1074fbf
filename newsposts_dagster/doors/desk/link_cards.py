"""Keeps what the composer has read of a link for some minutes, so that typing fetches nothing."""

import threading
import time
from dataclasses import replace

from newsposts_dagster.actions.compose import with_link_read
from newsposts_dagster.doors.desk.pages import Visit
from newsposts_dagster.drafting.story import Story
from newsposts_dagster.store.media import store_image

KEPT_FOR = 900  # seconds
MOST_KEPT = 64

_read: dict[tuple[str, str], tuple[float, Story]] = {}  # by session and link, oldest first
_lock = threading.Lock()


def with_card(visit: Visit, story: Story, *, may_fetch: bool) -> Story | None:
    """The story with its link's page and cards, or None if the link is unread."""
    key = f"{visit.session_id} {visit.root}", story.link
    read_at, read = _read.get(key, (0.0, None))
    if story.link and may_fetch and (not read or time.monotonic() - read_at > KEPT_FOR):
        read = with_link_read(*visit.acting, story)
        for image in read.preview_images:
            store_image(visit.db, image)
        read = replace(read, previews={name: replace(each, image=None) for name, each in read.previews.items()})
        with _lock:
            _read.pop(key, None)
            _read[key] = time.monotonic(), read
            if len(_read) > MOST_KEPT:
                del _read[next(iter(_read))]
    return replace(story, page=read.page, previews=read.previews) if read else None
