"""Drafts stories side by side: read the page, ask the model, and fall back to the headline. It stores nothing."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from itertools import islice

from newsposts_dagster.content.draft import HEADLINE, HUMAN
from newsposts_dagster.content.web.page import UNREAD
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.drafting.articles.drafter import link_posts, write_articles
from newsposts_dagster.drafting.examples import without_borrowing
from newsposts_dagster.drafting.headline import headline_draft
from newsposts_dagster.drafting.link_previews import read_story
from newsposts_dagster.drafting.model_drafter import Writer, draft_captions, draft_with_model
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.story import Drafted, NoArticle, Story, without_article

PAGES_AT_ONCE = 8
SLOW_PAGE = 3  # seconds, after which the stories behind it go first
SLOW_DRAFT = 15  # seconds, after which another story starts beside the few that could be afforded


@dataclass(frozen=True, eq=False)
class _Job:
    drafted: Drafted
    future: Future[None]
    began: float = field(default_factory=time.monotonic)

    def has_taken(self, seconds: float) -> bool:
        return time.monotonic() - self.began > seconds


def draft_stories(
    settings: DraftingSettings,
    stories: Iterable[Story],
    admit: Callable[[Story], bool],
    affordable: Callable[[], int | None] = lambda: None,
) -> Iterator[tuple[Drafted, BaseException | None]]:
    """Each story as it finishes, with the error that stopped it. They start in order, but none waits for a slow one.

    `admit` sees each story once its page is read and the caller has dealt with those that have finished, so the
    caller can stop the spending.
    """
    writer = Writer.of(settings)
    at_once = settings.model.concurrency if settings.model else PAGES_AT_ONCE

    def read(drafted: Drafted) -> None:
        if drafted.story.page is UNREAD and not drafted.story.clip:
            drafted.story = read_story(settings, drafted.story)

    def write(drafted: Drafted) -> None:
        if drafted.story.clip:
            _complete(drafted, draft_captions(writer, drafted))
            return
        drafted.no_article |= drafted.story.no_article
        if drafted.story.article_channels:
            write_articles(settings, writer, drafted)
        link_posts(settings, drafted)
        reasons = {}
        if writer and drafted.story.post_channels:
            reasons = without_borrowing(writer.prompt, drafted, lambda: draft_with_model(writer, drafted))
        _complete(drafted, reasons)

    def has_room() -> bool:
        stalled = any(job.has_taken(SLOW_DRAFT) for job in writing)
        return len(writing) < min(at_once, (affordable() or at_once) + stalled)

    waiting, reading, writing = map(Drafted, stories), list[_Job](), list[_Job]()
    with ThreadPoolExecutor(PAGES_AT_ONCE + at_once) as pool:
        while True:
            reading += [_Job(each, pool.submit(read, each)) for each in islice(waiting, PAGES_AT_ONCE - len(reading))]
            if not (reading or writing):
                return
            running = {job.future for job in (*reading, *writing) if not job.future.done()}
            with_keys_locked = next(
                (job for job in reading if job.future not in running or not job.has_taken(SLOW_PAGE)), None
            )
            if finished := next((job for job in writing if job.future not in running), None):
                writing.remove(finished)
                yield finished.drafted, finished.future.exception()
            elif with_keys_locked and with_keys_locked.future not in running and has_room():
                reading.remove(with_keys_locked)
                if error := with_keys_locked.future.exception():
                    yield with_keys_locked.drafted, error
                elif admit(with_keys_locked.drafted.story):
                    writing.append(_Job(with_keys_locked.drafted, pool.submit(write, with_keys_locked.drafted)))
            else:
                wait(running, timeout=0.5, return_when=FIRST_COMPLETED)


def _complete(drafted: Drafted, reasons: dict[str, str]) -> None:
    """Add the headline draft, with the reason, wherever the model's is missing, then attach previews and files."""
    story = drafted.story
    left_out = without_article(drafted.no_article)
    for name, channel in story.post_channels.items():
        if name not in drafted.drafts:
            notes = [f"headline draft: {reasons[name]}"] if name in reasons else []
            linked = replace(story, link=story.link_for(name))
            try:
                drafted.drafts[name] = headline_draft(linked, channel, notes, story.images_for(name))
            except Refused as error:
                left_out.append(f'no draft for "{name}": {error}')
    if not drafted.drafts:
        raise (Refused if story.post_channels else NoArticle)("; ".join(left_out))
    for name, draft in drafted.drafts.items():
        prepared = story.previews.get(name)
        notes = [*draft.notes, *left_out, *(prepared.notes if prepared else ())]
        if draft.drafter not in (HEADLINE, HUMAN) and story.page.problem:
            notes.append(f"drafted from the feed's summary: {story.page.problem}")
        has_card = prepared and (draft.kind == "article" or story.channels[name].needs_link_preview)
        card = {"spare_card" if draft.images else "card": prepared.card if prepared and has_card else None}
        attached = {"kind": "clip", "media": story.clip.media} if story.clip else card
        drafted.drafts[name] = draft.model_copy(update={"notes": tuple(notes), **attached})
