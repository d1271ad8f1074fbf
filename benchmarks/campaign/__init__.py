"""The fault campaign: many deliveries under every fault at once, counted from the platforms' side."""
