"""Composed posts, threads, images and follow-ups, by the desk's forms as a browser without JavaScript sends them."""

import re
from contextlib import closing
from http.client import HTTPConnection

import httpx
import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsposts_dagster.actions.images import LARGEST_UPLOAD
from newsposts_dagster.doors.desk import forms
from newsposts_dagster.doors.desk.highlights import runs
from newsposts_dagster.doors.desk.parts_form import Parts, TypedImage
from newsposts_dagster.rules.finding import Finding
from newsposts_dagster_tests.actions.test_composing import PLAIN, PORT, story_with_image
from newsposts_dagster_tests.fakes.bluesky import FakeBluesky
from newsposts_dagster_tests.fakes.mastodon import CREATE
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.fakes.site import picture


def html(reply):
    return lxml.html.fromstring(reply.text)


def said(reply, path="//main"):
    return " ".join(" ".join(each.text_content() for each in html(reply).xpath(path)).split())


def press(desk, reply, label, typed=None):
    """Sends the form of the first button with this label. A typed None unticks a box."""
    button = next(
        each for each in html(reply).xpath("//button") if " ".join(each.text_content().split()).startswith(label)
    )
    [form] = button.xpath("ancestor::form")
    fields = {name: value.removeprefix("\n") for name, value in form.form_values()} | (typed or {})
    fields |= {button.get("name"): button.get("value")} if button.get("name") else {}
    return desk.client.post(form.action, data={name: value for name, value in fields.items() if value is not None})


def upload(desk, content, name="quay.png"):
    return desk.client.post("/images", params={"name": name}, content=content, headers={"X-CSRF-Token": desk.csrf})


def test_a_thread_is_composed_without_javascript_and_a_refusal_keeps_every_word(room, mastodon, desk):
    room.configure(channels={"toots": mastodon.settings, "plain": PLAIN, "unused": {"kind": "outbox"}})
    page = press(desk, desk.get("/compose"), "Add a reply", {"text": "Polls open.", "send:unused": None})
    page = press(desk, page, "Add a reply", {"reply.1": "x" * 501, "warning": "Politics"})
    page = press(desk, page, "Add a reply", {"reply.2": "Bring ID."})
    page = press(desk, press(desk, page, "Move up reply 2"), "Write its own text for plain")
    assert "the replies are left out, since it takes no replies" in said(page, "//*[@aria-label='plain']")
    page = press(desk, page, "Send for approval", {"text:plain": "Vote today."})
    assert (page.status_code, room.statuses) == (409, {})
    assert "reply 2: too long" in said(page, "//*[@role='alert']")
    page = press(desk, press(desk, page, "Remove reply 2"), "Send for approval")
    assert "Redraft" not in page.text and "The source says" not in page.text
    press(desk, page, "Approve")
    room.publish()
    assert mastodon.texts == ["Polls open.", "Bring ID."]
    assert {mastodon.details(id).warning for id in mastodon.live} == {"Politics"}
    assert {post.channel: post.final_text for post in room.posts} == {"toots": "Polls open.", "plain": "Vote today."}


def test_a_form_sent_twice_makes_one_draft_and_new_words_in_it_are_not_lost(room, desk):
    form = desk.get("/compose")
    assert "at least one channel" in press(desk, form, "Send for approval", {"text": "Hi.", "send:box": None}).text
    first, second = (press(desk, form, "Send for approval", {"text": "Polls open."}) for _ in range(2))
    assert first.url == second.url
    other = press(desk, form, "Send for approval", {"text": "Polls close."})
    assert (other.status_code, list(room.statuses)) == (409, ["Polls open."])
    press(desk, other, "Send for approval")
    assert sorted(room.statuses) == ["Polls close.", "Polls open."]


