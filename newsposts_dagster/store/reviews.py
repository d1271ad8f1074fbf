"""Every write to `reviews` and `review_terms`.

A trigger opens a review for each new revision. `start_clocks` gives it a deadline once editors can see it. A decision,
a newer revision or `items.close_reviews` closes it.

Its Slack card goes `unsent` > `sending` > `sent`, or to `refused`. It is `sent` only when its whole thread is there.
Whatever changes what the card should show raises `card_version`, and the card is updated until that version is shown.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Literal, NamedTuple
from uuid import UUID

from psycopg.abc import Params
from psycopg.types.json import Jsonb

from newsposts_dagster.core.database import Db

CardState = Literal["unsent", "sending", "sent", "refused"]


@dataclass(frozen=True)
class ReviewRow:
    """A review, with the state of its Slack card."""

    revision_id: int
    item_hash: str
    marker: UUID  # in the card's metadata and buttons, so that another database's card matches nothing here
    deadline: datetime | None
    closed_as: str | None
    card: CardState
    card_channel: str | None
    card_ts: str | None
    card_tried_at: datetime | None
    card_version: int
    card_image: bool  # false once Slack has failed on a card with an image
    card_files: dict[str, str]  # Slack's id for each uploaded image, by digest
    card_source: int | None  # the source version that the card shows
    card_source_at: datetime | None  # since when, by Slack's clock
    ticked_before: bool  # an editor's ✅ was there before the card showed that version


class Terms(NamedTuple):
    """A review's deadline, and the settings in force when its editors were asked."""

    revision_id: int
    deadline: datetime
    review_window: timedelta
    max_age: timedelta
    lapse_on: list[str]
    grace: timedelta | None
    in_slack: bool


_COLUMNS = ", ".join(field.name for field in fields(ReviewRow))


def select_reviews(db: Db, where: str, params: Params | None = None) -> list[ReviewRow]:
    return db.all(ReviewRow, f"SELECT {_COLUMNS} FROM reviews WHERE {where}", params)


def _set(db: Db, revision_id: int, assignments: str, *values: object) -> None:
    db.execute(f"UPDATE reviews SET {assignments} WHERE revision_id = %s", [*values, revision_id])


# The review


def start_clocks(db: Db, terms: Iterable[Terms]) -> None:
    db.cursor().executemany(
        """WITH asked AS (
               UPDATE reviews SET asked_at = now(), deadline = %(deadline)s WHERE revision_id = %(revision_id)s)
           INSERT INTO review_terms
           VALUES (%(revision_id)s, %(review_window)s, %(max_age)s, %(lapse_on)s, %(grace)s, %(in_slack)s)""",
        [each._asdict() for each in terms],
    )


def inherit_deadline(db: Db, revision_id: int, replaced_id: int) -> None:
    """For an edit that is approved as it is made. If the replaced text had a card, the new text is owed one too."""
    db.execute(
        """UPDATE reviews new SET asked_at = old.asked_at, deadline = old.deadline, card_wanted = old.card = 'sent'
           FROM reviews old WHERE new.revision_id = %s AND old.revision_id = %s""",
        [revision_id, replaced_id],
    )


def extend_deadlines_by_hold(db: Db) -> None:
    """Give open reviews back the time for which the database has been held."""
    db.execute(
        """UPDATE reviews SET deadline = deadline + (now() - held_at), card_version = card_version + 1 FROM last_use
           WHERE closed_at IS NULL AND deadline > held_at"""
    )


def mark_printed(db: Db, revision_ids: Iterable[int]) -> None:
    """The command line has shown these texts."""
    for revision_id in revision_ids:
        db.execute("UPDATE reviews SET printed = true WHERE revision_id = %s AND NOT printed", [revision_id])


def mark_read(db: Db, revision_ids: Collection[int], began: datetime) -> None:
    """Every reaction and reply that these cards had at `began` has been acted on. A lapse waits for this."""
    db.execute(
        """UPDATE reviews SET card_read_at = %(at)s
           WHERE revision_id = ANY(%(ids)s::bigint[]) AND closed_at IS NULL AND deadline < %(at)s""",
        {"at": began, "ids": list(revision_ids)},
    )


