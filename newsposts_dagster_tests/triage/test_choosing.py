"""What an editor is shown, and when."""

from datetime import timedelta

from newsposts_dagster.actions.revise import reopen
from newsposts_dagster.core.clock import now
from newsposts_dagster.drafting.queue import drafting_wanted
from newsposts_dagster.reports.trail import explain_score
from newsposts_dagster.review.passes import ask_editors
from newsposts_dagster.triage.source_weights import update_source_weights
from newsposts_dagster_tests.fakes.model import COMPLETIONS
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.newsroom import EDITOR

CLOSED = f"{now() + timedelta(hours=3):%H}:00-{now() + timedelta(hours=5):%H}:00"


def order_shown(room):
    """The titles, as a queue with room for one takes them."""
    room.configure(review={"max_open": 1})
    shown = []
    while room.draft().drafted:
        [item] = room.sql("SELECT * FROM items WHERE status = 'pending_approval'")
        shown.append(item.title)
        room.decide(item.item_hash, "rejected")
    return shown


def test_the_queue_fills_best_first_with_new_events_ahead_of_repeats(room, site):
    weights = {"a": 1, "b": 1, "prized": 3, "minor": 0.1}
    room.configure(sources=[{"name": n, "url": site.feed_url(n), "weight": w} for n, w in weights.items()])
    site.publish("Harbour bridge closed after ship strike", feed="a", age=timedelta(hours=2))
    site.publish("Ship hits harbour bridge, forcing closure", feed="b")
    site.publish("Library lends tools", feed="a")
    site.publish("Puffins nest again", feed="a", age=timedelta(hours=9))
    site.publish("Budget passes", feed="prized", age=timedelta(hours=5))
    site.publish("Cake sale on Friday", feed="minor")
    room.ingest()
    assert [title.split()[0] for title in order_shown(room)] == [
        "Budget",
        "Harbour",
        "Library",
        "Puffins",
        "Cake",
        "Ship",
    ]
    assert "coverage 1.69 (2 outlets)" in explain_score(
        room.db, room.item("Harbour bridge closed after ship strike").item_hash
    )


def test_engagement_counts_against_what_is_usual_for_the_source_and_is_bounded(room, site):
    room.configure(sources=[{"name": name, "url": site.feed_url(name)} for name in ("big", "small")])
    points = {
        "Volcano erupts": 900,
        "Chess final": 1000,
        "Rail strike": 1100,
        "Bees return": 0,
        "Tax cut": 0,
        "Comet seen": 1e15,
    }
    for index, title in enumerate(points):
        site.publish(title, feed="big" if index < 3 else "small")
    room.ingest()
    for title, number in points.items():
        room.sql("UPDATE entries SET engagement = %s WHERE title = %s", number, title)
    update_source_weights(room.db, {"big": 1, "small": 1})
    parts = dict(
        room.sql("SELECT title, round(engagement::numeric, 1)::float FROM scores JOIN items USING (item_hash)")
    )
    assert parts == dict.fromkeys(points, 1) | {"Volcano erupts": 0.9, "Comet seen": 3}


def test_one_call_judges_all_new_stories_against_the_brief(room, site, model):
    room.configure(relevance={"brief": "Local transport", "model": "test/cheap"})
    for minutes, title in enumerate(("Cake sale", "Ferry fares rise", "New bus lane", "Unanswered")):
        site.publish(title, age=timedelta(minutes=minutes + 1))
    model.script = [
        {"stories": [{"id": n, "why": "because", "level": x} for n, x in enumerate(("none", "some", "high"))]}
    ]
    room.ingest()
    room.ingest()
    assert [prompt["model"] for prompt in model.prompts] == ["test/cheap"]
    assert room.item("Cake sale").reason == "outside the relevance brief: because"
    assert order_shown(room) == ["New bus lane", "Ferry fares rise", "Unanswered"]


def test_a_brief_that_cannot_be_judged_loses_nothing(room, model):
    room.configure(relevance="Local transport")
    model.inject("POST", COMPLETIONS, answer(500))
    assert room.item(room.story()).status == "pending_approval"


def test_outside_review_hours_only_what_an_editor_asks_for_is_drafted_or_asked(room, site, model, slack):
    site.publish("Drafted in time")
    room.ingest()
    room.draft()
    room.configure(review={"hours": CLOSED})
    item = room.story("Waits for morning")
    assert (len(model.prompts), slack.cards) == (1, [])
    assert "review hours" in room.item(item).reason
    assert not drafting_wanted(room.db, room.config.review, room.config.zone)
    reopen(room.db, room.config, EDITOR, item)
    room.poll()
    assert len(slack.cards) == 1
    room.configure(review={})
    assert ask_editors(room.db, room.config) == 1


def test_a_daily_cap_counts_cards_that_were_decided(room):
    room.configure(review={"max_per_day": 1})
    room.decide(room.story("Budget passes"), "rejected")
    assert "max_per_day" in room.item(room.story("Puffins nest again")).reason
