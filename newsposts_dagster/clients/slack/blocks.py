"""Block Kit's pieces. Outside text goes only into rich text and plain text, which Slack shows literally."""

import json
from typing import Any

from newsposts_dagster.core.text import shorten, utf16_length

Block = dict[str, Any]

LONGEST_TEXT = 3000
LONGEST_URL = 600
HEAVIEST_MESSAGE = 11_000  # undocumented: Slack has refused 11,341 characters of text


def weight(blocks: object) -> int:
    """At least what Slack counts against a message's size, whether that is its text or its JSON."""
    return utf16_length(json.dumps(blocks, ensure_ascii=False, separators=(",", ":")))


def words(text: str, **styles: bool) -> Block:
    style = {name: True for name, on in styles.items() if on}
    return {"type": "text", "text": text, **({"style": style} if style else {})}


def link(url: str) -> Block:
    """It shows its own address, so it cannot pass for another."""
    usable = url.startswith(("http://", "https://")) and len(url) <= LONGEST_URL
    return {"type": "link", "url": url} if usable else words(shorten(url, 100))


def line(*parts: Block) -> Block:
    return {"type": "rich_text_section", "elements": [part for part in parts if part.get("text") != ""]}


def verbatim(text: str) -> Block:
    pieces = [words(text[start : start + LONGEST_TEXT]) for start in range(0, len(text), LONGEST_TEXT)]
    return {"type": "rich_text_preformatted", "elements": pieces}


def rich(*lines: Block) -> Block:
    return {"type": "rich_text", "elements": list(lines)}


def mentioning(heading: str, members: list[str]) -> Block:
    """`heading` is read as markup, so it is never outside text."""
    text = " ".join([f"*{heading}*", *(f"<@{member}>" for member in members)])
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}


def plain(text: str, limit: int = 75) -> Block:
    return {"type": "plain_text", "text": shorten(text, limit), "emoji": False}


def button(label: str, action: str, value: str, style: str | None = None) -> Block:
    styled = {"style": style} if style else {}
    return {"type": "button", "text": plain(label), "action_id": action, "value": value, **styled}


def actions(buttons: list[Block]) -> list[Block]:
    return [{"type": "actions", "elements": buttons}] if buttons else []
