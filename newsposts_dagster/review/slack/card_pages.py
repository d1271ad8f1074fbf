"""Spreads all that would be public over a card and its thread. No text is cut."""

from collections.abc import Iterator, Mapping

from newsposts_dagster.clients.slack.blocks import (
    HEAVIEST_MESSAGE,
    LONGEST_TEXT,
    Block,
    line,
    rich,
    verbatim,
    weight,
    words,
)
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.text import shorten
from newsposts_dagster.review.slack.images import ATTACHED_WEIGHT, attached_digests, on_channels
from newsposts_dagster.review.view import Review, describe_draft, further_parts, preview_label, preview_text

ON_THE_CARD = 8300  # less PER_CHANNEL for each; the rest is for the heading, the buttons and the posts' states
PER_CHANNEL = 200
MOST_BLOCKS = 40
PIECE = 4000  # characters; Slack counts some as two
LABELS_TOGETHER = 8
LONGEST_TIMING = 60
MOST_REMARKS = 20


def _pieces(text: str, size: int = PIECE) -> Iterator[str]:
    while len(text) > size:
        end = max(text.rfind("\n", size // 2, size), 0) or text.rfind(" ", size // 2, size)
        end = end + 1 if end > 0 else size
        yield text[:end]
        text = text[end:]
    yield text


def _labelled(labels: list[Block], name: str, text: str) -> Iterator[Block]:
    first, *rest = _pieces(text)
    yield rich(*labels, verbatim(first))
    for number, piece in enumerate(rest, 2):
        yield rich(line(words(f"{shorten(name, 100)}, part {number} of {len(rest) + 1}", bold=True)), verbatim(piece))


def _fixed_remarks(draft: Draft) -> list[str]:
    """The verdict on an edit comes later, and would move the split. `card_layout` shows it."""
    later = draft.verifier_remarks if draft.edited else []
    return [remark for remark in draft.remarks if remark not in later]


def _beside_text(draft: Draft) -> tuple[tuple[str, str], ...]:
    """Its content warning, its alt texts, and whom it notifies."""
    parts = further_parts(draft.model_copy(update={"replies": ()}))
    notified = ", ".join(mention.text for mention in draft.mentions)
    return (*parts, *([("Notifies", notified)] if notified else []))


def _replies(review: Review) -> Iterator[list[Block]]:
    """Channels with the same replies share one copy of them."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, draft in review.drafts.items():
        alike.setdefault(draft.replies, []).append(name)
    for replies, names in alike.items():
        blocks: list[Block] = []
        for number, text in enumerate(replies, 1):
            label = shorten(f"Reply {number} of {len(replies)}{on_channels(review, names)}", 300)
            blocks += _labelled([line(words(label, bold=True))], label, text)
        if blocks:
            yield blocks


def _sections(review: Review, timing: Mapping[str, str]) -> Iterator[list[Block]]:
    """Each text with its remarks. Channels with the same text share one copy of it."""
    alike: dict[tuple[str, tuple[tuple[str, str], ...]], list[str]] = {}
    for name, draft in review.drafts.items():
        alike.setdefault((draft.text, _beside_text(draft)), []).append(name)
    for (text, beside), everyone in alike.items():
        for start in range(0, len(everyone), LABELS_TOGETHER):
            names, labels = everyone[start : start + LABELS_TOGETHER], []
            for name in names:
                about = filter(None, (describe_draft(review.drafts[name]), timing.get(name, "")[:LONGEST_TIMING]))
                labels.append(line(words(name, bold=True), words(f" · {' · '.join(about)}")))
            remarks = list(dict.fromkeys(remark for name in names for remark in _fixed_remarks(review.drafts[name])))
            if len(remarks) > MOST_REMARKS:
                remarks[MOST_REMARKS:] = [f"and {len(remarks) - MOST_REMARKS} more"]
            warnings = [rich(line(words(f"⚠ {shorten(remark, 400)}"))) for remark in remarks]
            parts = [
                rich(line(words(f"{label}: ", bold=True), words(piece)))
                for label, part in beside
                for piece in _pieces(part, LONGEST_TEXT)
            ]
            yield [*_labelled(labels, ", ".join(names), text), *parts, *warnings]
    yield from _replies(review)
    for name, text in dict.fromkeys((preview_label(draft), preview_text(draft)) for draft in review.drafts.values()):
        if text:
            yield list(_labelled([line(words(name, bold=True))], name, text))


def pages(review: Review, timing: Mapping[str, str]) -> list[list[Block]]:
    """The card's share, then each message of its thread. The split depends on the revision alone, so it never moves."""
    images = len(attached_digests(review.drafts))
    room = ON_THE_CARD - PER_CHANNEL * len(review.drafts) - ATTACHED_WEIGHT * images
    has_more = images or any(draft.replies for draft in review.drafts.values())
    most_blocks = MOST_BLOCKS - images - (4 if has_more else 0)  # which leaves the card's other blocks their room
    widest = _sections(review, dict.fromkeys(review.drafts, "x" * LONGEST_TIMING))
    card: list[Block] = []
    thread: list[list[Block]] = []
    left = 0
    for section, measured in zip(_sections(review, timing), widest, strict=True):
        if weight(measured) <= room and len(card) + len(section) <= most_blocks:
            card += section
            room -= weight(measured)
            continue
        for block, size in zip(section, map(weight, measured), strict=True):
            if size >= left or len(thread[-1]) == MOST_BLOCKS:
                thread.append([])
                left = HEAVIEST_MESSAGE - 2
            thread[-1].append(block)
            left -= size + 1
    return [card, *thread]
