"""One version for each meaning that a drafted story has had at its source. A new one holds its unsent posts."""

from typing import NamedTuple

from psycopg.types.json import Jsonb

from newsposts_dagster.core.database import Db


class SourceWording(NamedTuple):
    title: str
    summary: str

    def means(self, later: "SourceWording", page: str = "") -> bool:
        """Whether the later wording has the same meaning."""
        from newsposts_dagster.rules.meaning import changes_meaning

        story = " ".join((*later, page))
        return not any(changes_meaning(old, new, story) for old, new in zip(self, later, strict=True))


def record_version(db: Db, item_hash: str, was: SourceWording, wording: SourceWording) -> None:
    """Holds or releases the story's unsent posts. A version keeps its first wording, so small edits cannot add up."""
    db.execute("INSERT INTO source_versions VALUES (%s, 0, %s, %s) ON CONFLICT DO NOTHING", [item_hash, *was])
    current = db.one(int, "SELECT source_version FROM items WHERE item_hash = %s", [item_hash])
    versions = db.all(
        tuple[int, str, str],
        """SELECT version, title, summary FROM source_versions WHERE item_hash = %s
           ORDER BY (title, summary) = (%s, %s) DESC, version = %s DESC, version""",
        [item_hash, *wording, current],
    )
    page = db.one(str, "SELECT source_text FROM revisions WHERE item_hash = %s ORDER BY id DESC LIMIT 1", [item_hash])
    version = next((number for number, *text in versions if SourceWording(*text).means(wording, page)), None)
    if version is None:
        version = len(versions)
        db.execute("INSERT INTO source_versions VALUES (%s, %s, %s, %s)", [item_hash, version, *wording])
    if version != current:
        db.execute("SELECT set_source_version(%s, %s)", [item_hash, version])
        _tell_follow_ups(db, item_hash, wording)


def _tell_follow_ups(db: Db, item_hash: str, wording: SourceWording) -> None:
    """A second post about the story is held as the first would be. One that has no draft yet takes the new words."""
    query = """SELECT item_hash, title, summary, revision_id IS NOT NULL AS drafted
               FROM follow_ups JOIN items USING (item_hash)
               WHERE original = %s AND kind <> 'composed' ORDER BY item_hash FOR NO KEY UPDATE OF items NOWAIT"""
    for later, title, summary, drafted in db.all(tuple[str, str, str, bool], query, [item_hash]):
        if drafted:
            db.execute("UPDATE items SET source_update = %s WHERE item_hash = %s", [Jsonb(wording._asdict()), later])
            record_version(db, later, SourceWording(title, summary), wording)
        else:
            query = "UPDATE items SET title = %s, summary = %s, leased_by = NULL WHERE item_hash = %s"
            db.execute(query, [*wording, later])


def mark_printed(db: Db, item_hash: str, version: int) -> None:
    """This is the version that the command line showed last."""
    db.execute("UPDATE source_versions SET printed = (version = %s) WHERE item_hash = %s", [version, item_hash])
