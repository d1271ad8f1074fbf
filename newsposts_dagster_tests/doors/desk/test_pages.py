"""The desk's forms, sent as a browser without JavaScript sends them."""

import re
from datetime import timedelta
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsposts_dagster.actions.revise import edit
from newsposts_dagster.core.clock import now
from newsposts_dagster.doors.desk import schedule
from newsposts_dagster.doors.desk.highlights import changes, marked
from newsposts_dagster.reports import story as story_queries
from newsposts_dagster.rules.grounding import Finding
from newsposts_dagster.store import copies
from newsposts_dagster.store.alerts import AlertCode, raise_alert
from newsposts_dagster_tests.fakes.mastodon import CREATE
from newsposts_dagster_tests.fakes.server import drop_after
from newsposts_dagster_tests.newsroom import EDITOR, set_paused
from newsposts_dagster_tests.review.slack_scenes import pass_the_deadline


def decide(desk, item, action, fields=None, revision=None):
    form = {"revision": revision or desk.room.item(item).revision_id, "send:box": "on", "action": action}
    return desk.post(f"/story/{item}/decide", form | (fields or {}))


def act(desk, item, action, channel="box", **fields):
    return desk.post(f"/story/{item}/post", {"channel": channel, "action": action, **fields})


def test_a_link_that_is_not_in_the_text_is_shown_for_approval(room, desk):
    room.configure(
        channels={"page": {"kind": "facebook", "page": "1", "token": "a-page-token", "api_url": room.site.url}}
    )
    item = room.story()
    assert f"The preview links to <bdi>{room.item(item).link}</bdi>" in desk.get(f"/story/{item}").text


def test_a_browsers_line_breaks_are_not_an_edit(room, desk):
    room.configure(channels={"box": {"kind": "outbox", "include_link": False}})
    item = room.story()
    revision = edit(room.db, room.config, EDITOR, item, {"box": "One\nTwo"})
    assert (
        "Approved “Port reopens after storm” for box." in decide(desk, item, "approve", {"text:box": "One\r\nTwo"}).text
    )
    assert [(post.revision_id, post.final_text) for post in room.posts] == [(revision, "One\nTwo")]
    assert "Approved" not in desk.get("/").text


@pytest.mark.parametrize("action", ["approve", "now", "reject", "redraft", "check"])
def test_nothing_is_done_to_a_revision_that_was_not_shown(room, desk, action):
    item = room.story()
    shown, link = room.item(item).revision_id, room.item(item).link
    newer = edit(room.db, room.config, EDITOR, item, {"box": f"Newer words {link}"})
    reply = decide(desk, item, action, {"text:box": f"My own words {link}"}, shown)
    assert (reply.status_code, room.item(item).status, room.item(item).revision_id) == (409, "pending_approval", newer)
    assert "My own words" in reply.text and "Newer words" in reply.text and "newsposts review" not in reply.text


def test_skipping_every_channel_approves_none(room, desk):
    item = room.story()
    reply = desk.post(f"/story/{item}/decide", {"revision": room.item(item).revision_id, "action": "approve"})
    assert ("Every channel is skipped" in reply.text, room.posts) == (True, [])


def test_a_chosen_time_is_in_the_configs_zone(room, desk):
    room.configure(timezone="Asia/Tokyo")
    item = room.story()
    assert "is in the past" in decide(desk, item, "schedule", {"at": "2020-01-01T09:00"}).text
    assert "Choose a date" in decide(desk, item, "schedule").text
    decide(desk, item, "schedule", {"at": "2090-03-01T08:00"})
    assert room.posts[0].due_at.isoformat() == "2090-02-28T23:00:00+00:00"
    days = [desk.get("/schedule", params={"day": day}).text for day in ("2090-02-28", "2090-03-01")]
    assert ["Port reopens" in page for page in days] == [False, True]


def test_a_redraft_carries_its_note_to_the_model(room, model, desk):
    item = room.story()
    decide(desk, item, "redraft", {"note": "Lead with the ships"})
    room.poll()
    assert "Lead with the ships" in str(model.prompts[-1])
    assert "Port reopens" in desk.get("/").text


def test_a_late_approval_is_refused_and_the_story_can_be_reopened(room, desk):
    item = room.story()
    pass_the_deadline(room)
    reply = decide(desk, item, "approve")
    assert ("deadline" in reply.text, ">Reopen<" in reply.text, room.posts) == (True, True, [])
    assert desk.post(f"/story/{item}/reopen").url.path == f"/queue/{item}"
    decide(desk, item, "approve")
    assert room.states == ["scheduled"]


