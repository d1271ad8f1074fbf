"""Composing in Slack: in the dialog, and as a message."""

import pytest

from newsposts_dagster.clients.slack.files import is_slacks_own
from newsposts_dagster.doors.slack import composing, socket_requests
from newsposts_dagster.review.slack.doctor import examine_slack
from newsposts_dagster.review.view import open_reviews
from newsposts_dagster_tests.fakes.server import answer, stall
from newsposts_dagster_tests.fakes.site import picture
from newsposts_dagster_tests.fakes.slack_blocks import nodes
from newsposts_dagster_tests.newsroom import EDITOR_ID
from newsposts_dagster_tests.review.slack_scenes import STRANGER, outboxes, tick
from newsposts_dagster_tests.review.test_slack_buttons import listening, soon, whispered  # noqa: F401


@pytest.fixture(autouse=True)
def acks_land_soon(monkeypatch):
    monkeypatch.setattr(socket_requests, "ACK_LANDS", 0.3)


def becomes(slack, view, words):
    return soon(lambda: words in slack.shown(shown := slack.views[view["id"]]) and shown)


def test_a_post_composed_in_the_dialog_goes_out_as_typed_once_and_only_when_approved(room, slack, mastodon):
    room.configure(channels={"toots": mastodon.settings, "box": {"kind": "outbox"}})
    link = room.site.publish("Where to vote").link
    view = slack.slash(EDITOR_ID, "compose Polls open at seven 🎉")
    given = {"Link": link, "Replies": "Bring ID.\n---\nR&D <!here>", "Content warning": "Politics"}
    given |= {"Channels": ["toots"], "Image 2": [slack.file("box.png", picture())], "Alt text of image 2": "A box"}
    slack.inject("GET", "/files-pri/.*", stall(0.2))
    assert slack.submit(view, EDITOR_ID, given) == slack.submit(view, EDITOR_ID, given) == {}
    becomes(slack, view, "waits for approval")
    soon(lambda: room.sql("SELECT 1 FROM reviews WHERE card = 'sent'") and len(slack.called["views.update"]) == 2)
    room.publish()
    assert (len(room.statuses), len(slack.cards), mastodon.texts) == (1, 1, [])
    slack.click(slack.cards[0], EDITOR_ID, "Approve")
    room.publish()
    assert mastodon.texts == [f"Polls open at seven 🎉 {link}", "Bring ID.", "R&D <!here>"]
    first = mastodon.details(next(iter(mastodon.live)))
    assert ([alt for _, alt in first.images], first.warning, len(room.posts)) == (["A box"], "Politics", 1)


def test_what_can_be_judged_at_once_is_refused_under_its_field(room, slack):
    outboxes(room, "a", "b", max_length=100)
    view = slack.shortcut(EDITOR_ID, "compose")
    for given, field, why in [
        ({"Text": "x" * 101}, "Text", "a, b: too long"),
        ({"Replies": "Fine.\n---\n" + "x" * 101}, "Replies", "reply 2: too long"),
        ({"Link": "example.com"}, "Link", "is not a link"),
        ({"Channels": []}, "Channels", "at least one"),
        ({"Image 1": [slack.file("plan.pdf", b"%PDF")]}, "Image 1", "plan.pdf cannot be used: it is not an image"),
        ({"Image 4": [slack.file("a.png", b"x", size=10**8)]}, "Image 4", "a.png cannot be used: it is larger"),
        ({"Alt text of image 3": "A box"}, "Image 3", "Add the image"),
    ]:
        [(where, said)] = slack.submit(view, EDITOR_ID, {"Text": "Vote."} | given).items()
        assert (where, why in said) == (field, True), said
    assert "not an editor" in slack.submit(view, STRANGER, {"Text": "Vote."})["Text"]
    garbled = slack.slash(EDITOR_ID, "compose Vote.\nonly: c")
    assert "not a channel" in slack.shown(garbled) and "Vote." in nodes(garbled, "plain_text_input")[0]["initial_value"]
    assert "not an editor" in slack.slash(STRANGER, "compose")
    assert (room.statuses, slack.calls("GET", "/files-pri/.*")) == ({}, [])


