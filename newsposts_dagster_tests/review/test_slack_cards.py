import json
import random
from datetime import timedelta

import pytest

from newsposts_dagster.content.draft import LinkPreview
from newsposts_dagster.content.images import Image
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.messaging import sender
from newsposts_dagster.review.passes import tell_editors
from newsposts_dagster.review.slack import card_times, cards
from newsposts_dagster.review.slack.doctor import examine_slack
from newsposts_dagster.store.alerts import AlertCode, raise_alert
from newsposts_dagster.store.media import store_image
from newsposts_dagster.store.revisions import add_revision, load_revision
from newsposts_dagster_tests.fakes.server import answer, drop_after, drop_before
from newsposts_dagster_tests.fakes.site import picture
from newsposts_dagster_tests.fakes.slack_blocks import nodes, texts
from newsposts_dagster_tests.newsroom import EDITOR_ID, set_paused
from newsposts_dagster_tests.review.slack_scenes import POST, outboxes, tick

IMAGE = "https://images.example/quay.jpg"


@pytest.fixture(autouse=True)
def nothing_lands_late(monkeypatch):
    monkeypatch.setattr(sender, "LANDING", timedelta(0))


def revise(room, item, change):
    """A new revision, with these changes to each channel's draft."""
    old = load_revision(room.db, room.item(item).revision_id).drafts
    drafts = {name: draft.model_copy(update=change(name)) for name, draft in old.items()}
    add_revision(room.db, item, drafts, origin="edit", source_text="", prompt_version=None, editor="desk")
    return drafts


def quoted(slack, card):
    blocks = [message["blocks"] for message in (card, *slack.thread(card))]
    return "".join(texts(nodes(blocks, "rich_text_preformatted")))


def test_ten_channels_of_ordinary_posts_fit_on_the_card_with_every_link(room, slack):
    room.configure(slack=slack.settings | {"app_token": slack.app_token})
    outboxes(room, *(f"channel{number}" for number in range(10)))
    item = room.story()
    drafts = revise(room, item, lambda name: {"text": f" {room.item(item).link}".rjust(280, name[-1])})
    tick(room)
    card = slack.cards[1]
    assert (slack.thread(card), quoted(slack, card)) == ([], "".join(draft.text for draft in drafts.values()))
    assert all(words in slack.shown(card) for words in ("news · ", " old", "280/", "goes out at once"))
    room.decide(item)
    room.tamper("UPDATE publish_log SET state = 'failed', error = repeat('e', 900), url = 'https://a.example/' || id")
    tick(room)
    assert all(f"{post.channel}: failed" in slack.shown(card) and post.url in slack.shown(card) for post in room.posts)


def test_any_texts_are_shown_whole_within_slacks_limits(room, slack):
    room.configure(slack=slack.settings | {"app_token": slack.app_token})
    outboxes(room, *(f"channel{number}" for number in range(12)))
    item, chance = room.story("T" * 400), random.Random(1)

    def change(name):
        size = chance.choice([1, 300, 3000, 3001, 4001, 25_000])
        text = "".join(chance.choices(chance.choice(["ab ", '"\n', "🎉", "x"]), k=size))
        return {"text": name + text, "notes": tuple(f"{n} {'n' * 500}" for n in range(chance.choice([0, 0, 30])))}

    for _ in range(6):
        drafts = revise(room, item, change)
        tick(room)
        assert all(draft.text in quoted(slack, slack.cards[-1]) for draft in drafts.values())
    assert room.sql("SELECT DISTINCT card, card_error FROM reviews") == [("sent", None)]
    # Slack's undocumented limit may be on the JSON rather than the text.
    assert max(len(json.dumps(message["blocks"], ensure_ascii=False)) for message in slack.messages) < 13_000


@pytest.mark.parametrize("fault", [drop_before, drop_after, answer(200, {"ok": False, "error": "not_in_channel"})])
def test_nothing_is_asked_or_approved_until_the_whole_thread_is_shown(room, slack, fault):
    item = room.story()
    [draft] = revise(room, item, lambda name: {"text": "word " * 5000 + room.item(item).link}).values()
    slack.inject("POST", POST, lambda work: work(), 2)
    slack.inject("POST", POST, fault)
    with pytest.raises(Outage):
        tick(room)
    card = slack.cards[1]
    slack.react(card, EDITOR_ID)
    assert room.sql("SELECT deadline FROM reviews WHERE closed_at IS NULL") == [(None,)]
    tick(room)
    tick(room)
    assert (room.posts, len(slack.cards), quoted(slack, card)) == ([], 2, draft.text)
    assert any("did not count" in told for told in slack.answers(card))
    slack.react(card, "U0NIGHT")
    tick(room)
    assert room.states == ["scheduled"]


