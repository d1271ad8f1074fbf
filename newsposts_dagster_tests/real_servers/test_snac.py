"""snac, an independent server with Mastodon's API. It ignores idempotency keys and `max_id`, and cannot delete."""

import json
import re
import shutil
import subprocess

import pytest

from newsposts_dagster.actions.correct import correct, retract
from newsposts_dagster.actions.revise import edit
from newsposts_dagster.content.images import load_image
from newsposts_dagster.content.post_parts import Edit
from newsposts_dagster.publishing.audit import audit
from newsposts_dagster.publishing.doctor import examine_channel
from newsposts_dagster_tests.channels.wired import stored_images
from newsposts_dagster_tests.fakes.mastodon import CREATE, UPLOAD
from newsposts_dagster_tests.fakes.server import drop_after, drop_before
from newsposts_dagster_tests.newsroom import EDITOR
from newsposts_dagster_tests.real_servers.harness import Proxy, free_port, see_through, serving

pytestmark = [
    pytest.mark.real_servers,
    pytest.mark.skipif(not shutil.which("snac"), reason="needs: apt-get install -t bookworm-backports snac2"),
]

AWKWARD = "R&D *chief’s* (new) plan :-D 🚀 語 #news\n\n100% sure"  # snac renders Markdown and smileys


def lasting(status_id):
    """An id begins with the time of the post's last edit, which snac ignores when it is asked for one."""
    return status_id and status_id[10:]


class Snac(Proxy):
    def __init__(self, port, password):
        super().__init__(port)
        self.token = self.direct.post(
            "/oauth/x-snac-get-token", data={"login": "desk", "passwd": password}
        ).text.strip()
        self.direct.headers["Authorization"] = f"Bearer {self.token}"
        self.account = self.direct.get("/api/v1/accounts/verify_credentials").json()["id"]
        self.settings = {"kind": "mastodon", "url": self.url, "token": self.token, "min_gap": "0s", "settle": "0s"}

    @property
    def live(self):
        statuses = self.direct.get(f"/api/v1/accounts/{self.account}/statuses").json()
        return {lasting(status["id"]): status["text"] for status in statuses}


@pytest.fixture
def snac(room, tmp_path):
    port, folder = free_port(), tmp_path / "snac"

    def run(*arguments, typed=""):
        return subprocess.run(["snac", *arguments], input=typed, capture_output=True, text=True, check=True).stdout

    run("init", folder, typed=f"127.0.0.1\n{port}\n127.0.0.1:{port}\n\n\n")
    settings = folder / "server.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"protocol": "http"}))
    password = re.search(r"password is (\S+)", run("adduser", folder, "desk"))[1]
    with serving(["snac", "httpd", folder], port, tmp_path / "snac.log"), Snac(port, password) as server:
        room.configure(channels={"out": server.settings})
        yield server


def approve_awkward(room):
    room.site.pages["/a_b_c"] = "<html>Ships are moving again.</html>"
    item = room.story(link=f"{room.site.url}/a_b_c?id=1&copy=2")
    edit(room.db, room.config, EDITOR, item, {"out": f"{AWKWARD} {room.item(item).link}"})
    room.decide(item)
    return item


def assert_live_once(room, snac):
    [post] = room.posts
    assert (post.state, snac.live) == ("published", {lasting(post.platform_post_id): post.final_text}), post.error


def test_doctor_names_the_account_and_tells_a_bad_token(room, snac):
    works, keys = examine_channel(room.store, "out", room.config.channels["out"])
    assert (works.level, snac.account in works.detail, "idempotency keys" in keys.detail) == ("ok", True, True)
    room.configure(channels={"out": snac.settings | {"token": "0" * 32}})
    [refused] = examine_channel(room.store, "out", room.config.channels["out"])
    assert (refused.level, "the token was refused" in refused.detail, snac.live) == ("broken", True, {})


