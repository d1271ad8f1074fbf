"""An article at the desk, from the model's answer to the commit."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from newsposts_dagster.store.revisions import load_revision
from newsposts_dagster_tests.channels.written import UNREACHED_SITE, drafted
from newsposts_dagster_tests.doors.desk.test_browser import DESKTOP, HOSTILE, PHONE, await_arrival
from newsposts_dagster_tests.drafting.articles import SUMMARY, TITLE, answer
from newsposts_dagster_tests.fakes.bluesky import FakeBluesky
from newsposts_dagster_tests.fakes.git_host import FakeGitHost
from newsposts_dagster_tests.fakes.photos import FakePhotos
from newsposts_dagster_tests.review.slack_scenes import pass_the_deadline

BODY = f"No *ship* was damaged, and 900 cars crossed.\n\n## What next\n\n- Ferries sail\n- Winds ease\n\n> {HOSTILE}"


@pytest.fixture
def host(room, site, model):
    with FakeGitHost() as host, FakePhotos("unsplash") as photos, FakeBluesky() as bluesky:
        sky = bluesky.settings | {"link_to": "web", "link_in": "text"}
        channels = {"sky": sky, "web": host.settings | {"url": f"{site.url}/news"}}
        room.configure(channels=channels, articles={"photos": photos.settings}, duplicates={"sentence_model": "off"})
        model.script += [answer(body=BODY)] * 2
        with ThreadPoolExecutor(1) as pool:
            pool.submit(room.story, TITLE, SUMMARY).result()
        host.photo = photos.image_url
        yield host


def test_an_article_is_read_edited_and_verified(room, site, host, desk, page, screenshot, assert_sound):
    for name, size in (("phone", PHONE), ("desktop", DESKTOP)):
        page.set_viewport_size(size)
        page.goto(desk.link())
        await_arrival(page)
        assert_sound()
        screenshot(f"article-{name}", full_page=True)
    expect(page.locator(".written h3")).to_have_text("Dover port reopens as ferries are sailing again")
    expect(page.locator(".written mark", has_text="900")).to_be_visible()
    expect(page.locator(".written blockquote")).to_contain_text("<img src=x")
    expect(page.locator(".lead")).to_contain_text("Ada Lens on Unsplash (Unsplash License)")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")

    page.keyboard.press("e")
    article, post = page.get_by_label("Text for web"), page.get_by_label("Text for sky")
    article.fill("# Dover is open\n\nFerries sail.\n\nSlug: open")
    page.get_by_label("Headline", exact=True).check()
    page.get_by_label("Image", exact=True).check()
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text(link := f"{site.url}/news/open/")
    await_arrival(page)
    page.get_by_text("Edit sky").click()
    post.fill(f"Dover is open {link}")
    expect(page.get_by_role("group", name="sky").locator(".bad")).to_have_count(0)
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(room.publish).result()
    file = host.page("content/open.md")
    assert (file["label"], file["provenance"]["verified"]) == ("reviewed", ["headline", "image"])
    assert (file["image"], [path for path in host.paths if "images" in path]) == (host.photo, [])
    assert load_revision(room.db, room.posts[0].revision_id).drafts["sky"].card.title == "Dover is open"
    page.goto(desk.link(f"/story/{room.item(TITLE).item_hash}"))
    expect(page.get_by_text("Verified: headline, image")).to_be_visible()
    assert_sound()
    screenshot("article-story", full_page=True)


def test_the_desk_says_that_it_will_publish_itself_and_reopening_stops_that(room, slack, desk):
    room.configure(channels={"site": UNREACHED_SITE | {"on_timeout": "publish_labelled"}})
    item = drafted(room)
    assert "it publishes itself on site" in desk.get("/").text
    pass_the_deadline(room)
    assert "unless Slack holds an objection" in desk.get(f"/story/{item}").text
    assert "publishes itself" not in desk.post(f"/story/{item}/reopen").text
    room.settle()
    assert (room.posts, room.item(item).status) == ([], "pending_approval")
