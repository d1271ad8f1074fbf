"""Turns a stranger's HTML or text into blocks of plain words. Feeds, pages and link previews all come this way."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import regex

from newsposts_dagster.core.text import one_line

Role = Literal["paragraph", "heading", "list", "quote", "code", "furniture"]

# html.unescape alone also reads the `&copy` of `?a=1&copy=2`, and the `&not` of "cars&notes".
ENTITY = re.compile(r"&#?\w{1,32};")
# As in a browser, `&#146;` and that byte in a feed labelled ISO-8859-1 are Windows-1252's quotes, dashes and signs.
WINDOWS_1252 = {code: bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)}

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6", "dt", "th", "summary"), "heading"),
    **dict.fromkeys(("li", "dd"), "list"),
    **dict.fromkeys(("figure", "figcaption", "caption", "aside", "header", "footer", "nav", "address"), "furniture"),
    "blockquote": "quote",
    "pre": "code",
}
_BLOCKS = {*_ROLES, "p", "div", "section", "article", "main", "center", "hr", "ul", "ol", "dl", "table", "tr", "td"}
_UNSEEN = {"script", "style", "template", "noscript", "title", "svg", "iframe", "object", "video", "audio", "rt", "rp"}
_STRUCK_OUT = {"del", "s", "strike"}
_CONTROLS = {"form", "button", "select", "textarea"}
_ASIDE = {"em", "i", "small", "cite", "time", "sub", "sup"}
# What a CMS calls these parts in a class. Its code is in English, whatever language the story is in.
_FURNITURE_CLASS = re.compile(
    r"(?:caption|credits?|byline|copyright|read(?:ing)?[-_]?time)(?![a-z])"
    r"|(?<![a-z])(?:author|meta|share|sharing|social|related|footer|advert\w*|promo|newsletter|subscribe|more)(?![a-z])"
)
_SCREEN_READER_CLASS = re.compile(r"screen[-_]?reader|sr-only|for-sr|visually[-_]?hidden|element-invisible|assistive")
_UNSEEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden|line-through")
_BLOCK_STYLE = re.compile(r"display\s*:\s*(?:block|flex|grid)")
_CENTRED_STYLE = re.compile(r"text-align\s*:\s*center")
_BEFORE_PUNCTUATION = re.compile(r"(?<!\s)\s+\0[\s\0]*(?=[.,;:!?)])|\0")  # the null stands where something was left out
_MARKUP = re.compile(r"</[a-z][\w:-]*\s*>|<(?:br|hr|p)\s*/?>|<(?:img|a|p|div|span)\s+[\w-]+=|<!--", re.IGNORECASE)
_CDATA = re.compile(r"<!\[CDATA\[|\]\]>")
_BLANK_LINE = re.compile(r"\n\s*\n")
# A few words on a line of their own. Text that is only wrapped has no short line in the middle of a sentence.
_SHORT_LINE = regex.compile(r"\n(\p{Lu}[^\n]{,40}\w)\r?\n(?=\p{Lu})")
_NO_WIDTH = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufffc"))
_MOST_ESCAPES = 3
_ENCLOSED_IMAGES = re.compile(r'\A(?:<img class="enclosed" src="[^"]*">)+')


@dataclass(frozen=True)
class Link:
    text: str
    href: str


@dataclass(frozen=True)
class Block:
    lines: tuple[str, ...]
    role: Role = "paragraph"
    links: tuple[Link, ...] = ()
    aside: bool = False  # all of it is in italics or small print
    beside_image: bool = False  # an image comes just before its words, in the same element
    below_image: bool = False  # no words come between an image and its own
    centred: bool = False
    bold_start: str = ""  # its first words, if they are in bold

    @property
    def text(self) -> str:
        return " ".join(self.lines)


def _plain(text: str) -> str:
    """A CMS may escape text that is escaped already."""
    for _ in range(_MOST_ESCAPES):
        text = ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return one_line(text.translate(WINDOWS_1252 | _NO_WIDTH))


def clean_text(text: str) -> str:
    """A title, a description or a line of a page as one line of words, without entities or markup.

    A tag that is never closed is part of the words, as in "Vec<T>" or "The <dialog> element".
    """
    text = _plain(_CDATA.sub("", text))
    return " ".join(block.text for block in _parse(text)) if _MARKUP.search(text) else text


def with_enclosed_images(markup: str, urls: Iterable[str]) -> str:
    """An entry's markup, after the images that its feed names beside it. A link preview looks for them there."""
    return "".join(f'<img class="enclosed" src="{html.escape(url)}">' for url in urls) + markup


def without_enclosed_images(markup: str) -> str:
    return _ENCLOSED_IMAGES.sub("", markup)


def blocks_of(markup: str) -> list[Block]:
    """In reading order. Text with no tags has its blocks between blank lines."""
    markup = _CDATA.sub("", without_enclosed_images(markup))
    if not _MARKUP.search(markup) and _MARKUP.search(unescaped := html.unescape(markup)):
        markup = unescaped
    if _MARKUP.search(markup):
        return _parse(markup)
    paragraphs = (tuple(filter(None, map(clean_text, each.splitlines()))) for each in _BLANK_LINE.split(markup))
    return [Block(lines) for lines in paragraphs if lines]


