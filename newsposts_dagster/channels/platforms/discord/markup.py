"""Discord reads every message as Markdown, so approved text is escaped to show as it was written."""

import re
from collections.abc import Sequence

from newsposts_dagster.channels.mentions import find_words
from newsposts_dagster.content.post_parts import Mention
from newsposts_dagster.core.text import utf16_length
from newsposts_dagster.rules.links_and_mentions import SILENCER

LONGEST_TAG = 24  # `<@&`, an id and `>`
ACCOUNT = re.compile(r"<@(?P<role>&)?!?(?P<id>[0-9]{1,20})>|(?P<user>[0-9]{1,20})")

# Discord takes all of this for a link, and would put a backslash in its address.
_LINK = r"(?P<link>https?://[^\s<]+<?)"
_SIGN = r"[\\*_~`|\[<]|:(?=[\w+-]{1,40}:)|@(?=everyone|here)"
_LINE_START = r"^(?P<indent>[ \t]*)(?:(?P<block>[#>-])|(?P<number>[0-9]+)\.(?=\s))"
_MARKUP = re.compile(f"{_LINK}|{_LINE_START}|{_SIGN}", re.MULTILINE)
_MAY_BE_A_MENTION = re.compile(r"(?<!\w)@(?=\S)")


def _escape(found: re.Match[str]) -> str:
    if link := found["link"]:
        if "[" in link:  # it may be no real address, but one hidden behind words
            link = link.replace("](", "]%28")
        return link + SILENCER if link.endswith("<") else link
    if found["number"]:
        return f"{found['indent']}{found['number']}\\."
    return f"{found['indent'] or ''}\\{found['block'] or found[0]}"


def escaped(text: str) -> str:
    return _MARKUP.sub(_escape, text)


def length(text: str) -> int:
    """The most that `message` can make of it."""
    return utf16_length(escaped(text)) + LONGEST_TAG * len(_MAY_BE_A_MENTION.findall(text))


def message(text: str, mentions: Sequence[Mention]) -> dict[str, object]:
    """`allowed_mentions` goes with every create and edit: without it, a bot's `@everyone` notifies everyone."""
    content, allowed = "", dict[str, list[str]](parse=[])
    placed = [(span, each) for each in mentions if (span := find_words(text, each.text))]
    done = 0
    for (start, end), mention in sorted(placed, key=lambda pair: (pair[0][0], -pair[0][1])):
        if start < done or not (account := ACCOUNT.fullmatch(mention.account)):
            continue
        number = account["id"] or account["user"]
        content += f"{escaped(text[done:start])}<@{account['role'] or ''}{number}>"
        if number not in (notified := allowed.setdefault("roles" if account["role"] else "users", [])):
            notified.append(number)
        done = end
    return {"content": content + escaped(text[done:]), "allowed_mentions": allowed}
