"""`batch`, and the part of `submit` that adds clips."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, tzinfo
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated, Any

import typer

from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.core.text import count, explain, one_line
from newsposts_dagster.doors.cli.output import print_table, say
from newsposts_dagster.doors.cli.review import show_review
from newsposts_dagster.doors.cli.session import Editor, actor, opened

if TYPE_CHECKING:
    from newsposts_dagster.config import Config
    from newsposts_dagster.core.database import Db

app = typer.Typer(help="Read, approve, reject or reopen a whole batch of clips.")

Batch = Annotated[str, typer.Argument(metavar="BATCH", help="The name of its CSV, without the ending.")]

BY = "the command line"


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
    from newsposts_dagster.content.clip import Plan
    from newsposts_dagster.ingest.manual.clips import Offer, submit_clips

    if not title.strip():
        raise BadUsage("--video needs --title TEXT")
    with opened() as (home, db):
        plan = Plan(only=tuple(only), caption=caption, at=_time(at, home.config.zone) if at else None)
        [added] = submit_clips(db, home.config, [Offer(file, title, key, description, plan)], BY)
    say(added.message)
    _warn_without_a_channel(home.config, f"review reopen {added.submission.item_hash[:8]}")


def submit_batch(file: Path) -> None:
    from newsposts_dagster.ingest.manual.clip_sheet import read_clip_sheet
    from newsposts_dagster.ingest.manual.clips import submit_clips

    batch = one_line(file.stem)
    with opened() as (home, db):
        sheet = read_clip_sheet(file, home.config.channels, home.config.zone)
        added = submit_clips(db, home.config, sheet.offers, BY, batch)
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


@contextmanager
def _opened_batch(batch: str, editor: str | None = None) -> Iterator[tuple["Config", "Db", list[Any]]]:
    from newsposts_dagster.content.clip import batch_items

    with opened() as (home, db):
        if editor is not None:
            home.config.require_editor(editor)
        yield home.config, db, batch_items(db, batch)


def _waiting(items: list[Any]) -> list[Any]:
    return [item for item in items if item.status == "pending_approval"]


def _standing(db: "Db", batch: str) -> str:
    from newsposts_dagster.content.clip import batch_items

    statuses = Counter(item.status.replace("_", " ") for item in batch_items(db, batch))
    return f'Batch "{batch}": {", ".join(f"{number:,} {status}" for status, number in statuses.items())}.'


@app.command("list")
def list_batches() -> None:
    """List the batches."""
    from newsposts_dagster.content.clip import batches

    with opened() as (_, db):
        print_table(["batch", "clips", "waiting for a decision"], batches(db), "No batch has been submitted.")


@app.command()
def show(batch: Batch) -> None:
    """Show the file and the exact captions of each clip that waits for a decision."""
    from newsposts_dagster.actions.last_shown import mark_printed

    with _opened_batch(batch) as (config, db, items):
        for item in _waiting(items):
            show_review(db, config, item.revision_id)
            mark_printed(db, [item.revision_id])
            say("")
        say(_standing(db, batch))
    if _waiting(items):
        say(f"Next: newsposts batch approve {quote(batch)} --as EDITOR")


def _decide(batch: str, editor: str, verdict: Any, note: str | None = None) -> None:
    from newsposts_dagster.actions.decide import decide
    from newsposts_dagster.actions.last_shown import last_seen
    from newsposts_dagster.publishing.schedule import plan

    refusals = []
    with _opened_batch(batch, editor) as (config, db, items):
        for item in _waiting(items):
            try:
                seen = last_seen(db, item.item_hash, editor) if verdict == "approved" else item.revision_id
                if seen is None:
                    raise Refused(f"it has not been shown; run newsposts batch show {quote(batch)}")
                decide(db, config, actor(editor), item.item_hash, verdict, revision_id=seen, note=note)
            except Refused as refusal:
                refusals.append(f"{item.item_hash[:8]} was not {verdict}: {refusal}")
        for name in config.channels:
            plan(db, config, name)
        say(f"{verdict.capitalize()} {count(len(_waiting(items)) - len(refusals), 'clip')}. {_standing(db, batch)}")
    if refusals:
        raise Refused("\n".join(refusals))


@app.command()
def approve(batch: Batch, editor: Editor) -> None:
    """Approve each waiting clip, as batch show last showed it."""
    _decide(batch, editor, "approved")


@app.command()
def reject(batch: Batch, editor: Editor, reason: Annotated[str | None, typer.Option(metavar="TEXT")] = None) -> None:
    """Reject each waiting clip."""
    _decide(batch, editor, "rejected", reason)


@app.command()
def reopen(batch: Batch, editor: Editor) -> None:
    """Give each clip that timed out, or could not be drafted, a fresh card."""
    from newsposts_dagster.actions import revise

    with _opened_batch(batch, editor) as (config, db, items):
        missed = [item for item in items if item.status in ("timed_out", "failed", "filtered")]
        for item in missed:
            revise.reopen(db, config, actor(editor), item.item_hash)
        say(f"Reopened {count(len(missed), 'clip')}. {_standing(db, batch)}")
