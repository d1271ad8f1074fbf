import io
from datetime import timedelta

import httpx
import PIL.ExifTags
import PIL.Image
import pytest

from newsposts_dagster.actions.correct import retract
from newsposts_dagster.channels.platforms.instagram import Instagram
from newsposts_dagster.content import media_links
from newsposts_dagster.content.media import CHUNK
from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.ingest.manual.clips import submit_clips
from newsposts_dagster_tests.channels.clipped import JPEG, MP4, approved_clip, come_back, offer, serving_files
from newsposts_dagster_tests.fakes.graph import error, missing
from newsposts_dagster_tests.fakes.instagram import ACCOUNT, CONTAINER, DELETING, MEDIA, PUBLISH, FakeInstagram
from newsposts_dagster_tests.fakes.server import answer, answer_after, drop_after, drop_before
from newsposts_dagster_tests.newsroom import EDITOR
from newsposts_dagster_tests.publishing.test_connect import examined, sign_in, vault


@pytest.fixture
def instagram(room):
    with FakeInstagram() as fake, serving_files(room):
        room.configure(channels={"out": fake.settings})
        yield fake


def set_containers(fake, state):
    for container in fake.containers.values():
        container["state"] = state


def settle(room):
    room.let_requests_land()
    come_back(room)


@pytest.mark.parametrize("head", [MP4, JPEG], ids=["reel", "image"])
def test_instagram_gets_the_approved_bytes(room, instagram, head):
    file = approved_clip(room, head=head, size=CHUNK + 1)
    room.publish()
    [post] = instagram.posts.values()
    assert (post["digest"], room.posts[0].url) == (file.stem, f"https://www.instagram.com/reel/{post['id']}/")


def test_a_config_without_public_url_is_refused(room, instagram):
    with pytest.raises(BadUsage, match="needs `public_url`"):
        room.configure(public_url=None)


def photo(size, orientation=1):
    exif, packed = PIL.Image.Exif(), io.BytesIO()
    exif[PIL.ExifTags.Base.Orientation] = orientation
    PIL.Image.new("RGB", size).save(packed, "JPEG", exif=exif)
    return packed.getvalue()


def test_an_image_of_a_shape_that_instagram_refuses_is_refused_at_once(room, instagram):
    def submit(content):
        return submit_clips(room.db, room.config, [offer(room, "Quay", len(content), head=content)], "desk")

    for content, why in [
        (photo((300, 400)), "this is 300 by 400"),
        (photo((400, 300), orientation=6), "this is 300 by 400"),  # as a phone saves it
        (photo((400, 200)), "this is 400 by 200"),
        (photo((400, 300))[:-200], "not a usable JPEG"),
    ]:
        with pytest.raises(Refused, match=why):
            submit(content)
    assert all(submit(photo(size))[0].submission.queued for size in [(1080, 1350), (1080, 566), (1200, 628)])


def test_a_phones_photo_is_stored_upright_without_metadata_and_is_known_again(room, instagram):
    content = photo((300, 400), orientation=6)
    given = offer(room, "Quay", len(content), head=content)
    assert [submit_clips(room.db, room.config, [given], "desk")[0].submission.queued for _ in "12"] == [True, False]
    [(_, _, stored)] = room.sql("SELECT * FROM media_chunks")
    shown = PIL.Image.open(io.BytesIO(stored))
    assert (shown.size, dict(shown.getexif())) == ((400, 300), {})


def test_a_clip_is_not_taken_for_another_with_the_same_caption(room, instagram):
    approved_clip(room, size=1000)
    instagram.inject("POST", PUBLISH, drop_before)
    instagram.inject("POST", PUBLISH, drop_after)
    second = approved_clip(room, size=2000)
    room.publish()
    settle(room)
    assert room.states == ["needs_person", "published"]
    assert instagram.posts[room.posts[1].platform_post_id]["digest"] == second.stem


def test_a_container_in_progress_is_waited_for(room, instagram):
    instagram.becomes = "IN_PROGRESS"
    approved_clip(room)
    for _ in range(7):
        come_back(room)
    assert room.sql("SELECT state, attempt FROM publish_log") == [("scheduled", 0)]
    set_containers(instagram, "FINISHED")
    come_back(room)
    assert (room.states, len(instagram.containers)) == (["published"], 1)


def test_a_file_that_instagram_cannot_fetch_fails_after_a_few_containers(room, instagram):
    room.configure(public_url=room.config.public_url + "/wrong")
    approved_clip(room)
    for _ in range(7):
        come_back(room)
    assert (room.states, len(instagram.containers)) == (["failed"], 5)
    assert "Media download has failed" in room.alerts[0]


@pytest.mark.parametrize("reply", [error(4, error_subcode=2207051), error(190)], ids=["throttled", "refused"])
def test_an_error_that_published_all_the_same_is_never_published_again(room, instagram, reply):
    approved_clip(room)
    instagram.inject("POST", PUBLISH, answer_after(400, reply.body))
    for _ in range(3):
        come_back(room)
    assert (room.states, len(instagram.calls("POST", PUBLISH)), len(instagram.containers)) == (["published"], 1, 1)


def test_a_published_container_that_is_not_listed_waits_for_its_post(room, instagram):
    instagram.lag = 1000
    approved_clip(room)
    instagram.inject("POST", PUBLISH, drop_after)
    room.publish()
    settle(room)
    assert room.states == ["needs_person"]
    instagram.lag = 0
    room.publish()
    assert (room.states, len(instagram.calls("POST", PUBLISH))) == (["published"], 1)


