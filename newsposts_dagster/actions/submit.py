"""Adding a story, an article or clips by hand, and importing another tool's links.

The stages check and store the input. Those that load heavy libraries are imported where they are used.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from newsposts_dagster.actions.access import Actor, Permission, action
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.settings import suggest
from newsposts_dagster.ingest.feeds.private_links import without_any_secret
from newsposts_dagster.ingest.manual import clips
from newsposts_dagster.ingest.manual.import_links import import_links
from newsposts_dagster.ingest.manual.submission import Submission
from newsposts_dagster.review.needs import refresh_needs

if TYPE_CHECKING:
    from newsposts_dagster.drafting.articles.markdown_file import ArticleFile


@action(Permission.SUBMIT, "submit")
def submit_link(db: Db, config: Config, actor: Actor, url: str, only: Collection[str] = ()) -> Submission:
    """Only someone at the command line has this machine's network, so only their link may name a private host."""
    from newsposts_dagster.ingest.manual.submit import submit

    if not config.channels:
        raise BadUsage("newsposts.yaml has no channels, so nothing could be drafted; add one first")
    for name in only:
        if name not in config.story_channels:
            raise Refusal(RefusalCode.NO_SUCH_CHANNEL, channel=name, hint=suggest(name, config.story_channels))
    return submit(db, config, url, actor.name, only=only, trusted=actor.door == "command line")


@action(Permission.WRITE)
def submit_article(db: Db, config: Config, actor: Actor, article: "ArticleFile") -> str:
    from newsposts_dagster.drafting.articles import submit

    said = submit.submit_article(db, config, article, actor.name, actor.role)
    refresh_needs(db, config)
    return said


@action(Permission.SUBMIT)
def submit_clips(
    db: Db, config: Config, actor: Actor, offers: Sequence[clips.Offer], batch: str | None = None
) -> list[clips.Added]:
    return clips.submit_clips(db, config, offers, actor.name, batch)


@action(Permission.OPERATE, "import")
def import_posted(db: Db, config: Config, actor: Actor, links: Sequence[str], origin: str) -> Counter[str]:
    """Mark links as posted by another tool. A subscriber's token is taken out of each first."""
    from newsposts_dagster.ingest.manual.resolve_links import resolve_links

    paid = [source for source in config.sources if source.secrets.certain]
    resolved = resolve_links(config, public := [without_any_secret(link, paid) for link in links])
    return import_links(db, public, origin, resolved.targets) + Counter(unfollowed=resolved.unfinished)
