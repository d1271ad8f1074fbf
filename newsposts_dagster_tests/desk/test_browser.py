"""The desk in Chromium."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from newsposts_dagster.core.clock import now
from newsposts_dagster.review.revise import edit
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
    expect(page.locator(".decide")).to_have_css("pointer-events", "auto")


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
    page.keyboard.press("a")
    expect(page.locator("h1")).to_have_text("Budget passes")

    await_arrival(page)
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


def test_a_double_press_does_not_approve_the_next_story(room, desk, page):
    room.story("Port reopens"), room.story("Budget passes")
    page.goto(desk.link())
    page.locator(".decide").evaluate("bar => bar.style.animationDuration = '99s'")
    page.keyboard.press("a")
    page.get_by_role("button", name="Approve", exact=True).click(force=True)
    page.goto(f"{desk.url}/schedule")
    assert room.posts == []


def test_on_a_phone_the_text_is_in_view_and_a_double_tap_is_sent_once(room, desk, page):
    room.story("Port reopens", "Ships are moving again. " * 40)
    page.set_viewport_size(PHONE)
    page.goto(desk.link())
    assert page.locator(".draft .text").bounding_box()["y"] < page.locator(".source").bounding_box()["y"]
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
