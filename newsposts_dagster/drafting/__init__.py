"""Turns items into revisions, with a model or from the headline."""
