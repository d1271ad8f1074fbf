"""Decides when a day's digest goes out, and sends it to each recipient."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import partial

from newsposts_dagster.clients.mail.send import Email, MailError
from newsposts_dagster.clients.slack.api import Slack, SlackError
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Outage, Refused
from newsposts_dagster.core.text import count
from newsposts_dagster.digest import layout
from newsposts_dagster.digest.assembly import assemble
from newsposts_dagster.digest.content import Digest
from newsposts_dagster.digest.days import DAY, bounds, day_due, due_at
from newsposts_dagster.digest.settings import DigestSettings
from newsposts_dagster.digest.summaries import is_sealed, working_on
from newsposts_dagster.messaging.routes import MailRoute, SlackRoute, is_key_known
from newsposts_dagster.messaging.sender import Sent, send_once
from newsposts_dagster.store import copies, messages
from newsposts_dagster.store.alerts import NoticeCode, raise_alert
from newsposts_dagster.store.messages import Content, MessageKey, MessageKind, MessageRow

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
    settled = db.first(datetime, "SELECT settled_at FROM digests WHERE day = %s", [day])
    return None if settled or copies.is_held(db) else day


def deliver_if_due(db: Db, settings: DigestSettings, day: date) -> Delivered:
    """Stores the digest, and sends it only between its own `send_at` and the next day's."""
    if copies.is_held(db):
        return Delivered(notes=[HELD])
    with working_on(db, day):
        digest, due = assemble(db, settings, day), day_due(settings, now())
        sealed = is_sealed(db, day)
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
    """If a failure kept it from going out while it was due, a notice says so."""
    note = f"The digest of {day} is old news, so it is stored and not sent now."
    if db.first(
        bool,
        """UPDATE digests SET settled_at = now() WHERE day = %s AND settled_at IS NULL
           RETURNING EXISTS (SELECT FROM run_logs WHERE partition_key = %s AND error IS NOT NULL
                                                    AND finished_at BETWEEN %s AND %s)""",
        [day, day.isoformat(), due_at(settings, day), due_at(settings, day + DAY)],
    ):
        advice = f"A failure held it up; to send it anyway, run newsposts digest --day {day} --send"
        raise_alert(db, NoticeCode.DIGEST_LATE, f"{note} {advice}", day)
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
        _mark_unknown_sends(db, settings, day)
        db.execute("UPDATE digests SET sealed_at = coalesce(sealed_at, now()) WHERE day = %s", [day])
        results, outages = _send(db, settings, digest, resend)
        done = _report(db, settings, day, sum(sent.just_now for sent in results if sent))
        if outages:
            raise Outage(f"the digest of {day} has not reached everyone: {'; '.join(outages)}")
        return done


def _send(db: Db, settings: DigestSettings, digest: Digest, resend: bool) -> tuple[list[Sent | None], list[str]]:
    """Each send's result, and the failures that a later try could make up for."""
    rules, day, results, outages = settings.digest_rules, str(digest.day), [], []
    for recipient in rules.recipients:
        assert settings.email
        key = MessageKey(MessageKind.DIGEST_EMAIL, day, recipient)
        route = MailRoute(settings.email, partial(_email, db, settings, digest))
        try:
            results.append(send_once(db, key, route, resend=resend))
        except MailError as error:
            message = messages.ensure_message(db, key)
            if message.state == "unsent" or route.can_repeat(message):
                outages.append(str(error))
                if not error.alone:  # the same server would fail the rest
                    break
    if rules.slack and settings.slack:
        content = {"text": layout.subject(digest), "blocks": layout.as_slack_blocks(digest)}
        post = SlackRoute(Slack(settings.slack), rules.slack, content | _marker(db, digest.day, rules.slack))
        try:
            results.append(send_once(db, MessageKey(MessageKind.DIGEST_SLACK, day, rules.slack), post, resend=resend))
        except SlackError as error:
            if not error.maybe_written:
                outages.append(str(error))
    return results, outages


def _email(db: Db, settings: DigestSettings, digest: Digest, message: MessageRow) -> Email:
    assert settings.email
    to, text, html = settings.digest_rules.recipients[message.recipient], layout.as_text(digest), layout.as_html(digest)
    email = Email(sender=settings.email.sender, to=to, subject=layout.subject(digest), text=text, html=html)
    if message.tries:
        return email
    # Every copy of this database derives the same first key, so the mail service sends only one of their emails.
    return email.model_copy(update={"key": copies.derived_key(db, "digest", message.subject, message.recipient).hex})


def _marker(db: Db, day: date, channel: str) -> Content:
    key = copies.derived_key(db, "digest", day.isoformat(), channel)
    return {"metadata": {"event_type": "digest_sent", "event_payload": {"key": key.hex}}}


def _mark_unknown_sends(db: Db, settings: DigestSettings, day: date) -> None:
    """It may have gone out unrecorded if it was due before a restore, or if Slack has it and this database does not."""
    rules, (began, _) = settings.digest_rules, bounds(settings, day)
    query = "SELECT restored_at, down_until FROM install, last_use"
    restored_at, down_until = db.one(tuple[datetime | None, datetime | None], query)
    keys = [MessageKey(MessageKind.DIGEST_EMAIL, str(day), recipient) for recipient in rules.recipients]
    marker, found = _marker(db, day, rules.slack or ""), None
    if rules.slack and settings.slack:
        keys.append(MessageKey(MessageKind.DIGEST_SLACK, str(day), rules.slack))
        recorded = messages.load_message(db, keys[-1])
        if down_until and down_until > began and (recorded is None or recorded.state == "unsent"):
            with suppress(SlackError):
                found = SlackRoute(Slack(settings.slack), rules.slack, marker).find(marker, began)
    if found:
        why = "a copy or a later state of this database has sent it to Slack"
        messages.mark_possibly_sent(db, keys, marker, why, began, now())
    elif restored_at and restored_at >= due_at(settings, day):
        messages.mark_possibly_sent(db, keys, marker, "it was due before the restore", began, restored_at)


def _report(db: Db, settings: DigestSettings, day: date, sent: int) -> Delivered:
    """Raise a notice for each recipient who will not get it without a person's help."""
    where = "kind IN ('digest_email', 'digest_slack') AND subject = %s ORDER BY recipient"
    done, deliveries = Delivered(sent), messages.select_messages(db, where, [str(day)])
    for message in deliveries:
        if message.state == "refused":
            note = f"The digest of {day} did not reach {message.recipient} ({message.error}); check digest.to."
        elif message.in_doubt and not (settings.email and is_key_known(settings.email, message)):
            note = (
                f"The digest of {day} may or may not have reached {message.recipient} ({message.error}). "
                f"If it did not, run newsposts digest --day {day} --resend, which can send a second copy."
            )
        else:
            continue
        done.notes.append(note)
        state = "uncertain" if message.in_doubt else message.state
        raise_alert(db, NoticeCode.DIGEST_UNDELIVERED, note, day, f"{state} {message.id}")
    if {message.state for message in deliveries} == {"sent"} and not sent:
        done.notes.append(f"The digest of {day} has gone out already.")
    if all(message.state in ("unsent", "refused") for message in deliveries):  # nobody has it, so it may still grow
        db.execute("UPDATE digests SET sealed_at = NULL WHERE day = %s", [day])
    return done
