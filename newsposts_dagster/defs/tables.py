"""The table behind each asset."""

from newsposts_dagster.defs.reporting import Table

_ITEM = {
    "item_hash": "text: SHA-256 of the canonical URL; any unique prefix works in `newsposts why`",
    "title": "text: The headline, as plain text",
}
_LINK = {"link": "text: The publisher's own link"}
_FATE = {"status": "item_status: Where the story stands", "reason": "text: Why it stands there"}

ENTRIES = Table(
    "entries",
    "entries WHERE partition_key = %(partition)s",
    "id DESC",
    {
        "source": "text: The source that showed it",
        "title": _ITEM["title"],
        **_LINK,
        "published_at": "timestamptz: As the source gave it",
        "baseline": "boolean: It was there before the source's first poll",
    },
)
ITEMS = Table(
    "items",
    "items WHERE partition_key = %(partition)s",
    "status IN ('baseline', 'stale'), first_seen_at DESC",
    {**_ITEM, **_LINK, "source": "text: The source that brought it", **_FATE},
)
FLAGS = Table(
    "items",
    "items WHERE partition_key = %(partition)s AND duplicate_of IS NOT NULL",
    "first_seen_at DESC",
    {
        **_ITEM,
        **_LINK,
        "duplicate_of": "text: The earlier item",
        "duplicate_reason": "text: What they have in common",
        "event": "text: The first item about the same event",
        "folded_into": "text: The item whose card lists this one, if it was not drafted",
    },
)
DRAFTS = Table(
    "drafts",
    "items JOIN drafts USING (revision_id, item_hash) WHERE partition_key = %(partition)s",
    "revision_id DESC, channel",
    {
        "item_hash": _ITEM["item_hash"],
        "channel": "text: The channel's name in the config",
        "text": "text: The whole post",
        **_LINK,
        "drafter": "text: `headline`, or the model that answered",
        "findings": "integer: Grounding findings",
        "revision_cost_usd": "numeric: The model's cost for all channels together; null if unknown",
    },
)
REVIEWS = Table(
    "reviews",
    "items JOIN reviews USING (item_hash) WHERE partition_key = %(partition)s",
    "reviews.revision_id DESC",
    {
        **_ITEM,
        **_LINK,
        "card": "card_state: Whether Slack has its card",
        "deadline": "timestamptz: When silence becomes a no",
        **_FATE,
    },
)
DECISIONS = Table(
    "decisions",
    "decisions LEFT JOIN items USING (item_hash)",
    "id DESC",
    {
        **_ITEM,
        **_LINK,
        "verdict": "verdict: What was decided",
        "editor": "text: By whom; null for a timeout or a lapse",
        "door": "text: Where",
        "decided_at": "timestamptz: When",
    },
)
POSTS = Table(
    "publish_log",
    "publish_log WHERE channel = %(channel)s",
    "changed_at DESC",
    {
        "item_hash": _ITEM["item_hash"],
        "state": "post_state: Its state in the ledger",
        "final_text": "text: The approved text",
        "due_at": "timestamptz: When it is, or was, due",
        "url": "text: The live post",
        "error": "text: Why it has not gone out",
    },
)
