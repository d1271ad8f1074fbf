"""A post as its channel would show it, stored or half typed, and checked by that channel's rules."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from newsposts_dagster.actions.compose import Composition, composed_draft, filled_in
from newsposts_dagster.channels.article_links import following
from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.drafts import edited_draft, problems_on, with_card_image
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.config import Config
from newsposts_dagster.content.article import Article
from newsposts_dagster.content.article_markup import parsed
from newsposts_dagster.content.draft import HUMAN, Draft
from newsposts_dagster.content.post_parts import Edit, texts_of
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.doors.desk.highlights import Piece, Run, marked_again, runs
from newsposts_dagster.doors.desk.parts_form import Parts
from newsposts_dagster.drafting.story import Story
from newsposts_dagster.store.revisions import Revision

REMOVED = "this channel is no longer in the config"


class Count(NamedTuple):
    channel: str
    length: int
    limit: int

    @property
    def is_over(self) -> bool:
        return self.length > self.limit


@dataclass(frozen=True)
class Preview:
    channel: str
    draft: Draft  # only for showing, since with a `problem` it breaks the rules
    rules: TextRules
    problem: str | None
    changed: bool = False

    @cached_property
    def counts(self) -> list[Count]:
        """Of the post and each reply. A content warning counts towards each."""
        each = [self.rules, *(self.rules.for_reply() for _ in self.draft.replies)]
        return [
            Count(self.channel, rules.length(f"{self.draft.warning or ''}{text}"), rules.limit)
            for rules, text in zip(each, self.draft.parts, strict=True)
        ]

    def runs(self, number: int) -> list[Run]:
        mentions = [mention.text for mention in self.draft.mentions]
        return runs(self.draft.parts[number], self.draft.findings_on(number), mentions)

    @property
    def article(self) -> Article | None:
        return None if self.changed and self.problem else self.draft.article

    @property
    def blocks(self) -> list[Any]:
        return parsed(self.article.body) if self.article else []

    def pieces_of(self, part: str) -> list[Piece]:
        return marked_again(part, self.draft.text, self.draft.findings)


def typed_counts(parts: Parts, previews: Iterable[Preview]) -> list[list[Count]]:
    """For each box of an editor, its length on each channel that posts it."""
    counts: list[list[Count]] = [[] for _ in (parts.text, *(parts.replies or ()))]
    written = [number for number, text in enumerate(parts.replies or (), 1) if text.strip()]
    for each in previews:
        first, *replies = each.counts
        counts[0].append(first)
        # From the end, since a reply that holds only the link may come before them.
        for number, count in zip(reversed(written), reversed(replies), strict=False):
            counts[number].append(count)
    return counts


def preview(config: Config, revision: Revision, name: str, edits: Mapping[str, str | Edit]) -> Preview:
    """`edits` holds the other channels' changes too, since an article's slug is in the link of its posts."""
    draft = following(config.channels, revision.drafts, texts_of(edits)).get(name, revision.drafts[name])
    channel, edit = config.channels.get(name), Edit.of(edits.get(name, Edit()))
    if not draft.is_changed_by(edit):
        problem = "; ".join(problems_on(draft, channel)) if channel else REMOVED
        return Preview(name, draft, TextRules.of_draft(draft), problem or None)
    try:
        if not channel:
            raise Refused(REMOVED)
        new = edited_draft(channel, draft, edit, revision.source_text, for_preview=True)
    except Refused as refusal:
        new = _as_typed(draft, edit)
        return Preview(name, new, _rules(channel, new), str(refusal), changed=True)
    if new.link in new.whole_text and not any(new.link in part for part in edit.parts_after(draft.parts)):
        new = new.model_copy(update={"notes": (*new.notes, f"The link will be posted as {new.link}")})
    return Preview(name, new, _rules(channel, new), None, changed=True)


def _rules(channel: Channel | None, draft: Draft) -> TextRules:
    return TextRules.of(channel, bool(draft.images)) if channel else TextRules.of_draft(draft)


def _as_typed(old: Draft, edit: Edit) -> Draft:
    text, *replies = edit.parts_after(old.parts)
    images, card = old.images if edit.images is None else tuple(edit.images), old.card or old.spare_card
    typed = {
        **{"text": text, "replies": tuple(replies), "images": images},
        "warning": old.warning if edit.warning is None else edit.warning,
        "card": with_card_image(card, edit.card_image) if card and not images else None,
        **{"findings": (), "notes": (), "edited": True, "check": None},
    }
    return old.model_copy(update=typed).with_findings_left_from(old)


def composed_preview(story: Story, composition: Composition, name: str) -> Preview:
    filled, channel = filled_in(story, composition, name), story.channels[name]
    try:
        return Preview(name, composed_draft(story, composition, name, for_preview=True), filled.rules, None)
    except Refused as refusal:
        problem = str(refusal) if filled.text else None  # a post that is not begun is not at fault
    prepared = story.previews.get(name) if channel.needs_link_preview and not filled.images else None
    draft = Draft(
        text=filled.text,
        link=filled.link,
        card=prepared.card if prepared else None,
        replies=tuple(filled.replies),
        images=tuple(filled.images),
        warning=filled.warning,
        destination="",
        rules=filled.rules,
        kind="post",
        rules_version="",
        drafter=HUMAN,
        notes=tuple(filled.left_out),
    )
    return Preview(name, draft, filled.rules, problem)
