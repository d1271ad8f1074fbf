"""Sends each open review, once, to each editor who wants it by email."""

from typing import Any

from newsposts_dagster.clients.mail.send import KEY_LIFE, Email, MailError, repeat_scope, send_email
from newsposts_dagster.core.clock import backoff, now
from newsposts_dagster.core.database import Db, Store, advisory_lock
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.signin import Seal
from newsposts_dagster.review.asking import start_clock
from newsposts_dagster.review.email.messages import review_letter
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.view import load_reviews
from newsposts_dagster.store import copies
from newsposts_dagster.store.alerts import clear_alert, raise_alert

ALERT = "review email"
LOCK_WAIT = 60
PATIENCE = 10  # seconds after which a caller that cannot wait starts no further email


def mail_reviews(store: Store, db: Db, settings: ReviewSettings, *, patient: bool = True) -> int:
    """Returns how many reviews this was the first asking of. Raises `Outage` if the mail service failed."""
    if not settings.mailed_editors:
        clear_alert(db, ALERT)
        return 0
    if copies.is_held(db):
        return 0
    with advisory_lock(db, "review emails", LOCK_WAIT if patient else 0) as held:
        return _Round(store, db, settings).run(patient) if held else 0


class _Round:
    """One pass, under the lock."""

    def __init__(self, store: Store, db: Db, settings: ReviewSettings) -> None:
        assert settings.email
        self.store, self.db, self.settings, self.mail = store, db, settings, settings.email
        self.scope = repeat_scope(settings.email)

    def run(self, patient: bool) -> int:
        for row in self.db.execute("SELECT * FROM review_emails WHERE state = 'sending'").fetchall():
            self._record(row, "uncertain", "its run stopped before the reply came")
        began, asked = now(), 0
        failed: dict[str, MailError] = {}  # an editor's next email would fail as this one did; another's may not
        for row in self._owed() if self.settings.review.is_open(self.settings.zone, began) else ():
            if row.editor in failed:
                continue
            if not patient and (now() - began).total_seconds() > PATIENCE:
                break
            if patient or not row.tries or began >= row.tried_at + backoff(row.tries):
                try:
                    asked += self._send(row)
                except MailError as error:
                    failed[row.editor] = error
        if not (troubled := [row for row in self._owed() if row.error]):
            clear_alert(self.db, ALERT)
            return asked
        latest = max(troubled, key=lambda row: row.tried_at)
        names = ", ".join(sorted({row.editor for row in troubled}))
        problem = f"Review emails are not reaching {names}: {latest.error}"
        raise_alert(self.db, ALERT, f"{problem}\nThey are tried again, and the drafts are at the desk meanwhile.")
        if any(row.state != "refused" and row.editor in failed for row in troubled):
            raise Outage(problem)
        return asked

    def _owed(self) -> list[Any]:
        """Those proven not sent, and those safe to repeat. An email that keeps failing goes last, and blocks none."""
        return self.db.execute(
            """SELECT v.revision_id, wanted.editor, m.state, m.tries, m.tried_at, m.error, m.sealed
               FROM reviews v CROSS JOIN unnest(%s::text[]) AS wanted (editor)
               LEFT JOIN review_emails m USING (revision_id, editor)
               WHERE v.closed_at IS NULL AND (v.deadline IS NULL OR v.deadline > now())
                 AND (m.state IS NULL OR m.state IN ('unsent', 'refused')
                      OR m.state = 'uncertain' AND m.repeat_scope = %s)
               ORDER BY m.tries NULLS FIRST, v.revision_id, wanted.editor""",
            [list(self.settings.mailed_editors), self.scope],
        ).fetchall()

    def _send(self, row: Any) -> int:
        [review] = load_reviews(self.db, [row.revision_id])
        if review.closed_as:
            return 0
        seal, repeat = Seal(self.store, self.db, "review email"), row.state == "uncertain"
        if not repeat:
            email = review_letter(self.store, self.db, self.settings, review, row.editor)
            sealed = self.scope and seal.make(email.model_dump(), KEY_LIFE)
        elif stored := seal.read(sealed := row.sealed):
            email = Email.model_validate(stored)
        else:  # the service has forgotten its key by now
            self._record(row, "uncertain", row.error, give_up=True)
            return 0
        # The lock ends with a lost connection, so the claim itself also admits only one worker.
        if not self.db.execute(
            """INSERT INTO review_emails AS m (revision_id, editor, state, repeat_scope, sealed)
               VALUES (%s, %s, 'sending', %s, %s)
               ON CONFLICT (revision_id, editor) DO UPDATE
               SET state = 'sending', tries = m.tries + 1, tried_at = now(),
                   repeat_scope = excluded.repeat_scope, sealed = excluded.sealed
               WHERE m.tries = %s""",
            [row.revision_id, row.editor, self.scope, sealed, row.tries],
        ).rowcount:
            return 0
        try:
            send_email(self.mail, email)
        except MailError as error:
            self._record(row, "uncertain" if repeat else error.fate, str(error))
            raise
        with self.db.transaction():
            self._record(row, "sent", None)
            return start_clock(self.db, self.settings, [row.revision_id])

    def _record(self, row: Any, state: str, error: str | None, *, give_up: bool = False) -> None:
        with self.db.transaction():
            [stored] = self.db.execute(
                """UPDATE review_emails m
                   SET state = %(state)s, error = %(error)s, sealed = CASE WHEN %(keep)s THEN sealed END,
                       repeat_scope = CASE WHEN %(keep)s THEN repeat_scope END
                   FROM reviews v JOIN items i USING (item_hash)
                   WHERE (m.revision_id, m.editor) = (%(id)s, %(editor)s) AND v.revision_id = m.revision_id
                   RETURNING m.repeat_scope, i.title""",
                {
                    "id": row.revision_id,
                    "editor": row.editor,
                    "state": state,
                    "error": error,
                    "keep": state == "uncertain" and not give_up,
                },
            )
            if state == "uncertain" and stored.repeat_scope is None:
                doubt = f'The email about "{stored.title}" may not have reached {row.editor} ({error})'
                step = "It is not sent again; the draft is at the desk."
                raise_alert(self.db, f"{ALERT} {row.revision_id} {row.editor}", f"{doubt}. {step}", notice=True)
