"""Sends messages to our own people, each once: Slack cards, notes, alerts, review emails and the digest."""
