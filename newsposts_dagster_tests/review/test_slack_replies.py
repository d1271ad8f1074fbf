import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsposts_dagster.core.errors import Outage, Refused
from newsposts_dagster.doors.slack.typed_text import as_typed
from newsposts_dagster.store.pauses import is_paused
from newsposts_dagster.triage.duplicates import flag_duplicates
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.fakes.slack import WRITES, rewritten
from newsposts_dagster_tests.newsroom import EDITOR_ID, set_paused
from newsposts_dagster_tests.review.slack_scenes import NIGHT, STRANGER, outboxes, post_in_doubt, refusals, tick

WORDS = (
    "R&D <5 > &amp; &lt; https://a.example/x?a=1&b=2 Character.ai me@a.example 🎉 👍🏼 ❤️ 🇫🇷 #general 10:30:45 a:b *x* |"
    " 🤔 👩🏽‍💻 🫱🏻‍🫲🏿 ☃️ 🇬🇧 🪉"
)


@given(st.lists(st.sampled_from([*WORDS.split(), "\n"])))
def test_slacks_rewriting_is_undone(words):
    assert as_typed(rewritten(" ".join(words))) == " ".join(words)


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("<https://a.example/x|https://a.example/x>", "https://a.example/x"),
        ("<https://a.example/long/path|a.example/lo…>", "https://a.example/long/path"),
        ("<https://a.example/x|the report>", "the report https://a.example/x"),
        ("<https://a.example/:tada:>", "https://a.example/:tada:"),
    ],
)
def test_a_link_keeps_its_address(written, typed):
    assert as_typed(written) == typed


@pytest.mark.parametrize("written", ["<@U123>", "<#C123|>", "<!here>", "so :our-logo:"])
def test_what_cannot_be_restored_is_refused(written):
    with pytest.raises(Refused):
        as_typed(written)


def test_an_edit_gets_one_new_card_and_a_tick_seen_with_it_publishes_nothing(room, slack):
    outboxes(room, "a", "b")
    link, [card] = room.item(room.story()).link, slack.cards
    slack.react(card, NIGHT)
    slack.say(EDITOR_ID, f"edit a: R&D at Character.ai 🎉 {link}", card)
    slack.say(EDITOR_ID, f"Edit B: ```Two\nlines {link}```", card)
    for _ in range(3):
        tick(room)
    assert (room.posts, len(slack.cards), len(room.sql("SELECT id FROM revisions"))) == ([], 2, 3)
    slack.react(slack.cards[1], NIGHT)
    tick(room)
    assert [post.final_text for post in room.posts] == [f"R&D at Character.ai 🎉 {link}", f"Two\nlines {link}"]


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("edit box: no link", "lacks the source link"),
        ("edit bx: words", "no draft for"),
        ("edit box words", "write it like this"),
        ("edit box: ask @desk", "handle or hashtag"),
        ("only joking", "no draft for"),
    ],
)
def test_a_refused_reply_is_answered_once_and_holds_back_a_tick(room, slack, reply, why):
    room.story()
    [card] = slack.cards
    slack.say(EDITOR_ID, reply, card)
    slack.react(card, EDITOR_ID)
    for _ in range(3):
        tick(room)
    refusal, held = slack.answers(card)
    assert (room.posts, why in refusal, "add it again" in held, len(refusals(room))) == ([], True, True, 2)
    slack.unreact(card, EDITOR_ID)
    tick(room)
    slack.react(card, EDITOR_ID)
    tick(room)
    assert room.states == ["scheduled"]


def test_only_approves_the_named_channels_unless_an_edit_comes_with_it(room, slack):
    outboxes(room, "a", "b", "c")
    room.story("Alpha")
    link = room.item(room.story("Beta")).link
    for card in slack.cards:
        slack.react(card, NIGHT)
        slack.say(EDITOR_ID, "only a, c", card)
    slack.say(NIGHT, f"edit a: Other words {link}", slack.cards[1])
    tick(room)
    assert ([post.channel for post in room.posts], room.statuses["Beta"]) == (["a", "c"], "pending_approval")


def test_redraft_takes_its_note_while_strangers_and_chatter_change_nothing(room, slack):
    room.story()
    [card] = slack.cards
    slack.say(STRANGER, "redraft: ruder", card)
    slack.say(NIGHT, "Editorial is happy", card)
    slack.say(NIGHT, "redraft: less R&D", card)
    tick(room)
    tick(room)
    assert room.sql("SELECT editor, note FROM draft_requests") == [("night", "less R&D")]
    assert (refusals(room), len(slack.answers(card))) == ([(STRANGER, "redraft")], 2)


def test_a_tick_waits_while_its_thread_cannot_be_read(room, slack):
    link, [card] = room.item(room.story()).link, slack.cards
    slack.say(EDITOR_ID, f"edit box: New {link}", card)
    slack.react(card, EDITOR_ID)
    slack.inject("POST", "/api/conversations.replies", answer(500))
    with pytest.raises(Outage):
        tick(room)
    tick(room)
    assert (room.posts, len(slack.cards)) == ([], 2)


