"""Drafts stories side by side: read the page, ask the model, and fall back to the headline. It stores nothing."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.model import Model
from newsposts_dagster.drafting.headline import headline_draft
from newsposts_dagster.drafting.model_drafter import draft_with_model
from newsposts_dagster.drafting.reading import read_story
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.story import Drafted, Story

PAGES_AT_ONCE = 8


def draft_stories(
    settings: DraftingSettings, stories: Sequence[Story]
) -> Iterator[tuple[Drafted, BaseException | None]]:
    """Each story as it finishes, with the error that stopped it."""
    model = Model(settings.model) if settings.model else None

    def work(drafted: Drafted) -> None:
        drafted.story = read_story(settings, drafted.story)
        _draft(model, drafted)

    with ThreadPoolExecutor(settings.model.concurrency if settings.model else PAGES_AT_ONCE) as pool:
        futures = {pool.submit(work, drafted): drafted for drafted in map(Drafted, stories)}
        for future in as_completed(futures):
            yield futures[future], future.exception()


def _draft(model: Model | None, drafted: Drafted) -> None:
    """The model's drafts, and the headline draft, with the reason, wherever the model's is unusable."""
    story = drafted.story
    reasons = draft_with_model(model, story, drafted) if model else {}
    left_out = []
    for name, channel in story.channels.items():
        if name not in drafted.drafts:
            notes = [f"headline draft: {reasons[name]}"] if name in reasons else []
            try:
                drafted.drafts[name] = headline_draft(replace(story, link=story.link_for(name)), channel, notes)
            except Refused as error:
                left_out.append(f'no draft for "{name}": {error}')
    if not drafted.drafts:
        raise Refused("; ".join(left_out))
    for name, draft in drafted.drafts.items():
        prepared = story.cards.get(name)
        notes = [*draft.notes, *left_out, *(prepared.notes if prepared else ())]
        if model and name not in reasons and story.article.problem:
            notes.append(f"drafted from the feed's summary: {story.article.problem}")
        drafted.drafts[name] = draft.model_copy(update={"notes": tuple(notes), "card": prepared and prepared.card})
