"""A story that kills its run, at any step, is set aside, and no other is."""

from contextlib import suppress

import pytest

from newsposts_dagster.actions.revise import reopen
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.drafting import stage
from newsposts_dagster.ingest.identity import claim
from newsposts_dagster.store.crashes import CrashGuard
from newsposts_dagster.triage import encoder, relevance
from newsposts_dagster_tests.newsroom import EDITOR

INNOCENT = ("Budget passes", "Puffins nest again", "Rail strike ends")


class Killed(BaseException):
    """Nothing catches it, so a run records as little as when its process is killed."""


def be_killed():
    raise Killed


def be_broken():
    raise RecursionError


def survives_a_poll(room):
    with suppress(Killed, RecursionError):
        room.poll()
        return True
    return False


@pytest.mark.parametrize(
    ("module", "function", "death", "doing"),
    [
        (claim, "decide", be_broken, "claimed"),
        (relevance, "shorten", be_killed, "judged for relevance"),
        (encoder, "read_story", be_killed, "compared"),
        (stage, "is_distinct", be_killed, "drafted"),
    ],
)
def test_a_story_that_kills_its_run_is_set_aside_and_can_be_reopened(
    room, site, request, monkeypatch, module, function, death, doing
):
    room.configure(duplicates={"sentence_model": "off"})
    if module is relevance:
        request.getfixturevalue("model")
        room.configure(relevance="Local news")
    for title in (INNOCENT[0], "Poison pill", *INNOCENT[1:]):
        site.publish(title, f"{title}, it was said.")
    work = getattr(module, function)

    def fatal(*given):
        own = given[1].summary if module is stage else given  # a story also carries its neighbours' summaries
        if "Poison pill, it" in str(own):
            death()
        return work(*given)

    monkeypatch.setattr(module, function, fatal)
    assert [survives_a_poll(room) for _ in range(4)] == [False, False, False, True]
    assert room.statuses == dict.fromkeys(INNOCENT, "pending_approval") | {"Poison pill": "failed"}
    item = room.item("Poison pill")
    assert f"3 runs died while it was being {doing}" in item.reason
    assert room.alerts == [f'"Poison pill" was {item.reason}']

    monkeypatch.undo()
    reopen(room.db, room.config, EDITOR, item.item_hash)
    room.poll()
    assert room.item("Poison pill").status == "pending_approval"


def run_over(room, keys, work):
    """The keys that this run sets aside."""
    aside = []
    guard = CrashGuard(room.db, "claim", lambda db, key, why: aside.append(key))
    with suppress(RecursionError, Outage):
        for group in guard.groups([key for key in keys if key not in aside], str):
            with guard.holding(group):
                work(group)
            keys -= set(group)
    return aside


def test_one_among_thousands_is_found_in_a_few_runs(room):
    keys = set(map(str, range(5000)))
    runs = [run_over(room, keys, lambda group: "77" in group and be_broken()) for _ in range(5)]
    assert (runs, keys) == ([[], [], [], [], ["77"]], {"77"})


def test_neither_an_outage_nor_a_run_that_is_still_working_counts_against_a_story(room):
    def be_down(group):
        raise Outage("down")

    assert not any(run_over(room, {"1"}, be_down) for _ in range(5))
    with room.store.connect() as other, CrashGuard(other, "claim").holding(["1"]):
        CrashGuard(room.db, "claim")
    assert room.sql("SELECT * FROM crashes") == []


def test_a_story_that_was_given_up_leaves_the_list_of_problems_at_max_age(room, site):
    site.publish("Port reopens")
    room.ingest()
    room.sql("UPDATE items SET status = 'failed', draft_failures = 3, fresh_from = now() - interval '9 days'")
    room.draft()
    assert room.statuses == {"Port reopens": "stale"}
