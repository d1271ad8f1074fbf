"""What a story's page, and the way that it arrived, add to its identity before it is drafted."""

from functools import partial
from typing import Any
from urllib.parse import urlsplit

from newsposts_dagster.core.database import Db, scalar
from newsposts_dagster.drafting.story import Story
from newsposts_dagster.rules.identity import link_key, same_site, similar
from newsposts_dagster.rules.links import canonical_url
from newsposts_dagster.store.item_keys import claim_keys, holder, in_turn

WHY = "one's page names the other's link as canonical"


def submitted_host(db: Db, item: Any) -> str | None:
    """The item's host, if a person typed it on this machine."""
    typed = scalar(db, "SELECT link FROM entries WHERE item_hash = %s AND trusted", [item.item_hash])
    host: str | None = urlsplit(item.link).hostname
    return host if typed and urlsplit(typed).hostname == host else None


def is_distinct(db: Db, story: Story, lease: str) -> bool:
    """Whether a story is still this worker's to draft, now that its page may have shown it to be another item."""
    if not story.clip:  # which has no page
        own, named = canonical_url(story.link), canonical_url(story.article.canonical_url or story.link)
        # A careless template names the home page on every story.
        if named != own and same_site(own, named) and named.count("/") + named.count("?") > 2:
            in_turn(db, partial(_take_alias, db, story, named))
    return bool(scalar(db, "SELECT leased_by FROM items WHERE item_hash = %s", [story.item_hash]) == lease)


def _take_alias(db: Db, story: Story, named: str) -> None:
    if (other_hash := holder(db, [link_key(named)])) is None:
        claim_keys(db, {link_key(named): story.item_hash})
        return
    rows = db.execute(_BOTH, [[story.item_hash, other_hash]]).fetchall()
    if len(rows) < 2:
        return
    this, other = sorted(rows, key=lambda row: row.item_hash == other_hash)
    if this.same_as or this.imported or other.unresolved:
        return
    titles = list(filter(None, (story.title, story.article.title)))
    unnamed = not other.titles and other.canonical_url == named  # imported, or submitted with an unreadable page
    if this.drafted or not (unnamed or any(similar(one, two) for one in titles for two in other.titles)):
        if other.canonical_url == named:  # otherwise both merely name a third page, such as their section's
            db.execute(
                "SELECT flag_duplicate(%s, %s, 'its page names that link as canonical')", [this.item_hash, other_hash]
            )
        return
    # A story that its own source held back must not bury this one.
    held = other.status in ("baseline", "filtered") and other.folded_into in (None, this.item_hash)
    gives_way = not (other.drafted or other.imported) and (held or this.requested)
    merged, kept = (other, this) if gives_way else (this, other)
    db.execute("SELECT merge_item(%s, %s, %s)", [merged.item_hash, kept.item_hash, WHY])


_BOTH = """
SELECT item_hash, canonical_url, status, same_as, folded_into, unresolved, imported_at IS NOT NULL AS imported,
       revision_id IS NOT NULL AS drafted,
       EXISTS (SELECT FROM draft_requests q WHERE q.item_hash = i.item_hash) AS requested,
       ARRAY(SELECT DISTINCT title FROM entries e WHERE e.item_hash = i.item_hash AND title <> '') AS titles
FROM items i WHERE item_hash = ANY(%s::text[]) FOR NO KEY UPDATE NOWAIT
"""