def with_images(room, slack, **contents):
    """The card of a revision whose channels have these stored images, all from one address that Slack could fetch."""
    outboxes(room, *contents)
    item, slack.images = room.story(), {IMAGE}
    images = {name: Image(content, "image/png") for name, content in contents.items()}
    for image in images.values():
        store_image(room.db, image)
    revise(room, item, lambda name: {"card": LinkPreview(title="Port", image=images[name].digest, image_url=IMAGE)})
    tick(room)
    return item, slack.cards[1]


def test_the_card_shows_each_stored_image_once_slack_has_scanned_it(room, slack, monkeypatch):
    monkeypatch.setattr(cards, "SCAN_WAITS", (0, 0))
    slack.scans, large, small = 1, picture(), picture((60, 30))
    item, card = with_images(room, slack, a=large, b=small, c=large)
    assert slack.pictures(card) == [large, small] and "a, c" in slack.shown(card)
    room.decide(item)
    tick(room)
    assert (slack.pictures(card), len(slack.files)) == ([large, small], 2)


@pytest.mark.parametrize("trouble", ["no scope", "upload fails", "never scanned"])
def test_an_image_that_slack_will_not_take_is_owned_up_to_and_not_replaced(room, slack, monkeypatch, trouble):
    monkeypatch.setattr(cards, "SCAN_WAITS", (0,))
    if trouble == "no scope":
        slack.scopes.remove("files:write")
    elif trouble == "upload fails":
        slack.inject("POST", "/upload/.*", answer(500), None)
    slack.scans = 99
    _, card = with_images(room, slack, box=picture())
    assert slack.pictures(card) == [] and "Slack cannot show" in slack.shown(card)
    assert ("files:write" in str(examine_slack(room.config))) == (trouble == "no scope")


@pytest.mark.parametrize("fetchable", [True, False])
def test_a_hotlinked_photo_is_shown_from_its_address_but_never_costs_the_card(room, slack, fetchable):
    slack.images = {IMAGE} if fetchable else set()
    item = room.story()
    revise(room, item, lambda name: {"card": LinkPreview(title="Port", image="0" * 64, image_url=IMAGE, hotlink=True)})
    tick(room)
    card = slack.cards[1]
    assert (slack.pictures(card), slack.files) == ([IMAGE] * fetchable, {})
    assert ("Slack cannot show" in slack.shown(card)) != fetchable
    slack.images = set()
    room.decide(item)
    tick(room)
    assert ("Approved by desk" in slack.shown(card), slack.alerts) == (True, [])


def test_cards_follow_the_times_that_pacing_gives(room, slack):
    outboxes(room, "box", min_gap="5m")
    first, second, _ = (room.story(title) for title in ("Alpha", "Beta", "Gamma"))
    room.decide(first)
    room.decide(second)
    tick(room)
    room.publish()
    room.sql("UPDATE reviews SET card_timed_at = now() - interval '3 minutes'")
    tick(room)
    due = room.posts[1].due_at
    assert f"scheduled for {room.config.local(due)}" in slack.shown(slack.card("Beta"))
    assert "would go out" in slack.shown(slack.card("Gamma"))
    updates = len(slack.called["chat.update"])
    room.sql("UPDATE reviews SET card_timed_at = now() - interval '3 minutes'")
    tick(room)
    assert len(slack.called["chat.update"]) == updates


def test_a_card_that_said_paused_gets_its_time_on_resuming(room, slack):
    set_paused(room.db, room.config, "box", True)
    room.decide(room.story(), send_at=now() + timedelta(hours=2))
    tick(room)
    assert "paused" in slack.shown(slack.cards[0])
    set_paused(room.db, room.config, "box", False)
    tick(room)
    assert f"scheduled for {room.config.local(room.posts[0].due_at)}" in slack.shown(slack.cards[0])


