"""A clip's captions: those that came with it, and the drafter's for its other channels."""

from contextlib import suppress
from dataclasses import replace

from newsposts_dagster.channels.drafts import make_draft
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.clients.model.calls import Model
from newsposts_dagster.content.draft import HUMAN
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.drafting.model_drafter import draft_with_model
from newsposts_dagster.drafting.prompt import Prompt
from newsposts_dagster.drafting.story import Drafted


def draft_captions(writer: tuple[Model, Prompt] | None, drafted: Drafted) -> dict[str, str]:
    """As `draft_with_model`. A given caption stands until an editor gives the model a note, or it no longer fits."""
    story, reasons = drafted.story, {}
    for name, channel in story.channels.items():
        if story.clip and (caption := story.clip.plan.caption_for(name)) and not (writer and story.note):
            reasons[name] = "the given caption no longer fits this channel"
            with suppress(Refused):
                text = TextRules.of(channel).finish(caption, "")
                drafted.drafts[name] = make_draft(channel, text, link="", source_text=caption, drafter=HUMAN)
    if writer and (rest := {name: c for name, c in story.channels.items() if name not in drafted.drafts}):
        asked = replace(drafted, story=replace(story, channels=rest))  # it shares the drafts and the replies
        reasons |= draft_with_model(*writer, asked)
        drafted.prompt_version = asked.prompt_version
    return reasons
