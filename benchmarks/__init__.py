"""Measurements and campaigns. Each has its own make target or module to run."""
