"""Decides what an entry does to its item: whether it goes on, whose text it has, and what the editor is told."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

from newsposts_dagster.core.clock import spell
from newsposts_dagster.core.text import shorten
from newsposts_dagster.ingest.filters import filter_reason
from newsposts_dagster.ingest.identity.batch import ClaimEntry, ClaimItem, KnownItems
from newsposts_dagster.ingest.sources.base import Source
from newsposts_dagster.rules.identity import same_site, words_of
from newsposts_dagster.rules.links import canonical_url, clean_link
from newsposts_dagster.store.item_reasons import Reason, ReasonCode
from newsposts_dagster.store.source_versions import SourceWording

# How near a source is to a story's publisher. The nearest one's text and link are used.
AGGREGATOR = 0
FEED = 1
OWN_SITE = 2

MOST_SIGHTINGS = 20  # of one story by one source; each entry is compared with all that are kept

WAITING = ReasonCode.WAITING.worded()
BASELINE = ReasonCode.BASELINE.worded()
UNRESOLVED = ReasonCode.UNRESOLVED_LINK.worded()

# Unlike a fold, an import or the relevance brief, these say nothing about the story, so another source can release it.
_HELD_BY_SOURCE = {ReasonCode.BASELINE, ReasonCode.EXCLUDED_WORD, ReasonCode.NO_INCLUDED_WORD, ReasonCode.NO_CHANNEL}

_AGGREGATOR_FEED = re.compile(
    r"https?://(?:(?:news\.google\.com|news\.ycombinator\.com|hnrss\.org|lobste\.rs)/|[^/]+/rss/search\?)"
)


def has_own_summaries(source: Source) -> bool:
    """An aggregator's feed fills its summaries with points and counts of comments, which change at every poll."""
    return not _AGGREGATOR_FEED.match(source.address)


@dataclass(frozen=True)
class Policy:
    sources: Mapping[str, Source]
    max_age: timedelta
    at: datetime
    _ranks: dict[tuple[str, str], int] = field(default_factory=dict)  # each new sighting ranks all the earlier ones

    def is_feed(self, source: str) -> bool:
        """False for an aggregator, where one link under two titles is one story."""
        found = self.sources.get(source)
        return found is not None and found.is_feed and not _AGGREGATOR_FEED.match(found.address)

    def rank(self, entry: ClaimEntry) -> int:
        """How near the entry's source is to the publisher."""
        if (story := (entry.source, entry.canonical_url)) not in self._ranks:
            self._ranks[story] = self._rank(*story)
        return self._ranks[story]

    def _rank(self, source: str, url: str) -> int:
        if not self.is_feed(source):
            return AGGREGATOR
        return OWN_SITE if same_site(canonical_url(self.sources[source].address), url) else FEED

    def held_back(self, entry: ClaimEntry) -> Reason | None:
        if entry.unresolved:
            return UNRESOLVED
        if entry.baseline:
            return BASELINE
        if (source := self.sources.get(entry.source)) is None:
            return None
        return filter_reason(source.include, source.exclude, entry.title, entry.summary, entry.author, entry.categories)

    def by_age(self, fresh_from: datetime) -> Reason:
        return self._too_old if self.at - fresh_from > self.max_age else WAITING

    @cached_property
    def _too_old(self) -> Reason:
        return ReasonCode.OLD_WHEN_SEEN.worded(max_age=spell(self.max_age))


def first_sighting(entry: ClaimEntry, item_hash: str, policy: Policy) -> ClaimItem:
    held = policy.held_back(entry)
    entry.item_hash, entry.passed = item_hash, held is None
    fresh_from = min(entry.published_at or entry.seen_at, entry.seen_at)
    reason = held or policy.by_age(fresh_from)
    return ClaimItem(
        item_hash,
        entry.canonical_url,
        clean_link(entry.link),
        entry.title,
        entry.summary,
        entry.source,
        entry.published_at,
        entry.seen_at,
        fresh_from,
        reason.status,
        *reason,
        unresolved=entry.unresolved,
        seen=[entry],
    )


def later_sighting(entry: ClaimEntry, item: ClaimItem, known: KnownItems, policy: Policy) -> None:
    own = item.seen_by(entry.source)
    entry.baseline |= any(old.baseline for old in own)  # a new GUID or title does not make it news
    held = policy.held_back(entry)
    entry.item_hash, entry.passed = item.item_hash, held is None
    if not (entry.unresolved or item.unresolved):
        before, was, wording = _state(item), item.status, item.wording
        if item.drafted:
            _note_correction(entry, item, own, known, policy)
        else:
            _take_text(entry, item, own, policy)
            _update_status(entry, item, own, held, policy, redated=before[0] != item.fresh_from)
        if _state(item) != before:
            known.changed.add(item.item_hash)
        if item.has_revision and item.wording != wording:
            known.reworded.setdefault(item.item_hash, wording)
        if item.status == "new" != was:
            known.released.add(item.item_hash)
    if len(own) >= MOST_SIGHTINGS:
        item.seen.remove(own[1])
    item.seen.append(entry)


