"""Lays out a card: its heading, its share of the texts, its status, and its buttons."""

from dataclasses import dataclass

from newsposts_dagster.clients.slack.blocks import (
    HEAVIEST_MESSAGE,
    Block,
    actions,
    button,
    line,
    link,
    rich,
    weight,
    words,
)
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.desk_paths import desk_path
from newsposts_dagster.core.text import count, shorten
from newsposts_dagster.review.needs import need_blocks
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.slack.card_pages import pages
from newsposts_dagster.review.slack.card_times import shows_time, when
from newsposts_dagster.review.slack.card_versions import stamped
from newsposts_dagster.review.slack.evidence import settle_button
from newsposts_dagster.review.slack.images import attached_blocks, image_blocks
from newsposts_dagster.review.slack.notes import literal
from newsposts_dagster.review.view import PostStatus, Review
from newsposts_dagster.store.items import load_item
from newsposts_dagster.store.pauses import pauses
from newsposts_dagster.store.reviews import ReviewRow

# Characters of each flag or error, lines of each, and extra buttons. The first that fits is used.
DETAIL = ((400, 50, 5), (200, 50, 3), (100, 20, 2), (60, 10, 1), (60, 3, 0), (40, 1, 0))
LISTS_REPLIES = 200  # the least detail at which each reply has a line
CHOICES = (
    ("Approve", "approve", "primary"),
    ("Edit…", "edit", None),
    ("Reject", "reject", "danger"),
    ("Post now", "post_now", None),
    ("Schedule…", "schedule", None),
    ("Redraft…", "redraft", None),
    ("Reject with a reason…", "reject_why", None),
)
IF_HELD = (("Send anyway", "held send", None), ("Redraft", "held redraft", "primary"), ("Drop", "held drop", "danger"))
HOW_TO_REOPEN = "write “reopen {item}” in the channel"
HOW_IF_HELD = "Held on {}. Reply here with send, redraft or drop."
ORIGINS = {"composed": "Composed", "again": "Shared again", "replacement": "Replaces a retracted post"}
HOW = "React with ✅ to approve or ❌ to reject. Or reply: edit CHANNEL: text, only CHANNEL{}. "
HOW_TO_VERIFY = "To approve and say what you checked: only CHANNEL verified: {}. "


@dataclass(frozen=True)
class Card:
    text: str  # for the notification
    blocks: list[Block]
    timing: dict[str, str]

    @property
    def has_image(self) -> bool:
        return any(block["type"] == "image" for block in self.blocks)

    @property
    def has_hotlink(self) -> bool:
        return any("image_url" in block for block in self.blocks)


def handle(review: Review, row: ReviewRow) -> str:
    """Names a review in a button or a dialog, and any change at its source that the card shows.

    With the marker, another database's card matches nothing here.
    """
    return f"{row.revision_id} {row.marker}" + (f" {review.source_version}" if review.source_change else "")


def _subject(review: Review, desk: str | None) -> list[Block]:
    """Slack is never given a file that nobody has approved, so a clip is seen at the desk."""
    if not review.media:
        return [link(review.link)]
    return [words(f"{review.media.summary}\nSee it at the desk"), *_desk_link(desk)]


def _desk_link(desk: str | None) -> list[Block]:
    return [words(": "), link(desk)] if desk else []


def _heading(review: Review, settings: ReviewSettings, desk: str | None, longest: int, most: int) -> Block:
    source = ORIGINS.get(review.kind) or shorten(review.source, 100)
    origin = settings.labelled(f"{source} · {review.age} · {review.item_hash[:8]}")
    most = min(most, 8)
    changes = review.source_change.lines() if review.source_change else []  # which have a block of their own
    every = [flag for flag in review.flags(HOW_TO_REOPEN) if flag not in changes]
    flags = [shorten(literal(flag), longest) for flag in every[:most]]
    more = [f"and {len(every) - most} more"] if len(every) > most else []
    return rich(
        line(words(shorten(review.title or "Untitled", min(longest * 2, 300)), bold=True)),
        line(*_subject(review, desk), words(f"\n{origin}" if review.subject else origin)),
        *(line(words(f"⚠ {flag}")) for flag in flags + more),
    )