def test_calls_per_tick_do_not_grow_with_the_open_cards(room, slack, site):
    slack.page = 999
    for number in range(20):
        site.publish(f"Story {number}")
    room.poll()

    def reads():
        slack.requests.clear()
        tick(room)
        return len(slack.requests) - len(slack.calls("POST", WRITES))

    assert reads() == 1
    for card in slack.cards:
        slack.say(EDITOR_ID, "redraft: again", card)
        slack.react(card, NIGHT)
    assert max(reads() for _ in range(20)) == 5
    assert (reads(), room.posts, len(room.sql("SELECT id FROM draft_requests"))) == (1, [], 20)


def test_a_cross_stops_what_has_not_left_and_deletes_nothing(room, slack, mastodon):
    room.configure(channels={"toots": mastodon.settings, "slow": {"kind": "outbox", "delay": "1h"}})
    room.approved()
    room.publish()
    slack.react(slack.cards[0], STRANGER, "x")
    room.settle()
    assert room.states == ["scheduled", "published"]
    slack.react(slack.cards[0], NIGHT, "x")
    room.settle()
    room.settle()
    [told] = slack.answers(slack.cards[0])
    assert (room.states, len(mastodon.texts)) == (["dropped", "published"], 1)
    assert "night stopped slow" in told
    assert "Too late for toots" in told


def test_plain_messages_pause_and_resume_once_each(room, slack):
    room.approved()
    for user, text in ((EDITOR_ID, "Pause"), (STRANGER, "resume"), (NIGHT, "resume when you can, please")):
        slack.say(user, text)
    tick(room)
    room.publish()
    assert (room.states, refusals(room)) == (["scheduled"], [(STRANGER, "resume")])
    resume = slack.say(NIGHT, "resume box")
    tick(room)
    tick(room)
    room.publish()
    assert (room.states, slack.answers(resume)) == (["published"], ["night resumed box."])


def test_a_story_is_reopened_from_its_thread_or_by_its_link(room, slack):
    items = [room.story(title) for title in ("Alpha", "Beta")]
    for item in items:
        room.decide(item, "rejected")
    slack.say(EDITOR_ID, "reopen", slack.cards[0])
    slack.say(EDITOR_ID, f"reopen {room.item('Beta').link}")
    unknown = slack.say(EDITOR_ID, "reopen 0000")
    tick(room)
    assert (set(room.statuses.values()), len(slack.cards)) == ({"pending_approval"}, 4)
    assert "no item" in slack.answers(unknown)[0]


@pytest.mark.parametrize(
    ("words", "state"), [("resend anyway", "scheduled"), ("drop", "dropped"), ("posted 42", "published")]
)
def test_a_post_in_doubt_is_settled_by_message_and_a_resend_is_warned_first(room, slack, mastodon, words, state):
    start = f"resolve {post_in_doubt(room, mastodon)[:8]} toots"
    shown = slack.shown(next(m for m in slack.messages if "needs a person" in m["text"]))
    assert all(part in shown for part in ("try 1 · unknown", "can post a duplicate", f"{start} resend anyway"))
    rash = slack.say(EDITOR_ID, f"{start} resend")
    tick(room)
    assert (room.states, "duplicate" in slack.answers(rash)[0]) == (["needs_person"], True)
    slack.say(EDITOR_ID, f"{start} {words}")
    tick(room)
    assert room.states == [state]


def test_a_submitted_link_is_queued_but_a_private_one_is_not_even_fetched(room, slack, site):
    link = site.publish("Port reopens").link
    refused = slack.say(EDITOR_ID, f"submit {link}")
    tick(room)
    assert ("private address" in slack.answers(refused)[0], site.requests, room.statuses) == (True, [], {})
    assert refusals(room) == [(EDITOR_ID, "submit")]
    room.configure(trusted_hosts=["127.0.0.1"])
    added = slack.say(EDITOR_ID, f"submit {link}")
    tick(room)
    assert ("Added" in slack.answers(added)[0], room.item("Port reopens").reason) == (True, "submitted by desk")
    room.configure(trusted_hosts=[])  # as if its name now led to a private address
    flag_duplicates(room.db, room.config, room.live_run())
    site.requests.clear()
    room.draft()
    assert (room.statuses, site.requests) == ({"Port reopens": "pending_approval"}, [])


def test_a_call_to_stop_is_obeyed_or_answered_however_it_is_written(room, slack):
    for text in ("Pause.", "PAUSE!!", "`pause`", "*pause all*", "“pause box”.", "pause everything!", "Pause box."):
        set_paused(room.db, room.config, None, False)
        slack.say(EDITOR_ID, text)
        tick(room)
        assert is_paused(room.db, "box"), text
    garbled, _ = slack.say(EDITOR_ID, "pause the lot of them"), slack.say(EDITOR_ID, "Resume?")
    tick(room)
    assert ("write it like this" in slack.answers(garbled)[0], is_paused(room.db, "box")) == (True, True)
    slack.say(EDITOR_ID, "Resume.")
    tick(room)
    assert not is_paused(room.db, "box")


def test_a_rate_limit_on_threads_holds_back_only_the_unread_ones(room, slack):
    for title in ("Alpha", "Beta"):
        room.story(title)
        slack.say(NIGHT, "Looks fine", slack.cards[-1])
        slack.react(slack.cards[-1], EDITOR_ID)
    slack.called["conversations.replies"] = [time.monotonic()] * 49
    tick(room)
    assert room.statuses == {"Alpha": "approved", "Beta": "pending_approval"}
