"""What decisions teach the ranking, and "not a repeat"."""

import random

import pytest

from newsposts_dagster.actions.learning import not_a_repeat
from newsposts_dagster.actions.refusals import Refusal
from newsposts_dagster.reports.health import read_health
from newsposts_dagster.reports.learning import read_learned
from newsposts_dagster.reports.story import queued_stories
from newsposts_dagster.reports.trail import explain_score
from newsposts_dagster.review.view import open_reviews
from newsposts_dagster.rules.story_words import StoryWords
from newsposts_dagster.store.items import flag_duplicate
from newsposts_dagster.triage.ranking import update_ranking
from newsposts_dagster.triage.taste import RankedStory, Taste
from newsposts_dagster_tests.newsroom import EDITOR

LIKED, OTHERS = ["ferry", "railway", "cycling"], ["football", "celebrity", "recipe", "horoscope"]
BRIDGE = ("Harbour bridge closed after ship strike", "Ship hits harbour bridge, forcing closure")


def headlines(chance, number):
    def word():
        return "".join(chance.choices("bcdfghklmprtvz", k=5))

    return [f"{word()} {chance.choice(LIKED + OTHERS)} {word()} {word()}" for _ in range(number)]


def is_liked(title):
    return title.split()[1] in LIKED


def test_a_desks_hidden_taste_orders_the_queue_within_100_decisions_and_drops_nothing(room, site):
    room.configure(review={"max_open": 100}, duplicates={"sentence_model": "off", "threshold": 1})
    chance = random.Random(1)
    for title in headlines(chance, 60):
        site.publish(title)
    room.poll()
    for story in sorted(queued_stories(room.db), key=lambda story: story.title):
        room.decide(story.item_hash, "approved" if is_liked(story.title) != (chance.random() < 0.1) else "rejected")
    for title in (fresh := headlines(chance, 16)):
        site.publish(title)
    room.poll()
    queue = queued_stories(room.db)
    assert [is_liked(story.title) for story in queue] == sorted(map(is_liked, fresh), reverse=True)
    assert f'stories with "{queue[0].title.split()[1]}" were approved' in explain_score(room.db, queue[0].item_hash)
    ranking = read_learned(room.db, []).ranking
    assert {signal["name"] for signal in ranking.signals if signal["factor"] > 1} == set(LIKED)
    assert room.rows_read("recent_stories", lambda: update_ranking(room.db, room.config)) == 0
    room.configure(learning={"ranking": False})
    update_ranking(room.db, room.config)
    assert room.sql("SELECT DISTINCT learned FROM scores") == [(1,)]


def test_decisions_with_no_pattern_seldom_change_the_order():
    chance = random.Random(2)
    stories = [RankedStory("news", StoryWords.of(title, "")) for title in headlines(chance, 60)]
    assert sum(Taste(stories, [chance.random() < 0.5 for _ in stories]).beats_chance for _ in range(40)) <= 3


def test_not_a_repeat_clears_the_flag_and_the_event_for_good(room):
    first, second = (room.story(title, "") for title in BRIDGE)
    assert room.item(second).event == first
    assert not_a_repeat(room.db, room.config, EDITOR, second) is False
    flag_duplicate(room.db, second, first, "its link names both")
    room.sql("UPDATE items SET status = 'new', compared_at = NULL WHERE item_hash = %s", second)
    room.configure(duplicates={"fold": True})
    room.poll()
    item = room.item(second)
    assert (item.duplicate_of, item.event, item.status) == (None, second, "pending_approval")
    assert [review.flags() for review in open_reviews(room.db)] == [[], []]
    [flags] = read_health(room.db, room.config, []).tables["duplicates"]
    assert (flags["decided"], flags["agreed"]) == (1, 0)
    with pytest.raises(Refusal, match="not marked as a repeat"):
        not_a_repeat(room.db, room.config, EDITOR, second)


def test_a_folded_story_that_is_no_repeat_gets_its_own_draft(room):
    room.configure(duplicates={"fold": True})
    _, second = (room.story(title, "") for title in BRIDGE)
    assert not_a_repeat(room.db, room.config, EDITOR, second) is True
    room.poll()
    assert [(review.title, review.flags()) for review in open_reviews(room.db)] == [(title, []) for title in BRIDGE]


def test_a_report_that_joined_through_a_story_that_is_no_repeat_moves_to_its_card(room):
    room.configure(duplicates={"fold": True})
    first, second, third = (room.story(title, "") for title in (*BRIDGE, f"{BRIDGE[1]} today"))
    assert (room.item(third).duplicate_of, room.item(third).folded_into) == (second, first)
    not_a_repeat(room.db, room.config, EDITOR, second)
    room.poll()
    assert room.item(third).folded_into == second
    assert [(review.title, "today" in str(review.flags())) for review in open_reviews(room.db)] == [
        (BRIDGE[0], False),
        (BRIDGE[1], True),
    ]
