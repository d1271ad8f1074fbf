"""The outbox: the channel, and the templates of its page and feed."""
