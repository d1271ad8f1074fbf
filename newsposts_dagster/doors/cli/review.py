"""`review`: read, approve, edit or reject drafts."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.core.text import count
from newsposts_dagster.doors.cli.listing import labelled, print_json_rows, print_rows, rows_of_each
from newsposts_dagster.doors.cli.output import print_json, say
from newsposts_dagster.doors.cli.post_options import (
    Alts,
    ContentWarning,
    ImageFile,
    Images,
    KeepsOrder,
    Replies,
    image_files,
    with_alts,
)
from newsposts_dagster.doors.cli.session import (
    AsJson,
    Editor,
    Item,
    Reason,
    acting_on,
    actor,
    chosen_time,
    has_item,
    item_hash,
    opened,
)

if TYPE_CHECKING:
    from newsposts_dagster.config import Config
    from newsposts_dagster.core.database import Db
    from newsposts_dagster.review.view import Review
    from newsposts_dagster.runtime.home import Home

app = typer.Typer(help="Read, approve, edit or reject drafts.")


class Part(StrEnum):
    REPLIES = "replies"
    IMAGES = "images"
    WARNING = "warning"
    CARD_IMAGE = "card-image"


def _to_show(db: "Db", config: "Config", revision_id: int) -> tuple["Review", list[str]]:
    """The review and its flags. A change at its source is recorded as shown."""
    from newsposts_dagster.review.needs import need_in_words, refresh_needs
    from newsposts_dagster.review.source_change import mark_change_printed
    from newsposts_dagster.review.view import load_reviews

    refresh_needs(db, config)
    [review] = load_reviews(db, [revision_id])
    mark_change_printed(db, review.source_change)
    return review, [*(need_in_words(config, review.need) if review.closed_as is None else ()), *review.flags()]


def review_as_json(db: "Db", home: "Home", revision_id: int) -> dict[str, Any]:
    from newsposts_dagster.review.rows import review_row

    review, flags = _to_show(db, home.config, revision_id)
    posts = [
        {field: getattr(post, field) for field in ("channel", "state", "error", "url", "due_at")}
        for post in review.posts
    ]
    return labelled(
        home, review_row(review) | {"flags": flags, "standing": review.standing(home.config), "posts": posts}
    )


def show_review(db: "Db", config: "Config", revision_id: int) -> None:
    from newsposts_dagster.review.view import describe_draft, further_parts, preview_label, preview_text

    review, flags = _to_show(db, config, revision_id)
    say(f"{review.title}\n{review.subject}\n{review.source} · item {review.item_hash[:8]} · revision {revision_id}")
    for flag in flags:
        say(f"! {flag}")
    timing = review.timing(db, config)
    for name, draft in review.drafts.items():
        heading = filter(None, (name, describe_draft(draft), timing.get(name)))
        say(f"\n--- {' · '.join(heading)}\n{draft.text}")
        if words := preview_text(draft):
            say(f"{preview_label(draft)}: {words}")
        for label, text in further_parts(draft):
            say(f"{label}: {text}")
        for remark in draft.remarks:
            say(f"! {remark}")
    say(f"\n{review.standing(config)}")
    for post in review.posts:
        say(f"{post.channel}: {post.state}, {post.error or post.url or config.local(post.due_at)}")
        for reply in post.replies:
            say(f"  reply {reply.part}: {reply.state}{f', {about}' if (about := reply.error or reply.url) else ''}")


def show_item(db: "Db", config: "Config", item_hash: str) -> None:
    """An item that a command has just made, which may still wait for its draft."""
    from newsposts_dagster.store.items import load_item
    from newsposts_dagster.store.reviews import mark_printed

    if (revision_id := load_item(db, item_hash).revision_id) is None:
        say(f"{item_hash[:8]} will be drafted by the next run, or at once under up.")
        return
    show_review(db, config, revision_id)
    mark_printed(db, [revision_id])


@app.command("list")
def list_waiting(as_json: AsJson = False) -> None:
    """List the drafts that wait for a decision."""
    from newsposts_dagster.review.needs import refresh_needs
    from newsposts_dagster.review.rows import review_row
    from newsposts_dagster.review.view import open_reviews
    from newsposts_dagster.store.reviews import mark_printed

    def waiting(home: "Home", db: "Db") -> list["Review"]:
        refresh_needs(db, home.config)
        reviews = open_reviews(db)
        mark_printed(db, [review.revision_id for review in reviews if as_json])
        return reviews

    reviews = rows_of_each(waiting)
    if as_json:
        print_json_rows((home, review_row(review)) for home, review in reviews)
        return
    rows = []
    for home, review in reviews:
        remarks = len({remark for draft in review.drafts.values() for remark in draft.remarks})
        flags = [
            *(["needs a senior"] if review.need.role == "senior" else []),
            *(["passed on"] if review.need.passes else []),
            *(["possible duplicate"] if review.duplicate else []),
            *(["source changed"] if review.source_change else []),
            *(["publishes itself"] if review.lapse(home.config) else []),
            *([count(remarks, "remark")] if remarks else []),
        ]
        deadline = review.deadline and home.config.local(review.deadline)
        rows.append((home, (review.item_hash[:8], review.title, deadline, ", ".join(flags))))
    print_rows(["item", "title", "decide by", ""], rows, "Nothing is waiting for a decision.")
    if rows:
        say("\nNext: newsposts review show ITEM, then newsposts review approve ITEM --as EDITOR")


@app.command()
def show(item: Item, as_json: AsJson = False) -> None:
    """Show a story's exact text for each channel."""
    from newsposts_dagster.reports.trail import find_item
    from newsposts_dagster.store.reviews import mark_printed

    with opened(has_item(item)) as (home, db):
        found = find_item(db, item)
        if found.revision_id is None:
            raise Refused(f"{found.item_hash[:8]} has no draft: it is {found.status} ({found.reason})")
        if as_json:
            print_json(review_as_json(db, home, found.revision_id))
        else:
            show_review(db, home.config, found.revision_id)
        mark_printed(db, [found.revision_id])


