"""The composer and the parts editor in Chromium."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from newsposts_dagster.actions.images import LARGEST_UPLOAD
from newsposts_dagster_tests.actions.test_composing import PHOTO, PLAIN, PORT, story_with_image
from newsposts_dagster_tests.doors.desk.test_browser import DESKTOP, HOSTILE, PHONE, await_arrival
from newsposts_dagster_tests.fakes.bluesky import FakeBluesky
from newsposts_dagster_tests.fakes.mastodon import CREATE
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.fakes.site import picture

HAND_OVER = """(target, [how, bytes]) => {
    const files = new DataTransfer();
    files.items.add(new File([new Uint8Array(bytes)], how + ".png"));
    const options = {bubbles: true, cancelable: true, clipboardData: files, dataTransfer: files};
    target.dispatchEvent(how == "paste" ? new ClipboardEvent(how, options) : new DragEvent(how, options));
}"""


def in_a_thread(work):
    """Playwright holds this thread's event loop."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()


def choose(page, button, *files):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(files)


@pytest.mark.parametrize(("size", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")], ids=["desktop", "phone"])
def test_a_thread_with_images_goes_from_the_composer_to_the_platform(
    room, mastodon, desk, page, screenshot, assert_sound, tmp_path, size, scheme
):
    (notes := tmp_path / "<b>notes.pdf").write_bytes(b"%PDF-1.7")
    with (film := tmp_path / "film.jpg").open("wb") as file:
        file.truncate(LARGEST_UPLOAD + 1)
    with FakeBluesky() as bluesky:
        room.configure(
            channels={"toots": mastodon.settings | {"mentions": PORT}, "sky": bluesky.settings, "plain": PLAIN}
        )
        room.configure(trusted_hosts=["127.0.0.1"])
        link = story_with_image(room).link
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        page.goto(desk.link("/compose"))
        screenshot(f"composer-blank-{scheme}")
        text, toots, sky = (
            page.get_by_role("textbox", name="Text", exact=True),
            *(page.get_by_role("group", name=n) for n in ("toots", "sky")),
        )
        text.fill("Ships are moving, says the Port Authority.")
        page.get_by_label("Link").fill(link)
        page.keyboard.press("Enter")
        expect(sky.locator(".link-card")).to_contain_text("Port reopens after storm")
        expect(toots.locator(".mention")).to_have_text("@port@social.example")
        screenshot(f"composer-link-{scheme}", full_page=True)

        choose(page, "Add images", notes, film, PHOTO)
        page.get_by_label("Alt text of image 1").fill("A crane")
        expect(page.locator(".parts .said")).to_contain_text("<b>notes.pdf cannot be used: it is not a whole JPEG")
        expect(page.locator(".parts .said")).to_contain_text("film.jpg cannot be used: it is larger than 50 MB")
        text.evaluate(HAND_OVER, ["drop" if size is DESKTOP else "paste", list(picture((60, 40)))])
        expect(page.get_by_label("Alt text of image 2")).to_be_visible()  # the preview may still be of the first
        expect(toots.get_by_text("No alt text", exact=True)).to_be_visible()
        for number, reply in enumerate((HOSTILE, "Ferries sail at noon."), 1):
            page.get_by_role("button", name="Add a reply").press("Enter")
            expect(page.get_by_role("textbox", name=f"Reply {number}")).to_be_focused()
            page.keyboard.insert_text(reply)
        page.get_by_role("button", name="Move up reply 2").click()
        page.get_by_label("Content warning").fill("Storm")
        page.get_by_role("button", name="Write its own text for sky").click()
        page.get_by_label("Text for sky").fill("x" * 301)
        expect(sky.locator(".length.over")).to_be_visible()
        expect(page.get_by_role("group", name="plain")).to_contain_text("the images are left out")
        assert_sound()
        screenshot(f"composer-{scheme}", full_page=True)

        send = page.get_by_role("button", name="Send for approval")
        send.click()
        expect(page.get_by_role("alert")).to_contain_text('does not suit "sky"')
        page.wait_for_load_state()
        page.context.set_offline(True)
        page.get_by_label("Text for sky").fill("Ships are moving.")
        send.click()
        expect(page.locator(".unsent")).to_contain_text("What you typed is kept")
        page.context.set_offline(False)
        page.reload()
        expect(page.get_by_label("Text for sky")).to_have_value("Ships are moving.")
        expect(page.get_by_label("Alt text of image 1")).to_have_value("A crane")
        send.dblclick()
        expect(page.get_by_role("status")).to_contain_text("is waiting for approval")
        await_arrival(page)
        shown = [desk.get(image.get_attribute("src")).content for image in toots.locator(".images img").all()]
        screenshot(f"composed-{scheme}", full_page=True)
        page.get_by_role("button", name="Approve", exact=True).click()
        expect(page.locator("h1")).to_have_text("Nothing is waiting")
        in_a_thread(room.publish)
        assert bluesky.texts == [f"Ships are moving. {link}", "Ferries sail at noon.", HOSTILE]
    assert mastodon.texts == [
        f"Ships are moving, says the @port@social.example. {link}",
        "Ferries sail at noon.",
        HOSTILE,
    ]
    first = mastodon.details(next(iter(mastodon.live)))
    assert first.images == tuple(
        zip((hashlib.sha256(each).hexdigest() for each in shown), ("A crane", ""), strict=True)
    )
    assert (first.warning, len(room.statuses)) == ("Storm", 1)
    page.goto(f"{desk.url}/compose")
    expect(text).to_be_focused()
    expect(text).to_be_empty()


def test_a_story_gains_parts_on_its_sheet_and_its_stuck_thread_is_settled(
    room, mastodon, desk, page, screenshot, assert_sound
):
    with FakeBluesky() as bluesky:
        room.configure(channels={"toots": mastodon.settings | {"mentions": PORT}, "sky": bluesky.settings})
        story_with_image(room)
        in_a_thread(room.poll)
        page.set_viewport_size(DESKTOP)
        page.goto(desk.link())
        page.get_by_text("Edit sky").click()
        choose(page, "Replace the link card’s image", PHOTO)
        expect(page.locator(".link-card img")).to_have_js_property("naturalWidth", 240)
        page.get_by_text("Edit toots").click()
        page.get_by_role("button", name="Use the story’s image for toots").click()
        page.get_by_role("button", name="Add a reply for toots").click()
        page.get_by_label("Reply 1 for toots").fill("Some 75 ships wait, says")
        page.get_by_role("button", name="@port@social.example").click()
        expect(page.locator("mark")).to_have_text("75")
        expect(page.locator(".mention")).to_be_visible()
        page.locator("summary", has_text="Schedule").click()
        page.get_by_label("Time for sky").fill("2090-03-01T08:00")
        assert_sound()
        screenshot("sheet-parts", full_page=True)
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("status")).to_contain_text("On sky it goes out")
        mastodon.inject_nth("POST", CREATE, 2, answer(422, {"error": "Validation failed"}))
        in_a_thread(room.publish)

        page.get_by_role("link", name="Follow the story").click()
        thread = page.locator("article", has_text="1 of 2 parts live")
        thread.locator("summary", has_text="Correct").click()
        thread.get_by_role("textbox", name="Reply 1").fill("Ships are moving.")
        expect(thread.locator(".reply .count")).to_have_text("17 / 500")
        screenshot("story-thread", full_page=True)
        page.set_viewport_size(PHONE)
        assert_sound()
        screenshot("story-thread-phone", full_page=True)
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("status")).to_be_visible()
        thread.locator("summary", has_text="Send again").click()
        page.get_by_role("button", name="Send it again").click()
        expect(page.get_by_role("status")).to_contain_text("Reply 1 of")
        expect(page.get_by_text("Send again")).to_have_count(0)
        in_a_thread(room.publish)
    assert mastodon.texts[1:] == ["Ships are moving."]
    assert [alt for _, alt in mastodon.details(next(iter(mastodon.live))).images] == ["Cranes at dawn"]
