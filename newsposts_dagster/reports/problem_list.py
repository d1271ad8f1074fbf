"""Builds the list of problems. To add to it, raise an alert, or add a query here with a code of its own."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import count, one_line, shorten
from newsposts_dagster.reports.problems import Code, Problem, worst_first
from newsposts_dagster.store.alerts import AlertCode, open_alerts
from newsposts_dagster.store.pauses import pause_of_all, pauses

STALL_AFTER = timedelta(minutes=15)  # for a step that keeps failing, or a source that is due
NOT_POLLED = timedelta(days=1)
FAILED_CHANGES_FOR = timedelta(days=14)  # a change made by hand instead leaves no record, so they must age out
LISTED = 10  # stuck rows of one kind on one channel; the rest are counted

RUNNING = "Check that newsposts up is running."
_RESOLVE = "Settle it with: newsposts resolve {item} {channel} (--posted ID | --resend | --drop) --as EDITOR"
_STUCK = {
    Code.POST_NEEDS_PERSON: ("needs a person", _RESOLVE),
    Code.POST_IN_DOUBT: ("has an unknown outcome", f"{RUNNING} Then run newsposts doctor."),
    Code.POST_OVERDUE: ("is overdue", ""),
    Code.DRAFT_FAILED: ("has no draft", "See newsposts why {item}"),
    Code.NOT_DRAFTED: ("is not drafted after an hour", "See newsposts why {item}"),
    Code.NOT_ASKED: ("has reached no editor", "Run newsposts doctor to test Slack and mail."),
    Code.NOT_TIMED_OUT: ("is still open past its deadline", RUNNING),
}
_OWN_CODES: dict[str, Code] = {AlertCode.QUEUE_FULL: Code.QUEUE_FULL, AlertCode.DATABASE_HELD: Code.DATABASE_HELD}
# The posts of a channel that has left the config share one alert.
_STUCK_ROWS = """stuck_rows s WHERE NOT EXISTS (
    SELECT FROM post_parts p WHERE left_as IS NOT NULL AND (p.item_hash, p.channel) = (s.item_hash, s.channel))"""


class _UnfinishedChange(NamedTuple):
    name: str
    kind: str
    state: str
    error: str | None
    item_hash: str
    channel: str
    title: str


def list_problems(db: Db, sources: Collection[str], channels: Collection[str]) -> list[Problem]:
    """The worst first. `sources` and `channels` name those in the config: one that was removed is no problem."""
    alerts = list(_alerts(db))
    return worst_first(
        [
            *observed_problems(db),
            *alerts,
            *_changes(db),
            *_stuck(db),
            *_channels(db, channels),
            *_sources(db, sources, {alert.subject for alert in alerts if alert.code is Code.SOURCE_FAULT}),
        ]
    )


def observed_problems(db: Db) -> list[Problem]:
    query = "SELECT code, subject, summary, step FROM observed_problems ORDER BY subject"
    rows = db.all(tuple[str, str, str, str], query)
    return [Problem(Code[code], subject, summary, step) for code, subject, summary, step in rows]


def _named(title: str, channel: str | None) -> str:
    story = f"“{shorten(one_line(title), 80)}”"
    return f'post {story} on "{channel}"' if channel else f"story {story}"


def _because(reason: str | None) -> str:
    return f": {reason}" if reason else "."


def _alerts(db: Db) -> Iterator[Problem]:
    query = "SELECT id::text FROM post_parts WHERE unfinished(state) AND state IN ('needs_person', 'failed')"
    stuck_posts = set(db.all(str, query))
    for alert in open_alerts(db):
        match alert.code:
            case AlertCode.OBSERVED:
                pass  # listed by `observed_problems`
            case AlertCode.POST if alert.subject in stuck_posts:
                pass  # listed by `_stuck`, since a restore raises no alerts
            case AlertCode.STEP_FAILED if alert.raised_at < now() - STALL_AFTER:
                yield Problem(Code.STEP_KEEPS_FAILING, alert.subject, alert.message)
            case (
                AlertCode.CHANNEL_HELD
                | AlertCode.CHANNEL_REMOVED
                | AlertCode.CHANNEL_WARNING
                | AlertCode.AUDIT_INCOMPLETE
            ):
                yield Problem(Code.CHANNEL_FAULT, alert.subject, alert.message, channel=alert.subject)
            case AlertCode.SOURCE | AlertCode.MANY_SOURCES:
                yield Problem(Code.SOURCE_FAULT, alert.subject, alert.message)
            case _:
                yield Problem(
                    _OWN_CODES.get(alert.code, Code.ALERT), f"{alert.code} {alert.subject}".strip(), alert.message
                )


def _changes(db: Db) -> Iterator[Problem]:
    rows = db.all(
        _UnfinishedChange,
        """SELECT q.name, q.kind, q.state, q.error, p.item_hash, p.channel, i.title
           FROM latest_requests q JOIN post_parts p ON p.id = q.post_id JOIN items i USING (item_hash)
           WHERE q.state = 'waiting' OR q.state = 'failed' AND q.changed_at > now() - %s ORDER BY q.id""",
        [FAILED_CHANGES_FOR],
    )
    for row in rows:
        if row.state == "waiting":
            code, outcome, step = Code.CHANGE_WAITING, "is waiting", ""
        elif row.kind == "retract":
            code, outcome = Code.RETRACTION_FAILED, "failed, so it may still be live"
            step = f"Delete it by hand, or run newsposts retract {row.item_hash[:8]} {row.channel} again."
        else:
            code, outcome, step = Code.CORRECTION_FAILED, "failed", "Mend the post by hand, or correct it again."
        summary = f"The {row.name} of the {_named(row.title, row.channel)} {outcome}{_because(row.error)}"
        yield Problem(code, row.channel, summary, step, row.item_hash, row.channel)


def _stuck(db: Db) -> Iterator[Problem]:
    groups = f"SELECT code, channel, count(*) FROM {_STUCK_ROWS} GROUP BY 1, 2 ORDER BY 1, 2"
    oldest = f"""SELECT item_hash, title, reason FROM {_STUCK_ROWS}
                 AND code = %s AND channel IS NOT DISTINCT FROM %s ORDER BY since LIMIT %s"""
    for name, channel, cases in db.all(tuple[str, str | None, int], groups):
        words, step = _STUCK[code := Code[name.upper()]]
        for item_hash, title, reason in db.all(tuple[str, str, str | None], oldest, [name, channel, LISTED]):
            summary = f"The {_named(title, channel)} {words}{_because(reason)}"
            how = step.format(item=item_hash[:8], channel=channel)
            yield Problem(code, channel or "", summary, how, item_hash, channel)
        if (more := cases - LISTED) > 0:
            others = (
                f'{count(more, "more post")} on "{channel}"' if channel else count(more, "more story", "more stories")
            )
            summary, how = f"Each of {others} {words}.", "List them with: newsposts report stuck"
            yield Problem(code, channel or "", summary, how, channel=channel, cases=more)


def _channels(db: Db, names: Collection[str]) -> Iterator[Problem]:
    if of_all := pause_of_all(db):
        yield Problem(Code.PAUSED, "", f"All channels are {of_all.words}.", "To go on, run newsposts resume")
    for name, pause in pauses(db, names).items():
        if not (of_all and pause.of_all):
            step = f"To go on, run newsposts resume {name}"
            yield Problem(Code.PAUSED, name, f'Channel "{name}" is {pause.words}.', step, channel=name)
    query = """SELECT name, held FROM channels
               WHERE throttled AND held_until > now() AND name = ANY(%s::text[]) ORDER BY name"""
    for name, held in db.all(tuple[str, str], query, [list(names)]):
        yield Problem(Code.CHANNEL_WAITING, name, f'Channel "{name}" is waiting: {held}', channel=name)


def _sources(db: Db, names: Collection[str], alerted: Collection[str]) -> Iterator[Problem]:
    last = db.first(datetime, "SELECT max(polled_at) FROM sources") if names else None
    if last and (idle := now() - last) > NOT_POLLED:
        yield Problem(Code.NOT_POLLED, "", f"Nothing has been polled for {spell(idle)}.", RUNNING)
    query = """SELECT name, replace(outcome::text, 'failed', 'failing') AS outcome, error FROM sources
               WHERE outcome IN ('throttled', 'unauthorised', 'failed') ORDER BY name"""
    unreported = set(names).difference(alerted)
    failing = [row for row in db.all(tuple[str, str, str | None], query) if row[0] in unreported]
    for name, outcome, error in failing[:LISTED]:
        summary = f'Source "{name}" is {outcome}{_because(error)}'
        yield Problem(Code.POLL_FAILED, name, summary, "If it lasts, correct or remove the source.")
    if (more := len(failing) - LISTED) > 0:
        summary = f"{count(more, 'more source')} could not be read."
        yield Problem(Code.POLL_FAILED, "", summary, "List them with: newsposts sources", cases=more)
