from datetime import timedelta

import pytest

from newsposts_dagster.channels.platforms.youtube import upload as youtube_upload
from newsposts_dagster.channels.platforms.youtube.channel import YouTube
from newsposts_dagster.content.media import CHUNK, Media
from newsposts_dagster.core.clock import now
from newsposts_dagster.publishing import sending
from newsposts_dagster.publishing.dispatcher import channels_with_work
from newsposts_dagster_tests.channels.clipped import approved_clip, come_back
from newsposts_dagster_tests.fakes.server import answer, answer_after, drop_after, drop_before
from newsposts_dagster_tests.fakes.youtube import UPLOAD, VIDEOS, FakeYouTube, error
from newsposts_dagster_tests.newsroom import set_paused
from newsposts_dagster_tests.publishing.test_connect import expire, sign_in

THREE_CHUNKS = 2 * CHUNK + 12345


@pytest.fixture
def youtube(room):
    with FakeYouTube() as fake:
        room.configure(channels={"out": fake.settings})
        yield fake


def on_request(fake, number, fault):
    """The upload's first request asks how much has arrived, and each later one is a chunk."""
    fake.inject_nth("PUT", UPLOAD, number, fault)


def assert_published_whole(room, youtube, file):
    [post], [video] = room.posts, youtube.videos.values()
    assert (post.state, post.platform_post_id, video["digest"]) == ("published", video["id"], file.stem), post.error


def test_a_video_is_private_until_processed_and_waiting_costs_nothing(room, youtube):
    youtube.becomes = "uploaded"
    file = approved_clip(room)
    for _ in range(7):
        come_back(room)
    assert (youtube.live, room.posts[0].error) == ({}, "YouTube is processing the file")
    assert room.sql("SELECT state, attempt, failures FROM publish_log") == [("scheduled", 0, 0)]
    assert channels_with_work(room.db, room.config) == []
    youtube.finish_processing()
    come_back(room)
    assert_published_whole(room, youtube, file)
    [snippet] = [video["snippet"] for video in youtube.videos.values()]
    assert (snippet["title"], snippet["categoryId"], "tags" in snippet) == ("Port reopens", "25", False)


def test_going_public_resets_nothing_that_the_video_had(room, youtube):
    youtube.becomes = "uploaded"
    approved_clip(room)
    room.publish()
    [video] = youtube.videos.values()
    video["snippet"] |= {"defaultAudioLanguage": "cy", "title": "Edited", "tags": [*video["snippet"]["tags"], "port"]}
    video["status"] |= {"license": "creativeCommon", "embeddable": False}
    youtube.finish_processing()
    come_back(room)
    now_has = video["snippet"] | video["status"]
    expected = {"privacyStatus": "public", "title": "Port reopens", "defaultAudioLanguage": "cy", "tags": ["port"]}
    expected |= {"license": "creativeCommon", "embeddable": False, "publicStatsViewable": True}
    assert {key: now_has[key] for key in expected} == expected


def test_a_video_is_spoken_in_the_channels_language(room, youtube):
    room.configure(channels={"out": youtube.settings | {"language": "de"}})
    approved_clip(room)
    room.publish()
    assert [video["snippet"]["defaultAudioLanguage"] for video in youtube.videos.values()] == ["de"]


def test_a_video_in_processing_holds_up_no_other(room, youtube):
    youtube.becomes = "uploaded"
    approved_clip(room, "Slow")
    room.publish()
    youtube.becomes = "processed"
    approved_clip(room, "Quick")
    room.publish()
    assert youtube.texts == ["Quick"]


@pytest.mark.parametrize("ration", ["max_per_day", "slots"])
def test_a_video_in_processing_keeps_its_day_or_slot(room, youtube, ration):
    rule = {"max_per_day": 1, "slots": [f"{now() - timedelta(minutes=1):%H:%M}"]}[ration]
    room.configure(channels={"out": youtube.settings | {ration: rule}})
    youtube.becomes = "uploaded"
    for caption in ("First", "Second", "Third"):
        approved_clip(room, caption)
    room.tamper("UPDATE publish_log SET wanted_at = wanted_at - interval '2 hours'")
    room.publish()
    room.publish()
    assert len(youtube.videos) == 1
    youtube.finish_processing()
    come_back(room)
    assert (youtube.texts, len(youtube.videos)) == (["First"], 1)


