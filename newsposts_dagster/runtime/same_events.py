"""Lends triage's same-event scorer to the digest, since one stage cannot import another."""

from collections.abc import Sequence
from typing import Any

from newsposts_dagster.reports.digest.choosing import Grouper
from newsposts_dagster.triage.settings import TriageSettings


def same_events(settings: TriageSettings) -> Grouper:
    def group(items: Sequence[Any]) -> dict[str, str]:
        from newsposts_dagster.triage.encoder import load_encoder, read_story
        from newsposts_dagster.triage.scorer import compare

        encoder, _ = load_encoder(settings.duplicates)  # without one, words are compared; the poll warns of that
        stories = [read_story(encoder, i.item_hash, i.fresh_from, i.title, i.summary) for i in items]
        matches = compare(stories, settings.duplicates)
        return {story.id: story.event for story, _ in zip(stories, matches, strict=True)}

    return group
