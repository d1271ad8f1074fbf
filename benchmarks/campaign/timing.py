"""The campaign's clock, in seconds. It is the product's, scaled down."""

TIMEOUT = 2.0  # an attempt's deadline
SETTLE = 1.0
LAG = 0.7  # of timelines
LATENCY = 0.15  # of a request that publishes, so that mishaps meet some in flight
FROZEN = TIMEOUT + SETTLE + 1  # long enough for another worker to act on the frozen one's post
PATIENCE = TIMEOUT + LAG + 1  # an editor believes "not found" only from a search this long after the deadline
STALLED = 25  # without progress, after which a round moves on, and what is left counts as lost
