"""Finds what a draft says and its source does not. It compares words, and knows nothing of what is true."""

from newsposts_dagster.rules.finding import Finding
from newsposts_dagster.rules.grounding.check import check_grounding

__all__ = ["Finding", "check_grounding"]
