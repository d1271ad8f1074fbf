"""The drafting stage: lease items, draft them side by side, and commit each as it finishes."""

import logging
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from newsposts_dagster.clients.model.calls import Model
from newsposts_dagster.clients.model.failures import Paused, Unavailable
from newsposts_dagster.clients.model.spending import record_calls, recorder
from newsposts_dagster.core.database import Db, Run, advisory_lock
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import count, explain
from newsposts_dagster.drafting import pause, queue
from newsposts_dagster.drafting.articles.selection import ArticleSelector, NotYet, is_overtaken
from newsposts_dagster.drafting.backlog import report_backlog
from newsposts_dagster.drafting.canonical_link import is_distinct
from newsposts_dagster.drafting.edit_checks import check_edits
from newsposts_dagster.drafting.load_story import load_story
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.story import Drafted, NoArticle, Story, without_article
from newsposts_dagster.drafting.verifier_alert import watch_verifier
from newsposts_dagster.rules.workload import ReviewRules
from newsposts_dagster.store import items
from newsposts_dagster.store.article_watch import record_baseline
from newsposts_dagster.store.crashes import CrashGuard
from newsposts_dagster.store.examples import record_shown
from newsposts_dagster.store.item_reasons import Reason, ReasonCode
from newsposts_dagster.store.items import Item
from newsposts_dagster.store.media import store_image
from newsposts_dagster.store.revisions import add_revision

log = logging.getLogger(__name__)

FEW = 3  # of a burst, drafted before the rest are compared
ROOM_FOR_EACH = 5  # free places in the review queue, for each of those


@dataclass
class DraftingResult:
    drafted: int = 0
    not_checked: int = 0  # of those drafted
    edits: int = 0  # given to the verifier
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
            f"{self.not_checked:,} could not be checked by the verifier; see newsposts doctor.": self.not_checked,
            f"Gave {count(self.edits, 'edit')} to the verifier.": self.edits,
            f"{self.waiting:,} wait for {self.waiting_for}.": self.waiting and not self.paused,
            f"{self.waiting:,} wait, since {self.paused}.": self.paused,
            f"{self.next_poll:,} must wait for a later poll's articles.": self.next_poll,
            f"{self.no_article:,} got no article; see newsposts items.": self.no_article,
            f"{self.stale:,} passed max_age while waiting.": self.stale,
            f"{self.filtered:,} had no channel to go to; see newsposts items.": self.filtered,
            f"{self.failed:,} could not be drafted; see newsposts status.": self.failed,
        }
        said = " ".join(text for text, number in parts.items() if number)
        return f"{'' if self.drafted else 'Drafted nothing. '}{said or 'No story awaits a draft.'}"


def draft_items(db: Db, settings: DraftingSettings, run: Run, rules: ReviewRules) -> DraftingResult:
    edits = check_edits(db, settings)
    stale = items.expire_undrafted(db, run, settings.max_age)
    result = DraftingResult(stale=stale, edits=edits, has_channels=bool(settings.channels))
    selector = ArticleSelector(db, settings)
    _draft_in_turn(db, settings, run, rules, selector, result)
    if result.paused:
        log.warning("Drafting is paused: %s", result.paused)
        pause.pause_drafting(db, result.paused)
        items.explain_wait(db, run, ReasonCode.DRAFTING_PAUSED.worded(why=result.paused))
    else:
        pause.resume_if_over(db, settings, answered=result.answered)
        if selector.is_full:
            items.explain_wait(db, run, _later_poll(settings))
        result.waiting_for = queue.capacity(db, rules, settings.zone).limit
        items.explain_wait(db, run, ReasonCode.NO_ROOM.worded(limit=result.waiting_for))
    pause.watch_unpriced_calls(db, settings)
    if result.drafted or result.edits or not settings.verifier:
        watch_verifier(db, settings)
    result.waiting, result.next_poll = queue.count_waiting(db, run)
    if run.live:
        report_backlog(db, rules, settings.zone)
    return result


