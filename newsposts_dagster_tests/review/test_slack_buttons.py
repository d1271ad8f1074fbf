import copy
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from newsposts_dagster.actions.revise import edit
from newsposts_dagster.core.secret_key import link_tokens
from newsposts_dagster.doors.slack import listener, socket, socket_requests
from newsposts_dagster.runtime.home import Home
from newsposts_dagster_tests.channels.written import UNREACHED_SITE, drafted
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.fakes.slack_blocks import texts
from newsposts_dagster_tests.fakes.slack_socket import NoAck
from newsposts_dagster_tests.newsroom import EDITOR, EDITOR_ID, eventually
from newsposts_dagster_tests.review.slack_scenes import (
    NIGHT,
    STRANGER,
    outboxes,
    pass_the_deadline,
    post_in_doubt,
    refusals,
    retitle,
    tick,
)


def soon(condition):
    return eventually(condition, 30)


@pytest.fixture(autouse=True)
def listening(room, slack, monkeypatch):
    monkeypatch.setattr(listener, "TICK", 0.02)
    monkeypatch.setattr(listener, "FIRST_RETRY", timedelta(seconds=0.02))
    monkeypatch.setattr(socket, "PING_SECONDS", 0.5)
    room.configure(slack=slack.settings | {"app_token": slack.app_token})
    with listener.listen_to_slack(lambda: Home(room.path, room.config, room.store)):
        soon(lambda: slack.sockets)
        yield


def card_for(room, slack, *title):
    """As it was when it arrived."""
    room.story(*title)
    return copy.deepcopy(slack.cards[-1])


def whispered(slack, user, words):
    return soon(lambda: [text for to, text in slack.whispers if to == user and words in text])


def test_an_approval_is_committed_before_the_ack_and_the_card_follows(room, slack):
    slack.click(card_for(room, slack), EDITOR_ID, "Approve")
    assert [(post.state, post.approver) for post in room.posts] == [("scheduled", "desk")]
    soon(lambda: "Approved by desk" in slack.shown(slack.cards[0]))
    assert list(slack.buttons(slack.cards[0])) == ["Stop unsent posts"]
    slack.click(slack.cards[0], NIGHT, "Stop unsent posts")
    assert room.states == ["dropped"]


def test_two_editors_at_once_make_one_decision_and_the_other_is_told(room, slack):
    card = card_for(room, slack)
    with ThreadPoolExecutor() as pool:
        list(pool.map(slack.click, [card] * 2, [EDITOR_ID, NIGHT], ["Approve", "Reject"]))
    [(winner, verdict)] = room.sql("SELECT editor, verdict FROM decisions")
    assert len(room.posts) == (verdict == "approved")
    whispered(slack, NIGHT if winner == "desk" else EDITOR_ID, f"{verdict} by {winner}")


def test_a_stranger_can_do_nothing_and_each_try_is_logged(room, slack):
    card = card_for(room, slack)
    dialogs = [slack.dialog(card, EDITOR_ID, label) for label in slack.buttons(card) if label.endswith("…")]
    for label in slack.buttons(card):
        slack.click(card, STRANGER, label)
    for dialog in dialogs:
        assert "not an editor" in str(slack.submit(dialog, STRANGER))
    for command in ("pause", "resume", "submit x", "reopen abcd", "resolve abcd box drop"):
        assert "not an editor" in slack.slash(STRANGER, command)
    assert [who for who, _ in refusals(room)] == [STRANGER] * (7 + 4 + 5)
    assert room.sql("SELECT closed_as, paused FROM reviews, install") == [(None, False)]
    assert len(slack.calls("POST", "/api/views.open")) == 4


def test_an_old_card_and_its_open_dialogs_cannot_touch_new_text(room, slack):
    card = card_for(room, slack)
    dialogs = [slack.dialog(card, EDITOR_ID, label) for label in slack.buttons(card) if label.endswith("…")]
    item = room.item("Port reopens after storm")
    edit(room.db, room.config, EDITOR, item.item_hash, {"box": f"New words {item.link}"})
    slack.click(card, EDITOR_ID, "Approve")
    whispered(slack, EDITOR_ID, "use its newest card")
    assert all("replaced" in str(slack.submit(dialog, EDITOR_ID)) for dialog in dialogs)
    assert (room.sql("SELECT id FROM decisions"), room.item(item.item_hash).status) == ([], "pending_approval")


def test_a_late_click_does_not_count_and_brings_one_fresh_card(room, slack):
    card = card_for(room, slack)
    pass_the_deadline(room)
    for _ in range(2):
        slack.click(card, EDITOR_ID, "Approve")
    whispered(slack, EDITOR_ID, "after the deadline")
    soon(lambda: room.sql("SELECT 1 FROM reviews WHERE closed_at IS NULL AND card = 'sent'"))
    assert (room.posts, len(slack.cards)) == ([], 2)
    slack.click(slack.cards[1], EDITOR_ID, "Approve")
    assert room.states == ["scheduled"]


