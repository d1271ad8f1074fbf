"""Keeps the need of each open review up to date, and tells editors who is needed."""

from collections.abc import Sequence

from newsposts_dagster.clients.slack.blocks import Block, line, mentioning, rich, words
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.general_settings import Editor
from newsposts_dagster.core.roles import with_article
from newsposts_dagster.core.text import shorten
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.slack.notes import literal, queue_note
from newsposts_dagster.store.needs import Need, load_needs, record_needs
from newsposts_dagster.store.reviews import select_reviews

MOST_NAMED = 20


def refresh_needs(db: Db, settings: ReviewSettings, revision_ids: Sequence[int] | None = None) -> None:
    """For these reviews, or all that are open. The rules may have changed since they were drafted, or the story."""
    query = """SELECT revision_id FROM reviews v WHERE closed_at IS NULL
               AND (%s OR EXISTS (SELECT FROM reservations r WHERE r.revision_id = v.revision_id))"""
    rules = settings.review.senior_for
    for revision_id in record_needs(db, rules, revision_ids or db.all(int, query, [rules.is_set])):
        mention_in_thread(db, settings, revision_id)


def _needed(settings: ReviewSettings, need: Need) -> list[Editor]:
    """Seniors may approve anything, but are called only if a senior is needed, or there is no editor."""
    exactly = [editor for editor in settings.editors if editor.role == need.role]
    return (exactly or settings.with_role(need.role))[:MOST_NAMED]


def _reasons(need: Need) -> list[str]:
    return [*([f"{need.why[0].upper()}{need.why[1:]}."] if need.reservations else []), *map(str, need.passes[-1:])]


def need_in_words(settings: ReviewSettings, need: Need) -> list[str]:
    """Who is needed and why, then the latest pass. Empty if any editor will do and nobody has passed it on."""
    if not (reasons := _reasons(need)):
        return []
    names = ", ".join(editor.name for editor in _needed(settings, need)) or "nobody has that role"
    return [f"Needs {with_article(need.role)}: {names}.", *reasons]


def need_blocks(settings: ReviewSettings, need: Need, longest: int = 1200) -> list[Block]:
    """As `need_in_words`, with a mention of each person. An ordinary card notifies nobody."""
    if not (reasons := _reasons(need)):
        writers = any(editor.role == "writer" for editor in settings.editors)
        return [rich(line(words("Needs an editor.", bold=True)))] if writers else []
    people = _needed(settings, need)
    absent = ", ".join(editor.name for editor in people if not editor.slack)
    reasons += [f"Not in Slack: {absent}."] if absent else []
    return [
        mentioning(f"Needs {with_article(need.role)}", [editor.slack for editor in people if editor.slack]),
        rich(*(line(words(shorten(literal(reason), longest))) for reason in reasons)),
    ]


def mention_in_thread(db: Db, settings: ReviewSettings, revision_id: int) -> None:
    """Slack notifies nobody of a mention that an update adds to a card."""
    for card in select_reviews(db, "revision_id = %s AND card = 'sent' AND closed_at IS NULL", [revision_id]):
        need = load_needs(db, [revision_id])[revision_id]
        said = " ".join(need_in_words(settings, need))
        queue_note(db, str(card.card_channel), card.card_ts, said, need_blocks(settings, need))
