"""A Facebook Page: the channel, video uploads, and whether the public can see a post."""
