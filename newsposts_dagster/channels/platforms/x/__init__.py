"""X: the channel, and how it counts length."""
