"""What the card of a posted story offers: Correct, Retract, Retract and replace, and Share again."""

from collections.abc import Callable
from typing import Any, NamedTuple

from newsposts_dagster.actions.access import Permission, editor_name
from newsposts_dagster.actions.correct import correct, retract
from newsposts_dagster.actions.follow_up import retract_and_replace, share_again
from newsposts_dagster.actions.refusals import Refusal
from newsposts_dagster.clients.slack.blocks import Block, line, rich, words
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.doors.slack import wording
from newsposts_dagster.doors.slack.dialogs import story_title
from newsposts_dagster.doors.slack.draft_fields import DraftFields, not_here
from newsposts_dagster.doors.slack.fields import (
    MOST_BLOCKS,
    channel_ticks,
    dialog,
    input_block,
    text_box,
    ticked_channels,
    ticks,
)
from newsposts_dagster.doors.slack.member import Member
from newsposts_dagster.reports.schedule import latest_texts
from newsposts_dagster.review.view import PostStatus, Review, load_reviews
from newsposts_dagster.store.reviews import ReviewRow
from newsposts_dagster.store.revisions import load_revision

Given = dict[str, Any]
Outcome = tuple[list[str], dict[str, str]]  # what was done, and the problem with each field that was refused


def _live(review: Review) -> list[PostStatus]:
    if not (live := [post for post in review.posts if post.state == "published"]):
        raise Refused("this story has no live post")
    return live


def _heading(review: Review) -> list[Block]:
    lines = review.article_change.lines(300) if review.article_change else []
    return [story_title(review), *([rich(*(line(words(f"⚠ {said}")) for said in lines))] if lines else [])]


def _fields(member: Member, revision_id: int, channel: str) -> DraftFields:
    """They are named for the revision that they show, so no other editor's correction is lost."""
    return DraftFields(f"{revision_id}:{channel}", channel, load_revision(member.db, revision_id).drafts[channel])


def _latest(member: Member, posts: list[PostStatus]) -> dict[str, DraftFields]:
    latest = latest_texts(member.db, [post.id for post in posts])
    return {post.channel: _fields(member, latest[post.id].revision_id, post.channel) for post in posts}


def _correct_dialog(member: Member, review: Review, about: str) -> Block:
    """Where a platform cannot edit, the replies that have not left can still change."""
    live, blocks, others = _live(review), _heading(review), []
    for post, fields in zip(live, _latest(member, live).values(), strict=True):
        channel = member.config.channels.get(post.channel)
        why = channel.cannot_correct if channel else "it is no longer in the config"
        states = ("scheduled", "failed") if why else ("scheduled", "failed", "published", "uncertain", "needs_person")
        own = [] if why else [*fields.text(), *([fields.warning()] if fields.draft.warning else [])]
        own += [fields.reply(reply.part) for reply in post.replies if channel and reply.state in states]
        blocks += own if len(blocks) + len(own) + len(live) < MOST_BLOCKS else [not_here(post.channel)]
        if why:
            others.append(f"The live post on {post.channel} cannot be corrected here: {why}.")
    if not any(block["type"] == "input" for block in blocks):
        raise Refused(" ".join(others).rstrip(".") or "it is too long for a dialog, so correct it at the desk")
    notes = [rich(*(line(words(why)) for why in others))] if others else []
    return dialog("correct", about, "Correct", "Correct", [*blocks, *notes])


def _correct(member: Member, review: Review, given: Given) -> Outcome:
    """A post that is unchanged, or that already says this, is left alone."""
    current, done, problems = _latest(member, review.posts), [], {}
    for key in dict.fromkeys(field.split()[1] for field in given):
        revision_id, _, channel = key.partition(":")
        shown = _fields(member, int(revision_id), channel)
        edit = shown.edit(given)
        if shown.draft.is_changed_by(edit) and current[channel].draft.is_changed_by(edit):
            try:
                done.append(wording.words(correct(*member.acting, review.item_hash, channel, edit, int(revision_id))))
            except Refusal as refusal:
                problems[shown.first_field(given)] = wording.not_done(refusal)
    if not (done or problems):
        raise Refused("no text was changed")
    return done, problems


