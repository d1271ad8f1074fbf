"""Marks another tool's links as posted, so that their stories are never offered here."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import partial

from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import one_line
from newsposts_dagster.ingest.entry import Entry
from newsposts_dagster.ingest.feeds.wrappers import unwrapped
from newsposts_dagster.rules.identity import IMPORTED, link_keys
from newsposts_dagster.rules.links import canonical_url, clean_link, hash_of
from newsposts_dagster.store.alerts import raise_alert
from newsposts_dagster.store.item_keys import claim_keys, holders, in_turn

BATCH = 5000


def import_links(db: Db, links: Sequence[str], origin: str) -> Counter[str]:
    """Counts stories: `marked`, of which `withdrawn` were on their way here; and `known`, which needed no mark.

    `held` counts the approved posts of other stories at those links, which now wait for a person.
    """
    reason, total = one_line(f"already posted by another tool (imported from {origin})"), Counter[str]()
    distinct = list(dict.fromkeys(clean_link(unwrapped(Entry(link, "", "", "", None, None)).link) for link in links))
    marked, met = set[str](), set[str]()
    for start in range(0, len(distinct), BATCH):
        added, stored, changed, held = in_turn(db, partial(_import, db, distinct[start : start + BATCH], reason))
        marked.update(added, changed)
        met.update(stored)
        total["held"] += held
        total["withdrawn"] += sum(was in ("new", "failed", "pending_approval", "approved") for was in changed.values())
    return total + Counter(marked=len(marked), known=len(met - marked))


def _import(db: Db, links: Sequence[str], reason: str) -> tuple[list[str], list[str], dict[str, str], int]:
    """The items added, those met, the earlier status of those that were marked, and how many posts were held."""
    keyed = [(link, canonical := canonical_url(link), link_keys(link, canonical)) for link in links]
    known = holders(db, {key for _, _, keys in keyed for key in keys})
    stored = list({next(known[key] for key in keys if key in known) for _, _, keys in keyed if known.keys() & keys})
    new_keys, new_items = dict[str, str](), dict[str, dict[str, str]]()
    for link, canonical, keys in keyed:
        if not known.keys() & keys:
            item_hash = hash_of(canonical)
            new_keys |= dict.fromkeys(keys, item_hash)
            new_items.setdefault(item_hash, {"item_hash": item_hash, "canonical_url": canonical, "link": link})
    claim_keys(db, new_keys)
    params = {"reason": reason, "source": IMPORTED, "partition": partition_of(now())}
    db.execute(_ADD, params | {"items": json.dumps(list(new_items.values()))})
    was = _withdraw(db, stored, reason)
    pages = {canonical: known[keys[0]] for link, canonical, keys in keyed if "#" not in link and keys[0] in known}
    return list(new_items), stored, was, _hold_sharers(db, pages, reason)


def _hold_sharers(db: Db, pages: dict[str, str], reason: str) -> int:
    """Where stories share a link, the file cannot say which was posted. A card says so; an approved post waits."""
    params = [list(pages), list(pages.values())]
    db.execute(_FLAG_SHARERS, params)
    posts = db.execute(_SHARERS_POSTS, params).fetchall()
    why = f"this story shares its link with others, and one of them was {reason}"
    for post in posts:
        db.execute("UPDATE publish_log SET state = 'needs_person', error = %s WHERE id = %s", [why, post.id])
        raise_alert(db, f"post {post.id}", f'The post of "{post.title}" on {post.channel} needs a person: {why}')
    return len(posts)


def _withdraw(db: Db, hashes: list[str], reason: str) -> dict[str, str]:
    for table in ("publish_log", "items"):
        db.execute(f"SELECT FROM {table} WHERE item_hash = ANY(%s::text[]) FOR NO KEY UPDATE NOWAIT", [hashes])
    was = dict(db.execute(_UNPOSTED, [hashes]).fetchall())
    params, these = {"items": list(was), "reason": reason}, "item_hash = ANY(%(items)s::text[])"
    for statement in (
        f"UPDATE publish_log SET state = 'dropped', error = %(reason)s WHERE {these} AND state = 'scheduled'",
        f"SELECT close_review(item_hash, 'imported') FROM reviews WHERE {these} AND closed_at IS NULL",
        f"""UPDATE items SET status = 'filtered', reason = %(reason)s, imported_at = now(), leased_by = NULL,
                             folded_into = NULL WHERE {these}""",
    ):
        db.execute(statement, params)
    return was


_ADD = """
INSERT INTO items (item_hash, canonical_url, link, title, summary, source, first_seen_at, fresh_from, partition_key,
                   run_id, status, reason, imported_at)
SELECT item_hash, canonical_url, link, link, '', %(source)s, now(), now(), %(partition)s, %(source)s, 'filtered',
       %(reason)s, now()
FROM json_to_recordset(%(items)s::json) AS new (item_hash text, canonical_url text, link text)
"""

_FLAG_SHARERS = """
SELECT flag_duplicate(i.item_hash, page.holder, 'another tool has posted its link')
FROM items i JOIN unnest(%s::text[], %s::text[]) AS page (canonical_url, holder) USING (canonical_url)
WHERE in_flight(i.status) AND i.item_hash <> page.holder
"""

# An editor who approved or resent a post after the link was imported has seen the doubt.
_SHARERS_POSTS = """
SELECT p.id, p.channel, i.title FROM publish_log p JOIN items i USING (item_hash)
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