def test_a_folded_repeat_is_listed_and_can_be_drafted_anyway(room, desk):
    first, repeat = room.story(), room.story("Harbour open again", age=timedelta(days=3))
    room.sql("UPDATE items SET status = 'filtered', folded_into = %s WHERE item_hash = %s", first, repeat)
    assert re.search(r"Harbour open again.*Draft anyway", desk.get("/").text, re.DOTALL)
    desk.post(f"/story/{repeat}/reopen", {"next": first})
    room.poll()
    assert room.item(repeat).status == "pending_approval"


def test_a_post_is_paused_moved_corrected_and_retracted(room, desk):
    item = room.story()
    link = room.item(item).link
    room.decide(item, send_at=now() + timedelta(days=1))
    desk.post("/schedule/pause", {"channel": "box", "action": "pause"})
    act(desk, item, "now")
    room.publish()
    assert room.states == ["scheduled"]
    assert desk.post("/schedule/pause", {"action": "resume", "back": "//elsewhere.example"}).url.path == "/schedule"
    room.publish()

    refused = act(desk, item, "correct", text="No link here")
    assert (refused.status_code, refused.text.count("No link here")) == (409, 1)
    assert "will be corrected shortly." in act(desk, item, "correct", text=f"Port stays shut\r\n{link}").text
    room.publish()
    story = desk.get(f"/story/{item}").text
    assert "Port <del>reopens" in story and "<ins>stays shut" in story
    assert f"/runs/{room.item(item).run_id}" in story
    outbox = re.search(r'href="(/outbox/box/)#', story)[1]
    assert f"Port stays shut\n{link}" in desk.get(outbox).text
    assert "Port stays shut" in desk.get(f"{outbox}feed.xml").text

    act(desk, item, "retract")
    room.publish()
    assert (room.states, "Port stays shut" in desk.get(outbox).text) == (["retracted"], False)


@pytest.mark.parametrize(("action", "state"), [("posted", "published"), ("resend", "scheduled"), ("drop", "dropped")])
def test_a_doubtful_post_is_settled_with_its_evidence_in_view(room, mastodon, desk, action, state):
    mastodon.inject("POST", CREATE, drop_after)
    item = room.approved()
    room.publish()
    mastodon.add(mastodon.texts[0])
    room.publish()
    assert re.search(r"Needs a person.*several.*<b>unknown</b>.*can post a duplicate", desk.get("/schedule").text, re.S)
    act(desk, item, action, "toots", id=mastodon.statuses[0]["id"])
    assert room.states == [state]


def test_a_busy_day_is_paged_without_losing_a_post(room, desk, monkeypatch):
    monkeypatch.setattr(schedule, "PAGE", 2)
    items = {room.approved(title) for title in ("Budget passes", "Mayor resigns", "Storm warning")}
    room.publish()
    path, seen = "/schedule", set()
    while path:
        page = desk.get(unescape(path)).text
        seen |= set(re.findall(r'href="/story/(\w+)"', page))
        path = (more := re.search(r'href="([^"]*)">(Earlier|Later) posts', page)) and more[1]
    assert seen == items


def test_a_story_is_found_by_words_link_or_hash(room, desk, monkeypatch):
    item, _ = room.story("Été: 100% of ferries run"), room.story("Budget passes")

    def titles(**query):
        return re.findall(r'dir="auto">(.*?)</a>', desk.get("/stories", params=query).text)

    assert titles(q="éTÉ ferr") == titles(q="%") == ["Été: 100% of ferries run"]
    assert titles(status="rejected") == titles(q="\0nothing'") == []
    monkeypatch.setattr(story_queries, "RECENT", 1)
    assert titles(q="ferries été") == ["Été: 100% of ferries run"]
    for asked in (item[:8], room.item(item).link + "?utm_source=x"):
        assert desk.get("/stories", params={"q": asked}).url.path == f"/story/{item}"


def test_a_bad_address_is_a_plain_404(desk):
    for path in ("/story/zz", "/story/%00", "/image/1", "/outbox/%2e%2e/", "/schedule?day=soon", "/static/x", "/x"):
        assert (path, desk.get(path).status_code) == (path, 404)


@given(st.text("ab 🚀\n"), st.text("ab 🚀\n"))
def test_a_diff_holds_both_texts(old, new):
    pieces = changes(old, new)
    assert ["".join(text for how, text in pieces if how != other) for other in ("ins", "del")] == [old, new]


def test_marks_count_code_points_and_may_overlap():
    findings = [Finding("", 2, 4), Finding("", 3, 6), Finding("", 0, 0)]
    assert marked("🚀 20 b!", findings) == [("plain", "🚀 "), ("mark", "20 b"), ("plain", "!")]


def test_reopening_from_an_old_page_brings_no_second_card(room, slack, desk):
    item = room.story()
    room.decide(item, "rejected")
    for status in (200, 409):
        assert desk.post(f"/story/{item}/reopen").status_code == status
        room.settle()
    assert len(slack.cards) == 2


