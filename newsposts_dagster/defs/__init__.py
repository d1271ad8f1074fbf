"""Dagster assets, checks, jobs, schedules and sensors. Each calls one stage and reports on it."""
