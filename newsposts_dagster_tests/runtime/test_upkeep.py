from collections import Counter
from datetime import timedelta

import dagster as dg
import psycopg
import pytest

from newsposts_dagster.actions.revise import reopen
from newsposts_dagster.content.images import Image
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.ingest.manual.submit import submit
from newsposts_dagster.reports.problem_list import list_problems
from newsposts_dagster.review.view import open_reviews
from newsposts_dagster.runtime.backup import backup, restore
from newsposts_dagster.runtime.dagster.history import prune_history
from newsposts_dagster.runtime.dagster.instance import POLL_TAG, open_instance
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store.alerts import AlertCode, NoticeCode, clear_alert, raise_alert
from newsposts_dagster.store.media import store_image
from newsposts_dagster.store.retention import prune
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.newsroom import EDITOR, EDITOR_ID, set_paused


def test_an_older_backup_posts_nothing_twice(room, site, slack, mastodon, tmp_path):
    mastodon.honours_keys = False
    room.approved("Approved before the backup")
    waiting = room.story("Waiting at the backup")
    room.cli("backup", tmp_path / "saved")
    slack.react(slack.card("Waiting at the backup"), EDITOR_ID)
    room.approved("Unknown to the backup")
    room.approved("Undated", age=None)
    room.settle()
    assert len(mastodon.texts) == 4

    assert "before-restore" in room.cli("restore", tmp_path / "saved").stdout
    room.db.close()
    room.db = room.store.connect()
    assert (room.states, room.sql("SELECT paused FROM install")) == (["needs_person"], [(True,)])
    set_paused(room.db, room.config, None, False)
    assert ["needs a person" in problem for problem in map(str, list_problems(room.db, [], []))] == [True]
    room.poll()
    room.settle()
    assert (room.states, len(mastodon.texts), len(slack.cards)) == (["published"], 4, 4)
    assert all("possibly posted" in room.item(title).reason for title in (waiting, "Unknown to the backup", "Undated"))

    reopen(room.db, room.config, EDITOR, waiting)
    room.story("After the restore", age=timedelta(seconds=-1))
    assert "possibly posted" in slack.shown(slack.card("Waiting at the backup"))
    assert "possibly posted" not in slack.shown(slack.card("After the restore"))


def test_an_undated_story_is_held_back_however_late_its_source_answers_after_a_restore(room, site):
    room.story("Known")
    room.sql("SELECT after_restore()")
    site.publish("Posted since the backup", age=None)
    site.inject("GET", "/news.xml", answer(404))
    room.poll()
    assert "Posted since the backup" not in room.statuses
    room.poll()
    room.story("Later", age=None)
    assert room.statuses == {"Known": "filtered", "Posted since the backup": "filtered", "Later": "pending_approval"}


def test_a_submission_carries_a_warning_for_a_week_after_a_restore(room, site):
    room.sql("SELECT after_restore()")
    submit(room.db, room.config, site.publish("Sent in", feed="other").link, "desk", trusted=True)
    room.poll()
    assert "possibly posted" in open_reviews(room.db)[0].flags()[0]
    room.sql("UPDATE install SET restored_at = now() - interval '8 days'")
    assert open_reviews(room.db)[0].flags() == []


def test_a_story_that_is_older_than_a_restore_cannot_lapse(room):
    room.story()  # as one that was baseline in the backup, and that another source has since let through
    assert open_reviews(room.db)[0].silence.untouched
    room.sql("UPDATE install SET restored_at = now()")
    assert not open_reviews(room.db)[0].silence.untouched


def test_a_dagster_yaml_that_dagster_refuses_is_bad_config(room, monkeypatch):
    (room.path / "dagster.yaml").write_text("run_monitorng: {enabled: true}")
    for name, value in Home(room.path, room.config, room.store).environment().items():
        monkeypatch.setenv(name, value)
    with pytest.raises(BadUsage, match=r"dagster\.yaml.*run_monitorng"), open_instance(room.db):
        pass


@pytest.mark.parametrize("fault", ["cut off", "newer"])
def test_a_backup_that_cannot_be_used_changes_nothing(room, tmp_path, fault):
    file = tmp_path / "saved"
    if fault == "newer":
        room.sql("INSERT INTO newsposts_migrations (name) VALUES ('999_future.sql')")
    backup(Home(room.path, room.config, room.store), file)
    room.sql("DELETE FROM newsposts_migrations WHERE name = '999_future.sql'")
    if fault == "cut off":
        file.write_bytes(file.read_bytes()[:-2000])
    room.story("Kept")
    with pytest.raises(Refused, match="nothing was changed"):
        restore(Home(room.path, room.config, room.store), room.db, file)
    assert room.statuses == {"Kept": "pending_approval"}