def test_the_dialog_shows_errors_inline_then_approves_exactly_what_was_typed(room, slack):
    outboxes(room, "a", "b", "c", max_length=200)
    dialog = slack.dialog(card_for(room, slack), EDITOR_ID, "Edit…")
    link = room.item("Port reopens after storm").link
    errors = slack.submit(dialog, EDITOR_ID, {"a": f"{'x' * 200} {link}", "b": "No link"})
    assert (list(errors), "too long" in errors["a"], "link" in errors["b"]) == (["a", "b"], True, True)
    assert list(slack.submit(dialog, EDITOR_ID, {f"Skip {name}": True for name in "abc"})) == ["Skip a"]
    assert len(room.sql("SELECT id FROM revisions")) == 1
    typed = f"R&D <5 &amp; *more* 🎉 at 10:30:45\n{link}"
    assert slack.submit(dialog, EDITOR_ID, {"a": typed, "b": "", "Skip b": True}) == {}
    assert [(post.channel, post.decision) for post in room.posts] == [("a", "edited"), ("c", "approved")]
    assert room.posts[0].final_text == typed
    soon(lambda: len(slack.cards) == 2)
    assert "Edited and approved by desk" in slack.shown(slack.cards[0])
    assert typed in slack.shown(slack.cards[1])
    slack.react(slack.cards[0], NIGHT, "x")
    tick(room)
    assert room.states == ["dropped", "dropped"]


def test_an_untouched_dialog_is_no_edit(room, slack):
    dialog = slack.dialog(card_for(room, slack, "We ❤️ ports :tada:"), EDITOR_ID, "Edit…")
    assert slack.submit(dialog, EDITOR_ID) == {}
    assert [post.decision for post in room.posts] == ["approved"]


def test_reject_with_a_reason_reopen_and_redraft_with_a_note(room, slack):
    dialog = slack.dialog(card_for(room, slack), EDITOR_ID, "Reject with a reason…")
    slack.submit(dialog, EDITOR_ID, {"Reason": "Old news"})
    soon(lambda: "Rejected by desk (Old news)" in slack.shown(slack.cards[0]))
    for _ in range(2):
        slack.click(slack.cards[0], NIGHT, "Reopen")
    soon(lambda: len(slack.cards) == 2)
    slack.submit(slack.dialog(slack.cards[1], NIGHT, "Redraft…"), NIGHT, {"What should change?": "Shorter"})
    assert room.sql("SELECT editor, note FROM draft_requests") == [("night", "Shorter")]
    assert len(room.sql("SELECT id FROM revisions")) == 2


def test_schedule_and_post_now_override_the_channels_delay(room, slack):
    outboxes(room, "box", delay="2h")
    dialog, later = slack.dialog(card_for(room, slack, "Alpha"), EDITOR_ID, "Schedule…"), int(time.time()) + 600
    assert list(slack.submit(dialog, EDITOR_ID, {"Post at": later - 7200})) == ["Post at"]
    assert slack.submit(dialog, EDITOR_ID, {"Post at": later}) == {}
    slack.click(card_for(room, slack, "Beta"), EDITOR_ID, "Post now")
    room.publish()
    assert (room.states, room.posts[0].due_at.timestamp()) == (["scheduled", "published"], later)


def test_a_click_does_not_overtake_an_unread_reply(room, slack):
    card = card_for(room, slack)
    slack.say(NIGHT, "Looks right to me", card)
    slack.click(card, EDITOR_ID, "Approve")
    assert room.posts == []
    tick(room)
    slack.click(card, EDITOR_ID, "Approve")
    assert room.states == ["scheduled"]


def test_a_card_whose_thread_is_incomplete_cannot_be_approved(room, slack):
    card = card_for(room, slack)
    room.sql("UPDATE reviews SET card = 'refused'")
    slack.click(card, EDITOR_ID, "Approve")
    for label in ("Edit…", "Schedule…"):
        assert "had not reached" in str(slack.submit(slack.dialog(card, EDITOR_ID, label), EDITOR_ID))
    assert room.posts == []


def test_a_click_that_cannot_commit_in_time_is_refused_in_time(room, slack, monkeypatch):
    monkeypatch.setattr(socket_requests, "LOCK_TIMEOUT", "100ms")
    card = card_for(room, slack)
    with room.db.transaction():
        room.sql("SELECT 1 FROM items FOR UPDATE")
        slack.click(card, EDITOR_ID, "Approve")
    whispered(slack, EDITOR_ID, "try again")
    assert room.posts == []


