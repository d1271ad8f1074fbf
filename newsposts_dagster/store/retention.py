"""Prunes bulky data that is no longer needed. Identity, decisions, the ledger and `run_logs` are never pruned."""

from datetime import datetime, timedelta

from pydantic import Field

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.general_settings import General
from newsposts_dagster.core.settings import Duration
from newsposts_dagster.store.article_watch import WATCHED_FOR
from newsposts_dagster.store.messages import prune_messages

BATCH = 2000


class RetentionSettings(General):
    retention: Duration = Field(
        timedelta(days=30),
        ge=timedelta(days=1),
        description="How long Dagster's runs, article text, images and published clips are kept.",
    )


# What an editor or the dispatcher may still need, and whatever moved within the retention period.
_IN_USE = """
    SELECT revision_id FROM reviews WHERE closed_at IS NULL
    UNION SELECT revision_id FROM post_parts
    WHERE unfinished(state) OR changed_at > %(old)s
    UNION SELECT id FROM revisions WHERE created_at > %(old)s"""
_DRAFTS_IN_USE = f"revisions r, jsonb_each(r.content) d WHERE r.id IN ({_IN_USE})"

_STEPS = {
    "article texts": f"""
        UPDATE revisions SET source_text = '' WHERE id IN (
            SELECT id FROM revisions WHERE source_text <> '' AND id NOT IN ({_IN_USE}) LIMIT %(batch)s)""",
    "entries' markup": """
        DELETE FROM entry_texts WHERE fingerprint IN (
            SELECT fingerprint FROM entry_texts JOIN entries USING (fingerprint) JOIN items USING (item_hash)
            WHERE stored_at < %(old)s AND NOT in_flight(status) LIMIT %(batch)s)""",
    "watched pages": f"""
        DELETE FROM watched_articles WHERE item_hash IN (
            SELECT item_hash FROM watched_articles
            EXCEPT SELECT item_hash FROM revisions WHERE id IN ({_IN_USE})
            EXCEPT SELECT item_hash FROM publish_log WHERE published_at > %(watched)s LIMIT %(batch)s)""",
    "images": f"""
        DELETE FROM images WHERE stored_at < %(old)s AND digest IN (
            SELECT digest FROM images WHERE stored_at < %(old)s
            EXCEPT SELECT unnest(ARRAY[d.value -> 'card' ->> 'image', d.value -> 'spare_card' ->> 'image'] || ARRAY(
                SELECT image ->> 'digest' FROM jsonb_array_elements(d.value -> 'images') AS image))
            FROM {_DRAFTS_IN_USE} LIMIT %(batch)s)""",
    # A clip that was never published may yet be reopened, so it keeps its file.
    "pieces of clips": f"""
        DELETE FROM media_chunks WHERE digest = (
            SELECT digest FROM clips JOIN items USING (item_hash)
            WHERE status = 'published' AND EXISTS (SELECT FROM media_chunks m WHERE m.digest = clips.digest)
              AND item_hash NOT IN (SELECT item_hash FROM revisions WHERE id IN ({_IN_USE})) LIMIT 1)""",
    "recovered failures": "DELETE FROM run_failures WHERE recovered AND failed_at < %(old)s",
}


def prune(db: Db, settings: RetentionSettings, at: datetime) -> dict[str, int]:
    """How many of each kind were deleted."""
    old = at - settings.retention
    pruned = dict.fromkeys(_STEPS, 0)
    for kind, statement in _STEPS.items():
        while rows := db.execute(statement, {"old": old, "watched": at - WATCHED_FOR, "batch": BATCH}).rowcount:
            pruned[kind] += rows
    return pruned | prune_messages(db, old)
