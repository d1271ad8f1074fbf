"""Editing, timing, settling and following up a post that has replies or images, from its card."""

import copy
from datetime import timedelta

from newsposts_dagster.content.draft import LinkPreview
from newsposts_dagster.content.post_parts import Edit
from newsposts_dagster.core.clock import now
from newsposts_dagster.review.view import open_reviews
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.newsroom import EDITOR_ID
from newsposts_dagster_tests.review.slack_scenes import outboxes, stored_picture, tick
from newsposts_dagster_tests.review.test_slack_buttons import listening, soon  # noqa: F401
from newsposts_dagster_tests.review.test_slack_cards import revise


def card_with(room, slack, label):
    """The newest that has this button, once it has it."""
    return copy.deepcopy(soon(lambda: tick(room) or [card for card in slack.cards if label in slack.buttons(card)])[-1])


def dialog(room, slack, label):
    return slack.dialog(card_with(room, slack, label), EDITOR_ID, label)


def test_the_dialog_edits_replies_alt_texts_and_the_warning_and_removes_images(room, slack, mastodon):
    first, second = stored_picture(room, 1, "A box"), stored_picture(room, 2)
    room.compose(replies=["One.", "Two."], images=[first, second], warning="Politics")
    view = dialog(room, slack, "Edit…")
    assert "reply 2: too long" in slack.submit(view, EDITOR_ID, {"toots, reply 2": "x" * 501})["toots"]
    given = {"toots, reply 1": "", "toots, add a reply": "Three 🎉", "toots, content warning": "Election"}
    given |= {"toots, alt text of image 2": "A queue", "toots, remove": ["Image 1"]}
    assert slack.submit(view, EDITOR_ID, given) == {}
    room.publish()
    assert mastodon.texts == ["Polls open at seven.", "Two.", "Three 🎉"]
    posted = mastodon.details(next(iter(mastodon.live)))
    assert (posted.images, posted.warning) == (((second.digest, "A queue"),), "Election")


def test_an_image_that_was_not_shown_can_be_removed_but_not_approved(room, slack):
    outboxes(room, "a", "b")
    item, image = room.story(), stored_picture(room, 1)
    preview = LinkPreview(title="Port news", image=image.digest)
    slack.scopes.remove("files:write")
    revise(room, item, {"a": {"images": (image,), "spare_card": preview}, "b": {"card": preview}}.get)
    soon(lambda: tick(room) or len(slack.cards) == 2)
    view = dialog(room, slack, "Edit…")
    assert "it gets this instead. Link preview: Port news" in slack.shown(view)
    assert "could not show every image for a" in slack.submit(view, EDITOR_ID)["a"]
    assert slack.submit(view, EDITOR_ID, {"a, remove": True, "b, remove": True}) == {}
    a, b = room.review(item).drafts.values()
    assert (a.images, a.card, b.card, room.states) == ((), preview, LinkPreview(title="Port news"), ["scheduled"] * 2)


def test_a_dialog_too_small_for_every_part_leaves_the_rest_as_it_is(room, slack):
    outboxes(room, *"abcde")
    replies = tuple(f"Part {number}" for number in range(24))
    item = room.compose(replies=replies, differences={"a": Edit(replies=[*replies[1:], "Last"])})
    view = dialog(room, slack, "Edit…")
    assert "The rest of the post on e is too long for a dialog" in slack.shown(view)
    assert slack.submit(view, EDITOR_ID, {"e": "Other words."}) == {}
    drafts = room.review(item).drafts
    assert (drafts["e"].parts, [name for name in drafts if drafts[name].edited]) == (("Other words.", *replies), ["e"])


def test_a_writer_passes_on_changed_replies(room, slack):
    room.configure(editors=[{"name": "desk"}, {"name": "bob", "slack": EDITOR_ID, "role": "writer"}])
    item = room.compose(replies=["One."])
    view = dialog(room, slack, "Edit…")
    assert slack.submit(view, EDITOR_ID, {"box, reply 1": "Uno."}) == {}
    assert (room.review(item).drafts["box"].replies, room.posts) == (("Uno.",), [])


def test_each_channel_can_have_its_own_time(room, slack):
    outboxes(room, "a", "b")
    one, two = ((now() + timedelta(hours=hours)).replace(microsecond=0) for hours in (1, 2))
    for label in ("Schedule…", "Edit…"):
        item = room.compose(label)
        soon(lambda: tick(room) or room.sql("SELECT 1 FROM reviews WHERE closed_at IS NULL AND card = 'sent'"))
        given = {"Post at": int(one.timestamp()), "Post on b at": int(two.timestamp())}
        assert slack.submit(dialog(room, slack, label), EDITOR_ID, given) == {}
        assert [post.due_at for post in room.review(item).posts] == [one, two]


def test_a_thread_that_fails_midway_shows_what_is_live_and_is_settled_at_that_reply(room, slack, mastodon):
    room.compose(replies=["One.", "Two.", "Three."])
    slack.click(card_with(room, slack, "Approve"), EDITOR_ID, "Approve")
    mastodon.inject_nth("POST", "/api/v1/statuses", 3, answer(422, {"error": "Validation failed"}))
    room.publish()
    card = card_with(room, slack, "Settle toots…")
    [(url,)] = room.sql("SELECT url FROM replies WHERE part = 1")
    for words in (f"reply 1: published {url}", "reply 2: failed", "reply 3: not sent yet"):
        assert words in slack.shown(card)
    [alert] = soon(lambda: [message for message in slack.messages if "failed on toots, reply 2" in str(message)])
    for message in (alert, card):
        view = slack.dialog(message, EDITOR_ID, "Settle toots…")
        assert all(words in slack.shown(view) for words in ("on toots, reply 2", "Two.", "Validation failed"))
    assert slack.submit(view, EDITOR_ID, {"What should happen?": "Send it again"}) == {}
    room.publish()
    assert mastodon.texts == ["Polls open at seven.", "One.", "Two.", "Three."]


def test_a_live_thread_is_corrected_shared_again_and_replaced_from_its_card(room, slack, mastodon):
    room.compose(replies=["One.", "Two."])
    slack.click(card_with(room, slack, "Approve"), EDITOR_ID, "Approve")
    room.publish()
    view = dialog(room, slack, "Correct…")
    assert "only its words can change" in slack.submit(view, EDITOR_ID, {"toots, reply 1": ""})["toots"]
    assert slack.submit(view, EDITOR_ID, {"toots, reply 2": "Deux."}) == {}
    room.publish()
    assert mastodon.texts == ["Polls open at seven.", "One.", "Deux."]

    view = dialog(room, slack, "Share again…")
    assert slack.submit(view, EDITOR_ID) == {}
    assert "already" in slack.submit(view, EDITOR_ID)["Channels"]
    again = card_with(room, slack, "Reject")
    assert "Shared again" in slack.shown(again) and "Redraft…" not in slack.buttons(again)
    slack.click(again, EDITOR_ID, "Reject")

    view = dialog(room, slack, "Retract and replace…")
    assert slack.submit(view, EDITOR_ID, {"toots": True}) == slack.submit(view, EDITOR_ID, {"toots": True}) == {}
    room.publish()
    [replacement] = open_reviews(room.db)
    assert (mastodon.texts, replacement.drafts["toots"].replies) == ([], ("One.", "Deux."))
    soon(lambda: tick(room) or "Replaces a retracted post" in slack.shown(slack.cards[-1]))
