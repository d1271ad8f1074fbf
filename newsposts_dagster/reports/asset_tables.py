"""The rows that each Dagster asset stands for, and a description of their columns."""

from collections.abc import Mapping
from dataclasses import dataclass

from newsposts_dagster.core.database import Db


@dataclass(frozen=True)
class AssetTable:
    name: str
    rows: str  # SQL from FROM on. `%(key)s` is the asset's partition, or its channel
    order: str
    columns: Mapping[str, str]  # name: "type: description"

    def count(self, db: Db, key: str | None) -> int:
        return db.one(int, f"SELECT count(*) FROM {self.rows}", {"key": key})

    def preview(self, db: Db, key: str | None, limit: int) -> list[tuple[object, ...]]:
        query = f"SELECT {', '.join(self.columns)} FROM {self.rows} ORDER BY {self.order} LIMIT {limit}"
        return db.all(tuple[object, ...], query, {"key": key})


_ITEM = {
    "item_hash": "text: SHA-256 of the canonical URL; any unique prefix works in `newsposts why`",
    "title": "text: The headline, as plain text",
}
_LINK = {"link": "text: The publisher's own link"}
_STORY = {**_ITEM, **_LINK}
_STATUS = {"status": "item_status: Where the story stands", "reason": "text: Why it stands there"}

ENTRIES = AssetTable(
    "entries",
    "entries WHERE partition_key = %(key)s",
    "id DESC",
    {
        "source": "text: The source that showed it",
        "title": _ITEM["title"],
        **_LINK,
        "published_at": "timestamptz: As the source gave it",
        "baseline": "boolean: It was there before the source's first poll",
    },
)
ITEMS = AssetTable(
    "items",
    "items WHERE partition_key = %(key)s",
    "status IN ('baseline', 'stale'), first_seen_at DESC",
    {**_STORY, "source": "text: The source that brought it", **_STATUS},
)
FLAGS = AssetTable(
    "items",
    "items WHERE partition_key = %(key)s AND duplicate_of IS NOT NULL",
    "first_seen_at DESC",
    {
        **_STORY,
        "duplicate_of": "text: The earlier item",
        "duplicate_reason": "text: What they have in common",
        "event": "text: The first item about the same event",
        "folded_into": "text: The item whose card lists this one, if it was not drafted",
    },
)
DRAFTS = AssetTable(
    "drafts",
    "items JOIN drafts USING (revision_id, item_hash) WHERE partition_key = %(key)s",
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
REVIEWS = AssetTable(
    "reviews",
    "items JOIN reviews USING (item_hash) WHERE partition_key = %(key)s",
    "reviews.revision_id DESC",
    {
        **_STORY,
        "card": "card_state: Whether Slack has its card",
        "deadline": "timestamptz: When it times out",
        **_STATUS,
    },
)
DECISIONS = AssetTable(
    "decisions",
    "decisions LEFT JOIN items USING (item_hash)",
    "id DESC",
    {
        **_STORY,
        "verdict": "verdict: What was decided",
        "editor": "text: By whom; null for a timeout or a lapse",
        "door": "text: Where",
        "decided_at": "timestamptz: When",
    },
)
POSTS = AssetTable(
    "publish_log",
    "publish_log WHERE channel = %(key)s",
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
_ENGAGEMENT = ("likes", "reposts", "replies", "quotes", "views", "clicks")
_POST = {
    "item_hash": _ITEM["item_hash"],
    "channel": "text: The channel's name in the config",
    "url": "text: The live post",
}
METRICS = AssetTable(
    "post_metrics",
    "post_metrics LEFT JOIN publish_log ON id = post_id",
    "collected_at DESC",
    {
        **_POST,
        "collected_at": "timestamptz: When it was read",
        **dict.fromkeys(_ENGAGEMENT, "bigint: The total so far; null where the platform does not say"),
    },
)
AUDITED = AssetTable(
    "post_reads",
    "post_reads LEFT JOIN publish_log ON id = post_id WHERE purpose = 'audit'",
    "tried_at DESC",
    {
        **_POST,
        "state": "post_state: Its state in the ledger",
        "result": "text: `as approved`, `changed`, `gone`, or why it could not be read",
        "tried_at": "timestamptz: When it was last audited",
    },
)
WATCHED = AssetTable(
    "watched_articles",
    """watched_articles w JOIN items USING (item_hash), LATERAL (
           SELECT string_agg(DISTINCT kind, ', ') AS changes FROM article_changes c
           WHERE c.item_hash = w.item_hash AND NOT undone) AS seen
       WHERE checked_at > now() - interval '2 days'""",
    "checked_at DESC",
    {
        **_STORY,
        "checked_at": "timestamptz: When its page was last requested",
        "changes": "text: What has changed since it was drafted: `headline`, `note` or `gone`",
    },
)
SUMMARIES = AssetTable(
    "trend_summaries",
    "trend_summaries, LATERAL (SELECT inputs -> 0 ->> 'link' AS link) lead WHERE day = %(key)s::date AND place > 0",
    "place",
    {
        "place": "integer: 1 is the top story",
        "title": "text: The model's, or else the lead item's",
        "link": "text: The lead item",
        "summary": "text: The model's, or else the lead item's",
        "category": "text: Null unless the model summarised it",
        "key_points": "jsonb: Each with its text and the items that it cites",
        "confidence": "real: The model's own estimate, from 0 to 1",
        "summariser": "text: `headline`, or the model that answered",
        "needs_review": "boolean: The reply could not be used, or says what its items do not",
    },
)
DELIVERIES = AssetTable(
    "digest_deliveries",
    "digest_deliveries WHERE day = %(key)s::date",
    "route, recipient",
    {
        "route": "text: `email` or `slack`",
        "recipient": "text: An address, or a channel",
        "state": "text: `sent`, `unsent`, `refused` or `uncertain`",
        "tried_at": "timestamptz: When the request left",
        "error": "text: Why it is not `sent`",
    },
)
DAYS = AssetTable(
    "health_days",
    "health_days WHERE day IS NOT NULL",
    "day DESC",
    {
        "day": "date: One of the last 14",
        "approved": "bigint: Stories that an editor approved",
        "rejected": "bigint: Stories that an editor rejected",
        "timed_out": "bigint: Stories that nobody decided, and that were not posted",
        "lapsed": "bigint: Stories that nobody decided, and that were released with a label",
        "posts": "bigint: Posts published",
        "calls": "bigint: Model calls",
        "cost_usd": "numeric: Their cost; null if that of any is unknown",
        "usd_per_post": "numeric: That cost over the posts",
    },
)
