"""A draft as a WordPress post's title, content and slug."""

import hashlib
import html
import re
import unicodedata
from typing import Any

from newsposts_dagster.channels.base import Delivery
from newsposts_dagster.content.article_markup import safe_html, without_shortcodes
from newsposts_dagster.content.draft import Draft
from newsposts_dagster.content.provenance import ERASED, Provenance, Wording, labelled_body, notices
from newsposts_dagster.core.text import one_line, shorten
from newsposts_dagster.rules.links import find_links

LONGEST_MADE_TITLE = 100


def _escape(text: str) -> str:
    return without_shortcodes(html.escape(text, quote=False))


def _escape_quoted(text: str) -> str:
    """For what a theme may print inside an attribute, as many do a title and an excerpt."""
    return _escape(text).replace('"', "&quot;").replace("'", "&#039;")


def _paragraph(text: str) -> str:
    parts, done = [], 0
    for start, end in find_links(text):  # a link holds no double quote
        link = _escape(text[start:end])
        parts += [_escape(text[done:start]), f'<a href="{link}">{link}</a>']
        done = end
    return "<p>" + "".join([*parts, _escape(text[done:])]).replace("\n", "<br />\n") + "</p>"


def _title(draft: Draft) -> str:
    if written := draft.article:
        return one_line(written.headline)
    if draft.card and draft.card.title.strip():
        return one_line(draft.card.title)
    first_line = draft.text.strip().partition("\n")[0]
    return shorten(one_line(first_line.replace(draft.link, "")) or draft.link, LONGEST_MADE_TITLE)


def _hotlinked_photo(draft: Draft) -> str:
    """A featured image would be a copy."""
    if not (draft.card and draft.card.hotlink and draft.card.image_url):
        return ""
    address, alt = (_escape_quoted(text) for text in (draft.card.image_url, draft.card.alt))
    return f'<figure class="wp-block-image"><img src="{address}" alt="{alt}" /></figure>\n'


def article(draft: Draft, provenance: Provenance, labels: Wording) -> dict[str, str]:
    """An article always shows its label, and a short post does if nobody reviewed it."""
    title = _escape_quoted(_title(draft))
    if written := draft.article:
        standfirst = _escape(one_line(written.standfirst))
        body = safe_html(labelled_body(written, draft.card, provenance, labels))
        content = f"{_hotlinked_photo(draft)}<p><strong>{standfirst}</strong></p>\n{body}"
        return {"title": title, "excerpt": _escape_quoted(one_line(written.standfirst)), "content": content}
    label = [safe_html(notices(provenance, labels)[0])] if provenance.reviewer is None else []
    paragraphs = re.split(r"\n\s*\n", draft.text.replace("\r\n", "\n").strip())
    return {"title": title, "content": "\n\n".join([*label, *map(_paragraph, paragraphs)])}


def _words(post: dict[str, Any]) -> str:
    """The title and content, ours or the site's. Saving respells entities, so those are folded."""
    fields = (post.get(name) or "" for name in ("title", "content"))
    raw = (field.get("raw", field.get("rendered")) if isinstance(field, dict) else field for field in fields)
    return "\0".join(html.unescape(text or "").strip() for text in raw)


def text_digest(post: dict[str, Any]) -> str:
    return hashlib.sha256(_words(post).encode()).hexdigest()


def reads_as(found: dict[str, Any], ours: dict[str, Any]) -> bool:
    """Where the record names an erased editor, the site still has their name."""
    return bool(re.fullmatch(".+".join(map(re.escape, re.split(rf"{ERASED} \d+", _words(ours)))), _words(found)))


def keyed_slug(post: Delivery) -> str:
    """Names this delivery's draft. It is ASCII, so that the site stores it unchanged."""
    plain = unicodedata.normalize("NFKD", _title(post.draft)).encode("ascii", "ignore").decode().lower()
    token = hashlib.sha256(f"{post.key} {post.draft.text}".encode()).hexdigest()[:10]
    return f"{'-'.join(re.findall('[a-z0-9]+', plain))[:70].rstrip('-') or 'post'}-{token}"
