"""What each poll does for hooks and subscriptions, once its sources are read."""

from newsposts_dagster.core.database import Db
from newsposts_dagster.ingest.push.hooks import follow_sources
from newsposts_dagster.ingest.push.websub import keep_subscriptions
from newsposts_dagster.ingest.settings import IngestSettings


def keep_up(db: Db, settings: IngestSettings) -> None:
    follow_sources(db, settings)
    keep_subscriptions(db, settings)
