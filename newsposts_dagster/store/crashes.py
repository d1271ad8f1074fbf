"""Finds the story that kills its run, so that it cannot kill every later one.

A run that is killed can record nothing, so a step says beforehand which stories it has in hand. Those that a dead run
held are then worked on last and in ever smaller groups. Only one that dies alone is set aside.
"""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Literal, TypeVar

from newsposts_dagster.core.database import Db, advisory_lock
from newsposts_dagster.core.errors import NewspostsError
from newsposts_dagster.core.text import shorten
from newsposts_dagster.store.alerts import raise_alert

T = TypeVar("T")
Step = Literal["claim", "relevance", "compare", "draft"]

MOST_TRIES = 3
GROUPS = 50  # into which the stories that died together are split
REMEMBERED = timedelta(days=30)

_DOING: dict[Step, str] = {
    "claim": "claimed",
    "relevance": "judged for relevance",
    "compare": "compared with other stories",
    "draft": "drafted",
}


def set_item_aside(db: Db, item_hash: str, why: str) -> None:
    """It is given up like a story whose drafts keep failing, and `review reopen` brings it back the same way."""
    reason = f"set aside, since {why}; to try it again, run newsposts review reopen {item_hash[:8]}"
    for item in db.execute(
        """UPDATE items SET status = 'failed', reason = %s, draft_failures = %s, failed_at = now(), leased_by = NULL
           WHERE item_hash = %s AND status IN ('new', 'failed') RETURNING title""",
        [reason, MOST_TRIES, item_hash],
    ).fetchall():
        raise_alert(db, f"set aside {item_hash}", f'"{shorten(item.title, 200)}" was {reason}', notice=True)


class CrashGuard:
    """For one step of one run. Making it sets aside what earlier runs have shown to be at fault."""

    def __init__(self, db: Db, step: Step, set_aside: Callable[[Db, str, str], None] = set_item_aside) -> None:
        self._db, self._step = db, step
        with db.transaction():
            for dead in db.execute(_TAKE_FROM_THE_DEAD, [step]).fetchall():
                for crash in db.execute(_COUNT, [step, len(dead.keys), dead.keys]).fetchall():
                    if len(dead.keys) == 1 and crash.times >= MOST_TRIES:
                        set_aside(db, crash.key, f"{crash.times} runs died while it was being {_DOING[step]}")
                db.execute("DELETE FROM crashes WHERE crashed_at < now() - %s", [REMEMBERED])
        self._suspects = {row.key: row for row in db.execute("SELECT * FROM crashes WHERE step = %s", [step])}

    def groups(self, stories: Sequence[T], key: Callable[[T], str]) -> Iterator[list[T]]:
        """Those with a clean record together, and then the suspects, the likeliest last."""
        by_record = defaultdict[tuple[int, int], list[T]](list)
        for story in stories:
            crash = self._suspects.get(key(story))
            by_record[(crash.times, max(1, crash.among // GROUPS)) if crash else (0, len(stories))].append(story)
        for (_, size), alike in sorted(by_record.items()):
            yield from (alike[start : start + size] for start in range(0, len(alike), size))

    @contextmanager
    def holding(self, keys: Sequence[str]) -> Iterator[None]:
        """Call it outside any transaction. An error of our own, such as an outage, is held against no story."""
        db, holder = self._db, f"in hand {uuid.uuid4()}"
        let_go = "DELETE FROM work_in_hand WHERE holder = %s"
        with advisory_lock(db, holder, wait=0):
            db.execute(
                "INSERT INTO work_in_hand VALUES (%s, %s, string_to_array(%s, ' '))",
                [holder, self._step, " ".join(keys)],
            )
            try:
                yield
            except NewspostsError:
                db.execute(let_go, [holder])
                raise
            db.execute(let_go, [holder])
        if cleared := [key for key in keys if self._suspects.pop(key, None)]:
            db.execute("DELETE FROM crashes WHERE step = %s AND key = ANY(%s)", [self._step, cleared])


_TAKE_FROM_THE_DEAD = """
DELETE FROM work_in_hand WHERE step = %s AND pg_try_advisory_xact_lock_shared(hashtextextended(holder, 0))
RETURNING keys
"""

_COUNT = """
INSERT INTO crashes (step, among, key) SELECT %s, %s, unnest(%s::text[]) AS key ORDER BY key
ON CONFLICT (step, key) DO UPDATE SET times = crashes.times + 1, among = excluded.among, crashed_at = now()
RETURNING key, times
"""
