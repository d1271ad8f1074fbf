"""What can be published (a post, an article, a clip), its text rules and its draft."""
