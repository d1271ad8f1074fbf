"""Finds the story that kills its run, so that it cannot kill every later one.

A killed run can record nothing, so each step first records the stories that it is about to work on. Those that a dead
run left recorded are then worked on last, in ever smaller groups. Only one that kills a run by itself is set aside.
"""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Literal, TypeVar

from newsposts_dagster.core.database import Db, advisory_lock, lock_key
from newsposts_dagster.core.errors import NewspostsError
from newsposts_dagster.core.text import shorten
from newsposts_dagster.store.alerts import NoticeCode, raise_alert
from newsposts_dagster.store.items import load_item, set_aside

T = TypeVar("T")
Step = Literal["claim", "relevance", "compare", "draft"]

MOST_TRIES = 3  # runs that one story may kill
GROUPS = 50  # into which the stories that died together are split
REMEMBERED = timedelta(days=30)

_DOING: dict[Step, str] = {
    "claim": "claimed",
    "relevance": "judged for relevance",
    "compare": "compared with other stories",
    "draft": "drafted",
}


def set_item_aside(db: Db, item_hash: str, why: str) -> None:
    if set_aside(db, item_hash, why):
        item = load_item(db, item_hash)
        raise_alert(db, NoticeCode.SET_ASIDE, f'"{shorten(item.title, 200)}" was {item.reason}', item_hash)


class CrashGuard:
    """For one step of one run. Creating it sets aside what earlier runs have shown to be at fault."""

    def __init__(self, db: Db, step: Step, give_up: Callable[[Db, str, str], None] = set_item_aside) -> None:
        self._db, self._step = db, step
        with db.transaction():
            for keys in db.all(list[str], _TAKE_FROM_DEAD_RUNS, [step]):
                for key, times in db.all(tuple[str, int], _COUNT_CRASH, [step, len(keys), keys]):
                    if len(keys) == 1 and times >= MOST_TRIES:
                        give_up(db, key, f"{times} runs died while it was being {_DOING[step]}")
                db.execute("DELETE FROM crashes WHERE crashed_at < now() - %s", [REMEMBERED])
        crashes = db.all(tuple[str, int, int], "SELECT key, times, among FROM crashes WHERE step = %s", [step])
        self._suspects = {key: (times, max(1, among // GROUPS)) for key, times, among in crashes}  # with a group size

    def groups(self, stories: Sequence[T], key: Callable[[T], str]) -> Iterator[list[T]]:
        """Those that were in no crash together, and then the suspects, the likeliest last."""
        by_record = defaultdict[tuple[int, int], list[T]](list)
        for story in stories:
            by_record[self._suspects.get(key(story), (0, len(stories)))].append(story)
        for (_, size), alike in sorted(by_record.items()):
            yield from (alike[start : start + size] for start in range(0, len(alike), size))

    @contextmanager
    def holding(self, keys: Sequence[str]) -> Iterator[None]:
        """Call it outside any transaction. An error of our own, such as an outage, counts against no story."""
        db, holder = self._db, f"in hand {uuid.uuid4()}"
        release = "DELETE FROM work_in_hand WHERE holder = %s"
        with advisory_lock(db, holder, wait=0):
            db.execute(
                "INSERT INTO work_in_hand VALUES (%s, %s, string_to_array(%s, ' '))",
                [holder, self._step, " ".join(keys)],
            )
            try:
                yield
            except NewspostsError:
                db.execute(release, [holder])
                raise
            db.execute(release, [holder])
        if cleared := [key for key in keys if self._suspects.pop(key, None)]:
            db.execute("DELETE FROM crashes WHERE step = %s AND key = ANY(%s)", [self._step, cleared])


_TAKE_FROM_DEAD_RUNS = f"""
DELETE FROM work_in_hand WHERE step = %s AND pg_try_advisory_xact_lock_shared({lock_key("holder")})
RETURNING keys
"""

_COUNT_CRASH = """
INSERT INTO crashes (step, among, key) SELECT %s, %s, unnest(%s::text[]) AS key ORDER BY key
ON CONFLICT (step, key) DO UPDATE SET times = crashes.times + 1, among = excluded.among, crashed_at = now()
RETURNING key, times
"""
