"""`preview`: try the current prompt, on one model or several, beside what is stored."""

from collections.abc import Iterable, Mapping
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Any

import typer

from newsposts_dagster.core.clock import parse_duration
from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.core.text import count
from newsposts_dagster.doors.cli.output import print_json, print_table, say
from newsposts_dagster.doors.cli.session import AsJson, opened

if TYPE_CHECKING:
    from newsposts_dagster.content.draft import Draft
    from newsposts_dagster.drafting.preview import Comparison

app = typer.Typer()

Row = dict[str, Any]


@app.command()
def preview(
    url: Annotated[str | None, typer.Argument(metavar="[URL]")] = None,
    since: Annotated[str | None, typer.Option(metavar="24h", help="The stories first seen in this time.")] = None,
    model: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A model to try. Repeat to compare.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="With --since, how many of the newest stories.")] = 25,
    as_json: AsJson = False,
) -> None:
    """Draft with the current prompt, beside the stored drafts. Sends nothing, and stores only the spend."""
    if (url is None) == (since is None):
        raise BadUsage("give either URL or --since")
    try:
        period = parse_duration("0s" if since is None else since)
    except ValueError as error:
        raise BadUsage(f"--since: {error}") from None

    from newsposts_dagster.drafting.preview import add_trials, of_link, of_recent, variants

    with opened() as (home, db):
        tried = variants(home.config, model or [])
        found = of_recent(db, home.config, period, limit + 1) if url is None else [of_link(db, home.config, url)]
        for name, settings in tried.items():
            add_trials(db, settings, name, found[:limit])
    rows = [_row(each) for each in found[:limit]]
    if as_json:
        print_json(rows)
    else:
        for row in rows:
            _show(row)
        totals = [_totals(name, [row["previews"][name] for row in rows]) for name in tried if rows]
        headers = ["model", "drafts", "from headline", "with findings", "calls", "cost"]
        print_table(headers, totals, f"No story was drafted or is waiting from the last {since}.")
        if len(found) > limit:
            say(f"These are the newest {limit}; raise --limit for more.")
    if errors := [trial["error"] for row in rows for trial in row["previews"].values() if trial["error"]]:
        raise Refused(f"{count(len(errors), 'preview')} failed: {errors[0]}")


def _drafts(drafts: Mapping[str, "Draft"]) -> Row:
    return {
        name: draft.model_dump(include={"text", "drafter", "passages"})
        | {"findings": [finding.message for finding in draft.findings]}
        | {"notes": [*draft.not_checked_remarks, *draft.notes]}
        for name, draft in drafts.items()
    }


def _sum(costs: Iterable[float | None]) -> float | None:
    """Unknown if any part is."""
    parts = list(costs)
    return None if None in parts else sum(filter(None, parts))


def _row(found: "Comparison") -> Row:
    stored, current = found.stored, found.current
    return {
        "item_hash": found.story.item_hash,
        "title": found.story.title,
        "link": found.story.link,
        "outcome": found.outcome,
        "stored": stored and {"prompt_version": stored.prompt_version, "drafts": _drafts(stored.drafts)},
        "edited": {name: draft.text for name, draft in current.drafts.items() if draft.edited} if current else {},
        "previews": {
            name: {
                "prompt_version": trial.drafted.prompt_version,
                "drafts": _drafts(trial.drafted.drafts),
                "calls": len(trial.drafted.replies),
                "cost_usd": _sum(reply.cost_usd for reply in trial.drafted.replies),
                "error": trial.error,
            }
            for name, trial in found.trials.items()
        },
    }


def _dollars(cost: float | None) -> str:
    return "cost unknown" if cost is None else f"${cost:.4f}"


def _show(row: Row) -> None:
    say(f"{row['title']}\n{row['link']}")
    if row["outcome"]:
        say(f"{row['item_hash'][:8]} is {row['outcome']}")
    versions = [("stored", row["stored"])] if row["stored"] else []
    versions += [(f"preview, {_dollars(trial['cost_usd'])}", trial) for trial in row["previews"].values()]
    for channel in dict.fromkeys(name for _, version in versions for name in version["drafts"]):
        say(f"\n  {channel}")
        for label, version in versions:
            if draft := version["drafts"].get(channel):
                prompt = f", prompt {version['prompt_version']}" if version["prompt_version"] else ""
                say(f"    {label}: {draft['drafter']}{prompt}\n{indent(draft['text'], ' ' * 6)}")
                for remark in (*draft["findings"], *draft["notes"]):
                    say(f"      ! {remark}")
            if label == "stored" and channel in row["edited"]:
                say(f"    as edited:\n{indent(row['edited'][channel], ' ' * 6)}")
    for name, trial in row["previews"].items():
        if trial["error"]:
            say(f"\n  {name} failed: {trial['error']}")
    say()


def _totals(name: str, trials: list[Row]) -> list[object]:
    drafts = [draft for trial in trials for draft in trial["drafts"].values()]
    return [
        name,
        len(drafts),
        sum(draft["drafter"] == "headline" for draft in drafts),
        sum(bool(draft["findings"]) for draft in drafts),
        sum(trial["calls"] for trial in trials),
        _dollars(_sum(trial["cost_usd"] for trial in trials)),
    ]
