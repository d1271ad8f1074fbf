"""Submitted clips, and their batches."""

from typing import Any, NamedTuple

from psycopg.types.json import Jsonb

from newsposts_dagster.content.clip import Clip, Plan
from newsposts_dagster.content.media import Media
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.store.item_reasons import ItemStatus


class BatchItem(NamedTuple):
    item_hash: str
    status: ItemStatus
    revision_id: int | None


class BatchCounts(NamedTuple):
    batch: str
    clips: int
    waiting: int  # for a decision


class ClipRow(NamedTuple):
    item_hash: str
    key: str | None
    digest: str  # of the file as it was submitted
    is_stripped: bool
    file_name: str
    plan: dict[str, object]


def add_clip(
    db: Db, item_hash: str, batch: str | None, key: str | None, media: Media, plan: Plan, file_digest: str
) -> None:
    db.execute(
        """INSERT INTO clips (item_hash, batch, key, digest, file_name, plan, file_digest)
           VALUES (%s, %s, %s, %s, %s, %s, %s)""",
        [item_hash, batch, key, media.digest, media.name, Jsonb(plan.model_dump(mode="json")), file_digest],
    )


def add_key_and_batch(db: Db, item_hash: str, key: str | None, batch: str | None) -> None:
    """A clip takes a key or a batch that it lacks. Nothing else about it ever changes."""
    query = "UPDATE clips SET key = coalesce(key, %s), batch = coalesce(batch, %s) WHERE item_hash = %s"
    db.execute(query, [key, batch, item_hash])


def clips_with(db: Db, key: str | None, file_digest: str, stored_digest: str) -> list[ClipRow]:
    """The clips that have this key or this file. Two photos that differ only in their metadata are one."""
    query = """SELECT item_hash, key,
                      CASE digest WHEN %(stored)s THEN %(file)s ELSE coalesce(file_digest, digest) END AS digest,
                      digest <> coalesce(file_digest, digest) AS is_stripped, file_name, plan
               FROM clips WHERE key = %(key)s OR digest IN (%(file)s, %(stored)s) OR file_digest = %(file)s"""
    return db.all(ClipRow, query, {"key": key, "file": file_digest, "stored": stored_digest})


def load_clip(db: Db, item_hash: str) -> Clip | None:
    """None for an item that is not a clip."""
    row = db.first(
        tuple[dict[str, Any], dict[str, Any]],
        """SELECT to_jsonb(media) || jsonb_build_object('title', title, 'name', file_name), plan
           FROM clips JOIN media USING (digest) JOIN items USING (item_hash) WHERE item_hash = %s""",
        [item_hash],
    )
    return Clip(Media(**row[0]), Plan(**row[1])) if row else None


def batch_items(db: Db, batch: str) -> list[BatchItem]:
    """In the batch's order."""
    query = """SELECT item_hash, status, revision_id FROM clips JOIN items USING (item_hash)
               WHERE batch = %s ORDER BY place"""
    if items := db.all(BatchItem, query, [batch]):
        return items
    raise Refused(f'there is no batch "{batch}"; {suggest(batch, [row.batch for row in batches(db)])}')


def batches(db: Db) -> list[BatchCounts]:
    return db.all(
        BatchCounts,
        """SELECT batch, count(*) AS clips, count(*) FILTER (WHERE status = 'pending_approval') AS waiting
           FROM clips JOIN items USING (item_hash) WHERE batch IS NOT NULL GROUP BY batch ORDER BY max(place)""",
    )
