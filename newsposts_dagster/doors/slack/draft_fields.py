"""One channel's draft as fields of a dialog, and the edit that their answers make."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.clients.slack.blocks import LONGEST_TEXT, Block, line, rich, words
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.post_parts import MOST_REPLIES, Edit
from newsposts_dagster.core.text import one_line, utf16_length
from newsposts_dagster.doors.slack.fields import input_block, text_box, ticks
from newsposts_dagster.doors.slack.typed_text import from_dialog
from newsposts_dagster.review.view import preview_label, preview_text

ARTICLE_BOX = 2400  # of LONGEST_TEXT, which leaves each box room to grow
MOST_BOXES = 10


def not_here(what: str) -> Block:
    return rich(line(words(f"{what} is too long for a dialog, and stays as it is. Edit it at the desk.")))


@dataclass(frozen=True)
class DraftFields:
    """Each field's id is its kind, then `key`, then any number."""

    key: str
    name: str  # the channel's
    draft: Draft

    def _text_boxes(self) -> dict[str, str]:
        """A long article is spread over several, by paragraph. Empty if the text does not fit."""
        parts: list[str] = []
        for paragraph in self.draft.text.split("\n\n") if self.draft.kind == "article" else [self.draft.text]:
            if parts and (utf16_length(parts[-1] + paragraph) < ARTICLE_BOX or not parts[-1].strip()):
                parts[-1] += f"\n\n{paragraph}"
            else:
                parts.append(paragraph)
        if len(parts) > MOST_BOXES or max(map(utf16_length, parts)) > LONGEST_TEXT:
            return {}
        return {f"text {self.key}{f' {at}' if at else ''}": part for at, part in enumerate(parts)}

    def text(self) -> list[Block]:
        draft, boxes, blocks = self.draft, self._text_boxes(), []
        rules = TextRules.of_draft(draft)
        keep = " Keep the link." if rules.writes_link(draft.link) else ""
        hint = f"{rules.length(draft.text)} of {rules.limit} {rules.unit} before your changes.{keep}"
        for at, (field, text) in enumerate(boxes.items(), 1):
            label = f"{self.name}, part {at} of {len(boxes)}" if len(boxes) > 1 else self.name
            blocks.append(input_block(field, label, text_box(text), hint if at == len(boxes) else None))
        return blocks or [not_here(self.name)]

    def _box(self, field: str, what: str, text: str, hint: str | None = None, *, multiline: bool = False) -> Block:
        label = f"{self.name}, {what}"
        if utf16_length(text) > LONGEST_TEXT:
            return not_here(f"{label},")
        return input_block(field, label, text_box(text, multiline=multiline), hint)

    def reply(self, number: int, hint: str | None = None) -> Block:
        return self._box(
            f"reply {self.key} {number}", f"reply {number}", self.draft.parts[number], hint, multiline=True
        )

    def warning(self) -> Block:
        return self._box(f"warning {self.key}", "content warning", self.draft.warning or "")

    def further_parts(self) -> list[Block]:
        """For all else that it has."""
        draft = self.draft
        blocks = [self.warning()] if draft.warning else []
        blocks += [self.reply(number, "Empty it to remove it.") for number in range(1, len(draft.parts))]
        for number, image in enumerate(draft.images, 1):
            blocks.append(self._box(f"alt {self.key} {number}", f"alt text of image {number}", image.alt))
        removable = {str(number): f"Image {number}" for number in range(1, len(draft.images) + 1)}
        if draft.card and draft.card.image:
            removable["card"] = "The lead image" if draft.kind == "article" else "The link preview's image"
        if removable:
            blocks.append(input_block(f"remove {self.key}", f"{self.name}, remove", ticks(removable), self._spare()))
        return blocks

    def _spare(self) -> str | None:
        """The card does not show this, and an approval of the edit would cover it."""
        if not self.draft.spare_card:
            return None
        bare = self.draft.model_copy(update={"card": self.draft.spare_card, "images": ()})
        return f"With no image left, it gets this instead. {preview_label(bare)}: {preview_text(bare)}"

    def additions(self, channel: Channel | None) -> list[Block]:
        """For what it lacks, and the channel takes."""
        draft, blocks = self.draft, []
        if channel and draft.kind == "post":
            if not channel.why_no_replies and len(draft.replies) < MOST_REPLIES:
                blocks.append(self._box(f"reply {self.key} {len(draft.parts)}", "add a reply", "", multiline=True))
            if not channel.cannot_warn and not draft.warning:
                blocks.append(self.warning())
        return blocks

    def first_field(self, given: Mapping[str, Any]) -> str:
        """Where a problem with this draft is shown."""
        return next((field for field in given if field.split()[1:2] == [self.key]), next(iter(given)))

    def edit(self, given: Mapping[str, Any]) -> Edit:
        """A part that had no field stays as it is."""
        draft, key = self.draft, self.key

        def typed(field: str, was: str) -> str:
            return from_dialog(given[field] or "", was) if field in given else was

        boxes = self._text_boxes()
        text = "\n\n".join(filter(None, (typed(field, was) for field, was in boxes.items())))
        replies = [typed(f"reply {key} {number}", was) for number, was in enumerate([*draft.replies, ""], 1)]
        removed = given.get(f"remove {key}") or ()
        images = [
            image.model_copy(update={"alt": one_line(typed(f"alt {key} {number}", image.alt))})
            for number, image in enumerate(draft.images, 1)
            if str(number) not in removed
        ]
        return Edit(
            text if f"text {key}" in given else None,
            [reply for reply in replies if reply.strip()],
            images,
            one_line(typed(f"warning {key}", draft.warning or "")),
            "remove" if "card" in removed else None,
        )


def fields_of(drafts: Mapping[str, Draft]) -> list[DraftFields]:
    return [DraftFields(str(number), name, draft) for number, (name, draft) in enumerate(drafts.items())]
