"""The triage stage: everything that happens to a new item between its claim and its draft."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from newsposts_dagster.core.database import Db, Run
from newsposts_dagster.triage.duplicates import FlagResult, flag_best_of_burst, flag_duplicates, model_problem
from newsposts_dagster.triage.ranking import update_ranking
from newsposts_dagster.triage.relevance import judge_relevance
from newsposts_dagster.triage.settings import TriageSettings
from newsposts_dagster.triage.source_weights import update_source_weights


class TriageResult(NamedTuple):
    flagged: int
    summary: str
    model_problem: str | None  # why the latest comparison went without the sentence model


def triage_items(
    db: Db,
    settings: TriageSettings,
    run: Run,
    weights: Mapping[str, float],
    meanwhile: Callable[[], object] | None = None,
) -> TriageResult:
    """`weights` has each configured source's weight.

    In a burst, `meanwhile` is called as soon as the most promising stories can be drafted.
    """
    update_source_weights(db, weights)
    relevance, flags = judge_relevance(db, settings, run), FlagResult()
    if meanwhile and flag_best_of_burst(db, settings, run, flags):
        update_ranking(db, settings)
        meanwhile()
    flag_duplicates(db, settings, run, flags)
    update_ranking(db, settings)
    return TriageResult(flags.flagged, f"{relevance.summary} {flags.summary}".strip(), model_problem(db))
