"""The exact checks: numbers, dates, names, quotes, links and mentions. Meaning is left to `drafting.verifier`."""

from newsposts_dagster.rules.finding import Finding
from newsposts_dagster.rules.grounding.check import check_grounding

__all__ = ["Finding", "check_grounding"]
