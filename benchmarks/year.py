"""A year of disk use under the `upkeep` job. Fails if a table grows that is not meant to.

A real `newsposts up` does one hour's work. Its rows are copied into some hours of each day of the past year, and each
day ends with the real prune and a vacuum. Then `up` starts on the result, and Dagster's UI is asked about it.
"""

import argparse
import random
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from benchmarks.soak.world import HEARTBEAT, QuietUp, World
from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.ingest.poll import KEEP_OUTCOMES
from newsposts_dagster.runtime.dagster.history import prune_history
from newsposts_dagster.runtime.home import open_home
from newsposts_dagster.store.retention import prune
from newsposts_dagster.triage.recent import WINDOW
from newsposts_dagster_tests.fakes.bluesky import FakeBluesky
from newsposts_dagster_tests.fakes.model import COMPLETIONS
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.fakes.site import picture
from newsposts_dagster_tests.newsroom import environment, eventually

DAYS, SHOWN = 365, (30, 91, 182, 365)
POLLS, OLD_STORIES, DRAFTED = 6, 20, ("approved", "approved", "rejected")  # in an hour
IDS = 100_000  # set aside for each copy
RECORD = {
    *("items", "entries", "item_keys", "revisions", "model_calls", "reviews", "review_terms", "slack_reactions"),
    *("decisions", "publish_log", "publish_attempts", "run_logs", "messages"),
}
# What polls and Dagster's daemon prune for themselves, by the real clock.
WINDOWS = (
    ("recent_stories", "story_time", WINDOW),
    ("poll_outcomes", "polled_at", KEEP_OUTCOMES),
    ("dagster.job_ticks", "status = 'SKIPPED' AND timestamp", timedelta(days=1)),
)
TABLES = """SELECT relid::regclass::text AS name, pg_total_relation_size(relid) AS size FROM pg_stat_user_tables
            WHERE schemaname IN ('public', 'dagster')"""


def prose(words):
    return " ".join("".join(random.choices("etaoinshrdlu", k=random.randint(2, 9))) for _ in range(words)) + "."


def work_an_hour(world, up, db):
    """One of its polls meets a model that is down."""

    def poll():
        beats = len(world.site.calls("GET", HEARTBEAT))
        db.execute("UPDATE install SET poll_wanted = true")
        eventually(lambda: len(world.site.calls("GET", HEARTBEAT)) > beats)

    world.start(up.desk_url)
    eventually(lambda: db.first(object, "SELECT true FROM run_failures"))
    world.model.heal()
    while db.first(object, "SELECT count(*) FROM run_logs") < POLLS:
        poll()
    eventually(lambda: db.first(object, "SELECT count(*) = 4 FROM publish_log WHERE state = 'published'"))
    eventually(lambda: db.first(object, "SELECT bool_and(status IN ('SUCCESS', 'FAILURE')) FROM dagster.runs"))
    world.over.set()
    # Dagster writes one for each asset when it first sees it, so they are no part of an ordinary hour.
    db.execute("DELETE FROM dagster.event_logs WHERE dagster_event_type = 'FRESHNESS_STATE_CHANGE'")


def copied(table, column, kind):
    """A column's value in copy number `n`, which lies `shift` from the original."""
    quoted = f'"{column}"'
    hour = r"'\d{4}-\d\d-\d\d-\d\d:00'"
    own = {
        "images.content": "content || int8send(n)",
        "images.digest": "encode(sha256(content || int8send(n)), 'hex')",
        "publish_log.platform_post_id": "platform_post_id || n",
        "messages.subject": rf"coalesce((substring(subject, '^\d+$')::numeric + n * {IDS})::text, subject)",
        "dagster.runs.run_body": f"regexp_replace(replace(run_body, run_id, md5(run_id || n)), {hour}, hour, 'g')",
        "dagster.run_tags.value": f"regexp_replace(value, {hour}, hour)",
    }
    if expression := own.get(f"{table}.{column}"):
        return expression
    if kind.startswith("timestamp"):
        return f"{quoted} + shift"
    if kind in ("bigint", "integer") and (column == "id" or column.endswith("_id")):
        return f"{quoted} + n * {IDS}"
    if kind == "uuid":
        return f"md5({quoted}::text || n)::uuid"
    if column == "run_id":
        return "CASE run_id WHEN '' THEN '' ELSE md5(run_id || n) END"
    if column in ("partition", "partition_key"):
        return f"CASE WHEN {quoted} IS NOT NULL THEN hour END"
    if column == "item_hash":
        return "encode(sha256((item_hash || n)::bytea), 'hex')"
    return quoted


