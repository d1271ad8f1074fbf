"""Compares items before any is drafted."""
