"""`newsposts.yaml`: the settings that each part owns, composed into one model."""

import io
import os
from ipaddress import IPv4Address
from pathlib import Path

from dotenv import dotenv_values
from pydantic import Field, IPvAnyAddress, model_validator

from newsposts_dagster.core.bounded_yaml import MAX_BYTES
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.files import decode, read_up_to
from newsposts_dagster.core.settings import BaseUrl, Settings, WebUrl, invalid, suggest
from newsposts_dagster.core.yaml_file import parse_settings
from newsposts_dagster.digest.settings import DigestSettings
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.store.retention import RetentionSettings
from newsposts_dagster.triage.settings import TriageSettings

CONFIG_FILE = "newsposts.yaml"
ENV_FILE = ".env"
LARGEST_ENV_FILE = 100_000


class DeskSettings(Settings):
    listen: IPvAnyAddress = Field(
        IPv4Address("127.0.0.1"), description="The address that the desk binds to when `up` starts. 0.0.0.0 is all."
    )


class Config(IngestSettings, RetentionSettings, TriageSettings, DraftingSettings, ReviewSettings, DigestSettings):
    heartbeat_url: WebUrl | None = Field(None, description="Requested after each poll that succeeds, for a monitor.")
    desk: DeskSettings = Field(default_factory=DeskSettings, description="The editors' web desk.")
    dagster_url: BaseUrl | None = Field(
        None, description="Where others reach Dagster's UI. Alerts link there. Default: where `up` starts it."
    )

    @model_validator(mode="after")
    def _channels_name_real_sources(self) -> "Config":
        names = self.named_sources
        for name, channel in self.channels.items():
            for source in channel.sources or ():
                if source not in names:
                    fault = f'no source is named "{source}"; {suggest(source, names)}'
                    raise invalid(fault, "channels", name, "sources")
        return self


def variables(folder: Path) -> dict[str, str]:
    """The variables of the folder's `.env`, overridden by the environment."""
    path = folder / ENV_FILE
    content = read_up_to(path, LARGEST_ENV_FILE) if path.is_file() else b""
    if len(content) > LARGEST_ENV_FILE:
        raise BadUsage(f"{ENV_FILE} is larger than the limit of {LARGEST_ENV_FILE // 1000} kB")
    from_file = dotenv_values(stream=io.StringIO(decode(content), newline=None), interpolate=False)
    return {name: value for name, value in from_file.items() if value is not None} | dict(os.environ)


def load_config(folder: Path) -> Config:
    path = folder / CONFIG_FILE
    if not path.is_file():
        raise BadUsage(f"there is no {CONFIG_FILE} in {folder}; run newsposts init, or name a home with --home")
    return parse_settings(CONFIG_FILE, read_up_to(path, MAX_BYTES), Config, variables(folder)).at_home(folder)
