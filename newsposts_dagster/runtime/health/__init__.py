"""Looks for the problems that no table shows, and tells monitors."""