def test_a_status_that_cannot_be_read_is_no_leave_to_repeat(room, instagram):
    approved_clip(room)
    instagram.inject("POST", PUBLISH, drop_before)
    room.publish()
    instagram.inject("GET", CONTAINER, answer(400, missing().body), None)
    for _ in range(6):
        settle(room)
    assert (room.states, len(instagram.calls("POST", PUBLISH))) == (["needs_person"], 1)


def test_a_container_that_expired_in_doubt_is_replaced(room, instagram):
    approved_clip(room)
    instagram.inject("POST", PUBLISH, drop_before)
    room.publish()
    set_containers(instagram, "EXPIRED")
    settle(room)
    settle(room)
    assert (room.states, len(instagram.live), len(instagram.containers)) == (["published"], 1, 2)


def test_an_editor_can_resend_a_post_that_was_published_and_deleted_unseen(room, instagram):
    approved_clip(room)
    instagram.inject("POST", PUBLISH, drop_after)
    room.publish()
    instagram.posts.clear()
    for _ in range(2):  # the first resend only reports that the container is published
        settle(room)
        assert instagram.live == {}
        room.resolve(room.posts[0].item_hash, "out", "resend")
        room.publish()
    assert (room.states, len(instagram.live)) == (["published"], 1)


def test_the_daily_limit_is_met_before_publishing(room, instagram):
    instagram.most_posts = 1
    approved_clip(room, "First")
    approved_clip(room, "Second")
    room.publish()
    assert (room.states, len(instagram.calls("POST", PUBLISH))) == (["published", "scheduled"], 1)


def test_a_token_from_the_config_is_renewed_until_the_config_has_another(room, instagram):
    examined(room)
    del instagram.access[instagram.token]
    assert examined(room)[0].level == "ok"
    assert len(instagram.calls("GET", "/refresh_access_token")) == 1
    token = instagram.issue(instagram.scopes, 60 * 86400)  # too young to renew
    room.configure(channels={"out": instagram.settings | {"token": token, "account": ACCOUNT}})
    assert (examined(room)[0].level, vault(room).load()["access_token"]) == ("ok", token)


def test_a_sign_in_stores_a_token_that_lasts(room, instagram):
    sign_in(room, instagram)
    assert [found.level for found in examined(room)] == ["ok"]


def test_hashtags_and_mentions_are_limited():
    assert Instagram.notified("By @port.news. Write to desk@example.com .@a") == ["@port.news", "@a"]
    texts = "#a " * 30 + "@b " * 20, "#a " * 31, "@b " * 21
    assert [len(Instagram.faults(text)) for text in texts] == [0, 1, 1]


def offered_link(room, instagram, **options):
    instagram.becomes = "IN_PROGRESS"
    file = approved_clip(room, **options)
    room.publish()
    return instagram.calls("POST", MEDIA)[-1].data["video_url"], file.read_bytes()


def test_a_link_answers_ranges(room, instagram):
    link, content = offered_link(room, instagram, size=CHUNK + 100)
    with httpx.Client() as client:
        for asked, status, expected in [
            ("bytes=0-0", 206, content[:1]),
            (f"bytes={CHUNK - 5}-{CHUNK + 4}", 206, content[CHUNK - 5 : CHUNK + 5]),
            (f"bytes={CHUNK}-", 206, content[CHUNK:]),
            (f"bytes={CHUNK}-99999999", 206, content[CHUNK:]),
            ("bytes=-7", 206, content[-7:]),
            (f"bytes={len(content)}-", 416, b""),
            ("bytes=0-1,5-6", 200, content),
        ]:
            response = client.get(link, headers={"Range": asked})
            assert (response.status_code, response.content == expected) == (status, True), asked
        assert client.head(link).headers["content-length"] == str(len(content))


def test_a_link_works_only_as_signed_in_time_and_for_a_post_that_stands(room, instagram, monkeypatch):
    link, _ = offered_link(room, instagram)
    [post] = room.sql("SELECT id FROM publish_log")
    address, _, signature = link.partition("?signature=")

    def sign(digest):
        return media_links.sign_link(room.store, room.db, room.config.public_url, post.id, digest)

    other = sign(approved_clip(room, "Another").stem)
    monkeypatch.setattr(media_links, "LINK_LASTS", timedelta(seconds=-1))
    wrong = address, f"{address}?signature=é", f"{address}0?signature={signature}", other, sign(address.split("-")[1])
    with httpx.Client() as client:
        assert [client.get(each).status_code for each in (link, *wrong)] == [200, *[404] * 5]
        room.tamper("UPDATE publish_log SET state = 'dropped'")
        assert client.get(link).status_code == 404


def test_an_account_that_cannot_be_read_still_takes_its_clip(room, instagram):
    room.configure(channels={"out": instagram.settings | {"account": ACCOUNT}})
    instagram.inject("GET", rf"/v25\.0/{ACCOUNT}", answer(400, {"error": {"code": 100}}), times=None)
    approved_clip(room)
    room.publish()
    assert room.states == ["published"]


def test_a_token_that_may_not_delete_is_told_which_permission_it_lacks(room, instagram):
    room.configure(channels={"out": instagram.settings | {"account": ACCOUNT}})
    instagram.scopes.remove(DELETING)
    assert DELETING in examined(room)[1].detail
    approved_clip(room)
    room.publish()
    retract(room.db, room.config, EDITOR, room.posts[0].item_hash)
    room.publish()
    assert (len(instagram.live), [DELETING in alert for alert in room.alerts]) == (1, [True])
