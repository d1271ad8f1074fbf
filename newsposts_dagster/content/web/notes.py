"""Finds a page's corrections and editors' notes by their markup, their place and their shape, in any language."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import regex

from newsposts_dagster.core.clock import now
from newsposts_dagster.core.text import one_line
from newsposts_dagster.rules.page_match import terms, touches
from newsposts_dagster.rules.text_blocks import clean_text

LONGEST_BLOCK = 1000  # characters
EDGE = 2  # paragraphs at each end of an article, where a note about it stands
SHORTEST_NOTE = 4  # terms
LONGEST_LABEL = 5  # words

_LABELLED = regex.compile(r"[\[(【]?\p{L}[^:：】\].!?\"“«]{1,40}(?::\s|[：】\]])")
_AROUND = "ancestor::nav or ancestor::aside or ancestor::form[not(.//h1)] or ancestor::footer[not(ancestor::article)]"
# schema.org's property, and the name that templates give the same thing, whatever language they show.
_CORRECTIONS = f"""//body//*[contains(@itemprop, 'correction')
    or contains(translate(concat(@class, ' ', @id), 'C', 'c'), 'correction')]
    [not(self::a or self::form or .//form or .//h1 or {_AROUND})]"""
_SUBHEADINGS = ("h2", "h3", "h4", "h5", "h6", "dt", "summary")
_BLOCKS = ("p", "div", "section", "aside", "footer", "dd", *_SUBHEADINGS)


class PageBlock(NamedTuple):
    words: str
    heading: str  # the one just above it, if any
    is_paragraph: bool  # and not a box, which may as well hold a date line or a button
    italic: bool
    has_link: bool
    in_article: bool  # by the page's own markup


def words_in(element: Any) -> str:
    return clean_text(element.text_content()[:LONGEST_BLOCK])


def marked_corrections(tree: Any) -> list[str]:
    return list(map(_unlinked, tree.xpath(_CORRECTIONS)))


def blocks_in(tree: Any) -> list[PageBlock]:
    """The innermost ones, in reading order."""
    blocks, heading = [], ""
    articles = set(tree.xpath("//h1/ancestor::article"))
    for element in tree.iter(*_BLOCKS):
        has_blocks = next(element.iterdescendants(*_BLOCKS, "h1", "li", "td", "script", "style"), None) is not None
        if (has_blocks and element.tag != "p") or element.xpath(f"boolean({_AROUND} or ancestor::figure)"):
            continue
        words = _unlinked(element)
        if element.tag in _SUBHEADINGS or (_is_label(f"{words.rstrip(':：')}: ") and _is_all(element, "b", "strong")):
            heading = words.rstrip(":： ")
        elif words:
            in_article = not articles.isdisjoint(element.iterancestors("article"))
            italic, has_link = _is_all(element, "em", "i"), element.find(".//a") is not None
            blocks.append(PageBlock(words, heading, element.tag == "p", italic, has_link, in_article))
            heading = ""
    return blocks


def set_apart(blocks: list[PageBlock], paragraphs: list[str]) -> Iterator[str]:
    """A note about an article stands at its head or foot: labelled, dated, or in italics."""
    extracted, year = set(paragraphs), now().year
    dated = regex.compile(rf"(?<!\d)(?:\d\d?\D{{1,18}}{year}|{year}\D{{1,3}}\d\d?)(?!\d)")
    body = [block for block in blocks if block.in_article or block.words in extracted]
    places = [at for at, block in enumerate(body) if block.is_paragraph or block.words in extracted]
    if len(places) > 2 * EDGE:
        body = body[: places[EDGE]] + body[places[-EDGE - 1] + 1 :]
    for block in body:
        words = block.words
        if len(terms(words)) < SHORTEST_NOTE:
            continue
        if _is_label(words) or (block.is_paragraph and dated.search(words)):
            yield words
        elif block.heading and _is_label(headed := f"{block.heading}: {words}"):
            yield headed
        elif block.italic and not block.has_link and _speaks_of_story(words, paragraphs):
            yield words


def _speaks_of_story(words: str, paragraphs: list[str]) -> bool:
    """A correction gives a figure or names what was wrong. An appeal to readers would fit under any story."""
    return any(map(str.isdecimal, words)) or touches(words, " ".join(paragraphs).replace(words, ""))


def _is_label(words: str) -> bool:
    """Whether they open with one, and it is not the name of a speaker."""
    label = _LABELLED.match(words)
    return bool(label and len(label[0].split()) <= LONGEST_LABEL and not words.startswith(tuple('"“„«「'), label.end()))


def _unlinked(element: Any) -> str:
    """Its words, unless most are a link's, as in "Read more" or "Report an error"."""
    words = words_in(element)
    linked = one_line("".join(element.xpath(".//text()[ancestor::a]")))
    return words if len(linked) * 2 < len(words) else ""


def _is_all(element: Any, tag: str, other: str) -> bool:
    return not element.xpath(f"boolean(.//text()[normalize-space()][not(ancestor::{tag} or ancestor::{other})])")
