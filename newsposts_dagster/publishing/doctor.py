"""Whether each account works. Nothing is posted."""

from contextlib import closing
from dataclasses import replace

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.outcomes import NotWritten
from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.database import Store
from newsposts_dagster.core.diagnosis import Diagnosis
from newsposts_dagster.core.text import explain
from newsposts_dagster.core.wire import Wire
from newsposts_dagster.publishing.credentials import open_session
from newsposts_dagster.publishing.holds import require_pin
from newsposts_dagster.publishing.sending import harmless
from newsposts_dagster.publishing.side_by_side import side_by_side


def examine_channel(store: Store, name: str, channel: Channel) -> list[Diagnosis]:
    subject = f"channel {name}"
    with store.connect() as db, closing(Wire(channel.timeout)) as wire:

        def check() -> list[Diagnosis]:
            session = open_session(store, db, name, channel, wire)
            require_pin(db, name, channel)
            account = channel.identify(session)
            require_pin(db, name, channel, account)
            warnings = channel.warnings(replace(session, account=account))
            works = Diagnosis(subject, "ok", f"{channel.destination}, account {explain(account)}")
            return [works, *(Diagnosis(subject, "warning", warning) for warning in warnings)]

        found = harmless(check)
    if isinstance(found, NotWritten):
        return [Diagnosis(subject, "warning" if found.then == "wait" else "broken", explain(found.reason, 500))]
    return found


def examine_channels(store: Store, settings: ChannelSettings) -> list[Diagnosis]:
    found = side_by_side(lambda name: examine_channel(store, name, settings.channels[name]), settings.channels)
    return [diagnosis for each in found.values() for diagnosis in each]
