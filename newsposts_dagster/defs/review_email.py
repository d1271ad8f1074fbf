"""The sensor that sends review emails. It stands alone, so a slow mail server never delays a post."""

import dagster as dg

from newsposts_dagster.core.errors import Outage
from newsposts_dagster.core.text import count
from newsposts_dagster.defs.resources import Newsroom
from newsposts_dagster.review.asking import retire_unasked
from newsposts_dagster.review.email.sending import mail_reviews


@dg.sensor(minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
def review_email_sensor(newsroom: Newsroom) -> dg.SkipReason:
    """Emails the reviews that came between polls, that waited for review hours, or that an outage held up."""
    home = newsroom.home
    with newsroom.tick("review_email_sensor") as db:
        retire_unasked(db, home.config)
        try:
            asked = mail_reviews(home.store, db, home.config, patient=False)
        except Outage as error:
            return dg.SkipReason(str(error))
    return dg.SkipReason(f"Asked for {count(asked, 'decision')} by email.")
