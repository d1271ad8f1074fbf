"""WordPress: the channel, its REST API, and a draft as its HTML."""
