"""`init`, `doctor`, `connect` and `signin`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Annotated

import typer

from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.core.secrets import redact
from newsposts_dagster.core.text import count, one_line
from newsposts_dagster.doors.cli.listing import print_json_rows, print_rows, rows_of_each
from newsposts_dagster.doors.cli.output import say
from newsposts_dagster.doors.cli.session import AsJson, actor, covered, has_channel, home_path, opened, whole_home

if TYPE_CHECKING:
    from newsposts_dagster.core.database import Db
    from newsposts_dagster.core.diagnosis import Diagnosis
    from newsposts_dagster.runtime.home import Home

app = typer.Typer()

LOOK_UP_TIME = 4  # seconds


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _feeds_of(urls: list[str]) -> list[str]:
    """A web page is replaced by its feed. An address that cannot be read now is kept, and each poll tries it."""
    import asyncio

    from newsposts_dagster.clients.http.fetch import Fetcher, FetchError
    from newsposts_dagster.ingest.feeds.discovery import feed_at
    from newsposts_dagster.ingest.feeds.documents import NotAFeed

    async def one(fetcher: Fetcher, url: str) -> str:
        if "${" in url:
            return url
        try:
            with fetcher.holding():
                found, feed = await feed_at(fetcher, url, timeout=LOOK_UP_TIME)
        except (FetchError, NotAFeed) as error:
            say(redact(f"Could not read {url} just now ({error}); it is listed as given."), sys.stderr)
            return url
        if found != url:
            say(redact(f"The {'news sitemap' if feed.is_sitemap else 'feed'} of {url} is {found}"))
        return found if found == url else found.replace("${", "%24%7B")

    async def every() -> list[str]:
        async with Fetcher() as fetcher:
            return await asyncio.gather(*(one(fetcher, url) for url in urls))

    return asyncio.run(every()) if urls else []


@app.command()
def init(
    feed: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="A feed, or a site's home page; repeat for more.")
    ] = None,
    opml: Annotated[Path | None, typer.Option(metavar="FILE", help="A feed reader's list of subscriptions.")] = None,
) -> None:
    """Write a commented newsposts.yaml. It never overwrites."""
    from newsposts_dagster.core.clock import now
    from newsposts_dagster.ingest.feeds.opml import Subscription, read_opml
    from newsposts_dagster.rules.links import absolute, canonical_url

    path = home_path() / "newsposts.yaml"
    exists = Refused(f"{path} already exists, and was left as it is")
    urls = []
    for given in feed or ():
        if not (url := absolute(given)):
            raise BadUsage(f'"{given}" is not a full address; start it with https://')
        urls.append(url)
    if path.exists():
        raise exists
    listed, unusable = read_opml(opml) if opml else ([], [])
    for fault in unusable:
        say(redact(fault), sys.stderr)
    feeds: dict[str, Subscription] = {}
    for each in (*map(Subscription, _feeds_of(urls)), *listed):
        feeds.setdefault(canonical_url(each.url), each)
    lines = [
        f"  - {{name: {_quoted(each.name)}, url: {_quoted(each.url)}}}" if each.name else f"  - {_quoted(each.url)}"
        for each in feeds.values()
    ] or ["  # - https://example.com/feed.xml"]
    starter = Template(Path(__file__).with_name("starter.yaml").read_text(encoding="utf-8"))
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(starter.substitute(since=now().date(), sources="\n".join(lines)))
    except FileExistsError:
        raise exists from None
    say(f"Wrote {path}" + (f", with {count(len(feeds), 'source')}" if opml else ""))
    say(f"Next: {'' if feeds else 'add a feed under `sources`, then '}newsposts run, and newsposts review list")


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Check that each source, key and account works, and list any problems. Nothing is posted."""
    found = rows_of_each(_examine)
    if as_json:
        print_json_rows((home, asdict(diagnosis)) for home, diagnosis in found)
    else:
        print_rows(["", "what", "detail"], ((home, (d.level, d.subject, d.detail)) for home, d in found), "")
    raise typer.Exit(any(diagnosis.level == "broken" for _, diagnosis in found))