def test_pruning_spares_what_is_in_use_and_every_record(room):
    room.approved("Posted long ago")
    room.publish()
    room.approved("Still scheduled")
    room.story("Still waiting")
    store_image(room.db, Image(b"unused", "image/png"))
    for table, column in (("revisions", "created_at"), ("publish_log", "changed_at"), ("images", "stored_at")):
        room.tamper(f"UPDATE {table} SET {column} = now() - interval '31 days'")
    posts = room.posts
    assert +Counter(prune(room.db, room.config, now())) == {"article texts": 1, "images": 1}
    assert [bool(row.source_text) for row in room.sql("SELECT * FROM revisions ORDER BY id")] == [False, True, True]
    assert room.posts == posts
    with pytest.raises(psycopg.errors.CheckViolation):
        room.sql("UPDATE revisions SET source_text = 'Other words'")


def test_a_cleared_alert_is_pruned_and_no_other_is_sent_again(room, slack):
    for name in ("cleared", "open"):
        raise_alert(room.db, AlertCode.SOURCE, name, name)
    raise_alert(room.db, NoticeCode.DOWNTIME, "notice")
    room.settle()
    clear_alert(room.db, AlertCode.SOURCE, "cleared")
    room.settle()
    prune(room.db, room.config, now() + timedelta(days=31))
    raise_alert(room.db, NoticeCode.DOWNTIME, "notice")
    room.settle()
    assert (room.alerts, len(slack.alerts)) == (["open", "notice"], 4)
    assert room.sql("SELECT count(*) FROM messages") == [(2,)]


def test_an_hour_keeps_its_last_good_poll_and_is_not_left_red_without_it(room, monkeypatch):
    hours, hour = dg.HourlyPartitionsDefinition("2026-01-01-00:00"), "2026-01-01-05:00"

    @dg.asset(partitions_def=hours)
    def polled(context):
        assert context.run.tags["works"] == "yes"

    def poll(works):
        tags = {POLL_TAG: "due", "works": works}
        return dg.materialize([polled], instance=instance, partition_key=hour, tags=tags, raise_on_error=False).run_id

    def after(days):
        prune_history(room.db, timedelta(days=30), now() + timedelta(days=days))
        return instance.get_run_ids()[::-1]

    def colour():
        return instance.get_status_by_partition(polled.key, [hour], hours)[hour]

    for name, value in Home(room.path, room.config, room.store).environment().items():
        monkeypatch.setenv(name, value)
    with dg.DagsterInstance.get() as instance:
        failed = poll("no")
        assert colour().value == "FAILED"
        earlier, latest = poll("yes"), poll("yes")
        instance.report_runless_asset_event(dg.AssetMaterialization("decisions"))
        assert (after(1), after(3), after(31)) == ([failed, earlier, latest], [failed, latest], [])
        assert colour() is None
    assert room.sql("SELECT id FROM dagster.event_logs UNION SELECT id FROM dagster.asset_event_tags") == []


def test_old_runs_are_pruned_and_a_poll_sends_the_heartbeat(room, site):
    room.configure(heartbeat_url=f"{site.url}/ping")
    room.story()
    room.cli("run")
    assert len(site.calls("GET", "/ping")) == 1
    room.sql("UPDATE dagster.runs SET create_timestamp = now() - interval '31 days' WHERE pipeline_name = 'poll'")
    room.cli("exec", "--", "dagster", "job", "execute", "-m", "newsposts_dagster.definitions", "-j", "upkeep")
    assert "poll" not in {row.pipeline_name for row in room.sql("SELECT pipeline_name FROM dagster.runs")}
    left = "SELECT count(*) FROM dagster.asset_check_executions WHERE run_id NOT IN (SELECT run_id FROM dagster.runs)"
    assert (room.sql(left), len(room.sql("SELECT run_id FROM run_logs"))) == ([(0,)], 1)


def test_a_backup_replaces_only_an_earlier_backup(room, tmp_path):
    home = Home(room.path, room.config, room.store)
    for _ in range(2):
        backup(home, tmp_path / "saved")
    for file, words in ((room.path / "newsposts.yaml", "not an earlier backup"), (tmp_path / "no/saved", "no folder")):
        with pytest.raises(Refused, match=words):
            backup(home, file)
    assert (room.path / "newsposts.yaml").read_text().startswith("first_poll")
