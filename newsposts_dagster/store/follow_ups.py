"""Later items about one story: shared again, replacing a retracted post, or composed with the story's link."""

from datetime import datetime
from typing import NamedTuple

from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.database import Db
from newsposts_dagster.rules.links import hash_of
from newsposts_dagster.store.entries import SUBMITTED_LABEL
from newsposts_dagster.store.items import ItemKind
from newsposts_dagster.store.posts import Post, select_posts


def first_item(db: Db, item_hash: str) -> str:
    """The item that this one follows up, or itself."""
    return db.one(str, "SELECT (same_story(%s))[1]", [item_hash])


def add_follow_up(db: Db, item_hash: str, of: str, replaces: Post | None = None) -> None:
    query = "INSERT INTO follow_ups (item_hash, original, replaces) VALUES (%s, %s, %s)"
    db.execute(query, [item_hash, first_item(db, of), replaces and replaces.id])


def _add_copy(db: Db, kind: ItemKind, name: str, of: str, replaces: Post | None = None) -> str:
    """A new item with the story's present words. Its age counts from now, since a person asked for it."""
    item_hash = hash_of(f"{kind}:{name}")
    db.execute(
        """INSERT INTO items (kind, item_hash, canonical_url, link, title, summary, source, run_id, partition_key,
                              first_seen_at, fresh_from, status, compared_at)
           SELECT %s, %s, canonical_url, coalesce(source_update ->> 'link', link),
                  coalesce(source_update ->> 'title', title), coalesce(source_update ->> 'summary', summary), source,
                  %s, %s, now(), now(), 'new', now()
           FROM items WHERE item_hash = %s""",
        [kind, item_hash, SUBMITTED_LABEL, partition_of(now()), of],
    )
    add_follow_up(db, item_hash, of, replaces)
    return item_hash


def add_again(db: Db, item_hash: str) -> str:
    story = db.one(list[str], "SELECT same_story(%s)", [item_hash])
    return _add_copy(db, "again", f"{story[0]}:{len(story)}", story[0])


def add_replacement(db: Db, post: Post) -> str:
    return _add_copy(db, "replacement", f"{post.item_hash}:{post.key}", post.item_hash, post)


def waiting_again(db: Db, item_hash: str) -> str | None:
    """The story's further post that is being drafted, reviewed or sent."""
    query = """SELECT item_hash FROM items i WHERE item_hash = ANY(same_story(%s)) AND kind = 'again' AND (
                   in_flight(status) OR EXISTS (SELECT FROM publish_log WHERE item_hash = i.item_hash
                                                AND state IN ('scheduled', 'sending', 'uncertain')))"""
    return db.first(str, query, [item_hash])


def replacement_of(db: Db, post: Post) -> str | None:
    return db.first(str, "SELECT item_hash FROM follow_ups WHERE replaces = %s", [post.id])


def replaced_by(db: Db, item_hash: str) -> list[Post]:
    """Every part of the post that this item replaces, if it replaces one, and of any that that one replaced."""
    ids = db.one(list[int], "SELECT replaced_parts(%s)", [item_hash])
    return select_posts(db, "id = ANY(%s::bigint[]) ORDER BY id", [ids]) if ids else []


def replaced_is_gone(db: Db, item_hash: str) -> bool:
    return db.one(bool, "SELECT replaced_is_gone(%s)", [item_hash])


class EarlierPost(NamedTuple):
    item_hash: str
    channel: str
    text: str
    revision_id: int
    published_at: datetime
    engagement: dict[str, int]  # as last read; empty if the platform has given none


_EARLIER = """
SELECT p.item_hash, p.channel, p.final_text AS text, p.revision_id, p.published_at,
       coalesce((SELECT jsonb_strip_nulls(to_jsonb(m) - 'post_id' - 'collected_at') FROM post_metrics m
                 WHERE post_id = p.id ORDER BY collected_at DESC LIMIT 1), '{}') AS engagement
FROM publish_log p JOIN revisions r ON r.id = p.revision_id
WHERE p.item_hash = ANY(same_story(%s)) AND p.state = 'published' AND NOT retraction_stands(p.id)
  AND r.content -> p.channel -> 'rules' ->> 'article' IS DISTINCT FROM 'true'
ORDER BY p.published_at, p.id"""


def live_posts(db: Db, item_hash: str) -> list[EarlierPost]:
    """The story's live posts, under this item or another of the same story. Articles are left out. Oldest first."""
    return db.all(EarlierPost, _EARLIER, [item_hash])
