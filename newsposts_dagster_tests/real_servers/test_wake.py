"""The fast path under a real `up` on its embedded Postgres, through each fault. It needs nothing installed.

Dagster's daemon is frozen for each check, so no sensor can have done the work.
"""

import os
import signal
import threading
from contextlib import contextmanager, suppress
from datetime import timedelta

import psycopg
import pytest
import yaml

from benchmarks.measuring import postgres_of, scratch_home
from benchmarks.soak.faults import part
from newsposts_dagster.actions.correct import reschedule
from newsposts_dagster.actions.decide import Approval, approve
from newsposts_dagster.core.clock import now
from newsposts_dagster.ingest.push.pings import ping
from newsposts_dagster.runtime.dagster.run_tags import WOKEN_TAG
from newsposts_dagster.store.items import select_items
from newsposts_dagster_tests.newsroom import EDITOR, environment, eventually
from newsposts_dagster_tests.running import Up

pytestmark = pytest.mark.real_servers


def test_pings_and_approvals_need_no_sensor_after_a_restart_a_crash_or_a_reload(site):
    sport = {"sources": [site.feed_url("sport")], "channels": {"box": {"kind": "outbox"}}}
    plain = {"duplicates": {"sentence_model": "off"}, "poll_every": "1h"}
    with (
        scratch_home(sources=[site.feed_url()], newsrooms={"sport": sport}, **plain) as home,
        Up(environment(NEWSPOSTS_HOME=str(home.path)), home.path / "up.log") as up,
    ):

        def ask(query, *params, newsroom="main"):
            with suppress(psycopg.OperationalError), home.store.of(newsroom).connect() as db:
                return db.first(object, query, params or None)

        def settle():
            busy = "SELECT poll_wanted OR EXISTS (SELECT FROM dagster.runs WHERE end_time IS NULL) FROM install"
            eventually(lambda: ask(busy) is False)

        @contextmanager
        def without_sensors():
            eventually(lambda: part(up, "daemon"))
            settle()
            (daemon := eventually(lambda: part(up, "daemon"))).suspend()
            try:
                yield
            finally:
                daemon.resume()
            settle()

        def ping_for(title, newsroom):
            site.publish(title, feed="news" if newsroom == "main" else newsroom)
            with home.store.of(newsroom).connect() as db:
                ping(db, home.newsroom(newsroom).config.sources[0].address_digest)

        def from_ping_to_post(title, newsroom, after=timedelta()):
            config = home.newsroom(newsroom).config
            with without_sensors(), home.store.of(newsroom).connect() as db:
                ping_for(title, newsroom)
                [item] = eventually(lambda: select_items(db, "WHERE title = %s AND revision_id > 0", [title]))
                with db.transaction():
                    approve(db, config, EDITOR, item.item_hash, item.revision_id, Approval())
                    if after:
                        reschedule(db, config, EDITOR, item.item_hash, "box", now() + after)
                sent = "SELECT sent_at >= wanted_at FROM publish_log WHERE item_hash = %s AND state = 'published'"
                eventually(lambda: db.first(bool, sent, [item.item_hash]))

        eventually(lambda: all(ask("SELECT count(*) FROM sources", newsroom=name) for name in home.newsrooms))
        from_ping_to_post("Port reopens", "main", after=timedelta(seconds=8))
        shown = up.graphql("""{assetNodeOrError(assetKey: {path: ["posts", "box"]}) {... on AssetNode {
            assetMaterializations {runOrError {... on Run {repositoryOrigin {repositoryLocationName} tags {key}}}}
            assetChecksOrError {... on AssetChecks {checks {name executionForLatestMaterialization {status}}}}}}}""")
        run = shown["assetNodeOrError"]["assetMaterializations"][0]["runOrError"]
        assert {"key": WOKEN_TAG} in run["tags"] and run["repositoryOrigin"] == {"repositoryLocationName": "newsposts"}

        (postmaster := postgres_of(home)).send_signal(signal.SIGINT)
        postmaster.wait(60)
        from_ping_to_post("Cup final is postponed", "sport")

        os.killpg(part(up, "code server").pid, signal.SIGKILL)
        up.await_output("code process stopped; restarting")
        from_ping_to_post("Budget passes", "main")

        config, old = home.path / "newsposts.yaml", part(up, "code server")
        written = yaml.safe_load(config.read_text())
        written["newsrooms"]["sport"]["channels"]["second"] = {"kind": "outbox"}
        config.write_text(yaml.safe_dump(written))
        eventually(lambda: not old.is_running())
        from_ping_to_post("Coach resigns", "sport")

        # A woken run can be stopped from the UI like any other.
        fetching, ended = threading.Event(), threading.Event()
        with without_sensors():
            site.inject("GET", "/news.xml", lambda work: (fetching.set(), ended.wait(60), work())[-1])
            ping_for("Mayor resigns", "main")
            assert fetching.wait(60)
            run_id = ask("SELECT run_id FROM dagster.runs WHERE status = 'STARTED' AND pipeline_name ~ '^poll'")
            answer = up.graphql(
                f'mutation {{terminateRun(runId: "{run_id}") {{__typename ... on PythonError {{message}}}}}}'
            )
            assert answer == {"terminateRun": {"__typename": "TerminateRunSuccess"}}
            eventually(lambda: ask("SELECT status = 'CANCELED' FROM dagster.runs WHERE run_id = %s", run_id))
            ended.set()
