"""Each Slack card carries its review's version, so a card that is ahead of the database gives a copy away."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from newsposts_dagster.clients.slack.blocks import Block
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.store import copies

_PREFIX = "review"


class _Stamp(NamedTuple):
    install_id: str
    marker: str
    version: int
    closed: bool
    written_at: float


def stamped(db: Db, blocks: list[Block], revision_id: int) -> list[Block]:
    """The stamp is the first block's id, which nobody sees and only this app can write."""
    stamp = scalar(
        db,
        """SELECT concat_ws(' ', %s::text, install_id(), marker, news, (closed_at IS NOT NULL)::int,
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
    [own] = db.execute("SELECT install_id(), coalesce(extract(epoch FROM restored_at), 0) AS restored_at FROM install")
    stamps = [
        stamp
        for stamp in map(_stamp_on, history)
        if stamp and stamp.install_id == own.install_id and stamp.written_at > own.restored_at
    ]
    if not stamps:
        return False
    query = "SELECT marker::text, news, closed_at, card_tried_at FROM reviews WHERE marker = ANY(%s::uuid[])"
    reviews = {row.marker: row for row in db.execute(query, [[stamp.marker for stamp in stamps]])}
    for stamp in stamps:
        if (review := reviews.get(stamp.marker)) is None or review.card_tried_at is None:
            seen = "Slack has a card that it never sent"
        elif stamp.version > review.news or (stamp.closed and review.closed_at is None):
            seen = "a card in Slack shows a decision or a post that it does not know of"
        else:
            continue
        copies.hold(db, "unknown_card", seen)
        return True
    return False
