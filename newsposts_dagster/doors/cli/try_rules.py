"""`try`: one rule on given input. It needs no home and stores nothing."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.core.secrets import redact
from newsposts_dagster.core.text import explain
from newsposts_dagster.doors.cli import try_checks
from newsposts_dagster.doors.cli.output import print_json, print_table, say
from newsposts_dagster.doors.cli.session import AsJson

if TYPE_CHECKING:
    from newsposts_dagster.ingest.feeds.documents import Feed

app = typer.Typer(help="Run one rule on given input, with default settings.")
app.add_typer(try_checks.app)


def _read(source: str, base_url: str | None) -> "Feed":
    import asyncio

    from newsposts_dagster.clients.http.fetch import MAX_BYTES, Fetcher, FetchError
    from newsposts_dagster.ingest.feeds.discovery import feed_at
    from newsposts_dagster.ingest.feeds.parser import parse_feed

    if not source.lower().startswith(("http://", "https://")):
        with Path(source).open("rb") as file:
            if len(body := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise FetchError(f"larger than the limit of {MAX_BYTES // 10**6} MB")
        return parse_feed(body, base_url)

    async def fetch() -> "tuple[str, Feed]":
        async with Fetcher() as fetcher:
            return await feed_at(fetcher, source, base_url)

    url, parsed = asyncio.run(fetch())
    if url != source:
        say(f"That is a web page; its {'news sitemap' if parsed.is_sitemap else 'feed'} is {redact(url)}", sys.stderr)
    if parsed.parts:
        say(f"That is an index; a poll reads {redact(', '.join(parsed.parts))}", sys.stderr)
    return parsed


@app.command()
def feed(
    source: Annotated[str, typer.Argument(metavar="URL_OR_FILE")],
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="What relative links are relative to.")] = None,
    as_json: AsJson = False,
) -> None:
    """Read a feed, or the one that a web page names, and show the entries that would be seen."""
    from newsposts_dagster.clients.http.fetch import FetchError
    from newsposts_dagster.ingest.feeds.documents import NotAFeed

    try:
        parsed = _read(source, base_url)
    except (OSError, ValueError, FetchError, NotAFeed) as error:
        raise Refused(f"cannot read {source}: {explain(getattr(error, 'strerror', None) or error)}") from None
    if as_json:
        fields = ("title", "link", "canonical_url", "published_at", "author", "categories")
        print_json([{field: getattr(entry, field) for field in fields} for entry in parsed.entries])
    else:
        rows = ((e.published_at and f"{e.published_at:%Y-%m-%d %H:%M}", e.title, e.link) for e in parsed.entries)
        print_table(["published (UTC)", "title", "link"], rows, "The feed has no entries with a link.")
    if parsed.unusable:
        say(
            f"Entries with no usable link: {parsed.unusable}. If their links are relative, give --base-url.", sys.stderr
        )


@app.command()
def text(kind: str, as_json: AsJson = False) -> None:
    """Measure the text on standard input by a platform's rules."""
    from newsposts_dagster.channels.kinds import channel_class
    from newsposts_dagster.channels.text_rules import TextRules

    try:
        rules = TextRules(kind=kind, limit=channel_class(kind).limit)
    except ValueError as error:
        raise BadUsage(str(error)) from None
    try:
        given = sys.stdin.buffer.read().decode()
    except UnicodeDecodeError:
        raise Refused("standard input is not UTF-8 text") from None
    length, problems = rules.length(given), rules.text_problems(given)
    if as_json:
        print_json({"length": length, "limit": rules.limit, "problems": problems})
    else:
        say("\n".join([f"{length} of {rules.limit} {rules.unit}", *problems]))
