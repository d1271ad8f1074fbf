from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.channels.platforms.discord import markup
from newsposts_dagster.content.post_parts import Mention
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.text import utf16_length
from newsposts_dagster.rules.links_and_mentions import SILENCER
from newsposts_dagster_tests.channels.carded import diagnoses, look_again
from newsposts_dagster_tests.channels.wired import LINK, part_of, verdict, wired
from newsposts_dagster_tests.fakes.discord import CHANNEL, MESSAGES, SERVER, FakeDiscord, shown
from newsposts_dagster_tests.fakes.server import answer, drop_after, drop_before

MENTIONS = {"Port Authority": "81", "Crew": "<@&82>"}
PIECES = [*"\\*_~`|[]()<>#-.: \na1", "@everyone", "<@81>", "@Crew", ":smile:", "https://a.example/x_y", "](", "1. "]


@pytest.fixture
def discord(room):
    with FakeDiscord() as fake:
        fake.names = {"81": "Port Authority", "82": "Crew"}
        room.configure(channels={"out": fake.settings})
        yield fake


@pytest.fixture
def line(room, discord):
    with wired(room, discord.settings | {"mentions": MENTIONS}) as line:
        yield line


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_shows_as_it_was_written_and_is_never_longer_than_counted(text):
    content = markup.message(text, [Mention(text="@Crew", account="<@&" + "8" * 20 + ">")])["content"]
    assert shown(content, {"8" * 20: "Crew"}).replace(SILENCER, "").replace("%28", "(") == text
    assert utf16_length(content) <= markup.length(text)


def test_a_false_address_cannot_hide_a_link_behind_words():
    assert "](" not in markup.escaped("https://[Read_this](https://elsewhere.example)")


def test_only_configured_accounts_are_notified_by_a_post_or_its_correction(line, discord):
    post = line.post("@everyone <@99> <@&98> @here: Port Authority calls the Crew")
    sent = line.send(post)
    assert discord.live == {sent.id: f"@everyone <@99> <@&98> @here: @Port Authority calls the @Crew {LINK}"}
    assert discord.notified(sent.id) == ["81", "82"]
    assert sent.url == f"https://discord.com/channels/{SERVER}/{CHANNEL}/{sent.id}"
    line.correct(post, sent.id, line.post("@everyone <@81> and <@99>").draft)
    assert discord.notified(sent.id) == []


def test_answers_are_told_apart_by_code(line, discord):
    cases = [(403, 50013, "hold"), (404, 10003, "hold"), (401, 0, "hold"), (400, 220001, "hold"), (400, 50035, "fail")]
    for status, code, expected in [*cases, (403, 200000, "fail"), (500, 50013, "Unknown"), (200, 0, "Unknown")]:
        discord.inject("POST", MESSAGES, answer(status, {"code": code}))
        assert verdict(line.send(line.post())) == expected, code


def test_a_search_of_a_busy_channel_matches_the_author_and_the_parent(line, discord):
    whole = line.post(replies=["More soon"])
    first, other = line.send(part_of(whole, 0)).id, discord.add("Another post")["id"]
    discord.add("More soon", parent=other)
    discord.add("More soon", "55", parent=first)
    for number in range(150):
        discord.add(f"Chatter {number}", "55")
    reply = line.prepared(part_of(whole, 1, first))
    assert line.found(reply) == []
    assert [line.send(reply).id] == line.found(reply)


def test_a_nonce_is_repeated_only_within_its_minute(room, discord):
    room.approved()
    discord.inject("POST", MESSAGES, drop_before)
    room.publish()
    room.tamper("UPDATE publish_log SET first_sent_at = now() - interval '61 seconds'")
    look_again(room)
    assert (room.states, discord.live) == (["needs_person"], {})


def test_an_empty_history_without_the_permission_is_not_taken_for_absence(room, discord):
    discord.reads_history = False
    room.approved()
    discord.inject("POST", MESSAGES, drop_after)
    room.publish()
    look_again(room)
    assert (room.states, len(discord.calls("POST", MESSAGES))) == (["needs_person"], 1)
    assert "Read Message History" in room.posts[0].error
    assert "Read Message History" in diagnoses(room)


