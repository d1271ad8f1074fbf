"""The desk in Chromium."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from newsposts_dagster.actions.revise import edit
from newsposts_dagster.core.clock import now
from newsposts_dagster.doors.desk.templating import STATIC
from newsposts_dagster_tests.fakes.bluesky import FakeBluesky
from newsposts_dagster_tests.fakes.mastodon import CREATE
from newsposts_dagster_tests.fakes.server import drop_after
from newsposts_dagster_tests.fakes.site import picture
from newsposts_dagster_tests.newsroom import EDITOR

DESKTOP, PHONE = {"width": 1360, "height": 860}, {"width": 360, "height": 740}
HOSTILE = f"</textarea><img src=x onerror=alert(1)> \"'{{{{7*7}}}} مرحبا {'W' * 70}"
TWO_BOXES = {"long": {"kind": "outbox"}, "short": {"kind": "outbox", "like": "x"}}


@pytest.fixture(autouse=True)
def polls_in_a_thread(room):
    """Playwright holds this thread's event loop."""
    poll = room.poll
    with ThreadPoolExecutor(1) as pool:
        room.poll = lambda: pool.submit(poll).result()
        yield


def await_arrival(page):
    """A story takes no decision in its first moment on screen."""
    expect(page.locator(".shield:visible")).to_have_count(0)


def hold_arrival(page):
    """Makes each page's first moment last, however slow this machine is."""

    def lengthen(route):
        css = (STATIC / "desk.css").read_text()
        route.fulfill(body=css.replace("arriving .6s", "arriving 99s"), content_type="text/css")

    page.route("**/desk.css*", lengthen)


def end_arrival(page):
    page.evaluate("document.getAnimations().forEach(one => one.finish())")


