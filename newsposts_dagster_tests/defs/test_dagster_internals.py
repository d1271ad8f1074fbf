"""Each use of Dagster's internals, with a test that fails when an upgrade breaks it."""

import ast
import importlib.util
import inspect
import multiprocessing
import re
import sys
import time
from datetime import timedelta

import dagster as dg
import pytest
from starlette.testclient import TestClient

from newsposts_dagster.core.clock import now
from newsposts_dagster.runtime.dagster import run_tags, tables
from newsposts_dagster.runtime.dagster.history import prune_history
from newsposts_dagster_tests.defs import test_guest, test_wake
from newsposts_dagster_tests.runtime import test_upkeep
from newsposts_dagster_tests.table_writes import PACKAGE, strings_in

_PRIVATE_MODULE = re.compile(r"dagster\._\w[\w.]*|dagster_(?:celery|graphql|postgres|shared|webserver)\b")
_TABLE = re.compile(r"\b(?:FROM|JOIN|INTO|UPDATE)\s+(dagster\.\w+)")
_RUN_TAG = re.compile(r"\.?dagster/(?!row_count|table_name|column_schema)\w+")  # those three are documented metadata


def internals_in(source):
    """Private modules and tables that it names, Dagster's run tags, and private attributes if it imports Dagster."""
    nodes = list(ast.walk(ast.parse(source)))
    imports = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    imports += [f"{n.module}.{alias.name}" for n in nodes if isinstance(n, ast.ImportFrom) for alias in n.names]
    strings = [text for _, text in strings_in(source)]
    found = {match[0] for name in imports + strings if (match := _PRIVATE_MODULE.match(name))}
    found |= {table for text in strings for table in _TABLE.findall(text)} | set(filter(_RUN_TAG.fullmatch, strings))
    if any(name.startswith("dagster") for name in imports):
        attributes = (node for node in nodes if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr))
        found |= {f".{node.attr}" for node in attributes if ast.unparse(node.value) not in ("self", "os")}
    return found


def test_the_run_tags_are_dagsters():
    from dagster._core.storage import tags

    assert run_tags.SCHEDULE_TAG == tags.SCHEDULE_NAME_TAG
    ours = run_tags.BACKFILL_TAG, run_tags.PARTITION_TAG, run_tags.PRIORITY_TAG, run_tags.SENSOR_TAG
    assert ours == (tags.BACKFILL_ID_TAG, tags.PARTITION_NAME_TAG, tags.PRIORITY_TAG, tags.SENSOR_NAME_TAG)


def test_the_code_server_starts_dagsters_command_line(monkeypatch, capsys):
    from dagster._cli import main

    from newsposts_dagster.runtime.dagster.code_server import PRELOADED

    assert all(map(importlib.util.find_spec, PRELOADED))
    monkeypatch.setattr(sys, "argv", ["dagster", "api", "grpc", "--help"])
    with pytest.raises(SystemExit):
        main()
    usage = capsys.readouterr().out
    assert all(option in usage for option in ("--socket", "--location-name", "--empty-working-directory"))


def test_the_code_server_forks_its_runs(monkeypatch):
    from dagster._grpc import impl, server

    from newsposts_dagster.runtime.dagster.code_server import PRELOADED
    from newsposts_dagster.runtime.dagster.fork_server import fork_runs

    monkeypatch.setattr(server, "multiprocessing", multiprocessing)  # so that it is put back
    fork_runs(PRELOADED)
    assert server.multiprocessing.get_context("spawn").get_start_method() == "forkserver"
    # What the server asks of the module that was replaced, other than in annotations.
    calls = (node.func for node in ast.walk(ast.parse(inspect.getsource(server))) if isinstance(node, ast.Call))
    assert {name for name in map(ast.unparse, calls) if name.startswith("multiprocessing.")} == {
        "multiprocessing.get_context"
    }
    assert server.start_run_in_subprocess.__module__ == impl.__name__ and impl.__name__ in PRELOADED


def test_every_storage_queries_through_the_one_pool(home):
    with dg.DagsterInstance.get() as instance:
        pool = instance.run_storage._engine.pool
        for storage in (instance.run_storage, instance.event_log_storage, instance.schedule_storage):
            with storage._connect() if storage is instance.event_log_storage else storage.connect():
                assert pool.checkedout() == 1
        assert pool.checkedin() > 0


def test_the_web_app_answers_a_query(room, home, tmp_path):
    from newsposts_dagster.runtime.dagster.webserver import web_app

    (workspace := tmp_path / "workspace.yaml").write_text("load_from: []")
    with web_app(str(workspace)) as app:
        for _ in range(2):  # the second time, as after a restart of Postgres
            reply = TestClient(app).post("/graphql", json={"query": "{runsOrError {... on Runs {count}}}"})
            assert reply.json() == {"data": {"runsOrError": {"count": 0}}}
            room.sql("""SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                        WHERE datname = current_database() AND pid <> pg_backend_pid()""")


