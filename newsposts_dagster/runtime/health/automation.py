"""Which of our sensors and schedules are running. Each records its own ticks, so this works in any Dagster instance."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.newsrooms import MAIN
from newsposts_dagster.reports.problem_list import RUNNING
from newsposts_dagster.reports.problems import Code, Problem

UP_LOCK = "up"  # the advisory lock that `up` holds
SENSOR_SILENCE = timedelta(minutes=2)
_MINUTES = timedelta(minutes=5)  # the sensors share a few threads, and a slow one holds up the rest
_DAY = timedelta(hours=26)


@dataclass(frozen=True)
class Automation:
    effect: str  # of its not running
    silence: timedelta  # after which it counts as stopped
    vital: bool = False  # the pipeline stalls without it
    needed: Callable[[Config], object] = lambda _: True


AUTOMATIONS = {
    "decisions_sensor": Automation("approved posts do not go out", SENSOR_SILENCE, vital=True),
    "poll_schedule": Automation("sources are not polled when they are due", _MINUTES, vital=True),
    "recovery_sensor": Automation("failed work is not tried again", _MINUTES, vital=True),
    "failure_sensor": Automation("a run that dies raises no alert", _MINUTES),
    "problems_sensor": Automation("Dagster's no_problems checks go stale", _MINUTES),
    "review_email_sensor": Automation("review emails wait for a poll", _MINUTES, needed=lambda c: c.mailed_editors),
    "digest_schedule": Automation("no digest is sent", _MINUTES, needed=lambda c: c.digest and c.newsroom == MAIN),
    "digest_sensor": Automation("no digest is sent", _MINUTES, needed=lambda c: c.digest and c.newsroom != MAIN),
    "metrics_schedule": Automation("engagement is not read", timedelta(hours=1), needed=lambda c: c.channels),
    "articles_schedule": Automation("posted articles are not checked", timedelta(hours=1), needed=lambda c: c.channels),
    "audit_schedule": Automation("posts are not compared with the platforms", _DAY, needed=lambda c: c.channels),
    "health_schedule": Automation("the daily report is not recorded", _DAY),
    "upkeep_schedule": Automation("nothing is pruned", _DAY),
}

SENSORS = [name for name in AUTOMATIONS if name.endswith("_sensor")]


def record_tick(db: Db, name: str) -> None:
    """The first sensor to tick after downtime restarts the count of the others' silence."""
    if name in SENSORS and not sensors_are_running(db):
        db.execute("INSERT INTO automation DEFAULT VALUES ON CONFLICT (only_row) DO UPDATE SET started_at = now()")
    db.execute(
        """INSERT INTO automation_ticks (name, ticked_at) VALUES (%s, now())
           ON CONFLICT (name) DO UPDATE SET ticked_at = now()""",
        [name],
    )


def record_stopped(db: Db, names: Collection[str]) -> None:
    """Exactly these are switched off. One that is switched on again has its usual time to tick."""
    db.execute(
        """INSERT INTO automation_ticks (name, stopped) SELECT unnest(%s::text[]), true
           ON CONFLICT (name) DO UPDATE SET stopped = true WHERE NOT automation_ticks.stopped""",
        [list(names)],
    )
    db.execute(
        "UPDATE automation_ticks SET stopped = false, ticked_at = now() WHERE stopped AND name <> ALL(%s::text[])",
        [list(names)],
    )


def expect_ticks(db: Db, key_fingerprint: str) -> None:
    """From now on, silence is a problem."""
    with db.transaction():
        expect_no_ticks(db)
        db.execute("INSERT INTO automation (key_fingerprint) VALUES (%s)", [key_fingerprint])


def expect_no_ticks(db: Db) -> None:
    """For when Dagster is stopped on purpose, or `newsposts run` has taken its place."""
    db.execute("DELETE FROM automation_ticks; DELETE FROM automation")


def sensors_are_running(db: Db) -> bool:
    query = "SELECT true FROM automation_ticks WHERE name = ANY(%s) AND ticked_at > now() - %s LIMIT 1"
    return bool(db.first(bool, query, [SENSORS, SENSOR_SILENCE]))


def has_started(db: Db) -> bool:
    """Whether Dagster drives this home, and has had time to start."""
    return bool(db.first(bool, "SELECT started_at < now() - %s FROM automation", [SENSOR_SILENCE]))


def automation_problems(db: Db, config: Config) -> Iterator[Problem]:
    if (started := db.first(datetime, "SELECT started_at FROM automation")) is None:
        return
    ticks = dict(db.all(tuple[str, datetime | None], "SELECT name, ticked_at FROM automation_ticks"))
    stopped = db.all(str, "SELECT name FROM automation_ticks WHERE stopped")
    if all_silent := has_started(db) and not sensors_are_running(db):
        summary = "Dagster's sensors are not running, so nothing is polled or posted."
        yield Problem(Code.SENSORS_SILENT, "", summary, RUNNING)
    for name, automation in AUTOMATIONS.items():
        if not automation.needed(config):
            continue
        last = max(started, ticks.get(name) or started)
        if name in stopped:
            code, state, step = Code.AUTOMATION_STOPPED, "is stopped", "Start it"
        elif not all_silent and now() - last > automation.silence:
            code, step = Code.AUTOMATION_SILENT, "Start it, or read its errors,"
            state = f"has been stopped or failing for over {spell(automation.silence)}"
        else:
            continue
        summary, step = f"{name} {state}, so {automation.effect}.", f"{step} under Automation in Dagster's UI."
        yield Problem(code if automation.vital else Code.CHORE_STOPPED, name, summary, step)
