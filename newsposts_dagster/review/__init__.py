"""Asks editors about drafts, in Slack and by email, keeps them informed, and times out what they do not answer."""
