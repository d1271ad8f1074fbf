"""A reply as LinkedIn has it: a comment on the first post, in plain text."""

from typing import Any
from urllib.parse import quote

from newsposts_dagster.channels.base import ReplyTo
from newsposts_dagster.channels.mentions import find_words
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.channels.platforms.linkedin import markup
from newsposts_dagster.channels.toolkit.responses import dig, epoch_time
from newsposts_dagster.channels.toolkit.timeline_search import Candidate
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.core.text import utf16_length


def path(reply_to: ReplyTo, comment_id: str | None = None) -> str:
    comments = f"rest/socialActions/{quote(reply_to.root, safe='')}/comments"
    return f"{comments}/{quote(comment_id, safe='')}" if comment_id else comments


def message(draft: Draft) -> dict[str, Any]:
    """A mention is marked beside the text, by its offsets."""
    attributes = []
    for mention in draft.mentions:
        if span := find_words(draft.text, mention.text):
            kind = mention.account.split(":")[2]
            place = {"start": utf16_length(draft.text[: span[0]]), "length": utf16_length(mention.text)}
            attributes.append(place | {"value": {kind: {kind: mention.account}}})
    return {"text": draft.text} | ({"attributes": attributes} if attributes else {})


def posted(reply_to: ReplyTo, comment: dict[str, Any]) -> Posted:
    created = dig(comment, "created", "time")
    at = epoch_time(int(created) / 1000) if created else None
    return Posted(comment["id"], f"https://www.linkedin.com/feed/update/{reply_to.root}/", at)


def says(comment: dict[str, Any], draft: Draft) -> bool:
    return markup.same_words(dig(comment, "message", "text") or "", draft.text)


def compare(author: str, reply_to: ReplyTo, comment: dict[str, Any], draft: Draft) -> Candidate:
    return Candidate(posted(reply_to, comment), comment.get("actor") == author and says(comment, draft))
