"""Drafts stories again with today's prompt, to compare with what is stored. Only the spend is recorded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from urllib.parse import urlsplit

from newsposts_dagster.clients.model.spending import record_calls
from newsposts_dagster.content.web.page import SourcePage
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.core.text import explain
from newsposts_dagster.drafting.drafter import draft_stories
from newsposts_dagster.drafting.examples import LessonChooser
from newsposts_dagster.drafting.link_previews import read_story
from newsposts_dagster.drafting.pause import reason_to_wait
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.story import Drafted, Story
from newsposts_dagster.rules.identity import link_keys
from newsposts_dagster.rules.links import absolute, canonical_url, clean_link, hash_of
from newsposts_dagster.store.entry_texts import text_of
from newsposts_dagster.store.item_keys import holder
from newsposts_dagster.store.items import Item, select_items
from newsposts_dagster.store.revisions import Revision, load_revision
from newsposts_dagster.store.routing import channels_of


@dataclass(frozen=True)
class Trial:
    drafted: Drafted
    error: str | None = None


@dataclass
class Comparison:
    story: Story
    outcome: str | None = None  # what became of the stored item
    stored: Revision | None = None  # as it was last drafted
    current: Revision | None = None  # with the editors' changes
    trials: dict[str, Trial] = field(default_factory=dict)  # by the model asked


def of_link(db: Db, settings: DraftingSettings, url: str) -> Comparison:
    if absolute(url) is None:
        raise BadUsage(f'"{explain(url)}" is not a link; give a full address, starting with https://')
    canonical, link = canonical_url(url.strip()), clean_link(url.strip())
    item_hash = holder(db, link_keys(link, canonical)) or hash_of(canonical)
    if known := select_items(db, "WHERE item_hash = %s", [item_hash]):
        return _of_item(db, settings, known[0])
    channels = settings.story_channels
    story = read_story(settings, Story(item_hash, "", "", link, channels, own_host=urlsplit(link).hostname))
    if story.page.problem:
        raise Refused(f"there is nothing to draft from: {story.page.problem}")
    return Comparison(story)


def of_recent(db: Db, settings: DraftingSettings, since: timedelta, limit: int) -> list[Comparison]:
    """The newest stories that were, or will be, drafted."""
    recent = """WHERE kind = 'story' AND first_seen_at > now() - %s
                  AND (revision_id IS NOT NULL OR status IN ('new', 'failed'))
                ORDER BY first_seen_at DESC LIMIT %s"""
    return [_of_item(db, settings, item) for item in select_items(db, recent, [since, limit])]


def _of_item(db: Db, settings: DraftingSettings, item: Item) -> Comparison:
    drafted = db.first(int, "SELECT max(id) FROM revisions WHERE item_hash = %s AND origin = 'draft'", [item.item_hash])
    stored, current = (load_revision(db, each) if each else None for each in (drafted, item.revision_id))
    channels = channels_of(db, settings, item.item_hash) or settings.story_channels
    entry = text_of(db, item.item_hash, item.title, item.summary)
    if stored:  # the text that was drafted from then, so that only the prompt and the model differ
        page = SourcePage(text=stored.source_text.removeprefix(item.title).strip())
        story = Story(item.item_hash, item.title, "", item.link, channels, page=page, entry=entry)
    else:
        own_host = settings.own_host(item.source)
        story = Story(item.item_hash, item.title, item.summary, item.link, channels, own_host=own_host, entry=entry)
    outcome = item.status + (f" ({item.reason})" if item.reason else "")
    return Comparison(story, outcome, stored, current)


def variants(settings: DraftingSettings, models: Sequence[str]) -> dict[str, DraftingSettings]:
    """The settings to try, by the name of their model."""
    if not settings.channels:
        raise BadUsage("there is no channel to draft for; add one under channels in newsposts.yaml")
    if not models:
        return {settings.model.name if settings.model else "headline": settings}
    if settings.model is None:
        raise BadUsage("--model needs a server; add a model section to newsposts.yaml")
    same_verifier = settings.grounding.model_copy(update={"model": settings.grounding.model or settings.model.name})
    model = settings.model
    return {
        name: settings.model_copy(update={"model": model.only(name), "grounding": same_verifier}) for name in models
    }


def add_trials(db: Db, settings: DraftingSettings, name: str, previews: Sequence[Comparison]) -> None:
    by_hash = {preview.story.item_hash: preview for preview in previews}

    def within_budget(story: Story) -> bool:
        if pause := reason_to_wait(db, settings):
            by_hash[story.item_hash].trials[name] = Trial(Drafted(story), str(pause))
        return not pause

    stories = list(map(LessonChooser(db, settings).add_to, (preview.story for preview in previews)))
    for drafted, error in draft_stories(settings, stories, within_budget):
        record_calls(db, drafted.replies, "preview")
        preview = by_hash[drafted.story.item_hash]
        preview.story = drafted.story  # with its page, which the next model need not fetch
        preview.trials[name] = Trial(drafted, explain(error) if error else None)
