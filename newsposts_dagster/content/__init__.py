"""What can be published (a post, an article, a clip), and its draft. Nothing here knows a platform."""
