import pytest

from benchmarks.campaign.guards import GUARDS, breaches_without
from benchmarks.campaign.rounds import Results, play_round
from newsposts_dagster_tests.fakes.platforms import PLATFORMS
from newsposts_dagster_tests.newsroom import REPOSITORY


def test_a_short_campaign_breaks_no_promise():
    results = Results()
    play_round(results, 1, "restore", stories=12, accounts=1, rate=0.15)
    assert results.breaches == {}, results.trails
    assert results.total["deliveries"] == 12 * len(PLATFORMS)
    assert results.total["adopted"] and results.total["settled by a person"]


def test_the_campaign_notices_a_missing_guard():
    assert "duplicates" in breaches_without(GUARDS["unknown-outcome"], stories=10)


@pytest.mark.parametrize("guard", GUARDS.values(), ids=GUARDS)
def test_each_guard_can_still_be_removed(guard):
    text = "" if guard.file.startswith("sql/") else (REPOSITORY / guard.file).read_text()
    assert guard.removed_from(text) != text