def draft_a_few(db: Db, settings: DraftingSettings, run: Run, rules: ReviewRules) -> int:
    """Of a burst whose other stories are still being compared, and may be better. Returns how many it drafted.

    Articles wait for the whole poll, since they are limited by the poll and draw on an event's other reports.
    """
    result, most = DraftingResult(), min(FEW, queue.capacity(db, rules, settings.zone).stories // ROOM_FOR_EACH)
    if most > 0 and not any("article" in channel.takes for channel in settings.channels.values()):
        items.expire_undrafted(db, run, settings.max_age)
        _draft_in_turn(db, settings, run, rules, ArticleSelector(db, settings), result, most)
    return result.drafted


def _draft_in_turn(
    db: Db,
    settings: DraftingSettings,
    run: Run,
    rules: ReviewRules,
    selector: ArticleSelector,
    result: DraftingResult,
    most: int | None = None,
) -> None:
    lease, tried, guard = f"drafting {uuid.uuid4()}", list[str](), CrashGuard(db, "draft")
    with advisory_lock(db, lease, wait=0):
        # An item that is filtered or fails gives its room to the next, unless the model is down.
        while not (result.outages or result.paused or (most and tried)) and (
            leased := queue.lease_next(db, run, lease, rules, settings.zone, tried, selector.is_full, most)
        ):
            tried += [item.item_hash for item in leased]
            for group in guard.groups(leased, lambda item: item.item_hash):
                result.paused = result.paused or pause.reason_to_wait(db, settings)
                if not result.paused:
                    with guard.holding([item.item_hash for item in group]):
                        if stories := list(_stories(db, settings, selector, lease, group, result)):
                            failed_before = {item.item_hash for item in group if item.failed_at}
                            _draft_all(db, settings, run, lease, stories, failed_before, result)
        items.end_lease(db, lease)


def _later_poll(settings: DraftingSettings) -> Reason:
    return ReasonCode.LATER_POLL.worded(articles=count(settings.articles.per_poll, "article"))


def _stories(
    db: Db, settings: DraftingSettings, selector: ArticleSelector, lease: str, group: list[Item], result: DraftingResult
) -> Iterator[Story]:
    """A story for each item that has something to draft now. The others are filtered or put off."""
    from newsposts_dagster.drafting.examples import LessonChooser  # a quiet poll has no use for it

    lessons = LessonChooser(db, settings)
    for item in group:
        story = load_story(db, settings, item)
        if not story.channels:
            what = "this clip" if story.clip else f'stories from "{item.source}"'
            result.filtered += items.filter_leased(db, item.item_hash, lease, ReasonCode.NO_CHANNEL.worded(what=what))
            continue
        try:
            story = selector.consider(item, story)
        except NotYet:
            items.put_off(db, item.item_hash, _later_poll(settings))
            continue
        if story.channels:
            yield lessons.add_to(story)
        else:
            result.no_article += _filter_no_article(db, lease, story, "; ".join(without_article(story.no_article)))


def _filter_no_article(db: Db, lease: str, story: Story, why: str) -> bool:
    reason = ReasonCode.NO_ARTICLE.worded(why=why, item=story.item_hash[:8])
    return items.filter_leased(db, story.item_hash, lease, reason)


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
            if _save(db, run, lease, drafted):
                result.drafted += 1
                result.not_checked += any(draft.check == "failed" for draft in drafted.drafts.values())
                log.info("Drafted %s: %s", story.item_hash[:8], story.title)
            continue
        record_calls(db, drafted.replies, "draft", story.item_hash)
        if isinstance(error, Paused):
            result.paused = error
        elif isinstance(error, NoArticle):
            model_works = result.declined = True
            result.no_article += _filter_no_article(db, lease, story, str(error))
        else:
            failed.append((story, error))
            result.failed += 1
    if not model_works and any(story.item_hash in failed_before and _may_be_its_fault(e) for story, e in failed):
        model_works = _answers_without_a_story(db, settings)
    for story, error in failed:
        if _fail(db, story, error, model_works):
            result.outages.append(explain(error))


def _may_be_its_fault(error: BaseException) -> bool:
    """Whether the story may have caused this outage. It cannot cause a refused key or a rate limit."""
    return isinstance(error, Outage) and not isinstance(error, Unavailable)


def _answers_without_a_story(db: Db, settings: DraftingSettings) -> bool:
    try:
        return bool(settings.model and Model(settings.model).probe(recorder(db, "probe")))
    except Outage:
        return False


def _save(db: Db, run: Run, lease: str, drafted: Drafted) -> bool:
    story = drafted.story
    with db.transaction():
        overtaken = is_overtaken(db, drafted)  # then it stays in line, and the next run sees the other article
        holder = items.load_item(db, story.item_hash, lock=True).leased_by
        revision_id = None
        if holder == lease and not overtaken:
            for image in story.preview_images:
                store_image(db, image)
            revision_id = add_revision(
                db,
                story.item_hash,
                drafted.drafts,
                origin="draft",
                source_text=story.source_text,
                prompt_version=drafted.prompt_version,
                run_id=run.id,
            )
            record_shown(db, revision_id, story.lessons.examples, story.lessons.rules)
            items.answer_draft_requests(db, story.item_hash, revision_id)
            record_baseline(db, story.item_hash, story.page)
        record_calls(db, drafted.replies, "draft", story.item_hash, revision_id)
    return revision_id is not None


def _fail(db: Db, story: Story, error: BaseException, model_works: bool) -> bool:
    """Record the failure, and say whether it counts as an outage.

    When the model gives no answer, the item is blamed only if the model answers other requests.
    """
    outage, suspect = isinstance(error, Outage), _may_be_its_fault(error)
    own_fault = not outage or (suspect and model_works)
    log.warning("Could not draft %s: %s", story.item_hash[:8], explain(error))
    gave_up = items.fail_draft(db, story.item_hash, explain(error), own_fault=own_fault, suspect=suspect)
    return outage and not gave_up
