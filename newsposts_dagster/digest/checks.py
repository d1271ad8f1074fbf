"""Audits a day's stored summaries and deliveries."""

from datetime import date

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.diagnosis import Offender, Offenders
from newsposts_dagster.digest.content import HEADLINE, citation_problems
from newsposts_dagster.digest.summaries import load_entries
from newsposts_dagster.digest.summariser import grounding_problems


def check_summaries(db: Db, day: date) -> Offenders:
    found: Offenders = {"citations": [], "grounding": [], "all_summarised": []}
    for entry in load_entries(db, day):
        problems = {"citations": citation_problems(entry.key_points, entry.inputs)}
        if entry.summariser == HEADLINE:
            problems["all_summarised"] = entry.problems
        else:
            problems["grounding"] = grounding_problems(entry.title, entry.summary or "", entry.key_points, entry.inputs)
        for check, messages in problems.items():
            lead = entry.inputs[0].item_hash
            found[check] += [Offender(lead[:8], message, lead) for message in messages]
    return found


def check_deliveries(db: Db, day: date) -> Offenders:
    query = """SELECT recipient AS row, concat(state, ': ', error) AS problem FROM digest_deliveries
               WHERE day = %s AND state <> 'sent' ORDER BY recipient"""
    return {"delivered": db.all(Offender, query, [day])}
