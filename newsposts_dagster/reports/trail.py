"""`newsposts why`: finds an item, explains its score, and lists all that has happened to it."""

import re
from datetime import datetime
from typing import NamedTuple

from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import count
from newsposts_dagster.rules.identity import link_keys
from newsposts_dagster.rules.links import absolute, canonical_url
from newsposts_dagster.store.item_keys import holder
from newsposts_dagster.store.items import Item, select_items


def matching_items(db: Db, given: str) -> list[Item]:
    """Up to two: by a hash, a prefix of one, or any link that names an item."""
    url = absolute(given)
    prefix = (holder(db, link_keys(url, canonical_url(url))) or "") if url else given.strip().lower()
    if not re.fullmatch("[0-9a-f]{1,64}", prefix):
        return []
    return select_items(db, "WHERE item_hash >= %s AND item_hash < %s LIMIT 2", [prefix, f"{prefix}g"])


def find_item(db: Db, given: str) -> Item:
    rows = matching_items(db, given)
    if len(rows) > 1:
        raise Refused(f"more than one item starts with {given}; give more of its hash")
    if not rows:
        raise Refused(f"no source has shown {given}" if absolute(given) else f'there is no item "{given}"')
    return rows[0]


class TrailStep(NamedTuple):
    at: datetime
    step: str
    detail: str


def trail(db: Db, item_hash: str) -> list[TrailStep]:
    """Oldest first."""
    query = f"SELECT at, step, detail FROM ({_TRAIL}) AS steps ORDER BY at, place, detail"
    return db.all(TrailStep, query, {"item": item_hash})


class ScoreParts(NamedTuple):
    score: float
    weight: float
    engagement: float
    coverage: float
    outlets: int
    relevance: float
    why: str | None  # the model's reason for the relevance
    freshness: float
    learned: float
    learned_why: str | None


def explain_score(db: Db, item_hash: str) -> str:
    query = """SELECT score, weight, engagement, coverage, outlets, s.relevance, why, freshness, learned, learned_why
               FROM scores s LEFT JOIN relevance r USING (item_hash) WHERE item_hash = %s"""
    s = db.one(ScoreParts, query, [item_hash])
    parts = (
        f"weight {s.weight:.3g}",
        f"engagement {s.engagement:.3g}",
        f"coverage {s.coverage:.3g} ({count(s.outlets, 'outlet')})",
        f"relevance {s.relevance:.3g}" + (f" ({s.why})" if s.why else ""),
        f"freshness {s.freshness:.3g}",
        *([f"learned {s.learned:.3g} ({s.learned_why})"] if s.learned_why else []),
    )
    return f"score {s.score:.3g} = {' × '.join(parts)}"


