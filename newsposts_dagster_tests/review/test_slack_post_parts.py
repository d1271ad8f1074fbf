"""What a card shows of a post's replies, images, content warning and mentions."""

import random

import pytest

from newsposts_dagster.content.images import load_image
from newsposts_dagster.content.post_parts import Edit
from newsposts_dagster.review.slack import cards
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.newsroom import EDITOR_ID
from newsposts_dagster_tests.review.slack_scenes import outboxes, stored_picture, tick
from newsposts_dagster_tests.review.test_slack_cards import quoted


def all_shown(slack, card):
    return "".join(map(slack.shown, (card, *slack.thread(card))))


def test_a_card_shows_all_that_a_composed_post_makes_public(room, slack):
    room.configure(slack=slack.settings | {"app_token": slack.app_token})
    outboxes(room, "a", "b", mentions={"Port Authority": "@port@social.example"}, like="mastodon")
    box, queue = stored_picture(room, 1, "A <!here> box"), stored_picture(room, 2)
    own = {"b": Edit(replies=["Only on b."], images=[queue])}
    room.compose("Port Authority votes.", replies=["Bring ID."], images=[box, queue], warning="Vote", differences=own)
    tick(room)
    [card] = slack.cards
    assert slack.pictures(card) == [load_image(room.db, image.digest).content for image in (box, queue)]
    for words in (
        *("Composed · ", "Content warning: Vote", "Image 1: A <!here> box", "Image 2: (no alt text)"),
        *("Notifies: @port@social.example", "Reply 1 of 1 on aBring ID.", "Reply 1 of 1 on bOnly on b."),
        "Image 2 on a; Image 1 on b",
    ):
        assert words in slack.shown(card)
    assert "redraft" not in slack.shown(card).lower() and slack.thread(card) == []


def test_any_thread_with_any_images_is_shown_whole_within_slacks_limits(room, slack):
    room.configure(slack=slack.settings | {"app_token": slack.app_token})
    outboxes(room, *"abc", max_length=5000)
    chance = random.Random(2)
    images = [stored_picture(room, number, f"{number} ".ljust(1000, '"')) for number in range(12)]

    def change(at, name):
        size, replies = chance.choice([5, 300, 4500]), chance.choice([1, 9, 24])
        texts = [f"{name}{number} ".ljust(size, "x") for number in range(replies + 1)]
        return Edit(texts[0], texts[1:], images[at * 4 :][: chance.choice([0, 4, 4])])

    for _ in range(5):
        item = room.compose(differences={name: change(at, name) for at, name in enumerate("abc")})
        tick(room)
        card, drafts = slack.cards[-1], room.review(item).drafts.values()
        shown, texts = all_shown(slack, card), quoted(slack, card)
        assert all(part in texts for draft in drafts for part in draft.parts)
        assert all(image.alt in shown for draft in drafts for image in draft.images)
        assert len(slack.pictures(card)) == sum(len(draft.images) for draft in drafts)
        room.decide(item)
        tick(room)
    assert room.sql("SELECT DISTINCT card, card_error, card_image FROM reviews") == [("sent", None, True)]


@pytest.mark.parametrize("trouble", ["upload fails once", "never scanned"])
def test_slack_cannot_approve_an_image_that_it_did_not_show(room, slack, monkeypatch, trouble):
    monkeypatch.setattr(cards, "SCAN_WAITS", (0,))
    outboxes(room, "a", "b")
    if trouble == "never scanned":
        slack.scans = 99
    else:
        slack.inject("POST", "/upload/.*", answer(500))
    room.compose(differences={"a": Edit(images=[stored_picture(room, 1)])})
    tick(room)
    slack.react(card := slack.cards[0], EDITOR_ID)
    room.sql("UPDATE reviews SET card_version = card_version + 1")
    tick(room)
    assert (slack.pictures(card), room.posts) == ([], [])
    assert all("could not show every image for a" in said for said in (slack.shown(card), *slack.answers(card)))
    slack.say(EDITOR_ID, "only b", card)
    tick(room)
    assert [post.channel for post in room.posts] == ["b"]
