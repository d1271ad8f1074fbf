"""LinkedIn: the channel, and the markup of its posts."""
