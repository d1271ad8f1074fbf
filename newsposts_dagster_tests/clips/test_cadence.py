"""The schedule of examples/clips.yaml."""

from datetime import datetime, timedelta

import pytest
import yaml

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.publishing.schedule import plan
from newsposts_dagster.review.view import load_reviews
from newsposts_dagster.store import timetable
from newsposts_dagster_tests.newsroom import REPOSITORY, set_paused


@pytest.fixture
def example(room, studio):
    text = (REPOSITORY / "examples/clips.yaml").read_text()
    room.configure(**yaml.safe_load(text.replace("${", "a-secret-{")))


def schedule(room, monkeypatch, approved_at):
    """Each clip's days after that of approval, and its times, by channel."""
    at = datetime.fromisoformat(approved_at).replace(tzinfo=room.config.zone)
    room.tamper("UPDATE publish_log SET wanted_at = %s + id * interval '1 ms' WHERE NOT chosen", at)
    monkeypatch.setattr(timetable, "now", lambda: at + timedelta(seconds=1))
    for name in reversed(room.config.channels):
        plan(room.db, room.config, name)
    days = {}
    for post in sorted(room.posts, key=lambda post: (post.final_text, post.due_at)):
        due = post.due_at.astimezone(room.config.zone)
        days.setdefault(post.final_text, []).append(f"{post.channel} {(due.date() - at.date()).days} {due:%R}")
    return days


def from_day(day):
    return [f"youtube {day} 20:00", f"instagram {day + 3} 20:30", f"facebook {day + 5} 08:30"]


def test_a_batch_keeps_its_order_and_its_offsets_whenever_it_is_approved(room, studio, example, monkeypatch):
    for item in reversed(studio.drafted("file,title\na.mp4,A\nb.mp4,B\nc.mp4,C")):
        room.decide(item)
    for day in ("2090-01-09", "2090-03-23", "2090-10-26"):  # the clocks change three days after the last two
        for hour, first in {"00:05": 0, "08:00": 0, "12:00": 0, "19:59": 0, "20:15": 1, "23:55": 1}.items():
            expected = {title: from_day(first + place) for place, title in enumerate("ABC")}
            assert schedule(room, monkeypatch, f"{day} {hour}") == expected


def test_days_count_from_the_clips_first_post_unless_that_channel_is_stopped(room, studio, example, monkeypatch):
    [item] = studio.drafted("file,title,youtube at\na.mp4,A,2090-01-19 07:15")
    [review] = load_reviews(room.db, [room.item(item).revision_id])
    assert review.timing(room.db, room.config)["instagram"] == "would go out Sun 22 Jan 20:30 CET"
    room.decide(item)
    assert schedule(room, monkeypatch, "2090-01-09 12:00") == {"A": ["youtube 10 07:15", *from_day(10)[1:]]}
    set_paused(room.db, room.config, "youtube", True)
    assert schedule(room, monkeypatch, "2090-01-09 12:00") == {"A": [*from_day(0)[1:], "youtube 10 07:15"]}


def test_what_a_platform_would_refuse_days_later_is_refused_at_once(studio, example):
    studio.file("a.webm", b"\x1a\x45\xdf\xa3\x9f\x42\x82\x84webm")
    with pytest.raises(Refused, match=r'"youtube": the title is too long.*"instagram": Instagram takes MP4'):
        studio.submit(f"file,title\na.webm,{'x' * 101}")
