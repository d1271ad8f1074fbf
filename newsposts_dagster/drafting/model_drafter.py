"""Drafts one story's posts, or a clip's captions, with a model."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from newsposts_dagster.channels.drafts import make_draft
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.clients.model.calls import Model
from newsposts_dagster.content.draft import HUMAN, Draft
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.drafting.model_replies import Task, ask_for_drafts, passages_of
from newsposts_dagster.drafting.prompt import Prompt, repair_request, reply_schema
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.drafting.story import Drafted, Story
from newsposts_dagster.drafting.verifier import Verifier
from newsposts_dagster.rules.links import find_links


class Writer(NamedTuple):
    model: Model
    prompt: Prompt
    verifier: Verifier | None

    @classmethod
    def of(cls, settings: DraftingSettings) -> "Writer | None":
        """None where there is no model. Make one for each run."""
        if settings.model is None:
            return None
        model, verifier = Model(settings.model), None
        if own := settings.verifier:  # one `Model` for both remembers the keys that have no credit
            verifier = Verifier(model if own is settings.model else Model(own))
        return cls(model, Prompt.load(settings), verifier)


def draft_with_model(writer: Writer, drafted: Drafted) -> dict[str, str]:
    """Add the valid drafts to `drafted`, and return why each other channel has none.

    Raises `Outage` only when there is no draft to keep.
    """
    story, drafted.prompt_version = drafted.story, writer.prompt.version
    repair, draft_from = partial(repair_request, story), partial(_draft_from, story)
    messages = writer.prompt.messages(story)
    task = Task("drafts", story.post_channels, story.source_text, messages, reply_schema(story), repair, draft_from)
    result = ask_for_drafts(writer.model, writer.verifier, task, drafted.replies)
    drafted.drafts |= result.drafts
    return result.reasons


def _draft_from(story: Story, answer: dict[str, Any], model: str, name: str) -> Draft:
    given, rules, link = answer.get(name), story.rules_for(name), story.link_for(name)
    most = story.most_posts(name)
    parts: list[Any] = given if isinstance(given, list) and most > 1 else [given]
    if not parts or not all(isinstance(part, str) and any(map(str.isalnum, part)) for part in parts):
        raise Refused("the text is missing")
    if len(parts) > most:
        raise Refused(f"has {len(parts)} posts, and the limit is {most}")
    if any(map(find_links, parts)):
        raise Refused("holds a URL, and the link is added afterwards")
    body, *replies = (part.strip() for part in parts)
    if story.repeats_earlier(text := rules.finish(body, link)):
        raise Refused("says what an earlier post said; take another angle")
    return make_draft(
        story.channels[name],
        text,
        link=link,
        replies=rules.with_link_reply(text, replies, link),
        images=story.images_for(name),
        source_text=story.source_text,
        drafter=model,
        passages=passages_of(answer),
    )


def draft_captions(writer: Writer | None, drafted: Drafted) -> dict[str, str]:
    """As `draft_with_model`, but a caption that came with the clip is kept unless an editor's note asks otherwise."""
    story, reasons = drafted.story, {}
    for name, channel in story.channels.items():
        if story.clip and (caption := story.clip.plan.caption_for(name)) and not (writer and story.note):
            reasons[name] = "the given caption no longer fits this channel"
            with suppress(Refused):
                text = TextRules.of(channel).finish(caption, "")
                drafted.drafts[name] = make_draft(channel, text, link="", source_text=caption, drafter=HUMAN)
    if writer and (rest := {name: c for name, c in story.channels.items() if name not in drafted.drafts}):
        asked = replace(drafted, story=replace(story, channels=rest))  # it shares the drafts and the replies
        reasons |= draft_with_model(writer, asked)
        drafted.prompt_version = asked.prompt_version
    return reasons
