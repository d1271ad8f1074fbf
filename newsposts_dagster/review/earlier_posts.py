"""What an editor should know before approving a post that a person composed, or a second post about a story."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import one_line, shorten
from newsposts_dagster.rules.repeated_text import is_repeat
from newsposts_dagster.store.follow_ups import live_posts

MOST_LISTED = 3  # of a story's earlier posts on one channel
MOST_COMPARED = 200  # of a channel's latest posts

_LATEST = """
SELECT final_text, published_at FROM publish_log
WHERE channel = %s AND item_hash <> %s AND state NOT IN ('expired', 'dropped', 'retracted')
  AND NOT retraction_stands(id) ORDER BY changed_at DESC LIMIT %s"""


def earlier_post_warnings(db: Db, item_hash: str, kind: str, drafts: Mapping[str, Draft]) -> Iterator[str]:
    if kind == "replacement":
        yield "It replaces a retracted post, and goes out only once that one is gone"
    live = [post for post in live_posts(db, item_hash) if post.item_hash != item_hash]
    for name, draft in drafts.items():
        own = [post for post in live if post.channel == name]
        for post in own[-MOST_LISTED:]:
            figures = ", ".join(f"{what} {number:,}" for what, number in post.engagement.items())
            did = f" ({figures})" if figures else ""
            yield f'Posted on {name} {_ago(post.published_at)}{did}: "{shorten(one_line(post.text), 120)}"'
        latest = db.all(tuple[str, datetime | None], _LATEST, [name, item_hash, MOST_COMPARED])
        for text, at in [*latest, *((post.text, post.published_at) for post in own)]:
            if is_repeat(draft.text, text):
                rule = TextRules.of_draft(draft).platform.repeat_rule or "Readers would see the same words twice"
                which = f"one from {_ago(at)}" if at else "one that is approved"
                yield f"The post for {name} repeats {which}. {rule[0].upper()}{rule[1:].rstrip('.')}"
                break


def _ago(time: datetime) -> str:
    return f"{spell(now() - time)} ago"
