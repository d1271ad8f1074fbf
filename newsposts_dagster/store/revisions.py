"""Stores and loads revisions. Drafting writes them, review replaces them, publishing reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from psycopg.types.json import Jsonb

from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.database import Db, scalar


@dataclass(frozen=True)
class Revision:
    id: int
    item_hash: str
    digest: str
    drafts: dict[str, Draft]
    source_text: str
    prompt_version: str | None


def load_revisions(db: Db, ids: Sequence[int]) -> dict[int, Revision]:
    rows = db.execute("SELECT * FROM revisions WHERE id = ANY(%s::bigint[]) ORDER BY id", [list(ids)])
    return {
        row.id: Revision(
            row.id,
            row.item_hash,
            row.digest,
            {name: Draft.model_validate(row.content[name]) for name in sorted(row.content)},
            row.source_text,
            row.prompt_version,
        )
        for row in rows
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
    run_id: str | None = None,
) -> int:
    """The caller holds the item's lock. Unless it is a correction, it becomes current and its review opens."""
    content = Jsonb({name: draft.model_dump(mode="json") for name, draft in drafts.items()})
    revision_id: int = scalar(
        db,
        """INSERT INTO revisions (item_hash, content, origin, editor, source_text, prompt_version, run_id)
           VALUES (%s, %s, %s, %s, %s, %s, %s) RETURNING id""",
        [item_hash, content, origin, editor, source_text, prompt_version, run_id],
    )
    return revision_id


def taken_channels(db: Db, item_hash: str) -> set[str]:
    """Where this item is posted, or still may be. A new revision leaves these out."""
    rows = db.execute(
        """SELECT channel FROM publish_log
           WHERE item_hash = %s AND (state NOT IN ('expired', 'dropped') OR platform_post_id IS NOT NULL)""",
        [item_hash],
    )
    return {row.channel for row in rows}
