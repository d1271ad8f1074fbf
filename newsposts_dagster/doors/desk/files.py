"""Serves files: a clip, to an editor or to a platform that holds its signed link, and each outbox's page and feed."""

import re
from collections.abc import Callable, Iterator

import psycopg
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from newsposts_dagster.channels.platforms.outbox.channel import outbox_folder
from newsposts_dagster.content.images import Image
from newsposts_dagster.content.media import CHUNK, PRUNED, Media, is_stored, read_media
from newsposts_dagster.content.media_links import PATH, linked_file
from newsposts_dagster.core.database import Store
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.newsrooms import MAIN
from newsposts_dagster.doors.desk.guard import POLICY
from newsposts_dagster.doors.desk.pages import Pages, Visit
from newsposts_dagster.store.clips import load_clip

pages = Pages()

_RANGE = re.compile(r"bytes=([0-9]{1,18})-([0-9]{0,18})|bytes=-([0-9]{1,18})")


def _span(header: str, size: int) -> tuple[int, int] | None:
    """None asks for the whole file, which HTTP allows as the answer to several ranges or a malformed one."""
    if not (asked := _RANGE.fullmatch(header)):
        return None
    if asked[3]:
        return max(size - int(asked[3]), 0), size
    return int(asked[1]), min(int(asked[2] or size) + 1, size)


def _pieces(store: Store, digest: str, start: int, end: int) -> Iterator[bytes]:
    """A slow reader holds no connection to the database."""
    while start < end:
        stop = min((start // CHUNK + 1) * CHUNK, end)
        with store.connect() as db:
            [piece] = read_media(db, digest, start, stop)
        yield piece
        start = stop


def _stream(store: Store, media: Media, method: str, asked: str) -> Response:
    span = _span(asked, media.size)
    start, end = span or (0, media.size)
    if start >= end:
        return Response(status_code=416, headers={"Content-Range": f"bytes */{media.size}"})
    headers = {"Accept-Ranges": "bytes", "Content-Length": str(end - start), "ETag": f'"{media.digest}"'}
    if span:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{media.size}"
    body = () if method == "HEAD" else _pieces(store, media.digest, start, end)
    return StreamingResponse(body, 206 if span else 200, headers, media.media_type)


@pages.get("/story/{item}/file")
def clip_file(visit: Visit, item: str) -> Response:
    if not (clip := load_clip(visit.db, item)):
        raise Refused("there is no such clip")
    if not is_stored(visit.db, clip.media.digest):
        raise Refused(PRUNED)
    return _stream(visit.home.store, clip.media, visit.method, visit.headers.get("range", ""))


def file_route(store_of: Callable[[str], Store | None]) -> Route:
    """The signature stands in for a sign-in."""

    def serve(request: Request) -> Response:
        invalid = PlainTextResponse("This link has expired, or is not valid.", 404)
        if not (store := store_of(request.path_params.get("newsroom", MAIN))):
            return invalid
        try:
            with store.connect() as db:
                media = linked_file(store, db, request.path_params["claim"], request.query_params.get("signature", ""))
        except psycopg.OperationalError:
            return PlainTextResponse("The database is away.", 503)
        if media is None:
            return invalid
        if isinstance(media, Image):
            return Response(media.content, media_type=media.media_type)
        return _stream(store, media, request.method, request.headers.get("range", ""))

    return Route(f"{PATH}/{{claim}}", serve, methods=["GET"])


@pages.get("/outbox/{channel}/")
def outbox_page(visit: Visit, channel: str) -> Response:
    return _outbox_file(visit, channel, "index.html", "text/html")


@pages.get("/outbox/{channel}/feed.xml")
def outbox_feed(visit: Visit, channel: str) -> Response:
    return _outbox_file(visit, channel, "feed.xml", "application/atom+xml")


@pages.get("/outbox/{channel}/images/{name}")
def outbox_image(visit: Visit, channel: str, name: str) -> Response:
    if not (file := re.fullmatch(r"[0-9a-f]{64}\.(jpg|png)", name)):
        raise Refused("there is no such image")
    return _outbox_file(visit, channel, f"images/{name}", "image/png" if file[1] == "png" else "image/jpeg")


def _outbox_file(visit: Visit, channel: str, name: str, media_type: str) -> Response:
    for folder in outbox_folder(visit.home.store.own_folder).glob("*"):
        if folder.name == channel and (folder / name).is_file():
            headers = {"Content-Security-Policy": f"{POLICY}; style-src 'unsafe-inline'; img-src 'self'"}
            return Response((folder / name).read_bytes(), headers=headers, media_type=media_type)
    raise Refused(f'nothing has been posted to an outbox named "{channel}"')