@pytest.mark.parametrize("trouble", ["bad image", "crash, and the dialog is closed"])
def test_what_is_refused_later_comes_back_with_all_that_was_typed(room, sport, slack, monkeypatch, trouble):
    view, why = slack.slash(EDITOR_ID, "sport compose"), "holiday.png cannot be used"
    if trouble != "bad image":
        monkeypatch.setattr(composing, "download", lambda *_: 1 / 0)
        slack.inject("POST", "/api/views.update", answer(200, {"ok": False, "error": "not_found"}))
        why = "met an error"
    given = {"Text": "Vote *today* <!here>", "Replies": "Bring ID.", "Image 1": [slack.file("holiday.png", b"no")]}
    assert slack.submit(view, EDITOR_ID, given) == {}
    for words in (why, "Vote *today* <!here>", "Bring ID."):
        whispered(slack, EDITOR_ID, words)
    assert sport.statuses == {}
    again = becomes(slack, view, why if trouble == "bad image" else "submit again")
    assert slack.submit(again, EDITOR_ID) == {}
    [review] = soon(lambda: open_reviews(sport.db))
    assert (review.drafts["box"].parts, room.statuses) == (("Vote *today* <!here>", "Bring ID."), {})
    soon(lambda: slack.cards)


def test_an_app_without_the_scope_still_composes_and_doctor_says_what_is_missing(room, slack):
    assert "files:read" not in str(examine_slack(room.config))
    slack.scopes.remove("files:read")
    view = slack.slash(EDITOR_ID, "compose")
    assert (nodes(view, "file_input"), "files:read" in slack.shown(view)) == ([], True)
    assert slack.submit(view, EDITOR_ID, {"Text": "Vote."}) == {}
    becomes(slack, view, "The draft is made")
    assert "files:read" in str(examine_slack(room.config))
    soon(lambda: slack.cards)


def test_a_message_composes_a_post_with_its_attached_images(room, slack):
    outboxes(room, "a", "b")
    link = room.site.publish("Where to vote").link
    typed = f"compose: R&D votes 🎉\nWarning: queues\nlink: {link}\nreply: ```One\nreply: no```\nalt: A box\nonly: B"
    message = slack.say(EDITOR_ID, typed, files=[slack.file("box.png", picture())])
    chat = slack.say(EDITOR_ID, "Compose yourself, Ann")
    tick(room)
    tick(room)
    [review] = open_reviews(room.db)
    [(name, draft)] = review.drafts.items()
    assert (name, draft.parts) == ("b", (f"R&D votes 🎉\nWarning: queues {link}", "One\nreply: no"))
    assert ([image.alt for image in draft.images], len(slack.pictures(slack.cards[0]))) == (["A box"], 1)
    assert ("draft is made" in slack.answers(message)[0], slack.answers(chat)) == (True, [])


def test_a_bad_message_is_answered_by_its_cause_and_the_token_stays_with_slack(room, slack):
    def file(**changes):
        return [slack.file("a.png", b"x", **changes)]

    elsewhere = f"{room.site.url}/a.png"
    slack.inject("GET", "/files-pri/.*", answer(302, Location=elsewhere))
    cases = [
        (EDITOR_ID, "compose: Vote", file(), "a.png cannot be used: Slack did not hand it over"),
        (EDITOR_ID, "compose: Vote", file(url_private_download=elsewhere), "not stored in Slack"),
        (EDITOR_ID, "compose: Vote", file(size=10**8), "larger than 50 MB"),
        (EDITOR_ID, "compose: Vote", file() * 5, "up to 4 images"),
        (EDITOR_ID, "compose: Vote\nalt: A box", [], "more “alt:” lines than images"),
        (EDITOR_ID, "compose: Vote\nonly: bax", [], "not a channel that takes posts"),
        (EDITOR_ID, "compose", [], "write it like this"),
        (STRANGER, "compose: Vote", file(), "not an editor"),
    ]
    messages = [slack.say(who, typed, files=files) for who, typed, files, _ in cases]
    tick(room)
    tick(room)
    for message, (*_, why) in zip(messages, cases, strict=True):
        assert why in slack.answers(message)[0]
    assert (room.statuses, room.site.requests, len(slack.calls("GET", "/files-pri/.*"))) == ({}, [], 1)


def test_only_slacks_own_addresses_get_the_token():
    others = ("http://files.slack.com/a", "https://files.slack.com.example/a", "https://files.slack.com@a.example/", "")
    assert is_slacks_own("https://slack.com/api", "https://files.slack.com/files-pri/T1-F1/download/a.png")
    assert not any(is_slacks_own("https://slack.com/api", url) for url in others)
