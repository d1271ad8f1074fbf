"""LinkedIn's "little" markup, in which an unescaped reserved character can cut a post short without an error."""

import re
from collections.abc import Sequence

from newsposts_dagster.channels.mentions import find_words
from newsposts_dagster.channels.toolkit.timeline_search import plain
from newsposts_dagster.content.post_parts import Mention
from newsposts_dagster.rules.links import find_links

_RESERVED = re.compile(r"(?P<hashtag>(?<!\S)#(?=\d*[^\W\d_]))|[\\|{}@\[\]()<>#*_~]")
_MARKUP = re.compile(r"\{hashtag\|\\?[#＃]\|(?P<tag>(?:\\.|[^}\\])*)\}|\\(?P<escaped>.)", re.DOTALL)
_MENTION = re.compile(r"(?P<escaped>\\.)|@\[(?P<name>(?:\\.|[^\]\\])*)\]\(urn:li:[\w:-]+\)", re.DOTALL)
_SHORTENED = re.compile(r"https?://lnkd\.in/")


def escape(text: str, mentions: Sequence[Mention] = ()) -> str:
    """Only a hashtag's `#` keeps its meaning, so no text can mention an account but by `mentions`."""
    for mention in sorted(mentions, key=lambda each: len(each.text), reverse=True):  # one name may hold another
        if span := find_words(text, mention.text):
            others = [each for each in mentions if each != mention]
            before, after = escape(text[: span[0]], others), escape(text[span[1] :], others)
            return f"{before}@[{escape(mention.text)}]({mention.account}){after}"
    return _RESERVED.sub(lambda found: found["hashtag"] or f"\\{found[0]}", text)


def readable(commentary: str) -> str:
    commentary = _MENTION.sub(lambda found: found["escaped"] or found["name"], commentary)
    return _MARKUP.sub(lambda found: found["escaped"] or f"#{readable(found['tag'])}", commentary)


def _apart(text: str) -> tuple[str, list[str]]:
    links = []
    for start, end in reversed(find_links(text)):
        links.append(text[start:end])
        text = f"{text[:start]}\0{text[end:]}"
    return plain(text), links


def says(commentary: str, text: str) -> bool:
    """Whether a post as read holds this text."""
    return same_words(readable(commentary), text)


def same_words(as_read: str, text: str) -> bool:
    """A link that LinkedIn has shortened stands for any."""
    (shown, shown_links), (words, links) = _apart(as_read), _apart(text)
    pairs = zip(shown_links, links, strict=False)
    return shown == words and all(seen == link or _SHORTENED.match(seen) for seen, link in pairs)
