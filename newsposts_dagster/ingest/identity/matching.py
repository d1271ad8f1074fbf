"""Decides which item an entry belongs to. Where the evidence leaves doubt, it makes a new item and flags it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from newsposts_dagster.ingest.identity.batch import ClaimEntry, ClaimItem, KnownItems
from newsposts_dagster.ingest.identity.item_updates import (
    OWN_SITE,
    Policy,
    first_sighting,
    later_sighting,
    possible_rewrite,
)
from newsposts_dagster.rules.identity import RESEMBLING, extended, overlap, respelled, same_site, similar, words_of
from newsposts_dagster.rules.links import hash_of
from newsposts_dagster.store.item_reasons import ReasonCode


@dataclass(frozen=True)
class Separate:
    """The entry is a story of its own, though it may repeat `earlier`."""

    earlier: ClaimItem | None = None
    reason: str = ""


def decide(entries: Sequence[ClaimEntry], known: KnownItems, policy: Policy) -> None:
    """Give each entry its item, in the order seen."""
    for entry in entries:
        if entry.shares_link or entry.link_key in known.keys or entry.guid_key in known.keys:
            _place(entry, known, policy)
        else:
            item = _create(entry, hash_of(entry.canonical_url), known, policy)
            known.claim(item, entry.link_key, entry.guid_key)


def mark_shared_links(entries: Sequence[ClaimEntry], policy: Policy) -> set[str]:
    """The sources that list different stories at one link. An aggregator's repeats are one story, and are unmarked."""
    for entry in entries:
        entry.shares_link = entry.shares_link and policy.is_feed(entry.source) and not entry.unresolved
    return {entry.source for entry in entries if entry.shares_link}


def _page(entry: ClaimEntry) -> str:
    return entry.link.partition("#")[0]


def _same_title(one: ClaimEntry, other: ClaimEntry) -> bool:
    return one.title == other.title or words_of(one.title) == words_of(other.title)


def _similar(entry: ClaimEntry, seen: Iterable[ClaimEntry]) -> bool:
    """Two entries that one document lists side by side are not a story and its correction."""
    return any(
        _same_title(entry, old)
        or (
            (old.source, old.seen_at) != (entry.source, entry.seen_at)
            and similar(entry.title, old.title, same_date=entry.same_date(old))
        )
        for old in seen
    )


def _create(entry: ClaimEntry, item_hash: str, known: KnownItems, policy: Policy) -> ClaimItem:
    item = known.items[item_hash] = first_sighting(entry, item_hash, policy)
    known.new_items.append(item)
    return item


def _place(entry: ClaimEntry, known: KnownItems, policy: Policy) -> None:
    by_link, by_guid = known.holder(entry.link_key), known.holder(entry.guid_key)
    named = _named_by_guid(entry, known)
    found = _at_link(entry, by_link, named, known, policy) if by_link else _at_new_link(entry, named, known)
    if by_guid and by_guid.unresolved and not entry.unresolved:
        entry.baseline |= any(old.baseline for old in by_guid.seen if _same_title(entry, old))

    if isinstance(found, ClaimItem):
        item = found
        later_sighting(entry, item, known, policy)
        if named and named is not item and not named.unresolved:
            earlier, later = sorted((named, item), key=lambda each: (not each.drafted, each.first_seen_at))
            known.flags.append((later.item_hash, earlier.item_hash, f"{entry.source} gave both the same GUID"))
    else:
        identity = entry.canonical_url
        if by_link or entry.shares_link:
            identity = f"{entry.source_key}\n{entry.guid or ''}"
            identity += f"\n{entry.canonical_url}\n{entry.title}" if by_guid or not entry.guid else ""
        item = _create(entry, hash_of(identity), known, policy)
        if found.earlier:
            known.flags.append((item.item_hash, found.earlier.item_hash, found.reason))
            possible_rewrite(entry, found.earlier, known, policy)

    if named and named.unresolved and not item.unresolved:
        named.move(ReasonCode.RESOLVED_LATER.worded(item=item.item_hash[:8]))
        known.changed.add(named.item_hash)
    entry.shares_link |= by_link is not None and by_link is not item
    known.claim(item, entry.link_key, entry.guid_key)
    if entry.shares_link:
        known.claim(item, entry.title_key, entry.fragment_key)
    if by_guid and by_guid is not item:
        known.claim(item, entry.recycled_key)