def test_an_expired_trigger_and_a_foreign_card_are_explained(room, slack):
    card, slack.trigger_seconds = card_for(room, slack), -1
    slack.click(card, EDITOR_ID, "Edit…")
    whispered(slack, EDITOR_ID, "expired_trigger_id")
    room.sql("UPDATE reviews SET marker = gen_random_uuid()")
    slack.click(card, EDITOR_ID, "Approve")
    whispered(slack, EDITOR_ID, "another installation")
    assert room.posts == []


def test_a_post_in_doubt_is_settled_with_the_evidence_in_view(room, slack, mastodon):
    post_in_doubt(room, mastodon)
    alert = next(m for m in slack.messages if "needs a person" in m["text"])
    first, second = (slack.dialog(message, EDITOR_ID, "Settle toots…") for message in (alert, slack.cards[0]))
    assert all(words in "".join(texts(first)) for words in ("try 1 · unknown", "not found", "can post a duplicate"))
    assert len(slack.submit(first, EDITOR_ID, {"What should happen?": "It is live"})) == 1
    assert slack.submit(first, EDITOR_ID, {"What should happen?": "Send it again"}) == {}
    assert "has changed" in str(slack.submit(second, NIGHT, {"What should happen?": "Give it up"}))
    room.publish()
    assert (room.states, len(mastodon.statuses)) == (["published"], 1)


def test_a_folded_repeat_can_be_drafted_anyway(room, slack):
    first, repeat = room.story("Alpha"), room.story("Beta")
    room.tamper("DELETE FROM reviews WHERE item_hash = %s", repeat)
    slack.messages.remove(slack.card("Beta"))
    room.tamper(
        "UPDATE items SET status = 'filtered', folded_into = %s, revision_id = NULL WHERE item_hash = %s", first, repeat
    )
    room.sql("UPDATE reviews SET card_version = card_version + 1")
    tick(room)
    slack.click(slack.cards[0], EDITOR_ID, "Draft anyway: Beta")
    assert room.item(repeat).status == "new"


def test_the_slash_command_pauses_and_resumes_and_tells_the_channel(room, slack):
    room.approved()
    assert slack.slash(EDITOR_ID, "pause box") == "desk paused box."
    room.publish()
    assert room.states == ["scheduled"]
    soon(lambda: any(message["text"] == "desk paused box." for message in slack.messages))
    assert "no channel" in slack.slash(EDITOR_ID, "resume bx")
    assert "submit LINK" in slack.slash(EDITOR_ID, "what now?")
    assert "paused by desk" in slack.slash(NIGHT, "resume")
    slack.slash(NIGHT, "resume box")
    room.publish()
    assert room.states == ["published"]


def test_a_drop_is_noticed_without_waiting_for_pings(room, slack, monkeypatch):
    monkeypatch.setattr(socket.SlackSocket, "_monitor_current_session", lambda self: None)
    for change in ({"alerts": None}, None):
        [old] = slack.sockets
        room.configure(slack=room.written["slack"] | change) if change else slack.drop_sockets()
        soon(lambda old=old: slack.sockets and old not in slack.sockets)


def test_a_dropped_socket_comes_back_and_reactions_work_meanwhile(room, slack):
    first, second = card_for(room, slack, "Alpha"), card_for(room, slack, "Beta")
    slack.inject("POST", "/api/apps.connections.open", answer(503), None)
    slack.drop_sockets()
    soon(lambda: room.alerts)
    with pytest.raises(NoAck):
        slack.click(first, EDITOR_ID, "Approve")
    slack.react(slack.cards[0], EDITOR_ID)
    tick(room)
    slack.heal()
    soon(lambda: slack.sockets and not room.alerts)
    slack.click(second, EDITOR_ID, "Approve")
    assert room.states == ["scheduled"] * 2


def test_no_click_is_lost_while_slack_replaces_the_socket(room, slack):
    during, late, after = (card_for(room, slack, title) for title in ("Alpha", "Beta", "Gamma"))
    slack.while_opening = lambda: slack.click(during, EDITOR_ID, "Approve")
    old = slack.ask_to_reconnect()
    soon(lambda: len(slack.sockets) == 2)
    slack.click(late, EDITOR_ID, "Approve")
    old.close()
    soon(lambda: old not in slack.sockets)
    slack.click(after, EDITOR_ID, "Approve")
    assert room.states == ["scheduled"] * 3


