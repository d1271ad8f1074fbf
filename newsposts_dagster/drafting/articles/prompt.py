"""Builds the request that writes one article from an event's reports."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.clients.model.calls import Message, closed_object
from newsposts_dagster.content.article import Article
from newsposts_dagster.drafting.prompt import PASSAGES, Prompt
from newsposts_dagster.drafting.story import Story

MOST_TAGS = 5

_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}
# In the order of writing, so the model decides and picks its evidence before it drafts.
_KEYS: dict[str, tuple[dict[str, Any], str]] = {
    "decline": (_TEXT, "empty, or else why there should be no article, and then leave the other keys empty"),
    PASSAGES: (_TEXTS, "up to 8 short passages that support the article, each copied word for word from a report"),
    "headline": (_TEXT, "at most 100 characters, in sentence case"),
    "slug": (_TEXT, "three to eight words of the headline, in small letters, joined by hyphens"),
    "standfirst": (_TEXT, "one or two sentences that sum the story up"),
    "body": (_TEXT, "the article, without its headline or standfirst"),
    "tags": (_TEXTS, f"up to {MOST_TAGS} topics"),
    "sources": ({"type": "array", "items": {"type": "integer"}}, "the number of each report that you used"),
    "photo": (_TEXT, "two or three English words to find a neutral stock photo by: a thing or a place, no person"),
}
SCHEMA = closed_object({key: kind for key, (kind, _) in _KEYS.items()})
_OUTLINE = json.dumps({key: "..." if kind is _TEXT else [] for key, (kind, _) in _KEYS.items()})


def instructions(prompt: Prompt, name: str, rules: TextRules, words: int) -> str:
    """Channels with the same instructions share one article."""
    keys = "\n".join(f'- "{key}": {meaning}' for key, (_, meaning) in _KEYS.items())
    language = f"the language {rules.language}" if rules.language else "the first report's language"
    asked = [f"Write in {language}. Keep the body under {min(words, rules.limit // 10)} words."]
    asked += [f"{label}: {said}" for label, said in (("Tone", rules.tone), ("Style", prompt.styles.get(name))) if said]
    form = f"Answer with one JSON object that has exactly these keys:\n{keys}\n\nThe form of the answer: {_OUTLINE}"
    return prompt.filled(prompt.article_template, "$format", "\n".join([*asked, "", form]))


def messages(told: str, story: Story, titles: Sequence[str], draft: Article | None) -> list[Message]:
    reports = [{"number": n, "title": each.title, "text": each.text} for n, each in enumerate(story.reports, 1)]
    material: dict[str, Any] = {"reports": reports, "titles_not_to_repeat": list(titles)}
    if draft:
        told += '\n\nThe editor asked you to revise "draft". Keep its slug, and whatever there is no reason to change.'
        material["draft"] = {key: getattr(draft, key) for key in ("headline", "slug", "standfirst", "body", "tags")}
    elif story.article_plan and story.article_plan.follow_up:
        told += '\n\nThe first report follows up on an earlier story. Lead with "development".'
        material["development"] = story.article_plan.follow_up
    if story.note:
        told += f"\n\nThe editor's note: {story.note}"
    return [{"role": "system", "content": told}, {"role": "user", "content": json.dumps(material, ensure_ascii=False)}]


def repair_request(faults: Mapping[str, str]) -> str:
    listed = "\n".join(f"- {fault}" for fault in dict.fromkeys(faults.values()))
    return f"That answer cannot be used:\n{listed}\nSend the whole JSON object again, fixed, in the form {_OUTLINE}"