def test_a_post_is_audited_and_corrected_and_its_retraction_is_left_to_a_person(room, snac):
    item = approve_awkward(room)
    room.publish()
    assert_live_once(room, snac)
    correct(room.db, room.config, EDITOR, item, "out", room.posts[0].final_text.replace("100%", "Half"))
    room.publish()
    assert_live_once(room, snac)
    assert "Half sure" in room.posts[0].final_text
    reading = audit(room.store, room.config)["out"]
    assert (reading.read, reading.findings, reading.problem) == (1, [], None)
    retract(room.db, room.config, EDITOR, item)
    room.publish()
    assert (len(snac.live), "cannot delete" in room.alerts[-1]) == (1, True)


def test_a_post_whose_reply_was_lost_is_found_as_one_match(room, snac):
    approve_awkward(room)
    snac.inject("POST", CREATE, drop_after)
    room.publish()
    assert room.states == ["uncertain"]
    room.tamper("UPDATE publish_log SET first_sent_at = first_sent_at - interval '1 minute'")  # so it pages on
    room.publish()
    assert_live_once(room, snac)
    assert any("max_id" in request.query for request in snac.requests)
    assert len(room.sql("SELECT id FROM publish_attempts WHERE event = 'found'")) == 1


def test_a_post_that_is_not_found_is_not_sent_again(room, snac):
    approve_awkward(room)
    snac.inject("POST", CREATE, drop_before)
    room.publish()
    room.let_requests_land()
    room.publish()
    assert (room.states, snac.live) == (["needs_person"], {})


def thread_on(snac):
    """The account's posts, oldest first. Their addresses hold their times."""
    statuses = snac.direct.get(f"/api/v1/accounts/{snac.account}/statuses").json()
    return sorted(statuses, key=lambda status: status["uri"])


def assert_is_the_thread(room, snac, texts, images, warning):
    statuses = thread_on(snac)
    ids, parts = [lasting(status["id"]) for status in statuses], room.sql("SELECT * FROM post_parts ORDER BY part")
    assert [(part.state, lasting(part.platform_post_id)) for part in parts] == [("published", id) for id in ids]
    assert [(status["text"], status["spoiler_text"]) for status in statuses] == [(text, warning) for text in texts]
    assert [lasting(status["in_reply_to_id"]) for status in statuses] == [None, *ids[:-1]]
    shown = [(snac.direct.get(each["url"]).content, each["description"]) for each in statuses[0]["media_attachments"]]
    assert shown == [(load_image(room.db, image.digest).content, image.alt) for image in images]


def test_a_thread_keeps_its_images_and_warning_through_a_correction(room, snac):
    texts, images = (
        ["Port reopens", "Second", "Third"],
        stored_images(room.db, 'A quay & a "crane"', "", "Ships", "Map"),
    )
    room.decide(item := room.compose(texts[0], replies=texts[1:], images=images, warning="Storm & flood"))
    room.publish()
    assert_is_the_thread(room, snac, texts, images, "Storm & flood")
    texts = ["Port reopens today", "Second", "Last"]
    correct(room.db, room.config, EDITOR, item, "out", Edit(texts[0], texts[1:]))
    room.publish()
    assert_is_the_thread(room, snac, texts, images, "Storm & flood")
    reading = audit(room.store, room.config)["out"]
    assert (reading.read, reading.findings, reading.problem) == (3, [], None)
    correct(room.db, room.config, EDITOR, item, "out", Edit(warning="Flood"))
    room.publish()
    assert "cannot change a post's content warning" in room.alerts[-1]


@pytest.mark.parametrize(("route", "number"), [(UPLOAD, 1), (UPLOAD, 2), (CREATE, 1), (CREATE, 2), (CREATE, 3)])
def test_a_thread_arrives_once_whichever_reply_is_lost(room, snac, route, number):
    texts, images = ["Port reopens", "Second", "Third"], stored_images(room.db, "A quay", "Ships")
    snac.inject_nth("POST", route, number, drop_after)
    room.decide(room.compose(texts[0], replies=texts[1:], images=images, warning="Storm"))
    see_through(room)
    assert_is_the_thread(room, snac, texts, images, "Storm")
