"""Who is needed to approve a revision: what `senior_for` reserves in it, and who has passed its story on.

`record_needs` works the first out and stores it, which is what Postgres checks a decision against.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.roles import Role, with_article
from newsposts_dagster.rules.reserved import Cause, Material, Reservation, SeniorFor
from newsposts_dagster.store.reviews import outdate_card
from newsposts_dagster.store.revisions import load_revisions

MOST_REASONS = 3  # in one sentence
# The parts of a draft that no reader sees. Any other part counts as public, so a new one cannot be forgotten.
_NOT_PUBLIC = {"destination", "audience", "rules", "rules_version", "kind", "drafter", "passages", "findings", "notes"}
_NOT_PUBLIC_IN_PARTS = {"image_url", "media_type", "spare_card"}


class Pass(NamedTuple):
    revision_id: int
    editor: str
    role: Role
    passed_to: Role
    note: str | None
    passed_at: datetime

    def __str__(self) -> str:
        said = f": {self.note}" if self.note else ""
        return f"{self.editor} ({self.role}) passed it to {with_article(self.passed_to)}{said}"


@dataclass(frozen=True)
class Need:
    reservations: Sequence[Reservation] = ()
    passes: Sequence[Pass] = ()  # of the story, oldest first

    @property
    def role(self) -> Role:
        return "senior" if self.reservations or self._passed_up else "editor"

    @property
    def _passed_up(self) -> bool:
        return any(each.passed_to == "senior" for each in self.passes)

    @property
    def why(self) -> str:
        """Why a senior is needed. Empty if none is."""
        reasons = [*map(str, self.reservations[:MOST_REASONS]), *(["it was passed up"] if self._passed_up else [])]
        return ", and ".join(reasons)

    def on(self, channels: Collection[str]) -> "Need":
        """If only these channels' texts go out."""
        return Need([each for each in self.reservations if each.channel in (None, *channels)], self.passes)


def _stored(db: Db, revision_ids: Sequence[int]) -> dict[int, list[Reservation]]:
    query = """SELECT revision_id, cause, subject, channel FROM reservations WHERE revision_id = ANY(%s::bigint[])
               ORDER BY channel NULLS FIRST, cause, subject"""
    stored = defaultdict(list)
    for revision_id, cause, subject, channel in db.all(tuple[int, Cause, str, str | None], query, [list(revision_ids)]):
        stored[revision_id].append(Reservation(cause, subject, channel))
    return stored


def load_needs(db: Db, revision_ids: Sequence[int]) -> dict[int, Need]:
    """As last recorded."""
    query = """SELECT r.id AS revision_id, p.editor, p.role, p.passed_to, p.note, p.passed_at
               FROM revisions r JOIN passes p ON p.item_hash = ANY(same_story(r.item_hash))
               WHERE r.id = ANY(%s::bigint[]) AND (p.item_hash = r.item_hash OR p.passed_to = 'senior') ORDER BY p.id"""
    stored, passes = _stored(db, revision_ids), defaultdict(list)
    for each in db.all(Pass, query, [list(revision_ids)]):
        passes[each.revision_id].append(each)
    return {each: Need(stored[each], passes[each]) for each in revision_ids}


def open_needs(db: Db) -> dict[str, Need]:
    """Of each open review, by item."""
    rows = db.all(tuple[str, int], "SELECT item_hash, revision_id FROM reviews WHERE closed_at IS NULL")
    needs = load_needs(db, [revision_id for _, revision_id in rows])
    return {item_hash: needs[revision_id] for item_hash, revision_id in rows}


def record_needs(db: Db, senior_for: SeniorFor, revision_ids: Sequence[int]) -> list[int]:
    """Work out what is reserved in these revisions now. Returns those in which nothing was before, and something is."""
    stored, newly = _stored(db, revision_ids), []
    found = dict(_reservations(db, senior_for, revision_ids)) if senior_for.is_set else {}
    for revision_id in sorted(revision_ids):
        if (reserved := found.get(revision_id, set())) != set(stored[revision_id]):
            with db.transaction():
                outdate_card(db, revision_id)
                db.execute("DELETE FROM reservations WHERE revision_id = %s", [revision_id])
                insert = "INSERT INTO reservations VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING"
                db.cursor().executemany(insert, [(revision_id, *each) for each in reserved])
            newly += [] if stored[revision_id] else [revision_id]
    return newly


def record_pass(
    db: Db, revision_id: int, passed_to: Role, *, editor: str, role: Role, door: str, note: str | None
) -> None:
    """The caller holds the item's lock."""
    db.execute(
        """INSERT INTO passes (item_hash, revision_id, editor, role, door, passed_to, note)
           SELECT item_hash, id, %s, %s, %s, %s, %s FROM revisions WHERE id = %s""",
        [editor, role, door, passed_to, note, revision_id],
    )
    outdate_card(db, revision_id)


# All that any source has said of the story. What was once found in it stays found, since retention blanks old text.
_STORIES = """
SELECT r.id,
       ARRAY[i.title, i.summary, r.source_text]
           || ARRAY(SELECT value FROM jsonb_each_text(i.source_update) WHERE value IS NOT NULL)
           || ARRAY(SELECT DISTINCT unnest(ARRAY[title, summary]) FROM entries WHERE item_hash = ANY(story))
           || was.words,
       ARRAY(SELECT unnest(categories) FROM entries WHERE item_hash = ANY(story)) || was.categories,
       i.source || ARRAY(SELECT source FROM entries WHERE item_hash = ANY(story)) || was.sources
FROM revisions r JOIN items i USING (item_hash), same_story(r.item_hash) AS story,
LATERAL (SELECT array_agg(DISTINCT subject) FILTER (WHERE cause = 'word') AS words,
                array_agg(DISTINCT subject) FILTER (WHERE cause = 'category') AS categories,
                array_agg(DISTINCT subject) FILTER (WHERE cause = 'source') AS sources
         FROM revisions e JOIN reservations ON revision_id = e.id
         WHERE e.item_hash = ANY(story) AND channel IS NULL) AS was
WHERE r.id = ANY(%s::bigint[])"""


def _reservations(db: Db, senior_for: SeniorFor, ids: Sequence[int]) -> Iterator[tuple[int, set[Reservation]]]:
    revisions, senior_for = load_revisions(db, ids), _with_new_names(db, senior_for)
    for revision_id, *story in db.all(tuple[int, list[str], list[str], list[str]], _STORIES, [list(ids)]):
        drafts = {name: public_material(draft) for name, draft in revisions[revision_id].drafts.items()}
        yield revision_id, senior_for.reservations(Material(*story), drafts)


def _with_new_names(db: Db, senior_for: SeniorFor) -> SeniorFor:
    """A rule follows a rename. It may have to keep the old name, for another newsroom that inherits it."""
    sources = db.all(str, "SELECT name FROM sources WHERE keyed_as = ANY(%s::text[])", [senior_for.sources])
    query = "SELECT renamed_to FROM channels WHERE renamed_to IS NOT NULL AND name = ANY(%s::text[])"
    channels = db.all(str, query, [senior_for.channels])
    return senior_for.model_copy(
        update={"sources": [*senior_for.sources, *sources], "channels": [*senior_for.channels, *channels]}
    )


def public_material(draft: Draft) -> Material:
    article = draft.article
    return Material(list(_strings(draft.model_dump(mode="json", exclude=_NOT_PUBLIC))), article.tags if article else ())


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings([part for name, part in value.items() if name not in _NOT_PUBLIC_IN_PARTS])
    elif isinstance(value, list):
        for part in value:
            yield from _strings(part)
