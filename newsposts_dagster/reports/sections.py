"""The sections of the health report, and how each figure is worded. The terminal, the desk and Dagster share them."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple, get_args, get_type_hints

from newsposts_dagster.core.clock import spell
from newsposts_dagster.core.general_settings import General
from newsposts_dagster.reports import health_views as views

Row = dict[str, Any]  # a row by column name, for tables, charts and exports


@dataclass(frozen=True)
class Section:
    """The rows of the view `health_NAME`."""

    title: str
    row: type[NamedTuple]
    order: str
    keys: tuple[str, ...]  # the columns that name a row
    empty: str

    @cached_property
    def shown(self) -> dict[str, str]:
        """The heading of each column that a table shows. An error is long, so it goes last."""
        hints = get_type_hints(self.row, include_extras=True)
        columns = sorted(hints, key=lambda column: column == "error")
        return {column: heading for column in columns for heading in getattr(hints[column], "__metadata__", ())}

    @property
    def select(self) -> str:
        """The columns, with `numeric` read as a float."""
        hints = get_type_hints(self.row).items()
        return ", ".join(f"{name}::float8" if float in (hint, *get_args(hint)) else name for name, hint in hints)


SECTIONS = {
    "stuck": Section(
        "Stuck", views.StuckRow, "since, item_hash, channel", ("item_hash", "channel"), "Nothing is stuck."
    ),
    "items": Section("Stories by status", views.StatusFigures, "status", ("status",), ""),
    "sources": Section(
        "Sources",
        views.SourceFigures,
        "error IS NULL, failed_polls DESC, items DESC, source",
        ("source",),
        "No source has been polled.",
    ),
    "reviews": Section(
        "What editors did with drafts",
        views.ReviewFigures,
        "array_position('{all,channel,model,prompt}', per), drafts DESC, name",
        ("per", "name"),
        "No draft was decided.",
    ),
    "weeks": Section(
        "Week by week", views.WeekFigures, "week DESC, channel", ("week", "channel"), "No editor answered a draft."
    ),
    "decisions": Section(
        "Time to decision",
        views.DecisionFigures,
        "array_position('{all,editor,door}', per), decisions DESC, name",
        ("per", "name"),
        "No editor decided anything.",
    ),
    "duplicates": Section(
        "Agreement on duplicates",
        views.DuplicateFigures,
        "caller, called",
        ("caller", "called"),
        "No editor decided a story that was flagged or judged.",
    ),
    "publishing": Section("Publishing", views.PublishingFigures, "channel", ("channel",), "No post was approved."),
    "days": Section("Day by day", views.DayFigures, "day", ("day",), ""),
    "spend": Section(
        "Model spend",
        views.SpendFigures,
        "known_usd DESC, model, purpose",
        ("model", "purpose"),
        "No model was called.",
    ),
    "engagement": Section("Engagement", views.EngagementFigures, "channel", ("channel",), "Nothing was published."),
    "best_posts": Section(
        "Best posts",
        views.BestPostRow,
        "interactions DESC, item_hash, channel",
        ("item_hash", "channel"),
        "No post has a like, a repost or a reply yet.",
    ),
}


def percent(rate: float) -> str:
    """Rounding never turns "some" into none or all."""
    return "<1%" if 0 < rate < 0.01 else ">99%" if 0.99 < rate < 1 else f"{rate:.0%}"


def dollars(amount: float) -> str:
    return "<$0.0001" if 0 < amount < 0.0001 else f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def worded(row: Row, column: str, settings: General) -> str:
    """One figure, formatted for a person."""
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
