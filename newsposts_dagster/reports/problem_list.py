"""Reads the one list of problems. To add to it, raise an alert, or add a reader here with a code of its own."""

from collections.abc import Collection, Iterator
from datetime import timedelta

from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.text import count, one_line, shorten
from newsposts_dagster.reports.problems import Code, Problem, worst_first
from newsposts_dagster.store import copies
from newsposts_dagster.store.alerts import QUEUE_FULL
from newsposts_dagster.store.pauses import pause_of_all, pauses

ECHO = "observed"  # begins the cause of an alert that only takes an observed problem to Slack
PATIENCE = timedelta(minutes=15)  # before a failing step, or a source that is due, is a stall
NOT_POLLED = timedelta(days=1)
FAILED_CHANGES_FOR = timedelta(
    days=14
)  # one that was made by hand instead leaves no trace, so they cannot stay for ever
LISTED = 10  # stuck rows of one kind on one channel; the rest are counted

RUNNING = "Check that newsposts up is running."
_RESOLVE = "Settle it with: newsposts resolve {item} {channel} (--posted ID | --resend | --drop) --as EDITOR"
# By `health_stuck.problem`.
STUCK = {
    "needs a person": (Code.POST_NEEDS_PERSON, "needs a person", _RESOLVE),
    "post in doubt": (Code.POST_IN_DOUBT, "has an unknown outcome", f"{RUNNING} Then run newsposts doctor."),
    "post overdue": (Code.POST_OVERDUE, "is overdue", ""),
    "draft failed": (Code.DRAFT_FAILED, "has no draft", "See newsposts why {item}"),
    "not drafted": (Code.NOT_DRAFTED, "is not drafted after an hour", "See newsposts why {item}"),
    "not asked": (Code.NOT_ASKED, "has reached no editor", "Run newsposts doctor to test Slack and mail."),
    "not timed out": (Code.NOT_TIMED_OUT, "is still open past its deadline", RUNNING),
}
_BY_CAUSE = {QUEUE_FULL: Code.QUEUE_FULL, copies.ALERT: Code.DATABASE_HELD}
# By the first word of an alert's cause. The rest of the cause begins with the subject.
_BY_KIND = {
    **dict.fromkeys(("channel", "audit", "warning", "left"), Code.CHANNEL_FAULT),
    **dict.fromkeys(("source", "sources"), Code.SOURCE_FAULT),
}
# The posts of a channel that has left the config share one alert.
_STUCK_ROWS = """health_stuck s WHERE NOT EXISTS (
    SELECT FROM publish_log p WHERE left_as IS NOT NULL AND (p.item_hash, p.channel) = (s.item_hash, s.channel))"""


def list_problems(db: Db, sources: Collection[str], channels: Collection[str]) -> list[Problem]:
    """The worst first. `sources` and `channels` name those in the config: one that was removed is no problem."""
    alerts = list(_alerts(db, channels))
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
    rows = db.execute("SELECT * FROM observed_problems ORDER BY subject")
    return [Problem(Code[row.code], row.subject, row.summary, row.step) for row in rows]


def _named(title: str, channel: str | None) -> str:
    story = f"“{shorten(one_line(title), 80)}”"
    return f'post {story} on "{channel}"' if channel else f"story {story}"


def _because(reason: str | None) -> str:
    return f": {reason}" if reason else "."


def _alerts(db: Db, channels: Collection[str]) -> Iterator[Problem]:
    """A post that is left for a person is listed from its row, since a restore raises no alerts."""
    rows = db.execute(
        """SELECT cause, message, raised_at FROM alerts WHERE cleared_at IS NULL AND NOT notice
             AND cause NOT IN (SELECT 'post ' || id FROM publish_log
                               WHERE unfinished(state) AND state IN ('needs_person', 'failed'))
           ORDER BY id"""
    )
    for row in rows:
        kind, _, subject = row.cause.partition(" ")
        if kind == "step" and row.raised_at < now() - PATIENCE:
            yield Problem(Code.STEP_KEEPS_FAILING, subject, row.message)
        elif (code := _BY_KIND.get(kind)) is Code.CHANNEL_FAULT:
            channel = max((name for name in channels if f"{subject} ".startswith(f"{name} ")), key=len, default=subject)
            yield Problem(code, channel, row.message, channel=channel)
        elif code:
            yield Problem(code, subject, row.message)
        elif kind != ECHO:
            yield Problem(_BY_CAUSE.get(row.cause, Code.ALERT), row.cause, row.message)


def _changes(db: Db) -> Iterator[Problem]:
    rows = db.execute(
        """SELECT q.name, q.kind, q.state, q.error, p.item_hash, p.channel, i.title
           FROM latest_requests q JOIN publish_log p ON p.id = q.post_id JOIN items i USING (item_hash)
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
    groups = db.execute(f"SELECT problem, channel, count(*) AS cases FROM {_STUCK_ROWS} GROUP BY 1, 2 ORDER BY 1, 2")
    for group in groups.fetchall():
        (code, words, step), channel = STUCK[group.problem], group.channel
        oldest = db.execute(
            f"""SELECT item_hash, title, reason FROM {_STUCK_ROWS}
                AND problem = %s AND channel IS NOT DISTINCT FROM %s ORDER BY since LIMIT %s""",
            [group.problem, channel, LISTED],
        )
        for row in oldest:
            summary = f"The {_named(row.title, channel)} {words}{_because(row.reason)}"
            how = step.format(item=row.item_hash[:8], channel=channel)
            yield Problem(code, channel or "", summary, how, row.item_hash, channel)
        if (more := group.cases - LISTED) > 0:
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
    for name, held in db.execute(query, [list(names)]):
        yield Problem(Code.CHANNEL_WAITING, name, f'Channel "{name}" is waiting: {held}', channel=name)


def _sources(db: Db, names: Collection[str], alerted: Collection[str]) -> Iterator[Problem]:
    last = scalar(db, "SELECT max(polled_at) FROM sources") if names else None
    if last and (idle := now() - last) > NOT_POLLED:
        yield Problem(Code.NOT_POLLED, "", f"Nothing has been polled for {spell(idle)}.", RUNNING)
    query = """SELECT name, replace(outcome::text, 'failed', 'failing') AS outcome, error FROM sources
               WHERE outcome IN ('throttled', 'unauthorised', 'failed') ORDER BY name"""
    configured = set(names)
    failing = [row for row in db.execute(query) if row.name in configured and row.name not in alerted]
    for row in failing[:LISTED]:
        summary = f'Source "{row.name}" is {row.outcome}{_because(row.error)}'
        yield Problem(Code.POLL_FAILED, row.name, summary, "If it lasts, correct or remove the source.")
    if (more := len(failing) - LISTED) > 0:
        summary = f"{count(more, 'more source')} could not be read."
        yield Problem(Code.POLL_FAILED, "", summary, "List them with: newsposts sources", cases=more)
