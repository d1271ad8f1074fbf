"""The alert that stays open while the verifier keeps failing."""

from newsposts_dagster.core.database import Db
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.verifier import CAPPED, TURNED_OFF
from newsposts_dagster.store.alerts import AlertCode, clear_alert, raise_alert

FAILURES_IN_A_ROW = 3  # revisions. Fewer are enough if it has checked none
REVISIONS_SEARCHED = 200

# For each of the latest revisions that it was asked about, why it failed. Null if it gave any verdict.
_FAILURES = """
SELECT CASE WHEN count(why) = count(*) THEN min(why) END
FROM (SELECT id, origin, content FROM revisions ORDER BY id DESC LIMIT %(searched)s) r,
LATERAL (SELECT value ->> 'check_failure' AS why FROM jsonb_each(r.content)
         WHERE r.origin = 'draft' AND value ->> 'check' IN ('done', 'failed')
         UNION ALL
         SELECT value ->> 'not_checked' FROM edit_checks c, jsonb_each(c.verdicts) WHERE c.revision_id = r.id) AS asked
WHERE why IS NULL OR why <> ALL(%(not_asked)s::text[])
GROUP BY r.id ORDER BY r.id DESC LIMIT %(latest)s"""


def watch_verifier(db: Db, settings: DraftingSettings) -> None:
    not_asked = [CAPPED.not_checked, TURNED_OFF.not_checked]
    params = {"searched": REVISIONS_SEARCHED, "latest": FAILURES_IN_A_ROW, "not_asked": not_asked}
    failures = [why for (why,) in db.all(tuple[str | None], _FAILURES, params)]
    if settings.verifier and failures and all(failures):
        message = (
            f"Drafts are not being checked by {settings.verifier.name}: {failures[0]}.\n"
            "Run newsposts doctor, or name another grounding.model. This clears when a draft is checked."
        )
        raise_alert(db, AlertCode.VERIFIER_FAILING, message)
    else:
        clear_alert(db, AlertCode.VERIFIER_FAILING)
