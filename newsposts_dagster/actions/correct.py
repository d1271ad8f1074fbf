"""What an editor can do to an approved post: correct, retract, cancel or reschedule it.

The database applies a request at once to a post that has not left. The dispatcher carries out the others.
"""

from datetime import datetime

from newsposts_dagster.actions.access import Actor, Permission, action, record_refusal, require_need
from newsposts_dagster.actions.item_state import checked_time, locked, post_as_seen, post_facts, posts_on
from newsposts_dagster.actions.pasted_links import with_links_resolved
from newsposts_dagster.actions.receipts import Done, Receipt
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.drafts import edited_draft
from newsposts_dagster.channels.private_accounts import is_same
from newsposts_dagster.config import Config
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.post_parts import Edit
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.reports.schedule import latest_texts
from newsposts_dagster.store import posts, requests
from newsposts_dagster.store.accounts import with_stand_ins
from newsposts_dagster.store.decisions import record_decision
from newsposts_dagster.store.posts import Post
from newsposts_dagster.store.revisions import Revision, add_revision, load_revision

OVER = ("expired", "dropped", "retracted")


@action(Permission.APPROVE)
def correct(
    db: Db,
    config: Config,
    actor: Actor,
    item_hash: str,
    channel: str,
    change: str | Edit,
    revision_id: int | None = None,
    seen_at: datetime | None = None,
) -> Receipt:
    """A new revision of one post with its replies, approved by this editor.

    `revision_id` is the one that they started from. Without it they are taken to know the approved text and their own
    corrections, but nobody else's.
    """
    config = with_stand_ins(db, config)
    with locked(db, item_hash):
        post = post_as_seen(db, item_hash, channel, seen_at)
        platform = _require_correctable(db, config, post)
        latest = latest_texts(db, [post.id])[post.id]
        old = load_revision(db, latest.revision_id)
        if not old.drafts[channel].replies:  # in a thread, the replies that have not left can still change
            _require_editable(platform, [post])
        require_need(db, config, actor, latest.revision_id, [channel], RefusalCode.POST_NEEDS_SENIOR)
        knows_it = (
            latest.corrected_by in (None, actor.name) if revision_id is None else revision_id == latest.revision_id
        )
        if not knows_it:
            how = f"was corrected by {latest.corrected_by}" if latest.corrected_by else "has another text"
            raise Refusal(RefusalCode.CORRECTED_MEANWHILE, channel=channel, how=how, latest=latest)
        edit = with_links_resolved(db, config, item_hash, old.drafts, {channel: change})[channel]
        thread = posts.thread_of(db, post)
        draft = _corrected_draft(platform, thread, old, edit).to_be_checked(bool(config.verifier), old.source_text)
        changed = [part for part in thread if _differs(db, part, old.drafts[channel], draft)]
        if draft.replies:
            # What follows a part in doubt may be live too.
            _require_editable(platform, [*changed, *(part for part in thread if part.is_in_doubt)])
        new_id = add_revision(
            db,
            item_hash,
            {channel: draft},
            origin="correction",
            source_text=old.source_text,
            prompt_version=old.prompt_version,
            editor=actor.name,
            role=actor.role,
        )
        require_need(db, config, actor, new_id, [channel], RefusalCode.POST_NEEDS_SENIOR)
        decision_id = record_decision(
            db,
            new_id,
            "approved",
            editor=actor.name,
            role=actor.role,
            door=actor.door,
            channels=[channel],
            note="a correction",
        )
        for part in (post, *(part for part in changed if part.part)):  # the first post's request is the thread's record
            requests.add_correction(db, part, actor.name, decision_id)
    post = changed[0] if changed and draft.replies else post
    if post.platform_post_id:
        done = Done.WILL_CORRECT
    elif post.doubted or post.state == "sending":
        done = Done.STAYS_IF_LIVE if platform.cannot_correct else Done.WILL_CORRECT_IF_LIVE
    else:
        done = Done.CORRECTED if post.state == "scheduled" else Done.CORRECTED_BUT_STUCK
    return Receipt(done, post_facts(post) | {"why": platform.cannot_correct}, remarks=tuple(draft.remarks))


def _require_correctable(db: Db, config: Config, post: Post) -> Channel:
    facts, retraction = post_facts(post), requests.retraction_state(db, post)
    if retraction in ("waiting", "failed"):
        raise Refusal(RefusalCode.RETRACTED, **facts | {"state": "being retracted"})
    if post.state in OVER or retraction:
        raise Refusal(
            RefusalCode.NEVER_POSTED if post.state in ("expired", "dropped") else RefusalCode.RETRACTED, **facts
        )
    if not (platform := config.channels.get(post.channel)):
        raise Refusal(RefusalCode.CHANNEL_REMOVED, **facts)
    return platform


def _require_editable(platform: Channel, parts: list[Post]) -> None:
    if platform.cannot_correct and (live := next((part for part in parts if part.may_be_live), None)):
        code = RefusalCode.CANNOT_CORRECT_OR_RETRACT if platform.cannot_retract else RefusalCode.CANNOT_CORRECT
        raise Refusal(code, why=platform.cannot_correct, **post_facts(live))


