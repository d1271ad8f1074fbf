"""Which newsroom a click or a command is for. One Slack app serves them all, and some may share a channel."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from newsposts_dagster.clients.slack.api import marker_of
from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, in_newsroom, stored_newsrooms
from newsposts_dagster.doors.slack.commands import parse

Newsrooms = Mapping[str, Config]

_NAMED = re.compile(r"\s*(?:<@\w+(?:\|[^>]*)?>\s*)?([\w-]+)(?:\s*:\s*|\s+)(\S.*)", re.S)


@dataclass(frozen=True)
class Route:
    newsrooms: Sequence[str]  # each obeys, unless there is a `refusal`, which the one that is listed gives
    text: str  # without the newsroom's name
    refusal: str | None = None


def in_channel(newsrooms: Newsrooms, channel: str | None) -> list[str]:
    """Those that review in this channel, or failing that send their alerts there."""
    slacks = {name: config.slack for name, config in newsrooms.items() if config.slack}
    reviewing = [name for name, slack in slacks.items() if slack.channel == channel]
    return reviewing or [name for name, slack in slacks.items() if channel and slack.alerts == channel]


def route_command(newsrooms: Newsrooms, channel: str | None, member: str, text: str, *, slash: bool) -> Route:
    """A command that names no newsroom, and could mean several, is obeyed by all only if it stops or reads."""
    here = in_channel(newsrooms, channel) or list(newsrooms)
    if not any(config.has_newsrooms for config in newsrooms.values()):
        return Route(here, text)
    mine = [name for name, config in newsrooms.items() if any(editor.slack == member for editor in config.editors)]
    if (named := _NAMED.fullmatch(text)) and (name := named[1].lower()) in newsrooms and _is_command(named[2], slash):
        if slash or name in here:
            return Route([name], named[2])
        return Route(here[:1], named[2], f"this is not the channel of {name}; write it there, or after /newsposts")
    command = parse(text, now(), in_thread=False, slash=slash)
    meant = [name for name in here if name in mine] or here[:1]
    if command is None or command.verb == "help":
        return Route(meant[:1], text)
    if command.verb in ("pause", "resume"):
        wanted = command.rest.strip("#`*_.! ").casefold()
        meant = [name for name in meant if wanted in map(str.casefold, newsrooms[name].channels)] or meant
    if len(meant) == 1 or command.verb in ("pause", "status"):
        return Route(meant, text)
    return Route(meant[:1], text, f"name the newsroom first, as in “{meant[0]}: {command.verb}”: {' or '.join(meant)}")


def _is_command(text: str, slash: bool) -> bool:
    return text.strip().lower() == "signin" or parse(text, now(), in_thread=False, slash=slash) is not None


def sender_of(db: Db, newsrooms: Newsrooms, payload: dict[str, Any]) -> str | None:
    """The newsroom whose message was clicked. A button's value cannot say: two newsrooms may hold the same story."""
    channel, message = (payload.get("channel") or {}).get("id"), payload.get("message") or {}
    query = """SELECT EXISTS (SELECT FROM reviews WHERE marker = %(marker)s::uuid)
                   OR EXISTS (SELECT FROM messages WHERE remote_id = %(ts)s AND recipient = %(channel)s)"""
    facts = {"marker": marker_of(message), "ts": message.get("ts"), "channel": channel}
    stored = stored_newsrooms(db)
    for name in dict.fromkeys([*in_channel(newsrooms, channel), *newsrooms]):
        if name in stored:
            with in_newsroom(db, name):
                if db.one(bool, query, facts):
                    return name
    return None
