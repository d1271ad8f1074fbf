"""Adds an article that a person wrote. Its slug is its identity, so a changed file revises it."""

from newsposts_dagster.channels.drafts import make_draft
from newsposts_dagster.content.draft import HUMAN, Draft
from newsposts_dagster.core.database import Db, lock_transaction
from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.core.roles import Role
from newsposts_dagster.drafting.articles.existing_titles import TITLES_LOCK, load_titles, own_titles
from newsposts_dagster.drafting.articles.lead_image import lead_image
from newsposts_dagster.drafting.articles.markdown_file import ArticleFile
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.rules.links import hash_of
from newsposts_dagster.store.item_intake import add_article
from newsposts_dagster.store.media import store_image
from newsposts_dagster.store.revisions import add_revision, taken_channels


def submit_article(db: Db, settings: DraftingSettings, file: ArticleFile, editor: str, role: Role | None = None) -> str:
    """Open a review of it for every article channel, and say what happened."""
    if not (names := [name for name, channel in settings.channels.items() if "article" in channel.takes]):
        raise BadUsage("no channel takes articles; add a site channel, or `format: article` to a WordPress one")
    article, address = file.article, f"article:{file.article.slug}"
    item_hash, short = hash_of(address), hash_of(address)[:8]
    if unchanged := _unchanged(db, item_hash, file):
        return unchanged
    drafts = {name: _draft(db, settings, name, file, item_hash) for name in names}
    lead = lead_image(settings, article)
    for name, draft in drafts.items():
        drafts[name] = draft.model_copy(update={"card": lead.card, "notes": (*draft.notes, *lead.notes)})
    with db.transaction():
        lock_transaction(db, TITLES_LOCK)
        db.execute("SELECT FROM items WHERE item_hash = %s FOR NO KEY UPDATE", [item_hash])
        if unchanged := _unchanged(db, item_hash, file):
            return unchanged
        for name in names:
            if article.slug in own_titles(db, name, item_hash):
                raise _slug_taken(name, article.slug)
        add_article(db, item_hash, address, article.headline, article.standfirst)
        if lead.image:
            store_image(db, lead.image)
        add_revision(
            db,
            item_hash,
            drafts,
            origin="draft",
            source_text=article.text,
            prompt_version=None,
            editor=editor,
            role=role,
        )
    notes = "".join(f"\nNote: {note}" for note in dict.fromkeys(n for draft in drafts.values() for n in draft.notes))
    return f"Added {short}: {article.headline}{notes}\nIt waits for approval; see newsposts review show {short}"


def _unchanged(db: Db, item_hash: str, file: ArticleFile) -> str | None:
    """What to say if this is the file that was last submitted. A changed one is refused once it is approved."""
    short, article = item_hash[:8], file.article
    last = db.first(
        tuple[str, str, str],
        """SELECT i.status, i.title, r.source_text FROM items i JOIN revisions r USING (item_hash)
           WHERE item_hash = %s AND r.origin = 'draft' AND r.editor IS NOT NULL ORDER BY r.id DESC LIMIT 1""",
        [item_hash],
    )
    status, title, text = last or ("", "", None)
    if text == article.text:
        return f"Already known as {short}: {title}\nNothing changed. It is {status.replace('_', ' ')}."
    if taken := taken_channels(db, item_hash):
        raise Refused(
            f'the slug "{article.slug}" belongs to {short}, which is approved already; '
            f"change that with newsposts correct {short} {min(taken)}, or give this article another slug"
        )
    return None


def _slug_taken(channel: str, slug: str) -> Refused:
    return Refused(
        f'"{channel}" already has an article with the slug "{slug}"; give another as `slug:` in front matter'
    )


def _draft(db: Db, settings: DraftingSettings, name: str, file: ArticleFile, item_hash: str) -> Draft:
    article, existing = file.article, load_titles(db, settings, name)
    if article.slug in existing.live or article.slug in own_titles(db, name, item_hash):
        raise _slug_taken(name, article.slug)
    repeated = existing.repeated(article.headline, article.slug)
    notes = [*file.notes, *filter(None, (existing.problem, repeated and f'the headline is like "{repeated}"'))]
    try:
        return make_draft(settings.channels[name], article.text, link="", source_text="", drafter=HUMAN, notes=notes)
    except Refused as error:
        raise Refused(f'the article does not suit "{name}": {error}') from None
