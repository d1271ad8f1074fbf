"""Gives the digest the word filters of ingest and the event scorer of triage, since stages cannot import each other."""

from collections.abc import Sequence
from typing import Any

from newsposts_dagster.config import Config
from newsposts_dagster.ingest.filters import filter_reason


class DigestSorter:
    def __init__(self, config: Config) -> None:
        self._duplicates, self._sources = config.duplicates, config.named_sources

    def passes(self, source: str, title: str, summary: str, author: str, *categories: str) -> bool:
        rules = self._sources.get(source)
        return not (rules and filter_reason(rules.include, rules.exclude, title, summary, author, categories))

    def events(self, items: Sequence[Any]) -> dict[str, str]:
        from newsposts_dagster.triage.encoder import load_encoder, read_story
        from newsposts_dagster.triage.scorer import compare

        encoder, _ = load_encoder(self._duplicates)  # without one, words are compared; the poll warns of that
        stories = [read_story(encoder, i.item_hash, i.fresh_from, i.title, i.summary) for i in items]
        matches = compare(stories, self._duplicates)
        return {story.id: story.event for story, _ in zip(stories, matches, strict=True)}
