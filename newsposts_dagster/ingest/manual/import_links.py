"""Marks another tool's links as posted, so that their stories are never offered here."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import one_line
from newsposts_dagster.ingest.entry import Entry
from newsposts_dagster.ingest.feeds.wrappers import unwrapped
from newsposts_dagster.rules.identity import link_key, link_keys
from newsposts_dagster.rules.links import canonical_url, clean_link, hash_of
from newsposts_dagster.store import posts
from newsposts_dagster.store.item_intake import add_imported, mark_imported
from newsposts_dagster.store.item_keys import claim_keys, holders, with_keys_locked
from newsposts_dagster.store.item_reasons import Reason, ReasonCode
from newsposts_dagster.store.items import flag_duplicate

BATCH = 5000


def import_links(db: Db, links: Sequence[str], origin: str, targets: Mapping[str, str] | None = None) -> Counter[str]:
    """Counts stories: `marked`, of which `withdrawn` were on their way here; and `known`, which needed no mark.

    `held` counts the approved posts of other stories at those links, which now wait for a person.
    `targets` has the publisher's address for each link that only stands for it.
    """
    reason, total = ReasonCode.IMPORTED.worded(origin=one_line(origin)), Counter[str]()
    aliases = {link_key(canonical_url(link)): target for link, target in (targets or {}).items()}
    # A counter's link may be an item already, if it was seen and never drafted.
    taken, targets = holders(db, aliases), targets or {}
    links = [*(targets.get(link, link) for link in links), *(x for x in targets if link_key(canonical_url(x)) in taken)]
    distinct = list(dict.fromkeys(clean_link(unwrapped(Entry(link, "", "", "", None, None)).link) for link in links))
    marked, met = set[str](), set[str]()
    for start in range(0, len(distinct), BATCH):
        added, stored, changed, held = with_keys_locked(
            db, partial(_import, db, distinct[start : start + BATCH], reason)
        )
        marked.update(added, changed)
        met.update(stored)
        total["held"] += held
        total["withdrawn"] += sum(was in ("new", "failed", "pending_approval", "approved") for was in changed.values())
    with_keys_locked(db, partial(_claim_aliases, db, aliases))
    return total + Counter(marked=len(marked), known=len(met - marked))


def _claim_aliases(db: Db, aliases: Mapping[str, str]) -> None:
    """So that a feed which shows the counter again is known without a request."""
    targets = {key: link_key(canonical_url(target)) for key, target in aliases.items()}
    known = holders(db, {*targets, *targets.values()})
    claim_keys(db, {key: known[target] for key, target in targets.items() if key not in known and target in known})


def _import(db: Db, links: Sequence[str], reason: Reason) -> tuple[list[str], list[str], dict[str, str], int]:
    """The items added, those met, the earlier status of those that were marked, and how many posts were held."""
    keyed = [(link, canonical := canonical_url(link), link_keys(link, canonical)) for link in links]
    known = holders(db, {key for _, _, keys in keyed for key in keys})
    stored = list({next(known[key] for key in keys if key in known) for _, _, keys in keyed if known.keys() & keys})
    new_keys, new_items = dict[str, str](), dict[str, tuple[str, str]]()
    for link, canonical, keys in keyed:
        if not known.keys() & keys:
            item_hash = hash_of(canonical)
            new_keys |= dict.fromkeys(keys, item_hash)
            new_items.setdefault(item_hash, (canonical, link))
    claim_keys(db, new_keys)
    add_imported(db, new_items, reason)
    was = _withdraw(db, stored, reason)
    pages = {canonical: known[keys[0]] for link, canonical, keys in keyed if "#" not in link and keys[0] in known}
    return list(new_items), stored, was, _hold_sharers(db, pages, reason)


def _hold_sharers(db: Db, pages: dict[str, str], reason: Reason) -> int:
    """The file cannot say which of the stories at a shared link was posted. Each is flagged, and its posts wait."""
    params = [list(pages), list(pages.values())]
    for item_hash, holder in db.all(tuple[str, str], _SHARERS, params):
        flag_duplicate(db, item_hash, holder, "another tool has posted its link")
    held = db.all(tuple[int, str], _SHARERS_POSTS, params)
    for post_id, title in held:
        posts.hold_shared_link(db, post_id, title, reason.text)
    return len(held)


def _withdraw(db: Db, hashes: list[str], reason: Reason) -> dict[str, str]:
    for table in ("publish_log", "items"):
        db.execute(f"SELECT FROM {table} WHERE item_hash = ANY(%s::text[]) FOR NO KEY UPDATE NOWAIT", [hashes])
    was = dict(db.all(tuple[str, str], _UNPOSTED, [hashes]))
    posts.drop_imported(db, list(was), reason.text)
    mark_imported(db, list(was), reason)
    return was


_SHARERS = """
SELECT i.item_hash, page.holder
FROM items i JOIN unnest(%s::text[], %s::text[]) AS page (canonical_url, holder) USING (canonical_url)
WHERE in_flight(i.status) AND i.item_hash <> page.holder
"""

# An editor who approved or resent a post after the link was imported has seen the doubt.
_SHARERS_POSTS = """
SELECT p.id, i.title FROM publish_log p JOIN items i USING (item_hash)
JOIN unnest(%s::text[], %s::text[]) AS page (canonical_url, holder) USING (canonical_url)
JOIN items holder ON holder.item_hash = page.holder AND holder.item_hash <> i.item_hash
JOIN decisions d ON d.id = p.decision_id AND d.decided_at <= coalesce(holder.imported_at, now())
WHERE unfinished(p.state) AND p.state = 'scheduled'
  AND NOT EXISTS (SELECT FROM post_actions WHERE post_id = p.id AND action = 'resend')
FOR NO KEY UPDATE OF p, i NOWAIT
"""

# A story that this installation has sent, or may have, stays with its ledger.
_UNPOSTED = """
SELECT item_hash, status FROM items i
WHERE item_hash = ANY(%s::text[]) AND imported_at IS NULL AND NOT EXISTS (
    SELECT FROM publish_log p
    WHERE p.item_hash = i.item_hash AND (doubted OR state NOT IN ('scheduled', 'expired', 'dropped')))
"""