def mark_touched(db: Db, revision_ids: Collection[int]) -> None:
    """An editor has written in the card's thread, or the card was deleted, so the review cannot lapse."""
    db.execute(
        """UPDATE reviews v SET touched = true, card_version = card_version + EXISTS (
               SELECT FROM review_terms t WHERE t.revision_id = v.revision_id AND lapse_on <> '{}')::int
           WHERE revision_id = ANY(%s::bigint[]) AND closed_at IS NULL AND NOT touched""",
        [list(revision_ids)],
    )


def mark_reminded(db: Db, revision_ids: Collection[int]) -> None:
    db.execute(
        """UPDATE reviews SET reminded = true WHERE revision_id IN (
               SELECT revision_id FROM reviews WHERE revision_id = ANY(%s) ORDER BY 1 FOR NO KEY UPDATE)""",
        [list(revision_ids)],
    )


# Sending its card


def begin_card(db: Db, revision_id: int, channel: str) -> bool:
    """Mark the card `sending`. False, and `unsent`, if the review has closed and needs none."""
    return db.one(
        bool,
        """UPDATE reviews
            SET card = CASE WHEN closed_at IS NULL OR card_wanted THEN 'sending' ELSE 'unsent' END::card_state,
                card_channel = %s, card_ts = NULL, card_tried_at = now()
            WHERE revision_id = %s RETURNING card = 'sending'""",
        [channel, revision_id],
    )


def record_card_posted(db: Db, revision_id: int, ts: str) -> None:
    """Its first message is in Slack. Its thread may not be yet."""
    _set(db, revision_id, "card_ts = %s", ts)


def finish_card(db: Db, revision_id: int, *, outdated: bool) -> None:
    _set(db, revision_id, "card = 'sent', card_error = NULL, card_version = card_version + %s", int(outdated))


def record_card_failure(db: Db, revision_id: int, state: CardState, error: str) -> None:
    _set(db, revision_id, "card = %s, card_error = %s, card_tried_at = now()", state, error)


def add_card_files(db: Db, revision_id: int, files: Mapping[str, str]) -> None:
    _set(db, revision_id, "card_files = card_files || %s", Jsonb(files))


def drop_card_image(db: Db, revision_id: int) -> None:
    _set(db, revision_id, "card_image = false")


# Keeping its card up to date


def record_card_updated(db: Db, revision_id: int, version: int, error: str | None) -> None:
    _set(db, revision_id, "card_version_shown = %s, card_error = %s", version, error)


def record_card_source(db: Db, revision_id: int, version: int | None, since: datetime, *, ticked_before: bool) -> None:
    _set(db, revision_id, "card_source = %s, card_source_at = %s, ticked_before = %s", version, since, ticked_before)


def record_card_times(db: Db, revision_id: int, due: Mapping[str, str], timing: Mapping[str, str]) -> None:
    _set(db, revision_id, "card_due = %s, card_timing = %s, card_timed_at = now()", Jsonb(due), Jsonb(timing))


def claim_timing_checks(db: Db, every: timedelta, most: int) -> dict[int, dict[str, str]]:
    """The times shown on the open cards that were checked longest ago, by revision. They now count as checked."""
    rows = db.all(
        tuple[int, dict[str, str]],
        """UPDATE reviews SET card_timed_at = now() WHERE revision_id = ANY (ARRAY(
               SELECT revision_id FROM reviews
               WHERE closed_at IS NULL AND card = 'sent' AND coalesce(card_timed_at, card_tried_at) < now() - %s
               ORDER BY card_timed_at NULLS FIRST LIMIT %s FOR NO KEY UPDATE SKIP LOCKED))
           RETURNING revision_id, card_timing""",
        [every, most],
    )
    return dict(rows)


def outdate_card_times(db: Db, revision_ids: Collection[int]) -> None:
    db.execute(
        """UPDATE reviews SET card_version = card_version + 1, card_retimed_at = now() WHERE revision_id IN (
               SELECT revision_id FROM reviews WHERE revision_id = ANY(%s) FOR NO KEY UPDATE SKIP LOCKED)""",
        [list(revision_ids)],
    )


def outdate_card(db: Db, revision_id: int) -> None:
    _set(db, revision_id, "card_version = card_version + (card <> 'unsent')::int")


def outdate_open_cards(db: Db, channel: str) -> None:
    """Have each open card that shows a draft for this channel updated."""
    db.execute(
        """UPDATE reviews v SET card_version = card_version + 1 FROM revisions r
           WHERE r.id = v.revision_id AND v.closed_at IS NULL AND r.content ? %s""",
        [channel],
    )
