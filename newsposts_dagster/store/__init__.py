"""Typed rows and named transitions, for the tables that the stages share."""
