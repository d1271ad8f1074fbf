"""Whether each account works. Nothing is posted, but a first contact pins the channel to its account."""

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.outcomes import NotWritten
from newsposts_dagster.channels.private_accounts import shown, shown_destination
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Store
from newsposts_dagster.core.diagnosis import Diagnosis
from newsposts_dagster.core.text import explain
from newsposts_dagster.publishing.concurrency import in_parallel
from newsposts_dagster.publishing.sign_in import read_only, signed_in
from newsposts_dagster.store.accounts import shared_accounts

SHARING = "share one account, and so its pacing and pause; a text that both would post goes out once"


def examine_channel(store: Store, name: str, channel: Channel) -> list[Diagnosis]:
    subject = f"channel {name}"

    def check() -> list[Diagnosis]:
        with store.connect() as db, signed_in(store, db, name, channel) as session:
            warnings = channel.warnings(session)
        works = f"{shown_destination(channel)}, account {explain(shown(channel, session.account))}"
        return [Diagnosis(subject, "ok", works), *(Diagnosis(subject, "warning", warning) for warning in warnings)]

    found = read_only(check)
    if isinstance(found, NotWritten):
        return [Diagnosis(subject, "warning" if found.then == "wait" else "broken", explain(found.reason, 500))]
    return found


def examine_channels(store: Store, settings: ChannelSettings) -> list[Diagnosis]:
    found = in_parallel(lambda name: examine_channel(store, name, settings.channels[name]), settings.channels)
    with store.connect() as db:
        shared = [
            Diagnosis(f"channels {', '.join(names)}", "ok", SHARING) for names in shared_accounts(db, settings.channels)
        ]
    return [*(diagnosis for each in found.values() for diagnosis in each), *shared]