@app.command()
def approve(
    item: Item,
    editor: Editor,
    only: Annotated[
        list[str] | None, typer.Option(metavar="CHANNEL", help="Approve just this; repeat for more.")
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[CHANNEL=]TIME",
            help="now, 18:30, 2027-03-01T09:00 or 90m from now. Repeat it to give channels their own times.",
        ),
    ] = None,
    revision: Annotated[int | None, typer.Option(help="Refuse if the draft has changed since this revision.")] = None,
    verified: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="A field of the article that you checked; repeat for more."),
    ] = None,
) -> None:
    """Approve a story's drafts. They go out with the next run, or at once under up."""
    from newsposts_dagster.actions import decide
    from newsposts_dagster.publishing.schedule import expire_stale, plan
    from newsposts_dagster.review.source_change import printed_version

    with acting_on(item, editor) as (db, config, who, found):
        times = {name: chosen_time(time, config) for name, _, time in (each.rpartition("=") for each in at or ())}
        for_all, source_seen = times.pop("", None), printed_version(db, found)
        approval = decide.Approval(only or None, for_all, verified=verified or (), source_seen=source_seen, times=times)
        decision = decide.approve(db, config, who, found, revision, approval)
        expire_stale(db, config)  # the dispatcher's next steps, so that the times shown are the real ones
        for name in decision.approved.keys() & config.channels.keys():
            plan(db, config, name)
        show_review(db, config, decision.revision_id)


@app.command()
def reject(item: Item, editor: Editor, reason: Reason = None) -> None:
    """Reject a story."""
    from newsposts_dagster.actions import decide

    with acting_on(item, editor) as (db, config, who, found):
        show_review(db, config, decide.reject(db, config, who, found, note=reason).revision_id)


