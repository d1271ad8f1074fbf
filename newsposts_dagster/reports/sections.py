"""The sections of the health report, and how each figure is worded. The terminal, the desk and Dagster share them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from newsposts_dagster.core.clock import spell
from newsposts_dagster.core.settings import General

Row = dict[str, Any]


@dataclass(frozen=True)
class Section:
    """The rows of the view `health_NAME`."""

    title: str
    order: str
    keys: tuple[str, ...]  # the columns that name a row
    shown: Mapping[str, str]  # column: heading
    empty: str


def _headed(*columns: str, **headings: str) -> dict[str, str]:
    return {column: headings.get(column, column.replace("_", " ")) for column in columns}


SECTIONS = {
    "stuck": Section(
        "Stuck",
        "since, item_hash, channel",
        ("item_hash", "channel"),
        _headed("item_hash", "title", "channel", "problem", "since", "reason", item_hash="item"),
        "Nothing is stuck.",
    ),
    "items": Section("Stories by status", "status", ("status",), _headed("status", "items", "share"), ""),
    "sources": Section(
        "Sources",
        "error IS NULL, failed_polls DESC, items DESC, source",
        ("source",),
        _headed(
            *("source", "outcome", "last_new_at", "polls", "failed_polls", "items", "approval_rate", "error"),
            outcome="last poll",
            last_new_at="last new",
            polls="polls, 24h",
            failed_polls="failed",
            approval_rate="approved",
        ),
        "No source has been polled.",
    ),
    "reviews": Section(
        "What editors did with drafts",
        "array_position('{all,channel,model,prompt}', per), drafts DESC, name",
        ("per", "name"),
        _headed(
            *("per", "name", "drafts", "approval_rate", "edit_rate", "redraft_rate", "rejection_rate"),
            *("timeout_rate", "lapse_rate"),
            approval_rate="approved",
            edit_rate="edited",
            redraft_rate="redrafted",
            rejection_rate="rejected",
            timeout_rate="timed out",
            lapse_rate="lapsed",
        ),
        "No draft was decided.",
    ),
    "decisions": Section(
        "Time to decision",
        "array_position('{all,editor,door}', per), decisions DESC, name",
        ("per", "name"),
        _headed(
            *("per", "name", "decisions", "median_seconds", "p90_seconds"),
            median_seconds="median",
            p90_seconds="9 in 10 within",
        ),
        "No editor decided anything.",
    ),
    "duplicates": Section(
        "Agreement on duplicates",
        "caller, called",
        ("caller", "called"),
        _headed("caller", "called", "decided", "agreed", "agreement_rate", caller="by", agreement_rate="agreement"),
        "No editor decided a story that was flagged or judged.",
    ),
    "publishing": Section(
        "Publishing",
        "channel",
        ("channel",),
        _headed(
            *("channel", "published", "failed", "expired", "waiting", "retries", "doubted", "success_rate"),
            doubted="lost replies",
            success_rate="success",
        ),
        "No post was approved.",
    ),
    "days": Section(
        "Day by day",
        "day",
        ("day",),
        _headed(
            *("day", "approved", "rejected", "timed_out", "lapsed", "posts", "calls", "cost_usd", "usd_per_post"),
            calls="model calls",
            cost_usd="spend",
            usd_per_post="per post",
        ),
        "",
    ),
    "spend": Section(
        "Model spend",
        "known_usd DESC, model, purpose",
        ("model", "purpose"),
        _headed("model", "purpose", "calls", "prompt_tokens", "completion_tokens", "cost_usd", cost_usd="spend"),
        "No model was called.",
    ),
    "engagement": Section(
        "Engagement",
        "channel",
        ("channel",),
        _headed(
            *("channel", "posts", "measured", "likes", "reposts", "replies", "quotes", "views", "clicks"),
            "interactions_per_post",
            interactions_per_post="per post",
        ),
        "Nothing was published.",
    ),
    "best_posts": Section(
        "Best posts",
        "interactions DESC, item_hash, channel",
        ("item_hash", "channel"),
        _headed("item_hash", "title", "channel", "interactions", item_hash="item"),
        "No post has a like, a repost or a reply yet.",
    ),
}


def percent(rate: float) -> str:
    """Rounding never turns "some" into none or all."""
    return "<1%" if 0 < rate < 0.01 else ">99%" if 0.99 < rate < 1 else f"{rate:.0%}"


def dollars(amount: float) -> str:
    return "<$0.0001" if 0 < amount < 0.0001 else f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def worded(row: Row, column: str, settings: General) -> str:
    """One figure, for a person."""
    value = row[column]
    if value is None:
        if column == "cost_usd":
            return f"at least {dollars(row['known_usd'])}" if row["known_usd"] else "unknown"
        if column == "usd_per_post" and row["posts"]:
            return "unknown"
        return "" if column in ("error", "reason", "channel") else "–"
    if column.endswith(("_rate", "share")):
        return percent(value)
    if "usd" in column:
        return dollars(value)
    if column.endswith("_seconds"):
        return spell(timedelta(seconds=value))
    if isinstance(value, date):
        return settings.local(value) if isinstance(value, datetime) else value.strftime("%a %d %b")
    if column in ("status", "called"):
        return str(value).replace("_", " ")
    return value[:8] if column == "item_hash" else value if isinstance(value, str) else f"{value:,}"
