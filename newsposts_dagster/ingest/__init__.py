"""Reads sources, and claims each story once."""
