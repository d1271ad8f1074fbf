from datetime import timedelta

import pytest

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.publishing.dispatcher import channels_with_work
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.newsroom import EDITOR_ID


def minutes_ahead(room):
    return [round((post.due_at - now()) / timedelta(minutes=1)) for post in room.posts if post.state == "scheduled"]


def test_after_an_outage_stale_posts_expire_with_one_notice_and_fresh_ones_keep_their_gap(room):
    room.configure(max_age="4d", channels={"box": {"kind": "outbox", "min_gap": "10m"}})
    for number in range(7):
        room.approved(f"Story {number}", age=timedelta(days=3 if number < 5 else 0))
    room.configure(max_age="24h")
    room.publish()
    assert room.states == ["expired"] * 5 + ["published", "scheduled"]
    assert (minutes_ahead(room), len(room.alerts)) == ([10], 1)


def test_scheduling_twice_changes_nothing(room):
    room.configure(max_age="9d", channels={"box": {"kind": "outbox", "delay": "1h", "max_per_day": 1}})
    for number in range(3):
        room.approved(f"Story {number}")
    room.publish()
    first = room.posts
    room.publish()
    assert (room.posts, channels_with_work(room.db, room.config)) == (first, [])
    assert len({post.due_at.date() for post in first}) == 3


def test_post_now_goes_ahead_of_the_gap_and_the_queue(room):
    room.configure(channels={"box": {"kind": "outbox", "min_gap": "1h"}})
    room.approved("Alpha")
    room.approved("Beta")
    room.publish()
    room.decide(room.story("Breaking"), send_at=now())
    room.publish()
    assert room.states == ["published", "scheduled", "published"]


def test_the_card_says_when_a_channel_has_no_slot_and_approval_skips_it(room, slack):
    room.configure(channels={"box": {"kind": "outbox"}, "slow": {"kind": "outbox", "delay": "2d"}})
    room.story()
    assert "no slot before the story expires" in slack.shown(slack.cards[0])
    slack.react(slack.cards[0], EDITOR_ID)
    room.settle()
    assert [post.channel for post in room.posts] == ["box"]
    assert "skipped slow" in slack.shown(slack.cards[0])


def test_with_no_slot_anywhere_only_a_chosen_time_approves(room):
    room.configure(channels={"box": {"kind": "outbox", "min_gap": "2d"}})
    room.approved("Alpha")
    item = room.story("Beta")
    with pytest.raises(Refused, match="choose a time"):
        room.decide(item)
    room.decide(item, send_at=now() + timedelta(days=3))
    assert room.states == ["scheduled"] * 2


@pytest.mark.parametrize(
    ("status", "state"), [(404, "scheduled"), (410, "scheduled"), (403, "published"), (500, "published")]
)
def test_a_source_link_that_has_gone_holds_the_post(room, site, status, state):
    room.approved()
    site.inject("GET", "/story/.*", answer(status))
    room.publish()
    assert (room.states, str(status) in (room.posts[0].error or "")) == ([state], state == "scheduled")
    room.publish()
    assert room.states == ["published"]
