import unicodedata

import pytest

from newsposts_dagster.actions.correct import correct, retract
from newsposts_dagster.channels.outcomes import Blocked, Posted
from newsposts_dagster.content.post_parts import PostImage
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.publishing.dispatcher import channels_with_work
from newsposts_dagster_tests.channels.carded import diagnoses, look_again
from newsposts_dagster_tests.channels.wired import LINK, verdict, wired
from newsposts_dagster_tests.fakes.server import answer, drop_after
from newsposts_dagster_tests.fakes.telegram import SEND, FakeTelegram, bad, error, method
from newsposts_dagster_tests.newsroom import EDITOR


@pytest.fixture
def telegram(room):
    with FakeTelegram() as fake:
        room.configure(channels={"out": fake.settings})
        yield fake


@pytest.fixture
def line(room, telegram):
    with wired(room, telegram.settings | {"mentions": {"Port Authority": "@port_authority"}}) as line:
        yield line


def test_only_an_answer_that_proves_nothing_was_written_allows_another_try(line, telegram):
    cases = [
        (bad("chat not found"), "hold"),
        (bad("group chat was upgraded to a supergroup chat", migrate_to_chat_id=-1009), "hold"),
        (error(403, "Forbidden: bot is not a member of the channel chat"), "hold"),
        (bad("message is too long"), "fail"),
        (bad("message to be replied not found"), "fail"),
        (error(429, "Too Many Requests", retry_after=31), "wait"),
        (error(429, "Too Many Requests", retry_after=5), "Unknown"),
        (bad("RANDOM_ID_DUPLICATE"), "Unknown"),
        (error(401, "Unauthorized"), "Unknown"),
        (error(500, "Internal Server Error: restart"), "Unknown"),
        ({"ok": True, "result": {"message_id": 0}}, "Unknown"),
    ]
    for reply, expected in cases:
        telegram.inject("POST", SEND, answer(getattr(reply, "status", 200), getattr(reply, "body", reply)))
        assert verdict(line.send(line.post())) == expected, reply


def test_the_card_is_the_storys_and_only_configured_accounts_are_notified(line, telegram):
    name = unicodedata.normalize("NFD", "Håkon")
    sent = line.send(line.post(f"Booking.com and @somebody tell Port Authority and {name}: https://a.example/@x_y_z"))
    assert (sent.url, telegram.messages[57]["preview"]) == ("https://t.me/desk_news/57", {"url": LINK})
    assert (telegram.notified(sent.id), "Håkon" in telegram.live[sent.id]) == (["@port_authority"], True)


def test_a_post_without_its_link_previews_no_name_that_looks_like_one(room, telegram):
    room.configure(channels={"out": telegram.settings | {"link_in": "reply"}})
    link = room.item(room.approved("Booking.com is fined")).link
    room.publish()
    assert [each["preview"] for each in telegram.messages.values()] == [{"is_disabled": True}, {"url": link}]


def test_what_telegram_would_refuse_or_alter_is_refused_before_review(line):
    strip = PostImage(digest="0", width=2100, height=100)
    for words, images, fault in [
        ("🚀" * 2048, [], "the limit is 4096"),
        ("a" * 1000, line.images("A quay"), "the limit is 1024"),
        ("One\u2028two", [], "U\\+2028"),
        ("A strip", [strip], "2100 by 100"),
    ]:
        with pytest.raises(Refused, match=fault):
            line.post(words, images=images)
    assert line.channel.cured("One\u2028two\u202a") == "One\ntwo"


def test_every_photo_of_an_album_is_retracted_or_a_person_is_told(line, telegram):
    post = line.post(images=line.images("One", "Two", "Three"))
    line.retract(post, line.send(post).id)
    assert telegram.messages == {}
    with pytest.raises(Blocked, match="delete the rest in the app"):
        line.retract(post, line.send(post).url)
    assert list(telegram.messages) == [61, 62]


def test_a_post_too_old_to_delete_is_named_by_its_link(room, telegram):
    item = room.approved()
    room.publish()
    telegram.messages[57]["at"] -= 49 * 3600
    retract(room.db, room.config, EDITOR, item, "out")
    room.publish()
    [(state, why)] = room.sql("SELECT state, error FROM post_requests")
    assert (room.states, state, "48 hours; delete https://t.me/desk_news/57" in why) == (["published"], "failed", True)


def test_a_lost_reply_goes_to_a_person_at_once_who_can_record_and_correct_it(room, telegram):
    room.configure(channels={"out": telegram.settings | {"settle": "2m"}})
    item = room.approved()
    telegram.inject("POST", SEND, drop_after)
    room.publish(skip_backoff=False)
    room.publish(skip_backoff=False)
    assert (room.states, "look for the post in Telegram" in room.posts[0].error) == (["needs_person"], True)
    room.tamper("UPDATE publish_log SET retry_at = NULL")
    assert channels_with_work(room.db, room.config) == []
    room.resolve(item, "out", Posted("https://t.me/desk_news/57"))
    correct(room.db, room.config, EDITOR, item, "out", text := f"Port shuts {room.item(item).link}")
    room.publish()
    assert telegram.texts == [text]


def test_retracting_a_post_in_doubt_never_says_that_it_is_gone(room, telegram):
    item = room.approved()
    telegram.inject("POST", SEND, drop_after)
    room.publish()
    retract(room.db, room.config, EDITOR, item, "out")
    look_again(room)
    [(state, why)] = room.sql("SELECT state, error FROM post_requests")
    assert (room.states, state, "settle it as posted" in why) == (["needs_person"], "failed", True)
    room.resolve(item, "out", Posted("57"))
    retract(room.db, room.config, EDITOR, item, "out")
    room.publish()
    assert (room.states, telegram.live) == (["retracted"], {})


def test_an_outage_puts_one_post_in_doubt_and_not_the_whole_queue(room, telegram):
    for title in ("Port reopens", "Rail strike ends", "Mayor resigns"):
        room.decide(room.compose(title))
    telegram.inject("POST", SEND, lambda _: telegram.inject("POST", ".*", answer(502), None))
    room.publish()
    assert room.states == ["uncertain", "scheduled", "scheduled"]


def test_a_name_that_passes_to_another_chat_holds_the_channel(room, telegram):
    telegram.may_post = False
    assert "make it an administrator" in diagnoses(room)
    telegram.may_post = True
    assert "warning" not in diagnoses(room)
    telegram.chat["id"] -= 1
    room.approved()
    room.publish()
    assert (telegram.live, "was first used with" in room.alerts[0]) == ({}, True)
    assert telegram.calls("POST", method("sendMessage")) == []
