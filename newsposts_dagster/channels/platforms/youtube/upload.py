"""YouTube's resumable upload. The server says how much it has, so an upload goes on from there after any failure."""

from collections.abc import Callable

from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.channels.toolkit.responses import unreadable
from newsposts_dagster.channels.toolkit.uploads import STEP, UploadLog
from newsposts_dagster.clients.http.wire import Response, WireError
from newsposts_dagster.content.media import CHUNK, Media, MediaStream
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db

INCOMPLETE = 308


def _received(response: Response) -> int:
    return int(response.headers.get("range", "").removeprefix("bytes=0-") or -1) + 1


def resume(db: Db, media: Media, progress: UploadLog, put: Callable[..., Response]) -> Response:
    """The answer that ended the upload, a success or not. Raises `NotReady` while there is more to send."""
    response = put(headers={"Content-Range": f"bytes */{media.size}"})
    first, stop_at = None, now() + STEP
    while response.status_code == INCOMPLETE:
        start = _received(response)
        first = start if first is None else first
        if start > first and now() > stop_at:
            raise progress.uploading(start, media.size)
        end = min(start + CHUNK, media.size)
        headers = {
            "Content-Range": f"bytes {start}-{end - 1}/{media.size}",
            "Content-Length": str(end - start),
            "Content-Type": media.media_type,
        }
        try:
            response = put(headers=headers, content=MediaStream(db, media.digest, start, end))
            if response.is_server_error or (response.status_code == INCOMPLETE and _received(response) <= start):
                raise unreadable(response)
        except (WireError, Blocked):
            if start == first:
                raise
            raise progress.uploading(start, media.size, broken=True) from None  # it got further, so no try is spent
    return response
