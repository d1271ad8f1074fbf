"""An editor's images: taking an upload, and showing one that is stored."""

from starlette.responses import PlainTextResponse, Response

from newsposts_dagster.actions.images import upload_image
from newsposts_dagster.content.images import load_image
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.doors.desk.pages import Pages, Visit
from newsposts_dagster.doors.desk.wording import words

pages = Pages()


@pages.upload("/images")
def upload(visit: Visit) -> Response:
    """Answers with the digest that a form then carries, or with why the file cannot be used."""
    assert visit.file
    try:
        return PlainTextResponse(upload_image(*visit.acting, visit.file, visit.query.get("name") or "That file").digest)
    except Refused as refusal:
        return PlainTextResponse(words(refusal), 409)


@pages.get("/image/{digest}")
def image(visit: Visit, digest: str) -> Response:
    if not (stored := load_image(visit.db, digest)):
        raise Refused("there is no such image")
    return Response(stored.content, media_type=stored.media_type, headers={"Cache-Control": "private, max-age=3600"})
