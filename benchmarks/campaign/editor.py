"""The campaign's editor, who goes by what newsposts shows, and looks at a platform only where newsposts cannot."""

import contextlib
import random
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from benchmarks.campaign.changes import Change, Changes, account_of
from benchmarks.campaign.stories import Part, as_approved
from benchmarks.campaign.timing import PATIENCE
from newsposts_dagster.actions.correct import reschedule
from newsposts_dagster.actions.decide import Approval, approve, reject
from newsposts_dagster.actions.resolve import Resolution, resolve
from newsposts_dagster.actions.revise import reopen
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.config import Config
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.review.passes import ask_editors
from newsposts_dagster.store.items import load_item
from newsposts_dagster_tests.fakes.platform import FakePlatform
from newsposts_dagster_tests.newsroom import EDITOR

EMBARGO = timedelta(hours=6)
EMBARGOED = "state = 'scheduled' AND wanted_at > now() + interval '1 hour'"

CHANGES: dict[int, Change] = {2: "retract", 4: "correct", 6: "correct", 9: "retract"}  # by a story's place in ten

# `resolve` settles a thread's first stuck part.
_STUCK = """
SELECT item_hash, channel, final_text AS text, state = 'failed' AS has_failed, (at < now()) IS TRUE AS has_landed,
       EXISTS (
    SELECT FROM publish_attempts a
    WHERE a.post_id = p.id AND event = 'looked' AND detail = 'not found' AND a.at > p.at) AS was_not_found
FROM (SELECT DISTINCT ON (item_hash, channel) *, attempt_deadline + make_interval(secs => %s) AS at FROM post_parts
      WHERE state IN ('failed', 'needs_person') ORDER BY item_hash, channel, part) p
WHERE platform_post_id IS NULL"""

_NAMED_BY_THE_EVIDENCE = r"""
SELECT DISTINCT item_hash, channel, substring(detail FROM '^video (\S+) has its words') AS id
FROM publish_log p JOIN publish_attempts a ON a.post_id = p.id
WHERE state = 'needs_person' AND p.platform_post_id IS NULL AND detail LIKE 'video % has its words%'"""

_CHANNELS_LEFT = """
SELECT concat_ws(' ', name, 'held:', held, 'account:', account) FROM channels
WHERE renamed_to IS NULL AND (name <> ALL(%s::text[]) OR account IS NULL)"""


class Stuck(NamedTuple):
    item_hash: str
    channel: str
    text: str
    has_failed: bool
    has_landed: bool  # no request for it can still land
    was_not_found: bool  # by a search since then


class Editor:
    """Of every ten stories, one is embargoed, one gets a time soon, one is approved late, and four are changed."""

    def __init__(self, stories: int, rng: random.Random, fakes: Mapping[str, FakePlatform], shift: int = 0) -> None:
        """Each `shift` makes other choices about the same stories."""
        self._stories, self._rng, self._fakes, self._shift = stories, rng, fakes, shift
        self.changes = Changes(rng, fakes)
        self.approved: dict[str, dict[Part, list[str]]] = defaultdict(dict)  # by account, each form with the last last
        self.not_before: dict[int, datetime] = {}  # by story
        self.approved_late: list[str] = []  # items

    def _place(self, number: int) -> int:
        return (number + self._shift) % with_spares(self._stories)

    def _undecided(self, db: Db) -> list[tuple[int, str, str]]:
        query = "SELECT item_hash, title, status FROM items WHERE status IN ('pending_approval', 'filtered')"
        items = db.all(tuple[str, str, str], query)
        return sorted((Part.of(title).story, item, status) for item, title, status in items)

    def _approve(self, db: Db, config: Config, number: int, item: str, send_at: datetime | None = None) -> None:
        decision = approve(db, config, EDITOR, item, load_item(db, item).revision_id, Approval(send_at=send_at))
        for name, draft in decision.approved.items():
            self._note_approval(name, draft)
        if change := CHANGES.get(self._place(number) % 10):
            self.changes.plan(item, change, {account_of(name): draft for name, draft in decision.approved.items()})

    def _note_approval(self, channel: str, draft: Draft) -> None:
        for form in as_approved(draft):
            if form not in (forms := self.approved[account_of(channel)].setdefault(Part.of(form), [])):
                forms.append(form)

    def make_changes(self, db: Db, config: Config) -> int:
        """Returns how many are left."""
        return self.changes.make(db, config, self._note_approval)

    def decide_most(self, db: Db, config: Config) -> None:
        """Stories past the number to approve are rejected, or left waiting."""
        for number, item, _ in self._undecided(db):
            waits = {3: timedelta(seconds=self._rng.uniform(2, self._stories / 3)), 7: EMBARGO}
            if (place := self._place(number)) >= self._stories:
                if place % 2:
                    reject(db, config, EDITOR, item)
            elif wait := waits.get(place % 10):
                # A story's post and its clip are two items, which must get one time.
                self._approve(db, config, number, item, self.not_before.setdefault(number, now() + wait))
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
        seen_at = db.one(datetime, "SELECT clock_timestamp()")
        for stuck in db.all(Stuck, _STUCK, [PATIENCE]):
            if how := self._resolution(stuck):
                with contextlib.suppress(Refused):  # it has turned up meanwhile, or its channel is away
                    resolve(db, config, EDITOR, stuck.item_hash, stuck.channel, how, seen_at, warned=True)

    def _resolution(self, stuck: Stuck) -> Resolution | None:
        account, part = account_of(stuck.channel), Part.of(stuck.text)
        fake, change = self._fakes.get(account), self.changes.made.get((account, part.story))
        if fake is None or change == "retract":
            return None
        if stuck.has_failed:
            return "resend"
        # After a restore, newsposts searches for the text that it had before a correction.
        if fake.searching and change != "correct":
            return "resend" if stuck.was_not_found else None
        if not stuck.has_landed:
            return None
        return next((Posted(post_id) for post_id, text in fake.live.items() if Part.of(text) == part), "resend")

    def lift_embargoes(self, db: Db, config: Config) -> None:
        self.not_before = {number: min(time, now()) for number, time in self.not_before.items()}
        for item, channel in db.all(tuple[str, str], f"SELECT item_hash, channel FROM publish_log WHERE {EMBARGOED}"):
            reschedule(db, config, EDITOR, item, channel, now())


def with_spares(stories: int) -> int:
    """How many a round drafts, so that this many are approved."""
    return stories + max(2, stories // 10)
