from dataclasses import replace

import pytest

from newsposts_dagster.core.alerts import raise_alert
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.runtime.pulse import code_server_hangs, daemon_hangs, stalls


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ("SELECT", []),
        (
            "UPDATE dagster.job_ticks SET timestamp = timestamp - '3m'::interval",
            ["Dagster's sensors are not running"],
        ),
        ("UPDATE dagster.job_ticks SET status = 'FAILURE'", ["Dagster's sensors are not running"]),
        ("UPDATE sources SET polled_at = now() - interval '20 min'", []),
        ("UPDATE sources SET polled_at = now() - interval '26 min'", ["polls are overdue"]),
        ("UPDATE alerts SET raised_at = now() - interval '16 min'", ["a step keeps failing"]),
    ],
)
def test_each_stall_is_named(room, change, found):
    room.poll()
    raise_alert(room.db, "step drafts", "The model is down.")
    # The tests under `up` read the table that Dagster itself writes.
    columns = "id, type, status, timestamp"
    room.sql(f"CREATE TABLE dagster.job_ticks ({columns}) AS VALUES (1, 'SENSOR', 'SKIPPED', localtimestamp)")
    room.sql(change)
    assert stalls(Home(room.path, room.config, room.store)) == found


def test_a_database_that_is_away_is_a_stall(room, tmp_path):
    away = replace(room.store, url=f"postgresql:///none?host={tmp_path}")
    assert stalls(Home(room.path, room.config, away)) == ["the database does not answer"]


def test_the_supervisor_is_told_of_a_hang_only_after_long_silence(room):
    assert (daemon_hangs(room.db), code_server_hangs(room.db)) == (False, False)
    room.sql("CREATE TABLE dagster.daemon_heartbeats (daemon_type, timestamp) AS VALUES ('SENSOR', localtimestamp)")
    ticks = "(1, 'SENSOR', 'SKIPPED', localtimestamp), (2, 'SENSOR', 'STARTED', localtimestamp)"
    room.sql(f"CREATE TABLE dagster.job_ticks (id, type, status, timestamp) AS VALUES {ticks}")
    assert (daemon_hangs(room.db), code_server_hangs(room.db)) == (False, False)
    for table in ("daemon_heartbeats", "job_ticks"):
        room.sql(f"UPDATE dagster.{table} SET timestamp = timestamp - interval '3 min'")
    assert (daemon_hangs(room.db), code_server_hangs(room.db)) == (True, True)
