"""Long queues behind `min_gap`, and what they cost everything else: python -m benchmarks.queues [POSTS ...]"""

import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

import httpx
from psycopg.types.json import Jsonb

from benchmarks.measuring import Cost, measured, postgres_of, print_heading, print_row, scratch_home
from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.decide import approve
from newsposts_dagster.channels.drafts import make_draft
from newsposts_dagster.content.draft import HUMAN
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.secret_key import signin_link
from newsposts_dagster.doors.desk.server import serve_desk
from newsposts_dagster.publishing.dispatcher import channels_with_work, dispatch, tidy
from newsposts_dagster.runtime.home import Home

SIZES = (200, 2000, 20000)
REPEATS = 5
BUSY = ["a", "b", "c", "d"]
CHANNELS = {name: {"kind": "outbox", "min_gap": "5m"} for name in BUSY} | {"fifth": {"kind": "outbox"}}

_STORIES = """
WITH made AS (
    INSERT INTO items (item_hash, canonical_url, link, title, summary, source, status, first_seen_at, fresh_from,
                       partition_key, run_id)
    SELECT encode(sha256(url::bytea), 'hex'), url, '', 'Story', '', 'news', 'new', now(), now(), 'bench', 'bench'
    FROM (SELECT gen_random_uuid()::text FROM generate_series(1, %s)) AS stories (url) RETURNING item_hash)
SELECT array_agg(item_hash) FROM made"""


def draft_stories(home: Home, db: Db, stories: int, names: list[str]) -> list[str]:
    write = partial(make_draft, text="A story", link="", source_text="", drafter=HUMAN)
    content = Jsonb({name: write(home.config.channels[name]).model_dump(mode="json") for name in names})
    items = db.one(list[str], _STORIES, [stories])
    db.execute(
        """INSERT INTO revisions (item_hash, content, origin, source_text)
           SELECT unnest(%s::text[]), %s, 'draft', 'A story'""",
        [items, content],
    )
    return items


def queue_posts(home: Home, db: Db, posts: int) -> None:
    for start in range(0, posts, 1000):
        db.execute(
            """INSERT INTO decisions (revision_id, item_hash, digest, verdict, editor, door, channels)
               SELECT id, item_hash, digest, 'approved', 'desk', 'desk', %s FROM revisions
               WHERE item_hash = ANY(%s::text[])""",
            [BUSY, draft_stories(home, db, min(1000, posts - start), BUSY)],
        )
        db.execute("ANALYZE")


def figures(home: Home, db: Db, desk: httpx.Client) -> Iterator[tuple[str, Cost]]:
    config, postgres = home.config, postgres_of(home)

    def tick() -> list[str]:
        tidy(db, config)
        return channels_with_work(db, config)

    def approve_one(names: list[str]) -> None:
        approve(db, config, Actor("command line", "desk"), draft_stories(home, db, 1, names)[0])

    def post_on_the_fifth() -> None:
        assert dispatch(home.store, config, tick())["fifth"] == 1

    def median(work: Callable[[], object], before: Callable[[], object] = object, times: int = REPEATS) -> Cost:
        costs = []
        for _ in range(times):
            before()
            with measured(postgres) as cost:
                work()
            costs.append(cost)
        return Cost(statistics.median(c.wall for c in costs), statistics.median(c.cpu for c in costs))

    def queue_page() -> None:
        assert desk.get("/").text.count("would go out") >= len(BUSY)

    yield "First tick, which gives every post its time", median(tick, times=1)
    dispatch(home.store, config, tick())
    draft_stories(home, db, 1, [*BUSY, "fifth"])
    tick()
    queue_page()
    yield "Tick with nothing new", median(tick)
    yield "Queue page", median(queue_page)
    yield "Tick, and a post on the fifth channel", median(post_on_the_fifth, partial(approve_one, ["fifth"]))
    yield "Queue page just after an approval", median(queue_page, partial(approve_one, BUSY))
    yield "Tick after an approval on all four", median(tick, partial(approve_one, BUSY))


def main(sizes: list[int]) -> None:
    rows: dict[str, list[str]] = {}
    for posts in sizes:
        with (
            scratch_home(channels=CHANNELS, max_age="100d") as home,
            home.store.connect() as db,
            serve_desk(lambda home=home: home, 0, "http://127.0.0.1:3000") as url,  # type: ignore[misc]
            closing(httpx.Client(base_url=url, follow_redirects=True, timeout=None)) as desk,
        ):
            queue_posts(home, db, posts)
            desk.get(signin_link(home.store, db, url, "desk", "/stories"))
            for what, cost in figures(home, db, desk):
                rows.setdefault(what, []).append(f"{cost.wall * 1000:,.0f} ({cost.cpu * 1000:,.0f})")
    print_heading("Milliseconds (CPU, with Postgres's)", *(f"{posts:,} a channel" for posts in sizes))
    for what, cells in rows.items():
        print_row(what, *cells)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or list(SIZES))
