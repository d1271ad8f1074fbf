"""Dagster's UI under `up`, behind a sign-in."""