def possible_rewrite(entry: ClaimEntry, item: ClaimItem, known: KnownItems, policy: Policy) -> None:
    """The entry shares the item's link or GUID, but differs enough to have become a separate item.

    It may still be the item, rewritten. That is too little to merge them, and enough to hold what has not been sent.
    """
    own = item.seen_by(entry.source)
    if not (item.drafted and own) or entry.shares_link or entry.unresolved or not policy.is_feed(entry.source):
        return
    same_link = entry.link == own[-1].link and entry.source not in known.sharing
    if entry.same_date(own[-1]) or (same_link and item.status != "published"):
        known.reworded.setdefault(item.item_hash, item.wording)
        known.changed.add(item.item_hash)
        _note_correction(entry, item, own, known, policy)


def _state(i: ClaimItem) -> tuple[object, ...]:
    return i.fresh_from, i.link, i.title, i.summary, i.source, i.status, i.reason, i.source_update


def _best_rank(item: ClaimItem, policy: Policy) -> int:
    return max((policy.rank(old) for old in item.seen if old.title and not old.unresolved), default=-1)


def _link_moved(entry: ClaimEntry, own: list[ClaimEntry], link: str) -> bool:
    """Whether the source that showed `link` now has the story somewhere else on that site."""
    current = canonical_url(link)
    shown = {old.canonical_url for old in own}
    return current in shown and entry.canonical_url not in shown and same_site(current, entry.canonical_url)


def _corrected(entry: ClaimEntry, item: ClaimItem, own: list[ClaimEntry], policy: Policy) -> SourceWording:
    """The item's wording after this entry. Only the publisher, or the source that it came from, can change it."""
    wording, source = item.wording, policy.sources.get(entry.source)
    if not own or not entry.title:
        return wording
    last, rank = own[-1], policy.rank(entry)
    replaces_source = item.source not in policy.sources and last.title == wording.title
    resubmitted = rank == AGGREGATOR and item.has_revision and entry.guid != last.guid
    if resubmitted or not (entry.source == item.source or rank == OWN_SITE or replaces_source):
        return wording
    summary = entry.summary if entry.summary and source and has_own_summaries(source) else last.summary
    was, now = SourceWording(last.title, last.summary), SourceWording(entry.title, summary)
    # A typo in words that the item never had is no reason to take them.
    slight = item.has_revision and was.means(now)
    parts = zip(wording, was, now, strict=True)
    return SourceWording(*(ours if old == new or (slight and old != ours) else new for ours, old, new in parts))


def _take_text(entry: ClaimEntry, item: ClaimItem, own: list[ClaimEntry], policy: Policy) -> None:
    if _link_moved(entry, own, item.link):
        item.link = clean_link(entry.link)
    if entry.title and policy.rank(entry) > _best_rank(item, policy):
        item.title, item.summary = entry.title, entry.summary or item.summary
        item.source, item.link = entry.source, clean_link(entry.link)
        # With no date of its own it counts from first sight, or an outsider's old date would bury it.
        if (entry.published_at or entry.passed) and not item.requested:
            item.published_at = entry.published_at
            item.fresh_from = min(entry.published_at or item.first_seen_at, item.first_seen_at)
    else:
        item.title, item.summary = _corrected(entry, item, own, policy)


def _update_status(
    entry: ClaimEntry, item: ClaimItem, own: list[ClaimEntry], held: Reason | None, policy: Policy, redated: bool
) -> None:
    if held:
        if item.status == "new" and not item.requested and len(own) == len(item.seen) and not entry.baseline:
            item.move(held)  # its only source has retitled it into a filter
        elif item.status == "new" and redated:
            item.move(policy.by_age(item.fresh_from))
    elif item.reason_code in _HELD_BY_SOURCE and not (own and own[-1].passed):
        item.move(policy.by_age(item.fresh_from))
        item.source = entry.source if policy.rank(entry) >= _best_rank(item, policy) else item.source
    elif item.status in ("new", "stale") and redated:
        item.move(policy.by_age(item.fresh_from))


def _note_correction(
    entry: ClaimEntry, item: ClaimItem, own: list[ClaimEntry], known: KnownItems, policy: Policy
) -> None:
    """A drafted item keeps its words. Its unsent posts are held if their meaning changed: see `source_versions`."""
    was, link = item.wording, (item.source_update or {}).get("link", item.link)
    now, changes = _corrected(entry, item, own, policy), []
    if words_of(now.title) != words_of(was.title):
        changes.append(f'retitled it "{shorten(now.title, 200)}"')
    elif words_of(now.summary) == words_of(was.summary) and was.means(now):
        now = was
    if _link_moved(entry, own, link):
        link = clean_link(entry.link)
        changes.append(f"moved it to {link}")
    latest = {**now._asdict(), "link": link}
    item.source_update = {part: text for part, text in latest.items() if text != getattr(item, part)} or None
    short = item.item_hash[:8]
    advice = {
        "pending_approval": f"The draft is unchanged; newsposts review redraft {short} takes the correction.",
        "approved": f"The approved post is unchanged; see newsposts correct {short} or newsposts retract {short}.",
        "published": f"The post is unchanged; see newsposts correct {short} or newsposts retract {short}.",
    }
    if changes and item.status in advice:
        known.notices[item.item_hash] = (
            f'Story {short} ("{shorten(item.title, 200)}") has changed: {entry.source} {" and ".join(changes)}. '
            + advice[item.status]
        )
