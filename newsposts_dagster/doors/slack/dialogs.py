"""The dialogs behind a card's buttons. Each carries what it was opened on, since a submission names no message."""

from typing import Any

from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.clients.slack.blocks import LONGEST_TEXT, Block, line, plain, rich, words
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.text import shorten, utf16_length
from newsposts_dagster.review.slack.evidence import CAN_DUPLICATE, StuckPost
from newsposts_dagster.review.view import Review

ARTICLE_BOX = 2400  # of LONGEST_TEXT, which leaves each box room to grow
MOST_BOXES = 10


def dialog(name: str, about: str, title: str, submit: str, blocks: list[Block]) -> Block:
    labels = {"title": plain(title, 24), "submit": plain(submit, 24), "close": plain("Cancel", 24)}
    return {"type": "modal", "callback_id": name, "private_metadata": about, **labels, "blocks": blocks}


def input_block(name: str, label: str, element: Block, hint: str | None = None, *, optional: bool = True) -> Block:
    hinted = {"hint": plain(hint, 2000)} if hint else {}
    field = {"type": "input", "block_id": name, "label": plain(label, 2000), "optional": optional, **hinted}
    return field | {"element": element | {"action_id": "value"}}


def text_box(**options: Any) -> Block:
    return {"type": "plain_text_input", "multiline": True, **options}


def option(label: str, value: str) -> Block:
    return {"text": plain(label), "value": value}


def story_title(review: Review) -> Block:
    return rich(line(words(shorten(review.title or "Untitled", 300), bold=True)))


def answers(view: Block) -> dict[str, Any]:
    """Each field's text, time, choice or ticked boxes; None where it was left empty."""
    given = {}
    for name, elements in view["state"]["values"].items():
        state = elements["value"]
        chosen = (state.get("selected_option") or {}).get("value")
        given[name] = state.get("value") or state.get("selected_date_time") or state.get("selected_options") or chosen
    return given


def text_boxes(number: int, draft: Draft) -> dict[str, str]:
    """Each field's text. A long article is spread over several, by paragraph. Empty if the text does not fit."""
    parts: list[str] = []
    for paragraph in draft.text.split("\n\n") if draft.kind == "article" else [draft.text]:
        if parts and (utf16_length(parts[-1] + paragraph) < ARTICLE_BOX or not parts[-1].strip()):
            parts[-1] += f"\n\n{paragraph}"
        else:
            parts.append(paragraph)
    if len(parts) > MOST_BOXES or max(map(utf16_length, parts)) > LONGEST_TEXT:
        return {}
    return {f"text {number}{f' {at}' if at else ''}": part for at, part in enumerate(parts)}


def _text_fields(review: Review, *, with_skips: bool) -> list[Block]:
    blocks = []
    for number, (name, draft) in enumerate(review.drafts.items()):
        rules, boxes = TextRules.of_draft(draft), text_boxes(number, draft)
        keep = " Keep the link." if rules.writes_link(draft.link) else ""
        hint = f"{rules.length(draft.text)} of {rules.limit} {rules.unit} before your changes.{keep}"
        for at, (field, text) in enumerate(boxes.items(), 1):
            label = f"{name}, part {at} of {len(boxes)}" if len(boxes) > 1 else name
            blocks.append(input_block(field, label, text_box(initial_value=text), hint if at == len(boxes) else None))
        if not boxes:
            why = f"{name} is too long for a dialog, and stays as the card shows it. Edit it at the desk."
            blocks.append(rich(line(words(why))))
        if with_skips:
            box = {"type": "checkboxes", "options": [option("Do not post there", "skip")]}
            blocks.append(input_block(f"skip {number}", f"Skip {name}", box))
    return blocks


def pass_dialog(review: Review, about: str, *, may_choose_senior: bool) -> Block:
    blocks = [story_title(review), *_text_fields(review, with_skips=False)]
    blocks.append(input_block("note", "Note", text_box(max_length=1000), "For those who may approve it."))
    if may_choose_senior:
        blocks.append(
            input_block("up", "Pass it up", {"type": "checkboxes", "options": [option("It needs a senior", "up")]})
        )
    return dialog("pass", about, "Edit and pass on", "Pass on", blocks)


def edit_dialog(review: Review, about: str) -> Block:
    blocks = [story_title(review), *_text_fields(review, with_skips=len(review.drafts) > 1)]
    if fields := review.verifiable:
        ticks = {"type": "checkboxes", "options": [option(field.capitalize(), field) for field in fields]}
        blocks.append(input_block("verified", "What did you verify?", ticks, "It goes on the article's public record."))
    blocks.append(input_block("time", "Post at", {"type": "datetimepicker"}, "Leave it empty for the next free slot."))
    return dialog("edit", about, "Edit and approve", "Approve", blocks)


def reject_dialog(review: Review, about: str) -> Block:
    reason = input_block("note", "Reason", text_box(max_length=300))
    return dialog("reject", about, "Reject", "Reject", [story_title(review), reason])


def redraft_dialog(review: Review, about: str) -> Block:
    note = input_block("note", "What should change?", text_box(max_length=1000), "The new draft gets a new card.")
    return dialog("redraft", about, "Redraft", "Redraft", [story_title(review), note])


def schedule_dialog(review: Review, about: str) -> Block:
    picker = {"type": "datetimepicker", "initial_date_time": (int(now().timestamp()) // 3600 + 1) * 3600}
    time = input_block("time", "Post at", picker, "This approves the text on the card.", optional=False)
    return dialog("schedule", about, "Schedule", "Approve", [story_title(review), time])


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
    return dialog("settle", f"{post.id} {post.item_hash} {now().isoformat()}", "Settle a post", "Settle", blocks)