def _change(review: Review, longest: int) -> list[Block]:
    if not (change := review.source_change):
        return []
    held = [line(words(HOW_IF_HELD.format(shorten(", ".join(change.held), longest)), bold=True))]
    return [
        rich(*(line(words(f"⚠ {said}")) for said in change.lines(longest * 3)), *(held if _is_held(review) else ()))
    ]


def _edit_checks(review: Review, longest: int, most: int) -> list[Block]:
    edits = {name: draft for name, draft in review.drafts.items() if draft.edited and review.closed_as != "replaced"}
    said = [f"{name}, as edited: {remark}" for name, draft in edits.items() for remark in draft.verifier_remarks]
    most = min(most, 8)
    shown = [shorten(literal(each), longest) for each in said[:most]]
    more = [f"and {len(said) - most} more"] if len(said) > most else []
    return [rich(*(line(words(f"⚠ {each}")) for each in shown + more))] if said else []


def _article_change(review: Review, settings: ReviewSettings, desk: str | None, longest: int, most: int) -> list[Block]:
    if not (change := review.article_change):
        return []
    live = words(f"Still live as approved on {shorten(', '.join(change.channels), longest)}.", bold=True)
    has_buttons = settings.slack and settings.slack.app_token
    advice = [] if has_buttons else [words(" Correct or retract it at the desk"), *_desk_link(desk)]
    return [rich(*(line(words(f"⚠ {said}")) for said in change.lines(longest)[-min(most, 5) :]), line(live, *advice))]


def _is_held(review: Review) -> bool:
    return review.closed_as is not None and review.source_change is not None


def _standing(db: Db, review: Review, settings: ReviewSettings, has_source: bool) -> Block:
    if review.closed_as is None:
        ticks = HOW_TO_VERIFY.format(", ".join(review.verifiable)) if review.verifiable else ""
        how = HOW.format(", redraft: note" if has_source else "")
        return line(words(how + ticks), words(review.standing(settings), bold=bool(review.lapse(settings))))
    query = """SELECT d.editor FROM reviews r JOIN decisions d USING (revision_id)
               WHERE r.card_wanted AND r.revision_id =
               (SELECT min(revision_id) FROM reviews WHERE item_hash = %s AND revision_id > %s)"""
    editor = db.first(str, query, [review.item_hash, review.revision_id]) if review.closed_as == "replaced" else None
    standing = f"Edited and approved by {editor}. The approved text has a card of its own." if editor else None
    return line(words(shorten(standing or literal(review.standing(settings, HOW_TO_REOPEN)), 400), bold=True))


def _why(db: Db, post: PostStatus) -> str:
    """The stored reason for a pause names a shell command, so Slack has its own."""
    if post.error_code == "paused" and (pause := pauses(db, [post.channel]).get(post.channel)):
        return f"{pause.words}; write “resume{'' if pause.of_all else f' {post.channel}'}” in the channel"
    return literal(post.error)


def _replies(post: PostStatus, *, each_listed: bool) -> list[Block]:
    """Why one is stuck is part of its post's error."""
    if not post.replies:
        return []
    live = sum(reply.state == "published" for reply in post.replies)
    listed = post.replies if each_listed else [reply for reply in post.replies if reply.is_stuck][:1]
    parts = [] if each_listed else [words(f"\n    replies live: {live} of {len(post.replies)}")]
    for reply in listed:
        state = "not sent yet" if reply.state == "scheduled" else reply.state.replace("_", " ")
        parts += [words(f"\n    reply {reply.part}: {state} "), link(reply.url or "")]
    return parts


def _if_live(review: Review, value: str) -> list[Block]:
    live = [post.channel for post in review.posts if post.state == "published" and post.channel in review.drafts]
    if not (review.article_change or (live and review.verdict in ("approved", "lapse"))):
        return []
    urgent = review.article_change is not None
    buttons = [button("Correct…", "correct", value, "primary" if urgent else None)]
    buttons.append(button("Retract…", "retract", value, "danger" if urgent else None))
    if any(review.drafts[name].kind == "post" for name in live):
        buttons += [button("Retract and replace…", "replace", value), button("Share again…", "share", value)]
    return buttons


