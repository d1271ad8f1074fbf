"""What an editor should know before approving a post that a person composed, or a second post about a story."""

import functools
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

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
SELECT item_hash, final_text AS text, published_at FROM publish_log
WHERE channel = %s AND state NOT IN ('expired', 'dropped', 'retracted')
  AND NOT retraction_stands(id) ORDER BY changed_at DESC LIMIT %s"""


class _Latest(NamedTuple):
    item_hash: str
    text: str
    published_at: datetime | None


LatestPosts = Callable[[str], list[_Latest]]  # by channel


def latest_posts(db: Db) -> LatestPosts:
    """Each channel's are read once, however many reviews are compared with them."""
    return functools.cache(lambda channel: db.all(_Latest, _LATEST, [channel, MOST_COMPARED]))


def earlier_post_warnings(
    db: Db, latest: LatestPosts, item_hash: str, kind: str, drafts: Mapping[str, Draft]
) -> Iterator[str]:
    if kind == "replacement":
        yield "It replaces a retracted post, and goes out only once that one is gone"
    live = [post for post in live_posts(db, item_hash) if post.item_hash != item_hash]
    for name, draft in drafts.items():
        own = [post for post in live if post.channel == name]
        for post in own[-MOST_LISTED:]:
            figures = ", ".join(f"{what} {number:,}" for what, number in post.engagement.items())
            did = f" ({figures})" if figures else ""
            yield f'Posted on {name} {_ago(post.published_at)}{did}: "{shorten(one_line(post.text), 120)}"'
        for other, text, at in [*latest(name), *((post.item_hash, post.text, post.published_at) for post in own)]:
            if other != item_hash and is_repeat(draft.text, text):
                rule = TextRules.of_draft(draft).platform.repeat_rule or "Readers would see the same words twice"
                which = f"one from {_ago(at)}" if at else "one that is approved"
                yield f"The post for {name} repeats {which}. {rule[0].upper()}{rule[1:].rstrip('.')}"
                break


def _ago(time: datetime) -> str:
    return f"{spell(now() - time)} ago"
