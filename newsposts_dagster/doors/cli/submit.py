"""`submit` and `import`."""

from pathlib import Path
from typing import Annotated

import typer

from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.text import count
from newsposts_dagster.doors.cli import clips
from newsposts_dagster.doors.cli.output import say
from newsposts_dagster.doors.cli.session import OptionalEditor, actor, opened

app = typer.Typer()


@app.command()
def submit(
    url: Annotated[str | None, typer.Argument(metavar="[URL]", help="The story's page.")] = None,
    article: Annotated[
        Path | None, typer.Option(metavar="FILE.md", help="An article that a person wrote, in Markdown.")
    ] = None,
    editor: OptionalEditor = None,
    video: Annotated[Path | None, typer.Option(metavar="FILE", help="A clip: a video, or a JPEG image.")] = None,
    title: Annotated[str, typer.Option(metavar="TEXT", help="The clip's title.")] = "",
    key: Annotated[str, typer.Option("--key", metavar="KEY", help="Your name for the clip. Default: its hash.")] = "",
    caption: Annotated[str, typer.Option(metavar="TEXT", help="The clip's caption. Default: it is drafted.")] = "",
    description: Annotated[str, typer.Option(metavar="TEXT", help="What the clip shows, to draft from.")] = "",
    at: Annotated[str, typer.Option(metavar="TIME", help="When the clip goes out, once approved.")] = "",
    only: Annotated[
        list[str] | None, typer.Option(metavar="CHANNEL", help="Send the story or clip just here; repeat for more.")
    ] = None,
    batch: Annotated[Path | None, typer.Option("--clips", metavar="FILE.csv", help="A batch of clips.")] = None,
) -> None:
    """Add a story, an article or clips by hand. Each waits for approval like any other."""
    if sum(given is not None for given in (url, article, video, batch)) != 1:
        raise BadUsage("give one of a story's URL, --article FILE.md, --video FILE and --clips FILE.csv")
    if not video and any((title, key, caption, description, at)):
        raise BadUsage("--title, --key, --caption, --description and --at go with --video")
    if only and (article or batch):
        raise BadUsage("--only goes with a story's URL or --video")
    if editor is not None and (video or batch):
        raise BadUsage("--as goes with a story's URL or --article")
    if video:
        clips.submit_one(video, title, key, caption, description, at, only or [])
    elif batch:
        clips.submit_batch(batch)
    elif article:
        _submit_article(article, editor)
    else:
        from newsposts_dagster.actions.submit import submit_link

        with opened() as (home, db):
            say(submit_link(db, home.config, actor(editor), url or "", only or ()).message)


def _submit_article(file: Path, editor: str | None) -> None:
    from newsposts_dagster.actions.submit import submit_article
    from newsposts_dagster.drafting.articles.markdown_file import read_article_file

    if editor is None:
        raise BadUsage("--article needs --as EDITOR, since the record names who submitted it")
    article = read_article_file(file)
    with opened() as (home, db):
        say(submit_article(db, home.config, actor(editor), article))


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A list of links, or a CSV, of up to 50 MB.")],
) -> None:
    """Mark links as already posted by another tool, so that none is offered again."""
    from newsposts_dagster.actions.submit import import_posted
    from newsposts_dagster.ingest.manual.link_file import read_link_file

    found = read_link_file(file)
    with opened() as (home, db):
        stories = import_posted(db, home.config, actor(), found.links, file.name)
    say(f"Marked {count(stories['marked'], 'story', 'stories')} as already posted.")
    if stories["withdrawn"]:
        say(f"Withdrew {stories['withdrawn']:,} of them from the queue, review or the schedule.")
    if stories["held"]:
        say(f"Held {count(stories['held'], 'approved post')} of other stories at those links; see newsposts posts.")
    if stories["known"]:
        say(f"Left {stories['known']:,} unchanged: imported before, or posted from here.")
    if stories["unfollowed"]:
        left = count(stories["unfollowed"], "link")
        say(f"There was no time to follow {left}. Any that is a click counter is marked only under its own address.")
    say(f"{count(found.without_link, 'row')} had no link.")
