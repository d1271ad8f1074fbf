"""Watches news sources, drafts posts, has an editor approve them, and publishes each exactly once."""
