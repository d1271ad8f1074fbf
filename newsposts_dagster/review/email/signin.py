"""Sends an editor their sign-in link."""

from newsposts_dagster.clients.mail.send import send_email
from newsposts_dagster.clients.mail.settings import mailbox
from newsposts_dagster.core.database import Db, Store
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.review.email.messages import write_signin_email
from newsposts_dagster.review.settings import ReviewSettings


def mail_signin_link(store: Store, db: Db, settings: ReviewSettings, name: str) -> str:
    """Returns the address that it went to."""
    [editor] = (editor for editor in settings.editors if editor.name == name)
    if lacking := settings.lacking_to_mail(editor):
        raise Refused(f'to email "{name}" a link, newsposts.yaml needs {lacking}')
    assert settings.email and editor.email
    to = str(mailbox(editor.email))
    send_email(settings.email, write_signin_email(store, db, settings, name, to))
    return to
