"""Actions on the installation as a whole: pause, resume, rename, hook, release, erase and sign in."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from newsposts_dagster.actions.access import Actor, Permission, action
from newsposts_dagster.actions.receipts import Done, Receipt
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.database import Db, Store
from newsposts_dagster.core.secret_key import signin_link
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.ingest import rename
from newsposts_dagster.ingest.push.hooks import hook_path
from newsposts_dagster.publishing import renaming
from newsposts_dagster.store import copies, pauses
from newsposts_dagster.store.accounts import on_same_account
from newsposts_dagster.store.erasure import Erased, erase_person

RESUME_WITHIN = timedelta(minutes=15)  # an older request may be from before the pause that is now in force


@action(Permission.PAUSE)
def pause(db: Db, config: Config, actor: Actor, channel: str | None) -> Receipt:
    """One channel with the others on its account, or with none every channel."""
    receipt, by = Receipt(Done.PAUSED, {"channels": _covered(db, config, channel)}), actor.who and actor.name
    if channel is None:
        pauses.pause_all(db, by)
    else:
        pauses.pause_account(db, channel, by)
    return receipt


@action(Permission.PAUSE)
def resume(db: Db, config: Config, actor: Actor, channel: str | None, asked_at: datetime | None = None) -> Receipt:
    if asked_at and now() - asked_at > RESUME_WITHIN:
        raise Refusal(RefusalCode.OLD_RESUME, age=spell(now() - asked_at))
    receipt = Receipt(Done.RESUMED, {"channels": _covered(db, config, channel)})
    if channel is not None:
        pauses.resume_account(db, config.channels, channel)
        return receipt
    pauses.resume_all(db, config.channels, actor.who and actor.name)
    standing = ", ".join(f"{name} ({each.words})" for name, each in pauses.pauses(db, config.channels).items())
    return Receipt(Done.RESUMED_EXCEPT, {"channels": standing}) if standing else receipt


def _covered(db: Db, config: Config, channel: str | None) -> str:
    if channel is None:
        return "every channel"
    if channel not in config.channels:
        raise Refusal(RefusalCode.NO_SUCH_CHANNEL, channel=channel, hint=suggest(channel, config.channels))
    others = ", ".join(name for name in on_same_account(db, channel) if name != channel and name in config.channels)
    return f"{channel}, and {others} on the same account" if others else channel


@action(Permission.OPERATE)
def rename_channel(db: Db, config: Config, actor: Actor, store: Store, old: str, new: str) -> str:
    return renaming.rename_channel(store, config, old, new)


@action(Permission.OPERATE)
def rename_source(db: Db, config: Config, actor: Actor, old: str, new: str) -> str:
    return rename.rename_source(db, config, old, new)


@action(Permission.OPERATE)
def source_hook(db: Db, config: Config, actor: Actor, desk_url: str, name: str, *, replace: bool = False) -> str:
    """The secret URL at which a POST polls this source."""
    return desk_url + hook_path(db, config, name, replace=replace)


@action(Permission.OPERATE)
def release(db: Db, config: Config, actor: Actor, store: Store, *, moved: bool) -> None:
    """End the hold on a database that may be a copy. Unless it was only `moved`, it counts as restored."""
    with db.transaction():
        if (evidence := copies.lock_hold(db)) is None:
            raise Refusal(RefusalCode.NOT_A_COPY)
        if moved and evidence in copies.PROOFS:
            raise Refusal(RefusalCode.NOT_ONLY_MOVED, why=copies.why_held(db))
        (copies.accept_move if moved else copies.accept_restore)(db)
    copies.settle_here(store, db)


@action(Permission.OPERATE)
def erase(db: Db, config: Config, actor: Actor, name: str, addresses: Sequence[str]) -> Erased:
    """Take a former editor's name out of the record, with their Slack id and email in `addresses`."""
    for editor in config.everyone:
        if {editor.name, editor.slack, editor.email} & {name, *addresses}:
            raise Refusal(RefusalCode.STILL_AN_EDITOR, name=editor.name)
    with db.transaction():
        if not (erased := erase_person(db, name, addresses)).places:
            raise Refusal(RefusalCode.NOTHING_TO_ERASE)
    return erased


@action(Permission.READ, "signin")
def sign_in(db: Db, config: Config, actor: Actor, store: Store, desk_url: str) -> str:
    """A link that signs this editor in to the desk."""
    return signin_link(store, db, desk_url, actor.name)


@action(Permission.READ, "signin")
def mail_sign_in(db: Db, config: Config, actor: Actor, store: Store) -> str:
    """Email this editor their link. Returns the address that it went to."""
    from newsposts_dagster.review.email.signin import mail_signin_link  # loads the mail client and templates

    return mail_signin_link(store, db, config, actor.name)
