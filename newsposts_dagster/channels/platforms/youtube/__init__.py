"""YouTube: the channel, and its resumable upload."""
