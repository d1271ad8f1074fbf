"""The `sources` section of the config, and the settings for polling."""

import pkgutil
from datetime import timedelta
from typing import Annotated, Any

from pydantic import Field, PlainValidator, model_validator

from newsposts_dagster.core.general_settings import General
from newsposts_dagster.core.settings import Period, invalid, suggest
from newsposts_dagster.ingest.sources.base import Source
from newsposts_dagster.rules.polling import SLOWEST, poll_interval
from newsposts_dagster.store.entries import IMPORTED_LABEL, SUBMITTED_LABEL

KINDS = {
    "feed": "FeedSource",
    "devto": "DevTo",
    "github": "GitHub",
    "googlenews": "GoogleNews",
    "hackernews": "HackerNews",
    "medium": "Medium",
    "producthunt": "ProductHunt",
    "reddit": "Reddit",
    "sitemap": "Sitemap",
    "youtube": "YouTubeSource",
}


def _source(given: Any) -> Source:
    if isinstance(given, Source):
        return given
    fields = given if isinstance(given, dict) else {"url": given}
    kind = str(fields.get("kind") or "feed")
    if kind not in KINDS:
        raise invalid(f'unknown kind "{kind}"; {suggest(kind, KINDS)}', "kind")
    source: type[Source] = pkgutil.resolve_name(f"newsposts_dagster.ingest.sources.{kind}:{KINDS[kind]}")
    return source.model_validate(fields)


class IngestSettings(General):
    sources: list[Annotated[Source, PlainValidator(_source)]] = Field(
        [], fail_fast=True, description="Feeds' addresses, or sources with the keys below."
    )
    poll_every: Period | None = Field(
        None, description="How often a source is polled. Default: by how often it publishes, from 2m to 30m."
    )
    websub: bool = Field(
        True, description="With `public_url`, subscribe at the hubs that feeds name. See [push](push.md)."
    )
    first_poll: int = Field(3, ge=0, description="How many of a new source's newest fresh entries go on.")
    poll_runs: int = Field(1, ge=1, le=12, description="How many runs split each poll's sources and drafts.")

    @model_validator(mode="after")
    def _distinct_sources(self) -> "IngestSettings":
        seen = set()
        for index, source in enumerate(self.sources):
            if source.label in seen:
                raise invalid(f'"{source.label}" is listed twice; remove one or give it a name', "sources", index)
            if source.label in (SUBMITTED_LABEL, IMPORTED_LABEL):
                raise invalid(
                    f'"{source.label}" marks stories that no source gave; choose another', "sources", index, "name"
                )
            if both := {word.casefold() for word in source.include} & {word.casefold() for word in source.exclude}:
                raise invalid(f'"{min(both)}" is in `include` too; remove one', "sources", index, "exclude")
            seen.add(source.label)
        return self

    @property
    def named_sources(self) -> dict[str, Source]:
        return {source.label: source for source in self.sources}

    def own_host(self, source: str) -> str | None:
        return next((each.host for each in self.sources if each.label == source), None)

    def fixed_interval(self, source: Source) -> timedelta | None:
        return source.every or self.poll_every

    def interval(self, source: Source) -> timedelta:
        """As far as the config can tell. `interval_of` also knows how often the source publishes."""
        return self.fixed_interval(source) or poll_interval(None, timedelta(0), self.max_age)

    @property
    def slowest_poll(self) -> timedelta:
        return SLOWEST
