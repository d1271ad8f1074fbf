"""The settings that drafting reads."""

from newsposts_dagster.channels.settings import ChannelSettings
from newsposts_dagster.core.model import WithModel


class DraftingSettings(ChannelSettings, WithModel):
    pass
