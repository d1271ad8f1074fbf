"""One channel's text as the desk shows it, stored or half typed, judged by the channel's own rules."""

from dataclasses import dataclass

from newsposts_dagster.channels.draft import Draft, make_draft
from newsposts_dagster.channels.revisions import Revision, load_revisions
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.config import Config
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.desk.marking import Piece, marked
from newsposts_dagster.desk.pages import Visit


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


def is_changed(typed: str, draft: Draft) -> bool:
    return typed != draft.text.replace("\r\n", "\n")


def preview(config: Config, revision: Revision, name: str, typed: str | None = None) -> Preview:
    draft, channel = revision.drafts[name], config.channels.get(name)
    if typed is None or not is_changed(typed, draft):
        problem = "; ".join(draft.problems_on(channel)) if channel else "this channel is no longer in the config"
        return Preview(name, draft, draft.text, draft.rules.length(draft.text), draft.rules, problem or None)
    rules = TextRules.of(channel) if channel else draft.rules
    try:
        if not channel:
            raise Refused("this channel is no longer in the config")
        source, link, card = revision.source_text, draft.link, draft.card
        draft = make_draft(channel, typed, link=link, card=card, source_text=source, drafter=draft.drafter, edited=True)
    except Refused as refusal:
        draft = draft.model_copy(update={"findings": (), "notes": (), "edited": True})
        return Preview(name, draft, typed, rules.length(typed), rules, str(refusal), changed=True)
    return Preview(name, draft, typed, rules.length(typed), rules, None, changed=True)


def shown_revision(visit: Visit, item_hash: str) -> Revision:
    """The revision that the editor's form was made from."""
    given = visit.form.get("revision", "")
    ids = [int(given)] if given.isascii() and given.isdigit() and len(given) < 18 else []
    for revision in load_revisions(visit.db, ids).values():
        if revision.item_hash == item_hash:
            return revision
    raise Refused("the form names no draft of this story; reload the page")
