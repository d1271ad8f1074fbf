"""Sends each open review to each editor who wants it by email."""

from datetime import datetime, timedelta
from typing import NamedTuple

from newsposts_dagster.clients.mail.send import Email, MailError
from newsposts_dagster.core.clock import backoff, now
from newsposts_dagster.core.database import Db, Store, advisory_lock
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.secret_key import ExpiringTokens
from newsposts_dagster.messaging.routes import MailRoute
from newsposts_dagster.messaging.sender import send_once
from newsposts_dagster.review.deadlines import start_clock
from newsposts_dagster.review.email.messages import write_review_email
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.view import load_reviews
from newsposts_dagster.store import copies
from newsposts_dagster.store.alerts import AlertCode, NoticeCode, clear_alert, raise_alert
from newsposts_dagster.store.messages import MessageKey, MessageKind, MessageRow, give_up, select_messages

LOCK_WAIT = 60
LONGEST_PASS = timedelta(seconds=10)  # after this, a caller that may not block starts no further email

# Those proven not sent, and those that may be repeated. An email that keeps failing goes last, and blocks none.
# A pass earns those who may approve the draft another email, whose subject is the revision and that pass.
_OWED = """
SELECT v.revision_id, email.subject, wanted.editor, m.state, m.tries, m.tried_at, m.error
FROM reviews v CROSS JOIN unnest(%s::text[], %s::editor_role[]) AS wanted (editor, role)
CROSS JOIN LATERAL (SELECT concat_ws(' ', v.revision_id, max(p.id)) AS subject FROM passes p
                    WHERE (p.item_hash, p.revision_id) = (v.item_hash, v.revision_id) AND p.editor <> wanted.editor
                      AND wanted.role >= needed_role(v.revision_id, NULL)) AS email
LEFT JOIN messages m ON (m.kind, m.subject, m.recipient) = ('review_email', email.subject, wanted.editor)
WHERE v.closed_at IS NULL AND (v.deadline IS NULL OR v.deadline > now())
  AND (m.state IS NULL OR m.state IN ('unsent', 'refused') OR m.state <> 'sent' AND m.content <> '{}')
ORDER BY m.tries NULLS FIRST, v.revision_id, wanted.editor"""


class _Owed(NamedTuple):
    revision_id: int
    subject: str
    editor: str
    state: str | None  # this and the rest are None before the first try
    tries: int | None
    tried_at: datetime | None
    error: str | None


def _revision_of(message: MessageRow) -> int:
    return int(message.subject.partition(" ")[0])


def mail_reviews(store: Store, db: Db, settings: ReviewSettings, *, may_block: bool = True) -> int:
    """Returns how many reviews' clocks this started. Raises `Outage` if the mail service failed."""
    if not (settings.mailed_editors and settings.email):
        clear_alert(db, AlertCode.REVIEW_EMAIL)
        return 0
    if copies.is_held(db):
        return 0

    def write(message: MessageRow) -> Email:
        [review] = load_reviews(db, [_revision_of(message)])
        return write_review_email(store, db, settings, review, message.recipient)

    with advisory_lock(db, "review emails", LOCK_WAIT if may_block else 0) as held:
        route = MailRoute(settings.email, write, ExpiringTokens(store, db, "review email"))
        return _send_owed(db, settings, route, may_block) if held else 0


def _send_owed(db: Db, settings: ReviewSettings, route: MailRoute, may_block: bool) -> int:
    roles = {editor.name: editor.role for editor in settings.editors if editor.name in settings.mailed_editors}
    began, editors, asked = now(), [list(roles), list(roles.values())], 0
    failed: set[str] = set()  # an editor's next email would fail as this one did; another editor's may not
    for owed in db.all(_Owed, _OWED, editors) if settings.review.is_open(settings.zone, began) else ():
        if not may_block and now() > began + LONGEST_PASS:
            break
        backing_off = owed.tries and owed.tried_at and began < owed.tried_at + backoff(owed.tries)
        if owed.editor not in failed and (may_block or not backing_off):
            try:
                asked += _send(db, settings, route, owed)
            except MailError:
                failed.add(owed.editor)
    _report_doubts(db, route)
    if not (troubled := [owed for owed in db.all(_Owed, _OWED, editors) if owed.error]):
        clear_alert(db, AlertCode.REVIEW_EMAIL)
        return asked
    latest = max(troubled, key=lambda owed: owed.tried_at or began)
    problem = f"Review emails are not reaching {', '.join(sorted({owed.editor for owed in troubled}))}: {latest.error}"
    advice = "They are tried again, and the drafts are at the desk meanwhile."
    raise_alert(db, AlertCode.REVIEW_EMAIL, f"{problem}\n{advice}")
    if any(owed.state != "refused" and owed.editor in failed for owed in troubled):
        raise Outage(problem)
    return asked


def _send(db: Db, settings: ReviewSettings, route: MailRoute, owed: _Owed) -> int:
    started: list[int] = []
    send_once(
        db,
        MessageKey(MessageKind.REVIEW_EMAIL, owed.subject, owed.editor),
        route,
        is_wanted=lambda: db.one(
            bool, "SELECT closed_at IS NULL FROM reviews WHERE revision_id = %s", [owed.revision_id]
        ),
        on_sent=lambda: started.append(start_clock(db, settings, [owed.revision_id])),
    )
    return sum(started)


def _report_doubts(db: Db, route: MailRoute) -> None:
    """Give up each email that may have gone and cannot safely be repeated. A notice says so."""
    doubts = "kind = 'review_email' AND state IN ('sending', 'uncertain') AND content <> '{}' ORDER BY id"
    for message in select_messages(db, doubts):
        if not route.can_repeat(message):
            [review] = load_reviews(db, [_revision_of(message)])
            doubt = f'The email about "{review.title}" may not have reached {message.recipient} ({message.error})'
            with db.transaction():
                give_up(db, message)
                if not (review.closed_as and message.repeat_scope):  # else it was decided during the repeats
                    text = f"{doubt}. It is not sent again; the draft is at the desk."
                    raise_alert(db, NoticeCode.EMAIL_UNCERTAIN, text, message.subject, message.id)