def _examine(home: "Home", db: "Db") -> list["Diagnosis"]:
    from newsposts_dagster.clients.mail.send import examine_email
    from newsposts_dagster.core.diagnosis import Diagnosis
    from newsposts_dagster.drafting.doctor import examine_model
    from newsposts_dagster.ingest.doctor import examine_sources
    from newsposts_dagster.ingest.push.status import examine_push
    from newsposts_dagster.publishing.doctor import examine_channels
    from newsposts_dagster.review.slack.doctor import examine_slack
    from newsposts_dagster.runtime.health.monitor import current_problems
    from newsposts_dagster.runtime.health.unused_settings import examine_settings

    problems = current_problems(db, home)  # first, since a look at an account would replace a missing key
    found = [
        Diagnosis("database", "ok", f"Postgres {db.info.server_version // 10000}"),
        *examine_settings(home.config),
        *examine_sources(home.config),
        *examine_push(db, home.config),
        *examine_model(home.config),
        *examine_slack(home.config),
        *examine_email(home.config),
        *examine_channels(home.store, home.config),
    ]
    # The exit status says only whether each service answers: `doctor && up` must get past what needs `up` to mend.
    return found + [Diagnosis("needs attention", "warning", one_line(str(problem))) for problem in problems]


@app.command()
def connect(name: Annotated[str, typer.Argument(metavar="CHANNEL", help="The channel's name in the config.")]) -> None:
    """Sign in to a channel's account, or check the credential in its settings. Nothing is posted."""
    from newsposts_dagster.core.settings import suggest
    from newsposts_dagster.doors.cli.oauth_redirect import visit
    from newsposts_dagster.publishing.connect import connect
    from newsposts_dagster.publishing.doctor import examine_channel
    from newsposts_dagster.store.holds import retry_held_now

    with opened(has_channel(name)) as (home, db):
        if (channel := home.config.channels.get(name)) is None:
            raise Refused(f'there is no channel "{name}"; {suggest(name, home.config.channels)}')
        if channel.cannot_sign_in:
            say(channel.cannot_sign_in)
        else:
            connect(home.store, db, name, channel, visit)
            say("Signed in. The tokens are stored, encrypted, in the database.")
        for found in examine_channel(home.store, name, channel):
            if found.level == "broken":
                raise Refused(f'channel "{name}": {found.detail}')
            say(f"{'Connected to' if found.level == 'ok' else 'Warning:'} {found.detail}")
        retry_held_now(db)


@app.command()
def signin(
    editor: Annotated[str, typer.Argument(metavar="EDITOR", help="The editor's name in the config.")],
    email: Annotated[bool, typer.Option("--email", help="Send it to the editor's address instead.")] = False,
) -> None:
    """Print a link that signs an editor in to the desk."""
    from newsposts_dagster.actions.operate import mail_sign_in, sign_in
    from newsposts_dagster.core.clock import spell
    from newsposts_dagster.core.secret_key import LINK_LIFETIME
    from newsposts_dagster.doors.desk.address import address_file, desk_url

    with whole_home() as (main, _):
        # One sign-in serves all of an editor's newsrooms, so any of them will do.
        homes = covered(main)
        home = next((home for home in homes if editor in (each.name for each in home.config.editors)), homes[0])
        with home.store.connect() as db:
            if email:
                say(f"Sent a link to {mail_sign_in(db, home.config, actor(editor), home.store)}.")
            else:
                say(sign_in(db, home.config, actor(editor), home.store, desk_url(home)))
    say(f"For {spell(LINK_LIFETIME)}, whoever opens it can decide as {editor}.", sys.stderr)
    if not address_file(home).exists():
        say("The desk is not running here; start it with newsposts up.", sys.stderr)