def _named_by_guid(entry: ClaimEntry, known: KnownItems) -> ClaimItem | None:
    """A GUID counts only with a similar title, since feeds recycle them."""
    for item in (known.holder(entry.recycled_key), known.holder(entry.guid_key)):
        own = item.seen_by(entry.source) if item else []
        just_the_page = entry.guid == _page(entry) and (entry.shares_link or any(old.shares_link for old in own))
        if not just_the_page and _similar(entry, own):
            return item
    return None


def _at_new_link(entry: ClaimEntry, named: ClaimItem | None, known: KnownItems) -> ClaimItem | Separate:
    if named and entry.unresolved:
        return named
    if named and not named.unresolved:
        if same_site(named.canonical_url, entry.canonical_url):
            return named
        return Separate(named, f"{entry.source} gave it the same GUID, on another site")
    earlier = known.holder(entry.guid_key)
    if earlier and not earlier.unresolved and overlap(entry.title, earlier.title) >= RESEMBLING:
        return Separate(earlier, f"{entry.source} gave it the same GUID, under another title")
    return Separate()


def _at_link(
    entry: ClaimEntry, item: ClaimItem, named: ClaimItem | None, known: KnownItems, policy: Policy
) -> ClaimItem | Separate:
    """`item` holds the entry's link. The entry is that story, a known story that shares the link, or a new one."""
    if twin := known.holder(entry.title_key):
        return twin
    here = [old for old in item.seen_by(entry.source) if old.canonical_url == entry.canonical_url]
    if item.unresolved or any(_same_title(entry, old) for old in item.seen):
        return item
    if named and (named is item or here or entry.shares_link or _was_at(named, entry)):
        return named
    part = known.holder(entry.fragment_key)
    if part and (part.imported or not part.seen_by(entry.source)):
        return part
    if not policy.is_feed(entry.source):
        return item
    if here:
        return _shown_before(entry, item, here, known)
    if entry.shares_link:
        # Another source brought the link, or it was imported. At most one of these entries is that story.
        return item if _similar(entry, item.seen) else Separate(item, "it has the same link")
    if _is_false_alias(entry, item, policy):
        return Separate(item, f"{item.source} gave this link to that story")
    return item


def _was_at(item: ClaimItem, entry: ClaimEntry) -> bool:
    return any(old.canonical_url == entry.canonical_url for old in item.seen_by(entry.source))


def _is_false_alias(entry: ClaimEntry, item: ClaimItem, policy: Policy) -> bool:
    """Whether only other sites gave the item this link, while the link's own site gives it to another story."""
    return (
        item.canonical_url != entry.canonical_url
        and any(old.canonical_url == entry.canonical_url for old in item.seen)
        and policy.rank(entry) == OWN_SITE
        and all(policy.rank(old) < OWN_SITE for old in item.seen)
        and not _similar(entry, item.seen)
    )


def _shown_before(
    entry: ClaimEntry, item: ClaimItem, here: list[ClaimEntry], known: KnownItems
) -> ClaimItem | Separate:
    """The source has shown this link under another title: a retitle, or a second story at a shared link.

    An entry is stored only once, so the first story may still be in the feed without showing in this batch.
    """
    if entry.shares_link:
        return Separate()
    last, sharing = here[-1], entry.source in known.sharing
    own_guid = entry.guid not in (None, entry.link)
    if own_guid and any(old.guid == entry.guid for old in here) and not last.shares_link:
        return item
    if not sharing and _page(entry) != _page(last):
        return item  # a shared link is spelled the same way each time
    if own_guid and sharing and known.holder(entry.guid_key) is None and not respelled(entry.title, last.title):
        return Separate()
    if not own_guid and entry.link == last.link and not last.shares_link:
        return item
    if _retitled(entry, last):
        return item
    return Separate(known.holder(entry.guid_key) or item, "it has the same link, under another title")


def _retitled(entry: ClaimEntry, old: ClaimEntry) -> bool:
    """With no GUID to go by, it takes a mere respelling, or two signs that agree."""
    same_text = bool(entry.summary) and entry.summary == old.summary
    signs = same_text + entry.same_date(old) + extended(entry.title, old.title)
    return respelled(entry.title, old.title) or (signs >= 2 and entry.link == old.link)
