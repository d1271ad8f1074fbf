"""From a feed's bytes to entries with the publisher's own links."""
