"""Each outbox's own page and feed, as that channel wrote them."""

from starlette.responses import Response

from newsposts_dagster.channels.platforms.outbox.channel import outbox_folder
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.doors.desk.guard import POLICY
from newsposts_dagster.doors.desk.pages import Pages, Visit

pages = Pages()


@pages.get("/outbox/{channel}/")
def page(visit: Visit, channel: str) -> Response:
    return _file(visit, channel, "index.html", "text/html")


@pages.get("/outbox/{channel}/feed.xml")
def feed(visit: Visit, channel: str) -> Response:
    return _file(visit, channel, "feed.xml", "application/atom+xml")


def _file(visit: Visit, channel: str, name: str, media_type: str) -> Response:
    for folder in outbox_folder(visit.home.store.folder).glob("*"):
        if folder.name == channel and (folder / name).is_file():
            headers = {"Content-Security-Policy": f"{POLICY}; style-src 'unsafe-inline'"}
            return Response((folder / name).read_bytes(), headers=headers, media_type=media_type)
    raise Refused(f'nothing has been posted to an outbox named "{channel}"')
