"""Finding a story, and its page: from its source to each live post."""

from collections.abc import Mapping
from contextlib import suppress
from typing import get_args

from starlette.responses import Response

from newsposts_dagster.actions.article_changes import leave_posts
from newsposts_dagster.actions.follow_up import share_again
from newsposts_dagster.actions.revise import reopen
from newsposts_dagster.actions.source_changes import Choice, answer_source_change
from newsposts_dagster.content.media import is_stored
from newsposts_dagster.content.provenance import provenance_by_channel
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import one_line
from newsposts_dagster.doors.desk.highlights import changes
from newsposts_dagster.doors.desk.pages import NO_ACTION, Pages, Visit
from newsposts_dagster.doors.desk.posts import shown_posts
from newsposts_dagster.doors.desk.sheet import open_sheet
from newsposts_dagster.doors.desk.wording import quoted, words
from newsposts_dagster.reports.schedule import posts_of_item
from newsposts_dagster.reports.story import MOST_FOUND, RECENT, open_revision, runs_of, same_story, search, text_changes
from newsposts_dagster.reports.trail import find_item, trail
from newsposts_dagster.review.source_change import load_changes
from newsposts_dagster.review.view import load_reviews
from newsposts_dagster.store.article_watch import changed_articles
from newsposts_dagster.store.clips import load_clip
from newsposts_dagster.store.follow_ups import live_posts
from newsposts_dagster.store.item_reasons import ItemStatus
from newsposts_dagster.store.revisions import taken_channels
from newsposts_dagster.store.routing import channels_of

pages = Pages()


@pages.get("/stories")
def stories(visit: Visit) -> Response:
    asked, status = one_line(visit.query.get("q", ""))[:2000], visit.query.get("status", "")
    if len(asked) >= 8:  # a shorter word may happen to start a hash
        with suppress(Refused):
            return visit.go(f"/story/{find_item(visit.db, asked).item_hash}")
    return visit.render(
        "stories.html",
        stories=search(visit.db, asked, status),
        asked=asked,
        chosen=status,
        statuses=get_args(ItemStatus),
        shown=MOST_FOUND,
        recent=RECENT,
    )


@pages.get("/story/{item}")
def story(visit: Visit, item: str) -> Response:
    return show_story(visit, item)


def show_story(
    visit: Visit, given: str, error: str | None = None, unsaved: Mapping[str, str] | None = None
) -> Response:
    """`unsaved` holds the fields of a refused form."""
    db, item = visit.db, find_item(visit.db, given)
    current = load_reviews(db, [item.revision_id]) if item.revision_id and item.status == "pending_approval" else []
    labelled = [name for name, channel in visit.config.channels.items() if channel.shows_label]
    clip = load_clip(db, item.item_hash)
    return visit.render(
        "story.html",
        409 if error else 200,
        item=item,
        clip=clip,
        source_change=load_changes(db, [item.item_hash]).get(item.item_hash),
        article_change=changed_articles(db, [item.item_hash]).get(item.item_hash),
        pruned=clip and not is_stored(db, clip.media.digest),
        sheet=open_sheet(visit, item.item_hash),
        posts=shown_posts(visit, posts_of_item(db, item.item_hash)),
        unposted=channels_of(db, visit.config, item.item_hash).keys() - taken_channels(db, item.item_hash),
        live_on={post.channel for post in live_posts(db, item.item_hash)},
        same_story=same_story(db, item.item_hash),
        lapsing=next((r.standing(visit.config) for r in current if r.lapse(visit.config)), None),
        provenance=provenance_by_channel(db, item.item_hash, labelled),
        changes=[(change, changes(change.before, change.text)) for change in text_changes(db, item.item_hash)],
        trail=trail(db, item.item_hash),
        runs=runs_of(db, item.item_hash),
        error=error,
        unsaved=unsaved or {},
    )


@pages.post("/story/{item}/reopen")
def reopen_story(visit: Visit, item: str) -> Response:
    found = find_item(visit.db, item)
    try:
        drafted = reopen(*visit.acting, found.item_hash, seen_closed=True)
    except Refused as refusal:
        return show_story(visit, found.item_hash, words(refusal))
    title, back = quoted(found.title), visit.form.get("next", "")
    if drafted:
        return visit.go(f"/queue/{found.item_hash}", f"Reopened {title}.")
    path = f"/queue/{back}" if back.isalnum() else f"/story/{found.item_hash}"
    return visit.go(path, f"{title} will be drafted, and then join the queue.")


@pages.post("/story/{item}/again")
def share_story_again(visit: Visit, item: str) -> Response:
    found, note = find_item(visit.db, item), visit.form.get("note", "")
    try:
        if not (only := [name for name in visit.config.channels if f"again:{name}" in visit.form]):
            raise Refused("choose at least one channel")
        again, is_new = share_again(*visit.acting, found.item_hash, only, note or None)
    except Refused as refusal:
        return show_story(visit, found.item_hash, words(refusal), {"note": note})
    title = quoted(found.title)
    if not is_new:
        return visit.go(f"/story/{again}", f"A further post about {title} is under way already, so none was added.")
    if open_revision(visit.db, again):
        return visit.go(f"/queue/{again}", f"Here is {title} as it was posted. Give it a new angle, and approve it.")
    return visit.go(f"/story/{again}", f"A new post about {title} will be drafted, and then join the queue.")


@pages.post("/story/{item}/leave")
def leave_as_posted(visit: Visit, item: str) -> Response:
    item_hash = find_item(visit.db, item).item_hash
    return visit.go(f"/story/{item_hash}", words(leave_posts(*visit.acting, item_hash, visit.number("seen") or 0)))


@pages.post("/story/{item}/changed")
def answer_change(visit: Visit, item: str) -> Response:
    item_hash = find_item(visit.db, item).item_hash
    try:
        if not (choice := next((one for one in get_args(Choice) if one == visit.form.get("action")), None)):
            raise Refused(NO_ACTION)
        receipt = answer_source_change(*visit.acting, item_hash, choice, seen=visit.number("seen"))
    except Refused as refusal:
        return show_story(visit, item_hash, words(refusal))
    return visit.go(f"/story/{item_hash}", words(receipt))
