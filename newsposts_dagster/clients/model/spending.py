"""Records what model calls cost, and holds them to the daily cap."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from newsposts_dagster.clients.model.calls import Record, Reply
from newsposts_dagster.clients.model.failures import Paused
from newsposts_dagster.clients.model.settings import WithModel
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.general_settings import General


def record_calls(
    db: Db, replies: Sequence[Reply], purpose: str, item_hash: str | None = None, revision_id: int | None = None
) -> None:
    db.cursor().executemany(
        """INSERT INTO model_calls (item_hash, revision_id, purpose, model, prompt_tokens, completion_tokens, cost_usd)
           VALUES (%s, %s, %s, %s, %s, %s, %s)""",
        [
            (item_hash, revision_id, r.purpose or purpose, r.model, r.prompt_tokens, r.completion_tokens, r.cost_usd)
            for r in replies
        ],
    )


def recorder(db: Db, purpose: str, item_hash: str | None = None) -> Record:
    return lambda reply: record_calls(db, [reply], purpose, item_hash)


def start_of_day(settings: General) -> datetime:
    return now().astimezone(settings.zone).replace(hour=0, minute=0, second=0, microsecond=0)


def spent_today(db: Db, settings: General) -> float:
    query = "SELECT coalesce(sum(cost_usd), 0)::float FROM model_calls WHERE called_at >= %s"
    return db.one(float, query, [start_of_day(settings)])


def require_budget(db: Db, settings: WithModel) -> None:
    """Raises `Paused`, an `Outage`, once today's calls, of every purpose, have cost `max_usd_per_day`."""
    if settings.model is None or (cap := settings.model.max_usd_per_day) is None:
        return
    if spent_today(db, settings) >= cap:
        message = f"today's model calls have reached model.max_usd_per_day (${cap:g}); raise it, or wait for midnight"
        raise Paused(message, "cap", start_of_day(settings) + timedelta(days=1))
