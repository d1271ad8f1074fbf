"""`status`, `items`, `why` and `sources`."""

from collections import Counter
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, get_args

import typer

from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.secrets import redact
from newsposts_dagster.doors.cli.listing import (
    from_each,
    labelled,
    newest_of_each,
    print_json_rows,
    print_rows,
    rows_of_each,
    say_heading,
)
from newsposts_dagster.doors.cli.output import print_json, print_table, say
from newsposts_dagster.doors.cli.session import ROWS_SHOWN, AsJson, Limit, has_item, opened

if TYPE_CHECKING:
    from newsposts_dagster.core.database import Db
    from newsposts_dagster.reports.status import Status
    from newsposts_dagster.runtime.home import Home

app = typer.Typer()

_STORED = ("outcome", "error", "polled_at", "last_new_at", "retry_after")


class _Standing(NamedTuple):
    status: "Status"
    shared_accounts: list[list[str]]
    notices: list[str]


@app.command()
def status(as_json: AsJson = False) -> None:
    """Show what is waiting, stuck or broken."""
    found = from_each(_standing)
    if not as_json:
        for home, standing in found:
            say_heading(home, first=home is found[0][0])
            _show(*standing)
        return
    each = [labelled(home, _as_json([(home, standing)])) for home, standing in found]
    print_json(_as_json(found) | ({"newsrooms": each} if found[0][0].has_newsrooms else {}))


def _standing(home: "Home", db: "Db") -> _Standing:
    from newsposts_dagster.core.clock import now
    from newsposts_dagster.reports.status import status as read_status
    from newsposts_dagster.runtime.health.monitor import current_problems
    from newsposts_dagster.store.accounts import shared_accounts
    from newsposts_dagster.store.alerts import NEWS_FOR, notices_since

    found = read_status(db, current_problems(db, home))
    return _Standing(found, shared_accounts(db, home.config.channels), notices_since(db, now() - NEWS_FOR))


def _as_json(found: list[tuple["Home", _Standing]]) -> dict[str, Any]:
    """These newsrooms together."""
    statuses = [each.status for _, each in found]
    return {
        "last_poll": max((each.last_poll for each in statuses if each.last_poll), default=None),
        "items": sum((Counter(each.items) for each in statuses), Counter[str]()),
        "posts": sum((Counter(each.posts) for each in statuses), Counter[str]()),
        "problems": [labelled(home, problem.as_json()) for home, each in found for problem in each.status.listed],
        "notices": [notice for _, each in found for notice in each.notices],
        "shared_accounts": [names for _, each in found for names in each.shared_accounts],
    }


def _show(found: "Status", shared: list[list[str]], notices: list[str]) -> None:
    from newsposts_dagster.core.clock import now, spell

    say(
        f"Last poll: {spell(now() - found.last_poll)} ago" if found.last_poll else "Last poll: never; run newsposts run"
    )
    for label, numbers in (("Stories", found.items), ("Posts", found.posts)):
        say(f"{label}: {', '.join(f'{number} {state}' for state, number in numbers.items()) or 'none waiting'}")
    for names in shared:
        say(f"Channels {' and '.join(names)} share one account, and so its pacing and its pause.")
    for problem in found.problems or ["Nothing is stuck or broken."]:
        say(f"\n{problem}")
    if notices:
        say("\nIn the last day:")
    for notice in notices:
        say(f"  {notice}")


@app.command()
def items(
    as_json: AsJson = False,
    limit: Limit = None,
    status: Annotated[str | None, typer.Option(help="Only items with this status.")] = None,
) -> None:
    """List every story seen, with its status and the reason for it."""
    from newsposts_dagster.core.settings import suggest
    from newsposts_dagster.reports.status import list_items
    from newsposts_dagster.store.item_reasons import ItemStatus

    if status is not None and status not in (known := get_args(ItemStatus)):
        raise BadUsage(f'there is no status "{status}"; {suggest(status, known)}')
    most = limit or (None if as_json else ROWS_SHOWN)
    rows = newest_of_each(lambda _, db: list_items(db, most, status), lambda row: row.first_seen_at, most)
    if as_json:
        print_json_rows((home, row._asdict()) for home, row in rows)
        return
    cells = ((home, (row.item_hash[:8], row.status, row.title, row.source, row.reason)) for home, row in rows)
    print_rows(["item", "status", "title", "source", "reason"], cells, "No items.")
    if not limit and len(rows) == ROWS_SHOWN:
        say(f"These are the newest {ROWS_SHOWN}; use --limit for more.")


@app.command()
def why(item: Annotated[str, typer.Argument(metavar="ITEM_OR_URL")], as_json: AsJson = False) -> None:
    """Show one story's whole trail, from its source to its posts."""
    from newsposts_dagster.reports.trail import explain_score, find_item, trail
    from newsposts_dagster.store.clips import load_clip

    with opened(has_item(item)) as (home, db):
        found = find_item(db, item)
        steps, score = trail(db, found.item_hash), explain_score(db, found.item_hash)
        clip = load_clip(db, found.item_hash)
    if as_json:
        about = {field: getattr(found, field) for field in ("item_hash", "title", "link", "status", "reason")}
        print_json(labelled(home, about | {"score": score, "trail": [step._asdict() for step in steps]}))
        return
    say(f"{found.title}\n{clip.media.summary if clip else found.link}\n{found.item_hash}\n")
    say(f"{found.status}{f': {found.reason}' if found.reason else ''}\n{score}\n")
    print_table(["when", "what", ""], ((home.config.local(step.at), step.step, step.detail) for step in steps), "")


def _source_rows(home: "Home", db: "Db") -> list[dict[str, Any]]:
    from newsposts_dagster.ingest import health
    from newsposts_dagster.ingest.source_state import known_sources

    config = home.config
    known, troubles = known_sources(db, config), health.troubles(db, config)
    recent = health.recent_outcomes(db, timedelta(days=1))
    return [
        {
            "name": source.label,
            "url": redact(source.address),
            **{key: getattr(row, key, None) for key in _STORED},
            "failures": row.failures if row else 0,
            "moved_to": row and row.cursor.get("url"),
            "alert": health.describe(troubles[source.label], config) if row and source.label in troubles else None,
            "last_day": recent.get(source.label, {}),
        }
        for source in config.sources
        for row in [known.get(source.label)]
    ]


@app.command()
def sources(as_json: AsJson = False) -> None:
    """Show each source's health."""
    from newsposts_dagster.core.clock import now, spell

    found = rows_of_each(_source_rows)
    if as_json:
        print_json_rows(found)
        return

    def ago(time: datetime | None) -> str:
        return f"{spell(now() - time)} ago" if time else "never"

    def cells(home: "Home", each: dict[str, Any]) -> tuple[str, ...]:
        until = each["retry_after"]
        notes = (
            each["alert"] or each["error"],
            until and until > now() and f"not asked before {home.config.local(until)}",
            each["moved_to"] and f"read from {each['moved_to']}",
        )
        day = ", ".join(f"{polls} {outcome}" for outcome, polls in each["last_day"].items())
        times = ago(each["polled_at"]), ago(each["last_new_at"])
        return each["name"], each["outcome"], *times, day, "; ".join(filter(None, notes))

    headers = ["source", "outcome", "polled", "last new", "last 24h", "notes"]
    rows = ((home, cells(home, each)) for home, each in found)
    print_rows(headers, rows, "No sources; add one under `sources` in newsposts.yaml.")
