"""The triage stage: everything that happens to a new item between its claim and its draft."""

from collections.abc import Mapping
from typing import NamedTuple

from newsposts_dagster.core.database import Db, Run
from newsposts_dagster.triage.duplicates import flag_duplicates, model_problem
from newsposts_dagster.triage.ranking import update_ranking
from newsposts_dagster.triage.relevance import judge_relevance
from newsposts_dagster.triage.settings import TriageSettings
from newsposts_dagster.triage.source_weights import update_source_weights


class TriageResult(NamedTuple):
    flagged: int
    summary: str
    model_problem: str | None  # why the latest comparison went without the sentence model


def triage_items(db: Db, settings: TriageSettings, run: Run, weights: Mapping[str, float]) -> TriageResult:
    """`weights` has each configured source's weight."""
    update_source_weights(db, weights)
    relevance, flags = judge_relevance(db, settings, run), flag_duplicates(db, settings, run)
    update_ranking(db, settings)
    return TriageResult(flags.flagged, f"{relevance.summary} {flags.summary}".strip(), model_problem(db))
