"""The drafting stage: lease items, draft them side by side, and commit each as it finishes."""

import logging
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from newsposts_dagster.clients.model.calls import Model
from newsposts_dagster.clients.model.failures import Paused, Unavailable
from newsposts_dagster.clients.model.spending import record_calls, recorder
from newsposts_dagster.core.database import Db, Run, advisory_lock, scalar
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import count, explain
from newsposts_dagster.drafting import pause, queue
from newsposts_dagster.drafting.articles.selection import Commissioner, NotYet, is_overtaken
from newsposts_dagster.drafting.backlog import report_backlog
from newsposts_dagster.drafting.identity import is_distinct, submitted_host
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.story import Drafted, NoArticle, Story, without_article
from newsposts_dagster.rules.identity import NO_CHANNEL
from newsposts_dagster.rules.workload import ReviewRules
from newsposts_dagster.store.clips import load_clip
from newsposts_dagster.store.crashes import CrashGuard
from newsposts_dagster.store.media import store_image
from newsposts_dagster.store.revisions import add_revision, taken_channels
from newsposts_dagster.store.routing import channels_of

log = logging.getLogger(__name__)


@dataclass
class DraftingResult:
    drafted: int = 0
    stale: int = 0
    waiting: int = 0
    waiting_for: str = ""
    filtered: int = 0
    no_article: int = 0
    next_poll: int = 0
    failed: int = 0
    outages: list[str] = field(default_factory=list)  # one for each item that the model left undrafted
    paused: Paused | None = None
    has_channels: bool = True
    declined: bool = False  # the model answered, with no article

    @property
    def answered(self) -> bool:
        return self.drafted > 0 or self.declined

    @property
    def summary(self) -> str:
        if not self.has_channels:
            return "No posts are drafted, since newsposts.yaml has no channels."
        parts = {
            f"Drafted {count(self.drafted, 'story', 'stories')}.": self.drafted,
            f"{self.waiting:,} wait for {self.waiting_for}.": self.waiting and not self.paused,
            f"{self.waiting:,} wait, since {self.paused}.": self.paused,
            f"{self.next_poll:,} must wait for a later poll's articles.": self.next_poll,
            f"{self.no_article:,} got no article; see newsposts items.": self.no_article,
            f"{self.stale:,} passed max_age while waiting.": self.stale,
            f"{self.filtered:,} had no channel to go to; see newsposts items.": self.filtered,
            f"{self.failed:,} could not be drafted; see newsposts status.": self.failed,
        }
        said = " ".join(text for text, number in parts.items() if number)
        return f"{'' if self.drafted else 'Drafted nothing. '}{said or 'No fresh story is waiting.'}"


def draft_items(db: Db, settings: DraftingSettings, run: Run, rules: ReviewRules) -> DraftingResult:
    result = DraftingResult(stale=queue.retire_stale(db, run, settings.max_age), has_channels=bool(settings.channels))
    lease, tried = f"drafting {uuid.uuid4()}", list[str]()
    commissioner, guard = Commissioner(db, settings), CrashGuard(db, "draft")
    with advisory_lock(db, lease, wait=0):
        # An item that is filtered or fails gives its room to the next, unless the model is down.
        while not (result.outages or result.paused) and (
            items := queue.lease_items(db, run, lease, rules, settings.zone, tried, commissioner.can_take_no_more)
        ):
            tried += [item.item_hash for item in items]
            for group in guard.groups(items, lambda item: item.item_hash):
                result.paused = result.paused or pause.reason_to_wait(db, settings)
                if not result.paused:
                    with guard.holding([item.item_hash for item in group]):
                        if stories := list(_stories(db, settings, commissioner, group, result)):
                            failed_before = {item.item_hash for item in group if item.failed_at}
                            _draft_all(db, settings, run, lease, stories, failed_before, result)
        db.execute("UPDATE items SET leased_by = NULL WHERE leased_by = %s", [lease])
    if result.paused:
        log.warning("Drafting is paused: %s", result.paused)
        pause.pause_drafting(db, result.paused)
        reason = f"drafting is paused: {result.paused}"
    else:
        pause.resume_if_over(db, settings, answered=result.answered)
        result.waiting_for = queue.room(db, rules, settings.zone).limit
        reason = f"waiting for {result.waiting_for}"
    pause.watch_unpriced_calls(db, settings)
    if commissioner.can_take_no_more and not result.paused:
        queue.put_off(db, run, settings.articles.per_poll)
    result.waiting, result.next_poll = queue.mark_waiting(db, run, reason)
    if run.live:
        report_backlog(db, rules, settings.zone)
    return result


def _stories(
    db: Db, settings: DraftingSettings, commissioner: Commissioner, items: list[Any], result: DraftingResult
) -> Iterator[Story]:
    """Of the items that there is something to draft for now."""
    for item in items:
        if (story := _story(db, settings, item)) is None:
            result.filtered += 1
            continue
        try:
            story = commissioner.consider(item, story)
        except NotYet:
            queue.put_one_off(db, item.item_hash, settings.articles.per_poll)
            continue
        if story.channels:
            yield story
        else:
            _pass_over(db, item.leased_by, story, "; ".join(without_article(story.no_article)), result)


def _pass_over(db: Db, lease: str, story: Story, why: str, result: DraftingResult) -> None:
    result.no_article += db.execute(
        "UPDATE items SET status = 'filtered', reason = %s, leased_by = NULL WHERE item_hash = %s AND leased_by = %s",
        [f"{why}; to ask for one, run newsposts review reopen {story.item_hash[:8]}", story.item_hash, lease],
    ).rowcount