def test_an_old_page_cannot_undo_a_correction_but_can_stop_the_post(room, desk):
    item = room.approved()
    link, seen = room.item(item).link, re.search(r'name="seen" value="(\d+)"', desk.get("/schedule").text)[1]
    act(desk, item, "correct", text=f"Port stays shut {link}", seen=seen)
    late = act(desk, item, "correct", text=f"Port reopens today {link}", seen=seen)
    assert (late.status_code, "Port reopens today" in late.text) == (409, True)
    assert room.posts[0].final_text == f"Port stays shut {link}"
    act(desk, item, "retract", seen=seen)
    assert room.states == ["dropped"]


def correction_form(page):
    revision, text = re.search(r'"revision" value="(\d+)">.*?<textarea.*?>\n(.*?)</', page, re.DOTALL).groups()
    return {"revision": revision, "text": unescape(text)}


def test_a_second_correction_starts_from_the_one_that_waits(room, desk):
    item = room.approved()
    room.publish()
    old = correction_form(desk.get("/schedule").text)
    page = act(desk, item, "correct", **old | {"text": old["text"].replace("Port", "Dock")}).text
    assert "not yet on box" in page
    late = act(desk, item, "correct", **old | {"text": old["text"].replace("storm", "gale")})
    assert (late.status_code, "Port reopens after gale" in late.text) == (409, True)
    form = correction_form(late.text)
    assert form == correction_form(page)
    act(desk, item, "correct", **form | {"text": form["text"].replace("storm", "gale")})
    room.publish()
    assert room.posts[0].final_text.startswith("Dock reopens after gale")


def test_approve_never_takes_a_time_from_a_closed_panel(room, desk):
    reply = decide(desk, room.story(), "approve", {"at": "2090-03-01T08:00"})
    assert (reply.status_code, 'class="timed" open' in reply.text, room.posts) == (409, True, [])


def test_resume_all_leaves_another_editors_pause_and_names_them(room, desk):
    room.configure(channels={"box": {"kind": "outbox"}, "tray": {"kind": "outbox"}})
    set_paused(room.db, room.config, "box", True, by="night")
    assert "Resume all" in desk.post("/schedule/pause", {"action": "pause"}).text
    page = desk.post("/schedule/pause", {"action": "resume"}).text
    assert "except box (paused by night)" in page and re.findall('"pill .*?>(.*?)<', page) == ["paused by night", "on"]


def test_every_page_tells_of_a_held_database_and_of_the_worst_problem(room, desk):
    item = room.story()
    raise_alert(room.db, AlertCode.DRAFTING_PAUSED, "The model has no credit.")
    copies.hold(room.db, "earlier_state", "it has gone back in time")
    for page in (desk.get("/").text, desk.get("/schedule").text, decide(desk, item, "approve").text):
        assert "held as a possible copy" in page and "The model has no credit." in page
        assert "newsposts release" not in page
    assert room.posts == []


def test_a_full_queue_names_what_waits_and_one_can_be_drafted_now(room, desk):
    room.configure(review={"max_open": 1})
    room.story()
    behind = room.story("Library lends tools", age=timedelta(hours=3))
    assert re.search(r"1 more</a> to be drafted.*Library lends tools", desk.get("/").text, re.DOTALL)
    assert ">Draft it now<" in desk.get(f"/story/{behind}").text
    desk.post(f"/story/{behind}/reopen")
    room.poll()
    assert room.item(behind).status == "pending_approval"


def change_source(room, title):
    room.site.feeds["news"][0].title = title
    room.poll()


def test_an_approval_covers_the_change_of_source_that_was_on_screen_and_no_other(room, desk):
    item = room.story("Port reopens")
    change_source(room, "Port will not reopen")
    seen = re.search(r'"source_seen" value="(\d+)"', desk.get("/").text)[1]
    change_source(room, "Port closes for good")
    queue = decide(desk, item, "approve", {"source_seen": seen}).text
    assert "but it is held" in queue and "See the change" in queue
    late = desk.post(f"/story/{item}/changed", {"action": "send", "seen": seen})
    room.publish()
    assert (late.status_code, "to “Port closes for good”" in late.text, room.states) == (409, True, ["scheduled"])
    desk.post(f"/story/{item}/changed", {"action": "send", "seen": re.search(r'"seen" value="(\d+)"', late.text)[1]})
    room.publish()
    assert room.states == ["published"]


def test_the_slower_editor_is_told_who_decided(room, desk):
    item = room.story()
    shown = room.item(item).revision_id
    decide(desk, item, "approve", {"text:box": f"Open again {room.item(item).link}"})
    room.publish()
    assert "was replaced, and it was approved by desk" in decide(desk, item, "reject", revision=shown).text