@pytest.mark.parametrize(("size", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")], ids=["desktop", "phone"])
def test_every_page_is_sound_with_hostile_text(
    room, site, mastodon, desk, page, screenshot, assert_sound, size, scheme
):
    room.configure(channels={"toots": mastodon.settings | {"min_gap": "0s"}, "box": {"kind": "outbox"}})
    mastodon.inject("POST", CREATE, drop_after)
    posted = room.story("Harbour bridge closed after ship strike", "A grain ship struck the north pier.")
    edit(room.db, room.config, EDITOR, posted, {"box": f"Bridge shut: {HOSTILE} {room.item(posted).link}"})
    room.decide(posted)
    room.publish()
    mastodon.add(mastodon.texts[0])
    room.publish()
    room.decide(room.story("Library lends tools", "Drills are free."), send_at=now() + timedelta(days=1))
    with FakeBluesky() as bluesky:
        room.configure(channels=room.written["channels"] | {"sky": bluesky.settings})
        story = site.publish("Ship hits harbour bridge, forcing closure", "A grain ship struck the north pier.")
        site.article(story, "The council sent 12 buses to the quay. " * 9, HOSTILE, image=picture(), image_alt=HOSTILE)
        room.poll()
    waiting = room.item(story.title).item_hash
    edit(room.db, room.config, EDITOR, waiting, {"box": f"🚀 The council sent 20 buses. {HOSTILE} {story.link}"})
    room.tamper("UPDATE items SET title = title || ' ' || %s", HOSTILE)

    page.set_viewport_size(size)
    page.emulate_media(color_scheme=scheme)
    page.goto(desk.url)
    assert_sound()
    screenshot(f"signin-{scheme}")
    page.goto(desk.link())
    expect(page.locator("mark").first).to_have_text("20")
    expect(page.get_by_text("Possible duplicate")).to_be_visible()
    assert page.locator(".link-card img").evaluate("image => image.naturalWidth") == 120
    page.locator(".draft").first.scroll_into_view_if_needed()
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_in_viewport()
    paths = {"queue": "/", "review": f"/story/{waiting}", "story": f"/story/{posted}"}
    for name, path in (paths | {"schedule": "/schedule", "stories": "/stories"}).items():
        page.goto(desk.url + path)
        assert HOSTILE in page.inner_text("main")
        screenshot(f"{name}-{scheme}", full_page=True)
        page.evaluate("document.querySelectorAll('details').forEach(one => { one.name = ''; one.open = true })")
        page.evaluate("document.querySelectorAll('.decide details:not(:last-child)').forEach(one => one.open = false)")
        assert_sound()


def test_an_editor_clears_the_queue_from_the_keyboard(room, desk, page, screenshot, assert_sound):
    room.configure(channels=TWO_BOXES)
    page.goto(desk.link())
    assert_sound()
    for minutes, title in enumerate(("Port reopens", "Budget passes", "Mayor resigns")):
        room.site.publish(title, age=timedelta(minutes=10 * minutes))
    with room.db.transaction():  # or the page may reload when only one of them is drafted
        room.poll()
    expect(page.locator("h1")).to_have_text("Port reopens")  # without a reload
    await_arrival(page)
    page.keyboard.press("Control+Enter")
    expect(page.locator("h1")).to_have_text("Budget passes")

    expect(page.locator(".decide")).to_be_visible()
    page.keyboard.press("r")
    page.keyboard.type("a dull story")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Mayor resigns")

    page.get_by_label("Post to long").uncheck()
    page.get_by_text("Edit short").click()
    link = room.item("Mayor resigns").link
    page.get_by_label("Text for short").fill(f"{'語' * 129} {link}")
    expect(page.locator(".length.over")).to_contain_text("/ 280")
    page.get_by_label("Text for short").fill(f"Mayor goes after 9 years\n{link}")
    expect(page.locator(".remarks")).to_contain_text("9")
    screenshot("editing")
    page.keyboard.press("Control+Enter")
    expect(page.locator("h1")).to_have_text("Nothing is waiting")

    assert room.item("Budget passes").reason == "rejected by desk: a dull story"
    assert [(post.channel, post.decision) for post in room.posts] == [
        *(("long", "approved"), ("short", "approved"), ("short", "edited"))
    ]
    assert room.posts[-1].final_text == f"Mayor goes after 9 years\n{link}"


def test_no_slip_of_timing_or_focus_turns_typing_into_an_approval(room, desk, page, screenshot):
    room.story("Port reopens")
    hold_arrival(page)
    page.goto(desk.link())
    sent = "document.addEventListener('submit', e => { e.preventDefault(); sent.push(e.submitter.value) })"
    page.evaluate(f"window.sent = []; {sent}")
    approve = page.get_by_role("button", name="Approve", exact=True)
    page.keyboard.press("Control+Enter")  # the second half of a double press
    page.keyboard.type("rnot local")
    expect(page.get_by_label("Reason")).to_have_value("not local")

    end_arrival(page)
    page.keyboard.press("Escape")
    for words in ("a\n", "not local \n", "bad, rather dull\n"):  # as if the R was lost
        approve.focus()
        page.keyboard.type(words)
        page.keyboard.press("Control+Enter")
        expect(page.locator(".astray")).to_be_visible()
    screenshot("astray")
    page.keyboard.press("Escape")
    page.keyboard.press("s")
    page.get_by_label("Date and time").fill("2090-03-01T08:00")
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    approve.hover()
    page.mouse.down(), page.mouse.move(5, 300), page.mouse.up()  # a click that was thought better of
    page.keyboard.type(" \n")
    assert page.evaluate("sent") == []
    page.keyboard.press("Escape")
    page.keyboard.press("r")
    page.keyboard.press("Control+Enter")
    assert page.evaluate("sent") == ["reject"]

    page.evaluate("dispatchEvent(new Event('beforeunload'))")  # the R falls on a page that is about to be replaced
    page.keyboard.press("r")
    page.reload()
    page.keyboard.type("expired")
    expect(page.locator(".astray")).to_be_visible()
    expect(page.get_by_label("Text for box")).to_be_hidden()


def test_a_time_counts_only_while_it_is_on_screen(room, desk, page, screenshot):
    for minutes, title in enumerate(("Port reopens", "Budget passes", "Mayor resigns")):
        room.site.publish(title, age=timedelta(minutes=10 * minutes))
    room.configure(channels={"box": {"kind": "outbox", "min_gap": "0s"}})
    room.poll()
    page.goto(desk.link())
    time, approve = page.get_by_label("Date and time"), page.locator(".decide > button:visible")
    for following, typing in (("Budget passes", "0301"), ("Mayor resigns", "03012090\t0800A")):
        page.keyboard.press("s")
        for key in typing:
            page.keyboard.press(key.replace("\t", "Tab"))
        assert time.evaluate("field => field.validity.badInput") == (typing == "0301")
        page.keyboard.press("Escape")
        expect(page.get_by_text("goes out at once")).to_be_visible()
        end_arrival(page)
        approve.click()
        expect(page.locator("h1")).to_have_text(following)
    page.keyboard.press("s")
    time.fill("2090-03-01T08:00")
    end_arrival(page)
    page.locator("h1").click()  # which must not put the time out of view
    expect(page.get_by_text("goes out at once")).to_be_hidden()
    screenshot("scheduling")
    approve.click()
    expect(page.locator("h1")).to_have_text("Nothing is waiting")
    assert [post.due_at.year == 2090 for post in room.posts] == [False, False, True]


def test_on_a_phone_the_text_is_in_view_and_a_double_tap_does_one_thing(room, desk, browser):
    room.configure(channels={name: {"kind": "outbox"} for name in "abcd"})
    for title in ("Port reopens", "Budget passes"):
        room.story(title, "Ships are moving again. " * 40)
    page = browser.new_page(viewport=PHONE, has_touch=True)
    hold_arrival(page)
    page.goto(desk.link())
    end_arrival(page)
    page.get_by_role("button", name="Approve", exact=True).tap()
    expect(page.get_by_role("status")).to_contain_text("Approved")
    page.wait_for_load_state()
    for control in (".decide > .primary", "[type=checkbox]", ".masthead nav a:last-child"):
        box = page.locator(control).first.bounding_box()
        page.touchscreen.tap(box["x"] + 9, box["y"] + 9)
    expect(page.locator("[type=checkbox]:checked")).to_have_count(4)
    assert len(room.posts) == 4
    assert page.locator(".draft .text").first.bounding_box()["y"] < page.locator(".source").bounding_box()["y"]
    refused = page.locator(".sheet > form").evaluate(
        "form => [1, 2].map(() => !form.dispatchEvent(new SubmitEvent('submit', {bubbles: true, cancelable: true})))"
    )
    assert refused == [False, True]


def test_on_a_phone_without_javascript_a_refused_edit_is_kept(room, desk, browser):
    room.configure(channels=TWO_BOXES)
    link = room.item(room.story()).link
    page = browser.new_page(viewport=PHONE, java_script_enabled=False)
    page.goto(desk.link())
    page.get_by_label("Post to long").uncheck()
    page.keyboard.press("Enter")  # in a field, it decides nothing
    page.get_by_text("Edit short").click()
    page.get_by_label("Text for short").fill(typed := f"\n{'word ' * 60}</textarea>\n{link}")
    page.get_by_role("button", name="Approve", exact=True).click()
    assert "too long" in page.get_by_role("alert").inner_text()
    assert page.get_by_label("Text for short").input_value() == typed
    assert not page.get_by_label("Post to long").is_checked()

    page.get_by_label("Text for short").fill(f"Open again\n{link}")
    page.locator("summary", has_text="Schedule").click()
    page.get_by_role("button", name="Post now").click()
    page.get_by_role("link", name="Schedule").click()
    page.locator("summary", has_text="Cancel").click()
    page.get_by_role("button", name="Cancel the post").click()
    assert "will not go out" in page.get_by_role("status").inner_text()
    assert [(post.channel, post.state, post.final_text) for post in room.posts] == [
        ("short", "dropped", f"Open again\n{link}")
    ]
