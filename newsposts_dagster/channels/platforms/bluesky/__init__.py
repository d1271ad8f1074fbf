"""Bluesky: the channel, and a draft as its record."""
