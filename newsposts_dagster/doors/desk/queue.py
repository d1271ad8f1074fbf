"""The queue: one story at a time, and the decision on it."""

from datetime import datetime
from typing import Any

from starlette.responses import Response

from newsposts_dagster.actions.access import acting
from newsposts_dagster.actions.decide import decide
from newsposts_dagster.actions.edit_and_approve import edit_and_approve
from newsposts_dagster.actions.revise import redraft
from newsposts_dagster.content.images import load_image
from newsposts_dagster.content.provenance import verifiable
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import one_line, shorten
from newsposts_dagster.doors.desk.open_reviews import Sheet, open_sheet, waiting
from newsposts_dagster.doors.desk.pages import Pages, Visit
from newsposts_dagster.doors.desk.previews import edits_in, preview, shown_revision
from newsposts_dagster.doors.desk.story import show_story
from newsposts_dagster.drafting.backlog import backlog
from newsposts_dagster.reports.trail import find_item
from newsposts_dagster.review.source_change import held_changes, load_changes
from newsposts_dagster.store.revisions import Revision
from newsposts_dagster.store.timetable import NO_SLOT

pages = Pages()

LONGEST_REMARK = 1000


@pages.get("/")
def queue(visit: Visit) -> Response:
    stories = waiting(visit.db)
    return _show(visit, open_sheet(visit, stories[0].item_hash) if stories else None, stories)


@pages.get("/queue/{item}")
def one_story(visit: Visit, item: str) -> Response:
    sheet = open_sheet(visit, item)
    return _show(visit, sheet, waiting(visit.db)) if sheet else visit.go("/")


def _show(visit: Visit, sheet: Sheet | None, stories: list[Any], error: str | None = None) -> Response:
    hashes = [story.item_hash for story in stories]
    place = hashes.index(sheet.review.item_hash) if sheet and sheet.review.item_hash in hashes else -1
    return visit.render(
        "queue.html",
        409 if error else 200,
        sheet=sheet,
        stories=stories,
        place=place,
        held=held_changes(visit.db),
        following=next(iter(hashes[place + 1 :]), ""),
        backlog=backlog(visit.db),
        error=error,
    )


@pages.post("/story/{item}/decide")
def settle(visit: Visit, item: str) -> Response:
    story = find_item(visit.db, item)
    revision, error = shown_revision(visit, story.item_hash), None
    if visit.form.get("action") != "check":
        try:
            news = _act(visit, revision, f"“{shorten(story.title, 70)}”")
        except Refused as refusal:
            error = str(refusal)
        else:
            following = visit.form.get("next", "")
            return visit.go(f"/queue/{following}" if following.isalnum() else "/", news, story.item_hash)
    if (sheet := open_sheet(visit, story.item_hash)) and sheet.typed:
        return _show(visit, sheet, waiting(visit.db), error)
    unsaved = {f"text:{name}": text for name, text in edits_in(visit.form, revision).items()}
    unsaved |= {name: visit.form.get(name, "") for name in ("reason", "note")}
    return show_story(visit, story.item_hash, error or "that draft is no longer waiting for a decision", unsaved)


def _act(visit: Visit, revision: Revision, title: str) -> str:
    """Returns what to tell the editor."""
    db, config, actor, item_hash = visit.db, visit.config, visit.actor, revision.item_hash
    match visit.form.get("action"):
        case "approve":
            if visit.form.get("at"):  # without JavaScript, a closed panel keeps its time
                raise Refused("a time is typed under Schedule; choose Approve for then, or clear it")
            return _approve(visit, revision, title, None)
        case "schedule":
            return _approve(visit, revision, title, visit.chosen_time())
        case "now":
            return _approve(visit, revision, title, now())
        case "reject":
            decide(db, config, actor, item_hash, "rejected", revision_id=revision.id, note=_remark(visit, "reason"))
            return f"Rejected {title}."
        case "redraft":
            with acting(db, config, actor, "redraft", item_hash, revision.id) as access:
                access.require_open(revision.id)
                redraft(db, config, actor, item_hash, _remark(visit, "note"))
            return f"Asked for a new draft of {title}. It will come back to the queue."
    raise Refused("the form names no action; reload the page")


def _remark(visit: Visit, field: str) -> str | None:
    if len(words := one_line(visit.form.get(field, ""))) > LONGEST_REMARK:
        raise Refused(f"a {field} may be up to {LONGEST_REMARK:,} characters")
    return words or None


def _approve(visit: Visit, revision: Revision, title: str, time: datetime | None) -> str:
    db, config, actor, item_hash = visit.db, visit.config, visit.actor, revision.item_hash
    if not (only := [name for name in revision.drafts if f"send:{name}" in visit.form]):
        raise Refused("every channel is skipped; tick one, or reject the story")
    ticked = [name for name in verifiable(revision.drafts[n] for n in only) if f"verified:{name}" in visit.form]
    how: dict[str, Any] = {
        "only": only,
        "send_at": time,
        "verified": ticked,
        "source_seen": visit.number("source_seen"),
    }
    if texts := {name: text for name, text in edits_in(visit.form, revision).items() if name in only}:
        decision = edit_and_approve(db, config, actor, item_hash, revision.id, texts, **how)
    else:
        decision = decide(db, config, actor, item_hash, "approved", revision_id=revision.id, **how)
    if (change := load_changes(db, [item_hash]).get(item_hash)) and change.held:
        return f"Approved {title}, but it is held: its source has changed since that page was shown."
    when = f", to go out {config.local(time)}" if time and time > now() else ""
    missed = ", ".join(name for name in only if name not in decision.approved)
    return f"{'Edited and approved' if texts else 'Approved'} {title} for {', '.join(decision.approved)}{when}." + (
        f" Skipped {missed}: {NO_SLOT}." if missed else ""
    )


@pages.post("/story/{item}/measure")
def measure(visit: Visit, item: str) -> Response:
    """The length, faults and findings of text as it is typed. Stores nothing."""
    revision, name = shown_revision(visit, item), visit.form.get("channel", "")
    if name not in revision.drafts:
        raise Refused("this story has no draft for such a channel")
    edits = edits_in(visit.form, revision) | {name: visit.form.get("text", "")}
    return visit.render("gauge.html", preview=preview(visit.config, revision, name, edits))


@pages.get("/image/{digest}")
def image(visit: Visit, digest: str) -> Response:
    if not (stored := load_image(visit.db, digest)):
        raise Refused("there is no such image")
    return Response(stored.content, media_type=stored.media_type, headers={"Cache-Control": "private, max-age=3600"})
