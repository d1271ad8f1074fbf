"""One newsroom and twenty under `up`, idle and then approving: python -m benchmarks.newsrooms"""

import argparse
import random
import time
from contextlib import ExitStack
from statistics import median

import psutil

from benchmarks.measuring import measured, postgres_of, print_heading, print_row, scratch_home, total
from newsposts_dagster.actions.decide import Approval, approve
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.newsrooms import MAIN
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store.reviews import select_reviews
from newsposts_dagster_tests.fakes.site import FakeSite
from newsposts_dagster_tests.fakes.slack import FakeSlack
from newsposts_dagster_tests.newsroom import EDITOR, environment, eventually
from newsposts_dagster_tests.running import Up

FEEDS = 30
SHARED = 10  # of each newsroom's feeds
SETTLE_SECONDS = 900


def _is_settled(db: Db, newsrooms: int) -> bool:
    """Every newsroom has had a whole poll, and no run is left."""
    if not db.first(str, "SELECT to_regclass('dagster.runs')::text"):
        return False
    query = """SELECT count(DISTINCT pipeline_name) FILTER (WHERE pipeline_name LIKE '%%poll') >= %s
                      AND bool_and(status = 'SUCCESS') FROM dagster.runs"""
    return bool(db.first(bool, query, [newsrooms]))


def _approvals(home: Home, rounds: int) -> list[float]:
    draw, times = random.Random(0), []
    with home.store.connect() as db:
        for review in select_reviews(db, "closed_at IS NULL")[:rounds]:
            time.sleep(draw.uniform(2, 7))  # anywhere in the sensor's turn
            approve(db, home.config, EDITOR, review.item_hash, review.revision_id, Approval())
            query = """SELECT date_part('epoch', p.published_at - d.decided_at) FROM publish_log p
                       JOIN decisions d ON d.id = p.decision_id WHERE p.item_hash = %s"""
            times.append(eventually(lambda query=query, item=review.item_hash: db.first(float, query, [item])))
    return times


def measure(newsrooms: int, options: argparse.Namespace) -> None:
    with ExitStack() as stack:
        site = stack.enter_context(FakeSite())
        slack = {"slack": stack.enter_context(FakeSlack()).settings} if options.slack else {}
        for number in range(options.approvals):
            site.publish(f"Story {number}")

        def own(number: int) -> dict[str, object]:
            """Only the last newsroom follows the feed that has stories."""
            names = [f"shared-{n}" if n < SHARED else f"own-{number}-{n}" for n in range(FEEDS)]
            names[-1] = "news" if number == newsrooms - 1 else names[-1]
            return {"sources": [site.feed_url(name) for name in names], "channels": {"box": {"kind": "outbox"}}}

        others = {f"title-{number}": own(number) for number in range(1, newsrooms)}
        settings = {"first_poll": options.approvals, "poll_every": options.poll_every, "newsrooms": others}
        home = stack.enter_context(scratch_home(**own(0), **slack, **settings))
        db = stack.enter_context(home.store.connect())
        up = stack.enter_context(Up(environment(NEWSPOSTS_HOME=str(home.path)), home.path / "up.log"))
        eventually(lambda: _is_settled(db, newsrooms), SETTLE_SECONDS)
        roots, runs = (psutil.Process(up.process.pid), postgres_of(home)), "SELECT count(*) FROM dagster.runs"
        before = db.one(int, runs)
        with measured(*roots, own=False) as idle:
            time.sleep(options.idle)
        launched = db.one(int, runs) - before
        eventually(lambda: _is_settled(db, newsrooms), SETTLE_SECONDS)
        pss = total(roots, lambda process: process.memory_full_info().pss / 2**20)
        times = _approvals(home.newsroom([MAIN, *others][-1]), options.approvals)
        print_row(newsrooms, round(pss), f"{idle.cpu / idle.wall:.1%}", launched, median(times), max(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--newsrooms", type=int, nargs="+", default=[1, 20])
    parser.add_argument("--idle", type=int, default=600, metavar="SECONDS", help="600 takes in one quiet poll")
    parser.add_argument("--poll-every", default="10m")
    parser.add_argument("--approvals", type=int, default=10)
    parser.add_argument("--slack", action="store_true", help="every newsroom reads a fake Slack")
    options = parser.parse_args()
    print_heading("Newsrooms", "Idle PSS, MB", "Share of a core", "Runs", "Approval to post, median s", "Slowest")
    for newsrooms in options.newsrooms:
        measure(newsrooms, options)


if __name__ == "__main__":
    main()
