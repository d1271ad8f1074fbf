"""State follows the account, whatever the config calls it."""

import time
from datetime import timedelta

import pytest

from newsposts_dagster.actions.correct import correct, retract
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.publishing.audit import audit
from newsposts_dagster.publishing.dispatcher import channels_with_work, tidy
from newsposts_dagster.publishing.doctor import examine_channels
from newsposts_dagster.publishing.renaming import rename_channel
from newsposts_dagster.store import holds
from newsposts_dagster.store.pauses import pauses
from newsposts_dagster_tests.fakes.mastodon import CREATE
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.newsroom import EDITOR, set_paused
from newsposts_dagster_tests.publishing.test_connect import sign_in

BOX = {"kind": "outbox"}


def paused(room):
    return {name: pause.by for name, pause in pauses(room.db, room.config.channels).items()}


def problems(room):
    return [row.message for row in room.sql("SELECT message FROM alerts WHERE cleared_at IS NULL AND NOT notice")]


def test_a_channels_own_pause_outlasts_a_pause_of_all(room):
    room.configure(channels={"a": BOX, "b": BOX, "c": BOX})
    set_paused(room.db, room.config, "a", True, "night")
    set_paused(room.db, room.config, None, True, "desk")
    set_paused(room.db, room.config, "b", False, "desk")
    assert paused(room) == {"a": "night", "c": "desk"}
    for _ in range(2):
        assert "except a (paused by night)" in set_paused(room.db, room.config, None, False, "desk")
    room.approved()
    room.publish()
    assert (room.states, room.posts[0].error[:15]) == (["scheduled", "published", "published"], "paused by night")
    assert set_paused(room.db, room.config, None, False, "night") == "Resumed every channel."


@pytest.mark.parametrize("resend", [False, True])
def test_a_chosen_time_outlasts_its_channels_absence(room, resend):
    item, at = room.story(), now() + timedelta(hours=6)
    room.decide(item, send_at=at)
    room.publish()
    room.configure(channels={})
    room.publish()
    assert (room.states, len(problems(room))) == (["needs_person"], 1)
    room.configure(channels={"box": BOX})
    if resend:
        room.resolve(item, "box", "resend")
    room.publish()
    assert ([(post.state, post.due_at, post.error) for post in room.posts], room.alerts) == (
        [("scheduled", at, None)],
        [],
    )


def test_a_retraction_outlasts_its_channels_absence(room, mastodon):
    item = room.approved()
    room.publish()
    retract(room.db, room.config, EDITOR, item)
    for channels in ({}, {"toots": mastodon.settings}):
        room.configure(channels=channels)
        room.publish()
    assert (room.states, mastodon.texts) == (["retracted"], [])


def test_after_a_restore_a_returning_channel_sends_nothing_by_itself(room):
    room.approved()
    room.configure(channels={})
    room.publish()
    room.sql("SELECT after_restore()")
    set_paused(room.db, room.config, None, False)
    room.configure(channels={"box": BOX})
    room.publish()
    assert room.states == ["needs_person"]


@pytest.mark.parametrize("how", ["edit", "command"])
def test_a_renamed_channel_keeps_its_pause_posts_times_and_open_drafts(room, mastodon, how):
    live, gone = room.approved("Alpha"), room.approved("Beta")
    room.publish()
    room.decide(room.story("Gamma"), send_at=(at := now() + timedelta(hours=6)))
    undecided = room.story("Delta")
    set_paused(room.db, room.config, "toots", True, "night")
    sealed = "SELECT digest, jsonb_path_query_array(content, '$.*') FROM revisions ORDER BY id"
    before = room.sql(sealed)
    room.configure(channels={"fedi": mastodon.settings})
    if how == "command":
        assert "3 posts" in rename_channel(room.store, room.config, "toots", "fedi")
    else:
        tidy(room.db, room.config)
        assert (problems(room), channels_with_work(room.db, room.config)) == ([], ["fedi"])
        room.publish()
    assert (room.sql(sealed), paused(room)) == (before, {"fedi": "night"})
    room.decide(undecided)
    correct(room.db, room.config, EDITOR, live, "fedi", text := f"Mended {room.item(live).link}")
    retract(room.db, room.config, EDITOR, gone, "fedi")
    room.publish()
    assert (mastodon.texts, room.states) == ([text], ["published", "retracted", "scheduled", "scheduled"])
    set_paused(room.db, room.config, "fedi", False)
    room.publish()
    assert (len(mastodon.texts), room.posts[2].due_at, problems(room)) == (2, at, [])
    assert room.sql("SELECT DISTINCT channel, is_approved(p) FROM publish_log p") == [("fedi", True)]


def test_a_channel_that_never_made_contact_keeps_its_pause_and_posts(room, mastodon):
    set_paused(room.db, room.config, "toots", True)
    room.approved()
    room.configure(channels={"fedi": mastodon.settings})
    room.publish()
    assert ([(post.channel, post.state) for post in room.posts], mastodon.texts) == ([("fedi", "scheduled")], [])


