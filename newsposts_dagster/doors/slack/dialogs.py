"""The dialogs behind the buttons of an open card, and of a stuck post."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from newsposts_dagster.clients.slack.blocks import Block, line, rich, words
from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.text import shorten
from newsposts_dagster.doors.slack.draft_fields import fields_of, not_here
from newsposts_dagster.doors.slack.fields import MOST_BLOCKS, dialog, input_block, option, text_box, ticks
from newsposts_dagster.review.slack.evidence import CAN_DUPLICATE, StuckPost
from newsposts_dagster.review.view import Review


def story_title(review: Review) -> Block:
    return rich(line(words(shorten(review.title or "Untitled", 300), bold=True)))


def _own_times(review: Review) -> list[Block]:
    if len(review.drafts) == 1:
        return []
    picker, hint = {"type": "datetimepicker"}, "In place of the time above."
    return [
        input_block(f"time {each.key}", f"Post on {each.name} at", picker, hint) for each in fields_of(review.drafts)
    ]


def chosen_time(given: Mapping[str, Any], field: str) -> datetime | None:
    return datetime.fromtimestamp(given[field], UTC) if given.get(field) else None


def _editor(config: Config, review: Review, closing: list[Block], *, approving: bool) -> list[Block]:
    """Each channel's text, then `closing`, then what is seldom wanted. The texts come first when there is no room."""
    channels, skips = fields_of(review.drafts), approving and len(review.drafts) > 1
    blocks, additions = [story_title(review)], _own_times(review) if approving else []
    room = (
        MOST_BLOCKS - 2 - len(closing) - sum(len(each.text()) + skips + bool(each.further_parts()) for each in channels)
    )
    for each in channels:
        if further := each.further_parts():
            further = further if len(further) - 1 <= room else [not_here(f"The rest of the post on {each.name}")]
            room -= len(further) - 1
        blocks += [*each.text(), *further]
        if skips:
            blocks.append(input_block(f"skip {each.key}", f"Skip {each.name}", ticks({"skip": "Do not post there"})))
        additions += each.additions(config.channels.get(each.name))
    more = additions[: max(room, 0)]
    return [*blocks, *closing, *([{"type": "divider"}, *more] if more else [])]


def pass_dialog(config: Config, review: Review, about: str, *, may_choose_senior: bool) -> Block:
    closing = [input_block("note", "Note", text_box(max_length=1000), "For those who may approve it.")]
    if may_choose_senior:
        closing.append(input_block("up", "Pass it up", ticks({"up": "It needs a senior"})))
    return dialog("pass", about, "Edit and pass on", "Pass on", _editor(config, review, closing, approving=False))


def edit_dialog(config: Config, review: Review, about: str) -> Block:
    closing = []
    if fields := review.verifiable:
        boxes = ticks({field: field.capitalize() for field in fields})
        closing.append(
            input_block("verified", "What did you verify?", boxes, "It goes on the article's public record.")
        )
    closing.append(input_block("time", "Post at", {"type": "datetimepicker"}, "Leave it empty for the next free slot."))
    return dialog("edit", about, "Edit and approve", "Approve", _editor(config, review, closing, approving=True))


def reject_dialog(review: Review, about: str) -> Block:
    reason = input_block("note", "Reason", text_box(max_length=300))
    return dialog("reject", about, "Reject", "Reject", [story_title(review), reason])


def redraft_dialog(review: Review, about: str) -> Block:
    note = input_block("note", "What should change?", text_box(max_length=1000), "The new draft gets a new card.")
    return dialog("redraft", about, "Redraft", "Redraft", [story_title(review), note])


def schedule_dialog(review: Review, about: str) -> Block:
    picker = {"type": "datetimepicker", "initial_date_time": (int(now().timestamp()) // 3600 + 1) * 3600}
    time = input_block("time", "Post at", picker, "This approves the text on the card.", optional=False)
    return dialog("schedule", about, "Schedule", "Approve", [story_title(review), time, *_own_times(review)])


def settle_dialog(post: StuckPost, evidence: Block) -> Block:
    options = [
        option("It is live: record its id", "posted"),
        option("Send it again (this can post a duplicate)" if post.doubted else "Send it again", "resend"),
        option("Give it up", "drop"),
    ]
    warning = CAN_DUPLICATE if post.doubted else None
    blocks = [
        evidence,
        input_block(
            "how", "What should happen?", {"type": "radio_buttons", "options": options}, warning, optional=False
        ),
        input_block("id", "Its id on the platform, if it is live", {"type": "plain_text_input", "max_length": 300}),
    ]
    return dialog(
        "settle",
        f"{post.id} {post.item_hash} {now().isoformat()}",
        "Settle a reply" if post.part else "Settle a post",
        "Settle",
        blocks,
    )