def _posts(db: Db, review: Review, settings: ReviewSettings, longest: int, most: int) -> list[Block]:
    parts: list[Block] = []
    for post in review.posts[:most] if review.closed_as in (None, "decided") else ():
        due = f" for {when(post, settings)}" if shows_time(post) else ""
        why = f" ({shorten(_why(db, post), longest)})" if post.error else ""
        state = f"{post.channel}: {post.state.replace('_', ' ')}{due}{why} "
        parts += [words(f"\n{state}" if parts else state), link(post.url or "")]
        parts += _replies(post, each_listed=longest >= LISTS_REPLIES)
    if parts and len(review.posts) > most:
        parts.append(words(f"\nand {len(review.posts) - most} more"))
    return [line(*parts)] if parts else []


def _buttons(review: Review, row: ReviewRow, extra: int, has_roles: bool, has_source: bool) -> list[Block]:
    value = handle(review, row)
    states = {post.state for post in review.posts} | {reply.state for post in review.posts for reply in post.replies}
    if review.closed_as is None:
        buttons = [
            button(label, action, value, style) for label, action, style in CHOICES if has_source or action != "redraft"
        ]
        buttons += [button("Pass on…", "pass", value)] if has_roles else []
        if review.duplicate_of:
            buttons.append(button("Not a repeat", "not_repeat", value))
    elif review.closed_as == "replaced":
        return []
    else:
        stuck = [post for post in review.posts if post.needs_person]
        buttons = [settle_button(post) for post in stuck[:extra]]
        if _is_held(review):
            buttons += [button(label, action, value, style) for label, action, style in IF_HELD]
        elif review.verdict in ("approved", "lapse") and "scheduled" in states:
            buttons.append(button("Stop unsent posts", "stop", value, "danger"))
        buttons += _if_live(review, value)
        if review.article_change:
            buttons.append(button("Leave as posted", f"leave {review.article_change.latest}", value))
        taken = {post.channel for post in review.posts if post.state not in ("expired", "dropped")}
        if review.drafts.keys() - taken:
            buttons.append(button("Reopen", "reopen", review.item_hash))
    for item_hash, title, _ in review.repeats[:extra]:
        buttons.append(button(f"Draft anyway: {title}", f"reopen {item_hash[:8]}", item_hash))
    return actions(buttons)


def lay_out(db: Db, settings: ReviewSettings, review: Review, row: ReviewRow, files: dict[str, str] | None) -> Card:
    """Without `files`, the card has no image."""
    timing = review.timing(db, settings)
    own, *thread = pages(review, timing)
    if thread:
        more = f"⚠ More is in the thread ({count(len(thread), 'message')}). An approval covers all of it."
        own.append(rich(line(words(more, bold=True))))
    page = f"{desk_path(db.newsroom)}/story/{review.item_hash[:8]}"
    desk = settings.public_url and settings.public_url.rstrip("/") + page
    has_source = load_item(db, review.item_hash).has_source
    standing = _standing(db, review, settings, has_source)
    for longest, most, extra in DETAIL:
        blocks = [
            _heading(review, settings, desk, longest, most),
            *(need_blocks(settings, review.need, longest * 3) if review.closed_as is None else ()),
            *_change(review, longest),
            *_article_change(review, settings, desk, longest, most),
            *image_blocks(review, files if extra else None),
            *own,
            *attached_blocks(review, files),
            *_edit_checks(review, longest, most),
            rich(standing, *_posts(db, review, settings, longest, most)),
            *(
                _buttons(review, row, extra, settings.has_roles, has_source)
                if settings.slack and settings.slack.app_token
                else []
            ),
        ]
        blocks = stamped(db, blocks, review.revision_id)
        if weight(blocks) <= HEAVIEST_MESSAGE:
            break
    stage = "Review" if review.closed_as is None else "Held" if _is_held(review) else "Closed"
    stage = "Article changed" if review.article_change else stage
    return Card(settings.labelled(f"{stage}: {shorten(review.title, 200)}"), blocks, timing)