def _deletions(posts: list[PostStatus], then: str) -> list[Block]:
    def tick(post: PostStatus) -> Block:
        return ticks({"retract": f"Delete this {'thread' if post.replies else 'post'}, {then}"})

    return [input_block(post.channel, post.channel, tick(post)) for post in posts]


def _ticked(given: Given) -> list[str]:
    if not (channels := [channel for channel, ticked in given.items() if ticked]):
        raise Refused("tick the posts to delete")
    return channels


def _retract_dialog(member: Member, review: Review, about: str) -> Block:
    return dialog("retract", about, "Retract", "Retract", [*_heading(review), *_deletions(_live(review), "for good")])


def _retract(member: Member, review: Review, given: Given) -> Outcome:
    results = [each for channel in _ticked(given) for each in retract(*member.acting, review.item_hash, channel)]
    return list(map(wording.words, results)), {}


def _short_posts(member: Member, review: Review) -> list[PostStatus]:
    latest = _latest(member, live := _live(review))
    if not (posts := [post for post in live if latest[post.channel].draft.kind == "post"]):
        raise Refused("that is for posts, and not for an article or a clip")
    return posts


def _replace_dialog(member: Member, review: Review, about: str) -> Block:
    how = "The post is deleted now. Its text comes back on a new card, to be edited and approved."
    boxes = _deletions(_short_posts(member, review), "and draft another")
    return dialog(
        "replace", about, "Retract and replace", "Retract", [*_heading(review), rich(line(words(how))), *boxes]
    )


def _replace(member: Member, review: Review, given: Given) -> Outcome:
    done, problems = [], {}
    for channel in _ticked(given):
        try:
            replaced = retract_and_replace(*member.acting, review.item_hash, channel)
            done.append(f"{wording.words(replaced.retraction)} Its replacement has a card of its own.")
        except Refusal as refusal:
            problems[channel] = wording.not_done(refusal)
    return done, problems


def _share_dialog(member: Member, review: Review, about: str) -> Block:
    names = [post.channel for post in _short_posts(member, review)]
    blocks = [*_heading(review), *channel_ticks(names, names)]
    if review.link:
        hint = "The new draft knows the earlier posts, and gets a card of its own."
        blocks.append(input_block("note", "A new angle", text_box(max_length=1000), hint))
    else:
        blocks.append(rich(line(words("Its text comes back on a new card, to be edited and approved."))))
    return dialog("share", about, "Share again", "Draft it", blocks)


def _share(member: Member, review: Review, given: Given) -> Outcome:
    if not (channels := ticked_channels(given)):
        raise Refused("choose at least one channel")
    if not share_again(*member.acting, review.item_hash, channels, given.get("note")).is_new:
        raise Refused("a second post of this story is already being drafted, or waits on its card")
    return ["The new draft gets a card of its own."], {}


class LiveDialog(NamedTuple):
    needs: Permission
    asks_to: str
    open: Callable[[Member, Review, str], Block]
    submit: Callable[[Member, Review, Given], Outcome]


DIALOGS = {
    "correct": LiveDialog(Permission.APPROVE, "correct it", _correct_dialog, _correct),
    "retract": LiveDialog(Permission.STOP, "retract it", _retract_dialog, _retract),
    "replace": LiveDialog(Permission.STOP, "retract and replace it", _replace_dialog, _replace),
    "share": LiveDialog(Permission.WRITE, "share it again", _share_dialog, _share),
}


def carry_out(member: Member, card: ReviewRow, name: str, given: Given) -> dict[str, str]:
    """Says in the card's thread what was done. Returns the problem with each field that was refused."""
    [review] = load_reviews(member.db, [card.revision_id])
    done, problems = DIALOGS[name].submit(member, review, given)
    if done:
        asked = f"{editor_name(member.config, member.acting[2])} asked to {DIALOGS[name].asks_to}."
        member.answer(card, " ".join([asked, *done]))
    return problems
