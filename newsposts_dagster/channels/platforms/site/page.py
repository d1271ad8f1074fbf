"""What an article's file says."""

import hashlib
import json
import re
from datetime import datetime
from typing import Any

from newsposts_dagster.channels.base import Delivery
from newsposts_dagster.channels.platforms.site.files import SitePage
from newsposts_dagster.content.article import parse_article
from newsposts_dagster.content.article_markup import inert, inert_url, plain_line, safe_html, safe_markdown
from newsposts_dagster.content.draft import Draft, LinkPreview
from newsposts_dagster.content.provenance import Provenance, Wording, dated, labelled_body

OWNER = "newsposts_id"
CHECKSUM = "newsposts_checksum"

_ADDRESSES = ("url", "image", "image_credit_url")
_APPROVED = ("title", "description", "slug", "tags", "sources", "image", "label", "body", "html")


def _checksum(page: SitePage, draft: Draft) -> str:
    said = json.dumps([draft.text, *(page.get(key) for key in _APPROVED)], sort_keys=True, default=str)
    return hashlib.sha256(said.encode()).hexdigest()[:32]


def is_own(page: SitePage, post: Delivery) -> bool:
    return page.get(OWNER) == str(post.key)


def is_live(page: SitePage, post: Delivery) -> bool:
    return is_own(page, post) and not page.get("retracted")


def is_as_written(page: SitePage, draft: Draft) -> bool:
    """Whether it was made from this draft, and nobody has changed it since. Keys that others add do not count."""
    return page.get(CHECKSUM) == _checksum(page, draft)


def _as_text(value: Any, key: str = "") -> Any:
    """Front matter, at any depth, with nothing in it that a theme could take for markup."""
    if isinstance(value, dict):
        return {name: _as_text(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_as_text(inner, key) for inner in value]
    if not isinstance(value, str):
        return value
    return inert_url(value) if key in _ADDRESSES else inert(value)


def _with_body(page: SitePage, post: Delivery, markdown: str) -> SitePage:
    html = {"html": safe_html(markdown)} if post.handle["path"].endswith(".json") else {}
    front: SitePage = _as_text(page)
    return front | {OWNER: str(post.key), "body": safe_markdown(markdown), **html}


def _image_address(post: Delivery, card: LinkPreview) -> str | None:
    if "image" in post.handle:  # Hugo serves `static`, and Astro and Next.js `public`, at the site's root
        return "/" + re.sub(r"^(?:.*?/)??(?:static|public)/", "", post.handle["image"])
    return card.image_url if card.hotlink else None


def article_page(post: Delivery, draft: Draft, provenance: Provenance) -> SitePage:
    article, card, wording = parse_article(draft.text), draft.card, Wording(**post.handle["wording"])
    page: SitePage = {
        "title": article.headline,
        "description": article.standfirst.replace("\n", " "),
        "slug": article.slug,
        "date": (post.first_sent_at or provenance.decided_at).isoformat(timespec="seconds"),
        "tags": list(article.tags),
        "sources": [{"name": source.name, "url": source.url} for source in article.sources],
    }
    if provenance.corrected_at:
        page["lastmod"] = provenance.corrected_at[-1].isoformat(timespec="seconds")
    if card and (address := _image_address(post, card)):
        about = {"alt": card.alt, "credit": card.credit, "licence": card.licence, "credit_url": card.credit_url}
        page |= {"image": address} | {f"image_{key}": said for key, said in about.items() if said}
    page |= {"label": provenance.label, "provenance": provenance.record}
    page = _with_body(page, post, labelled_body(article, card, provenance, wording))
    return page | {CHECKSUM: _checksum(page, draft)}


def retraction_page(post: Delivery, was: SitePage, at: datetime) -> SitePage:
    """It keeps the address, for old links, and none of the words: the headline itself may be the fault."""
    note = dated(Wording(**post.handle["wording"]).retracted, at)
    kept: SitePage = {key: was[key] for key in ("slug", "date") if key in was}
    page: SitePage = {"title": note, "description": "", **kept, "tags": [], "sources": [], "retracted": True}
    return _with_body(page, post, f"**{plain_line(note)}**")
