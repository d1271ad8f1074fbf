"""The campaign's corrections and retractions, half of which are made while their threads are going out."""

import contextlib
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from benchmarks.campaign.stories import Part
from benchmarks.campaign.timing import PATIENCE
from newsposts_dagster.actions.correct import correct, retract
from newsposts_dagster.actions.resolve import resolve
from newsposts_dagster.config import Config
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.post_parts import Edit
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster_tests.fakes.platform import FakePlatform
from newsposts_dagster_tests.newsroom import EDITOR

Change = Literal["correct", "retract"]

# Where newsposts cannot search, a retraction always fails for a part that was dropped while in doubt.
_THREADS = """
SELECT p.item_hash, p.channel, min(p.final_text) FILTER (WHERE part = 0) AS text, bool_or(attempt > 0) AS has_begun,
       count(*) FILTER (WHERE p.state = 'published') AS published, bool_or(q.state IS NOT NULL) AS is_requested,
       coalesce(bool_or(q.state = 'failed' AND p.state <> 'dropped'), false) AS has_failed,
       bool_or(p.state = 'needs_person' AND platform_post_id IS NULL) AS is_in_doubt,
       coalesce(max(attempt_deadline) + make_interval(secs => %s) < now(), true) AS has_landed
FROM post_parts p LEFT JOIN LATERAL (
    SELECT state FROM post_requests WHERE post_id = p.id AND kind <> 'complete' ORDER BY id DESC LIMIT 1) q ON true
WHERE p.item_hash = ANY(%s::text[]) GROUP BY p.item_hash, p.channel"""


class Thread(NamedTuple):
    item_hash: str
    channel: str
    text: str
    has_begun: bool
    published: int  # parts
    is_requested: bool
    has_failed: bool
    is_in_doubt: bool
    has_landed: bool


class Changes:
    """The editor remembers each change, and makes it again if it fails, or if a restore makes newsposts forget it."""

    def __init__(self, rng: random.Random, fakes: Mapping[str, FakePlatform]) -> None:
        self._fakes = fakes
        self._is_midway: dict[tuple[str, int], bool] = defaultdict(lambda: rng.random() < 0.5)
        self._planned: dict[str, tuple[Change, Mapping[str, Draft]]] = {}  # by item, with its drafts by account
        self.made: dict[tuple[str, int], Change] = {}  # by account and story
        self.deleted_by_hand: Counter[str] = Counter()

    def plan(self, item: str, change: Change, drafts: Mapping[str, Draft]) -> None:
        self._planned[item] = change, {name: draft for name, draft in drafts.items() if draft.kind == "post"}

    def make(self, db: Db, config: Config, approving: Callable[[str, Draft], None]) -> int:
        """Returns how many are still to be made. `approving` is told of each correction, with its channel."""
        left = 0
        for thread in db.all(Thread, _THREADS, [PATIENCE, list(self._planned)]):
            (change, drafts), account = self._planned[thread.item_hash], account_of(thread.channel)
            channel, key = config.channels.get(thread.channel), (account, Part.of(thread.text).story)
            if account not in drafts.keys() & self._fakes.keys() or (thread.is_requested and not thread.has_failed):
                continue
            if channel and change == "correct" and channel.cannot_correct:
                continue
            left += 1
            is_due = thread.has_begun if self._is_midway[key] else thread.published == len(drafts[account].parts)
            if not channel or not (is_due or key in self.made):
                continue
            self.made[key] = change
            with contextlib.suppress(Refused):  # the channel has just been renamed, or the post has moved on
                if change == "correct":
                    approving(thread.channel, corrected := _corrected(drafts[account]))
                    correct(
                        db, config, EDITOR, thread.item_hash, thread.channel, Edit(corrected.text, corrected.replies)
                    )
                elif not (thread.has_failed and thread.is_in_doubt):
                    retract(db, config, EDITOR, thread.item_hash, thread.channel)
                elif thread.has_landed:
                    self._delete_by_hand(*key)
                    resolve(db, config, EDITOR, thread.item_hash, thread.channel, "drop")
                    retract(db, config, EDITOR, thread.item_hash, thread.channel)
        return left

    def _delete_by_hand(self, account: str, story: int) -> None:
        """As the alert asks, when newsposts cannot find a post that it must delete."""
        with (fake := self._fakes[account]).lock:
            for post_id, text in reversed(fake.live.items()):
                if Part.of(text).story == story:
                    fake.delete_by_hand(post_id)
                    self.deleted_by_hand[account] += 1


def _corrected(draft: Draft) -> Draft:
    """Its first and last parts change."""
    ends = 0, len(draft.replies)
    text, *replies = (f"Corrected: {part}" if number in ends else part for number, part in enumerate(draft.parts))
    return draft.model_copy(update={"text": text, "replies": tuple(replies)})


def account_of(channel: str) -> str:
    """A channel's first name, which a rename only adds to."""
    return channel.partition("_")[0]
