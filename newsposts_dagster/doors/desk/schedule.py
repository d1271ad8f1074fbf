"""The schedule: everything due and posted, by day and channel, and what an editor can do to a post."""

import re
from collections import defaultdict
from datetime import date, datetime, time, timedelta
from typing import Any

from starlette.responses import Response

from newsposts_dagster.actions.access import acting
from newsposts_dagster.actions.correct import SOON, Receipt, correct, reschedule, retract
from newsposts_dagster.actions.resolve import resolve
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import scalar
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import one_line, shorten
from newsposts_dagster.doors.desk.pages import Pages, Visit
from newsposts_dagster.doors.desk.posts import LAST_ACTION, NEEDS_PERSON, TIME, Post, load_posts
from newsposts_dagster.doors.desk.story import show_story
from newsposts_dagster.doors.desk.templating import without_commands
from newsposts_dagster.publishing.holds import set_paused
from newsposts_dagster.reports.trail import find_item
from newsposts_dagster.store.accounts import shared_accounts
from newsposts_dagster.store.pauses import pause_of_all, pauses

pages = Pages()

PAGE = 60
DAY = timedelta(days=1)


@pages.get("/schedule")
def schedule(visit: Visit) -> Response:
    """With `day`, that day alone, a page at a time."""
    channel, day, page = visit.query.get("channel") or None, *_day_and_page(visit)
    on = "channel = %(channel)s AND" if channel else ""
    params: dict[str, Any] = {"channel": channel, "most": PAGE + 1, "skip": (page - 1) * PAGE}
    first, last = f"ORDER BY {TIME}, id LIMIT %(most)s", f"ORDER BY {TIME} DESC, id DESC LIMIT %(most)s"
    if day:
        start = datetime.combine(day, time(), visit.config.zone)
        params |= {"start": start, "end": start + DAY}
        parts = {"day": f"{TIME} >= %(start)s AND {TIME} < %(end)s {first} OFFSET %(skip)s"}
    else:
        parts = {
            # Ordered by id + 0 and due_at, so that the few open rows are found by their own index.
            "stuck": f"{NEEDS_PERSON} ORDER BY id + 0 LIMIT %(most)s",
            "due": "state = 'scheduled' ORDER BY due_at, id LIMIT %(most)s",
            "past": f"state <> 'scheduled' AND NOT {NEEDS_PERSON} {last}",
        }
    found = {part: load_posts(visit, f"{on} {selection}", params) for part, selection in parts.items()}
    paused = pauses(visit.db, visit.config.channels)
    return visit.render(
        "schedule.html",
        posts={part: posts[:PAGE] for part, posts in found.items()},
        days={part: _by_day_and_channel(visit, posts[:PAGE]) for part, posts in found.items()},
        more={part: posts[PAGE].row.time for part, posts in found.items() if len(posts) > PAGE},
        channels=_channels(visit),
        pauses=paused,
        all_paused=pause_of_all(visit.db) or any(pause.of_all for pause in paused.values()),
        sharing={name: names for names in shared_accounts(visit.db, visit.config.channels) for name in names},
        channel=channel,
        day=day,
        page=page,
        today=now().astimezone(visit.config.zone).date(),
        one_day=DAY,
    )


def _day_and_page(visit: Visit) -> tuple[date | None, int]:
    day, page = visit.query.get("day"), visit.query.get("page", "1")
    if not day:
        return None, 1
    try:
        if day.startswith("2") and 0 < int(page) < 10**6:
            return date.fromisoformat(day), int(page)
    except ValueError:
        pass
    raise Refused("the schedule has no such day or page; write a day like 2027-03-01")


def _by_day_and_channel(visit: Visit, posts: list[Post]) -> dict[date, dict[str, list[Post]]]:
    days: dict[date, dict[str, list[Post]]] = defaultdict(lambda: defaultdict(list))
    for post in posts:
        days[post.row.time.astimezone(visit.config.zone).date()][post.row.channel].append(post)
    return days


def _channels(visit: Visit) -> list[Any]:
    return visit.db.execute(
        "SELECT name, held FROM unnest(%s::text[]) AS name LEFT JOIN channels USING (name) ORDER BY name",
        [list(visit.config.channels)],
    ).fetchall()


def _back(visit: Visit) -> str:
    back = visit.form.get("back", "")
    return back if re.fullmatch(r"/(schedule|story/)[\w?=&%+.-]*", back, re.ASCII) else "/schedule"


@pages.post("/schedule/pause")
def pause(visit: Visit) -> Response:
    channel, paused = visit.form.get("channel") or None, visit.form.get("action") != "resume"
    return visit.go(_back(visit), set_paused(visit.db, visit.config, channel, paused, by=visit.editor))


@pages.post("/story/{item}/post")
def change_post(visit: Visit, item: str) -> Response:
    story = find_item(visit.db, item)
    try:
        receipt = _act(visit, story.item_hash, one_line(visit.form.get("channel", "")))
        if receipt.refused:
            raise Refused(receipt.message)
    except Refused as refusal:
        return show_story(visit, story.item_hash, str(refusal), {"text": visit.form.get("text", "")})
    subject = f"“{shorten(story.title, 70)}” on {receipt.channel}"
    news = receipt.message.replace(f"Post {story.item_hash[:8]} {receipt.channel}", subject, 1)
    news = without_commands(news.replace(SOON, "shortly"))
    return visit.go(_back(visit), " ".join([news, *(f"Note: {remark}." for remark in receipt.remarks)]))


def _act(visit: Visit, item_hash: str, channel: str) -> Receipt:
    """An old page can still stop a post, but not undo a correction or resend without the new evidence in view."""
    db, action = visit.db, one_line(visit.form.get("action", ""))
    if action == "retract":
        return retract(db, visit.config, visit.actor, item_hash, channel)[0]
    with acting(db, visit.config, visit.actor, shorten(action, 20), item_hash):
        query = f"SELECT {LAST_ACTION}::text FROM publish_log WHERE item_hash = %s AND channel = %s"
        latest = scalar(db, query, [item_hash, channel])
        if visit.form.get("seen", latest) != latest:
            raise Refused("an editor has acted on this post since that page was shown; look at it again")
        return _change(visit, action, item_hash, channel)


def _change(visit: Visit, action: str, item_hash: str, channel: str) -> Receipt:
    db, config, actor = visit.db, visit.config, visit.actor
    match action:
        case "reschedule":
            return reschedule(db, config, actor, item_hash, channel, visit.chosen_time())
        case "now":
            return reschedule(db, config, actor, item_hash, channel, now())
        case "correct":
            return correct(db, config, actor, item_hash, channel, visit.form.get("text", ""), visit.number("revision"))
        case "posted":
            if not (post_id := one_line(visit.form.get("id", ""))):
                raise Refused("give the post's id on the platform")
            post, news = resolve(db, config, visit.editor, item_hash, channel, Posted(post_id)), "recorded as published"
        case "resend":
            post, news = resolve(db, config, visit.editor, item_hash, channel, "resend"), "scheduled again"
        case "drop":
            post, news = resolve(db, config, visit.editor, item_hash, channel, "drop"), "dropped"
        case _:
            raise Refused("the form names no action; reload the page")
    return Receipt(channel, f"Post {post.name} is {news}.")
