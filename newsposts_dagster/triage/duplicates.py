"""Groups items into events, and flags those that repeat one. A clear repeat may also be folded: not drafted."""

import logging
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from newsposts_dagster.core.database import IN_RUN, Db, Run, advisory_lock
from newsposts_dagster.core.text import count
from newsposts_dagster.store.crashes import CrashGuard
from newsposts_dagster.store.items import EVER_REQUESTED, Item, fold, record_comparisons, select_items, unfold_orphans
from newsposts_dagster.store.routing import channels_of
from newsposts_dagster.triage.settings import TriageSettings

log = logging.getLogger(__name__)

BATCH = 2000
BURST = 300  # stories, which take over a second to compare
BEST_OF_BURST = 30
LOCK_WAIT = 300

_WAITING = f"status = 'new' AND compared_at IS NULL AND {IN_RUN}"
_BEST = f"""
WHERE item_hash IN (
    SELECT item_hash FROM items WHERE {_WAITING}
    ORDER BY (SELECT score FROM scores s WHERE s.item_hash = items.item_hash) DESC LIMIT %(most)s)
ORDER BY fresh_from, item_hash"""


@dataclass
class FlagResult:
    compared: int = 0
    flagged: int = 0
    folded: int = 0
    released: int = 0
    unjudged: int = 0
    judge_calls: int = 0

    @property
    def summary(self) -> str:
        parts = {
            f"Flagged {count(self.flagged, 'possible duplicate')}.": self.flagged,
            f"Folded {self.folded:,} into an earlier story's card.": self.folded,
            f"Unfolded {self.released:,} whose first story got no card.": self.released,
            f"The judge gave no verdict on {count(self.unjudged, 'close call')}.": self.unjudged,
        }
        return " ".join(text for text, number in parts.items() if number)


def flag_duplicates(db: Db, settings: TriageSettings, run: Run, so_far: FlagResult | None = None) -> FlagResult:
    result = so_far or FlagResult()
    result.released += unfold_orphans(db)
    if _waiting(db, run, 1):
        _compare(db, settings, iter(lambda: _waiting(db, run, BATCH), []), result)
    return result


def flag_best_of_burst(db: Db, settings: TriageSettings, run: Run, result: FlagResult) -> bool:
    """If hundreds wait, compares only the most promising, as if they had come a poll earlier."""
    if db.one(int, f"SELECT count(*) FROM items WHERE {_WAITING}", run.params) < BURST:
        return False

    def best() -> Iterator[list[Item]]:
        yield select_items(db, _BEST, {**run.params, "most": BEST_OF_BURST})

    _compare(db, settings, filter(None, best()), result)
    return True


def model_problem(db: Db) -> str | None:
    """Why the latest comparison went without the sentence model. A quiet poll does not clear this."""
    return db.first(str, "SELECT model_problem FROM recent_stories ORDER BY id DESC LIMIT 1")


def release_sentence_model() -> None:
    """Free the model's memory once the comparisons are done. If it was never loaded, this imports nothing."""
    if encoder := sys.modules.get("newsposts_dagster.triage.encoder"):
        encoder.unload_encoder()


def _waiting(db: Db, run: Run, most: int) -> list[Item]:
    where = f"WHERE {_WAITING} ORDER BY fresh_from, item_hash LIMIT %(most)s"
    return select_items(db, where, {**run.params, "most": most})


def _compare(db: Db, settings: TriageSettings, batches: Iterator[list[Item]], result: FlagResult) -> None:
    """Each batch is drawn under the lock, so that no other run has compared it."""
    from newsposts_dagster.triage.encoder import encoding_ahead, load_encoder, read_story
    from newsposts_dagster.triage.judge import Judge
    from newsposts_dagster.triage.recent import Recent, remember
    from newsposts_dagster.triage.scorer import compare

    rules, judge = settings.duplicates, Judge(db, settings, result.judge_calls)
    encoder, problem = load_encoder(rules)
    if problem:
        log.warning("Warning: %s", problem)

    def compare_batch(items: list[Item]) -> None:
        stories = [read_story(None, i.item_hash, i.fresh_from, i.title, i.summary) for i in items]
        recent = Recent(db, stories, rules.sentence_model)
        with encoding_ahead(encoder, stories) as encoded:
            matches = compare(stories, rules, recent.window, recent.stories, judge.review, encoded)
            flags = {story.id: match for story, match in zip(stories, matches, strict=True) if match and match.flagged}
        # Drafting takes an item once `compared_at` is set, so a fold must commit with it.
        with db.transaction():
            remember(db, stories, rules.sentence_model, problem)
            found = {item_hash: (match.earlier.id, match.reason) for item_hash, match in flags.items()}
            record_comparisons(db, {story.id: story.event for story in stories}, found)
            for item_hash, match in flags.items():
                if rules.fold and not match.close:
                    result.folded += fold_repeat(db, settings, item_hash, [member.id for member in match.members])
        result.compared += len(stories)
        result.flagged += len(flags)

    # One run compares at a time: two reports of an event, in two parallel runs, must see each other.
    with advisory_lock(db, "compare stories", LOCK_WAIT) as held:
        guard = CrashGuard(db, "compare")
        for waiting in batches if held else ():
            for items in guard.groups(waiting, lambda item: item.item_hash):
                with guard.holding([item.item_hash for item in items]):
                    compare_batch(items)
    result.unjudged += judge.unjudged
    result.judge_calls = judge.calls


def fold_repeat(db: Db, settings: TriageSettings, item_hash: str, members: Sequence[str]) -> bool:
    """Fold the item into the earliest of its event's members that goes to every channel that the item would."""
    for host in db.all(str, _HOSTS, [item_hash, list(members)]):
        if channels_of(db, settings, item_hash).keys() <= channels_of(db, settings, host).keys():
            fold(db, item_hash, host)
            return True
    return False


# Hosts have a review, or are in line for one. Nobody looks at a rejected or timed-out story's review again.
_HOSTS = f"""
SELECT host.item_hash FROM items, items host
WHERE items.item_hash = %s AND items.status = 'new' AND NOT {EVER_REQUESTED}
  AND items.duplicate_of IS NOT NULL  -- an editor may have said that it is no repeat
  AND host.status IN ('new', 'pending_approval', 'approved', 'published')
  AND host.item_hash IN (SELECT coalesce(folded_into, item_hash) FROM items WHERE item_hash = ANY(%s::text[]))
ORDER BY host.fresh_from
"""
