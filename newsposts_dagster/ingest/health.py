"""Which sources are worth an alert, and the notice after downtime."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from newsposts_dagster.core.clock import spell
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import count
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.source_state import SourceState, interval_of, stored_sources
from newsposts_dagster.store.alerts import AlertCode, NoticeCode, open_alerts, raise_alert, set_alerts

MOST_FAILURES = 3  # in a row
MOST_ALERTS = 5  # more sources than this in trouble at once share an alert: the fault is most likely at this end
FAR_LONGER = 3  # a gap is unusual at this many times the usual one
LEAST_SILENCE = timedelta(days=3)  # a long weekend
LEAST_HISTORY = 5  # polls with something new, before a source's usual silence is trusted
LEAST_DOWNTIME = timedelta(hours=1)


def _listed(names: Sequence[str], most: int = 15) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f'"{name}"' for name in sorted(names)[:most]) + more


def has_outdated_alerts(db: Db, settings: IngestSettings) -> bool:
    """Whether an alert is open about sources that have left the config."""
    configured = settings.named_sources
    alerts = open_alerts(db, AlertCode.SOURCE, AlertCode.MANY_SOURCES)
    return any(
        alert.subject not in configured if alert.code == AlertCode.SOURCE else not configured for alert in alerts
    )


def troubles(db: Db, settings: IngestSettings) -> dict[str, SourceState]:
    """The configured sources that are worth an alert."""
    configured = settings.named_sources
    doubtful = stored_sources(db, "needs_person OR failures > 0 OR polled_at - last_new_at > %s", [LEAST_SILENCE])
    return {
        name: state
        for name, state in doubtful.items()
        if name in configured and (state.needs_person or state.failures >= MOST_FAILURES or _gone_quiet(state))
    }


def _gone_quiet(state: SourceState) -> bool:
    silence = state.polled_at - (state.last_new_at or state.polled_at)
    return state.times_new >= LEAST_HISTORY and silence > max(state.usual_silence * FAR_LONGER, LEAST_SILENCE)


def describe(trouble: SourceState, settings: IngestSettings) -> str:
    if trouble.needs_person:
        step = "check its credentials" if trouble.outcome == "unauthorised" else "correct or remove it"
        return f"cannot be read ({trouble.error}); {step} in newsposts.yaml"
    if trouble.failures >= MOST_FAILURES or trouble.last_new_at is None:
        return f"keeps failing ({trouble.error}); newsposts doctor tries it now"
    since, usual = settings.local(trouble.last_new_at), spell(trouble.usual_silence)
    return f"has had nothing new since {since}, and is seldom quiet for over {usual}; see whether it has moved"


def update_alerts(db: Db, settings: IngestSettings) -> None:
    """One alert a source, which stays open while it is in trouble of any kind."""
    found, alerted = troubles(db, settings), {alert.subject for alert in open_alerts(db, AlertCode.SOURCE)}
    each = {name: f'Source "{name}" {describe(state, settings)}' for name, state in found.items()}
    many = [name for name, state in found.items() if not state.needs_person and name not in alerted]
    shared = {}
    if len(many) > MOST_ALERTS:
        shared[""] = f"{len(many):,} sources keep failing or have gone quiet: {_listed(many)}; see newsposts sources"
        for name in many:
            del each[name]
    set_alerts(db, AlertCode.SOURCE, each)
    set_alerts(db, AlertCode.MANY_SOURCES, shared)


def note_downtime(
    db: Db, settings: IngestSettings, known: Mapping[str, SourceState], at: datetime, all_new: Sequence[str]
) -> None:
    """`known` holds the sources' rows as they were before the poll that began `at`."""
    if not known:
        return
    last = max(row.polled_at for row in known.values())
    expected = min(interval_of(settings, source, known.get(source.label)) for source in settings.sources)
    if at - last <= max(expected * FAR_LONGER, LEAST_DOWNTIME):
        return
    # Where cron runs the polls, its rhythm is the usual one, whatever the config says.
    latest_before = "SELECT max(polled_at) FROM poll_outcomes WHERE polled_at < %s"
    previous = db.first(datetime, latest_before, [at])
    earlier = db.first(datetime, latest_before, [previous])
    if previous and earlier and at - last <= (previous - earlier) * 1.5:
        return
    gap = f"Nothing was polled for {spell(at - last)}, from {settings.local(last)} to {settings.local(at)}."
    overflow = (
        f"{count(len(all_new), 'source')} may have overflowed, since every entry was new: {_listed(all_new)}."
        if all_new
        else "No source that answered seems to have overflowed."
    )
    raise_alert(db, NoticeCode.DOWNTIME, f"{gap} {overflow}", last.isoformat())


def recent_outcomes(db: Db, period: timedelta) -> dict[str, dict[str, int]]:
    """How often each source had each outcome."""
    rows = db.all(
        tuple[str, dict[str, int]],
        """SELECT source, json_object_agg(outcome, polls ORDER BY outcome)
           FROM (SELECT source, outcome, count(*) AS polls FROM source_polls WHERE polled_at > now() - %s
                 GROUP BY source, outcome) AS counted
           GROUP BY source""",
        [period],
    )
    return dict(rows)
