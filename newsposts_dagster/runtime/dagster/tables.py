"""Reads Dagster's tables directly, which works only where they are in this home's database.

`newsposts exec -- dagster dev` can put other code locations in them too, so each query picks out what is ours.
"""

from collections.abc import Collection

import yaml

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.files import bundled
from newsposts_dagster.runtime.dagster.run_tags import HOME_TAG, JOBS, POLL_TAG, home_tag
from newsposts_dagster.runtime.health.automation import AUTOMATIONS
from newsposts_dagster.runtime.home import DAGSTER_FILE, Home

LOCATION = "newsposts"  # the code location of `up`
HUNG_SECONDS = 150  # the daemon writes a heartbeat every 30 s

_LOCATION_OF = "#>> '{external_repository_origin,repository_location_origin,location_name}'"
OWN_AUTOMATIONS = f"""
    SELECT selector_id, status, origin ->> 'job_name' AS name
    FROM dagster.instigators, LATERAL (SELECT instigator_body::json -> 'origin' AS origin) AS body
    WHERE origin {_LOCATION_OF} = %(location)s AND origin ->> 'job_name' = ANY(%(automations)s)"""
# A run from an earlier release has no tag, and one from before a move or a restore has another.
IS_OWN_RUN = f"""(
    EXISTS (SELECT FROM dagster.run_tags t WHERE t.run_id = r.run_id AND key = %(home_key)s AND value = %(home)s)
    OR EXISTS (SELECT FROM run_logs l WHERE l.run_id = r.run_id)
    OR ARRAY(SELECT key FROM dagster.run_tags t WHERE t.run_id = r.run_id AND key IN (%(home_key)s, %(poll)s))
       = ARRAY[%(poll)s::text]
    OR r.pipeline_name = ANY(%(jobs)s)
       AND r.run_body::json -> 'external_pipeline_origin' {_LOCATION_OF} = %(location)s)"""


def ownership(db: Db) -> dict[str, object]:
    """The parameters of `OWN_AUTOMATIONS` and `IS_OWN_RUN`."""
    names = {"location": LOCATION, "automations": list(AUTOMATIONS), "jobs": list(JOBS)}
    return {**names, "home_key": HOME_TAG, "home": home_tag(db), "poll": POLL_TAG}


def uses_own_tables(home: Home) -> bool:
    """A home's dagster.yaml may keep them elsewhere, and those from before that change are then still here."""
    usual = yaml.safe_load(bundled(DAGSTER_FILE).read_bytes())
    in_use = yaml.safe_load((home.store.folder / "dagster" / DAGSTER_FILE).read_bytes())
    return all(in_use.get(key) == usual[key] for key in ("run_storage", "event_log_storage", "schedule_storage"))


def holds_run(db: Db, run_id: str) -> bool:
    """Whether the instance that has this run keeps its tables here."""
    tables = ["dagster.runs", "dagster.event_logs", "dagster.job_ticks"]
    if not db.one(bool, "SELECT bool_and(to_regclass(name) IS NOT NULL) FROM unnest(%s::text[]) name", [tables]):
        return False
    query = "SELECT true FROM dagster.runs JOIN dagster.event_logs USING (run_id) WHERE run_id = %s LIMIT 1"
    return bool(db.first(bool, query, [run_id]))


def own_run_ids(db: Db, statuses: Collection[str]) -> list[str]:
    query = f"SELECT run_id FROM dagster.runs r WHERE status = ANY(%(statuses)s) AND {IS_OWN_RUN}"
    return db.all(str, query, {**ownership(db), "statuses": list(statuses)})


def stopped_automations(db: Db) -> list[str]:
    return db.all(str, f"SELECT name FROM ({OWN_AUTOMATIONS}) AS ours WHERE status = 'STOPPED'", ownership(db))


def daemon_hangs(db: Db) -> bool:
    query = """SELECT true FROM dagster.daemon_heartbeats
               WHERE daemon_type = 'SENSOR' AND timestamp > (now() - make_interval(secs => %s)) AT TIME ZONE 'UTC'"""
    return not db.first(bool, query, [HUNG_SECONDS])


def code_server_hangs(db: Db) -> bool:
    """Whether a sensor's tick began long ago, and none has finished since. With all sensors off, none begins."""
    ours = db.all(str, f"SELECT selector_id FROM ({OWN_AUTOMATIONS}) AS ours", ownership(db))
    query = """SELECT true FROM dagster.job_ticks
               WHERE type = 'SENSOR' AND selector_id = ANY(%(ours)s::text[])
                 AND timestamp < (now() - make_interval(secs => %(hung)s)) AT TIME ZONE 'UTC'
                 AND id > (SELECT max(id) FROM dagster.job_ticks WHERE type = 'SENSOR'
                             AND selector_id = ANY(%(ours)s::text[]) AND status IN ('SKIPPED', 'SUCCESS'))
               ORDER BY id DESC LIMIT 1"""
    return bool(db.first(bool, query, {"ours": ours, "hung": HUNG_SECONDS}))