def test_a_link_is_read_once_and_not_while_it_is_typed(room, desk):
    with FakeBluesky() as bluesky:
        room.configure(channels={"sky": bluesky.settings}, trusted_hosts=["127.0.0.1"])
        typed = {"text": "Open again.", "link": story_with_image(room).link, "send:sky": "on"}
        desk.post("/compose/measure", typed)
        assert room.site.requests == []
        desk.post("/compose/measure", typed | {"read": ""})
        asked = len(room.site.requests)
        card = desk.post("/compose/measure", typed | {"read": "", "text": "Open at last."})
        assert (len(room.site.requests), bluesky.requests) == (asked, [])
    assert said(card, "//figure//b") == "Port reopens after storm"
    assert desk.get(html(card).xpath("//figure/img/@src")[0]).content.startswith((b"\x89PNG", b"\xff\xd8"))
    assert "is not a link" in desk.post("/compose/measure", typed | {"link": "javascript:alert(1)"}).text


@pytest.mark.parametrize("lacks", ["sign-in", "token", "room"])
def test_an_upload_is_refused_before_its_body_is_sent(desk, lacks):
    headers = {
        "Cookie": "" if lacks == "sign-in" else "; ".join(map("=".join, desk.client.cookies.items())),
        "X-CSRF-Token": "other" if lacks == "token" else desk.csrf,
        "Content-Length": str(LARGEST_UPLOAD + (lacks == "room")),
    }
    with closing(HTTPConnection("127.0.0.1", httpx.URL(desk.url).port, timeout=30)) as connection:
        connection.request("POST", "/images", headers=headers)
        assert connection.getresponse().status == {"sign-in": 401, "token": 403, "room": 413}[lacks]


def test_an_upload_of_no_stated_length_is_bounded_too(room, desk, monkeypatch):
    monkeypatch.setattr(forms, "LARGEST_UPLOAD", 1000)
    assert upload(desk, iter([picture()])).status_code == 413
    assert room.sql("SELECT FROM images") == []


def test_the_sheet_edits_every_part_and_gives_each_channel_its_time(room, mastodon, desk):
    with FakeBluesky() as bluesky:
        room.configure(channels={"toots": mastodon.settings | {"mentions": PORT}, "sky": bluesky.settings})
        link = story_with_image(room).link
        room.poll()
        page = press(desk, desk.get("/"), "Use the story’s image for toots")
        page = press(desk, page, "Remove the link card’s image for sky")
        page = press(desk, page, "Add a reply for toots", {"warning:toots": "Storm"})
        page = press(desk, page, "Check the length", {"reply.1:toots": "Some 75 ships wait, says @port@social.example"})
        assert (said(page, "//mark"), said(page, "//*[@class='mention']")) == ("75", "@port@social.example")
        assert html(page).xpath("//*[@class='text']/a/@href") == [link]
        assert "a time is typed" in press(desk, page, "Approve", {"at:sky": "2090-03-01T08:00"}).text.lower()
        press(desk, page, "Approve for then", {"at:sky": "2090-03-01T08:00"})
        room.publish()
    drafts = room.review("Port reopens after storm").drafts
    assert (drafts["sky"].card.image, mastodon.texts[1:]) == (None, ["Some 75 ships wait, says @port@social.example"])
    first = mastodon.details(next(iter(mastodon.live)))
    assert (first.images, first.warning) == (((drafts["toots"].images[0].digest, "Cranes at dawn"),), "Storm")
    assert {post.channel: post.due_at.year == 2090 for post in room.posts} == {"toots": False, "sky": True}


def test_a_sheet_sent_as_shown_is_no_edit_and_a_link_cards_image_can_be_replaced(room, desk):
    with FakeBluesky() as bluesky:
        room.configure(channels={"sky": bluesky.settings})
        item = room.compose(replies=["Bring ID."], images=[room.upload(picture(), "A box")])
        assert "Approved “Polls" in press(desk, desk.get(f"/queue/{item}"), "Approve").text
        story_with_image(room)
        room.poll()
        digest = upload(desk, picture((90, 90))).text
        press(desk, desk.get("/"), "Approve", {"card:sky": digest, "alt.card:sky": "Ours"})
    card = room.review("Port reopens after storm").drafts["sky"].card
    assert (card.image, card.alt, card.image_url) == (digest, "Ours", None)


def test_an_image_takes_the_cards_place_and_its_link_moves_into_the_text(room, desk):
    with FakeBluesky() as bluesky:
        room.configure(channels={"sky": bluesky.settings})
        link = story_with_image(room).link
        room.poll()
        press(desk, press(desk, desk.get("/"), "Use the story’s image"), "Approve")
        room.publish()
        assert [text.split()[-1] for text in bluesky.texts] == [link]


