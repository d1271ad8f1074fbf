"""Where posts go. `base.py` is what a platform implements, and `text_rules.py` decides how long a post may be."""
