"""Which text the command line last showed, so that `approve` cannot take newer words that nobody there has read."""

from newsposts_dagster.core.database import Db

_NEWEST = "SELECT max(r.id) FROM revisions r JOIN reviews v ON v.revision_id = r.id WHERE r.item_hash = %(item)s"


def last_seen(db: Db, item_hash: str, editor: str) -> int | None:
    """The newest revision that was shown, or that has the same text, or that this editor made. None if none was."""
    return db.first(
        int,
        f"""{_NEWEST} AND EXISTS (SELECT FROM reviews WHERE item_hash = %(item)s AND printed)
            AND (r.editor = %(editor)s OR r.digest IN (
                SELECT digest FROM revisions JOIN reviews ON revision_id = id
                WHERE printed AND reviews.item_hash = %(item)s))""",
        {"item": item_hash, "editor": editor},
    )


def taken_as_seen(db: Db, item_hash: str, editor: str) -> int | None:
    """As `last_seen`. Where nothing was shown, a script may approve the first draft, or what this editor asked for."""
    return last_seen(db, item_hash, editor) or db.first(
        int,
        f"""{_NEWEST} AND (r.editor = %(editor)s OR r.digest IN (
                (SELECT digest FROM revisions WHERE item_hash = %(item)s ORDER BY id LIMIT 1)
                UNION SELECT w.digest FROM draft_requests q JOIN revisions w ON w.id = q.revision_id
                      WHERE q.item_hash = %(item)s AND q.editor = %(editor)s))""",
        {"item": item_hash, "editor": editor},
    )
