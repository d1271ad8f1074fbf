"""Audits a day's stored summaries and deliveries."""

from datetime import date

from newsposts_dagster.core.database import Db
from newsposts_dagster.digest.content import HEADLINE, Entry, citation_problems
from newsposts_dagster.digest.summariser import grounding_problems
from newsposts_dagster.reports.checks import Offender, Offenders


def check_summaries(db: Db, day: date) -> Offenders:
    found: Offenders = {"citations": [], "grounding": [], "all_summarised": []}
    query = "SELECT * FROM trend_summaries WHERE day = %s AND place > 0 AND summariser IS NOT NULL ORDER BY place"
    for row in db.execute(query, [day]):
        entry = Entry.model_validate(row._asdict())
        problems = {"citations": citation_problems(entry.key_points, entry.inputs)}
        if entry.summariser == HEADLINE:
            problems["all_summarised"] = entry.problems
        else:
            problems["grounding"] = grounding_problems(entry.title, entry.summary or "", entry.key_points, entry.inputs)
        for check, messages in problems.items():
            found[check] += [Offender(entry.inputs[0].item_hash[:8], message) for message in messages]
    return found


def check_deliveries(db: Db, day: date) -> Offenders:
    rows = db.execute("SELECT * FROM digest_deliveries WHERE day = %s AND state <> 'sent' ORDER BY recipient", [day])
    return {"delivered": [Offender(row.recipient, f"{row.state}: {row.error}") for row in rows]}
