"""Typed commands: replies in a card's thread, messages in the channel, and /newsposts. All else is conversation."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast

from newsposts_dagster.actions.decide import Approval
from newsposts_dagster.actions.operate import pause, resume
from newsposts_dagster.actions.pass_on import pass_on
from newsposts_dagster.actions.resolve import Resolution, resolve
from newsposts_dagster.actions.revise import edit, redraft
from newsposts_dagster.actions.source_changes import Choice, answer_source_change
from newsposts_dagster.actions.submit import submit_link
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import one_line, shorten
from newsposts_dagster.doors.slack.composing import compose_typed
from newsposts_dagster.doors.slack.member import Member
from newsposts_dagster.doors.slack.typed_text import as_typed, channel_named, listed, unfenced
from newsposts_dagster.doors.slack.wording import submitted, words
from newsposts_dagster.doors.stored_text import without_commands
from newsposts_dagster.reports.trail import find_item
from newsposts_dagster.runtime.health.monitor import known_problems
from newsposts_dagster.store.items import load_item
from newsposts_dagster.store.reviews import ReviewRow
from newsposts_dagster.store.revisions import load_revision

USAGE = {
    "edit": "edit CHANNEL: the whole new text",
    "only": "only CHANNEL, CHANNEL…, and for an article, if you wish, verified: FIELD, FIELD…",
    "redraft": "redraft: what to change",
    "pass": "pass: a note for those who may approve it, or pass up: a note for a senior",
    "send": "send, for a post that is held because its source has changed",
    "drop": "drop, for the same",
    "pause": "pause, or pause CHANNEL",
    "resume": "resume, or resume CHANNEL",
    "status": "status",
    "submit": "submit LINK",
    "compose": "compose: the post's text, with any images attached, and if you wish further lines that begin with "
    "link:, reply:, alt:, warning: or only:",
    "reopen": "reopen ITEM, where ITEM is the story's link or the code on its card",
    "resolve": "resolve ITEM CHANNEL, then: posted ID, resend or drop",
}
ABOUT_A_DRAFT = ("edit", "only", "redraft", "pass", "send", "drop")
APPROVING = ("only", "send")
HELP = "\n".join(
    [
        "In the review channel, or after /newsposts:",
        *(f"• {usage}" for verb, usage in USAGE.items() if verb not in ABOUT_A_DRAFT),
        "In a card's thread:",
        *(f"• {USAGE[verb]}" for verb in ABOUT_A_DRAFT),
        "• reopen",
        "To compose in a dialog: /newsposts compose",
        "For a link to the desk that only you can see: /newsposts signin",
    ]
)
MOST_PROBLEMS = 9  # of 300 characters, which is what one message holds

_COMMAND = re.compile(
    r"\s*(?:<@\w+(?:\|[^>]*)?>\s*)?(?:newsposts\s+(?:review\s+)?)?([a-z]+)\b(?!['\u2019])(.*)", re.I | re.S
)
_WRAPPED = re.compile(r"[`*_“\"]+(.*?)[`*_”\"]+\.?", re.S)  # pasted from advice, or formatted
# What may follow each word. A sentence that merely begins with one does not match, unless it may be a call to stop.
_ARGUMENTS = {
    "pause": r".*",
    "resume": r"(\s+\S+|[.!]+)?",
    "submit": r"(\s+(<[^>]+>|\S+))?",
    "compose": r"\s*(:.*)?",
    "reopen": r"(\s+(<[^>]+>|\S+)|[.!]+)?",
    "resolve": r"\s+[0-9a-f]{4,64}\b.*",
    "pass": r"(\s+it)?(\s+(on|up))?(\s*:.*|[.!]*)",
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
    files: Sequence[Mapping[str, Any]] = ()  # attached to its message

    @property
    def misused(self) -> Refused:
        return Refused(f"write it like this: {USAGE[self.verb]}")


def parse(text: str, at: datetime, *, in_thread: bool, slash: bool = False) -> Command | None:
    """In a thread, even a garbled edit is a command: it must be answered, and must hold back a ✅."""
    wrapped = _WRAPPED.fullmatch(text.strip())
    if not (match := _COMMAND.fullmatch(wrapped[1] if wrapped else text.strip())):
        return None
    verb, rest = match[1].lower(), match[2]
    about_a_draft = verb in ABOUT_A_DRAFT
    fits = re.fullmatch(_ARGUMENTS[verb], rest, re.S) if verb in _ARGUMENTS else about_a_draft
    known = (fits or (slash and verb == "compose")) and (in_thread or not about_a_draft)
    return Command(verb, rest.strip(), at) if known else None


def obey_about_draft(member: Member, card: ReviewRow, command: Command, objection: str | None) -> str | None:
    """Returns the answer, unless the card itself will show what happened. An `objection` stops an approving reply."""
    verb, item_hash = command.verb, card.item_hash
    seen = card.card_source if card.card_source_at and card.card_source_at < command.at else None
    names = load_revision(member.db, card.revision_id).drafts
    with member.asking(verb, item_hash):
        if verb == "send" and objection:
            raise Refused(objection)
        if verb == "edit":
            head, colon, body = command.rest.partition(":")
            if not (colon and head.strip()) or "<" in head:
                raise command.misused
            channel, text = channel_named(head.strip(), names), unfenced(as_typed(body).strip())
        else:
            text = as_typed(command.rest.removeprefix(":")).strip()
            channels, *ticked = re.split(r"\bverified\s*:", text, maxsplit=1, flags=re.IGNORECASE)
            only = [channel_named(word, names) for word in listed(channels)]
            if verb == "only" and not only:
                raise command.misused
    match verb:
        case "only":
            verified = listed("".join(ticked).lower().rstrip("."))
            member.approve(card, Approval(only, verified=verified, source_seen=seen), objection)
            return None
        case "edit":
            edit(*member.acting, item_hash, {channel: text}, card.revision_id)
            return f"Saved the new text for {channel}. It waits for approval on a new card."
        case "pass":
            how, _, note = as_typed(command.rest).partition(":")
            pass_on(*member.acting, item_hash, card.revision_id, note, to_senior="up" in how.lower())
            return None
        case "redraft" if not member.is_held(card):
            redraft(*member.acting, item_hash, text, card.revision_id)
            return "It will be drafted again, and get a new card."
    return words(answer_source_change(*member.acting, item_hash, cast(Choice, verb), seen=seen, note=text))


def obey(member: Member, command: Command, card: ReviewRow | None = None) -> str:
    """A command that needs no draft. Returns the answer."""
    db, verb = member.db, command.verb
    if verb == "compose" and command.rest:
        compose_typed(member, command.rest, command.files, f"slack {member.id} {command.at.timestamp()}")
        return "The draft is made. It waits for approval on a card of its own."
    with member.asking(verb, card.item_hash if card else None) as actor:
        given = as_typed(command.rest.lstrip(".!")).split()
        if verb == "help":
            return HELP
        if verb == "status":
            return _listed_problems([problem.summary for problem in known_problems(db, member.config)])
        if verb in ("pause", "resume"):
            channel = _one_or_all(command, given, member.config.channels)
        elif card and verb == "reopen" and not given:
            item = load_item(db, card.item_hash)
        elif not given:
            raise command.misused
        elif verb != "submit":
            item = find_item(db, given[0 if verb == "resolve" else -1])
        if verb == "resolve":
            how, warned = _resolution(command, given[2:])
    match verb:
        case "submit":
            return submitted(submit_link(*member.acting, given[-1]))
        case "reopen":
            return member.reopen(item)
        case "resolve":
            channel = channel_named(given[1], member.config.channels)
            receipt = resolve(*member.acting, item.item_hash, channel, how, command.at, warned=warned)
            return f"{actor.name} settled “{shorten(item.title, 70)}”. {words(receipt)}"
    said = words(pause(*member.acting, channel) if verb == "pause" else resume(*member.acting, channel, command.at))
    return f"{actor.name} {said[0].lower()}{said[1:]}"


def _one_or_all(command: Command, given: list[str], names: Collection[str]) -> str | None:
    named = channel_named(" ".join(given).rstrip(".!"), names)
    if named.lower() in _EVERY_CHANNEL and named not in names:
        return None
    if len(given) > 1:
        raise command.misused
    return named


def _listed_problems(problems: list[str]) -> str:
    lines = [f"• {shorten(without_commands(problem.splitlines()[0]), 300)}" for problem in problems[:MOST_PROBLEMS]]
    if len(problems) > MOST_PROBLEMS:
        lines.append(f"and {len(problems) - MOST_PROBLEMS} more on the desk's Health page")
    return "\n".join(lines) or "Nothing is stuck or broken."


def _resolution(command: Command, given: list[str]) -> tuple[Resolution, bool]:
    """What to do with the post, and whether the editor wrote “anyway”."""
    match [word.lstrip("-—").lower() for word in given[:1]] + given[1:]:
        case ["posted", post_id]:
            return Posted(one_line(post_id)), False
        case ["resend"] | ["resend", "anyway"]:
            return "resend", len(given) == 2
        case ["drop"]:
            return "drop", False
    raise command.misused
