from benchmarks.campaign.rounds import Results, play_round


def test_a_short_campaign_breaks_no_promise():
    results = Results()
    play_round(results, seed=1, stories=25, accounts=1, rate=0.3)
    assert results.breaches == {}
    assert results.total["adopted"] > 0


def test_the_campaign_notices_a_broken_protocol():
    results = Results()
    play_round(results, seed=1, stories=15, accounts=1, rate=0.5, sabotage="take-unknown-for-unsent")
    assert results.breaches["duplicates"] > 0
