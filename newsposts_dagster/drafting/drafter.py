"""Drafts stories side by side: read the page, ask the model, and fall back to the headline. It stores nothing."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import replace
from itertools import islice

from newsposts_dagster.channels.draft import HEADLINE, HUMAN
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.model import Model
from newsposts_dagster.drafting.article_drafter import link_posts, write_articles
from newsposts_dagster.drafting.captions import draft_captions
from newsposts_dagster.drafting.headline import headline_draft
from newsposts_dagster.drafting.model_drafter import draft_with_model
from newsposts_dagster.drafting.prompt import Prompt
from newsposts_dagster.drafting.reading import read_story
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.story import UNREAD, Drafted, NoArticle, Story, without_article

PAGES_AT_ONCE = 8


def draft_stories(
    settings: DraftingSettings, stories: Iterable[Story], affordable: Callable[[], int | None] = lambda: None
) -> Iterator[tuple[Drafted, BaseException | None]]:
    """Each story as it finishes, with the error that stopped it.

    The next story is taken only when the caller has dealt with a finished one, so the caller can stop the spending.
    """
    writer = (Model(settings.model), Prompt.load(settings)) if settings.model else None
    at_once = settings.model.concurrency if settings.model else PAGES_AT_ONCE

    def work(drafted: Drafted) -> None:
        if drafted.story.clip:
            _complete(drafted, draft_captions(writer, drafted))
            return
        if drafted.story.article is UNREAD:
            drafted.story = read_story(settings, drafted.story)
        drafted.no_article |= drafted.story.no_article
        if drafted.story.article_channels:
            write_articles(settings, writer, drafted)
        link_posts(settings, drafted)
        _complete(drafted, draft_with_model(*writer, drafted) if writer and drafted.story.post_channels else {})

    waiting, running = map(Drafted, stories), dict[Future[None], Drafted]()
    with ThreadPoolExecutor(at_once) as pool:
        while True:
            free = max(0, min(at_once, affordable() or at_once) - len(running))
            running |= {pool.submit(work, drafted): drafted for drafted in islice(waiting, free)}
            if not running:
                return
            finished = next(as_completed(running))
            yield running.pop(finished), finished.exception()


def _complete(drafted: Drafted, reasons: dict[str, str]) -> None:
    """Add the headline draft, with the reason, wherever the model's is missing, and then the cards."""
    story = drafted.story
    left_out = without_article(drafted.no_article)
    for name, channel in story.post_channels.items():
        if name not in drafted.drafts:
            notes = [f"headline draft: {reasons[name]}"] if name in reasons else []
            try:
                drafted.drafts[name] = headline_draft(replace(story, link=story.link_for(name)), channel, notes)
            except Refused as error:
                left_out.append(f'no draft for "{name}": {error}')
    if not drafted.drafts:
        raise (Refused if story.post_channels else NoArticle)("; ".join(left_out))
    for name, draft in drafted.drafts.items():
        prepared = story.cards.get(name)
        notes = [*draft.notes, *left_out, *(prepared.notes if prepared else ())]
        if draft.drafter not in (HEADLINE, HUMAN) and story.article.problem:
            notes.append(f"drafted from the feed's summary: {story.article.problem}")
        attached = {"card": prepared and prepared.card, "media": story.clip and story.clip.media}
        drafted.drafts[name] = draft.model_copy(update={"notes": tuple(notes), **attached})
