"""LinkedIn's "little" markup, in which an unescaped reserved character can cut a post short without an error."""

import re

from newsposts_dagster.channels.toolkit.timeline_search import plain
from newsposts_dagster.rules.links import find_links

_RESERVED = re.compile(r"(?P<hashtag>(?<!\S)#(?=\d*[^\W\d_]))|[\\|{}@\[\]()<>#*_~]")
_MARKUP = re.compile(r"\{hashtag\|\\?[#＃]\|(?P<tag>(?:\\.|[^}\\])*)\}|\\(?P<escaped>.)", re.DOTALL)
_SHORTENED = re.compile(r"https?://lnkd\.in/")


def escape(text: str) -> str:
    """Only a hashtag's `#` keeps its meaning, so no text can mention an account."""
    return _RESERVED.sub(lambda found: found["hashtag"] or f"\\{found[0]}", text)


def readable(commentary: str) -> str:
    return _MARKUP.sub(lambda found: found["escaped"] or f"#{readable(found['tag'])}", commentary)


def _apart(text: str) -> tuple[str, list[str]]:
    links = []
    for start, end in reversed(find_links(text)):
        links.append(text[start:end])
        text = f"{text[:start]}\0{text[end:]}"
    return plain(text), links


def says(commentary: str, text: str) -> bool:
    """Whether a post as read holds this text. A link that LinkedIn has shortened stands for any."""
    (shown, shown_links), (words, links) = _apart(readable(commentary)), _apart(text)
    pairs = zip(shown_links, links, strict=False)
    return shown == words and all(seen == link or _SHORTENED.match(seen) for seen, link in pairs)