def test_a_queue_that_moves_updates_its_soonest_cards_at_a_bounded_rate(room, slack, monkeypatch):
    monkeypatch.setattr(card_times, "PER_MINUTE", 2)
    for number, wait in enumerate((timedelta(days=3), *(timedelta(minutes=m) for m in (30, 20, 10)))):
        room.decide(room.story(f"Story {number}"), send_at=now() + wait)
    tick(room)
    room.tamper("UPDATE publish_log SET due_at = due_at + interval '5 minutes'")

    def true_times():
        tick(room)
        tick(room)
        pairs = zip(room.posts, slack.cards, strict=True)
        return [room.config.local(post.due_at) in slack.shown(card) for post, card in pairs]

    assert true_times() == [False, False, True, True]
    room.sql("UPDATE reviews SET card_retimed_at = card_retimed_at - interval '1 minute'")
    assert true_times() == [False, True, True, True]


@pytest.mark.parametrize(("timeout", "reminders"), [("4h", 1), ("10m", 0)])
def test_one_reminder_covers_the_cards_that_are_about_to_expire(room, slack, timeout, reminders):
    room.configure(review={"timeout": timeout})
    items = [room.story(title) for title in ("Alpha", "Beta", "Gamma")]
    tick(room)
    assert slack.messages == slack.cards
    for item, minutes in zip(items, (2, 45, 200), strict=True):
        room.sql("UPDATE reviews SET deadline = now() + %s WHERE item_hash = %s", timedelta(minutes=minutes), item)
    tick(room)
    tick(room)
    said = [slack.shown(message) for message in slack.messages[3:]]
    assert [("Alpha" in text, "Beta" in text, "Gamma" in text) for text in said] == [(True, True, False)] * reminders


@pytest.mark.parametrize(("can_read", "copies"), [(True, 1), (False, 2)])
def test_an_alert_whose_reply_is_always_lost_does_not_repeat_for_ever(room, slack, can_read, copies):
    raise_alert(room.db, AlertCode.CONFIG, "Something broke")
    slack.inject("POST", POST, drop_after, None)
    if not can_read:
        slack.inject("POST", "/api/conversations.history", answer(200, {"ok": False, "error": "missing_scope"}), None)
    for _ in range(copies):
        with pytest.raises(Outage):
            tell_editors(room.db, room.config)
    tell_editors(room.db, room.config)
    tell_editors(room.db, room.config)
    assert slack.alerts == ["⚠ Something broke"] * copies


@pytest.mark.parametrize(("first", "said"), [(0, "(news, approved;"), (1, 'duplicate is already approved: "Ship hits')])
def test_whichever_of_two_duplicates_is_approved_first_the_others_card_says_so(room, slack, first, said):
    titles = ("Harbour bridge closed after ship strike", "Ship hits harbour bridge, forcing closure")
    room.decide([room.story(title) for title in titles][first])
    tick(room)
    assert said in slack.shown(slack.cards[1 - first])


def test_a_card_does_not_promise_that_a_paused_channel_posts_at_once(room, slack):
    set_paused(room.db, room.config, None, True)
    room.story()
    assert "the channel is paused" in slack.shown(slack.cards[0])


def test_a_rate_limit_on_updates_is_no_outage_and_loses_no_news(room, slack):
    room.approved()
    slack.inject("POST", "/api/chat.update", answer(429, {"ok": False, "error": "ratelimited"}, Retry_After=40))
    tick(room)
    assert ("Approved by" in slack.shown(slack.cards[0]), room.alerts) == (False, [])
    tick(room)
    assert "Approved by desk" in slack.shown(slack.cards[0])


def test_a_rate_limit_on_reading_is_an_alert_only_once_nothing_has_been_read_for_long(room, slack):
    tick(room)
    throttle = answer(429, {"ok": False, "error": "ratelimited"}, Retry_After=40)
    slack.inject("POST", "/api/conversations.history", throttle, None)
    for read_ago, alerts in (("4 minutes", 0), ("6 minutes", 1)):
        room.sql("UPDATE slack_channels SET read_to = now() - %s::interval", read_ago)
        with pytest.raises(Outage):
            tick(room)
        assert len(room.alerts) == alerts


@pytest.mark.parametrize(("table", "command"), [("install", "resume"), ("channels", "resume box")])
def test_a_paused_post_says_how_to_resume_it_from_slack(room, slack, table, command):
    room.approved()
    room.sql("INSERT INTO channels (name) VALUES ('box') ON CONFLICT DO NOTHING")
    room.sql(f"UPDATE {table} SET paused = true, paused_by = 'desk'")
    room.sql("UPDATE reviews SET card_version = card_version + 1")
    tell_editors(room.db, room.config)
    assert f"paused by desk; write “{command}” in the channel" in slack.shown(slack.cards[0])
