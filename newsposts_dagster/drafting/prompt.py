"""Builds the request that drafts one story for all its channels."""

import functools
import hashlib
import json
from collections.abc import Mapping
from importlib import resources
from string import Template
from typing import Any

from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.core.model import Message
from newsposts_dagster.drafting.story import Story


@functools.cache
def _template() -> str:
    return resources.files("newsposts_dagster.drafting").joinpath("prompts/social.txt").read_text(encoding="utf-8")


def prompt_version() -> str:
    return hashlib.sha256(_template().encode()).hexdigest()[:8]


def reply_schema(story: Story) -> dict[str, Any]:
    """Only keywords that every provider takes. A `maxLength` would have the text cut off mid-sentence."""
    return {
        "type": "object",
        "additionalProperties": False,
        "required": list(story.channels),
        "properties": {name: {"type": "string"} for name in story.channels},
    }


def first_messages(story: Story) -> list[Message]:
    briefs = "\n".join(
        f'- "{name}": {TextRules.of(c).brief(story.link_for(name))}' for name, c in story.channels.items()
    )
    instructions = Template(_template()).safe_substitute(channels=briefs)
    if story.note:
        instructions += f"\nThe editor asked for a new draft, with this note: {story.note}"
    material = json.dumps({"title": story.title, "text": story.text}, ensure_ascii=False)
    return [{"role": "system", "content": instructions}, {"role": "user", "content": material}]


def repair_messages(story: Story, answer: str, faults: Mapping[str, str]) -> list[Message]:
    listed = "\n".join(f'- "{name}": {fault}' for name, fault in faults.items())
    return [
        *first_messages(story),
        {"role": "assistant", "content": answer or "{}"},
        {"role": "user", "content": f"That answer cannot be used:\n{listed}\nSend the whole JSON object again, fixed."},
    ]
