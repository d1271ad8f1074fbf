"""Clips at the desk."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
from playwright.sync_api import expect

from newsposts_dagster.actions.revise import reopen
from newsposts_dagster.core.clock import now
from newsposts_dagster.ingest.manual.clips import Offer
from newsposts_dagster.store.retention import prune
from newsposts_dagster_tests.channels.clipped import drafted_clips, offer
from newsposts_dagster_tests.fakes.instagram import FakeInstagram
from newsposts_dagster_tests.fakes.site import picture
from newsposts_dagster_tests.fakes.youtube import FakeYouTube
from newsposts_dagster_tests.newsroom import EDITOR

WALL = {"kind": "newsposts_dagster_tests.clips.conftest:Wall"}


def test_a_clip_is_watched_approved_and_found_in_the_schedule(room, desk, page, screenshot, assert_sound):
    room.configure(channels={"wall": WALL})
    (still := room.path / "<b>quay.jpg").write_bytes(picture(kind="JPEG"))
    offers = [Offer(Path(__file__).with_name("three_seconds.webm"), "Harbour"), Offer(still, "Quay")]
    with ThreadPoolExecutor(1) as pool:  # Playwright holds this thread's event loop
        video, image = pool.submit(drafted_clips, room, offers).result()

    page.goto(desk.link(f"/queue/{video}"))
    expect(page.locator("video")).to_have_js_property("duration", 3)
    page.evaluate(
        "async () => { const v = document.querySelector('video'); v.muted = true; v.currentTime = 2.8; await v.play() }"
    )
    expect(page.locator("video")).to_have_js_property("ended", True)
    expect(page.locator("#waiting")).to_contain_text("<b>quay.jpg")
    screenshot("clip")
    assert_sound()
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.get_by_role("img", name="Quay")).to_have_js_property("naturalWidth", 120)
    assert (room.item(video).status, room.item(image).status) == ("approved", "pending_approval")

    page.goto(f"{desk.url}/schedule")
    expect(page.locator(".post")).to_contain_text("Clip: three_seconds.webm")
    page.get_by_role("link", name="Harbour").click()
    expect(page.locator("video")).to_have_js_property("duration", 3)
    assert_sound()


def test_instagram_fetches_from_the_desk_and_a_stranger_does_not(room, desk):
    with FakeInstagram() as instagram:
        room.configure(public_url=f"{desk.url}/desk", channels={"out": instagram.settings, "box": {"kind": "outbox"}})
        [item] = drafted_clips(room, [clip := offer(room, "Ships are moving again")])
        assert httpx.get(f"{desk.url}/story/{item}/file").status_code == 401
        room.decide(item)
        room.publish()
        assert [post["digest"] for post in instagram.posts.values()] == [clip.file.stem]
    assert "Reopen" not in desk.get(f"/story/{item}").text  # the outbox takes no clips


def test_a_pruned_file_is_missed_by_name_until_it_is_submitted_again(room, desk):
    room.configure(channels={"wall": WALL})
    [item] = drafted_clips(room, [clip := offer(room, "Ships are moving again")])
    room.decide(item)
    room.publish()
    room.tamper("UPDATE publish_log SET changed_at = now() - interval '1 year'")
    room.tamper("UPDATE revisions SET created_at = now() - interval '1 year'")
    prune(room.db, room.config, now())
    assert "is no longer stored" in desk.get(f"/story/{item}").text
    assert desk.get(f"/story/{item}/file").status_code == 404
    with FakeYouTube() as youtube:
        room.configure(channels={"wall": WALL, "tube": youtube.settings})
        reopen(room.db, room.config, EDITOR, item)
        room.poll()
        room.decide(item)
        room.publish()
        assert "submit --video" in room.posts[1].error
        drafted_clips(room, [clip])
        room.resolve(item, "tube", "resend")
        room.publish()
        assert [youtube.digest_of(id) for id in youtube.live] == [clip.file.stem]
