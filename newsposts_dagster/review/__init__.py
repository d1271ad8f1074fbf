"""Decisions, and the doors that lead to them."""