def test_stored_tokens_follow_a_new_name(room, x):
    sign_in(room, x)
    room.approved()
    tidy(room.db, room.config)
    room.configure(channels={"tweets": x.app_settings})
    room.publish()
    assert ([(post.channel, post.state) for post in room.posts], len(x.live)) == ([("tweets", "published")], 1)


def test_another_account_under_a_new_name_gets_nothing_of_the_old(room, mastodon):
    room.approved("Alpha")
    room.publish()
    room.approved("Beta")
    mastodon.account = "666"
    room.configure(channels={"fedi": mastodon.settings})
    with pytest.raises(Refused, match='"fedi" is account 666'):
        rename_channel(room.store, room.config, "toots", "fedi")
    room.publish()
    assert (room.states, len(mastodon.texts)) == (["published", "needs_person"], 1)


def test_two_outboxes_renamed_at_once_stay_paused_until_a_person_says_which_is_which(room):
    room.configure(channels={"a": BOX, "b": BOX})
    room.publish()
    set_paused(room.db, room.config, "a", True, "night")
    room.configure(channels={"c": BOX, "d": BOX})
    room.publish()
    assert paused(room) == {"c": "night", "d": "night"}


def test_a_worker_with_the_older_config_loses_nothing(room, mastodon):
    room.approved("Alpha")
    room.publish()
    old = room.config
    room.configure(channels={"fedi": mastodon.settings})
    new = room.config
    for config in (new, old, new):
        tidy(room.db, config)
    room.publish()
    room.config = old
    late = room.story("Beta")
    room.config = new
    room.decide(late)
    room.publish()
    assert [(post.channel, post.state) for post in room.posts] == [("fedi", "published")] * 2


def test_the_command_renames_a_channel_in_the_config_too(room):
    item = room.approved()
    room.publish()
    path = room.path / "newsposts.yaml"
    path.write_text(written := f"# Zoë's box: keep\n{path.read_text()}")
    assert '"box" is now "drafts"' in room.cli("rename", "channel", "box", "drafts").stdout
    assert path.read_text() == written.replace("  box:", "  drafts:")
    feed = room.path / "data/outbox/drafts/feed.xml"
    assert ("Port reopens" in feed.read_text(), (room.path / "data/outbox/box").exists()) == (True, False)
    room.configure(channels={"drafts": BOX})
    retract(room.db, room.config, EDITOR, item, "drafts")
    room.publish()
    assert (room.states, "Port reopens" in feed.read_text()) == (["retracted"], False)


@pytest.mark.parametrize("utm", [False, True])
def test_two_names_for_one_account_send_a_text_once_and_share_pacing_and_pause(room, mastodon, utm):
    settings = mastodon.settings | {"utm": utm}
    room.configure(channels={"a": settings | {"min_gap": "10m"}, "b": settings})
    room.approved("Alpha")
    room.decide(room.story("Beta"), only=["b"])
    room.publish()
    assert (room.states, len(mastodon.texts)) == (["published", "dropped", "scheduled"], 1)
    room.publish()
    assert round((room.posts[2].due_at - now()) / timedelta(minutes=1)) == 10
    assert "channels a, b" in [found.subject for found in examine_channels(room.store, room.config)]
    assert set_paused(room.db, room.config, "a", True, "night") == "Paused a, and b on the same account."


def test_two_names_for_one_account_both_wait_out_its_rate_limit(room, mastodon, monkeypatch):
    def hold_slowly(*arguments, hold=holds.hold):
        time.sleep(0.3)  # long enough for the other channel to send, if it could
        hold(*arguments)

    monkeypatch.setattr(holds, "hold", hold_slowly)
    room.configure(channels={"a": mastodon.settings, "b": mastodon.settings})
    mastodon.inject("POST", CREATE, answer(429, X_RateLimit_Reset=(now() + timedelta(minutes=7)).isoformat()))
    room.approved()
    room.publish()
    assert (room.states, len(mastodon.calls("POST", CREATE))) == (["scheduled"] * 2, 1)
    assert "channel_rate_limited" in [post.error_code for post in room.posts]


def test_a_removed_names_live_post_is_reached_through_its_accounts_other_name(room, mastodon):
    room.configure(channels={"a": mastodon.settings, "b": mastodon.settings})
    room.decide(item := room.story(), only=["a"])
    room.publish()
    room.configure(channels={"b": mastodon.settings})
    room.publish()
    assert audit(room.store, room.config)["b"].read == 1
    retract(room.db, room.config, EDITOR, item, "a")
    assert channels_with_work(room.db, room.config) == ["b"]
    room.publish()
    assert (room.states, mastodon.texts) == (["retracted"], [])


@pytest.mark.parametrize("first_contact", ["doctor", "connect", "run"])
def test_a_token_swapped_before_the_first_send_holds_the_channel(room, x, first_contact):
    if first_contact == "connect":
        sign_in(room, x)
    elif first_contact == "doctor":
        examine_channels(room.store, room.config)
    room.approved()
    if first_contact == "run":
        set_paused(room.db, room.config, None, True)
        room.publish()
        set_paused(room.db, room.config, None, False)
    x.account = "666"
    room.publish()
    assert (room.states, x.live, "first used with" in room.posts[0].error) == (["scheduled"], {}, True)
