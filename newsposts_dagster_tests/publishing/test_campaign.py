from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.campaign.guards import GUARDS, breaches_without
from benchmarks.campaign.rounds import play_round
from newsposts_dagster_tests.fakes.platforms import PLATFORMS
from newsposts_dagster_tests.newsroom import REPOSITORY

STORIES = 8  # the fewest that include a chosen time, a late approval and an embargo


def test_a_short_campaign_breaks_no_promise_and_notices_a_missing_guard():
    with ThreadPoolExecutor() as pool:  # both rounds mostly wait, so they run together
        unguarded = pool.submit(breaches_without, GUARDS["unknown-outcome"], stories=STORIES)
        results = play_round(1, "restore", stories=STORIES, accounts=1, rate=0.15)
    assert results.breaches == {}, results.trails
    assert results.total["deliveries"] == STORIES * len(PLATFORMS)
    assert results.total["adopted"] and results.total["settled by a person"]
    assert "duplicates" in unguarded.result()


@pytest.mark.parametrize("guard", GUARDS.values(), ids=GUARDS)
def test_each_guard_can_still_be_removed(guard):
    for edit in guard.edits:
        assert edit.new in edit.applied_in(REPOSITORY)
