"""What a posted story's page said when it was drafted, and the changes that have been seen on it since."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple, Self

from psycopg.types.json import Jsonb
from pydantic import BaseModel

from newsposts_dagster.content.web.page import SourcePage
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import shorten

WATCHED_FOR = timedelta(days=2)  # after a story's latest post
LISTED_FOR = timedelta(days=7)  # an unanswered change, in the desk's queue
SHORTEST_WAIT = timedelta(minutes=14)  # so that a check every quarter of an hour finds it due
LONGEST_WAIT = timedelta(hours=3)
OPENING = 600  # characters


class Baseline(BaseModel):
    headlines: dict[str, str]
    notes: list[str]
    opening: str
    length: int

    @classmethod
    def of(cls, page: SourcePage) -> Self:
        return cls(
            headlines=dict(page.headlines), notes=list(page.notes), opening=page.text[:OPENING], length=len(page.text)
        )


@dataclass(frozen=True)
class Watched:
    item_hash: str
    title: str
    summary: str
    link: str
    source: str
    typed_link: str | None  # as a person gave it on this machine
    stored_baseline: dict[str, object] | None
    validators: dict[str, str]
    missing_since: datetime | None
    source_read_at: datetime | None  # if its source's latest poll succeeded

    @property
    def baseline(self) -> Baseline | None:
        return Baseline.model_validate(self.stored_baseline) if self.stored_baseline else None


class Change(NamedTuple):
    kind: Literal["headline", "note", "gone"]
    old_words: str = ""
    new_words: str = ""

    def sentence(self, longest: int = 1000) -> str:
        old, new = shorten(self.old_words, longest), shorten(self.new_words, longest)
        return {
            "headline": f"The article's headline has changed from “{old}” to “{new}”",
            "note": f"The article has a new note, which may be a correction: “{new}”",
            "gone": "The article is gone from its site",
        }[self.kind]


@dataclass(frozen=True)
class ChangedArticle:
    item_hash: str
    title: str
    latest: int  # a door passes it back, so that a dismissal covers only the changes that were in view
    changes: list[Change]
    channels: list[str]  # of the live posts that no editor has corrected or retracted since

    def lines(self, longest: int = 1000) -> list[str]:
        return [change.sentence(longest) for change in self.changes]


# Most changes come soon after publication, so the wait is a quarter of the post's age.
_DUE = """
FROM (SELECT item_hash, max(published_at) AS at FROM publish_log
      WHERE state = 'published' AND published_at > now() - %(watched_for)s AND NOT retraction_stands(id)
      GROUP BY item_hash) AS posted
