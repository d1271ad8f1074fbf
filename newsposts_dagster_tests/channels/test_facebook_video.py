import pytest

from newsposts_dagster_tests.channels.clipped import approved_clip, come_back
from newsposts_dagster_tests.fakes.facebook_video import VIDEOS, FakeFacebookVideo
from newsposts_dagster_tests.fakes.graph import error
from newsposts_dagster_tests.fakes.server import answer, drop_after, drop_before

THREE_PIECES = 7_000_000
FINISH = 5  # the request after the start and three pieces


@pytest.fixture
def page(room):
    with FakeFacebookVideo() as fake:
        room.configure(channels={"out": fake.settings})
        yield fake


def on_request(fake, number, fault):
    fake.inject_nth("POST", VIDEOS, number, fault)


def assert_published_whole(room, page, file):
    [post], [video] = room.posts, page.posts.values()
    assert (post.state, post.platform_post_id) == ("published", video["id"]), post.error
    assert (video["digest"], video["title"], video["text"]) == (file.stem, "Port reopens", "Ships are moving again")


@pytest.mark.parametrize(("size", "requests"), [(1000, 1), (THREE_PIECES, FINISH)])
def test_a_video_arrives_whole(room, page, size, requests):
    file = approved_clip(room, size=size)
    room.publish()
    assert_published_whole(room, page, file)
    assert len(page.calls("POST", VIDEOS)) == requests


@pytest.mark.parametrize("number", [3, 4, FINISH], ids=["middle piece", "last piece", "finish"])
def test_a_lost_reply_leads_to_one_video(room, page, number):
    file = approved_clip(room, size=THREE_PIECES)
    on_request(page, number, drop_after)
    room.publish()
    come_back(room)
    assert_published_whole(room, page, file)
    assert room.sql("SELECT attempt, failures FROM publish_log") == [(1, 0)]


def test_an_upload_that_facebook_forgot_starts_again(room, page):
    file = approved_clip(room, size=THREE_PIECES)
    on_request(page, 3, answer(503))
    room.publish()
    page.uploads.clear()
    come_back(room)
    come_back(room)
    assert_published_whole(room, page, file)


def test_a_finish_in_doubt_is_left_to_a_person(room, page):
    file = approved_clip(room, size=THREE_PIECES)
    on_request(page, FINISH, drop_before)
    room.publish()
    room.let_requests_land()
    room.publish()
    assert (room.states, page.live) == (["needs_person"], {})
    room.resolve(room.posts[0].item_hash, "out", "resend")
    room.publish()
    assert_published_whole(room, page, file)


def test_a_video_is_not_taken_for_another_with_the_same_caption(room, page):
    approved_clip(room, size=1000, title="First")
    approved_clip(room, size=2000, title="Second")
    page.inject("POST", VIDEOS, drop_before)
    page.inject("POST", VIDEOS, drop_after)
    room.publish()
    room.let_requests_land()
    room.publish()
    assert room.states == ["needs_person", "published"]


def test_an_upload_goes_back_to_the_offset_that_facebook_names(room, page):
    file = approved_clip(room, size=THREE_PIECES)
    on_request(page, 4, lambda work: page.lose_pieces() or work())
    room.publish()
    assert_published_whole(room, page, file)
    assert len(page.calls("POST", VIDEOS)) == FINISH + 2


@pytest.mark.parametrize("code", [6000, 6001])
def test_a_transient_error_costs_one_piece(room, page, code):
    file = approved_clip(room, size=THREE_PIECES)
    on_request(page, 3, lambda work: error(code, is_transient=True))
    room.publish()
    assert_published_whole(room, page, file)
    assert len(page.calls("POST", VIDEOS)) == FINISH + 1


def test_an_upload_that_gets_nowhere_is_given_up(room, page):
    approved_clip(room, size=THREE_PIECES)
    page.piece = 10
    on_request(page, 1, lambda work: work())
    page.inject("POST", VIDEOS, lambda work: error(6001, is_transient=True), None)
    for _ in range(3):
        come_back(room)
    assert room.sql("SELECT failures, error ~ 'ended the upload' FROM publish_log") == [(1, True)]


def test_a_format_that_facebook_refuses_fails_the_post(room, page):
    approved_clip(room)
    on_request(page, 1, lambda work: error(352))
    room.publish()
    assert room.states == ["failed"]


@pytest.mark.parametrize("reply_lost", [False, True])
def test_a_video_that_stays_a_draft_goes_to_a_person(room, page, reply_lost):
    page.keeps_drafts = True
    approved_clip(room)
    page.inject("POST", VIDEOS, drop_after, int(reply_lost))
    room.publish()
    room.let_requests_land()
    room.publish()
    assert (room.states, "as a draft" in room.posts[0].error) == (["needs_person"], True)


@pytest.mark.parametrize(("end", "state"), [("ready", "published"), ("error", "needs_person")])
def test_a_video_is_watched_until_it_is_processed(room, page, end, state):
    page.becomes = "processing"
    approved_clip(room)
    room.publish()
    room.publish()
    assert room.sql("SELECT state FROM post_requests") == [("waiting",)]
    page.posts[room.posts[0].platform_post_id]["state"] = end
    room.publish()
    assert (room.states, room.sql("SELECT state FROM post_requests")) == ([state], [("done",)])
