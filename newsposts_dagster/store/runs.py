"""The record of runs: one row per poll, the failures, the partitions to run again, and the request for a poll."""

from collections.abc import Collection
from datetime import date, datetime, timedelta

from psycopg.types.json import Jsonb

from newsposts_dagster.core.clock import backoff, now
from newsposts_dagster.core.database import Db, Run
from newsposts_dagster.store.alerts import AlertCode, clear_alert, raise_alert
from newsposts_dagster.store.items import MOST_DRAFT_FAILURES

STUCK_AFTER = timedelta(minutes=5)
MENDED_WITHIN = timedelta(days=7)
NEXT_STEP_WITHIN = timedelta(seconds=20)  # a run that logged a stage so lately may be going on to the next


def log_stage(db: Db, run: Run, stage: str, rows: int, seconds: float) -> None:
    db.execute(
        """INSERT INTO run_logs (run_id, partition_key, live, started_at, stages)
           VALUES (%(run_id)s, %(partition)s, %(live)s, now() - make_interval(secs => %(seconds)s), %(stages)s)
           ON CONFLICT (run_id) DO UPDATE SET finished_at = now(), stages = run_logs.stages || excluded.stages""",
        {**run.params, "seconds": seconds, "stages": Jsonb({stage: {"rows": rows, "seconds": round(seconds, 3)}})},
    )


def count_past_stage(db: Db, run_ids: Collection[str], stage: str, idle_for: timedelta) -> int:
    """How many of these runs have finished this stage, and have logged nothing for `idle_for`."""
    query = "SELECT count(*) FROM run_logs WHERE run_id = ANY(%s::text[]) AND stages ? %s AND finished_at < now() - %s"
    return db.one(int, query, [list(run_ids), stage, idle_for])


def first_run_day(db: Db) -> date:
    return db.one(date, "SELECT since FROM install")


def set_poll_wanted(db: Db, wanted: bool) -> None:
    """While it is set, the recovery sensor tries to start a poll of every source."""
    db.execute("UPDATE install SET poll_wanted = %s", [wanted])


def is_poll_wanted(db: Db) -> bool:
    return db.one(bool, "SELECT poll_wanted FROM install")


def set_stages_wanted(db: Db, wanted: bool) -> None:
    """While it is set, the recovery sensor tries to start a poll that fetches nothing and does the rest."""
    db.execute("UPDATE install SET stages_wanted = %s", [wanted])


def are_stages_wanted(db: Db) -> bool:
    return db.one(bool, "SELECT stages_wanted FROM install")


def has_stages_to_run(db: Db, run: Run) -> bool:
    """False only if no entry waits, and this hour has had a whole poll and has no failure left."""
    query = """SELECT EXISTS (SELECT FROM entries WHERE item_hash IS NULL)
                   OR EXISTS (SELECT FROM run_failures WHERE NOT recovered AND partition_key = %(partition)s)
                   OR NOT EXISTS (SELECT FROM run_logs
                                  WHERE partition_key = %(partition)s AND live AND stages ? 'review_requests')"""
    return db.one(bool, query, run.params)


def record_check_run(db: Db) -> None:
    db.execute("UPDATE install SET checked_at = now()")


def last_check_run(db: Db) -> datetime | None:
    """When a run last evaluated the `no_problems` checks."""
    return db.first(datetime, "SELECT checked_at FROM install")


def has_log(db: Db, run_id: str) -> bool:
    return db.one(bool, "SELECT EXISTS (SELECT FROM run_logs WHERE run_id = %s)", [run_id])


def has_failure(db: Db, run_id: str) -> bool:
    return db.one(bool, "SELECT EXISTS (SELECT FROM run_failures WHERE run_id = %s)", [run_id])


def record_failure(db: Db, *, run_id: str, run: Run | None, job: str, step: str, error: str, link: str) -> None:
    """Once per run, with one alert per step however many runs fail there. `run` is None without partitions."""
    with db.transaction():
        if not db.execute(
            "INSERT INTO run_failures (run_id, step, partition_key) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
            [run_id, step, run and run.partition],
        ).rowcount:
            return
        if run:
            db.execute(
                """INSERT INTO run_logs (run_id, partition_key, live, error)
                   VALUES (%(run_id)s, %(partition)s, %(live)s, %(error)s)
                   ON CONFLICT (run_id) DO UPDATE SET finished_at = now(), error = excluded.error""",
                {**run.params, "error": f"{step}: {error}"},
            )
        advice = "Nothing is lost: the work stays queued, and newsposts up tries it again."
        raise_alert(db, AlertCode.STEP_FAILED, f"Job {job} failed at step {step}: {error}\n{advice}\n{link}", step)


def record_success(db: Db, step: str, partition: str | None, *, live: bool = False) -> None:
    """A live run takes the rows of every partition, so its success ends the alert even while older ones are red."""
    recovered = db.execute(
        """UPDATE run_failures SET recovered = true
           WHERE NOT recovered AND step = %s AND partition_key IS NOT DISTINCT FROM %s""",
        [step, partition],
    ).rowcount
    still_failing = "SELECT EXISTS (SELECT FROM run_failures WHERE NOT recovered AND step = %s)"
    if live or (recovered and not db.one(bool, still_failing, [step])):
        clear_alert(db, AlertCode.STEP_FAILED, step)


def is_backing_off(db: Db, *, step: str | None = None, partition: str | None = None) -> bool:
    """Whether this step, or this partition, failed too recently to be tried again."""
    query = (
        "SELECT count(*), max(failed_at) FROM run_failures WHERE NOT recovered AND (step = %s OR partition_key = %s)"
    )
    failures, last = db.one(tuple[int, datetime | None], query, [step, partition])
    return last is not None and now() < last + backoff(failures)


def failed_partitions(db: Db, *steps: str) -> list[str]:
    """Newest first."""
    query = "SELECT DISTINCT partition_key FROM run_failures WHERE NOT recovered AND step = ANY(%s) ORDER BY 1 DESC"
    return db.all(str, query, [list(steps)])


def partitions_to_recover(db: Db) -> list[str]:
    """Those whose run failed, and those with rows that no run has moved lately.

    After a backfill of only the step that failed, the steps that were skipped are still red, and still to be run.
    """
    keys = db.all(
        str,
        """SELECT partition_key FROM run_failures WHERE NOT recovered AND partition_key IS NOT NULL
           UNION
           SELECT partition_key FROM run_failures f
           WHERE recovered AND partition_key LIKE '%%:00' AND failed_at > now() - %(mended)s AND NOT EXISTS (
               SELECT FROM run_logs l WHERE l.partition_key = f.partition_key AND finished_at > failed_at
                  AND (stages ? 'review_requests' OR finished_at > now() - %(step)s))
           UNION
           SELECT partition_key FROM (
               SELECT partition_key FROM entries WHERE item_hash IS NULL AND seen_at < now() - %(stuck)s
               UNION
               SELECT partition_key FROM items
               WHERE status = 'failed' AND draft_failures < %(most)s AND failed_at < now() - %(stuck)s) AS stuck
           WHERE NOT EXISTS (
               SELECT FROM run_logs l WHERE l.partition_key = stuck.partition_key AND finished_at > now() - %(stuck)s)
           ORDER BY 1 DESC""",
        {"stuck": STUCK_AFTER, "most": MOST_DRAFT_FAILURES, "mended": MENDED_WITHIN, "step": NEXT_STEP_WITHIN},
    )
    return [key for key in keys if not is_backing_off(db, partition=key)]
