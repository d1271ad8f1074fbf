"""The rows of the `health_*` views. A column annotated with a heading is shown in tables; exports have them all."""

from datetime import date, datetime
from typing import Annotated, NamedTuple


class StuckRow(NamedTuple):
    item_hash: Annotated[str, "item"]
    title: Annotated[str, "title"]
    channel: Annotated[str | None, "channel"]
    problem: Annotated[str, "problem"]
    since: Annotated[datetime, "since"]
    reason: Annotated[str | None, "reason"]


class StatusFigures(NamedTuple):
    status: Annotated[str, "status"]
    items: Annotated[int, "items"]
    share: Annotated[float | None, "share"]


class SourceFigures(NamedTuple):
    source: Annotated[str, "source"]
    outcome: Annotated[str | None, "last poll"]
    error: Annotated[str | None, "error"]
    polled_at: datetime | None
    last_new_at: Annotated[datetime | None, "last new"]
    polls: Annotated[int, "polls, 24h"]
    failed_polls: Annotated[int, "failed"]
    items: Annotated[int, "items"]
    approved: int
    rejected: int
    approval_rate: Annotated[float | None, "approved"]


class ReviewFigures(NamedTuple):
    per: Annotated[str, "per"]
    name: Annotated[str, "name"]
    drafts: Annotated[int, "drafts"]
    unchanged: int
    edited: int
    redrafted: int
    rejected: int
    timed_out: int
    lapsed: int
    approval_rate: Annotated[float, "approved"]
    edit_rate: Annotated[float, "edited"]
    redraft_rate: Annotated[float, "redrafted"]
    rejection_rate: Annotated[float, "rejected"]
    timeout_rate: Annotated[float, "timed out"]
    lapse_rate: Annotated[float, "lapsed"]


class WeekFigures(NamedTuple):
    week: Annotated[date, "week of"]
    channel: Annotated[str, "channel"]
    drafts: Annotated[int, "drafts"]
    unedited: int
    findings: Annotated[int, "findings"]
    acted_on: int
    unedited_rate: Annotated[float, "approved unedited"]
    acted_on_rate: Annotated[float | None, "findings acted on"]


class DecisionFigures(NamedTuple):
    per: Annotated[str, "per"]
    name: Annotated[str, "name"]
    decisions: Annotated[int, "decisions"]
    median_seconds: Annotated[int | None, "median"]
    p90_seconds: Annotated[int | None, "9 in 10 within"]


class DuplicateFigures(NamedTuple):
    caller: Annotated[str, "by"]
    called: Annotated[str, "called"]
    decided: Annotated[int, "decided"]
    agreed: Annotated[int, "agreed"]
    agreement_rate: Annotated[float, "agreement"]


class PublishingFigures(NamedTuple):
    channel: Annotated[str, "channel"]
    published: Annotated[int, "published"]
    failed: Annotated[int, "failed"]
    expired: Annotated[int, "expired"]
    waiting: Annotated[int, "waiting"]
    retried: int
    retries: Annotated[int, "retries"]
    doubted: Annotated[int, "lost replies"]
    success_rate: Annotated[float | None, "success"]


class DayFigures(NamedTuple):
    day: Annotated[date | None, "day"]  # None for the whole period
    approved: Annotated[int, "approved"]
    rejected: Annotated[int, "rejected"]
    timed_out: Annotated[int, "timed out"]
    lapsed: Annotated[int, "lapsed"]
    posts: Annotated[int, "posts"]
    calls: Annotated[int, "model calls"]
    unpriced_calls: int
    known_usd: float
    cost_usd: Annotated[float | None, "spend"]
    usd_per_post: Annotated[float | None, "per post"]


class SpendFigures(NamedTuple):
    model: Annotated[str, "model"]
    purpose: Annotated[str, "purpose"]
    calls: Annotated[int, "calls"]
    unpriced_calls: int
    prompt_tokens: Annotated[int | None, "prompt tokens"]
    completion_tokens: Annotated[int | None, "completion tokens"]
    known_usd: float
    cost_usd: Annotated[float | None, "spend"]


class EngagementFigures(NamedTuple):
    channel: Annotated[str, "channel"]
    posts: Annotated[int, "posts"]
    measured: Annotated[int, "measured"]
    likes: Annotated[int | None, "likes"]
    reposts: Annotated[int | None, "reposts"]
    replies: Annotated[int | None, "replies"]
    quotes: Annotated[int | None, "quotes"]
    views: Annotated[int | None, "views"]
    clicks: Annotated[int | None, "clicks"]
    interactions_per_post: Annotated[float | None, "per post"]


class BestPostRow(NamedTuple):
    item_hash: Annotated[str, "item"]
    title: Annotated[str, "title"]
    channel: Annotated[str, "channel"]
    interactions: Annotated[int, "interactions"]
    url: str | None
