"""The answer to a change at a story's source, which holds its unsent posts."""

from typing import get_args

from starlette.responses import Response

from newsposts_dagster.actions.source_changes import Choice, settle_change
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.doors.desk.pages import Pages, Visit
from newsposts_dagster.doors.desk.story import show_story
from newsposts_dagster.reports.trail import find_item

pages = Pages()


@pages.post("/story/{item}/changed")
def settle(visit: Visit, item: str) -> Response:
    item_hash = find_item(visit.db, item).item_hash
    try:
        choice = next((one for one in get_args(Choice) if one == visit.form.get("action")), None)
        if choice is None:
            raise Refused("the form names no action; reload the page")
        news = settle_change(visit.db, visit.config, visit.actor, item_hash, choice, seen=visit.number("seen"))
    except Refused as refusal:
        return show_story(visit, item_hash, str(refusal))
    return visit.go(f"/story/{item_hash}", news)
