"""Each Slack card carries its review's version, so a card that is ahead shows that this database is a copy."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from newsposts_dagster.clients.slack.blocks import Block
from newsposts_dagster.core.database import Db
from newsposts_dagster.store import copies
from newsposts_dagster.store.reviews import select_reviews

_PREFIX = "review"


class _Stamp(NamedTuple):
    install_id: str
    marker: str
    version: int
    closed: bool
    written_at: float


def stamped(db: Db, blocks: list[Block], revision_id: int) -> list[Block]:
    """The stamp is the first block's id, which nobody sees and only this app can write."""
    stamp = db.one(
        str,
        """SELECT concat_ws(' ', %s::text, install_id(), marker, card_version, (closed_at IS NOT NULL)::int,
                            extract(epoch FROM clock_timestamp()))
           FROM reviews WHERE revision_id = %s""",
        [_PREFIX, revision_id],
    )
    return [blocks[0] | {"block_id": stamp}, *blocks[1:]]


def _stamp_on(message: dict[str, Any]) -> _Stamp | None:
    try:
        prefix, install_id, marker, version, closed, written_at = message["blocks"][0]["block_id"].split()
        stamp = _Stamp(install_id, marker, int(version), closed == "1", float(written_at))
    except (LookupError, ValueError):
        return None
    return stamp if prefix == _PREFIX and message.get("bot_id") else None


def hold_if_ahead(db: Db, history: Iterable[dict[str, Any]]) -> bool:
    """Whether the database is now held, for a card that only a copy or a later state of it can have written."""
    query = "SELECT install_id(), coalesce(date_part('epoch', restored_at), 0) FROM install"
    install_id, restored_at = db.one(tuple[str, float], query)
    stamps = [
        stamp
        for stamp in map(_stamp_on, history)
        if stamp and stamp.install_id == install_id and stamp.written_at > restored_at
    ]
    if not stamps:
        return False
    rows = select_reviews(db, "marker = ANY(%s::uuid[])", [[stamp.marker for stamp in stamps]])
    reviews = {str(row.marker): row for row in rows}
    for stamp in stamps:
        if (review := reviews.get(stamp.marker)) is None or review.card_tried_at is None:
            seen = "Slack has a card that it never sent"
        elif stamp.version > review.card_version or (stamp.closed and review.closed_as is None):
            seen = "a card in Slack shows a decision or a post that it does not know of"
        else:
            continue
        copies.hold(db, "unknown_card", seen)
        return True
    return False
