"""A database that is a copy, or has gone back in time, is held until a person says which it is."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from newsposts_dagster.actions.revise import reopen
from newsposts_dagster.core.database import migration_files
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.publishing.dispatcher import channels_with_work
from newsposts_dagster.review.deadlines import time_out
from newsposts_dagster.review.email.sending import mail_reviews
from newsposts_dagster.runtime.backup import backup, restore
from newsposts_dagster.runtime.home import Home, current_home, open_store
from newsposts_dagster.runtime.postgres.server import client_programs
from newsposts_dagster.store import copies
from newsposts_dagster_tests.fakes.mail import FakeResend
from newsposts_dagster_tests.lost_work import forgotten
from newsposts_dagster_tests.newsroom import EDITOR, EDITOR_ID, eventually, set_paused


def shell(command, cwd):
    subprocess.run(command, shell=True, check=True, cwd=cwd)


def held_for(room):
    copies.check(room.store, room.db)
    return room.sql("SELECT held_for FROM last_use")[0].held_for


@pytest.fixture
def embedded(room):
    """Takes the home's files for the database's own, as they are with the embedded Postgres."""
    room.store = replace(room.store, embedded=True)
    assert held_for(room) is None


def move(room):
    room.store = replace(room.store, folder=room.store.folder.rename(room.path / "moved"))


def test_a_copy_of_a_home_is_held_and_the_original_is_not(tmp_path):
    def alert_in(home):
        with open_store(tmp_path / home, {}) as store, store.connect() as db:
            return copies.why_held(db)

    (tmp_path / "first").mkdir()
    assert alert_in("first") is None
    shell("cp -a first second", tmp_path)
    shell("cp -a first snapshot", tmp_path)
    assert f"last used in {tmp_path}/first" in alert_in("second")
    assert alert_in("first") is None
    shell("cp -a snapshot/. first", tmp_path)
    assert "has used a later state" in alert_in("first")


@pytest.mark.parametrize(
    ("command", "evidence"),
    [
        ("cp -a data saved && rm -r data && cp -a saved data", "elsewhere"),
        ("cp -a data saved && rm -r data && mv saved data", "elsewhere"),
        ("rm -r data/uses", "elsewhere"),
        (f"chmod -R g+r data && chown -R {os.getuid()} data && touch data/uses/* && cp -al data backup", None),
    ],
)
def test_files_that_were_replaced_are_told_from_files_that_were_touched(room, embedded, command, evidence):
    shell(command, room.path)
    assert held_for(room) == evidence


def test_another_machine_may_share_an_outside_database(room, tmp_path):
    for folder in (room.store.folder, tmp_path, tmp_path / "no/such/folder", room.store.folder):
        assert not copies.check(replace(room.store, folder=folder), room.db)


def test_a_dagster_that_newsposts_did_not_start_notices_an_earlier_state(room, monkeypatch):
    assert held_for(room) is None
    room.sql("UPDATE last_use SET uses = 0")
    for name in ("NEWSPOSTS_HOME", "NEWSPOSTS_DATABASE_URL"):
        monkeypatch.setenv(name, room.env[name])
    current_home()
    assert "has used a later state" in copies.why_held(room.db)


def test_no_review_is_mailed_until_the_hold_ends(room, embedded):
    with FakeResend() as resend:
        editors = [{"name": "desk", "email": "desk@news.example", "email_reviews": True}]
        room.configure(email=resend.settings(), editors=editors, public_url="http://127.0.0.1:9")
        room.story()
        move(room)
        assert (held_for(room), mail_reviews(room.store, room.db, room.config), resend.inbox) == ("elsewhere", 0, [])
        room.release(moved=True)
        assert (mail_reviews(room.store, room.db, room.config), len(resend.inbox)) == (1, 1)


def test_a_dump_that_is_loaded_by_hand_is_held(room, tmp_path):
    room.approved()
    assert held_for(room) is None
    backup(Home(room.path, room.config, room.store), tmp_path / "saved")
    room.sql("DROP SCHEMA public CASCADE")
    subprocess.run([client_programs() / "pg_restore", "--dbname", room.store.url, tmp_path / "saved"], check=True)
    with room.store.connect() as db:
        assert channels_with_work(db, room.config) == []
        assert "loaded from a dump" in copies.why_held(db)


def test_a_moved_home_does_nothing_until_it_is_released_and_then_loses_nothing(room, embedded, slack, mastodon):
    room.approved("Scheduled")
    card, late = room.story("Open card"), room.story("Due during the hold")
    move(room)
    assert held_for(room) == "elsewhere"
    room.tamper("UPDATE last_use SET held_at = now() - interval '1 hour'")
    room.tamper("UPDATE reviews SET deadline = now() - interval '1 minute' WHERE item_hash = %s", late)
    slack.react(slack.card("Open card"), EDITOR_ID)
    set_paused(room.db, room.config, None, False)
    room.story("New")
    room.settle()
    with pytest.raises(Refused, match="on hold"):
        room.decide(card)
    assert (time_out(room.db, room.config), mastodon.texts, len(slack.cards), len(slack.alerts)) == (0, [], 3, 1)
    assert [(post.state, post.error[:4]) for post in room.posts] == [("scheduled", "held")]

    room.release(moved=True)
    room.decide(late)
    room.settle()
    assert (room.states, len(mastodon.texts), len(slack.cards), room.alerts) == (["published"] * 3, 3, 4, [])


def test_a_worker_that_checks_during_a_release_does_not_hold_the_database_again(room, embedded):
    move(room)
    assert held_for(room) == "elsewhere"
    with room.store.connect() as worker, ThreadPoolExecutor() as pool, room.db.transaction():
        copies.accept_move(room.db)
        checked = pool.submit(copies.check, room.store, worker)
        eventually(lambda: room.sql("SELECT pg_blocking_pids(%s) AS pids", worker.info.backend_pid)[0].pids)
    assert (checked.result(), held_for(room)) == (False, None)


def test_a_post_that_lands_just_after_a_restore_is_not_sent_again(room, mastodon):
    item = room.story()
    with forgotten(room):
        room.decide(item)
        room.publish()
    mastodon.lag = 3600
    copies.accept_restore(room.db)
    set_paused(room.db, room.config, None, False)
    reopen(room.db, room.config, EDITOR, item)
    room.decide(item)
    room.publish()
    assert (room.states, len(mastodon.calls(*mastodon.publishing))) == (["scheduled"], 1)
    mastodon.lag = 0
    room.sql("UPDATE install SET restored_at = restored_at - interval '1 minute'")
    room.tamper("UPDATE publish_log SET retry_at = now()")
    room.publish()
    assert (room.states, len(mastodon.calls(*mastodon.publishing))) == (["published"], 1)


def test_a_copy_is_released_as_a_restore(room, embedded, mastodon):
    room.approved("Scheduled")
    room.story("Open card")
    with forgotten(room):
        room.store = replace(room.store, embedded=False)
        room.publish()
    move(room)
    assert held_for(room) == "elsewhere"
    assert "release --moved" in room.cli("resume").stderr
    assert "every channel is paused" in room.cli("release", "--restored").stdout
    room.settle()
    assert (room.statuses, len(mastodon.texts)) == ({"Scheduled": "published", "Open card": "filtered"}, 1)
    with pytest.raises(Refused, match="not held"):
        room.release(moved=False)


@pytest.mark.parametrize("lost", ["a rejection", "a card"])
def test_slack_gives_away_a_database_that_has_gone_back_in_time(room, slack, mastodon, lost):
    item = room.story("Wrong story")
    room.settle()
    with forgotten(room):
        room.decide(item, "rejected") if lost == "a rejection" else room.story("Later")
        room.settle()
    slack.react(slack.card("Wrong story"), EDITOR_ID)
    room.settle()
    assert (held_for(room), room.posts, len(slack.alerts)) == ("unknown_card", [], 1)
    with pytest.raises(Refused, match="not only moved"):
        room.release(moved=True)
    room.release(moved=False)
    room.settle()
    assert (held_for(room), room.posts, mastodon.texts) == (None, [], [])


def test_the_cards_of_an_unrelated_install_are_no_evidence(room, slack):
    with forgotten(room):
        room.sql("UPDATE newsposts_migrations SET at = at - interval '1 day'")
        room.story()
    room.settle()
    assert (len(slack.cards), held_for(room)) == (1, None)


def test_a_backup_whose_migration_fails_changes_nothing(room, tmp_path, monkeypatch):
    home, files = Home(room.path, room.config, room.store), migration_files()
    backup(home, tmp_path / "saved")
    room.story("Kept")
    (broken := tmp_path / "999_broken.sql").write_text("SELECT 1 / 0")
    monkeypatch.setattr("newsposts_dagster.core.database.migration_files", lambda: files | {broken.name: broken})
    with pytest.raises(Refused, match=r"nothing was changed.*division by zero"):
        restore(home, room.db, tmp_path / "saved")
    assert room.statuses == {"Kept": "pending_approval"}
