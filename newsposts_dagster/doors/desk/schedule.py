"""The schedule: everything due and posted, by day and channel, and what an editor can do to a post."""

import re
from collections import defaultdict
from datetime import date, datetime, time, timedelta

from starlette.responses import Response

from newsposts_dagster.actions.correct import correct, reschedule, retract
from newsposts_dagster.actions.follow_up import retract_and_replace
from newsposts_dagster.actions.operate import pause, resume
from newsposts_dagster.actions.receipts import Receipt
from newsposts_dagster.actions.refusals import Refusal
from newsposts_dagster.actions.resolve import resolve
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.content.post_parts import Edit
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import one_line
from newsposts_dagster.doors.desk.pages import NO_ACTION, Pages, Visit
from newsposts_dagster.doors.desk.parts_form import after_change, typed_edit
from newsposts_dagster.doors.desk.posts import ShownPost, seen_at, shown_posts
from newsposts_dagster.doors.desk.sheet import shown_revision
from newsposts_dagster.doors.desk.story import show_story
from newsposts_dagster.doors.desk.wording import flash, quoted, words
from newsposts_dagster.reports.schedule import channel_holds, posts_between, stuck_due_and_past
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
    if day:
        start = datetime.combine(day, time(), visit.config.zone)
        rows = {"day": posts_between(visit.db, channel, start, start + DAY, PAGE + 1, skip=(page - 1) * PAGE)}
    else:
        rows = stuck_due_and_past(visit.db, channel, PAGE + 1)
    found = {part: shown_posts(visit, posts[:PAGE]) for part, posts in rows.items()}
    paused = pauses(visit.db, visit.config.channels)
    return visit.render(
        "schedule.html",
        posts=found,
        days={part: _by_day_and_channel(visit, posts) for part, posts in found.items()},
        more={part: posts[PAGE].time for part, posts in rows.items() if len(posts) > PAGE},
        holds=channel_holds(visit.db),
        pauses=paused,
        all_paused=pause_of_all(visit.db) or any(each.of_all for each in paused.values()),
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


def _by_day_and_channel(visit: Visit, posts: list[ShownPost]) -> dict[date, dict[str, list[ShownPost]]]:
    days: dict[date, dict[str, list[ShownPost]]] = defaultdict(lambda: defaultdict(list))
    for post in posts:
        days[post.row.time.astimezone(visit.config.zone).date()][post.row.channel].append(post)
    return days


def _back(visit: Visit) -> str:
    back = visit.form.get("back", "")
    return back if re.fullmatch(r"/(schedule|story/)[\w?=&%+.-]*", back, re.ASCII) else "/schedule"


@pages.post("/schedule/pause")
def pause_or_resume(visit: Visit) -> Response:
    act = resume if visit.form.get("action") == "resume" else pause
    return visit.go(_back(visit), words(act(*visit.acting, visit.form.get("channel") or None)))


@pages.post("/story/{item}/post")
def change_post(visit: Visit, item: str) -> Response:
    story, channel = find_item(visit.db, item), one_line(visit.form.get("channel", ""))
    try:
        if "change" in visit.form:
            visit = after_change(visit, shown_revision(visit, story.item_hash))
        if "change" in visit.form or visit.form.get("action") == "check":
            return show_story(visit, story.item_hash, None, visit.form)
        if visit.form.get("action") == "replace":
            replacement, retraction = retract_and_replace(*visit.acting, story.item_hash, channel)
            said = f"{flash(retraction, title=quoted(story.title))} This draft takes its place."
            return visit.go(f"/queue/{replacement}", said)
        receipt = _act(visit, story.item_hash, channel)
    except Refused as refusal:
        return show_story(visit, story.item_hash, words(refusal), visit.form)
    notes = (f"Note: {remark}." for remark in receipt.remarks)
    return visit.go(_back(visit), " ".join([flash(receipt, title=quoted(story.title)), *notes]))


def _correction(visit: Visit, item_hash: str, channel: str) -> str | Edit:
    drafts = shown_revision(visit, item_hash).drafts if visit.number("revision") else {}
    return typed_edit(visit, drafts[channel], "") if channel in drafts else visit.form.get("text", "")


def _act(visit: Visit, item_hash: str, channel: str) -> Receipt:
    post, seen = (*visit.acting, item_hash, channel), seen_at(visit)
    match visit.form.get("action"):
        case "retract":
            [result] = retract(*post)
            if isinstance(result, Refusal):
                raise result
            return result
        case "reschedule":
            return reschedule(*post, visit.chosen_time(), seen)
        case "now":
            return reschedule(*post, now(), seen)
        case "correct":
            return correct(*post, _correction(visit, item_hash, channel), visit.number("revision"), seen)
        case "posted":
            return resolve(*post, Posted(one_line(visit.form.get("id", ""))), seen)
        case "resend":
            return resolve(*post, "resend", seen, warned=True)  # the warning is beside the button
        case "drop":
            return resolve(*post, "drop", seen)
    raise Refused(NO_ACTION)
