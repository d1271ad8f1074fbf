"""Sends a day's digest to each recipient once. Doubt is committed before a request leaves, and it sticks."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from psycopg.types.json import Jsonb

from newsposts_dagster.clients.mail.send import KEY_LIFE, Email, MailError, repeat_scope, send_email
from newsposts_dagster.clients.mail.settings import EmailSettings
from newsposts_dagster.clients.slack.api import Slack, SlackError, ts_of
from newsposts_dagster.core.clock import CLOCK_SKEW, now
from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.core.errors import Outage, Refused
from newsposts_dagster.core.text import count
from newsposts_dagster.digest import layout
from newsposts_dagster.digest.assembly import assemble
from newsposts_dagster.digest.content import Digest
from newsposts_dagster.digest.days import DAY, bounds, day_due, due_at
from newsposts_dagster.digest.settings import DigestSettings
from newsposts_dagster.digest.summaries import working_on
from newsposts_dagster.store import copies
from newsposts_dagster.store.alerts import raise_alert

HELD = "No digest is sent while the database is held; see newsposts status."


@dataclass
class Delivered:
    sent: int = 0  # by this run
    notes: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        return " ".join([f"Sent the digest to {count(self.sent, 'recipient')}."] * (self.sent > 0) + self.notes)


def is_due(db: Db, settings: DigestSettings) -> date | None:
    """The day whose digest should go out now, if it has not."""
    day = day_due(settings, now())
    return None if scalar(db, "SELECT settled_at FROM digests WHERE day = %s", [day]) or copies.is_held(db) else day


def deliver_if_due(db: Db, settings: DigestSettings, day: date) -> Delivered:
    """Stores the digest, and sends it only between its own `send_at` and the next day's."""
    if copies.is_held(db):
        return Delivered(notes=[HELD])
    with working_on(db, day):
        digest, due = assemble(db, settings, day), day_due(settings, now())
        sealed = scalar(db, "SELECT sealed_at FROM digests WHERE day = %s", [day])
        if day > due:
            when = f"The digest of {day} is stored, and goes out on {settings.local(due_at(settings, day))}."
            return Delivered(notes=[f"The digest of {day} has gone out already." if sealed else when])
        if day < due:
            return _too_late(db, settings, day)
        if digest.partial and not sealed:
            raise Outage(f"the summaries of {day} were made before it ended; materialise trend_summaries again")
        done = deliver(db, settings, day)
        db.execute("UPDATE digests SET settled_at = coalesce(settled_at, now()) WHERE day = %s", [day])
        return done


def _too_late(db: Db, settings: DigestSettings, day: date) -> Delivered:
    """A digest that failed while it was due is missed by someone, so that is said once."""
    note = f"The digest of {day} is old news, so it is stored and not sent now."
    if scalar(
        db,
        """UPDATE digests SET settled_at = now() WHERE day = %s AND settled_at IS NULL
           RETURNING EXISTS (SELECT FROM run_logs WHERE partition_key = %s AND error IS NOT NULL
                                                    AND finished_at BETWEEN %s AND %s)""",
        [day, day.isoformat(), due_at(settings, day), due_at(settings, day + DAY)],
    ):
        advice = f"A failure held it up; to send it anyway, run newsposts digest --day {day} --send"
        raise_alert(db, f"digest {day} late", f"{note} {advice}", notice=True)
    return Delivered(notes=[note])


def deliver(db: Db, settings: DigestSettings, day: date, *, resend: bool = False) -> Delivered:
    """Send to whoever has not had it. Raises `Outage` if a later try could reach more of them.

    With `resend`, a person has chosen to risk a second copy for those who may have had it.
    """
    if copies.is_held(db):
        raise Refused(HELD)
    with working_on(db, day):
        digest, rules = assemble(db, settings, day), settings.digest_rules
        if not (rules.to or rules.slack):
            return Delivered(notes=[f"The digest of {day} is stored; it has no `to` or `slack` to go to."])
        if not (digest.entries or digest.bad_sources):
            return Delivered(notes=[f"There is nothing to tell about {day}, so no digest was sent."])
        round_, outages = _Round(db, digest, repeat_scope(settings.email) if settings.email else None, resend), []
        _doubt_unknown_sends(db, settings, day)
        for recipient, to in rules.recipients.items():
            assert settings.email
            try:
                round_.mail(settings.email, recipient, to)
            except MailError as outage:
                outages.append(str(outage))
                if not outage.alone:  # the same server would fail the rest
                    break
        try:
            if rules.slack and settings.slack:
                round_.post(Slack(settings.slack), rules.slack)
        except SlackError as outage:
            outages.append(str(outage))
        round_.finish()
        if outages:
            raise Outage(f"the digest of {day} has not reached everyone: {'; '.join(outages)}")
        return round_.done


