"""Which sources are worth an alert, and the notice after downtime."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from newsposts_dagster.core.clock import spell
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.text import count
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.store.alerts import clear_alert, raise_alert

MOST_FAILURES = 3  # in a row
MOST_ALERTS = 5  # more sources than this in trouble at once share an alert: the fault is most likely at this end
FAR_LONGER = 3  # times what is usual
LEAST_SILENCE = timedelta(days=3)  # a long weekend
LEAST_HISTORY = 5  # polls with something new, before anything is usual
LEAST_DOWNTIME = timedelta(hours=1)

_ONE, _MANY = "source ", "sources"


def _listed(names: Sequence[str], most: int = 15) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f'"{name}"' for name in sorted(names)[:most]) + more


def _open_causes(db: Db) -> set[str]:
    rows = db.execute("SELECT cause FROM alerts WHERE cleared_at IS NULL AND NOT notice")
    return {row.cause for row in rows if row.cause == _MANY or row.cause.startswith(_ONE)}


def has_orphans(db: Db, settings: IngestSettings) -> bool:
    configured = {_ONE + source.label for source in settings.sources}
    return bool(_open_causes(db) - configured - ({_MANY} if configured else set()))


def troubles(db: Db, settings: IngestSettings) -> dict[str, Any]:
    """The row of each source that is worth an alert."""
    rows = db.execute(
        """SELECT name, outcome, error, failures, needs_person, last_new_at, usual_silence FROM sources
           WHERE needs_person OR failures >= %s
              OR times_new >= %s AND polled_at - last_new_at > greatest(usual_silence * %s, %s)""",
        [MOST_FAILURES, LEAST_HISTORY, FAR_LONGER, LEAST_SILENCE],
    )
    names = settings.named_sources
    return {row.name: row for row in rows if row.name in names}


def describe(trouble: Any, settings: IngestSettings) -> str:
    if trouble.needs_person:
        step = "check its credentials" if trouble.outcome == "unauthorised" else "correct or remove it"
        return f"cannot be read ({trouble.error}); {step} in newsposts.yaml"
    if trouble.failures >= MOST_FAILURES:
        return f"keeps failing ({trouble.error}); newsposts doctor tries it now"
    since, usual = settings.local(trouble.last_new_at), spell(trouble.usual_silence)
    return f"has had nothing new since {since}, and is seldom quiet for over {usual}; see whether it has moved"


def update_alerts(db: Db, settings: IngestSettings) -> None:
    """One alert a source, which stays open while it is in trouble of any kind."""
    found, already = troubles(db, settings), _open_causes(db)
    wanted = {_ONE + name: f'Source "{name}" {describe(row, settings)}' for name, row in found.items()}
    crowd = [name for name, row in found.items() if not row.needs_person and _ONE + name not in already]
    if len(crowd) > MOST_ALERTS:
        for name in crowd:
            del wanted[_ONE + name]
        wanted[_MANY] = (
            f"{len(crowd):,} sources keep failing or have gone quiet: {_listed(crowd)}; see newsposts sources"
        )
    for cause, message in wanted.items():
        raise_alert(db, cause, message)
    for cause in already - wanted.keys():
        clear_alert(db, cause)


def note_downtime(
    db: Db, settings: IngestSettings, known: Mapping[str, Any], at: datetime, all_new: Sequence[str]
) -> None:
    """`known` holds the sources' rows as they were before the poll that began `at`."""
    if not known:
        return
    last = max(row.polled_at for row in known.values())
    expected = min(map(settings.interval, settings.sources))
    if at - last <= max(expected * FAR_LONGER, LEAST_DOWNTIME):
        return
    # Where cron runs the polls, its rhythm is the usual one, whatever the config says.
    latest_before = "SELECT max(polled_at) FROM poll_outcomes WHERE polled_at < %s"
    previous = scalar(db, latest_before, [at])
    if (earlier := scalar(db, latest_before, [previous])) and at - last <= (previous - earlier) * 1.5:
        return
    gap = f"Nothing was polled for {spell(at - last)}, from {settings.local(last)} to {settings.local(at)}."
    overflow = (
        f"{count(len(all_new), 'source')} may have overflowed, since every entry was new: {_listed(all_new)}."
        if all_new
        else "No source that answered seems to have overflowed."
    )
    raise_alert(db, f"downtime {last.isoformat()}", f"{gap} {overflow}", notice=True)


def recent_outcomes(db: Db, period: timedelta) -> dict[str, dict[str, int]]:
    """How often each source had each outcome."""
    rows = db.execute(
        """SELECT source, json_object_agg(outcome, polls ORDER BY outcome)
           FROM (SELECT source, outcome, count(*) AS polls FROM source_polls WHERE polled_at > now() - %s
                 GROUP BY source, outcome) AS counted
           GROUP BY source""",
        [period],
    )
    return dict(rows.fetchall())
