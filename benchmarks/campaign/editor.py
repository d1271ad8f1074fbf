"""The campaign's editor, who goes only by what newsposts shows, and never looks at a platform."""

import contextlib
import random
from collections import defaultdict
from datetime import datetime, timedelta

from benchmarks.campaign.audit import story_number, with_file
from benchmarks.campaign.timing import PATIENCE
from newsposts_dagster.actions.correct import reschedule
from newsposts_dagster.actions.decide import Approval, approve, reject
from newsposts_dagster.actions.resolve import resolve
from newsposts_dagster.actions.revise import reopen
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.review.passes import ask_editors
from newsposts_dagster.store.items import load_item
from newsposts_dagster_tests.newsroom import EDITOR

EMBARGO = timedelta(hours=6)
EMBARGOED = "state = 'scheduled' AND wanted_at > now() + interval '1 hour'"

_SAFE_TO_RESEND = """
SELECT item_hash, channel FROM publish_log p
WHERE state = 'failed' OR state = 'needs_person' AND platform_post_id IS NULL AND EXISTS (
    SELECT FROM publish_attempts a WHERE a.post_id = p.id AND event = 'looked' AND detail = 'not found'
                                     AND a.at > p.attempt_deadline + make_interval(secs => %s))"""

_NAMED_BY_THE_EVIDENCE = r"""
SELECT DISTINCT item_hash, channel, substring(detail FROM '^video (\S+) has its words') AS id
FROM publish_log p JOIN publish_attempts a ON a.post_id = p.id
WHERE state = 'needs_person' AND p.platform_post_id IS NULL AND detail LIKE 'video % has its words%'"""

_CHANNELS_LEFT = """
SELECT concat_ws(' ', name, 'held:', held, 'account:', account) FROM channels
WHERE renamed_to IS NULL AND (name <> ALL(%s::text[]) OR account IS NULL)"""


class Editor:
    """Of every ten stories, one is embargoed, one gets a time soon, and one is approved late."""

    def __init__(self, stories: int, rng: random.Random, shift: int = 0) -> None:
        """Each `shift` makes other choices about the same stories."""
        self._stories, self._rng, self._shift = stories, rng, shift
        self.approved: dict[str, dict[str, str]] = defaultdict(dict)  # by account and story number, the text and file
        self.not_before: dict[str, datetime] = {}  # by story number
        self.approved_late: list[str] = []  # items

    def _place(self, number: int) -> int:
        return (number + self._shift) % with_spares(self._stories)

    def _undecided(self, db: Db) -> list[tuple[int, str, str]]:
        query = "SELECT item_hash, title, status FROM items WHERE status IN ('pending_approval', 'filtered')"
        items = db.all(tuple[str, str, str], query)
        return sorted((int(story_number(title)), item, status) for item, title, status in items)

    def _approve(self, db: Db, config: Config, number: int, item: str, send_at: datetime | None = None) -> None:
        decision = approve(db, config, EDITOR, item, load_item(db, item).revision_id, Approval(send_at=send_at))
        for name, draft in decision.approved.items():
            self.approved[account_of(name)].setdefault(
                str(number), with_file(draft.text, draft.media and draft.media.digest)
            )

    def decide_most(self, db: Db, config: Config) -> None:
        """Stories past the number to approve are rejected, or left waiting."""
        for number, item, _ in self._undecided(db):
            waits = {3: timedelta(seconds=self._rng.uniform(2, self._stories / 3)), 7: EMBARGO}
            if (place := self._place(number)) >= self._stories:
                if place % 2:
                    reject(db, config, EDITOR, item)
            elif wait := waits.get(place % 10):
                # A story's post and its clip are two items, which must get one time.
                self._approve(db, config, number, item, self.not_before.setdefault(str(number), now() + wait))
            elif place % 10 == 5:
                self.approved_late.append(item)
            else:
                self._approve(db, config, number, item)

    def approve_the_rest(self, db: Db, config: Config) -> None:
        """After a restore, this approves again what may have been posted since the backup."""
        for number, item, status in self._undecided(db):
            if self._place(number) < self._stories:
                if status == "filtered":
                    if reopen(db, config, EDITOR, item) is None:
                        left = db.all(str, _CHANNELS_LEFT, [list(config.channels)])
                        raise RuntimeError(f"story {number} needs a new draft. Renames not followed: {left}")
                    ask_editors(db, config)
                self._approve(db, config, number, item, now())

    def settle(self, db: Db, config: Config) -> None:
        """Accept what the evidence names. Resend what failed, or was searched for in vain long after its request."""
        for item, channel, post_id in db.all(tuple[str, str, str], _NAMED_BY_THE_EVIDENCE):
            with contextlib.suppress(Refused):
                resolve(db, config, EDITOR, item, channel, Posted(post_id))
        for item, channel in db.all(tuple[str, str], _SAFE_TO_RESEND, [PATIENCE]):
            with contextlib.suppress(Refused):  # it has turned up meanwhile, or its channel is away
                resolve(db, config, EDITOR, item, channel, "resend", warned=True)

    def lift_embargoes(self, db: Db, config: Config) -> None:
        self.not_before = {number: min(time, now()) for number, time in self.not_before.items()}
        for item, channel in db.all(tuple[str, str], f"SELECT item_hash, channel FROM publish_log WHERE {EMBARGOED}"):
            reschedule(db, config, EDITOR, item, channel, now())


def with_spares(stories: int) -> int:
    """How many a round drafts, so that this many are approved."""
    return stories + max(2, stories // 10)


def account_of(channel: str) -> str:
    """A channel's first name, which a rename only adds to."""
    return channel.partition("_")[0]
