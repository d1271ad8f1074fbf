"""Writes a link so that every platform takes all of it for the link."""

import re
from urllib.parse import quote, urlsplit, urlunsplit

_KEPT = "%/:@!$&'()*+,;=?[]"
_BALANCED = re.compile(r"(\([^()]+\))|[()]")
_LAST_PUNCTUATION = re.compile(r"[^A-Za-z0-9/=_#)-]$")
_LAST_OF_QUERY = re.compile(r"[^A-Za-z0-9/=_&-]$")


def _escape(found: re.Match[str]) -> str:
    return f"%{ord(found[0]):02X}"


def _part(text: str) -> str:
    """Platforms end a link at a letter of another script, and at a bracket that has no partner."""
    return _BALANCED.sub(lambda found: found[1] or _escape(found), quote(text, safe=_KEPT))


def encoded(link: str) -> str:
    """The same address in ASCII, with nothing at its end that would pass for the sentence's punctuation."""
    parts = urlsplit(link)
    host = parts.netloc
    if not host.isascii():
        from yarl import URL

        try:
            host = URL(f"//{host}").raw_authority
        except ValueError:  # no such name can exist, so there is no better way to write it
            return link
    path, query, fragment = map(_part, parts[2:])
    if not (path or query or fragment):
        return urlunsplit((parts.scheme, host, "", "", ""))
    whole = urlunsplit((parts.scheme, host, path or "/", query, fragment))
    if "?" in whole[:-1]:
        page, _, rest = whole.partition("?")
        return f"{_LAST_PUNCTUATION.sub(_escape, page)}?{_LAST_OF_QUERY.sub(_escape, rest)}"
    return _LAST_PUNCTUATION.sub(_escape, whole)
