"""What reads published posts back: the audit, and engagement."""

from datetime import timedelta
from itertools import pairwise

import pytest

from newsposts_dagster.actions.revise import reopen
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.channels.platforms.mastodon import Mastodon
from newsposts_dagster.core.database import advisory_lock
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.publishing import audit as auditing
from newsposts_dagster.publishing.metrics import collect_metrics
from newsposts_dagster.reports.checks import check_posts
from newsposts_dagster_tests.fakes.mastodon import STATUS
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.newsroom import EDITOR
from newsposts_dagster_tests.publishing.test_corrections import correct, published, retract


def audit(room):
    return auditing.audit(room.store, room.config)["toots"]


def age(room, **time):
    room.tamper("UPDATE publish_log SET published_at = published_at - %s", timedelta(**time))
    room.sql("UPDATE post_reads SET tried_at = tried_at - %s, read_at = read_at - %s", *[timedelta(**time)] * 2)


def test_a_sound_ledger_is_audited_quietly_while_the_channel_is_locked(room, mastodon):
    correct(room, published(room, "R&D <chief>'s plan"))
    room.publish()
    with advisory_lock(room.db, "channel toots", 0):
        assert audit(room).read == 1
    assert (room.states, room.alerts) == (["published"], [])


def test_a_deleted_post_goes_to_a_person_who_alone_can_post_it_again(room, mastodon):
    item = published(room)
    mastodon.delete_by_hand(room.posts[0].platform_post_id)
    mastodon.honours_keys = False
    for _ in range(2):
        audit(room)
        room.publish()
    assert (room.states, mastodon.texts, len(room.alerts)) == (["needs_person"], [], 1)
    room.resolve(item, "toots", "resend")
    room.publish()
    assert (list(mastodon.live), room.alerts) == ([room.posts[0].platform_post_id], [])
    assert not any(check_posts(room.db, "toots").values())


@pytest.mark.parametrize("remedy", ["accept", "correct", "retract", "drop"])
def test_a_changed_post_goes_to_a_person_and_is_never_doubled(room, mastodon, remedy):
    item = published(room)
    before = room.posts[0]
    mastodon.statuses[0].update(text=before.final_text + "!", edited_at="2027-01-01T00:00:00Z")
    assert "changed" in audit(room).findings[0]
    with pytest.raises(Refused, match="still live"):
        room.resolve(item, "toots", "resend")
    if remedy in ("correct", "retract"):
        {"correct": correct, "retract": retract}[remedy](room, item)
    else:
        room.resolve(item, "toots", "drop" if remedy == "drop" else Posted(before.platform_post_id))
    room.publish()
    audit(room)
    state = {"retract": "retracted", "drop": "dropped"}.get(remedy, "published")
    assert (room.states, room.posts[0].url, room.alerts) == ([state], before.url, [])
    with pytest.raises(Refused, match="already posted"):
        reopen(room.db, room.config, EDITOR, item)


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_retracted_post_that_is_live_raises_an_alert_until_it_is_gone(room, mastodon, by_hand):
    item = published(room)
    [status] = mastodon.statuses
    retract(room, item)
    room.publish()
    room.publish()
    mastodon.statuses.append(status)
    audit(room)
    assert "retracted, but live" in room.alerts[0]
    mastodon.delete_by_hand(status["id"]) if by_hand else retract(room, item)
    room.publish()
    audit(room)
    assert (mastodon.texts, room.alerts, room.posts[0].error) == ([], [], None)


def test_a_correction_that_lands_during_the_read_is_not_drift(room, mastodon):
    item = published(room)
    mastodon.inject("GET", STATUS, lambda work: (correct(room, item), room.publish(), work())[-1])
    assert (audit(room).findings, room.states) == ([], ["published"])


@pytest.mark.parametrize("fault", [answer(500), answer(404, "<html>"), answer(429)])
def test_a_platform_that_cannot_be_read_is_not_drift(room, mastodon, fault):
    published(room)
    mastodon.inject("GET", STATUS, fault)
    audit(room)
    assert (room.states, "is incomplete" in room.alerts[0]) == (["published"], True)
    audit(room)
    assert room.alerts == []


def test_each_run_is_bounded_and_takes_the_most_neglected_posts(room, mastodon, monkeypatch):
    monkeypatch.setattr(auditing, "POSTS_PER_RUN", 2)
    for number in range(4):
        published(room, f"Story {number}")
    assert [audit(room).read, audit(room).read] == [2, 2]
    assert len({call.path for call in mastodon.calls("GET", STATUS)}) == 4


def test_a_warning_is_one_alert_until_it_ends(room, mastodon, monkeypatch):
    for days in (9, 8):
        monkeypatch.setattr(Mastodon, "warnings", lambda *_, days=days: [f"the token expires in {days} days"])
        audit(room)
    assert room.sql("SELECT message FROM alerts") == [('Channel "toots": the token expires in 8 days',)]
    monkeypatch.undo()
    audit(room)
    assert room.alerts == []


def test_engagement_is_read_less_and_less_often(room, mastodon):
    published(room)
    for before, hours in pairwise((0, 0, 1, 2, 5, 6, 23, 24, 200, 201, 720, 2000)):
        age(room, hours=hours - before)
        mastodon.statuses[0]["favourites_count"] = hours
        collect_metrics(room.store, room.config)
    rows = room.sql("SELECT likes, views FROM post_metrics ORDER BY collected_at")
    assert rows == [(hours, None) for hours in (1, 6, 24, 200, 720)]


@pytest.mark.parametrize(("paid", "setting", "rows"), [(True, None, 0), (True, True, 1), (False, False, 0)])
def test_paid_reads_are_opt_in(room, mastodon, monkeypatch, paid, setting, rows):
    monkeypatch.setattr(Mastodon, "reads_cost_money", paid)
    room.configure(channels={"toots": mastodon.settings | ({} if setting is None else {"metrics": setting})})
    published(room)
    age(room, hours=2)
    collect_metrics(room.store, room.config)
    assert len(room.sql("SELECT 1 FROM post_metrics")) == rows


def test_both_assets_run_in_dagster(room, mastodon):
    published(room, "Liked")
    published(room, "Deleted")
    mastodon.delete_by_hand(room.posts[1].platform_post_id)
    age(room, hours=2)
    command = ["dagster", "asset", "materialize", "-m", "newsposts_dagster.definitions"]
    room.cli("exec", "--", *command, "--select", "post_metrics,post_audit")
    assert (room.states, len(room.sql("SELECT 1 FROM post_metrics"))) == (["published", "needs_person"], 1)
