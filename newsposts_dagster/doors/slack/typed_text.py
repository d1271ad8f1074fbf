"""Undoes what Slack does to typed text: links in brackets, entities, and emoji as codes."""

import re
from collections.abc import Collection

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.doors.slack.emoji import emoji_named

_TOKEN = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_FENCED = re.compile(r"```\n?(.*?)\n?```", re.DOTALL)
# A URL is matched first, so that its colons are left alone. The digits of 10:30:45 name no emoji.
_CODE = re.compile(r"\w+://\S+|:(?!(?<=\d:)\d+:)([a-z0-9_+-]+):(?::skin-tone-([2-6])(?:-([2-6]))?:)?")
_AS_PICTURE = "\ufe0f"


def _entities(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _with_emoji(text: str, *, keep: str = "", strict: bool) -> str:
    def restore(match: re.Match[str]) -> str:
        if match[1] is None or match[0] in keep:
            return match[0]
        if emoji := emoji_named(*match.groups()):
            return emoji
        if strict and not text[: match.start()][-1:].isalnum():
            raise Refused(f"the emoji {match[0]} is not known outside Slack; leave it out")
        return match[0]

    return _CODE.sub(restore, text)


def _token(target: str, label: str) -> str:
    if target.startswith("#") and label:
        return f"#{label}"
    if target.startswith(("@", "#", "!")):
        raise Refused(
            "Slack took a handle or hashtag for one of its own, and dropped what was typed; "
            "put the whole text between ``` marks"
        )
    if label and target in (f"http://{label}", f"mailto:{label}", f"tel:{label}"):  # the scheme is Slack's invention
        return label
    shown = re.split(r"…|\.\.\.|\[", label)[0]  # a long address is labelled with its beginning
    is_address = "." in shown and (target.startswith(shown) or target.partition("://")[2].startswith(shown))
    return target if is_address or label in ("", target) else f"{label} {target}"


def as_typed(text: str) -> str:
    """A message's `text`. What cannot be restored is refused, never guessed."""
    parts, end = [], 0
    for token in _TOKEN.finditer(text):
        parts.append(_with_emoji(_entities(text[end : token.start()]), strict=True))
        parts.append(_token(_entities(token[1]), _entities(token[2] or "")))
        end = token.end()
    return "".join([*parts, _with_emoji(_entities(text[end:]), strict=True)])


def unfenced(text: str) -> str:
    fenced = _FENCED.fullmatch(text)
    return fenced[1] if fenced else text


def channel_named(given: str, names: Collection[str]) -> str:
    bare = given.strip("#`*_. ").casefold()
    return given if given in names else next((name for name in names if name.casefold() == bare), given)


def listed(text: str) -> list[str]:
    return [word for word in re.split(r"[\s,;]+", text) if word not in ("", "and")]


def from_dialog(text: str, original: str) -> str:
    """A dialog leaves text alone, except that it may turn emoji into codes and trim the ends."""
    typed = _with_emoji(text, keep=original, strict=False)

    def essence(words: str) -> str:
        return words.replace(_AS_PICTURE, "").replace("\r\n", "\n").strip()

    return original if essence(typed) == essence(original) else typed
