"""Lays out a card. Outside text goes only into rich text, which Slack shows literally."""

from typing import Any

from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.text import shorten
from newsposts_dagster.review.settings import ReviewSettings
from newsposts_dagster.review.view import Review, card_words, describe_draft

Block = dict[str, Any]

LONGEST_TEXT = 3000
MOST_REMARKS = 6


def _text(text: str, **style: bool) -> Block:
    return {"type": "text", "text": text, **({"style": style} if style else {})}


def _link(url: str) -> Block:
    return {"type": "link", "url": url} if url.startswith("http") and len(url) <= LONGEST_TEXT else _text("")


def _line(*parts: Block) -> Block:
    return {"type": "rich_text_section", "elements": [part for part in parts if part.get("text") != ""]}


def _verbatim(text: str) -> Block:
    pieces = [_text(text[start : start + LONGEST_TEXT]) for start in range(0, len(text), LONGEST_TEXT)]
    return {"type": "rich_text_preformatted", "elements": pieces}


def _rich(*lines: Block) -> Block:
    return {"type": "rich_text", "elements": list(lines)}


def _warnings(remarks: list[str]) -> list[Block]:
    more = [f"and {len(remarks) - MOST_REMARKS} more"] if len(remarks) > MOST_REMARKS else []
    return [_line(_text(f"⚠ {shorten(remark, 400)}")) for remark in remarks[:MOST_REMARKS] + more]


def _draft_blocks(review: Review, timing: dict[str, str]) -> list[Block]:
    """Channels with the same text share one copy of it."""
    alike: dict[str, list[str]] = {}
    for name, draft in review.drafts.items():
        alike.setdefault(draft.text, []).append(name)
    blocks = []
    for text, names in alike.items():
        drafts = [review.drafts[name] for name in names]
        labels = [
            _line(
                _text(name, bold=True),
                _text(f" · {describe_draft(d)}"),
                _text(f" · {timing[name]}" if name in timing else ""),
            )
            for name, d in zip(names, drafts, strict=True)
        ]
        remarks = list(dict.fromkeys(remark for draft in drafts for remark in draft.remarks))
        blocks.append(_rich(*labels, _verbatim(text), *_warnings(remarks)))
    return blocks


def _standing(review: Review, settings: ReviewSettings) -> Block:
    how = "React with ✅ to approve or ❌ to reject. " if review.closed_as is None else ""
    lines = [_line(_text(how + review.standing(settings), bold=review.closed_as is not None))]
    for post in review.posts:
        due = f" for {settings.local(post.due_at)}" if post.state == "scheduled" and not post.error else ""
        why = f" ({shorten(post.error, 300)})" if post.error else ""
        lines.append(_line(_text(f"{post.channel}: {post.state.replace('_', ' ')}{due}{why} "), _link(post.url or "")))
    return _rich(*lines)


def card(db: Db, review: Review, settings: ReviewSettings) -> list[Block]:
    origin = f"{shorten(review.source, 100)} · {spell(now() - review.fresh_from)} old · {review.item_hash[:8]}"
    heading = [
        _line(_text(shorten(review.title or "Untitled", 300), bold=True)),
        _line(_link(review.link), _text(f"\n{origin}")),
    ]
    heading += _warnings(review.flags)
    for words in dict.fromkeys(card_words(draft.card) for draft in review.drafts.values() if draft.card):
        heading.append(_line(_text("Link card: ", bold=True), _text(shorten(words, LONGEST_TEXT))))
    return [_rich(*heading), *_draft_blocks(review, review.timing(db, settings)), _standing(review, settings)]


def notification(review: Review) -> str:
    return f"Review: {shorten(review.title, 200)}"
