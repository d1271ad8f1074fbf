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


def _dialog(name: str, about: str, title: str, submit: str, blocks: list[Block]) -> Block:
    labels = {"title": plain(title, 24), "submit": plain(submit, 24), "close": plain("Cancel", 24)}
    return {"type": "modal", "callback_id": name, "private_metadata": about, **labels, "blocks": blocks}


def _field(name: str, label: str, element: Block, hint: str | None = None, *, optional: bool = True) -> Block:
    hinted = {"hint": plain(hint, 2000)} if hint else {}
    field = {"type": "input", "block_id": name, "label": plain(label, 2000), "optional": optional, **hinted}
    return field | {"element": element | {"action_id": "value"}}


def _text_box(**options: Any) -> Block:
    return {"type": "plain_text_input", "multiline": True, **options}


def _option(label: str, value: str) -> Block:
    return {"text": plain(label), "value": value}


def _title(review: Review) -> Block:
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
            blocks.append(_field(field, label, _text_box(initial_value=text), hint if at == len(boxes) else None))
        if not boxes:
            why = f"{name} is too long for a dialog, and stays as the card shows it. Edit it at the desk."
            blocks.append(rich(line(words(why))))
        if with_skips:
            box = {"type": "checkboxes", "options": [_option("Do not post there", "skip")]}
            blocks.append(_field(f"skip {number}", f"Skip {name}", box))
    return blocks


def pass_dialog(review: Review, about: str, *, may_choose_senior: bool) -> Block:
    blocks = [_title(review), *_text_fields(review, with_skips=False)]
    blocks.append(_field("note", "Note", _text_box(max_length=1000), "For those who may approve it."))
    if may_choose_senior:
        blocks.append(
            _field("up", "Pass it up", {"type": "checkboxes", "options": [_option("It needs a senior", "up")]})
        )
    return _dialog("pass", about, "Edit and pass on", "Pass on", blocks)


def edit_dialog(review: Review, about: str) -> Block:
    blocks = [_title(review), *_text_fields(review, with_skips=len(review.drafts) > 1)]
    if fields := review.verifiable:
        ticks = {"type": "checkboxes", "options": [_option(field.capitalize(), field) for field in fields]}
        blocks.append(_field("verified", "What did you verify?", ticks, "It goes on the article's public record."))
    blocks.append(_field("time", "Post at", {"type": "datetimepicker"}, "Leave it empty for the next free slot."))
    return _dialog("edit", about, "Edit and approve", "Approve", blocks)


def reject_dialog(review: Review, about: str) -> Block:
    reason = _field("note", "Reason", _text_box(max_length=300))
    return _dialog("reject", about, "Reject", "Reject", [_title(review), reason])


def redraft_dialog(review: Review, about: str) -> Block:
    note = _field("note", "What should change?", _text_box(max_length=1000), "The new draft gets a new card.")
    return _dialog("redraft", about, "Redraft", "Redraft", [_title(review), note])


def schedule_dialog(review: Review, about: str) -> Block:
    picker = {"type": "datetimepicker", "initial_date_time": (int(now().timestamp()) // 3600 + 1) * 3600}
    time = _field("time", "Post at", picker, "This approves the text on the card.", optional=False)
    return _dialog("schedule", about, "Schedule", "Approve", [_title(review), time])


def settle_dialog(post: StuckPost, evidence: Block) -> Block:
    options = [
        _option("It is live: record its id", "posted"),
        _option("Send it again (this can post a duplicate)" if post.doubted else "Send it again", "resend"),
        _option("Give it up", "drop"),
    ]
    warning = CAN_DUPLICATE if post.doubted else None
    blocks = [
        evidence,
        _field("how", "What should happen?", {"type": "radio_buttons", "options": options}, warning, optional=False),
        _field("id", "Its id on the platform, if it is live", {"type": "plain_text_input", "max_length": 300}),
    ]
    return _dialog("settle", f"{post.id} {post.item_hash} {now().isoformat()}", "Settle a post", "Settle", blocks)
