from benchmarks.campaign.rounds import Results, play_round


def test_a_short_campaign_breaks_no_promise():
    results = Results()
    play_round(results, seed=1, stories=25, accounts=1, rate=0.3)
    assert results.breaches == {}
    assert results.total["adopted"] > 0


def test_the_campaign_notices_a_broken_protocol():
    results = Results()
    kinds = ("x", "facebook-video")
    play_round(results, seed=1, stories=15, accounts=1, rate=0.5, sabotage="take-unknown-for-unsent", kinds=kinds)
    assert all(results.kinds[kind]["duplicates"] for kind in kinds)
