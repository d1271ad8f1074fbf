"""`status`, `items` and `why`."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, get_args

import typer

from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.doors.cli.listing import (
    from_each,
    labelled,
    newest_of_each,
    print_json_rows,
    print_rows,
    say_heading,
)
from newsposts_dagster.doors.cli.output import print_json, print_table, say
from newsposts_dagster.doors.cli.session import ROWS_SHOWN, AsJson, Limit, has_item, opened

if TYPE_CHECKING:
    from newsposts_dagster.core.database import Db
    from newsposts_dagster.reports.status import Status
    from newsposts_dagster.runtime.home import Home

app = typer.Typer()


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