def test_a_long_upload_makes_way_for_other_posts_and_for_a_pause(room, youtube, monkeypatch):
    monkeypatch.setattr(youtube_upload, "STEP", timedelta(0))
    approved_clip(room, "Long", size=THREE_CHUNKS)

    def outlast_the_turn(work):
        monkeypatch.setattr(sending, "TURN", timedelta(0))
        approved_clip(room, "Short")
        return work()

    on_request(youtube, 2, outlast_the_turn)
    room.publish()
    assert [upload["received"] for upload in youtube.uploads.values()] == [CHUNK, 0]
    monkeypatch.undo()
    youtube.inject("PUT", UPLOAD, lambda work: (set_paused(room.db, room.config, "out", True), work())[1])
    room.publish()
    assert youtube.live == {}
    set_paused(room.db, room.config, "out", False)
    room.publish()
    assert sorted(youtube.texts) == ["Long", "Short"]


def test_the_upload_address_is_committed_before_any_byte_and_stays_secret(room, youtube, caplog):
    caplog.set_level("INFO")
    approved_clip(room)
    handles = []
    on_request(youtube, 1, lambda work: handles.extend(room.sql("SELECT handle FROM publish_log")) or work())
    room.publish()
    assert handles[0].handle["steps"][0]["upload"]
    stored = room.sql("SELECT p::text, a::text FROM publish_log p, publish_attempts a")
    assert next(iter(youtube.uploads)) not in f"{stored} {caplog.text}"


@pytest.mark.parametrize("number", [3, 4], ids=["middle", "last"])
@pytest.mark.parametrize("fault", [drop_before, drop_after, answer_after(503)], ids=["before", "after", "503"])
def test_a_broken_upload_resumes_where_youtube_says(room, youtube, number, fault):
    file = approved_clip(room, size=THREE_CHUNKS)
    on_request(youtube, number, fault)
    room.publish()
    come_back(room)
    assert_published_whole(room, youtube, file)
    assert (len(youtube.uploads), room.sql("SELECT attempt, failures FROM publish_log")) == (1, [(1, 0)])
    assert len(youtube.calls("PUT", UPLOAD)) <= 6


def test_a_chunk_that_was_kept_in_part_is_continued(room, youtube):
    youtube.keeps_at_most = 3 * 1024 * 1024
    file = approved_clip(room, size=THREE_CHUNKS)
    room.publish()
    assert_published_whole(room, youtube, file)


@pytest.mark.parametrize("fault", [drop_before, drop_after], ids=["unfinished", "finished"])
def test_an_expired_address_leads_to_one_video(room, youtube, fault):
    file = approved_clip(room)
    on_request(youtube, 2, fault)
    room.publish()
    youtube.uploads.clear()
    come_back(room)
    come_back(room)
    assert_published_whole(room, youtube, file)


def test_a_rejected_video_fails_with_the_reason_and_a_resend_uploads_it_anew(room, youtube):
    youtube.becomes = "rejected"
    approved_clip(room)
    room.publish()
    assert (room.states, room.posts[0].error) == (["failed"], "YouTube would not take the video: length")
    youtube.becomes = "processed"
    room.resolve(room.posts[0].item_hash, "out", "resend")
    room.publish()
    assert (room.states, len(youtube.live)) == (["published"], 1)


def test_a_video_that_youtube_keeps_private_is_not_called_published(room, youtube):
    youtube.audited = False
    approved_clip(room)
    room.publish()
    assert room.states == ["failed"]
    assert "has not passed its audit" in room.alerts[0]


def test_a_spent_quota_waits_for_midnight_in_california(room, youtube):
    approved_clip(room)
    youtube.inject("POST", UPLOAD, answer(403, error(403, "quotaExceeded").body))
    room.publish()
    [(hour,)] = room.sql("SELECT extract(hour FROM held_until AT TIME ZONE 'America/Los_Angeles') FROM channels")
    assert (hour, room.sql("SELECT state, attempt FROM publish_log")) == (0, [("scheduled", 0)])


def test_a_sign_in_is_renewed_even_in_the_middle_of_an_upload(room, youtube):
    sign_in(room, youtube)
    expire(room)
    file = approved_clip(room, size=THREE_CHUNKS)
    on_request(youtube, 3, lambda work: youtube.access.clear() or work())
    room.publish()
    assert_published_whole(room, youtube, file)
    assert (len(youtube.calls("POST", "/token")), len(youtube.calls("PUT", VIDEOS))) == (3, 1)


def test_the_description_counts_bytes_and_the_title_utf16_units():
    channel = YouTube(kind="youtube", token="a-token-for-tests")

    def faults(title):
        return channel.file_faults(Media(digest="0", size=1, media_type="video/mp4", title=title))

    assert (YouTube.length("語é"), len(YouTube.faults("a > b"))) == (5, 1)
    assert [len(faults(title)) for title in ("🚀" * 50, "🚀" * 50 + "a", "a <b", " ")] == [0, 1, 1, 1]
