"""What a newsroom's assets, jobs and steps are called in Dagster. Main's have no prefix."""

from dataclasses import dataclass

import dagster as dg

from newsposts_dagster.channels.settings import asset_name
from newsposts_dagster.core.newsrooms import MAIN

GROUP = "newsposts"
POSTS = "posts"
_JOIN = "__"  # as Dagster joins the parts of a key to name its step


@dataclass(frozen=True)
class Names:
    newsroom: str

    @property
    def _prefix(self) -> list[str]:
        name = asset_name(self.newsroom)
        return [] if self.newsroom == MAIN else [name.title() if name == POSTS else name]  # posts/* is main's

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
    """As main would have it."""
    return job_or_step.rpartition(_JOIN)[2]
