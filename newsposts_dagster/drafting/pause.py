"""The pause on drafting when money runs out or the model asks for a wait: one row, and one alert."""

from datetime import datetime, timedelta

from newsposts_dagster.clients.model.failures import PauseCause, Paused
from newsposts_dagster.clients.model.settings import WithModel
from newsposts_dagster.clients.model.spending import require_budget, spent_today, start_of_day
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.store.alerts import AlertCode, clear_alert, raise_alert

LOOK_AGAIN = timedelta(minutes=10)  # for credit, which may come back at any time


def recorded_pause(db: Db) -> Paused | None:
    row = db.first(tuple[str, PauseCause, datetime], "SELECT reason, cause, until FROM drafting_pause")
    return Paused(*row) if row else None


def reason_to_wait(db: Db, settings: WithModel) -> Paused | None:
    """What rules out a call now. Lack of credit does not: only a call can show that it is back."""
    pause = recorded_pause(db)
    if settings.model and pause and pause.cause == "rate_limit" and pause.until and pause.until > now():
        return pause
    try:
        require_budget(db, settings)
    except Paused as capped:
        return capped
    return None


def stories_affordable(db: Db, settings: WithModel) -> int | None:
    """How many stories the daily cap leaves money for, at the highest recent cost. One, until a cost is known."""
    if settings.model is None or (cap := settings.model.max_usd_per_day) is None:
        return None
    dearest = db.first(
        float,
        """SELECT coalesce(sum(cost_usd), 0)::float FROM (
               SELECT * FROM model_calls
               WHERE called_at >= %s AND purpose IN ('draft', 'verify') AND item_hash IS NOT NULL
               ORDER BY id DESC LIMIT 100) AS calls
           GROUP BY item_hash ORDER BY 1 DESC LIMIT 1""",
        [start_of_day(settings)],
    )
    if dearest == 0:
        return None
    return max(1, int((cap - spent_today(db, settings)) / dearest)) if dearest else 1


def pause_drafting(db: Db, pause: Paused) -> None:
    with db.transaction():
        db.execute(
            """INSERT INTO drafting_pause (cause, reason, until) VALUES (%s, %s, %s) ON CONFLICT (only_row)
               DO UPDATE SET cause = excluded.cause, reason = excluded.reason, until = excluded.until""",
            [pause.cause, str(pause), pause.until or now() + LOOK_AGAIN],
        )
        message = f"Drafting is paused: {pause}.\nStories stay queued, and drafting resumes by itself."
        raise_alert(db, AlertCode.DRAFTING_PAUSED, message)


def resume_if_over(db: Db, settings: WithModel, *, answered: bool) -> None:
    """`answered` is whether the model has just drafted something."""
    if (pause := recorded_pause(db)) is None:
        return
    if not answered and settings.model and (pause.cause == "credit" or reason_to_wait(db, settings)):
        return
    with db.transaction():
        db.execute("DELETE FROM drafting_pause")
        clear_alert(db, AlertCode.DRAFTING_PAUSED)


def watch_unpriced_calls(db: Db, settings: WithModel) -> None:
    """Alert while calls come with no cost, since the daily cap cannot count them."""
    query = "SELECT model FROM model_calls WHERE called_at >= %s AND cost_usd IS NULL LIMIT 1"
    capped = settings.model is not None and settings.model.max_usd_per_day is not None
    if capped and (model := db.first(str, query, [start_of_day(settings)])):
        message = f"Calls to {model} came with no cost today, so model.max_usd_per_day misses them; set its price."
        raise_alert(db, AlertCode.MODEL_COST_UNKNOWN, message)
    else:
        clear_alert(db, AlertCode.MODEL_COST_UNKNOWN)
