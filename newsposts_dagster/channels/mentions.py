"""Makes real mentions of the accounts that a channel's `mentions` names, and keeps any other text from notifying."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from datetime import timedelta
from typing import NamedTuple

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.content.post_parts import Mention
from newsposts_dagster.core.text import explain
from newsposts_dagster.rules.links_and_mentions import SILENCER, blank, find_links_and_mentions

LONGEST_WAIT = timedelta(seconds=2)  # for an account's id; Slack gives a dialog three

_SIGN = re.compile("[@＠]")
_SILENCED = re.compile(f"(?<=[@＠]){SILENCER}")
_WORD = re.compile(r"\S{1,500}(?![^\s@＠])|\S{1,500}")  # a longer one is split before a sign, and not within a handle


def silenced(platform: type[Channel], text: str, allowed: Collection[str] = ()) -> str:
    """With an invisible character after the sign of each handle that would notify an account, but the `allowed`."""

    def silence(found: re.Match[str]) -> str:
        word = found[0]
        for sign in reversed(list(_SIGN.finditer(word))):
            changed = word[: sign.end()] + SILENCER + word[sign.end() :]
            if len(unwanted(platform, changed, allowed)) < len(unwanted(platform, word, allowed)):
                word = changed
        return word

    text = _SILENCED.sub("", text)
    return _WORD.sub(silence, text) if unwanted(platform, text, allowed) else text


def unwanted(platform: type[Channel], text: str, allowed: Collection[str]) -> list[str]:
    """The accounts that the text would notify, other than the `allowed`."""
    return [name for name in platform.notified(text) if name.casefold() not in map(str.casefold, allowed)]


def find_words(text: str, words: str) -> tuple[int, int] | None:
    """Where they first stand whole, outside any link, hashtag or longer handle."""
    links, _ = find_links_and_mentions(text, "")
    whole = rf"(?<![\w@#/{SILENCER}-]){re.escape(words)}(?![\w@]|[.-]\w)"
    found = re.search(whole, blank(text, links))
    return found.span() if found else None


class Mentioned(NamedTuple):
    parts: list[str]
    mentions: list[Mention]
    notes: list[str]


def with_mentions(
    channel: Channel,
    platform: type[Channel],
    parts: Sequence[str],
    *,
    fits: Callable[[list[str]], bool],
    known: Sequence[Mention] | None,
    resolve: bool,
) -> Mentioned:
    """A post and its replies, in which each account is mentioned once at most by its name.

    An edit gives the `known` mentions of the draft before it. Its names stay as typed, since it may be approved in the
    same step. Without `resolve` nothing is asked of the platform, which suits a preview.
    """
    texts, found, notes = [_SILENCED.sub("", part) for part in parts], list[Mention](), list[str]()
    for name, account in channel.mentions.items():
        words = platform.mention_text(name, account)
        is_typed = any(find_words(text, words) for text in texts)
        earlier = next((mention for mention in known or () if mention.text == words), None)
        if known is not None and not (is_typed and (earlier or words != name)):
            continue
        if (changed := texts if is_typed else _replaced_once(texts, name, words)) is None:
            continue
        if not is_typed and not fits(changed):
            notes.append(f"{name} is not mentioned, since {words} would make the post too long")
            continue
        try:
            found.append(earlier or Mention(text=words, account=_id_of(channel, account) if resolve else account))
            texts = changed
            notes.append(f"this notifies {words}")
        except Blocked as error:
            notes.append(f"{name} is not mentioned: {explain(error)}")
    allowed = [mention.text for mention in found]
    others = dict.fromkeys(name for text in texts for name in unwanted(platform, text, allowed))
    notes += [f"{name} notifies nobody, since it is not among this channel's mentions" for name in others]
    return Mentioned([silenced(platform, text, allowed) for text in texts], found, notes)


def names_of(channel: Channel, platform: type[Channel], mentions: Sequence[Mention]) -> tuple[str, ...]:
    """What the channel's `mentions` calls these accounts."""
    texts = {mention.text for mention in mentions}
    return tuple(name for name, account in channel.mentions.items() if platform.mention_text(name, account) in texts)


def _replaced_once(texts: list[str], name: str, words: str) -> list[str] | None:
    for number, text in enumerate(texts):
        if span := find_words(text, name):
            return [*texts[:number], text[: span[0]] + words + text[span[1] :], *texts[number + 1 :]]
    return None


def _id_of(channel: Channel, account: str) -> str:
    from newsposts_dagster.clients.http.wire import Wire, WireError

    with closing(Wire(LONGEST_WAIT)) as wire:
        try:
            return channel.resolve_account(wire, account)
        except WireError as error:
            raise Blocked.for_good(f"{account} could not be looked up ({explain(error)})") from None