def _differs(db: Db, part: Post, latest: Draft, new: Draft) -> bool:
    """Whether this part of a thread needs the correction, going by the ledger, any earlier one and the platform."""
    words = {(each.parts[part.part], each.warning) for each in (posts.approved_draft(db, part), latest, new)}
    has_drifted = part.state == "needs_person" and part.platform_post_id is not None
    return part.state not in OVER and (len(words) > 1 or has_drifted)


def _corrected_draft(platform: Channel, thread: list[Post], old: Revision, edit: Edit) -> Draft:
    post, *begun_replies = thread
    was = old.drafts[post.channel]
    try:
        draft = edited_draft(platform, was, edit, old.source_text)
    except Refused as error:
        raise Refusal(RefusalCode.BAD_CORRECTION, channel=post.channel, problem=str(error)) from None
    if not is_same(draft.destination, was.destination):
        raise Refusal(RefusalCode.OTHER_ACCOUNT, channel=post.channel, destination=was.destination)
    is_reshaped = (len(draft.replies), draft.images, draft.card) != (len(was.replies), was.images, was.card)
    if is_reshaped and (post.may_be_live or post.state == "sending" or begun_replies):
        raise Refusal(RefusalCode.THREAD_CHANGED, **post_facts(post))
    if post.may_be_live and was.article and draft.article and was.article.slug != draft.article.slug:
        raise Refusal(RefusalCode.SLUG_CHANGED)
    return draft


@action(Permission.STOP)
def retract(
    db: Db, config: Config, actor: Actor, item_hash: str, channel: str | None = None
) -> list[Receipt | Refusal]:
    """Stop or delete one post, or all of an item's. One that cannot be deleted does not stop the others."""
    config = with_stand_ins(db, config)
    with locked(db, item_hash):
        return [_retract_thread(db, config, actor, post) for post in posts_on(db, item_hash, channel)]


def _retract_thread(db: Db, config: Config, actor: Actor, post: Post) -> Receipt | Refusal:
    """The answer is about the first part that was not retracted already."""
    results = [_retract(db, config, actor, part) for part in posts.thread_of(db, post)]
    return next((result for result in results if result.code is not Done.ALREADY), results[0])


def _retract(db: Db, config: Config, actor: Actor, post: Post) -> Receipt | Refusal:
    platform, retraction = config.channels.get(post.channel), requests.retraction_state(db, post)
    cannot = platform.cannot_retract if platform else "the channel is no longer in the config"
    facts = post_facts(post) | {"why": cannot}
    if retraction == "waiting":
        return Receipt(Done.ALREADY, facts | {"state": "being retracted"})
    if retraction != "failed" and (post.state == "retracted" or (post.state in OVER and not post.may_be_live)):
        return Receipt(Done.ALREADY, facts)
    if cannot and post.platform_post_id:
        record_refusal(db, actor, "retract", refusal := Refusal(RefusalCode.CANNOT_RETRACT, **facts), post.item_hash)
        return refusal
    requests.add_retraction(db, post, actor.name)
    if not post.may_be_live and post.state != "sending":
        return Receipt(Done.CANCELLED, facts)
    if post.platform_post_id and not post.doubted:
        return Receipt(Done.WILL_DELETE, facts)
    return Receipt(Done.DELETE_BY_HAND if cannot else Done.WILL_DELETE_IF_FOUND, facts)


@action(Permission.STOP, "stop")
def cancel(db: Db, config: Config, actor: Actor, item_hash: str) -> Receipt:
    """Drop an item's posts that certainly have not left. Unlike `retract`, this can never delete a live post."""
    with locked(db, item_hash):
        standing = [post for post in posts.lock_posts_of(db, item_hash) if post.state not in OVER]
        unsent = [post for post in standing if post.state in ("scheduled", "failed") and not post.may_be_live]
        sent = sorted({post.channel for post in standing if post not in unsent})
        too_late = (Refusal(RefusalCode.ALREADY_SENT, sent=", ".join(sent)),) if sent else ()
        if not unsent:
            raise too_late[0] if too_late else Refusal(RefusalCode.NOTHING_WAITING)
        for post in unsent:
            _retract(db, config, actor, post)
    names = sorted(f"the rest of the thread on {post.channel}" if post.part else post.channel for post in unsent)
    return Receipt(Done.STOPPED, {"editor": actor.name, "channels": ", ".join(names)}, too_late)


@action(Permission.APPROVE)
def reschedule(
    db: Db,
    config: Config,
    actor: Actor,
    item_hash: str,
    channel: str,
    time: datetime,
    seen_at: datetime | None = None,
) -> Receipt:
    """Give a post a chosen time, which also waives the story's age."""
    with locked(db, item_hash):
        post, time = post_as_seen(db, item_hash, channel, seen_at), checked_time(time)
        if post.state != "scheduled":
            raise Refusal(RefusalCode.NOT_SCHEDULED, **post_facts(post))
        require_need(db, config, actor, post.revision_id, [channel], RefusalCode.POST_NEEDS_SENIOR)
        if post.doubted and post.attempt_deadline and channel in config.channels:  # wait for the first request
            time = max(time, post.attempt_deadline + config.channels[channel].settle)
        posts.reschedule(db, post, actor.name, actor.role, time, f"to {config.local(time)}")
    return Receipt(Done.RESCHEDULED, post_facts(post) | {"time": config.local(time)})