def test_a_button_covers_only_the_change_at_the_source_that_was_on_screen(room, slack):
    unchanged = card_for(room, slack)
    retitle(room, "Port stays shut")
    slack.click(unchanged, EDITOR_ID, "Approve")
    soon(lambda: "Send anyway" in slack.buttons(slack.cards[0]))
    first_change = copy.deepcopy(slack.cards[0])
    retitle(room, "Port half open")
    slack.click(first_change, EDITOR_ID, "Send anyway")
    whispered(slack, EDITOR_ID, "not been shown")
    soon(lambda: tick(room) or "Port half open" in slack.shown(slack.cards[0]))
    slack.click(slack.cards[0], STRANGER, "Send anyway")
    assert room.publish() == {"box": 0}
    slack.click(slack.cards[0], NIGHT, "Send anyway")
    assert room.publish() == {"box": 1}


def test_a_dialog_opened_from_a_card_that_shows_the_change_approves_despite_it(room, slack):
    card_for(room, slack)
    retitle(room, "Port stays shut")
    assert slack.submit(slack.dialog(slack.cards[0], EDITOR_ID, "Edit…"), EDITOR_ID) == {}
    assert room.publish() == {"box": 1}


def test_the_listener_follows_the_config_through_a_bad_token_and_none(room, slack):
    room.configure(slack=slack.settings | {"app_token": "xapp-wrong-token"})
    [alert] = soon(lambda: room.alerts)
    assert ("slack.app_token" in alert, "xapp-wrong" in alert) == (True, False)
    room.configure(slack=slack.settings)
    soon(lambda: not room.alerts)
    assert (slack.buttons(card_for(room, slack)), slack.sockets) == ({}, [])
    room.configure(slack=slack.settings | {"app_token": slack.app_token})
    soon(lambda: slack.sockets)


def test_the_slash_command_submits_a_link_and_whispers_a_refusal(room, slack, site):
    link = site.publish("Port reopens").link
    slack.slash(EDITOR_ID, f"submit {link}")
    whispered(slack, EDITOR_ID, "private address")
    room.configure(trusted_hosts=["127.0.0.1"])
    slack.slash(EDITOR_ID, f"submit {link}")
    soon(lambda: any(message["text"].startswith("Added") for message in slack.messages))
    assert list(room.statuses.values()) == ["new"]


@pytest.mark.parametrize("label", ["Approve", "Post now", "Edit…", "Schedule…"])
def test_a_click_does_not_overtake_an_editors_cross(room, slack, label):
    room.story()
    slack.react(slack.cards[0], NIGHT, "x")
    slack.click(slack.cards[0], EDITOR_ID, label)
    whispered(slack, EDITOR_ID, "night has put ❌")
    assert (room.posts, slack.calls("POST", "/api/views.open")) == ([], [])


def test_only_an_editor_gets_a_link_to_the_desk_and_the_channel_never_sees_it(room, slack):
    assert "set public_url" in slack.slash(NIGHT, "signin")
    room.configure(public_url="https://desk.example")
    assert "not an editor" in slack.slash(STRANGER, "signin")
    token = slack.slash(NIGHT, "signin").split()[0].removeprefix("https://desk.example/signin?token=")
    assert link_tokens(room.store, room.db).read(token) == ["night", "/"]
    slack.say(NIGHT, "signin")
    tick(room)
    assert [message["text"] for message in slack.messages] == ["signin"]


@pytest.mark.parametrize("changed", [False, True])
def test_a_long_article_is_edited_in_parts_and_its_fields_ticked(room, slack, changed):
    room.configure(channels={"site": UNREACHED_SITE})
    first, second = "Ships sail. " * 150 + "Ten.", "Cranes lift. " * 150 + "End."
    drafted(room, "Port", f"{first}\n\n\n\n{second}")
    dialog, end = slack.dialog(slack.cards[-1], EDITOR_ID, "Edit…"), "Shorter.\n\nSlug: port"
    given = {"What did you verify?": ["Headline", "Sources"]} | ({"site, part 2 of 2": end} if changed else {})
    assert slack.submit(dialog, EDITOR_ID, given) == {}
    [post] = room.posts
    assert (post.decision, first in post.final_text) == ("edited" if changed else "approved", True)
    assert post.final_text.endswith(end if changed else f"{second}\n\nSlug: port")
    assert room.sql("SELECT verified FROM decisions") == [(["headline", "sources"],)]


def test_not_a_repeat_takes_the_flag_and_its_button_off_the_card(room, slack):
    room.story("Harbour bridge closed after ship strike", "")
    repeat = room.story("Ship hits harbour bridge, forcing closure", "")
    slack.click(slack.cards[1], EDITOR_ID, "Not a repeat")
    soon(lambda: "Not a repeat" not in slack.buttons(slack.cards[1]))
    assert "duplicate" not in slack.shown(slack.cards[1]) and room.item(repeat).status == "pending_approval"
