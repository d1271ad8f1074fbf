"""Chooses which of a run's stories get an article: a few, best first, one for each event, and no repeat."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from newsposts_dagster.content.article import parse_article
from newsposts_dagster.content.draft import HUMAN
from newsposts_dagster.core.database import Db, lock_transaction
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.story import ArticlePlan, Drafted, Story
from newsposts_dagster.store.items import REQUESTED, Item, select_items
from newsposts_dagster.store.revisions import approved_articles, load_revision

if TYPE_CHECKING:
    from newsposts_dagster.drafting.articles.existing_titles import ExistingTitles

MOST_OTHERS = 4


class _Judgement(NamedTuple):
    """Whether a model found the story to be new, a follow-up or a rehash of an earlier one."""

    verdict: str | None
    new_fact: str | None
    earlier: str


class NotYet(Exception):
    """The story has only article channels, and a later poll may have room for it."""


class ArticleSelector:
    """For one run. Give it the stories best first."""

    def __init__(self, db: Db, settings: DraftingSettings) -> None:
        self._db, self._settings = db, settings
        self._left = settings.articles.per_poll
        self._existing: dict[str, ExistingTitles] = {}
        self._writing: dict[tuple[str, str], str] = {}  # event and channel: item

    @property
    def is_full(self) -> bool:
        """Whether the poll's articles are used up, and no channel takes anything else."""
        return not self._left and all("article" in channel.takes for channel in self._settings.channels.values())

    def consider(self, item: Item, story: Story) -> Story:
        """The story with its article plan, and without the article channels that it does not get. Raises `NotYet`."""
        if any(channel.link_to for channel in story.channels.values()):
            story = replace(story, approved_articles=approved_articles(self._db, item.item_hash))
        if not story.article_channels:
            return story
        drafts = load_revision(self._db, item.revision_id).drafts if item.revision_id else {}
        previous = {name: draft for name, draft in drafts.items() if draft.kind == "article" and name in story.channels}
        if any(draft.drafter == HUMAN for draft in drafts.values()):  # a person wrote it, so there is no source
            story = replace(story, channels={name: story.channels[name] for name in previous})
        # Redrafting a story's posts does not ask for an article.
        requested = self._db.one(bool, f"SELECT {REQUESTED} FROM items WHERE item_hash = %s", [item.item_hash])
        asked = requested and bool(previous or not drafts or not story.post_channels)
        query = """SELECT verdict, new_fact, earlier FROM event_verdicts v WHERE item_hash = %s AND enforced
                     AND NOT (verdict = 'rehash' AND EXISTS (SELECT FROM not_repeats WHERE item_hash = v.item_hash))"""
        judged = self._db.first(_Judgement, query, [item.item_hash])
        cleared = asked or bool(judged and judged.verdict in ("new", "follow_up"))
        refused = {} if asked else self._refusals(item, story, judged, cleared)
        story = replace(
            story, channels={n: c for n, c in story.channels.items() if n not in refused}, no_article=refused
        )
        if not (names := story.article_channels):
            return story
        self._left -= not asked
        self._writing |= {(item.event or item.item_hash, name): item.item_hash for name in names}
        plan = ArticlePlan(
            existing={name: self._existing_titles(name) for name in names},
            others=self._others(item),
            previous=previous,
            may_resemble=cleared,
            follow_up=judged.new_fact if judged and judged.verdict == "follow_up" else None,
            first_of_event=not cleared,
        )
        return replace(story, article_plan=plan)

    def _refusals(self, item: Item, story: Story, judged: _Judgement | None, cleared: bool) -> dict[str, str]:
        refused, for_now = {}, {}
        for name in story.article_channels:
            if judged and judged.verdict == "rehash":
                refused[name] = f"the judge calls it a rehash of {judged.earlier[:8]}"
            elif not cleared and (other := _article_of_event(self._db, item.item_hash, name)):
                refused[name] = f"{other[:8]} is this event's article"
            elif not cleared and (other := self._writing.get((item.event or item.item_hash, name))):
                for_now[name] = f"this event went to {other[:8]}"
            elif not self._left:
                for_now[name] = (
                    f"better stories took this poll's {self._settings.articles.per_poll} (articles.per_poll)"
                )
            elif not cleared and (title := self._existing_titles(name).repeated(story.title)):
                refused[name] = f'it would repeat "{title}"'
        if for_now and len(refused) + len(for_now) == len(story.channels):
            raise NotYet
        return refused | for_now

    def _existing_titles(self, name: str) -> "ExistingTitles":
        from newsposts_dagster.drafting.articles.existing_titles import load_titles

        if name not in self._existing:
            self._existing[name] = load_titles(self._db, self._settings, name)
        return self._existing[name]

    def _others(self, item: Item) -> list[Story]:
        """The event's other reports: one from each source before a second from any, newest first."""
        others = select_items(
            self._db,
            """WHERE event = %s AND item_hash <> %s AND same_as IS NULL AND NOT unresolved AND status <> 'rejected'
               ORDER BY (source = %s)::int + row_number() OVER (PARTITION BY source ORDER BY fresh_from DESC),
                        fresh_from DESC LIMIT %s""",
            [item.event, item.item_hash, item.source, MOST_OTHERS],
        )
        host = self._settings.own_host
        return [Story(o.item_hash, o.title, o.summary, o.link, {}, own_host=host(o.source)) for o in others]


def _article_of_event(db: Db, item_hash: str, channel: str) -> str | None:
    """The event's item that already has an article. A rejected one counts, or each outlet would bring one more."""
    return db.first(
        str,
        """SELECT other.item_hash FROM items other JOIN revisions r USING (item_hash)
           WHERE other.event = (SELECT event FROM items WHERE item_hash = %(item)s) AND other.item_hash <> %(item)s
             AND r.content ? %(channel)s LIMIT 1""",
        {"item": item_hash, "channel": channel},
    )


def is_overtaken(db: Db, drafted: Drafted) -> bool:
    """Whether another run has meanwhile saved an article with this slug, or for this event.

    Call it first in the transaction that saves the story: it keeps other articles out until that ends.
    """
    story = drafted.story
    if not story.article_plan or not (names := drafted.drafts.keys() & story.article_channels):
        return False
    from newsposts_dagster.drafting.articles.existing_titles import TITLES_LOCK, own_titles

    lock_transaction(db, TITLES_LOCK)
    for name in names:
        slug, previous = parse_article(drafted.drafts[name].text).slug, story.article_plan.previous.get(name)
        kept = previous is not None and parse_article(previous.text).slug == slug
        if not kept and slug in own_titles(db, name, story.item_hash):
            return True
        if story.article_plan.first_of_event and _article_of_event(db, story.item_hash, name):
            return True
    return False