def copiers(db):
    """A statement for each table that has rows. One that holds state refuses the copies by its own unique key."""
    for table in [row.name for row in db.execute(TABLES)]:
        if table == "dagster.instance_info" or not db.first(object, f"SELECT true FROM {table} LIMIT 1"):
            continue
        db.execute(f'CREATE TEMP TABLE "hour of {table}" AS TABLE {table}')
        columns = db.execute(
            """SELECT attname, atttypid::regtype::text FROM pg_attribute
               WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''""",
            [table],
        ).fetchall()
        yield f"""
            INSERT INTO {table} ({", ".join(f'"{name}"' for name, _ in columns)}) OVERRIDING SYSTEM VALUE
            SELECT {", ".join(copied(table, *column) for column in columns)}
            FROM copies, "hour of {table}" ON CONFLICT DO NOTHING"""


def sizes(db):
    return {row.name: row.size for row in db.execute(TABLES)}


def live_a_year(db, config, hours):
    """Each table's bytes beyond its size at the start, on the days shown."""
    statements, start, grown, today = list(copiers(db)), sizes(db), {}, now()
    db.execute("SET synchronous_commit = off; CREATE TEMP TABLE copies (n bigint, shift interval, hour text)")
    for day in range(1, DAYS + 1):
        ago = timedelta(days=DAYS - day)
        with db.transaction():
            db.execute("SET LOCAL session_replication_role = replica; TRUNCATE copies")
            for hour in range(hours):
                shift = -ago - timedelta(hours=hours - hour)
                db.execute(
                    "INSERT INTO copies VALUES (%s, %s, %s)", [day * 24 + hour, shift, partition_of(today + shift)]
                )
            db.execute("ANALYZE copies")
            for statement in statements:
                db.execute(statement)
        prune_history(db, config.retention, today - ago)
        prune(db, config, today - ago)
        for table, column, window in WINDOWS:
            db.execute(f"DELETE FROM {table} WHERE {column} < %s", [today - ago - window])
        db.execute("VACUUM (ANALYZE)" if day in (1, 3, 10, *SHOWN) else "VACUUM")
        if day in SHOWN:
            grown[day] = {table: size - start[table] for table, size in sizes(db).items()}
    db.execute("SELECT setval(oid, %s) FROM pg_class WHERE relkind = 'S'", [(DAYS + 1) * 24 * IDS])
    return grown


def report(grown, scale):
    """Returns the tables that should have levelled off, and grew by over a tenth in the second half of the year."""
    half, end = grown[182], grown[DAYS]
    print(f"{'MB, scaled to whole days':34}" + "".join(f"{f'day {day}':>9}" for day in SHOWN))
    for title, tables in (("levels off", end.keys() - RECORD), ("grows by design", RECORD)):
        shown = {f"  {table}": [table] for table in sorted(tables, key=end.get, reverse=True) if end[table] > 50_000}
        for name, summed in {title: tables, **shown}.items():
            print(f"{name:34}" + "".join(f"{sum(map(grown[day].get, summed)) * scale / 1e6:9.1f}" for day in SHOWN))
    return [table for table in end.keys() - RECORD if end[table] > half[table] * 1.1 + 50_000]


def main(home, hours):
    random.seed(1)
    world, env = World(1), environment(NEWSPOSTS_HOME=str(home))
    world.quiet.set()
    channels = {"toots": world.mastodon.settings, "sky": FakeBluesky().settings}
    world.configure(home, poll_every="1h", channels=channels, since=now().date() - timedelta(days=DAYS + 1))
    for number, fate in enumerate([*DRAFTED, *["old"] * OLD_STORIES]):
        world.publish(fate, prose(45))
        world.site.article(world.site.feeds["news"][0], prose(700), image=picture((300 + number, 160), "JPEG"))
    world.model.inject("POST", COMPLETIONS, answer(503), None)
    with open_home(home) as opened, opened.store.connect() as db:
        with QuietUp(env, home / "up.log") as up:
            work_an_hour(world, up, db)
        growing = report(live_a_year(db, opened.config, hours), 24 / hours)
        latest = db.first(object, "SELECT max(id) FROM dagster.runs")
        launched = "SELECT partition, status FROM dagster.runs WHERE id > %s"
        with QuietUp(env, home / "up.log") as up:
            eventually(lambda: "SUCCESS" in {run.status for run in db.execute(launched, [latest])})
            partitions = up.partitions("drafts")
        rerun = {run.partition for run in db.execute(launched, [latest])} - {partition_of(now()), None}
    print(f"Still growing: {growing}\nPartitions of drafts: {partitions}\nOlder partitions run again: {len(rerun)}")
    return bool(growing or partitions["numFailed"] or rerun)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=3, choices=range(1, 25), metavar="N", help="filled, of each day")
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder), parser.parse_args().hours))
