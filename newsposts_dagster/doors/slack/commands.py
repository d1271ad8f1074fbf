"""Typed commands: replies in a card's thread, messages in the channel, and /newsposts. All else is conversation."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.core.clock import now, spell
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import one_line, shorten
from newsposts_dagster.doors.slack.requests import Controls, Door, Settlement
from newsposts_dagster.doors.slack.typed_text import as_typed, unfenced
from newsposts_dagster.store.revisions import load_revision

USAGE = {
    "edit": "edit CHANNEL: the whole new text",
    "only": "only CHANNEL, CHANNEL…, and for an article, if you wish, verified: FIELD, FIELD…",
    "redraft": "redraft: what to change",
    "send": "send, for a post that is held because its source has changed",
    "drop": "drop, for the same",
    "pause": "pause, or pause CHANNEL",
    "resume": "resume, or resume CHANNEL",
    "status": "status",
    "submit": "submit LINK",
    "reopen": "reopen ITEM, where ITEM is the story's link or the code on its card",
    "resolve": "resolve ITEM CHANNEL, then: posted ID, resend or drop",
}
ABOUT_A_DRAFT = ("edit", "only", "redraft", "send", "drop")
APPROVING = ("only", "send")
HELP = "\n".join(
    [
        "In the review channel, or after /newsposts:",
        *(f"• {usage}" for verb, usage in USAGE.items() if verb not in ABOUT_A_DRAFT),
        "In a card's thread:",
        *(f"• {USAGE[verb]}" for verb in ABOUT_A_DRAFT),
        "• reopen",
        "For a link to the desk that only you can see: /newsposts signin",
    ]
)
MOST_PROBLEMS = 9  # of 300 characters, which is what one message holds
RESUME_WITHIN = timedelta(minutes=15)  # an older wish to resume may be from before the pause that is in force

_COMMAND = re.compile(
    r"\s*(?:<@\w+(?:\|[^>]*)?>\s*)?(?:newsposts\s+(?:review\s+)?)?([a-z]+)\b(?!['\u2019])(.*)", re.I | re.S
)
_WRAPPED = re.compile(r"[`*_“\"]+(.*?)[`*_”\"]+\.?", re.S)  # pasted from advice, or formatted
# What may follow each word. A sentence that merely begins with one does not match, unless it may be a call to stop.
_ARGUMENTS = {
    "pause": r".*",
    "resume": r"(\s+\S+|[.!]+)?",
    "submit": r"(\s+(<[^>]+>|\S+))?",
    "reopen": r"(\s+(<[^>]+>|\S+)|[.!]+)?",
    "resolve": r"\s+[0-9a-f]{4,64}\b.*",
    "help": r"[.!?]*",
    "status": r"[.!?]*",
    "send": r"(\s+it)?(\s+anyway)?[.!]*",
    "drop": r"(\s+it)?[.!]*",
}
_EVERY_CHANNEL = ("", "all", "everything", "all channels", "every channel")


@dataclass(frozen=True)
class Command:
    verb: str
    rest: str  # as Slack wrote it
    at: datetime

    @property
    def misused(self) -> Refused:
        return Refused(f"write it like this: {USAGE[self.verb]}")


def parse(text: str, at: datetime, *, in_thread: bool) -> Command | None:
    """In a thread, even a garbled edit is a command: it must be answered, and must hold back a ✅."""
    wrapped = _WRAPPED.fullmatch(text.strip())
    if not (match := _COMMAND.fullmatch(wrapped[1] if wrapped else text.strip())):
        return None
    verb, rest = match[1].lower(), match[2]
    about_a_draft = verb in ABOUT_A_DRAFT
    fits = re.fullmatch(_ARGUMENTS[verb], rest, re.S) if verb in _ARGUMENTS else about_a_draft
    known = fits and (in_thread or not about_a_draft)
    return Command(verb, rest.strip(), at) if known else None


def _channel(given: str, names: Collection[str]) -> str:
    bare = given.strip("#`*_. ").casefold()
    return given if given in names else next((name for name in names if name.casefold() == bare), given)


def _listed(text: str) -> list[str]:
    return [word for word in re.split(r"[\s,;]+", text) if word not in ("", "and")]


def obey_about_draft(door: Door, card: Any, command: Command) -> str | None:
    """Returns the answer, unless the card itself will show what happened."""
    seen = card.card_source if card.card_source_at and card.card_source_at < command.at else None
    if command.verb in ("send", "drop"):
        return door.settle_change(card, "send" if command.verb == "send" else "drop", seen)
    names = load_revision(door.db, card.revision_id).drafts
    with door.checked(command.verb, card.item_hash):
        head, colon, body = command.rest.partition(":")
        if command.verb == "edit":
            if not (colon and head.strip()) or "<" in head:
                raise command.misused
            channel, text = _channel(head.strip(), names), unfenced(as_typed(body).strip())
        else:
            text = as_typed(command.rest.removeprefix(":")).strip()
            channels, *ticked = re.split(r"\bverified\s*:", text, maxsplit=1, flags=re.IGNORECASE)
            only = [_channel(word, names) for word in _listed(channels)]
            if command.verb == "only" and not only:
                raise command.misused
    if command.verb == "only":
        door.approve(card, only=only, verified=_listed("".join(ticked).lower().rstrip(".")), source_seen=seen)
        return None
    if command.verb == "edit":
        door.edit(card, channel, text)
        return f"Saved the new text for {channel}. It waits for approval on a new card."
    if door.is_held(card):
        return door.settle_change(card, "redraft", seen, one_line(text) or None)
    door.redraft(card, one_line(text) or None)
    return "It will be drafted again, and get a new card."


def obey(door: Door, controls: Controls, command: Command, card: Any = None) -> str:
    """A command that needs no draft. Returns the answer."""
    db, verb = door.db, command.verb
    with door.checked(verb, card and card.item_hash) as editor:
        words = as_typed(command.rest.lstrip(".!")).split()
        if verb == "help":
            return HELP
        if verb == "status":
            return _listed_problems(controls.problems(db))
        if verb in ("pause", "resume"):
            if verb == "resume" and now() - command.at > RESUME_WITHIN:
                raise Refused(f"that was written {spell(now() - command.at)} ago; write it again if it still holds")
            named = _channel(" ".join(words).rstrip(".!"), door.settings.channels)
            channel = None if named.lower() in _EVERY_CHANNEL and named not in door.settings.channels else named
            if channel and len(words) > 1:
                raise command.misused
            said = controls.set_paused(db, channel, verb == "pause", editor)
            return f"{editor} {said[0].lower()}{said[1:]}"
        if not words and not (verb == "reopen" and card):
            raise command.misused
        if verb == "submit":
            return controls.submit(db, editor, words[-1])
        item_hash = controls.find_item(db, words[0 if verb == "resolve" else -1]) if words else card.item_hash
        if verb == "resolve":
            how, warned = _settlement(command, words[2:])
    if verb == "reopen":
        return door.reopen(item_hash)
    return door.settle(controls, item_hash, _channel(words[1], door.settings.channels), how, command.at, warned=warned)


def _listed_problems(problems: list[str]) -> str:
    lines = [f"• {shorten(problem.splitlines()[0], 300)}" for problem in problems[:MOST_PROBLEMS]]
    if len(problems) > MOST_PROBLEMS:
        lines.append(f"and {len(problems) - MOST_PROBLEMS} more on the desk's Health page")
    return "\n".join(lines) or "Nothing is stuck or broken."


def _settlement(command: Command, words: list[str]) -> tuple[Settlement, bool]:
    match [word.lstrip("-—").lower() for word in words[:1]] + words[1:]:
        case ["posted", post_id]:
            return Posted(one_line(post_id)), False
        case ["resend"] | ["resend", "anyway"]:
            return "resend", len(words) == 2
        case ["drop"]:
            return "drop", False
    raise command.misused
