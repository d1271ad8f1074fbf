"""A second post about a story: shared again with a new angle, or in place of one that is retracted."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from newsposts_dagster.actions.access import Actor, Permission, action
from newsposts_dagster.actions.compose import Composed, post_channels
from newsposts_dagster.actions.correct import retract
from newsposts_dagster.actions.item_state import checked_note, locked, post_facts, posts_on
from newsposts_dagster.actions.receipts import Receipt
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.config import Config
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.database import Db, lock_transaction
from newsposts_dagster.reports.schedule import latest_texts
from newsposts_dagster.review.opening import open_review
from newsposts_dagster.store import follow_ups, items, posts
from newsposts_dagster.store.revisions import Revision, load_revision
from newsposts_dagster.store.routing import choose_channels


@action(Permission.WRITE, "share again")
def share_again(
    db: Db, config: Config, actor: Actor, item_hash: str, only: Collection[str] = (), note: str | None = None
) -> Composed:
    """By default on each channel where the story is live. While one such post waits, it changes nothing.

    The drafting stage writes it. A post with no source to write from comes back as it was, to be edited.
    """
    channels = post_channels(config, only)
    with db.transaction():
        lock_transaction(db, f"follow-ups of {follow_ups.first_item(db, item_hash)}")
        if waiting := follow_ups.waiting_again(db, item_hash):
            return Composed(waiting, is_new=False)
        if (item := items.load_item(db, item_hash)).kind == "clip":
            raise Refusal(RefusalCode.ONLY_FOR_POSTS)
        live = {post.channel: post for post in follow_ups.live_posts(db, item_hash)}
        if not live and not (item.link and item.status == "published" and only):
            raise Refusal(RefusalCode.NOT_POSTED)
        if not (names := [name for name in channels if name in live or (only and item.link)]):
            raise Refusal(RefusalCode.NOT_POSTED_THERE, channels=", ".join(live))
        again = follow_ups.add_again(db, item_hash)
        choose_channels(db, again, names)
        if item.link:
            items.request_draft(db, again, actor.name, checked_note(note))
        else:
            drafts = {name: load_revision(db, live[name].revision_id).drafts[name] for name in names}
            open_review(db, config, again, drafts, "draft", actor.name, actor.role)
    return Composed(again, is_new=True)


class Replaced(NamedTuple):
    item_hash: str  # of the replacement, which waits for approval
    retraction: Receipt


@action(Permission.STOP, "replace")
def retract_and_replace(db: Db, config: Config, actor: Actor, item_hash: str, channel: str) -> Replaced:
    """Both or neither. The new draft starts as the retracted text, and a second call gives the same one."""
    with locked(db, item_hash) as item:
        [post] = posts_on(db, item_hash, channel)
        old = load_revision(db, latest_texts(db, [post.id])[post.id].revision_id)
        if old.drafts[channel].kind != "post":
            raise Refusal(RefusalCode.ONLY_FOR_POSTS)
        if channel not in config.channels:
            raise Refusal(RefusalCode.CHANNEL_REMOVED, **post_facts(post))
        known = follow_ups.replacement_of(db, post)
        unsure = [part for part in posts.thread_of(db, post) if part.state == "sending" or part.is_in_doubt]
        if unsure and not known:  # a search that finds nothing would not show that it is gone
            raise Refusal(RefusalCode.REPLACE_IN_DOUBT, **post_facts(unsure[0]))
        is_reopened = post.state in ("expired", "dropped") and item.status in ("new", "failed", "pending_approval")
        if is_reopened and not known:  # that draft would go out beside the replacement
            raise Refusal(RefusalCode.ALREADY_OPEN)
        [retraction] = retract(db, config, actor, item_hash, channel)
        if isinstance(retraction, Refusal):
            raise retraction
        if known:
            return Replaced(known, retraction)
        replacement = follow_ups.add_replacement(db, post)
        choose_channels(db, replacement, [channel])
        drafts = _with_source_note(old, channel, changed=item.source_updated)
        open_review(db, config, replacement, drafts, "draft", actor.name, actor.role, old)
    return Replaced(replacement, retraction)


def _with_source_note(old: Revision, channel: str, *, changed: bool) -> Mapping[str, Draft]:
    draft = old.drafts[channel]
    note = ["this is the retracted text, written before its source changed"] if changed else []
    return {channel: draft.model_copy(update={"notes": (*note, *draft.notes)})}
