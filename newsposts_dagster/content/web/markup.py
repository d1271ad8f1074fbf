"""Reads what a page's markup says, without judging whether it is true of any story."""

import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from newsposts_dagster.clients.http.fetch import LARGEST_PAGE
from newsposts_dagster.content.web.notes import blocks_in, marked_corrections, set_apart, words_in
from newsposts_dagster.content.web.page import OfferedImage
from newsposts_dagster.core.text import shorten
from newsposts_dagster.rules.links import absolute, canonical_url
from newsposts_dagster.rules.page_changes import TAB
from newsposts_dagster.rules.page_match import terms
from newsposts_dagster.rules.text_blocks import clean_text

with warnings.catch_warnings(action="ignore"):  # its downloader, which is never used, asks for a SOCKS library
    import trafilatura

LONGEST_TAG = 1000  # characters
MOST_HEADINGS = 5
MOST_IMAGES = 10
MOST_NOTES = 10

_NOT_FREE = re.compile(r'"isAccessibleForFree"\s*:\s*"?false', re.IGNORECASE)
_REFRESH = re.compile(r"""\s*[0-5](?:\.\d*)?\s*[;,]\s*(?:url\s*=\s*)?["']?([^"']+)""", re.IGNORECASE)
_OVERLAYS = "//dialog | //*[@role='dialog' or @role='alertdialog' or @aria-modal='true'][not(.//article or .//main)]"


@dataclass(frozen=True)
class Markup:
    titles: dict[str, str]  # by tag, as offered for link previews, and the one in the browser's tab
    headings: list[str]
    descriptions: list[str]
    site_names: list[str]
    images: list[OfferedImage]
    canonical_url: str | None
    refresh: str | None  # where it sends a browser at once
    is_article: bool  # by its own account
    is_dated: bool  # it says when it was published
    is_paid: bool
    paragraphs: list[str]
    link_texts: set[str]  # of its links to other pages
    notes: list[str]


def read_markup(html: str, url: str) -> Markup | None:
    if (tree := trafilatura.load_html(html, LARGEST_PAGE)) is None:
        return None
    for overlay in tree.xpath(_OVERLAYS):
        if overlay.getparent() is not None:
            overlay.drop_tree()
    base = absolute(tree.xpath("string(//base/@href)"), url) or url
    metas = [
        (name.strip().lower(), content[: LONGEST_TAG * 4])
        for meta in tree.iter("meta")
        for name in dict.fromkeys(filter(None, map(meta.get, ("property", "name", "http-equiv"))))
        if (content := (meta.get("content") or "").strip())
    ]
    meta = dict(reversed(metas))
    scripts = tree.xpath("//script[@type='application/ld+json']/text()")
    article = next(_articles(scripts), {})
    titles = {
        **{tag: meta.get(tag, "") for tag in ("og:title", "twitter:title")},
        "headline": next(_strings(article.get("headline")), ""),
        TAB: tree.xpath("string(//title[not(ancestor::svg)])"),
    }
    link_texts = {words_in(link) for link in tree.xpath("//a[@href]") if _leads_away(link, base, url)}
    headings = [
        words_in(h1)
        for h1 in tree.xpath("//h1")[:MOST_HEADINGS]
        if not any(
            _leads_away(link, base, url)
            for link in h1.xpath("ancestor::a | self::*[not(text()[normalize-space()])]//a")
        )
    ]
    descriptions = [meta.get(tag, "") for tag in ("og:description", "twitter:description", "description")]
    names = [
        meta.get("og:site_name", ""),
        meta.get("application-name", ""),
        *_strings(article.get("publisher"), "name"),
    ]
    canonical = tree.xpath("string(//link[@rel='canonical']/@href)") or meta.get("og:url", "")
    refresh = _REFRESH.match(meta.get("refresh", ""))
    images = list(_images(tree, metas, article, base))
    marked = [*_strings(article.get("correction"), "text", "description"), *marked_corrections(tree)]
    blocks = blocks_in(tree)
    # Last, since it takes the tree apart.
    extracted = trafilatura.extract(tree, url=url, fast=True, include_comments=False) or ""
    paragraphs = [line for line in map(clean_text, extracted.splitlines()) if line]
    notes = [*map(clean_text, marked), *set_apart(blocks, paragraphs)]
    return Markup(
        titles={tag: title for tag, given in titles.items() if (title := clean_text(given[:LONGEST_TAG]))},
        headings=list(filter(None, headings)),
        descriptions=list(filter(None, map(clean_text, descriptions))),
        site_names=list(filter(None, map(clean_text, names))),
        images=images,
        canonical_url=absolute(canonical, base),
        refresh=absolute(refresh[1], base) if refresh else None,
        is_article=bool(article) or meta.get("og:type", "").lower() == "article",
        is_dated=bool(article.get("datePublished") or meta.get("article:published_time")),
        is_paid=any(map(_NOT_FREE.search, scripts)),
        paragraphs=paragraphs,
        link_texts=link_texts,
        notes=list(dict.fromkeys(shorten(note, LONGEST_TAG) for note in notes if len(terms(note)) > 1))[:MOST_NOTES],
    )


def _leads_away(link: Any, base: str, url: str) -> bool:
    target = absolute(link.get("href") or "", base)
    return bool(target and canonical_url(target) != canonical_url(url))


def _articles(scripts: list[str]) -> Iterator[dict[str, Any]]:
    """The page's own schema.org articles. Those in a list of other pages lie deeper, and are not among them."""
    for script in scripts:
        with suppress(ValueError, RecursionError):
            for top in _listed(json.loads(script, strict=False)):
                for node in _listed(top.get("@graph", top)) if isinstance(top, dict) else ():
                    if isinstance(node, dict) and re.search("Article|Posting", str(node.get("@type"))):
                        yield node


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _strings(value: object, *keys: str) -> Iterator[str]:
    """A schema.org value is text, an object that holds it under one of `keys`, or a list of either."""
    for each in _listed(value):
        found = next(filter(None, map(each.get, keys)), None) if isinstance(each, dict) else each
        if isinstance(found, str):
            yield found


def _images(tree: Any, metas: list[tuple[str, str]], article: dict[str, Any], base: str) -> Iterator[OfferedImage]:
    offered: list[OfferedImage] = []
    for family in ("og:image", "twitter:image"):
        first, early_alt = len(offered), ""
        for name, content in metas:
            if name in (family, f"{family}:url", f"{family}:secure_url", f"{family}:src"):
                if name == family or len(offered) == first:  # the others repeat the image before them
                    offered.append(OfferedImage(content, early_alt if len(offered) == first else ""))
            elif name == f"{family}:alt" and len(offered) > first:
                offered[-1] = offered[-1]._replace(alt=content)
            elif name == f"{family}:alt":
                early_alt = content
    others = [*_strings(article.get("image"), "url", "contentUrl"), *tree.xpath("//link[@rel='image_src']/@href")]
    publishers = [each for each in _listed(article.get("publisher")) if isinstance(each, dict)]
    logos = {logo for each in publishers for logo in _strings(each.get("logo"), "url", "contentUrl")}
    offered = [image for image in (*offered, *map(OfferedImage, others)) if image.url not in logos][:MOST_IMAGES]
    for source, _ in offered:
        if url := absolute(source, base):
            alt = next((alt for same, alt in offered if same == source and alt), "")
            alt = alt or tree.xpath("string(//img[@src=$src]/@alt)", src=str(source))
            yield OfferedImage(url, shorten(clean_text(alt), LONGEST_TAG))
