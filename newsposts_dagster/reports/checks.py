"""The asset checks. They apply the same rules as the stages to stored rows, and list the rows that fail."""

from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import NamedTuple

from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.database import IN_RUN, Db, Run
from newsposts_dagster.core.diagnosis import Offender, Offenders

RECENT = timedelta(days=1)


class _StoredText(NamedTuple):
    item_hash: str
    channel: str
    draft: object  # JSON, which may be malformed
    text: str
    source_text: str


def _check_texts(rows: Iterable[_StoredText]) -> Offenders:
    """Under the rules recorded with each row, not today's."""
    found: Offenders = {"schema": [], "source_link": [], "grounding": []}
    for row in rows:
        name = f"{row.item_hash[:8]} {row.channel}"
        try:
            draft = Draft.model_validate(row.draft)
            rules = TextRules.of_draft(draft)
            # Once the source's text is pruned, the findings that were stored with the draft count.
            whole = draft.model_copy(update={"text": row.text}).whole_text
            findings = draft.findings_in(whole, row.source_text) if row.source_text else draft.findings
            if row.source_text and row.text == draft.text:
                findings = [*findings, *draft.verdict.findings]
            problems = {
                "schema": rules.thread_problems(row.text, draft.replies, draft.warning),
                "source_link": rules.link_problems(row.text, draft.link, draft.replies),
                "grounding": [*(finding.message for finding in findings), *draft.not_checked_remarks],
            }
        except ValueError:
            problems = {"schema": ["the stored draft is malformed, or its kind of channel cannot be loaded"]}
        for check, messages in problems.items():
            found[check] += [Offender(name, message, row.item_hash) for message in messages]
    return found


def check_claims(db: Db, run: Run) -> Offenders:
    """Each entry's link leads to the entry's own item, unless its source lists several stories at that link."""
    # One index look-up for each entry. The item is read only where the key names another.
    query = """WITH led AS MATERIALIZED (
                   SELECT id, item_hash, (
                       SELECT k.item_hash FROM item_keys k
                       WHERE key = left(encode(sha256(convert_to(canonical_url, 'UTF8')), 'hex'), 32)::uuid) AS holder
                   FROM entries WHERE partition_key = %(partition)s AND item_hash IS NOT NULL AND NOT shares_link)
               SELECT DISTINCT left(led.item_hash, 8) AS row,
                      coalesce('shares the address ' || canonical_url || ' with ' || left(holder, 8),
                               'has not claimed the address ' || canonical_url) AS problem, led.item_hash
               FROM led, LATERAL (SELECT canonical_url FROM entries WHERE id = led.id LIMIT 1) AS entry
               WHERE holder IS DISTINCT FROM led.item_hash
                 AND (SELECT same_as FROM items WHERE item_hash = holder) IS DISTINCT FROM led.item_hash"""
    return {"uniqueness": db.all(Offender, query, run.params)}


def check_drafts(db: Db, run: Run) -> Offenders:
    """The partition's drafts and the run's. A live run adds any with a finding that an editor has yet to decide."""
    drafts = db.all(
        _StoredText,
        """SELECT r.item_hash, d.key AS channel, d.value AS draft, coalesce(d.value ->> 'text', '') AS text,
                  r.source_text
           FROM revisions r, jsonb_each(checked_content(r.id, r.content)) d
           WHERE r.id IN (SELECT revision_id FROM items WHERE partition_key = %(partition)s
                          UNION SELECT id FROM revisions WHERE run_id = %(run_id)s
                          UNION SELECT id FROM reviews JOIN revisions ON id = revision_id
                                WHERE %(live)s AND closed_at IS NULL AND checked_content(id, content)
                                      @? '$.* ? (exists(@.findings[0]) || @.check == "failed")')""",
        run.params,
    )
    undrafted = f"""
        SELECT 'model' AS row, 'drafting is paused: ' || reason AS problem, NULL AS item_hash FROM drafting_pause
        WHERE %(live)s AND cause <> 'rate_limit'
        UNION ALL
        SELECT left(item_hash, 8), coalesce(reason, 'it has no draft'), item_hash FROM items
        WHERE status = 'failed' AND draft_failures > 0 AND {IN_RUN}"""
    return _check_texts(drafts) | {"all_drafted": db.all(Offender, undrafted, run.params)}


def sources_unread_in(db: Db, partition: str, problems: Collection[str]) -> dict[str, str]:
    """As a past hour ended: the sources whose last poll, in the day up to then, had one of these outcomes."""
    query = """WITH hour AS (SELECT to_timestamp(%(partition)s, 'YYYY-MM-DD-HH24:MI') + interval '1 hour' AS ended)
               SELECT source, concat(outcome, ': ', error) FROM hour, poll_outcomes o, unnest(sources) AS source
               WHERE outcome::text = ANY(%(problems)s) AND polled_at >= ended - interval '1 day' AND polled_at < ended
                 AND NOT EXISTS (SELECT FROM poll_outcomes later WHERE later.polled_at > o.polled_at
                                    AND later.polled_at < ended AND source = ANY(later.sources))"""
    return dict(db.all(tuple[str, str], query, {"partition": partition, "problems": list(problems)}))


def check_posts(db: Db, channel: str) -> Offenders:
    """The posts that moved or were corrected in the last day, which include all that this run wrote."""
    params = {"channel": channel, "recent": RECENT}
    recent = "p.channel = %(channel)s AND p.changed_at > now() - %(recent)s"
    texts = db.all(
        _StoredText,
        f"""SELECT p.item_hash, p.channel, checked_content(r.id, r.content) -> p.channel AS draft,
                   p.final_text AS text, r.source_text
            FROM publish_log p JOIN revisions r ON r.id = p.revision_id WHERE {recent}""",
        params,
    )
    unapproved = f"""
        SELECT left(p.item_hash, 8) || ' ' || p.channel AS row,
               'no decision approved this text for this channel' AS problem, p.item_hash
        FROM publish_log p WHERE {recent} AND NOT is_approved(p)
        UNION ALL
        SELECT left(p.item_hash, 8) || ' ' || p.channel, 'no decision approved reply ' || p.part, p.item_hash
        FROM post_replies p JOIN revisions r ON r.id = p.revision_id
        WHERE {recent} AND part_text(r.content -> p.channel, p.part) IS DISTINCT FROM p.final_text"""
    doubled = f"""
        SELECT left(p.item_hash, 8) || ' ' || p.channel AS row,
               'the platform has it as ' || string_agg(DISTINCT a.platform_post_id, ' and ') AS problem, p.item_hash
        FROM post_parts p JOIN publish_attempts a ON a.post_id = p.id
        WHERE {recent} AND NOT is_gone(p.id, a.platform_post_id)
        GROUP BY p.id, p.item_hash, p.channel HAVING count(DISTINCT a.platform_post_id) > 1"""
    queries = {"approval": unapproved, "uniqueness": doubled}
    return _check_texts(texts) | {check: db.all(Offender, query, params) for check, query in queries.items()}