def _story(db: Db, settings: DraftingSettings, item: Any) -> Story | None:
    taken, clip = taken_channels(db, item.item_hash), load_clip(db, item.item_hash)
    channels = {name: c for name, c in channels_of(db, settings, item.item_hash).items() if name not in taken}
    if channels:
        own_host = submitted_host(db, item) or settings.own_host(item.source)
        return Story(item.item_hash, item.title, item.summary, item.link, channels, item.note, own_host, clip=clip)
    db.execute(
        "UPDATE items SET status = 'filtered', reason = %s, leased_by = NULL WHERE item_hash = %s",
        [f"{NO_CHANNEL} this clip" if clip else f'{NO_CHANNEL} stories from "{item.source}"', item.item_hash],
    )
    return None


def _draft_all(
    db: Db,
    settings: DraftingSettings,
    run: Run,
    lease: str,
    stories: list[Story],
    failed_before: set[str],
    result: DraftingResult,
) -> None:
    from newsposts_dagster.drafting.drafter import draft_stories  # heavy, and a quiet poll has no use for it

    def admit(story: Story) -> bool:
        result.paused = result.paused or pause.reason_to_wait(db, settings)
        return not result.paused and is_distinct(db, story, lease)

    def affordable() -> int | None:
        if not (result.answered or result.failed) and pause.recorded_pause(db):
            return 1  # it finds out whether the pause is over
        return pause.stories_affordable(db, settings)

    log.info("Drafting %s", count(len(stories), "story", "stories"))
    failed: list[tuple[Story, BaseException]] = []
    model_works = False
    for drafted, error in draft_stories(settings, takewhile(lambda _: not result.paused, stories), admit, affordable):
        story = drafted.story
        if error is None:
            model_works = True
            if _save(db, run, lease, story, drafted):
                result.drafted += 1
                log.info("Drafted %s: %s", story.item_hash[:8], story.title)
            continue
        record_calls(db, drafted.replies, "draft", story.item_hash)
        if isinstance(error, Paused):
            result.paused = error
        elif isinstance(error, NoArticle):
            model_works = result.declined = True
            _pass_over(db, lease, story, str(error), result)
        else:
            failed.append((story, error))
            result.failed += 1
    if not model_works and any(story.item_hash in failed_before and _may_be_its_fault(e) for story, e in failed):
        model_works = _answers_without_a_story(db, settings)
    for story, error in failed:
        if _fail(db, story, error, model_works):
            result.outages.append(explain(error))


def _may_be_its_fault(error: BaseException) -> bool:
    """A refused key or a rate limit never is."""
    return isinstance(error, Outage) and not isinstance(error, Unavailable)


def _answers_without_a_story(db: Db, settings: DraftingSettings) -> bool:
    try:
        return bool(settings.model and Model(settings.model).probe(recorder(db, "probe")))
    except Outage:
        return False


def _save(db: Db, run: Run, lease: str, story: Story, drafted: Drafted) -> bool:
    with db.transaction():
        overtaken = is_overtaken(db, drafted)  # then it stays in line, and the next run sees the other article
        holder = scalar(db, "SELECT leased_by FROM items WHERE item_hash = %s FOR NO KEY UPDATE", [story.item_hash])
        revision_id = None
        if holder == lease and not overtaken:
            images = {card.image.digest: card.image for card in story.cards.values() if card.image}
            for digest in sorted(images):  # in one order, so two workers cannot deadlock
                store_image(db, images[digest])
            revision_id = add_revision(
                db,
                story.item_hash,
                drafted.drafts,
                origin="draft",
                source_text=story.source_text,
                prompt_version=drafted.prompt_version,
                run_id=run.id,
            )
            db.execute(
                "UPDATE draft_requests SET revision_id = %s WHERE item_hash = %s AND revision_id IS NULL",
                [revision_id, story.item_hash],
            )
        record_calls(db, drafted.replies, "draft", story.item_hash, revision_id)
    return revision_id is not None


def _fail(db: Db, story: Story, error: BaseException, model_works: bool) -> bool:
    """Record the failure, and say whether it counts as an outage.

    A model that gives no answer is the item's fault only if it answers other requests: now, or all through the
    time since this one last failed, which the bounded attempts then confirm.
    """
    outage, suspect = isinstance(error, Outage), _may_be_its_fault(error)
    own_fault = not outage or (suspect and model_works)
    failures = scalar(
        db,
        """UPDATE items
           SET status = 'failed', reason = %(reason)s, leased_by = NULL, failed_at = now(),
               draft_failures = draft_failures + (%(own_fault)s OR %(suspect)s AND EXISTS (
                   SELECT FROM model_calls m WHERE called_at > failed_at AND m.item_hash <> items.item_hash))::int
           WHERE item_hash = %(item)s AND status IN ('new', 'failed') RETURNING draft_failures""",
        {"item": story.item_hash, "reason": explain(error), "own_fault": own_fault, "suspect": suspect},
    )
    log.warning("Could not draft %s: %s", story.item_hash[:8], explain(error))
    if failures is not None and failures >= queue.MOST_FAILURES:
        db.execute(
            "UPDATE items SET reason = %s WHERE item_hash = %s",
            [f"gave up after {failures} tries: {explain(error)}; run newsposts review reopen", story.item_hash],
        )
        return False
    return outage
