"""`init` and `doctor`."""

import json
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from newsposts_dagster.cli.output import print_table, say
from newsposts_dagster.cli.session import home_path, opened
from newsposts_dagster.core.errors import BadUsage, Refused

app = typer.Typer()


@app.command()
def init(
    feed: Annotated[list[str] | None, typer.Option(metavar="URL", help="A feed to watch; repeat for more.")] = None,
) -> None:
    """Write a commented newsposts.yaml. It never overwrites."""
    from newsposts_dagster.core.clock import now
    from newsposts_dagster.rules.links import absolute, canonical_url

    feeds: dict[str, str] = {}
    for given in feed or ():
        if not (url := absolute(given)):
            raise BadUsage(f'"{given}" is not a full address; start it with https://')
        feeds.setdefault(canonical_url(url), url)
    lines = [f"  - {json.dumps(url, ensure_ascii=False)}" for url in feeds.values()] or [
        "  # - https://example.com/feed.xml"
    ]
    starter = Template(Path(__file__).with_name("starter.yaml").read_text(encoding="utf-8"))
    path = home_path() / "newsposts.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(starter.substitute(since=now().date(), sources="\n".join(lines)))
    except FileExistsError:
        raise Refused(f"{path} already exists, and was left as it is") from None
    say(f"Wrote {path}")
    say(f"Next: {'' if feeds else 'add a feed under `sources`, then '}newsposts run, and newsposts review list")


@app.command()
def doctor() -> None:
    """Check that each source, key and account works. Nothing is posted."""
    from newsposts_dagster.core.diagnosis import Diagnosis
    from newsposts_dagster.drafting.doctor import examine_model
    from newsposts_dagster.ingest.doctor import examine_sources
    from newsposts_dagster.publishing.doctor import examine_channels
    from newsposts_dagster.review.slack.doctor import examine_slack

    with opened() as (home, db):
        found = [
            Diagnosis("database", "ok", f"Postgres {db.info.server_version // 10000}"),
            *examine_sources(home.config),
            *examine_model(home.config),
            *examine_slack(home.config),
            *examine_channels(home.store, home.config),
        ]
    print_table(["", "what", "detail"], ((d.level, d.subject, d.detail) for d in found), "")
    raise typer.Exit(any(diagnosis.level == "broken" for diagnosis in found))
