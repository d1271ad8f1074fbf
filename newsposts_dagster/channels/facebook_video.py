"""A video's way to a Page. A large one goes in pieces, and nothing is public until the request that finishes it."""

import tempfile
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from newsposts_dagster.channels.base import Session
from newsposts_dagster.channels.graph import error_code
from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.channels.responses import describe, dig, fields_of, unreadable
from newsposts_dagster.channels.staging import STEP, Staging
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.media import CHUNK, Media, read_media
from newsposts_dagster.core.wire import WireError

if TYPE_CHECKING:
    from httpx import Response

WRONG_OFFSET = 1363037  # the error names the right one
UPLOAD_IS_DEAD = {100, 352, 382, 6000, 6001}
UPLOAD_LASTS = timedelta(hours=6)

Post = Callable[..., "Response"]


def fits_one_request(media: Media) -> bool:
    return media.size <= CHUNK


def post_piece(session: Session, post: Post, form: dict[str, Any], field: str, media: Media, *span: int) -> "Response":
    """By way of a file, since Facebook chooses how large a piece is."""
    with tempfile.TemporaryFile() as piece:
        piece.writelines(read_media(session.db, media.digest, *span))
        piece.flush()
        return post(data=form, files={field: (media.digest, piece, media.media_type)})


def _span(reply: Any) -> list[int]:
    return [int(reply["start_offset"]), int(reply["end_offset"])]


def upload(
    session: Session, media: Media, staging: Staging, post: Post, accepted: Callable[["Response"], dict[str, Any]]
) -> dict[str, Any]:
    """The handle of an upload that lacks only its finish. Raises `NotReady` until then."""
    # One that has been tried is never finished again: whether that could post twice is not documented.
    if staging.get("upload") is None or staging.get("tried"):
        opened = accepted(post(data={"upload_phase": "start", "file_size": media.size}))
        raise staging.begin(
            "uploading", upload=opened["upload_session_id"], video=opened["video_id"], span=_span(opened)
        )
    if staging.age > UPLOAD_LASTS:
        raise staging.abandon("the upload has expired", "retry")
    (start, end), stop_at, broken = staging.get("span"), now() + STEP, False
    first = start
    while start < end and not broken and (start == first or now() < stop_at):
        form = {"upload_phase": "transfer", "upload_session_id": staging.get("upload"), "start_offset": start}
        session.wire.deadline = now() + session.wire.timeout * -(-(end - start) // CHUNK)
        try:
            response = post_piece(session, post, form, "video_file_chunk", media, start, end)
            if dig(fields_of(response), "error", "error_subcode") == WRONG_OFFSET:
                following = _span(fields_of(response)["error"]["error_data"])
            elif error_code(response) in UPLOAD_IS_DEAD:
                raise staging.abandon(f"Facebook ended the upload: {describe(response)}", "retry")
            else:
                following = _span(accepted(response))
            if following[0] <= start:
                raise unreadable(response)
            start, end = following
        except (WireError, Blocked):
            if start == first:
                raise
            broken = True  # it got further, so no try is spent
        finally:
            session.wire.deadline = None
    if start > first:
        staging.note(span=[start, end])
        raise staging.uploading(start, media.size, broken=broken)
    staging.note(tried=True)
    return staging.handle
