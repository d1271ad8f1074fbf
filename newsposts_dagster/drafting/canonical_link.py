"""Before drafting, merges a story with the item that its link leads to, or that its page names as canonical."""

from functools import partial
from typing import NamedTuple

from newsposts_dagster.content.web.page import UNREAD
from newsposts_dagster.core.database import Db
from newsposts_dagster.drafting.story import Story
from newsposts_dagster.rules.identity import link_key, same_site, similar
from newsposts_dagster.rules.links import canonical_url
from newsposts_dagster.rules.page_match import is_front_page
from newsposts_dagster.store import items
from newsposts_dagster.store.item_intake import take_link
from newsposts_dagster.store.item_keys import claim_keys, holder, with_keys_locked

_SAME_PAGE = "its link leads to the same page"


class _Claimant(NamedTuple):
    """One of two items that may be the same story."""

    item_hash: str
    canonical_url: str
    status: str
    same_as: str | None
    folded_into: str | None
    unresolved: bool
    imported: bool
    drafted: bool
    requested: bool
    titles: list[str]


def is_distinct(db: Db, story: Story, lease: str) -> bool:
    """Whether a story is still this worker's to draft, now that its page may have shown it to be another item."""
    page = UNREAD if story.is_follow_up else story.page  # a clip's is empty too
    aliases = [canonical_url(page.link)] if page.link else []
    if page.canonical_url:
        own, named = canonical_url(story.link), canonical_url(page.canonical_url)
        # A careless template names the home page on every story.
        aliases += [named] if named != own and same_site(own, named) and not is_front_page(named) else []
    for alias in aliases:
        with_keys_locked(db, partial(_take_alias, db, story, alias))
    if page.link:
        take_link(db, story.item_hash, lease, page.link)
    elif page.landed and not page.is_story:
        other_hash = holder(db, [link_key(canonical_url(page.landed))])
        if other_hash and other_hash != story.item_hash:
            items.flag_duplicate(db, story.item_hash, other_hash, _SAME_PAGE)
    return items.load_item(db, story.item_hash).leased_by == lease


def _take_alias(db: Db, story: Story, named: str) -> None:
    if (other_hash := holder(db, [link_key(named)])) is None:
        claim_keys(db, {link_key(named): story.item_hash})
        return
    rows = db.all(_Claimant, _BOTH, [[story.item_hash, other_hash]])
    if len(rows) < 2:
        return
    this, other = sorted(rows, key=lambda row: row.item_hash == other_hash)
    if this.same_as or this.imported or other.unresolved:
        return
    titles = list(filter(None, (story.title, story.page.title, story.page.heading, story.page.stand_in)))
    unnamed = not other.titles and other.canonical_url == named  # imported, or submitted with an unreadable page
    if this.drafted or not (unnamed or any(similar(one, two) for one in titles for two in other.titles)):
        if story.page.link and canonical_url(story.page.link) == named:
            items.flag_duplicate(db, this.item_hash, other_hash, _SAME_PAGE)
        elif other.canonical_url == named:  # otherwise both merely name a third page, such as their section's
            items.flag_duplicate(db, this.item_hash, other_hash, "its page names that link as canonical")
        return
    # A story that its own source held back must not bury this one.
    held = other.status in ("baseline", "filtered") and other.folded_into in (None, this.item_hash)
    gives_way = not (other.drafted or other.imported) and (held or this.requested)
    merged, kept = (other, this) if gives_way else (this, other)
    items.merge(db, merged.item_hash, kept.item_hash)


_BOTH = f"""
SELECT item_hash, canonical_url, status, same_as, folded_into, unresolved, imported_at IS NOT NULL AS imported,
       revision_id IS NOT NULL AS drafted,
       {items.EVER_REQUESTED} AS requested,
       ARRAY(SELECT DISTINCT title FROM entries e WHERE e.item_hash = items.item_hash AND title <> '') AS titles
FROM items WHERE item_hash = ANY(%s::text[]) FOR NO KEY UPDATE NOWAIT
"""