_TRAIL = """
SELECT seen_at AS at, 1 AS place, 'seen' AS step,
       concat('in ', source, ' as "', title, '"', ' at ' || nullif(link, ''),
              CASE WHEN baseline THEN ' (baseline)' WHEN NOT passed THEN ' (filtered)' END) AS detail
FROM entries WHERE item_hash = %(item)s
UNION ALL
SELECT seen_at, 2, 'source changed', concat('to "', title, '"', ': ' || nullif(summary, ''))
FROM source_versions WHERE item_hash = %(item)s AND version > 0
UNION ALL
SELECT seen_at, 12, 'article changed',
       concat(CASE kind WHEN 'gone' THEN 'it is gone' ELSE concat('a new ', kind, ': "', new_words, '"') END,
              CASE WHEN undone THEN ' (since undone)' END)
FROM article_changes WHERE item_hash = %(item)s
UNION ALL
SELECT DISTINCT dismissed_at, 12, 'left as posted', 'by ' || editor
FROM article_changes WHERE item_hash = %(item)s AND editor IS NOT NULL
UNION ALL
SELECT compared_at, 2, 'flagged', concat('possible duplicate of ', left(duplicate_of, 8), ': ', duplicate_reason)
FROM items WHERE item_hash = %(item)s AND duplicate_of IS NOT NULL
UNION ALL
SELECT said_at, 2, 'not a repeat', concat('of ', left(earlier, 8), ', said ', editor)
FROM not_repeats WHERE item_hash = %(item)s
UNION ALL
SELECT r.created_at, 4, 'model was shown', array_to_string(
           ARRAY(SELECT format('rule %%s ("%%s")', id, text) FROM house_rules
                 WHERE id = ANY (l.house_rules) ORDER BY id)
           || ARRAY(SELECT format('example %%s ("%%s")', e.id, left(i.title, 60))
                    FROM approved_edits e JOIN publish_log p ON p.id = e.post_id JOIN items i USING (item_hash)
                    WHERE e.id = ANY (l.examples) ORDER BY array_position(l.examples, e.id)), '; ')
FROM revisions r JOIN revision_lessons l ON l.revision_id = r.id WHERE r.item_hash = %(item)s
UNION ALL
SELECT requested_at, 3, 'draft requested', concat('by ', editor, ': ' || note)
FROM draft_requests WHERE item_hash = %(item)s
UNION ALL
SELECT called_at, 4, 'model call',
       concat(model, ', ', coalesce((prompt_tokens + completion_tokens)::text, 'unknown'), ' tokens, ',
              coalesce('$' || cost_usd, 'cost unknown'))
FROM model_calls WHERE item_hash = %(item)s
UNION ALL
SELECT r.created_at, 5, CASE r.origin WHEN 'draft' THEN 'drafted' WHEN 'edit' THEN 'edited' ELSE r.origin END,
       concat('revision ', r.id, ', ', d.channel, ' (', coalesce(r.editor, d.drafter), ', ' || r.role, '): ', d.text,
              (SELECT string_agg(format(' · reply %%s: %%s', part, text), '' ORDER BY part)
               FROM jsonb_array_elements_text(r.content -> d.channel -> 'replies') WITH ORDINALITY AS t (text, part)),
              (SELECT string_agg(format(' · image %%s: %%s', place, image ->> 'alt'), '' ORDER BY place)
               FROM jsonb_array_elements(r.content -> d.channel -> 'images') WITH ORDINALITY AS t (image, place)),
              ' · content warning: ' || (r.content -> d.channel ->> 'warning'))
FROM revisions r JOIN drafts d ON d.revision_id = r.id WHERE r.item_hash = %(item)s
UNION ALL
SELECT coalesce(c.read_at, r.created_at), 5.5, said.step, concat('revision ', r.id, ', ', d.key, ': ', said.words)
FROM revisions r LEFT JOIN edit_checks c ON c.revision_id = r.id, jsonb_each(checked_content(r.id, r.content)) d,
LATERAL (SELECT 'finding' AS step, finding ->> 'message' AS words
         FROM jsonb_array_elements(d.value -> 'findings') AS finding
         UNION ALL SELECT 'not checked', d.value ->> 'check_failure' WHERE d.value ->> 'check' = 'failed') AS said
WHERE r.item_hash = %(item)s
UNION ALL
SELECT coalesce(asked_at, card_tried_at), 6, CASE WHEN asked_at IS NULL THEN 'not asked yet' ELSE 'asked' END,
       concat('revision ', revision_id, CASE WHEN card = 'sent' THEN ' in Slack' END, ': ' || card_error)
FROM reviews WHERE item_hash = %(item)s AND coalesce(asked_at, card_tried_at) IS NOT NULL
UNION ALL
SELECT passed_at, 7, 'passed on',
       concat('revision ', revision_id, ' by ', editor, ' (', door, ') as ', role, ', to the ', passed_to, 's',
              ': ' || note)
FROM passes WHERE item_hash = %(item)s
UNION ALL
SELECT refused_at, 7, 'refused', concat(action, ' by ', who, ' (', door, '): ', reason)
FROM refusals WHERE item_hash = %(item)s
UNION ALL
SELECT decided_at, 8, replace(verdict::text, '_', ' '),
       concat('revision ', revision_id, ' by ' || editor || ' (' || door || ')', ' as ' || role,
              ' for ' || nullif(array_to_string(channels, ', '), ''), ': ' || note,
              '; verified ' || nullif(array_to_string(verified, ', '), ''))
FROM decisions WHERE item_hash = %(item)s
UNION ALL
SELECT a.at, 9, replace(a.event, '_', ' '),
       concat(p.channel, ', reply ' || nullif(p.part, 0), ', attempt ', a.attempt, ': ' || a.detail)
FROM publish_attempts a JOIN post_parts p ON p.id = a.post_id WHERE p.item_hash = %(item)s
UNION ALL
SELECT a.acted_at, 10,
       CASE a.action WHEN 'correct' THEN 'correction asked' WHEN 'retract' THEN 'retraction asked'
                     WHEN 'reschedule' THEN 'rescheduled' WHEN 'waive' THEN 'released' ELSE 'resolved' END,
       concat(p.channel, ', reply ' || nullif(p.part, 0),
              CASE WHEN a.action IN ('posted', 'resend', 'drop') THEN ': ' || a.action END,
              ' by ', a.editor, ' as ' || a.role, ' ' || a.detail)
FROM post_actions a JOIN post_parts p ON p.id = a.post_id WHERE p.item_hash = %(item)s
UNION ALL
SELECT q.changed_at, 10, q.name || ' ' || q.state, concat(p.channel, ', reply ' || nullif(p.part, 0), ': ' || q.error)
FROM latest_requests q JOIN post_parts p ON p.id = q.post_id WHERE p.item_hash = %(item)s
UNION ALL
SELECT CASE WHEN state = 'published' THEN published_at ELSE changed_at END, 11,
       replace(state::text, '_', ' '), concat(channel, ': ' || coalesce(error, url))
FROM posts WHERE item_hash = %(item)s
UNION ALL
SELECT CASE WHEN state = 'published' THEN published_at ELSE changed_at END, 11,
       replace(state::text, '_', ' '), concat(channel, ', reply ', part, ': ' || coalesce(error, url))
FROM post_replies WHERE item_hash = %(item)s
UNION ALL
SELECT i.first_seen_at, 0, CASE i.kind WHEN 'again' THEN 'shared again' ELSE i.kind END,
       CASE item_hash WHEN %(item)s THEN concat('about the same story as ', left(original, 8))
                      ELSE concat('as ', left(item_hash, 8), ', which is ', replace(i.status::text, '_', ' ')) END
FROM follow_ups JOIN items i USING (item_hash) WHERE %(item)s IN (item_hash, original)
"""