def _parse(markup: str) -> list[Block]:
    from lxml import etree

    # Some CMSs leave paragraphs as blank lines, and add the <p> tags only on the page.
    reader = _Reader(blank_lines_count=not re.search(r"<p[\s>]", markup, re.IGNORECASE))
    parser = etree.HTMLParser(target=reader, encoding="utf-8")  # type: ignore[arg-type]
    parser.feed(f"<body>{markup}".replace("\0", "").encode(errors="ignore"))
    parser.close()
    return reader.blocks


@dataclass(frozen=True)
class _Context:
    """What an open element, with those around it, makes of the text inside."""

    role: Role = "paragraph"
    is_block: bool = False
    unseen: bool = False
    aside: bool = False
    bold: bool = False
    centred: bool = False
    href: str | None = None


@dataclass
class _OpenBlock:
    lines: list[list[str]] = field(default_factory=lambda: [[]])
    links: list[Link] = field(default_factory=list)
    aside: bool = True
    beside_image: bool = False
    below_image: bool = False
    bold_start: str = ""
    has_words: bool = False


class _Reader:
    """Takes the events of lxml's HTML parser."""

    def __init__(self, blank_lines_count: bool) -> None:
        self.blank_lines_count = blank_lines_count
        self.blocks: list[Block] = []
        self.contexts = [_Context()]
        self.open = _OpenBlock()
        self.image_words = set[str]()
        self.follows_image = False

    def start(self, tag: str, attributes: Any) -> None:
        outer = self.contexts[-1]
        classes, style = attributes.get("class", "").lower(), attributes.get("style", "").lower()
        named = bool(_FURNITURE_CLASS.search(classes)) and tag not in ("img", "article")
        # Within a sentence, such a class marks up a name or a word of the story itself.
        named = named and (tag in _BLOCKS or not self.open.has_words)
        hidden = "hidden" in attributes or bool(_UNSEEN_STYLE.search(style) or _SCREEN_READER_CLASS.search(classes))
        if is_block := tag in _BLOCKS or named or (tag != "img" and bool(_BLOCK_STYLE.search(style))):
            self._end_block()
        elif tag == "br":
            self._end_line()
        elif tag == "img":
            self.follows_image = True
            self.open.beside_image |= not self.open.has_words
            self.image_words |= {_plain(attributes.get(name, "")) for name in ("alt", "title")}
        own: Role = "furniture" if named else _ROLES.get(tag, outer.role)
        self.contexts.append(
            _Context(
                role=own if outer.role == "paragraph" or own == "furniture" else outer.role,
                is_block=is_block,
                unseen=outer.unseen or hidden or tag in _UNSEEN or tag in _STRUCK_OUT or tag in _CONTROLS,
                aside=outer.aside or tag in _ASIDE,
                bold=outer.bold or tag in ("b", "strong"),
                centred=outer.centred
                or bool(_CENTRED_STYLE.search(style))
                or "center" in (tag, attributes.get("align")),
                href=attributes.get("href") if tag == "a" else outer.href,
            )
        )

    def end(self, tag: str) -> None:
        if self.contexts[-1].is_block:
            self._end_block()
        if len(self.contexts) > 1:
            self.contexts.pop()

    def data(self, text: str) -> None:
        context = self.contexts[-1]
        if context.unseen:
            self.open.lines[-1].append("\0")
            return
        for number, piece in enumerate(_BLANK_LINE.split(text) if self.blank_lines_count else [text]):
            if number:
                self._end_block()
            for at, line in enumerate(_SHORT_LINE.split(piece) if self.blank_lines_count else [piece]):
                if at:
                    self._end_line()
                self._add(line)

    def _add(self, piece: str) -> None:
        context = self.contexts[-1]
        if context.href and self._touches_another_link(context.href, piece):
            piece = f" {piece}"
        self.open.lines[-1].append(piece)
        if any(map(str.isalnum, piece)):
            if context.bold and not self.open.has_words:
                self.open.bold_start = _plain(piece)
            self.open.below_image |= self.follows_image and not self.open.has_words
            self.open.has_words, self.follows_image = True, False
            self.open.aside &= context.aside
            if context.href is not None:
                self.open.links.append(Link(_plain(piece), context.href))

    def _touches_another_link(self, href: str, piece: str) -> bool:
        """Some editors drop the space between two links."""
        before, links = "".join(self.open.lines[-1][-1:]), self.open.links
        follows_link = bool(links) and links[-1].href != href and before.endswith(links[-1].text)
        return follows_link and before[-1].islower() and piece[:1].isupper()

    def close(self) -> None:
        self._end_block()

    def _end_line(self) -> None:
        """Two line breaks in a row end a paragraph."""
        if _line(self.open.lines[-1]):
            self.open.lines.append([])
        elif self.open.has_words:
            self._end_block()

    def _end_block(self) -> None:
        done, self.open = self.open, _OpenBlock()
        if lines := tuple(filter(None, map(_line, done.lines))):
            context = self.contexts[-1]
            role = "furniture" if " ".join(lines) in self.image_words else context.role
            look = done.aside, done.beside_image, done.below_image, context.centred, done.bold_start
            self.blocks.append(Block(lines, role, tuple(done.links), *look))


def _line(pieces: list[str]) -> str:
    return _plain(_BEFORE_PUNCTUATION.sub("", "".join(pieces)))
