"""Uploads a video to a Page. A large one goes in pieces, and nothing is public until the request that finishes it."""

import tempfile
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from newsposts_dagster.channels.base import Session
from newsposts_dagster.channels.outcomes import Blocked, NotReady
from newsposts_dagster.channels.toolkit.meta_graph import error_code, error_subcode
from newsposts_dagster.channels.toolkit.responses import describe, dig, fields_of
from newsposts_dagster.channels.toolkit.uploads import STEP, UploadLog
from newsposts_dagster.clients.http.wire import Response, WireError
from newsposts_dagster.content.media import CHUNK, Media, read_media
from newsposts_dagster.core.clock import now

WRONG_OFFSET = 1363037  # the error names the right one, which can be an earlier one
BAD_FORMAT = 352
UPLOAD_IS_DEAD = {100, 382, 6000, 6001}  # unless the error says that it is transient
LEAST_SETBACKS = 3  # that an upload is allowed
BYTES_PER_SETBACK = 10_000_000  # a larger file is allowed more
UPLOAD_LASTS = timedelta(hours=6)
# Facebook tells a file's format by its name.
EXTENSIONS = {"video/quicktime": "mov", "video/webm": "webm", "video/x-matroska": "mkv", "video/x-msvideo": "avi"}

SendForm = Callable[..., Response]


def fits_one_request(media: Media) -> bool:
    return media.size <= CHUNK


def post_piece(
    session: Session, post: SendForm, form: dict[str, Any], field: str, media: Media, *span: int
) -> Response:
    """By way of a file, since Facebook chooses how large a piece is."""
    with tempfile.TemporaryFile() as piece:
        piece.writelines(read_media(session.db, media.digest, *span))
        piece.flush()
        name = f"{media.digest}.{EXTENSIONS.get(media.media_type, 'mp4')}"
        return post(data=form, files={field: (name, piece, media.media_type)})


def _span(reply: Any) -> list[int]:
    return [int(reply["start_offset"]), int(reply["end_offset"])]


def _go_back(media: Media, progress: UploadLog, span: list[int], response: Response) -> NotReady:
    """Carry on from a piece that has been sent before, a bounded number of times."""
    setbacks = (progress.get("setbacks") or 0) + 1
    if setbacks > max(LEAST_SETBACKS, media.size // BYTES_PER_SETBACK):
        return progress.abandon(f"Facebook ended the upload: {describe(response)}", "retry")
    progress.note(span=span, setbacks=setbacks)
    return progress.uploading(span[0], media.size, broken=setbacks > 1)


def upload(
    session: Session,
    media: Media,
    progress: UploadLog,
    post: SendForm,
    accepted: Callable[[Response], dict[str, Any]],
) -> dict[str, Any]:
    """The handle of an upload that lacks only its finish. Raises `NotReady` until then."""
    # One that has been tried is never finished again: whether that could post twice is not documented.
    if progress.get("upload") is None or progress.get("tried"):
        opened = accepted(post(data={"upload_phase": "start", "file_size": media.size}))
        raise progress.begin(
            "uploading", upload=opened["upload_session_id"], video=opened["video_id"], span=_span(opened)
        )
    if progress.age > UPLOAD_LASTS:
        raise progress.abandon("the upload has expired", "retry")
    (start, end), stop_at, broken = progress.get("span"), now() + STEP, False
    first = start
    while start < end and not broken and (start == first or now() < stop_at):
        form = {"upload_phase": "transfer", "upload_session_id": progress.get("upload"), "start_offset": start}
        session.wire.deadline = now() + session.wire.timeout * -(-(end - start) // CHUNK)
        try:
            response = post_piece(session, post, form, "video_file_chunk", media, start, end)
            error = fields_of(response).get("error")
            if error_subcode(response) == WRONG_OFFSET and dig(error, "error_data", "start_offset") is not None:
                following = _span(dig(error, "error_data"))
            elif error_code(response) == BAD_FORMAT:
                raise progress.abandon(f"Facebook refused the file: {describe(response)}", "fail")
            elif error_code(response) not in UPLOAD_IS_DEAD:
                following = _span(accepted(response))
            elif dig(error, "is_transient"):
                following = [start, end]
            else:
                raise progress.abandon(f"Facebook ended the upload: {describe(response)}", "retry")
            if following[0] <= start:
                raise _go_back(media, progress, following, response)
            start, end = following
        except (WireError, Blocked):
            if start == first:
                raise
            broken = True  # it got further, so no try is spent
        finally:
            session.wire.deadline = None
    if start > first:
        progress.note(span=[start, end])
        raise progress.uploading(start, media.size, broken=broken)
    progress.note(tried=True)
    return progress.handle
