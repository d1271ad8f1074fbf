"""Chooses which of a run's stories get an article: a few, best first, one for each event, and no repeat."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from newsposts_dagster.content.article import parse_article
from newsposts_dagster.content.draft import HUMAN, Draft
from newsposts_dagster.core.database import Db, lock_transaction, scalar
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.story import Commission, Drafted, Story
from newsposts_dagster.store.revisions import load_revision

if TYPE_CHECKING:
    from newsposts_dagster.drafting.articles.existing_titles import Shelf

MOST_OTHERS = 4


class NotYet(Exception):
    """The story has only article channels, and a later poll may have room for it."""


class Commissioner:
    """For one run. Give it the stories best first."""

    def __init__(self, db: Db, settings: DraftingSettings) -> None:
        self._db, self._settings = db, settings
        self._left = settings.articles.per_poll
        self._shelves: dict[str, Shelf] = {}
        self._writing: dict[tuple[str, str], str] = {}  # event and channel: item

    @property
    def can_take_no_more(self) -> bool:
        """Whether every story that nobody asked for would be told to wait."""
        return not self._left and all("article" in channel.takes for channel in self._settings.channels.values())

    def consider(self, item: Any, story: Story) -> Story:
        """The story with its commission, and without the article channels that it does not get. Raises `NotYet`."""
        if any(channel.link_to for channel in story.channels.values()):
            story = replace(story, standing_articles=self._standing(item))
        if not story.article_channels:
            return story
        drafts = load_revision(self._db, item.revision_id).drafts if item.revision_id else {}
        previous = {name: draft for name, draft in drafts.items() if draft.kind == "article" and name in story.channels}
        if any(draft.drafter == HUMAN for draft in drafts.values()):  # there is no story to draft from
            story = replace(story, channels={name: story.channels[name] for name in previous})
        # Redrafting a story's posts does not ask for an article.
        asked = item.requested and bool(previous or not drafts or not story.post_channels)
        judged = self._db.execute(
            "SELECT verdict, new_fact, earlier FROM event_verdicts WHERE item_hash = %s AND enforced", [item.item_hash]
        ).fetchone()
        cleared = asked or bool(judged and judged.verdict in ("new", "follow_up"))
        refused = {} if asked else self._refusals(item, story, judged, cleared)
        story = replace(
            story, channels={n: c for n, c in story.channels.items() if n not in refused}, no_article=refused
        )
        if not (names := story.article_channels):
            return story
        self._left -= not asked
        self._writing |= {(item.event or item.item_hash, name): item.item_hash for name in names}
        commission = Commission(
            shelves={name: self._shelf(name) for name in names},
            others=self._others(item),
            previous=previous,
            may_resemble=cleared,
            follow_up=judged.new_fact if judged and judged.verdict == "follow_up" else None,
            first_of_event=not cleared,
        )
        return replace(story, commission=commission)

    def _refusals(self, item: Any, story: Story, judged: Any, cleared: bool) -> dict[str, str]:
        refused, for_now = {}, {}
        for name in story.article_channels:
            if judged and judged.verdict == "rehash":
                refused[name] = f"the judge calls it a rehash of {judged.earlier[:8]}"
            elif not cleared and (other := _article_of_event(self._db, item.item_hash, name)):
                refused[name] = f"{other[:8]} is this event's article"
            elif not cleared and (other := self._writing.get((item.event, name))):
                for_now[name] = f"this event went to {other[:8]}"
            elif not self._left:
                for_now[name] = (
                    f"better stories took this poll's {self._settings.articles.per_poll} (articles.per_poll)"
                )
            elif not cleared and (title := self._shelf(name).repeated(story.title)):
                refused[name] = f'it would repeat "{title}"'
        if for_now and len(refused) + len(for_now) == len(story.channels):
            raise NotYet
        return refused | for_now

    def _shelf(self, name: str) -> "Shelf":
        from newsposts_dagster.drafting.articles.existing_titles import load_shelf

        if name not in self._shelves:
            self._shelves[name] = load_shelf(self._db, self._settings, name)
        return self._shelves[name]

    def _others(self, item: Any) -> list[Story]:
        """One report from each source before a second from any, newest first."""
        rows = self._db.execute(
            """SELECT item_hash, title, summary, link, source FROM items
               WHERE event = %s AND item_hash <> %s AND same_as IS NULL AND NOT unresolved AND status <> 'rejected'
               ORDER BY (source = %s)::int + row_number() OVER (PARTITION BY source ORDER BY fresh_from DESC),
                        fresh_from DESC LIMIT %s""",
            [item.event, item.item_hash, item.source, MOST_OTHERS],
        )
        host = self._settings.own_host
        return [Story(row.item_hash, row.title, row.summary, row.link, {}, own_host=host(row.source)) for row in rows]

    def _standing(self, item: Any) -> dict[str, Draft]:
        rows = self._db.execute(
            """SELECT channel, r.content -> channel AS draft FROM publish_log p JOIN revisions r ON r.id = p.revision_id
               WHERE p.item_hash = %s AND state NOT IN ('expired', 'dropped', 'retracted')""",
            [item.item_hash],
        )
        return {row.channel: draft for row in rows if (draft := Draft.model_validate(row.draft)).kind == "article"}


def _article_of_event(db: Db, item_hash: str, channel: str) -> str | None:
    """Whatever became of it: an editor who rejected it would not thank us for one more from each outlet."""
    other: str | None = scalar(
        db,
        """SELECT other.item_hash FROM items other JOIN revisions r USING (item_hash)
           WHERE other.event = (SELECT event FROM items WHERE item_hash = %(item)s) AND other.item_hash <> %(item)s
             AND r.content ? %(channel)s LIMIT 1""",
        {"item": item_hash, "channel": channel},
    )
    return other


def is_overtaken(db: Db, drafted: Drafted) -> bool:
    """Whether another run has meanwhile saved an article with this slug, or for this event.

    Call it first in the transaction that saves the story: it keeps other articles out until that ends.
    """
    story = drafted.story
    if not story.commission or not (names := drafted.drafts.keys() & story.article_channels):
        return False
    from newsposts_dagster.drafting.articles.existing_titles import SHELVES, own_titles

    lock_transaction(db, SHELVES)
    for name in names:
        slug, previous = parse_article(drafted.drafts[name].text).slug, story.commission.previous.get(name)
        kept = previous is not None and parse_article(previous.text).slug == slug
        if not kept and slug in own_titles(db, name, story.item_hash):
            return True
        if story.commission.first_of_event and _article_of_event(db, story.item_hash, name):
            return True
    return False