def test_the_worker_registers_the_task_that_the_launcher_sends():
    pytest.importorskip("dagster_celery", reason="needs the celery extra")
    from dagster_celery.config import TASK_EXECUTE_JOB_NAME
    from dagster_celery.launcher import CeleryRunLauncher
    from dagster_celery.tasks import create_execute_job_task

    celery = CeleryRunLauncher(default_queue="runs", broker="memory://", backend="cache+memory://").celery
    create_execute_job_task(celery)
    assert TASK_EXECUTE_JOB_NAME in celery.tasks


def test_a_heartbeat_that_dagster_writes_is_read(room, home):
    from dagster._daemon.daemon import SensorDaemon
    from dagster._daemon.types import DaemonHeartbeat

    with dg.DagsterInstance.get() as instance:
        for age, hangs in ((tables.HUNG_SECONDS + 30, True), (0, False)):
            instance.add_daemon_heartbeat(DaemonHeartbeat(time.time() - age, SensorDaemon.daemon_type(), "id"))
            assert tables.daemon_hangs(room.db) == hangs


def test_pruning_leaves_no_row_of_a_run_in_any_table(room, home):
    from dagster._core.execution.backfill import BulkActionStatus, PartitionBackfill

    @dg.asset(check_specs=[dg.AssetCheckSpec("sound", asset="made")])
    def made():
        return dg.MaterializeResult(check_results=[dg.AssetCheckResult(passed=True)])

    def tables_with_rows():
        names = room.db.all(str, "SELECT tablename FROM pg_tables WHERE schemaname = 'dagster'")
        return {name for name in names if room.sql(f"SELECT 1 AS found FROM dagster.{name} LIMIT 1")}

    with dg.DagsterInstance.get() as instance:
        before = tables_with_rows()
        instance.add_backfill(PartitionBackfill("old", BulkActionStatus.COMPLETED_SUCCESS, False, {}, time.time()))
        tags = {run_tags.HOME_TAG: run_tags.home_tag(room.db), run_tags.BACKFILL_TAG: "old"}
        assert tables.holds_run(room.db, dg.materialize([made], instance=instance, tags=tags).run_id)
    assert tables_with_rows() >= {
        "runs",
        "run_tags",
        "event_logs",
        "asset_event_tags",
        "asset_check_executions",
        "bulk_actions",
    }
    assert prune_history(room.db, timedelta(days=30), now() + timedelta(days=31)) == 1
    assert tables_with_rows() - before == {"asset_keys", "snapshots"}  # which all runs share


TESTED_BY = {
    test_the_run_tags_are_dagsters: [
        "dagster/backfill",
        "dagster/partition",
        "dagster/priority",
        "dagster/schedule_name",
        "dagster/sensor_name",
    ],
    test_the_code_server_starts_dagsters_command_line: [
        "dagster._cli.main",
        "dagster._core.executor.in_process",
        "dagster._core.storage.sqlite_storage",
    ],
    test_the_code_server_forks_its_runs: ["dagster._grpc.impl", "dagster._grpc.server"],
    test_every_storage_queries_through_the_one_pool: ["dagster_postgres", "._engine", "._has_instigators_table"],
    test_wake.test_a_run_that_would_break_a_limit_or_is_for_a_worker_joins_the_queue: [
        "dagster._core.definitions.reconstruct.ReconstructableRepository",
        "dagster._core.remote_origin.GrpcServerCodeLocationOrigin",
        "dagster._core.remote_origin.RemoteJobOrigin",
        "dagster._core.remote_origin.RemoteRepositoryOrigin",
        "dagster._utils.tags.TagConcurrencyLimitsCounter",
    ],
    test_wake.test_a_stopped_schedule_or_sensor_stops_its_own_fast_path: [
        "dagster._core.scheduler.instigation.InstigatorStatus"
    ],
    test_the_web_app_answers_a_query: [
        "dagster_webserver",
        "dagster._core.workspace.context.WorkspaceProcessContext",
        "dagster._core.workspace.load_target.WorkspaceFileTarget",
    ],
    test_the_worker_registers_the_task_that_the_launcher_sends: ["dagster_celery"],
    test_a_heartbeat_that_dagster_writes_is_read: ["dagster.daemon_heartbeats"],
    test_pruning_leaves_no_row_of_a_run_in_any_table: [
        *("dagster.runs", "dagster.run_tags", "dagster.event_logs", "dagster.asset_event_tags"),
        *("dagster.asset_check_executions", "dagster.bulk_actions"),
    ],
    test_upkeep.test_an_hour_keeps_its_last_good_poll_and_is_not_left_red_without_it: ["dagster.asset_keys"],
    test_guest.test_in_our_own_tables_another_locations_runs_ticks_and_events_stay: [
        "dagster.instigators",
        "dagster.job_ticks",
    ],
}


def test_every_use_is_in_runtime_dagster_and_has_a_test():
    uses = {(path, use) for path in PACKAGE.rglob("*.py") for use in internals_in(path.read_text())}
    assert {(path, use) for path, use in uses if path.parent != PACKAGE / "runtime/dagster"} == set()
    assert {use for _, use in uses} == {use for tested in TESTED_BY.values() for use in tested}
