"""Each source's hook and subscription, for `sources` and `doctor`."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.diagnosis import Diagnosis
from newsposts_dagster.ingest.push.hooks import hook_owners
from newsposts_dagster.ingest.push.hub_links import Offer
from newsposts_dagster.ingest.push.pings import last_pings
from newsposts_dagster.ingest.push.subscriptions import Subscription, stored_subscriptions
from newsposts_dagster.ingest.push.websub import offer_of, usable_hubs
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.ingest.source_state import SourceState, known_sources

WebSubState = Literal["needs_public_url", "pending", "subscribed", "denied", "failed"]

_WORDS: dict[WebSubState, str] = {
    "needs_public_url": "{hub} could push, if `public_url` were an address that it can reach",
    "pending": "waiting for {hub} to verify",
    "subscribed": "subscribed at {hub}",
    "denied": "{hub} denied the subscription",
    "failed": "cannot subscribe at {hub}",
}
_UNVERIFIED = "it took the request and never verified it; check that it can reach `public_url`"


class PushState(NamedTuple):
    hook: bool = False
    pinged_at: datetime | None = None
    websub: WebSubState | None = None
    hub: str | None = None
    expires_at: datetime | None = None
    error: str | None = None

    @property
    def words(self) -> str:
        """Empty for a source that is only polled."""
        websub = self.websub and _WORDS[self.websub].format(hub=urlsplit(self.hub or "").hostname)
        if self.error:
            websub = f"{websub} ({'renewal failed: ' if self.websub == 'subscribed' else ''}{self.error})"
        never = "never pinged" if self.hook or self.websub == "subscribed" else None
        pinged = f"pinged {spell(now() - self.pinged_at)} ago" if self.pinged_at else never
        return ", ".join(filter(None, ("has a hook" if self.hook else None, websub, pinged)))


def _websub(settings: IngestSettings, offer: Offer | None, row: Subscription | None) -> PushState:
    if row is None:
        if offer is None or not settings.websub:
            return PushState()
        hubs = usable_hubs(settings, offer)
        return PushState(websub="pending" if hubs else "needs_public_url", hub=(hubs or offer.hubs)[0])
    error = row.error or (_UNVERIFIED if row.pending and row.tries > 1 else None)
    if row.is_active(now()):
        return PushState(websub="subscribed", hub=row.hub, expires_at=row.expires_at, error=error)
    return PushState(websub="denied" if row.denied else "failed" if error else "pending", hub=row.hub, error=error)


def push_states(db: Db, settings: IngestSettings, known: Mapping[str, SourceState]) -> dict[str, PushState]:
    """Of every configured source, by name."""
    hooked, pings = {source.label for source in hook_owners(db, settings).values()}, last_pings(db)
    rows = {row.address: row for row in stored_subscriptions(db) if row.mode == "subscribe"}
    return {
        source.label: websub._replace(hook=source.label in hooked, pinged_at=pings.get(source.address_digest))
        for source in settings.sources
        for websub in [_websub(settings, offer_of(source, known.get(source.label)), rows.get(source.address_digest))]
    }


def examine_push(db: Db, settings: IngestSettings) -> list[Diagnosis]:
    """From what is stored: no hub is asked. A fault is only a warning, since polling goes on."""
    return [
        Diagnosis(f"push {name}", "warning" if state.error or state.websub == "denied" else "ok", state.words)
        for name, state in sorted(push_states(db, settings, known_sources(db, settings)).items())
        if state.words
    ]
