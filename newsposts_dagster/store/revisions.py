"""Stores and loads revisions. Drafting writes them, review replaces them, publishing reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from psycopg.types.json import Jsonb

from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.roles import Role


@dataclass(frozen=True)
class Revision:
    id: int
    item_hash: str
    digest: str
    drafts: dict[str, Draft]
    source_text: str
    prompt_version: str | None


def load_revisions(db: Db, ids: Sequence[int]) -> dict[int, Revision]:
    """An edit comes with the verifier's verdict, once there is one."""
    query = """SELECT id, item_hash, digest, checked_content(id, content), source_text, prompt_version
               FROM revisions WHERE id = ANY(%s::bigint[]) ORDER BY id"""
    rows = db.all(tuple[int, str, str, dict[str, Any], str, str | None], query, [list(ids)])
    return {
        id: Revision(id, item_hash, digest, {name: Draft(**content[name]) for name in sorted(content)}, text, version)
        for id, item_hash, digest, content, text, version in rows
    }


def load_revision(db: Db, revision_id: int) -> Revision:
    return load_revisions(db, [revision_id])[revision_id]


def add_revision(
    db: Db,
    item_hash: str,
    drafts: Mapping[str, Draft],
    *,
    origin: Literal["draft", "edit", "reopen", "correction"],
    source_text: str,
    prompt_version: str | None,
    editor: str | None = None,
    role: Role | None = None,
    run_id: str | None = None,
) -> int:
    """The caller holds the item's lock. Unless it is a correction, it becomes current and its review opens."""
    content = Jsonb({name: draft.model_dump(mode="json") for name, draft in drafts.items()})
    return db.one(
        int,
        """INSERT INTO revisions (item_hash, content, origin, editor, role, source_text, prompt_version, run_id)
           VALUES (%s, %s, %s, %s, %s, %s, %s, %s) RETURNING id""",
        [item_hash, content, origin, editor, role, source_text, prompt_version, run_id],
    )


def taken_channels(db: Db, item_hash: str) -> set[str]:
    """Where this item is posted, or still may be, or has a replacement. A new revision leaves these out."""
    query = """SELECT channel FROM post_parts p
               WHERE item_hash = %s AND (state NOT IN ('expired', 'dropped') OR platform_post_id IS NOT NULL OR part > 0
                                         OR EXISTS (SELECT FROM follow_ups WHERE replaces = p.id))"""
    return set(db.all(str, query, [item_hash]))


def approved_articles(db: Db, item_hash: str) -> dict[str, Draft]:
    """By channel, the item's articles that are live or on their way."""
    rows = db.all(
        tuple[str, dict[str, Any]],
        """SELECT channel, r.content -> channel FROM publish_log p JOIN revisions r ON r.id = p.revision_id
           WHERE p.item_hash = %s AND state NOT IN ('expired', 'dropped', 'retracted')""",
        [item_hash],
    )
    return {channel: draft for channel, stored in rows if (draft := Draft(**stored)).kind == "article"}
