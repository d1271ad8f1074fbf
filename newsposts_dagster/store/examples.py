"""Approved edits, which later prompts show as examples. A trigger records each, and the view `examples` says which
may still be shown."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime

from newsposts_dagster.core.database import Db
from newsposts_dagster.store.house_rules import HouseRule

LATEST = 200  # of a channel: older edits are not used
LATEST_OF_ALL = 5000  # so that a channel with few edits does not make the search grow with history


@dataclass(frozen=True)
class Example:
    """Both texts are without the story's link."""

    id: int
    channel: str
    item_hash: str
    event: str
    title: str
    summary: str
    drafted: str | None  # None if the story was once rejected
    approved: str
    language: str | None
    editor: str | None
    edited_at: datetime

    @property
    def story(self) -> str:
        return f"{self.title}\n{self.summary}"


_COLUMNS = ", ".join(field.name for field in fields(Example))


def latest_examples(db: Db, channel: str) -> list[Example]:
    """Newest first."""
    return db.all(
        Example,
        f"""SELECT example.* FROM (SELECT id FROM approved_edits ORDER BY id DESC LIMIT %s) AS latest,
            LATERAL (SELECT {_COLUMNS} FROM examples WHERE id = latest.id AND channel = %s OFFSET 0) AS example
            ORDER BY latest.id DESC LIMIT %s""",
        [LATEST_OF_ALL, channel, LATEST],
    )


def withdraw_example(db: Db, example_id: int, editor: str) -> bool:
    """False if there is no such example, or it was removed already."""
    query = "UPDATE approved_edits SET removed_at = now(), who = %s WHERE id = %s AND removed_at IS NULL"
    return bool(db.execute(query, [editor, example_id]).rowcount)


def record_shown(db: Db, revision_id: int, examples: Sequence[Example], rules: Sequence[HouseRule]) -> None:
    if examples or rules:
        query = "INSERT INTO revision_lessons VALUES (%s, %s::bigint[], %s::bigint[])"
        db.execute(query, [revision_id, [example.id for example in examples], [rule.id for rule in rules]])
