"""Reads a story's page: its text, and what it says about itself."""

import re
import warnings
from typing import Any

from newsposts_dagster.clients.http.fetch import LARGEST_PAGE
from newsposts_dagster.core.text import one_line, shorten
from newsposts_dagster.drafting.story import SourcePage
from newsposts_dagster.rules.links import absolute

with warnings.catch_warnings(action="ignore"):  # its downloader, which is never used, asks for a SOCKS library
    import trafilatura

SHORTEST_ARTICLE = 200  # characters; less than this beside a wall's notice is a teaser

_NOT_FREE = re.compile(r'"isAccessibleForFree"\s*:\s*"?false', re.IGNORECASE)
_WALL = re.compile(
    r"\b(?:we|this (?:web)?site|our partners) (?:also )?uses? cookies|\b(?:accept|reject|allow) (?:all )?cookies"
    r"|\bwe value your privacy|\bcookie (?:settings|preferences)|\benable (?:javascript|js|cookies)\b"
    r"|\b(?:subscribe|sign in|log in|register)(?: \w+){0,3} to (?:continue|keep reading|read|unlock)"
    r"|\balready a subscriber|\b(?:for|to) (?:paid )?subscribers only|\bverify (?:that )?you are (?:a )?human"
    r"|\b(?:verwenden|nutzen) cookies|\butilis(?:ons|ent) des cookies|\b(?:utilizamos|usamos) cookies"
    r"|\bréservée? aux abonnés|\bnur für abonnenten|\bpara suscriptores",
    re.IGNORECASE,
)
_TERM = re.compile(r"(?=([\u2e80-\ud7af]{2}))|(\w{4,5})\w*")  # a pair of CJK characters, or the stem of a word


def _terms(text: str) -> set[str]:
    return {pair or stem for pair, stem in _TERM.findall(text.casefold())}


def _meta(tree: Any, *names: str) -> str:
    query = "//meta[@property=$name or @name=$name]/@content"
    return next((text for name in names for value in tree.xpath(query, name=name) if (text := one_line(value))), "")


def parse_source_page(body: bytes, url: str, announced: str) -> SourcePage:
    """`announced` is the feed's title and summary, which tell the story from a wall that stands in its place."""
    tree = trafilatura.load_html(body, LARGEST_PAGE)
    if tree is None:
        return SourcePage(problem="the page is not HTML")
    title = _meta(tree, "og:title", "twitter:title")
    image = _meta(tree, "og:image", "og:image:url", "og:image:secure_url", "twitter:image")
    alt = _meta(tree, "og:image:alt", "twitter:image:alt") or tree.xpath("string(//img[@src=$src]/@alt)", src=image)
    description = _meta(tree, "og:description", "twitter:description", "description")
    heading = one_line(tree.xpath("string(//h1)")) or one_line(tree.xpath("string(//title)"))
    canonical = absolute(tree.xpath("string(//link[@rel='canonical']/@href)"), url)
    paywalled = any(map(_NOT_FREE.search, tree.xpath("//script[@type='application/ld+json']/text()")))

    extracted = trafilatura.extract(tree, url=url, fast=True, include_comments=False) or ""
    paragraphs = [line for line in map(one_line, extracted.splitlines()) if line]
    kept = [line for line in paragraphs if line in announced or not _WALL.search(line)]
    text, wanted = "\n".join(kept), _terms(announced)
    unrelated = bool(wanted) and wanted.isdisjoint(_terms(text))
    problem = None
    if paywalled or (kept != paragraphs and (unrelated or len(text) < SHORTEST_ARTICLE)):
        problem = "the page is behind a paywall or a cookie wall"
    elif not text:
        problem = "the page has no article text"
    if unrelated and wanted.isdisjoint(_terms(f"{title} {heading} {description}")) and (problem or not title):
        return SourcePage(problem=problem or "the page is not about this story")
    return SourcePage(
        text="" if problem else text,
        problem=problem,
        title=shorten(title, 200),
        heading=shorten(heading, 200),
        description=shorten(description, 300),
        image_url=absolute(image, url),
        image_alt=shorten(one_line(alt), 1000),
        canonical_url=canonical,
    )