@app.command(cls=KeepsOrder)
def edit(
    context: typer.Context,
    item: Item,
    channel: str,
    editor: Editor,
    text: Annotated[str | None, typer.Option(help="The whole post, link included.")] = None,
    replies: Replies = None,
    images: Images = None,
    alts: Alts = None,
    warning: ContentWarning = None,
    story_image: Annotated[bool, typer.Option("--story-image", help="Attach the story's own image first.")] = False,
    card_image: Annotated[Path | None, typer.Option(metavar="FILE", help="Another image for the link card.")] = None,
    remove: Annotated[list[Part] | None, typer.Option(help="Take this out; repeat for more.")] = None,
) -> None:
    """Replace one channel's text, replies or images. The rest stays, and the new revision waits for approval."""
    from newsposts_dagster.actions import images as image_actions
    from newsposts_dagster.actions import revise
    from newsposts_dagster.content.post_parts import Edit

    files, removed = image_files(context, images, alts) if images else [], remove or []
    attaches = images or alts or story_image
    given = {Part.REPLIES: replies, Part.IMAGES: attaches, Part.WARNING: warning, Part.CARD_IMAGE: card_image}
    if both := [part.value for part in removed if given[part]]:
        raise BadUsage(f"--remove {both[0]} contradicts another option, which gives the same part")
    with acting_on(item, editor, channel) as (db, config, who, found):
        attached = [image_actions.story_image(db, config, who, found)] if story_image else []
        if alts and not files:
            attached = with_alts(attached or revise.current_draft(db, found, channel).images, alts)
        attached += [file.upload(db, config, who) for file in files]
        card = ImageFile(card_image, "").upload(db, config, who) if card_image else None
        change = Edit(
            text,
            replies or ([] if Part.REPLIES in removed else None),
            attached or ([] if Part.IMAGES in removed else None),
            "" if Part.WARNING in removed else warning,
            "remove" if Part.CARD_IMAGE in removed else card,
        )
        if change == Edit():
            raise BadUsage("say what to change, such as with --text, --reply or --image")
        show_review(db, config, revise.edit(db, config, who, found, {channel: change}))


@app.command("pass")
def pass_on(
    item: Item,
    editor: Editor,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="For those who may approve it.")] = None,
    senior: Annotated[bool, typer.Option("--senior", help="As a writer, pass it up to a senior.")] = False,
) -> None:
    """Hand a draft on: a writer to the editors, and an editor to the seniors."""
    from newsposts_dagster.actions.pass_on import pass_on
    from newsposts_dagster.doors.cli.wording import words

    with acting_on(item, editor) as story:
        say(words(pass_on(*story, note=note, to_senior=senior)))


@app.command()
def retitle(item: Item, editor: Editor, title: Annotated[str, typer.Option(metavar="TEXT")]) -> None:
    """Replace a clip's title. The new revision waits for approval."""
    from newsposts_dagster.actions import revise

    with acting_on(item, editor) as (db, config, who, found):
        show_review(db, config, revise.retitle(db, config, who, found, title))


@app.command()
def redraft(
    editor: Editor,
    item: Annotated[str | None, typer.Argument(metavar="[ITEM]")] = None,
    pending: Annotated[bool, typer.Option("--pending", help="Every story that waits for a decision.")] = False,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="What the model should do differently.")] = None,
) -> None:
    """Ask for new drafts. The present ones can no longer be approved."""
    from newsposts_dagster.actions import revise

    if pending == bool(item):
        raise BadUsage("give either ITEM or --pending")
    with opened(has_item(item) if item else None) as (home, db):
        if item:
            revise.redraft(db, home.config, actor(editor), item_hash(db, item), note)
        stories = 1 if item else revise.redraft_waiting(db, home.config, actor(editor), note)
    say(f"{count(stories, 'story', 'stories')} will be drafted again by the next run, or at once under up.")


@app.command()
def reopen(item: Item, editor: Editor) -> None:
    """Open a new review of any unposted story, whatever its age."""
    from newsposts_dagster.actions import revise

    with acting_on(item, editor) as (db, config, who, found):
        if revision_id := revise.reopen(db, config, who, found):
            show_review(db, config, revision_id)
        else:
            say("It will be drafted by the next run, or at once under up.")


@app.command()
def provenance(item: Item, as_json: AsJson = False) -> None:
    """Show who drafted, edited and reviewed each of a story's posts, and the label that follows from it."""
    from newsposts_dagster.content.provenance import provenance_by_channel

    with opened(has_item(item)) as (home, db):
        found = item_hash(db, item)
        if not (records := provenance_by_channel(db, found)):
            raise Refused(f"{found[:8]} has no approved post; see newsposts why {found[:8]}")
    if as_json:
        print_json({name: record.record for name, record in records.items()})
        return
    for name, record in records.items():
        say("\n  ".join([f"{name}: {record.label}", *record.account(home.config.local)]))
