"""The Dagster code location. To merge it into your own, see docs/own-dagster.md."""

import dagster as dg

from newsposts_dagster.defs import decisions, digest, health, ingest, metrics_and_audit, posts, recovery, review, upkeep
from newsposts_dagster.defs.resources import Newsroom, in_own_instance
from newsposts_dagster.defs.scopes import load_scopes
from newsposts_dagster.runtime.dagster.names import Names
from newsposts_dagster.runtime.home import current_home


def build() -> dg.Definitions:
    """From the config as it is now. They set no executor, IO manager or logger, so they merge with any others."""
    scopes = load_scopes(current_home())
    parts = (ingest, review, decisions, recovery, posts, metrics_and_audit, digest, health, upkeep)
    return dg.Definitions.merge(
        dg.Definitions(resources={"newsposts": Newsroom()}), *(part.definitions(scopes) for part in parts)
    )


def post_assets() -> list[dg.AssetKey]:
    """The key of each channel's `posts/<channel>`, in every newsroom, for other assets to depend on."""
    newsrooms = current_home().config.all_newsrooms
    return [Names(name).post(channel) for name, config in newsrooms.items() for channel in config.channels]


# The executor is for backfills.
defs = dg.Definitions.merge(build(), dg.Definitions(executor=dg.in_process_executor if in_own_instance() else None))
