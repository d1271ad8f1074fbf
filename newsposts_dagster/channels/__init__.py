"""One file a platform, and the rules and drafts that all of them share."""
