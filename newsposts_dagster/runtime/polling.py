"""Polls one newsroom, or many at once, so that a feed which they share is fetched once."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from newsposts_dagster.core.database import Db, Run
from newsposts_dagster.ingest.poll import Poll, poll
from newsposts_dagster.ingest.shared_feeds import SharedFeeds, reusable_after, shared_keys
from newsposts_dagster.ingest.sources.base import PROBLEMS
from newsposts_dagster.runtime.health.monitor import beat
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store import runs

STEP = "raw_feed_items"
AT_ONCE = 6  # newsrooms, each with up to 128 requests open


def database_time(db: Db) -> datetime:
    return db.one(datetime, "SELECT now()")


def poll_newsroom(home: Home, db: Db, run: Run, *, everything: bool, began: datetime | None = None) -> Poll:
    """`began` is the `database_time` at which a poll of several newsrooms began."""
    others = (other.config for other in home.newsrooms.values() if other.name != home.name)
    if not (keys := shared_keys(home.config, others)):
        return poll(db, home.config, run, everything=everything)
    began = began or database_time(db)
    with home.main.store.connect() as main:
        shared = SharedFeeds(main, keys, began, {} if everything else reusable_after(db, home.config, began))
        polled = poll(db, home.config, run, everything=everything, shared=shared)
        shared.keep_in_step(db)
    return polled


def unread_sources(db: Db, home: Home) -> dict[str, str]:
    """Those whose last poll failed, and why."""
    query = "SELECT name, address, concat(outcome, ': ', error) FROM sources WHERE outcome::text = ANY(%s)"
    failed = db.all(tuple[str, str, str], query, [list(PROBLEMS)])
    addresses = {source.label: source.address_digest for source in home.config.sources} if failed else {}
    return {name: problem for name, address, problem in failed if addresses.get(name) == address}


def poll_together(
    homes: Sequence[Home], run: Run, failed: Callable[[Home, Exception], None], *, everything: bool
) -> dict[str, Poll]:
    """Asks for the later stages only where they have something to do, or have not yet run in this hour."""
    polled: dict[str, Poll] = {}
    with homes[0].main.store.connect() as main:
        began = database_time(main)

    def poll_one(home: Home) -> None:
        try:
            with home.store.connect() as db:
                unread, started = unread_sources(db, home), time.perf_counter()
                result = polled[home.name] = poll_newsroom(home, db, run, everything=everything, began=began)
                runs.log_stage(db, run, STEP, result.entries, time.perf_counter() - started)
                if unread_sources(db, home).keys() != unread.keys() or runs.has_stages_to_run(db, run):
                    runs.set_stages_wanted(db, True)
                elif home.config.heartbeat_url:
                    beat(home.config.heartbeat_url)
        except Exception as error:  # the other newsrooms carry on
            failed(home, error)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(poll_one, sorted(homes, key=lambda home: len(home.config.sources))))
    return polled
