"""When each published post was last read back from its platform, for the audit or for its engagement figures."""

from typing import Literal

from newsposts_dagster.core.database import Db
from newsposts_dagster.store.posts import Post, select_posts

Purpose = Literal["metrics", "audit"]


def least_recently_read(db: Db, purpose: Purpose, limit: int, where: str, *params: object) -> list[Post]:
    """`where` chooses among posts and replies `p`, each with its last read `r`."""
    chosen = f"""SELECT p.id FROM post_parts p LEFT JOIN post_reads r ON r.post_id = p.id AND r.purpose = %s
                 WHERE {where} ORDER BY r.tried_at NULLS FIRST, p.id DESC LIMIT %s"""
    return select_posts(db, f"id = ANY(ARRAY({chosen})) ORDER BY id DESC", [purpose, *params, limit])


def record_read(db: Db, post: Post, purpose: Purpose, result: str, *, succeeded: bool) -> None:
    db.execute(
        """INSERT INTO post_reads AS r (post_id, purpose, read_at, result)
           VALUES (%s, %s, CASE WHEN %s THEN now() END, %s) ON CONFLICT (post_id, purpose) DO UPDATE
           SET tried_at = now(), read_at = coalesce(excluded.read_at, r.read_at), result = excluded.result""",
        [post.id, purpose, succeeded, result],
    )
