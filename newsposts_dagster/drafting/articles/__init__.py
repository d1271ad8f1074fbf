"""Articles for a site, by a model or by a person."""
