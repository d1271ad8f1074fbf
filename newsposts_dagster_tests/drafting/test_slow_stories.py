"""One slow story holds up no other story's card."""

import json
import threading
from datetime import timedelta

import pytest

from newsposts_dagster.drafting import drafter
from newsposts_dagster_tests.fakes.model import COMPLETIONS
from newsposts_dagster_tests.newsroom import eventually


def test_run_sends_a_card_while_the_model_hangs_on_another_story(room, site, model, slack):
    site.publish("Budget passes")
    site.publish("Puffins nest again")
    cards_meanwhile = []

    def hang_until_a_card_is_sent(work):
        cards_meanwhile.append(len(eventually(lambda: slack.cards, 30)))
        return work()

    model.inject("POST", COMPLETIONS, hang_until_a_card_is_sent)
    stages = json.loads(room.cli("run", "--json").stdout)["stages"]
    assert (cards_meanwhile, len(slack.cards)) == ([1], 2)
    assert [stage["rows"] for stage in stages if stage["name"] == "review_requests"] == [2]


@pytest.mark.parametrize("slow", ["page", "model"])
def test_the_best_story_does_not_hold_up_the_next(room, site, model, monkeypatch, slow):
    """Under a cap, the day's first story goes alone, to show what one costs."""
    monkeypatch.setattr(drafter, "SLOW_PAGE", 0.1)
    monkeypatch.setattr(drafter, "SLOW_DRAFT", 0.1)
    room.configure(model=model.settings | {"max_usd_per_day": 1})
    best = site.publish("Budget passes")
    site.publish("Puffins nest again", age=timedelta(hours=1))
    room.ingest()
    overtaken = threading.Event()

    def hang_until_the_other_is_drafted(work):
        with room.store.connect() as db:
            eventually(lambda: db.execute("SELECT FROM revisions").rowcount, 7)
        overtaken.set()
        return work()

    if slow == "page":
        site.inject("GET", best.link.removeprefix(site.url), hang_until_the_other_is_drafted)
    else:
        model.inject("POST", COMPLETIONS, hang_until_the_other_is_drafted)
    assert (room.draft().drafted, overtaken.is_set()) == (2, True)


def test_a_lone_story_that_the_model_chokes_on_is_given_up(room, site, model):
    model.chokes_on = "Poison"
    site.publish("Poison")
    assert [bool(room.poll().outages) for _ in range(5)] == [True, True, True, False, False]
    assert "gave up" in room.item("Poison").reason
