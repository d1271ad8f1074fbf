"""The rows that each Dagster asset stands for, and a description of their columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from psycopg import sql

from newsposts_dagster.core.database import Db, quoted_schema
from newsposts_dagster.core.newsrooms import MAIN


@dataclass(frozen=True)
class AssetTable:
    name: str
    rows: str  # SQL from FROM on. `%(key)s` is the asset's partition, or its channel
    order: str  # what needs attention comes first
    columns: Mapping[str, str]  # name: "type: description"
    computed: Mapping[str, str] = field(default_factory=dict)  # SQL for the columns that `rows` lacks

    @property
    def _query(self) -> str:
        columns = (f"{self.computed[name]} AS {name}" if name in self.computed else name for name in self.columns)
        return f"SELECT {', '.join(columns)} FROM {self.rows} ORDER BY {self.order}"

    def count(self, db: Db, key: str | None) -> int:
        return db.one(int, f"SELECT count(*) FROM {self.rows}", {"key": key})

    def preview(self, db: Db, key: str | None, limit: int) -> list[tuple[object, ...]]:
        return db.all(tuple[object, ...], f"{self._query} LIMIT {limit}", {"key": key})

    def whole_query(self, newsroom: str, key: str | None) -> str:
        """For a person to run."""
        path = "" if newsroom == MAIN else f"SET search_path = {quoted_schema(newsroom)}; "
        return path + " ".join(self._query.split()) % {"key": sql.quote(key)}


def titles(db: Db, item_hashes: Collection[str]) -> dict[str, str]:
    query = "SELECT item_hash, title FROM items WHERE item_hash = ANY(%s::text[])"
    return dict(db.all(tuple[str, str], query, [list(item_hashes)])) if item_hashes else {}


def _title_of(column: str) -> str:
    return f"(SELECT title FROM items named WHERE named.item_hash = {column})"


_ITEM = {
    "item_hash": "text: SHA-256 of the canonical URL; any unique prefix works in `newsposts why`",
    "title": "text: The headline, as plain text",
}
_LINK = {"link": "text: The publisher's own link"}
_STORY = {**_ITEM, **_LINK}
_STATUS = {"status": "item_status: Where the story stands", "reason": "text: Why it stands there"}
_POSTED_TITLE = {"title": _title_of("publish_log.item_hash")}
# A story that came at 20:57 and was drafted at 21:05 is in both hours, and in the current one while it is undecided.
_DRAFTED_IN_HOUR = """item_hash IN (
    SELECT item_hash FROM items WHERE partition_key = %(key)s AND revision_id IS NOT NULL
    UNION SELECT item_hash FROM revisions JOIN run_logs USING (run_id) WHERE partition_key = %(key)s
    UNION SELECT item_hash FROM reviews WHERE closed_at IS NULL AND %(key)s = to_char(now(), 'YYYY-MM-DD-HH24:00'))"""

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
    "status <> 'failed', status IN ('baseline', 'stale'), first_seen_at DESC",
    {**_STORY, "source": "text: The source that brought it", **_STATUS},
)
FLAGS = AssetTable(
    "items",
    "items WHERE partition_key = %(key)s AND duplicate_of IS NOT NULL",
    "first_seen_at DESC",
    {
        **_STORY,
        "duplicate_of": "text: The earlier item",
        "earlier_title": "text: Its headline",
        "duplicate_reason": "text: What they have in common",
        "event": "text: The first item about the same event",
        "folded_into": "text: The item whose card lists this one, if it was not drafted",
    },
    {"earlier_title": _title_of("items.duplicate_of")},
)
DRAFTS = AssetTable(
    "drafts",
    f"items JOIN drafts USING (revision_id, item_hash) WHERE {_DRAFTED_IN_HOUR}",
    "findings > 0 DESC NULLS LAST, revision_id DESC, channel",
    {
        **_ITEM,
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
    f"items JOIN reviews USING (item_hash) WHERE {_DRAFTED_IN_HOUR}",
    "closed_at IS NOT NULL, asked_at IS NOT NULL, reviews.revision_id DESC",
    {
        **_STORY,
        "asked": "text: Where the editors were asked, or why they have not been",
        "deadline": "timestamptz: When it times out",
        **_STATUS,
    },
    {
        "asked": """CASE WHEN card = 'sent' THEN 'in Slack' WHEN asked_at IS NOT NULL THEN 'at the desk or by email'
                         WHEN closed_at IS NOT NULL THEN 'no' ELSE concat_ws(': ', 'not yet', card_error) END"""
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
    "NOT unfinished(state), state = 'scheduled', changed_at DESC",
    {
        **_ITEM,
        "state": "post_state: Its state in the ledger",
        "final_text": "text: The approved text",
        "due_at": "timestamptz: When it is, or was, due",
        "url": "text: The live post",
        "error": "text: Why it has not gone out",
    },
    {**_POSTED_TITLE, "error": "(SELECT error FROM posts WHERE posts.id = publish_log.id)"},
)
_ENGAGEMENT = ("likes", "reposts", "replies", "quotes", "views", "clicks")
_POST = {
    **_ITEM,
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
    _POSTED_TITLE,
)
AUDITED = AssetTable(
    "post_reads",
    "post_reads LEFT JOIN publish_log ON id = post_id WHERE purpose = 'audit'",
    "result = 'as approved', tried_at DESC",
    {
        **_POST,
        "state": "post_state: Its state in the ledger",
        "result": "text: `as approved`, `changed`, `gone`, or why it could not be read",
        "tried_at": "timestamptz: When it was last audited",
    },
    _POSTED_TITLE,
)
WATCHED = AssetTable(
    "watched_articles",
    """watched_articles w JOIN items USING (item_hash), LATERAL (
           SELECT string_agg(DISTINCT kind, ', ') AS changes FROM article_changes c
           WHERE c.item_hash = w.item_hash AND NOT undone) AS seen
       WHERE checked_at > now() - interval '2 days'""",
    "changes IS NULL, checked_at DESC",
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
    "state = 'sent', route, recipient",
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
