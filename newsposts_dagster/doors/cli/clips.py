"""`batch`, and the part of `submit` that adds clips."""

from collections import Counter
from datetime import datetime, tzinfo
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated

import typer

from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.core.text import count, explain, one_line
from newsposts_dagster.doors.cli.listing import print_json_rows, print_rows, rows_of_each
from newsposts_dagster.doors.cli.output import print_json, say
from newsposts_dagster.doors.cli.review import review_as_json, show_review
from newsposts_dagster.doors.cli.session import AsJson, Editor, Has, Reason, actor, opened
from newsposts_dagster.doors.cli.wording import words

if TYPE_CHECKING:
    from newsposts_dagster.actions.decide import BatchDecisions
    from newsposts_dagster.config import Config
    from newsposts_dagster.core.database import Db

app = typer.Typer(help="Read, approve, reject or reopen a whole batch of clips.")

Batch = Annotated[str, typer.Argument(metavar="BATCH", help="The name of its CSV, without the ending.")]


def _time(given: str, zone: tzinfo) -> datetime:
    from newsposts_dagster.core.clock import now, parse_chosen_time
    from newsposts_dagster.ingest.manual.sheet_time import parse_sheet_time

    try:
        if any(mark in given for mark in "-/") or given.count(".") > 1:
            return parse_sheet_time(given, zone)
        return parse_chosen_time(given, zone, now())
    except ValueError as error:
        raise BadUsage(f"--at: {error}") from None


def submit_one(file: Path, title: str, key: str, caption: str, description: str, at: str, only: list[str]) -> None:
    from newsposts_dagster.actions.submit import submit_clips
    from newsposts_dagster.content.clip import Plan
    from newsposts_dagster.ingest.manual.clips import Offer

    if not title.strip():
        raise BadUsage("--video needs --title TEXT")
    with opened() as (home, db):
        plan = Plan(only=tuple(only), caption=caption, at=_time(at, home.config.zone) if at else None)
        [added] = submit_clips(db, home.config, actor(), [Offer(file, title, key, description, plan)])
    say(added.message)
    _warn_without_a_channel(home.config, f"review reopen {added.submission.item_hash[:8]}")


def submit_batch(file: Path) -> None:
    from newsposts_dagster.actions.submit import submit_clips
    from newsposts_dagster.ingest.manual.clip_sheet import read_clip_sheet

    batch = one_line(file.stem)
    with opened() as (home, db):
        sheet = read_clip_sheet(file, home.config.channels, home.config.zone)
        added = submit_clips(db, home.config, actor(), sheet.offers, batch)
    new = sum(each.submission.queued for each in added)
    say(f'Added {count(new, "clip")} to the batch "{batch}"; {len(added) - new:,} known already.')
    for offer, each in zip(sheet.offers, added, strict=True):
        if each.differs:
            say(f"Line {offer.line}: {each.message}")
    if sheet.ignored:
        say(f"Ignored columns: {explain(', '.join(sheet.ignored))}")
    if new:
        say(f"They will be drafted by the next run, or at once under up. Then: newsposts batch show {quote(batch)}")
    _warn_without_a_channel(home.config, f"batch reopen {quote(batch)}")


def _warn_without_a_channel(config: "Config", reopen: str) -> None:
    from newsposts_dagster.ingest.manual.clips import takes_clips

    if not takes_clips(config):
        say("But no channel takes clips yet. Add a youtube, instagram or facebook channel to newsposts.yaml;")
        say(f"if a run comes first, follow that with: newsposts {reopen} --as EDITOR")


def _standing(db: "Db", batch: str) -> str:
    from newsposts_dagster.store.clips import batch_items

    statuses = Counter(item.status.replace("_", " ") for item in batch_items(db, batch))
    return f'Batch "{batch}": {", ".join(f"{number:,} {status}" for status, number in statuses.items())}.'


@app.command("list")
def list_batches(as_json: AsJson = False) -> None:
    """List the batches."""
    from newsposts_dagster.store.clips import batches

    rows = rows_of_each(lambda _, db: batches(db))
    if as_json:
        print_json_rows((home, row._asdict()) for home, row in rows)
    else:
        print_rows(["batch", "clips", "waiting for a decision"], rows, "No batch has been submitted.")


def _has_batch(batch: str) -> Has:
    from newsposts_dagster.store.clips import batches

    return lambda _, db: any(name == batch for name, *_ in batches(db))


@app.command()
def show(batch: Batch, as_json: AsJson = False) -> None:
    """Show the file and the exact captions of each clip that waits for a decision."""
    from newsposts_dagster.store.clips import batch_items
    from newsposts_dagster.store.reviews import mark_printed

    with opened(_has_batch(batch)) as (home, db):
        clips = batch_items(db, batch)
        waiting = [clip.revision_id for clip in clips if clip.revision_id and clip.status == "pending_approval"]
        if as_json:
            print_json([review_as_json(db, home, revision_id) for revision_id in waiting])
            mark_printed(db, waiting)
            return
        for revision_id in waiting:
            show_review(db, home.config, revision_id)
            mark_printed(db, [revision_id])
            say("")
        say(_standing(db, batch))
    if waiting:
        say(f"Next: newsposts batch approve {quote(batch)} --as EDITOR")


def _report(db: "Db", batch: str, verdict: str, results: "BatchDecisions") -> None:
    refused = {item: result for item, result in results.items() if isinstance(result, Refused)}
    say(f"{verdict.capitalize()} {count(len(results) - len(refused), 'clip')}. {_standing(db, batch)}")
    if refused:
        lines = (f"{item[:8]} was not {verdict}: {words(why, batch=quote(batch))}" for item, why in refused.items())
        raise Refused("\n".join(lines))


@app.command()
def approve(batch: Batch, editor: Editor) -> None:
    """Approve each waiting clip, as batch show last showed it."""
    from newsposts_dagster.actions.decide import approve_batch
    from newsposts_dagster.publishing.schedule import plan

    with opened(_has_batch(batch)) as (home, db):
        results = approve_batch(db, home.config, actor(editor), batch)
        for name in home.config.channels:
            plan(db, home.config, name)
        _report(db, batch, "approved", results)


@app.command()
def reject(batch: Batch, editor: Editor, reason: Reason = None) -> None:
    """Reject each waiting clip."""
    from newsposts_dagster.actions.decide import reject_batch

    with opened(_has_batch(batch)) as (home, db):
        _report(db, batch, "rejected", reject_batch(db, home.config, actor(editor), batch, reason))


@app.command()
def reopen(batch: Batch, editor: Editor) -> None:
    """Open a new review of each clip that timed out, or could not be drafted."""
    from newsposts_dagster.actions.revise import reopen_batch

    with opened(_has_batch(batch)) as (home, db):
        say(f"Reopened {count(reopen_batch(db, home.config, actor(editor), batch), 'clip')}. {_standing(db, batch)}")
