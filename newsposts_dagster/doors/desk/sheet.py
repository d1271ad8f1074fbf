"""A story laid out for deciding. Each channel's text, stored or half typed, is checked by that channel's rules."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from newsposts_dagster.channels.article_links import following
from newsposts_dagster.channels.drafts import edited_draft, problems_on
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.config import Config
from newsposts_dagster.content.article import Article
from newsposts_dagster.content.article_markup import parsed
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.doors.desk.highlights import Piece, marked, marked_again
from newsposts_dagster.doors.desk.pages import Visit
from newsposts_dagster.reports.story import open_revision
from newsposts_dagster.review.view import Review, load_reviews
from newsposts_dagster.store.revisions import Revision, load_revision, load_revisions


@dataclass(frozen=True)
class Preview:
    channel: str
    draft: Draft
    text: str
    length: int
    rules: TextRules
    problem: str | None
    changed: bool = False

    @property
    def pieces(self) -> list[Piece]:
        return marked(self.text, self.draft.findings if self.text == self.draft.text else ())

    @property
    def article(self) -> Article | None:
        """As it is stored, or as it was typed if that is valid."""
        return self.draft.article

    @property
    def blocks(self) -> list[Any]:
        return parsed(self.article.body) if self.article else []

    def pieces_of(self, part: str) -> list[Piece]:
        return marked_again(part, self.draft.text, self.draft.findings)


def is_changed(typed: str, draft: Draft) -> bool:
    return typed != draft.text.replace("\r\n", "\n")


def edits_in(form: Mapping[str, str], revision: Revision) -> dict[str, str]:
    typed = {name: form[f"text:{name}"] for name in revision.drafts if f"text:{name}" in form}
    return {name: text for name, text in typed.items() if is_changed(text, revision.drafts[name])}


def preview(config: Config, revision: Revision, name: str, edits: Mapping[str, str]) -> Preview:
    """`edits` holds the other channels' typed text too, since an article's slug is in the link of its posts."""
    draft = following(config.channels, revision.drafts, edits).get(name, revision.drafts[name])
    channel, typed, stored = config.channels.get(name), edits.get(name), TextRules.of_draft(draft)
    if typed is None or not is_changed(typed, draft):
        problem = "; ".join(problems_on(draft, channel)) if channel else "this channel is no longer in the config"
        return Preview(name, draft, draft.text, stored.length(draft.text), stored, problem or None)
    rules = TextRules.of(channel) if channel else stored
    try:
        if not channel:
            raise Refused("this channel is no longer in the config")
        draft = edited_draft(channel, draft, typed, revision.source_text)
    except Refused as refusal:
        left = tuple(finding for finding in draft.verdict.findings if draft.found_again(finding, typed))
        draft = draft.model_copy(update={"findings": left, "notes": (), "edited": True, "check": None})
        return Preview(name, draft, typed, rules.length(typed), rules, str(refusal), changed=True)
    if draft.text != typed:
        draft = draft.model_copy(update={"notes": (*draft.notes, f"The link will be posted as {draft.link}")})
    return Preview(name, draft, typed, rules.length(draft.text), rules, None, changed=True)


def shown_revision(visit: Visit, item_hash: str) -> Revision:
    """The revision that the editor's form was made from."""
    given = visit.number("revision")
    for revision in load_revisions(visit.db, [given] if given else []).values():
        if revision.item_hash == item_hash:
            return revision
    raise Refused("the form names no draft of this story; reload the page")


@dataclass(frozen=True)
class Sheet:
    review: Review
    paragraphs: list[str]  # of the source, each once: an article often repeats its title and summary
    previews: list[Preview]
    timing: dict[str, str]
    typed: Mapping[str, str]  # the form, when it comes back to the editor


def open_sheet(visit: Visit, item_hash: str) -> Sheet | None:
    """What was typed is kept only on the revision that it was typed into."""
    db, config = visit.db, visit.config
    if (revision_id := open_revision(db, item_hash)) is None:
        return None
    [review], revision = load_reviews(db, [revision_id]), load_revision(db, revision_id)
    typed = visit.form if visit.form.get("revision") == str(revision.id) else {}
    previews = [preview(config, revision, name, edits_in(typed, revision)) for name in revision.drafts]
    timing = review.timing(db, config)
    lines = dict.fromkeys(line.strip() for line in revision.source_text.splitlines())
    return Sheet(review, [line for line in lines if line not in ("", review.title)], previews, timing, typed)