def test_a_writers_replies_go_with_the_story_or_come_back_if_it_has_moved_on(room, desk):
    room.configure(editors=[{"name": "desk"}, {"name": "bob", "role": "writer"}])
    item = room.story()
    desk.get(desk.link(editor="bob"))
    page = press(desk, desk.get("/"), "Add a reply")
    press(desk, page, "Pass to", {"reply.1:box": "Ships are moving."})
    assert room.review(item).drafts["box"].replies == ("Ships are moving.",)
    room.decide(item)
    assert "Later words." in said(press(desk, page, "Save", {"reply.1:box": "Later words."}), "//textarea[@readonly]")


def test_a_thread_that_failed_midway_shows_what_is_live_and_is_corrected_and_settled_in_place(room, mastodon, desk):
    room.decide(item := room.compose(replies=["Bring ID.", "Bring a pen.", "Close at ten."]))
    mastodon.inject_nth("POST", CREATE, 3, answer(422, {"error": "Validation failed"}))
    room.publish()
    page = desk.get("/schedule")
    assert "2 of 4 parts live" in page.text and "Add a reply" not in page.text
    assert said(page, "//*[contains(@class, 'part-head')]/*") == (
        "Reply 1 published View reply 1 Reply 2 failed Reply 3 not sent yet"
    )
    assert "Validation failed" in said(page, "//li[contains(., 'Bring a pen.')]//*[@aria-label='Evidence']")
    page = press(desk, page, "Save the correction", {"reply.1": "Bring photo ID.", "reply.2": "Pens are there."})
    press(desk, page, "Send it again")
    room.publish()
    assert mastodon.texts == ["Polls open at seven.", "Bring photo ID.", "Pens are there.", "Close at ten."]
    page = desk.get(f"/story/{item}")
    assert "photo" in said(page, "//ins") and "not yet on" not in page.text


def test_a_post_that_has_not_left_can_gain_a_reply(room, mastodon, desk):
    room.approved()
    page = press(desk, desk.get("/schedule"), "Add a reply")
    press(desk, page, "Save the correction", {"reply.1": "Ships are moving."})
    room.publish()
    assert mastodon.texts[1:] == ["Ships are moving."]


def test_a_post_is_replaced_where_it_cannot_be_edited_and_then_shared_again(room, x, desk):
    item = room.approved()
    room.publish()
    link, page = room.item(item).link, desk.get(f"/story/{item}")
    assert said(page, "//article//summary") == "Retract and replace Retract"
    sheet = press(desk, page, "Retract, and edit")
    assert html(sheet).xpath("//a[.='The first post']/@href") == [f"/story/{item}"]
    press(desk, sheet, "Approve", {"text:x": f"The port is open. {link}"})
    room.publish()
    room.publish()
    assert x.texts == [f"The port is open. {link}"]

    page = desk.get(f"/story/{item}")
    again, twice = (press(desk, page, "Draft another post") for _ in range(2))
    assert again.url == twice.url and "under way already" in twice.text
    assert re.match("First post.*Replacement.*Shared again", said(again, "//*[@class='follow-ups']"))
    room.draft()
    assert "Posted on x" in desk.get("/").text


@given(st.lists(st.sampled_from(["a ", "@b", " ", "https://c.example/@b", "🚀"])).map("".join), st.integers(0, 9))
def test_the_runs_of_a_preview_hold_its_text_and_its_marks(text, start):
    pieces = [piece for run in runs(text, [Finding("", start, start + 5)], ["@b"]) for piece in run.pieces]
    assert "".join(words for _, words in pieces) == text
    assert "".join(words for how, words in pieces if how == "mark") == text[start : start + 5]


IMAGES = st.builds(TypedImage, st.sampled_from(["", "ab12"]), st.text())


@given(
    st.builds(Parts, st.text(), st.none() | st.lists(st.text()), st.none() | st.lists(IMAGES), card=st.none() | IMAGES),
    st.sampled_from(["", "box"]),
)
def test_parts_come_back_from_their_fields(parts, scope):
    assert Parts().typed_over(parts.fields(scope), scope) == parts