def _marker(db: Db, day: date, channel: str) -> dict[str, Any]:
    key = copies.derived_key(db, "digest", day.isoformat(), channel)
    return {"event_type": "digest_sent", "event_payload": {"key": key.hex}}


def _find(slack: Slack, channel: str, marker: dict[str, Any], since: datetime) -> str | None:
    """Finding it settles a doubt; not finding it proves nothing."""
    with suppress(SlackError):
        for seen in slack.history(channel, ts_of(since - CLOCK_SKEW)):
            if seen.get("metadata") == marker:
                return str(seen["ts"])
    return None


def _doubt_unknown_sends(db: Db, settings: DigestSettings, day: date) -> None:
    """Whoever has not had it may have, if it was due before a restore, or if Slack has one that is not on record."""
    rules, (began, _) = settings.digest_rules, bounds(settings, day)
    [last] = db.execute("SELECT restored_at, down_until FROM install, last_use")
    marker, found = _marker(db, day, rules.slack or ""), None
    if rules.slack and settings.slack and last.down_until and last.down_until > began:
        on_record = """SELECT true FROM digest_deliveries
                       WHERE (day, route, recipient) = (%s, 'slack', %s) AND state IN ('sent', 'uncertain')"""
        if not scalar(db, on_record, [day, rules.slack]):
            found = _find(Slack(settings.slack), rules.slack, marker, began)
    if found:
        until, why = now(), "a copy or a later state of this database has sent it to Slack"
    elif last.restored_at and last.restored_at >= due_at(settings, day):
        until, why = last.restored_at, "it was due before the restore"
    else:
        return
    everyone = [("email", recipient) for recipient in rules.recipients] + [("slack", rules.slack)] * bool(rules.slack)
    db.cursor().executemany(
        """INSERT INTO digest_deliveries AS d (day, route, recipient, message, state, error, tried_at)
           VALUES (%s, %s, %s, %s, 'uncertain', %s, %s)
           ON CONFLICT (day, route, recipient) DO UPDATE
           SET state = excluded.state, message = excluded.message, error = excluded.error, repeat_scope = NULL
           WHERE d.state IN ('unsent', 'refused') AND d.tried_at < %s""",
        [(day, *each, Jsonb({"metadata": marker}), why, began, until) for each in everyone],
    )


