"""What assets, jobs, steps, sensors and schedules are called in Dagster.

A name starts with the prefix for the user's own Dagster, if any, and then with its newsroom, unless that is main.
"""

import os
import re
from dataclasses import dataclass

import dagster as dg

from newsposts_dagster.channels.settings import asset_name
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.core.newsrooms import MAIN
from newsposts_dagster.runtime.home import DAGSTER_PREFIX

GROUP = "newsposts"
POSTS = "posts"
_JOIN = "__"  # as Dagster joins the parts of a key to name its step


def _home_prefix() -> list[str]:
    """From the environment and not the config, since it must not change while the definitions are loaded."""
    prefix = os.environ.get(DAGSTER_PREFIX)
    parts = prefix.split("/") if prefix else []
    if not all(re.fullmatch("[A-Za-z0-9]+(_[A-Za-z0-9]+)*", part) for part in parts):
        raise BadUsage(f"{DAGSTER_PREFIX} takes letters, digits, single _ and /, as in news or editorial/social_desk")
    return parts


def prefixed(name: str) -> str:
    """Of a sensor, a schedule, or a job or step that serves every newsroom."""
    return _JOIN.join([*_home_prefix(), name])


@dataclass(frozen=True)
class Names:
    newsroom: str

    @property
    def _prefix(self) -> list[str]:
        name = asset_name(self.newsroom)
        own = [] if self.newsroom == MAIN else [name.title() if name == POSTS else name]  # posts/* is main's
        return [*_home_prefix(), *own]

    @property
    def group(self) -> str:
        return "_".join([GROUP, *self._prefix])

    def asset(self, *path: str) -> dg.AssetKey:
        return dg.AssetKey([*self._prefix, *path])

    def post(self, channel: str) -> dg.AssetKey:
        return self.asset(POSTS, asset_name(channel))

    def job(self, name: str) -> str:
        """Or a step."""
        return _JOIN.join([*self._prefix, name])

    def plain_asset(self, key: dg.AssetKey) -> str:
        """One of this newsroom's keys, as main would have it."""
        return "/".join(key.path[len(self._prefix) :])


def plain_name(job_or_step: str) -> str:
    """As main would have it, with no prefix."""
    return job_or_step.rpartition(_JOIN)[2]
