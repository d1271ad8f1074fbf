"""What a full review queue tells editors, and what it lets past."""

from datetime import timedelta

import pytest

from newsposts_dagster.drafting.backlog import backlog
from newsposts_dagster.rules.workload import ReviewRules

FEEDS = ("news", "other", "wire")
MINOR = ("Cake sale on Friday", "Library lends tools")


@pytest.fixture
def full(room, site):
    sources = [{"name": name, "url": site.feed_url(name), "weight": 3 if name == "wire" else 1} for name in FEEDS]
    room.configure(sources=sources, review={"max_open": 2})
    for title in MINOR:
        site.publish(title)


def notices(slack):
    return [call.data["text"] for call in slack.calls("POST", ".*chat.postMessage") if "is full" in call.data["text"]]


def test_editors_are_told_once_how_many_wait_and_the_best_of_them(room, site, model, slack, full):
    room.poll()
    assert room.alerts == []
    site.publish("Puffins nest again", age=timedelta(hours=2))
    site.publish("Budget passes")
    room.poll()
    room.settle()
    [told] = notices(slack)
    assert '2 more stories wait for a draft. Best first: "Budget passes", "Puffins nest again"' in told
    assert [story.title for story in backlog(room.db).best] == ["Budget passes", "Puffins nest again"]

    room.story("Chess final drawn")
    room.settle()
    assert (len(notices(slack)), len(model.prompts), backlog(room.db).stories) == (1, 2, 3)
    assert "3 more stories wait" in room.alerts[0]

    room.configure(review={})
    room.poll()
    assert (room.alerts, backlog(room.db).best) == ([], [])


def test_a_clearly_better_story_gets_its_card(room, site, model, slack, full):
    room.poll()
    site.publish("Puffins nest again")
    site.publish("Harbour bridge closed after ship strike", feed="news")
    site.publish("Ship hits harbour bridge, forcing closure", feed="other")
    room.poll()
    room.story("Dam bursts", feed="wire")
    waiting = [title for title, status in room.statuses.items() if status == "new"]
    assert (len(slack.cards), len(model.prompts), len(waiting)) == (4, 4, 2)
    assert ("Puffins nest again" in waiting, "Dam bursts" in waiting) == (True, False)


def test_a_flag_as_a_repeat_does_not_hide_a_story_that_far_outranks_its_original(room, full):
    room.poll()
    repeat = room.item(room.story("Library lends tools to all", "", feed="wire"))
    assert (repeat.duplicate_of is not None, repeat.status) == (True, "pending_approval")


@pytest.mark.parametrize("limit", [{"max_extra": 0}, {"max_per_day": 1}])
def test_a_better_story_that_a_firm_limit_holds_back_is_told_afresh(room, site, slack, full, limit):
    room.story("Puffins nest again", age=timedelta(hours=1))
    room.settle()
    room.configure(review={"max_open": 2} | limit)
    room.story("Dam bursts", "", feed="wire")
    room.settle()
    assert room.statuses["Dam bursts"] == "new"
    assert ['first: "Dam bursts"' in told for told in notices(slack)] == [False, True]


@pytest.mark.parametrize(
    ("cards", "asked_for", "waiting", "ahead"),
    [
        ([1] * 20, 0, [1.4, 1], 0),
        ([1] * 20, 0, [2, 1.5, 1.4], 2),
        ([3] * 19 + [1], 0, [3, 3], 1),  # one weak card hides no strong story
        ([1] * 20, 0, [2] * 50, 7),  # good stories leave places
        ([1] * 20 + [2] * 7, 0, [9, 2], 1),  # for a great one
        ([1] * 20 + [2] * 10, 0, [1000], 0),
        ([1] * 100, 100, [2], 1),  # a batch of clips
    ],
)
def test_the_bar_rises_with_the_overshoot_which_is_bounded(cards, asked_for, waiting, ahead):
    assert ReviewRules(max_open=20).going_ahead(cards, asked_for, waiting) == ahead
