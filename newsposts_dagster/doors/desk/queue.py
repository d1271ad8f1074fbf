"""The queue: one story at a time, and the decision on it."""

from datetime import datetime

from starlette.responses import Response

from newsposts_dagster.actions.decide import Approval, approve, edit_and_approve, reject
from newsposts_dagster.actions.pass_on import pass_on
from newsposts_dagster.actions.revise import edit, redraft
from newsposts_dagster.actions.source_changes import is_held
from newsposts_dagster.content.provenance import verifiable
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.doors.desk.pages import NO_ACTION, Pages, Visit
from newsposts_dagster.doors.desk.parts_form import Parts, after_change, typed_edit
from newsposts_dagster.doors.desk.previews import preview, typed_counts
from newsposts_dagster.doors.desk.sheet import Sheet, edits_in, open_sheet, shown_revision
from newsposts_dagster.doors.desk.story import show_story
from newsposts_dagster.doors.desk.wording import flash, quoted, words
from newsposts_dagster.drafting.backlog import backlog
from newsposts_dagster.reports.story import QueuedStory, queued_stories
from newsposts_dagster.reports.trail import find_item
from newsposts_dagster.review.needs import refresh_needs
from newsposts_dagster.review.source_change import held_changes
from newsposts_dagster.store.article_watch import recently_changed
from newsposts_dagster.store.needs import open_needs
from newsposts_dagster.store.revisions import Revision
from newsposts_dagster.store.timetable import NO_SLOT

pages = Pages()


@pages.get("/")
def queue(visit: Visit) -> Response:
    refresh_needs(visit.db, visit.config)
    stories = queued_stories(visit.db)
    return _show(visit, open_sheet(visit, stories[0].item_hash) if stories else None, stories)


@pages.get("/queue/{item}")
def one_story(visit: Visit, item: str) -> Response:
    sheet = open_sheet(visit, item)
    return _show(visit, sheet, queued_stories(visit.db)) if sheet else visit.go("/")


def _show(visit: Visit, sheet: Sheet | None, stories: list[QueuedStory], error: str | None = None) -> Response:
    hashes = [story.item_hash for story in stories]
    place = hashes.index(sheet.review.item_hash) if sheet and sheet.review.item_hash in hashes else -1
    return visit.render(
        "queue.html",
        409 if error else 200,
        sheet=sheet,
        stories=stories,
        place=place,
        changed=recently_changed(visit.db),
        held=held_changes(visit.db),
        following=next(iter(hashes[place + 1 :]), ""),
        backlog=backlog(visit.db),
        needs=open_needs(visit.db),
        error=error,
    )


@pages.post("/story/{item}/decide")
def decide(visit: Visit, item: str) -> Response:
    story = find_item(visit.db, item)
    revision, error = shown_revision(visit, story.item_hash), None
    try:
        if "change" in visit.form:
            visit = after_change(visit, revision)
        elif visit.form.get("action") != "check":
            said = _act(visit, revision, quoted(story.title))
            following = story.item_hash if visit.form["action"] == "save" else visit.form.get("next", "")
            return visit.go(f"/queue/{following}" if following.isalnum() else "/", said, story.item_hash)
    except Refused as refusal:
        error = words(refusal)
    if (sheet := open_sheet(visit, story.item_hash)) and sheet.typed:
        return _show(visit, sheet, queued_stories(visit.db), error)
    edited = edits_in(visit, revision)
    unsaved = {field: text for field, text in visit.form.items() if field.partition(":")[2] in edited}
    unsaved |= {name: visit.form.get(name, "") for name in ("reason", "note", "message")}
    return show_story(visit, story.item_hash, error or "that draft is no longer waiting for a decision", unsaved)


def _act(visit: Visit, revision: Revision, title: str) -> str:
    """Returns what to tell the editor."""
    match visit.form.get("action"):
        case "approve":
            if visit.form.get("at") or _own_times(visit, revision):  # without JavaScript, a closed panel keeps its time
                raise Refused("a time is typed under Schedule; choose Approve for then, or clear it")
            return _approve(visit, revision, title, None, {})
        case "schedule":
            times = {name: visit.chosen_time(f"at:{name}") for name in _own_times(visit, revision)}
            shared = visit.chosen_time() if visit.form.get("at") or not times else None
            return _approve(visit, revision, title, shared, times)
        case "now":
            return _approve(visit, revision, title, now(), {})
        case "pass" | "pass_up" as how:
            draft, note = (*visit.acting, revision.item_hash, revision.id), visit.form.get("message")
            passed = pass_on(*draft, note, texts=edits_in(visit, revision), to_senior=how == "pass_up")
            return flash(passed, title=title)
        case "save":
            if not (edits := edits_in(visit, revision)):
                raise Refused("nothing has been changed")
            edit(*visit.acting, revision.item_hash, edits, revision.id)
            return f"Saved your changes to {title}."
        case "reject":
            reject(*visit.acting, revision.item_hash, revision.id, visit.form.get("reason"))
            return f"Rejected {title}."
        case "redraft":
            redraft(*visit.acting, revision.item_hash, visit.form.get("note"), revision.id)
            return f"Asked for a new draft of {title}. It will come back to the queue."
    raise Refused(NO_ACTION)


def _own_times(visit: Visit, revision: Revision) -> list[str]:
    """The ticked channels that are given a time of their own."""
    return [name for name in revision.drafts if visit.form.get(f"at:{name}") and f"send:{name}" in visit.form]


def _approve(visit: Visit, revision: Revision, title: str, time: datetime | None, times: dict[str, datetime]) -> str:
    only = [name for name in revision.drafts if f"send:{name}" in visit.form]
    ticked = [name for name in verifiable(revision.drafts[n] for n in only) if f"verified:{name}" in visit.form]
    approval = Approval(only, time, verified=ticked, source_seen=visit.number("source_seen"), times=times)
    draft, edits = (*visit.acting, revision.item_hash, revision.id), edits_in(visit, revision)
    decision = edit_and_approve(*draft, edits, approval) if edits else approve(*draft, approval)
    if is_held(visit.db, revision.item_hash):
        return f"Approved {title}, but it is held: its source has changed since that page was shown."
    did = "Approved" if decision.revision_id == revision.id else "Edited and approved"
    when = f", to go out {visit.config.local(time)}" if time and time > now() else ""
    own = "".join(f" On {name} it goes out {visit.config.local(at)}." for name, at in times.items())
    skipped = f" Skipped {', '.join(decision.skipped)}: {NO_SLOT}." if decision.skipped else ""
    return f"{did} {title} for {', '.join(decision.approved)}{when}.{own}{skipped}"


@pages.post("/story/{item}/measure")
def measure(visit: Visit, item: str) -> Response:
    """The length, faults, findings and preview of a post as it is typed. Stores nothing."""
    revision, name = shown_revision(visit, item), visit.form.get("channel", "")
    if name not in revision.drafts:
        raise Refused("this story has no draft for such a channel")
    scope = "" if "text" in visit.form else name  # a correction's form has one editor
    edits = edits_in(visit, revision) | {name: typed_edit(visit, revision.drafts[name], scope)}
    shown = preview(visit.config, revision, name, edits)
    counts = typed_counts(Parts().typed_over(visit.form, scope), [shown])
    return visit.render("measured.html", preview=shown, scope=scope, counts=counts)
