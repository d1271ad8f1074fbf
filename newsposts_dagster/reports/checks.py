"""Audits stored rows with the functions that guarded them on their way in. Each check lists its offenders."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from psycopg.rows import tuple_row
from pydantic import ValidationError

from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.database import IN_RUN, Db, Run

RECENT = timedelta(days=1)


@dataclass(frozen=True)
class Offender:
    row: str
    problem: str


Offenders = dict[str, list[Offender]]


def _rows(db: Db, query: str, params: dict[str, Any]) -> list[Offender]:
    return [Offender(*row) for row in db.cursor(row_factory=tuple_row).execute(query, params)]


def _check_texts(rows: Iterable[Any]) -> Offenders:
    """Under the rules recorded with each row, not today's."""
    found: Offenders = {"schema": [], "source_link": [], "grounding": []}
    for row in rows:
        name = f"{row.item_hash[:8]} {row.channel}"
        try:
            draft = Draft.model_validate(row.draft)
            # Once retention has taken the source's text, what was found at the time stands.
            findings = draft.findings_in(row.text, row.source_text) if row.source_text else draft.findings
            problems = {
                "schema": draft.rules.text_problems(row.text),
                "source_link": draft.rules.link_problems(row.text, draft.link),
                "grounding": [finding.message for finding in findings],
            }
        except (ValidationError, ValueError):
            problems = {"schema": ["the stored draft is malformed, or its kind of channel cannot be loaded"]}
        for check, messages in problems.items():
            found[check] += [Offender(name, message) for message in messages]
    return found


def check_claims(db: Db, run: Run) -> Offenders:
    """Each entry's link leads to the entry's own item, unless its source lists several stories at that link."""
    # One probe an entry, and a look at the item only where the key does not lead straight to it.
    query = """WITH led AS MATERIALIZED (
                   SELECT id, item_hash, (
                       SELECT k.item_hash FROM item_keys k
                       WHERE key = left(encode(sha256(convert_to(canonical_url, 'UTF8')), 'hex'), 32)::uuid) AS holder
                   FROM entries WHERE partition_key = %(partition)s AND item_hash IS NOT NULL AND NOT shares_link)
               SELECT DISTINCT left(led.item_hash, 8),
                      coalesce('shares the address ' || canonical_url || ' with ' || left(holder, 8),
                               'has not claimed the address ' || canonical_url)
               FROM led, LATERAL (SELECT canonical_url FROM entries WHERE id = led.id LIMIT 1) AS entry
               WHERE holder IS DISTINCT FROM led.item_hash
                 AND (SELECT same_as FROM items WHERE item_hash = holder) IS DISTINCT FROM led.item_hash"""
    return {"uniqueness": _rows(db, query, run.params)}


def check_drafts(db: Db, run: Run, most_failures: int) -> Offenders:
    drafts = db.execute(
        """SELECT r.item_hash, d.key AS channel, d.value AS draft, d.value ->> 'text' AS text, r.source_text
           FROM revisions r, jsonb_each(r.content) d
           WHERE r.id IN (SELECT revision_id FROM items WHERE partition_key = %(partition)s
                          UNION SELECT id FROM revisions WHERE run_id = %(run_id)s)""",
        run.params,
    )
    given_up = f"""SELECT left(item_hash, 8), reason FROM items
                  WHERE status = 'failed' AND draft_failures >= %(most)s
                    AND {IN_RUN}"""
    return _check_texts(drafts) | {"all_drafted": _rows(db, given_up, {**run.params, "most": most_failures})}


def check_posts(db: Db, channel: str) -> Offenders:
    """The posts that moved or were corrected in the last day, which include all that this run wrote."""
    params = {"channel": channel, "recent": RECENT}
    recent = "p.channel = %(channel)s AND p.changed_at > now() - %(recent)s"
    texts = db.execute(
        f"""SELECT p.item_hash, p.channel, r.content -> p.channel AS draft, p.final_text AS text, r.source_text
            FROM publish_log p JOIN revisions r ON r.id = p.revision_id WHERE {recent}""",
        params,
    )
    unapproved = f"""
        SELECT left(p.item_hash, 8) || ' ' || p.channel, 'no decision approved this text for this channel'
        FROM publish_log p WHERE {recent} AND NOT is_approved(p)"""
    doubled = f"""
        SELECT left(p.item_hash, 8) || ' ' || p.channel,
               'the platform has it as ' || string_agg(DISTINCT a.platform_post_id, ' and ')
        FROM publish_log p JOIN publish_attempts a ON a.post_id = p.id
        WHERE {recent} AND NOT is_gone(p.id, a.platform_post_id)
        GROUP BY p.id HAVING count(DISTINCT a.platform_post_id) > 1"""
    return _check_texts(texts) | {"approval": _rows(db, unapproved, params), "uniqueness": _rows(db, doubled, params)}
