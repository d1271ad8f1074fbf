"""Backups, and pruning."""