def test_a_repeated_nonce_never_passes_off_other_words_and_guards_only_its_own_bot(room, line, discord):
    first = line.prepared(line.post("Port reopens"))
    line.send(first)
    other = replace(line.post("Port shuts"), key=first.key, handle=first.handle)
    assert (verdict(line.send(other)), bool(line.look_up(other).repeat_until)) == ("Unknown", True)
    discord.token = "another-bot.another-token"
    with wired(room, discord.settings) as changed:
        assert changed.look_up(other).repeat_until is None


def test_reactions_are_counted_and_an_edit_or_a_removed_image_is_noticed(line, discord):
    post = line.post(images=line.images("A quay"))
    message = discord.messages[sent := line.send(post).id]
    message["reactions"] = [{"count": 3}, {"count": 4}]
    assert (line.read(post, sent).as_approved, line.read(post, sent).engagement) == (True, {"likes": 7})
    for change in ({"images": ()}, {"content": "Port shuts"}):
        discord.messages[sent] = message | change
        assert not line.read(post, sent).as_approved


def test_a_post_stays_published_while_its_crosspost_waits(room, discord):
    discord.type = 5
    assert "only with `crosspost: true`" in diagnoses(room)
    room.configure(channels={"out": discord.settings | {"crosspost": True}})
    discord.inject("POST", ".*/crosspost", discord.throttled(now() + timedelta(hours=1)))
    room.decide(room.compose("Port reopens"))
    room.decide(room.compose("Rail strike ends"))
    room.publish()
    assert (room.states, [each["flags"] for each in discord.messages.values()]) == (["published"] * 2, [0, 1])
    room.publish()
    assert [each["flags"] for each in discord.messages.values()] == [1, 1]


def test_a_webhook_in_a_forum_keeps_to_its_thread(room, discord):
    discord.type, settings = 15, discord.hook_settings()
    with wired(room, settings) as line:
        assert "add `?thread_id=`" in line.send(line.post()).reason
    with wired(room, settings | {"webhook_url": settings["webhook_url"] + "?thread_id=77"}) as line:
        sent = line.send(post := line.post())
        assert (line.session.account, line.read(post, sent.id).as_approved) == ("77", True)
        line.retract(post, sent.id)
    assert discord.live == {}


def test_a_new_webhook_does_not_take_the_old_ones_post_for_deleted(room, discord):
    with wired(room, discord.hook_settings()) as line:
        sent = line.send(post := line.prepared(line.post()))
    discord.hooks = {"5": "a-new-webhook-token"}
    with wired(room, discord.hook_settings("5")) as line:
        for call in (line.retract, line.read):
            with pytest.raises(Blocked, match="another sent this"):
                call(post, sent.id)


def test_a_webhook_that_is_moved_to_another_channel_is_held(room, discord):
    room.configure(channels={"out": discord.hook_settings()})
    assert "a lost reply will need a person" in diagnoses(room)
    discord.hook_channel = "43"
    room.approved()
    room.publish()
    assert (discord.live, "was first used with" in room.alerts[0]) == ({}, True)


def test_settings_that_cannot_work_are_refused_without_their_secret(room, discord):
    hook = discord.hook_settings()
    for settings, fault in [
        (hook | {"token": "a-bots-token"}, "keep one or the other"),
        (hook | {"link_in": "reply"}, "a Discord webhook cannot reply"),
        (hook | {"crosspost": True}, "needs a bot"),
        (hook | {"webhook_url": hook["webhook_url"] + "/slack"}, "Copy Webhook URL"),
        (discord.settings | {"channel_id": None}, "needs a bot's `token` and a `channel_id`"),
        (discord.settings | {"mentions": {"All": "@everyone"}}, "must be the id of a user"),
    ]:
        with pytest.raises(BadUsage, match=fault) as refusal:
            room.configure(channels={"out": settings})
        assert "token-for-tests" not in str(refusal.value)
