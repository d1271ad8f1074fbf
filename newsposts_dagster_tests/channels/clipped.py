"""Approved clips, and the desk's route at which a platform fetches them."""

import hashlib
import random
import socket
import threading
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount

from newsposts_dagster.content.clip import Plan
from newsposts_dagster.core.desk_paths import desk_path
from newsposts_dagster.doors.desk.files import file_route
from newsposts_dagster.ingest.manual.clips import Offer, submit_clips
from newsposts_dagster_tests.fakes.site import picture

MP4 = b"\0\0\0\x18ftypisom\0\0\2\0isommp41"
JPEG = picture((8, 8), "JPEG")


def offer(room, caption, size=1000, title="Port reopens", head=MP4, **plan):
    """A file whose bytes follow from its caption."""
    content = head + random.Random(caption).randbytes(size - len(head))
    (path := room.path / f"{hashlib.sha256(content).hexdigest()}.bin").write_bytes(content)
    return Offer(path, title, plan=Plan(caption=caption, **plan))


def drafted_clips(room, offers):
    """Their items' hashes."""
    added = submit_clips(room.db, room.config, offers, "desk")
    room.poll()
    return [each.submission.item_hash for each in added]


def approved_clip(room, caption="Ships are moving again", **options):
    """Its file."""
    clip = offer(room, caption, **options)
    room.decide(*drafted_clips(room, [clip]))
    return clip.file


def come_back(room):
    """One more pass, as if each post's wait were over."""
    room.tamper("UPDATE publish_log SET retry_at = retry_at - interval '1 hour'")
    room.publish()


@contextmanager
def serving_files(room):
    """Sets the room's `public_url`."""
    route = file_route(lambda newsroom: room.store.of(newsroom))  # the room's store changes if its home is moved
    app = Starlette(routes=[route, Mount(desk_path("{newsroom}"), routes=[route])])
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        room.configure(public_url=f"http://127.0.0.1:{listener.getsockname()[1]}")
        try:
            yield
        finally:
            server.should_exit = True
            thread.join()
