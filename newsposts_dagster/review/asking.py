"""TRANSITIONAL"""

from newsposts_dagster.review.deadlines import start_clock as start_clock
from newsposts_dagster.store.items import expire_unasked


def retire_unasked(db, settings):
    expire_unasked(db, settings.max_age)
