import base64
import json
import re

import pytest

from newsposts_dagster.actions.correct import correct, retract
from newsposts_dagster.content.draft import LinkPreview
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster_tests.channels.carded import diagnoses, look_again
from newsposts_dagster_tests.channels.wired import LINK, verdict, wired
from newsposts_dagster_tests.fakes.server import answer, drop_after
from newsposts_dagster_tests.fakes.webhook import PATH, FakeReceiver
from newsposts_dagster_tests.leaks import echo
from newsposts_dagster_tests.newsroom import EDITOR, REPOSITORY


@pytest.fixture
def receiver(room):
    with FakeReceiver() as fake:
        room.configure(channels={"out": fake.settings})
        yield fake


def test_an_event_has_the_fields_that_the_manual_shows(room, receiver):
    manual = (REPOSITORY / "docs/channels/webhook.md").read_text()
    documented = json.loads(re.search(r"```json\n(.*?)```", manual, re.DOTALL)[1])
    room.configure(channels={"out": receiver.settings | {"mentions": {"Port Authority": "U0123"}}})
    item = room.approved("Port Authority reopens the quay")
    room.publish()
    [event], [post] = receiver.events, room.posts
    assert (event.keys() - {"id"}, event["data"].keys()) == (documented.keys(), documented["data"].keys())
    assert event["data"]["card"].keys() == documented["data"]["card"].keys()
    assert (event["type"], event["id"], event["data"]["id"]) == ("post.published", *[post.platform_post_id] * 2)
    assert (event["data"]["text"], event["data"]["link"]) == (post.final_text, room.item(item).link)
    assert event["data"]["mentions"] == documented["data"]["mentions"]


def test_a_card_has_the_address_of_the_storys_image_or_the_bytes_of_an_upload(room, receiver):
    with wired(room, receiver.settings) as line:
        [image] = line.images("A quay")
        for address in (f"{LINK}.jpg", None):
            line.send(line.post(card=LinkPreview(title="Port", image=image.digest, image_url=address, alt="A quay")))
    own, upload = (event["data"]["card"]["image"] for event in receiver.events)
    assert (own, upload["sha256"]) == ({"alt": "A quay", "url": f"{LINK}.jpg"}, image.digest)


def test_each_change_is_one_event_whose_id_is_kept_for_a_retry(room, receiver):
    receiver.drops_repeats = True
    room.decide(item := room.compose("Port reopens"))
    room.publish()
    receiver.inject("POST", PATH, drop_after)
    for text in ("Port shuts", "Port reopens", "Port shuts"):
        correct(room.db, room.config, EDITOR, item, "out", text)
        room.publish()
        room.tamper("UPDATE post_requests SET lands_by = now()")
        room.publish()
        assert receiver.texts == [text]
    retract(room.db, room.config, EDITOR, item, "out")
    room.publish()
    room.publish()
    kinds = [event["type"].removeprefix("post.") for event in receiver.events]
    assert kinds == ["published", *["corrected"] * 3, "retracted"]
    assert (len(receiver.requests), room.states, receiver.live) == (6, ["retracted"], {})


def test_a_receiver_that_drops_repeats_gets_it_again(room, receiver):
    receiver.drops_repeats = True
    room.configure(channels={"out": receiver.settings | {"drops_repeats": True}})
    room.approved()
    receiver.inject("POST", PATH, drop_after)
    room.publish()
    look_again(room)
    first, second = ((each.headers["webhook-id"], each.body) for each in receiver.requests)
    assert (room.states, len(receiver.live), first) == (["published"], 1, second)


def test_a_post_in_doubt_is_not_called_absent_by_its_retraction(room, receiver):
    room.configure(channels={"out": receiver.settings | {"drops_repeats": True}})
    item = room.approved()
    receiver.inject("POST", PATH, drop_after)
    room.publish()
    retract(room.db, room.config, EDITOR, item, "out")
    look_again(room)
    look_again(room)
    assert (room.states, len(receiver.requests)) == (["needs_person"], 1)


def test_only_a_refusal_proves_that_the_receiver_did_nothing(room, receiver):
    meanings = {"Posted": (200, 202, 204), "hold": (301, 401, 404, 410), "fail": (400, 413), "wait": (429,)}
    with wired(room, receiver.settings) as line:
        for expected, statuses in (meanings | {"Unknown": (302, 408, 409, 500, 503)}).items():
            for status in statuses:
                receiver.inject("POST", PATH, answer(status, Location=receiver.url + PATH))
                assert verdict(line.send(line.post())) == expected, status
    assert receiver.events == []


def test_no_part_of_the_address_is_repeated_and_its_plain_words_may_still_be_posted(room, receiver):
    url = receiver.url.replace("://", "://desk:a-login@") + "/harbour-bulletins?room=back-office"
    receiver.inject("POST", ".*", lambda _: echo(receiver.requests[-1], 400))
    with wired(room, receiver.settings | {"url": url}) as line:
        said = line.send(line.post("See harbour-bulletins")).reason + line.session.account + diagnoses(room)
    login = base64.b64encode(b"desk:a-login").decode()
    assert (receiver.requests[0].headers["Authorization"], "***" in said) == (f"Basic {login}", True)
    assert [part for part in ("harbour", "back-office", "a-login", login, "127.0.0.1") if part in said] == []


def test_a_storys_link_may_begin_as_the_address_does(room, receiver):
    with wired(room, receiver.settings | {"url": f"{receiver.url}/in"}) as line:
        assert line.post(link=f"{receiver.url}/india-votes").draft.text.endswith("/india-votes")


def test_doctor_sends_nothing_and_pins_the_address(room, receiver):
    assert "warning" not in diagnoses(room)
    receiver.stop()
    assert "cannot be reached" in diagnoses(room)
    receiver.start()
    room.configure(channels={"out": receiver.settings | {"url": f"{receiver.url}/elsewhere"}})
    assert ("was first used with" in diagnoses(room), receiver.requests) == (True, [])


def test_a_weak_secret_and_an_address_in_the_clear_are_refused(room, receiver):
    for keys, fault in [({"secret": "hunter2!"}, "openssl rand"), ({"url": "http://hooks.example/a"}, "https://")]:
        with pytest.raises(BadUsage, match=fault):
            room.configure(channels={"out": receiver.settings | keys})
