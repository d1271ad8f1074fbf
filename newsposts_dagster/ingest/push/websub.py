"""Keeps one WebSub subscription for each source whose feed names a hub that can reach the desk."""

import ipaddress
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple
from urllib.parse import urlsplit

from newsposts_dagster.core.clock import backoff, now
from newsposts_dagster.core.database import Db, lock_transaction
from newsposts_dagster.ingest.push import subscriptions
from newsposts_dagster.ingest.push.hub_links import Offer
from newsposts_dagster.ingest.push.subscriptions import Subscription, stored_subscriptions
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.source_state import SourceState, known_sources
from newsposts_dagster.ingest.sources.base import Source

MOST_REQUESTS = 50  # in one poll
FIRST_RETRY = timedelta(minutes=2)
SLOWEST_RETRY = timedelta(days=1)
TRIES_TO_END = 3  # after which the lease is left to run out

_PRIVATE_NAMES = (".localhost", ".local", ".internal", ".lan", ".home.arpa", ".test", ".example", ".invalid")


class _Wanted(NamedTuple):
    offer: Offer
    own_host: str | None


class _Plan(NamedTuple):
    wanted: dict[str, _Wanted]  # by address
    to_add: list[str]
    to_end: list[Subscription]


def _is_private(url: str) -> bool:
    """By its look alone."""
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_PRIVATE_NAMES)


def usable_hubs(settings: IngestSettings, offer: Offer) -> list[str]:
    """A desk at a private address is out of reach for a hub on the internet, which is then not told of it."""
    if not (settings.websub and settings.public_url):
        return []
    if not _is_private(settings.public_url):
        return offer.hubs
    trusted = {host.partition(":")[0] for host in settings.trusted_hosts}
    return [hub for hub in offer.hubs if _is_private(hub) or urlsplit(hub).hostname in trusted]


def offer_of(source: Source, row: SourceState | None) -> Offer | None:
    return source.offer(row.cursor) if row and row.first_read_at else None


def _desk_url(settings: IngestSettings) -> str:
    return (settings.public_url or "").rstrip("/")


def _plan(settings: IngestSettings, known: Mapping[str, SourceState], stored: list[Subscription]) -> _Plan:
    wanted, unread = {}, set()
    for source in settings.sources if settings.websub and settings.public_url else ():
        row = known.get(source.label)
        if (offer := offer_of(source, row)) and (hubs := usable_hubs(settings, offer)):
            wanted[source.address_digest] = _Wanted(Offer(hubs, offer.topic), source.host)
        elif row is None or row.failures:  # nothing says that its hub has gone
            unread.add(source.address_digest)

    def stays(row: Subscription) -> bool:
        if row.desk_url != _desk_url(settings) or row.address not in wanted:
            return row.desk_url == _desk_url(settings) and row.address in unread
        return row.hub in wanted[row.address].offer.hubs and row.topic == wanted[row.address].offer.topic

    held = [row for row in stored if row.mode == "subscribe"]
    kept = {row.address for row in held if stays(row)}
    return _Plan(wanted, [each for each in wanted if each not in kept], [row for row in held if not stays(row)])


def has_requests_due(db: Db, settings: IngestSettings, known: Mapping[str, SourceState], at: datetime) -> bool:
    plan = _plan(settings, known, stored := stored_subscriptions(db))
    return bool(plan.to_add or plan.to_end or (stored and stored[0].ask_at <= at))


def keep_subscriptions(db: Db, settings: IngestSettings) -> None:
    """Starts, renews and ends them, as far as is due."""
    if not (settings.public_url or stored_subscriptions(db)):
        return
    with db.transaction():
        lock_transaction(db, "websub")
        plan, at = _plan(settings, known_sources(db, settings), stored_subscriptions(db)), now()
        for row in plan.to_end:
            if row.pending or row.is_active(at):
                subscriptions.end(db, row.token, at)
            else:
                subscriptions.delete(db, row.token)
        for address in plan.to_add:
            offer, own_host = plan.wanted[address]
            subscriptions.add(db, address, own_host, offer.hubs[0], offer.topic, _desk_url(settings), at)
        due = [row for row in stored_subscriptions(db) if row.ask_at <= at][:MOST_REQUESTS]
        asking = [claimed for row in due if (claimed := _claim(db, row, plan.wanted.get(row.address), at))]
    if asking:
        from newsposts_dagster.ingest.push.hub_requests import ask_hubs

        ask_hubs(db, asking, settings.trusted_hosts)


def _claim(db: Db, row: Subscription, wanted: _Wanted | None, at: datetime) -> Subscription | None:
    """The next try is set before this one, so a hub that stays silent, or a crash, needs no more handling."""
    if row.mode == "unsubscribe" and row.tries >= TRIES_TO_END:
        subscriptions.delete(db, row.token)
        return None
    if row.mode == "subscribe" and wanted and (row.tries or row.denied) and not row.is_active(at):
        hubs = wanted.offer.hubs
        row = replace(row, hub=hubs[(hubs.index(row.hub) + 1) % len(hubs)])
    subscriptions.note_try(db, row.token, row.hub, at + backoff(row.tries + 1, FIRST_RETRY, SLOWEST_RETRY))
    return row
