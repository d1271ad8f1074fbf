"""Two channels on one account never send it the same text twice."""

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Db
from newsposts_dagster.store.accounts import on_same_account
from newsposts_dagster.store.post_reasons import PostCode
from newsposts_dagster.store.posts import Post, ask_person, drop_unsent, select_posts

# Campaign tags name the channel, so for one story the link does not count. A correction does not hide a first text.
_SENT_AS = """
WITH own AS (
    SELECT p.*, r.content, r.content -> p.channel AS draft, d.decided_at
    FROM publish_log p JOIN revisions r ON r.id = p.revision_id JOIN decisions d ON d.id = p.decision_id
    WHERE p.id = %(id)s),
sent AS (
    SELECT p.*, text FROM own JOIN publish_log p USING (item_hash) JOIN revisions r ON r.id = p.revision_id,
         unnest(ARRAY[r.content -> p.channel, own.content -> p.channel]) AS text
    WHERE p.channel = ANY(%(others)s::text[])
    UNION ALL
    SELECT p.*, r.content -> p.channel FROM own, publish_log p JOIN revisions r ON r.id = p.revision_id
    WHERE p.channel = ANY(%(others)s::text[]) AND p.sent_at > now() - %(recent)s AND p.final_text = own.final_text
      AND r.content -> p.channel -> 'media' = own.draft -> 'media')
SELECT min(sent.channel) FROM own, sent
WHERE replace(text ->> 'text', text ->> 'link', '') = replace(draft ->> 'text', draft ->> 'link', '')
  AND (sent.state = 'sending' OR sent.platform_post_id IS NOT NULL OR sent.doubted AND sent.attempt > 0)
  AND NOT (sent.state = 'retracted' AND sent.changed_at < own.decided_at)"""


def stop_if_repeat(db: Db, settings: ChannelSettings, post: Post) -> bool:
    """Under the account's lock. True if another channel has sent it this text, or may have."""
    others = [name for name in on_same_account(db, post.channel) if name != post.channel]
    params = {"id": post.id, "others": others, "recent": settings.max_age}
    if not others or not (first := db.first(str, _SENT_AS, params)):
        return False
    reason = PostCode.SAME_TEXT.reason(first)
    (ask_person if post.doubted else drop_unsent)(db, post, reason)
    return True


def stop_repeats_of(db: Db, settings: ChannelSettings, sent: Post) -> None:
    """Stop the story's other posts on this account at once, so that they take no slot in its timetable."""
    names = [name for name in on_same_account(db, sent.channel) if name != sent.channel]
    waiting = "item_hash = %s AND channel = ANY(%s::text[]) AND state = 'scheduled' AND part = 0"
    for post in select_posts(db, waiting, [sent.item_hash, names]) if names else ():
        stop_if_repeat(db, settings, post)