JOIN items i USING (item_hash) LEFT JOIN watched_articles w USING (item_hash) LEFT JOIN sources s ON s.name = i.source
WHERE i.kind = 'story' AND i.link <> '' AND (%(everything)s OR now() - coalesce(w.checked_at, posted.at) >= CASE
    WHEN w.missing_since > now() - %(longest)s THEN %(shortest)s
    ELSE least(greatest((now() - posted.at) / 4, %(shortest)s), %(longest)s) END)"""
_WAITS = {"watched_for": WATCHED_FOR, "shortest": SHORTEST_WAIT, "longest": LONGEST_WAIT}


def articles_due(db: Db, *, everything: bool = False) -> bool:
    return db.one(bool, f"SELECT EXISTS (SELECT {_DUE})", _WAITS | {"everything": everything})


def select_due(db: Db, *, everything: bool) -> list[Watched]:
    """The longest unchecked first."""
    query = f"""SELECT item_hash, i.title, i.summary, i.link, i.source,
                       (SELECT link FROM entries e WHERE e.item_hash = i.item_hash AND trusted LIMIT 1) AS typed_link,
                       w.baseline AS stored_baseline, coalesce(w.validators, '{{}}') AS validators, w.missing_since,
                       CASE WHEN s.failures = 0 THEN s.polled_at END AS source_read_at
                {_DUE} ORDER BY w.checked_at NULLS FIRST"""
    return db.all(Watched, query, _WAITS | {"everything": everything})


def mark_checked(db: Db, item_hash: str) -> None:
    query = """INSERT INTO watched_articles (item_hash, checked_at) VALUES (%s, now())
               ON CONFLICT (item_hash) DO UPDATE SET checked_at = now()"""
    db.execute(query, [item_hash])


def record_baseline(db: Db, item_hash: str, page: SourcePage) -> None:
    """A redraft replaces it, unless a post that was written from the earlier page is live."""
    if page.is_story:
        db.execute(
            """INSERT INTO watched_articles AS w (item_hash, baseline, validators) VALUES (%s, %s, %s)
               ON CONFLICT (item_hash) DO UPDATE SET baseline = excluded.baseline, validators = excluded.validators
               WHERE w.baseline IS NULL
                  OR NOT EXISTS (SELECT FROM publish_log p WHERE p.item_hash = w.item_hash AND state = 'published')""",
            [item_hash, Jsonb(Baseline.of(page).model_dump()), Jsonb(dict(page.validators))],
        )


def record_present(db: Db, item_hash: str, validators: Mapping[str, str]) -> None:
    query = "UPDATE watched_articles SET validators = %s, missing_since = NULL WHERE item_hash = %s"
    db.execute(query, [Jsonb(dict(validators)), item_hash])


def record_missing(db: Db, item_hash: str) -> None:
    query = "UPDATE watched_articles SET missing_since = now() WHERE item_hash = %s AND missing_since IS NULL"
    db.execute(query, [item_hash])


def changes_seen(db: Db, item_hash: str) -> dict[int, Change]:
    query = "SELECT id, kind, old_words, new_words FROM article_changes WHERE item_hash = %s ORDER BY id"
    return {row[0]: Change(*row[1:]) for row in db.all(_ChangeRow, query, [item_hash])}


def add_change(db: Db, item_hash: str, change: Change) -> int:
    _outdate_cards(db, item_hash)
    query = "INSERT INTO article_changes (item_hash, kind, old_words, new_words) VALUES (%s, %s, %s, %s) RETURNING id"
    return db.one(int, query, [item_hash, *change])


def set_standing(db: Db, item_hash: str, kind: str, standing: int | None) -> None:
    """Of the story's changes of this kind, the page now shows only this one."""
    query = """UPDATE article_changes SET undone = NOT undone
               WHERE item_hash = %s AND kind = %s AND undone <> (id IS DISTINCT FROM %s)"""
    if db.execute(query, [item_hash, kind, standing]).rowcount:
        _outdate_cards(db, item_hash)


def dismiss(db: Db, item_hash: str, editor: str, latest: int) -> bool:
    """Whether any was open."""
    query = """UPDATE article_changes SET editor = %s, dismissed_at = now()
               WHERE id IN (SELECT id FROM open_article_changes WHERE item_hash = %s AND id <= %s)"""
    _outdate_cards(db, item_hash)
    return db.execute(query, [editor, item_hash, latest]).rowcount > 0


def _outdate_cards(db: Db, item_hash: str) -> None:
    query = "UPDATE reviews SET card_version = card_version + 1 WHERE item_hash = %s AND closed_as = 'decided'"
    db.execute(query, [item_hash])


class _ChangeRow(NamedTuple):
    id: int
    kind: Literal["headline", "note", "gone"]
    old_words: str
    new_words: str


class _OpenRow(NamedTuple):
    item_hash: str
    title: str
    channels: list[str]
    id: int
    kind: Literal["headline", "note", "gone"]
    old_words: str
    new_words: str


def changed_articles(db: Db, item_hashes: Collection[str]) -> dict[str, ChangedArticle]:
    """For those of these stories that have an open change."""
    query = """SELECT item_hash, title, channels, id, c.kind, old_words, new_words
               FROM open_article_changes c JOIN items USING (item_hash) WHERE item_hash = ANY(%s::text[]) ORDER BY id"""
    found = dict[str, ChangedArticle]()
    for row in db.all(_OpenRow, query, [list(item_hashes)]):
        earlier = found[row.item_hash].changes if row.item_hash in found else []
        changes = [*earlier, Change(row.kind, row.old_words, row.new_words)]
        found[row.item_hash] = ChangedArticle(row.item_hash, row.title, row.id, changes, row.channels)
    return found


def recently_changed(db: Db) -> list[ChangedArticle]:
    query = "SELECT DISTINCT item_hash FROM open_article_changes WHERE seen_at > now() - %s"
    return list(changed_articles(db, db.all(str, query, [LISTED_FOR])).values())
