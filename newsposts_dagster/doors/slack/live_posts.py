"""Correct and Retract, on the card of a story whose article has changed since it was posted."""

from typing import Any

from newsposts_dagster.actions.access import editor_name
from newsposts_dagster.actions.correct import correct, retract
from newsposts_dagster.actions.receipts import Receipt
from newsposts_dagster.actions.refusals import Refusal
from newsposts_dagster.clients.slack.blocks import LONGEST_TEXT, Block, line, rich, words
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import utf16_length
from newsposts_dagster.doors.slack import dialogs, wording
from newsposts_dagster.doors.slack.member import Member
from newsposts_dagster.doors.slack.typed_text import from_dialog
from newsposts_dagster.reports.schedule import latest_texts
from newsposts_dagster.review.view import PostStatus, Review, load_reviews
from newsposts_dagster.store.reviews import ReviewRow
from newsposts_dagster.store.revisions import load_revision


def _live(review: Review) -> list[PostStatus]:
    return [post for post in review.posts if post.state == "published"]


def _changes(review: Review) -> list[Block]:
    lines = review.article_change.lines(300) if review.article_change else []
    return [rich(*(line(words(f"⚠ {said}")) for said in lines))] if lines else []


def correct_dialog(member: Member, review: Review, about: str) -> Block:
    """Each box is named for its channel and the revision that it shows, so no other editor's correction is lost."""
    latest, boxes, others = latest_texts(member.db, [post.id for post in _live(review)]), [], []
    for post in _live(review):
        channel, shown = member.config.channels.get(post.channel), latest[post.id]
        why = channel.cannot_correct if channel else "it is no longer in the config"
        if why or utf16_length(shown.text) > LONGEST_TEXT:
            others.append(f"{post.channel} cannot be corrected here: {why or 'it is too long, so use the desk'}.")
        else:
            box = dialogs.text_box(initial_value=shown.text)
            boxes.append(dialogs.input_block(f"{shown.revision_id} {post.channel}", post.channel, box, optional=False))
    if not boxes:
        raise Refused(" ".join(others).rstrip(".") or "this story has no live post")
    blocks = [dialogs.story_title(review), *_changes(review), *boxes, *(rich(line(words(why))) for why in others)]
    return dialogs.dialog("correct", about, "Correct", "Correct", blocks)


def retract_dialog(member: Member, review: Review, about: str) -> Block:
    tick = {"type": "checkboxes", "options": [dialogs.option("Delete this post, for good", "retract")]}
    if not (boxes := [dialogs.input_block(post.channel, post.channel, tick) for post in _live(review)]):
        raise Refused("this story has no live post")
    blocks = [dialogs.story_title(review), *_changes(review), *boxes]
    return dialogs.dialog("retract", about, "Retract", "Retract", blocks)


def carry_out(member: Member, card: ReviewRow, dialog: str, given: dict[str, Any]) -> dict[str, str]:
    """Says in the card's thread what was done. Returns the problem with each box that was refused."""
    [review] = load_reviews(member.db, [card.revision_id])
    done, problems = _correct(member, review, given) if dialog == "correct" else (_retract(member, review, given), {})
    if done:
        asked = f"{editor_name(member.config, member.acting[2])} asked to {dialog} it."
        member.answer(card, " ".join([asked, *map(wording.words, done)]))
    return problems


def _correct(member: Member, review: Review, given: dict[str, Any]) -> tuple[list[Receipt], dict[str, str]]:
    """What was done, and the problem with each box that was refused. A text that is unchanged is left alone."""
    latest = latest_texts(member.db, [post.id for post in review.posts])
    current = {post.channel: latest[post.id].text for post in review.posts}
    done, problems = [], {}
    for box, typed in given.items():
        revision_id, channel = box.split()
        was = load_revision(member.db, int(revision_id)).drafts[channel].text
        if (text := from_dialog(typed or "", was)) not in (was, current.get(channel)):
            try:
                done.append(correct(*member.acting, review.item_hash, channel, text, int(revision_id)))
            except Refusal as refusal:
                problems[box] = wording.not_done(refusal)
    if not (done or problems):
        raise Refused("no text was changed")
    return done, problems


def _retract(member: Member, review: Review, given: dict[str, Any]) -> list[Receipt | Refusal]:
    if not (channels := [channel for channel, ticked in given.items() if ticked]):
        raise Refused("tick the posts to delete")
    return [result for channel in channels for result in retract(*member.acting, review.item_hash, channel)]