class _Round:
    """One run's attempt to reach everyone."""

    def __init__(self, db: Db, digest: Digest, scope: str | None, resend: bool) -> None:
        self.db, self.digest, self.day, self.done = db, digest, digest.day, Delivered()
        self.scope, self.resend = scope, resend

    def _repeat_is_safe(self, row: Any) -> bool:
        known = self.scope is not None and row.repeat_scope == self.scope
        return bool(row.state == "uncertain" and known and now() < row.tried_at + KEY_LIFE)

    def mail(self, settings: EmailSettings, recipient: str, to: str) -> None:
        digest = self.digest
        text, html = layout.as_text(digest), layout.as_html(digest)
        email = Email(sender=settings.sender, to=to, subject=layout.subject(digest), text=text, html=html)
        tried = "SELECT true FROM digest_deliveries WHERE (day, route, recipient) = (%s, 'email', %s)"
        if not scalar(self.db, tried, [self.day, recipient]):  # so that the mail service knows another copy's email
            key = copies.derived_key(self.db, "digest", self.day.isoformat(), recipient)
            email = email.model_copy(update={"key": key.hex})
        row, first = self._claim("email", recipient, email.model_dump(), self.scope)
        if not (first or self._repeat_is_safe(row)):
            return
        try:
            self._sent(row, send_email(settings, Email.model_validate(row.message)))
        except MailError as error:
            state = error.fate if first else "uncertain"
            self._record(row, state, error=str(error))
            if state == "unsent" or (state == "uncertain" and self._repeat_is_safe(row)):
                raise

    def post(self, slack: Slack, channel: str) -> None:
        message = {"blocks": layout.as_slack_blocks(self.digest), "metadata": _marker(self.db, self.day, channel)}
        row, first = self._claim("slack", channel, message, None)
        if first:
            try:
                posted = slack.post(channel, layout.subject(self.digest), mrkdwn=False, **message)
                return self._sent(row, posted.get("ts"))
            except SlackError as error:
                self._record(row, "uncertain" if error.maybe_written else "unsent", error=str(error))
                if not error.maybe_written:
                    raise
        if row.state == "uncertain" and (ts := _find(slack, channel, row.message["metadata"], row.tried_at)):
            self._record(row, "sent", remote_id=ts)
            self.done.sent += first
        return None

    def finish(self) -> None:
        rows = self.db.execute("SELECT * FROM digest_deliveries WHERE day = %s ORDER BY recipient", [self.day])
        states = set()
        for row in rows.fetchall():
            states.add(row.state)
            if row.state == "refused":
                note = f"The digest of {self.day} did not reach {row.recipient} ({row.error}); check digest.to."
            elif row.state == "uncertain" and not self._repeat_is_safe(row):
                note = (
                    f"The digest of {self.day} may or may not have reached {row.recipient} ({row.error}). "
                    f"If it did not, run newsposts digest --day {self.day} --resend, which can send a second copy."
                )
            else:
                continue
            self.done.notes.append(note)
            raise_alert(self.db, f"digest {self.day} {row.state} {row.recipient}", note, notice=True)
        if states == {"sent"} and not self.done.sent:
            self.done.notes.append(f"The digest of {self.day} has gone out already.")
        if not states & {"sent", "uncertain"}:  # nobody has it, so it may still grow
            self.db.execute("UPDATE digests SET sealed_at = NULL WHERE day = %s", [self.day])

    def _claim(self, route: str, recipient: str, message: dict[str, Any], scope: str | None) -> tuple[Any, bool]:
        """The delivery, and whether this run may send it: if it is proven that none has, or a person says so."""
        key = [self.day, route, recipient]
        query = "SELECT * FROM digest_deliveries WHERE (day, route, recipient) = (%s, %s, %s)"
        earlier = self.db.execute(query, key).fetchone()
        overruled = self.resend and earlier is not None and not self._repeat_is_safe(earlier)
        with self.db.transaction():
            self.db.execute("UPDATE digests SET sealed_at = coalesce(sealed_at, now()) WHERE day = %s", [self.day])
            claimed = self.db.execute(
                """INSERT INTO digest_deliveries AS d (day, route, recipient, message, repeat_scope, state, error)
                   VALUES (%s, %s, %s, %s, %s, 'uncertain', 'its run stopped before the reply came')
                   ON CONFLICT (day, route, recipient) DO UPDATE
                   SET message = excluded.message, repeat_scope = excluded.repeat_scope, state = excluded.state,
                       error = excluded.error, tried_at = now()
                   WHERE d.state IN ('unsent', 'refused') OR d.state = 'uncertain' AND %s""",
                [*key, Jsonb(message), scope, overruled],
            ).rowcount
        return self.db.execute(query, key).fetchone(), bool(claimed)

    def _sent(self, row: Any, remote_id: str | None) -> None:
        self._record(row, "sent", remote_id=remote_id)
        self.done.sent += 1

    def _record(self, row: Any, state: str, *, remote_id: str | None = None, error: str | None = None) -> None:
        self.db.execute(
            """UPDATE digest_deliveries SET state = %s, remote_id = %s, error = %s
               WHERE (day, route, recipient) = (%s, %s, %s)""",
            [state, remote_id, error, row.day, row.route, row.recipient],
        )
