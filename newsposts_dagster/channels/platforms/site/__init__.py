"""A static site: the channel, its git clone, and its pages and files."""
