"""Wrappers, which are links that redirect to a publisher's: Google News, FeedBurner and google.com/url."""

import base64
import json
import re
from datetime import datetime
from typing import TYPE_CHECKING
from urllib.parse import parse_qs, urlsplit

from newsposts_dagster.core.clock import now, retry_after
from newsposts_dagster.ingest.entry import Entry
from newsposts_dagster.rules.links import absolute, canonical_url, with_parameters
from newsposts_dagster.store.entry_texts import EntryText

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Fetcher, Page

MOST_HOPS = 5
LARGEST_ANSWER = 3_000_000

_GOOGLE = re.compile(r"(?:[\w-]+\.)?google\.(?:com?\.[a-z]{2}|com|[a-z]{2})")
_ARTICLE = re.compile(r"(?:/__i)?(?:/rss)?(?:/rd)?/(?:articles|read)/([\w-]+)(?:=|%3[Dd]){,2}/?")
_FEEDBURNER = re.compile(r"/~r/.+/~3/")  # under any host, since publishers give it one of their own
_WORTH_A_LOOK = re.compile(r"/(?:url\?|~r/|articles/|read/)")
_DEAD_ENDS = {f"{name}.google.com" for name in ("accounts", "feedburner", "news", "www")}
_ARTICLE_PREFIX = b"\x08\x13\x22"
# Without an answer to its cookie question, Google sends every request from the EU to a consent page.
_CONSENT = {"Cookie": "SOCS=CAESHAgBEhIaAB"}
_REQUEST = (
    '["garturlreq",[["X","X",["X","X"],null,null,1,1,"US:en",null,1,null,null,null,null,null,0,1],'
    '"X","X",1,[1,1,1],1,1,null,0,0,null,0],"{}",{},"{}"]'
)


class Throttled(Exception):
    """The host refuses further requests for now."""

    def __init__(self, reason: str, until: datetime | None) -> None:
        super().__init__(reason)
        self.until = until


def relinked(entry: Entry, link: str) -> Entry:
    url = absolute(link)
    return entry._replace(link=url, canonical_url=canonical_url(url)) if url else entry


def unwrapped(entry: Entry) -> Entry:
    """The entry with the publisher's link if the wrapper holds it, or `unresolved` if its host must be asked."""
    if not _WORTH_A_LOOK.search(entry.link):
        return entry
    if _article_id(entry.link):
        entry = _without_publisher(entry)
    link = _opened(entry.link)
    return relinked(entry, link)._replace(unresolved=entry.unresolved or _is_wrapper(link))


def from_google(entry: Entry, base: str) -> Entry:
    """An article at a source known to be Google News is a wrapper, whatever its id looks like."""
    unmarked = entry.link.startswith(f"{base}/rss/articles/") and not _article_id(entry.link)
    return relinked(entry, with_parameters(entry.link, {"oc": "5"})) if unmarked else entry


def _without_publisher(entry: Entry) -> Entry:
    """Google News ends each title with the publisher, and its description only repeats headlines."""
    headline, _, publisher = entry.title.rpartition(" - ")
    if not headline:
        return entry
    summary, text = ("", EntryText()) if entry.summary.startswith(headline) else (entry.summary, entry.text)
    return entry._replace(title=headline, summary=summary, text=text, author=entry.author or publisher)


def _article_id(link: str) -> str | None:
    """Under another host, such as a mirror, the link must also bear two of Google's marks."""
    parts = urlsplit(link)
    if not (match := _ARTICLE.fullmatch(parts.path)):
        return None
    marks = ("/rss/" in parts.path) + match[1].startswith("CBM") + ("oc=5" in parts.query.split("&"))
    return match[1] if marks >= 2 or parts.hostname == "news.google.com" else None


def _is_google_redirect(link: str) -> bool:
    parts = urlsplit(link)
    return parts.path in ("/url", "/news/url") and bool(_GOOGLE.fullmatch(parts.hostname or ""))


def _is_wrapper(link: str) -> bool:
    return bool(_article_id(link) or _FEEDBURNER.match(urlsplit(link).path) or _is_google_redirect(link))


def _opened(link: str) -> str:
    """The innermost link that can be read out of this one without a request."""
    for _ in range(MOST_HOPS):
        inner = ""
        if article := _article_id(link):
            inner = _payload(article)
        elif _is_google_redirect(link):
            query = parse_qs(urlsplit(link).query)
            inner = (query.get("url") or query.get("q") or [""])[0]
        if not (url := absolute(inner)):
            break
        link = url
    return link


def _payload(article: str) -> str:
    """An id is a protobuf message. The old form holds the link, and the new form an opaque token."""
    try:
        message = base64.urlsafe_b64decode(article + "==")
        size, start = message[3], 4
        if size >= 0x80:  # a varint; two bytes cover any link
            size, start = size - 0x80 + (message[4] << 7), 5
        whole = message.startswith(_ARTICLE_PREFIX) and len(message) >= start + size
        return message[start : start + size].decode() if whole else ""
    except (ValueError, IndexError):
        return ""


async def resolve(fetcher: "Fetcher", link: str, own_host: str | None, google_news_url: str | None) -> str:
    """Ask the wrapper's host for the publisher's link, which is not fetched. Raises `Throttled`, `FetchError`."""
    from newsposts_dagster.clients.http.fetch import FetchError

    given, asked = link, None
    for _ in range(MOST_HOPS):
        if not _is_wrapper(link := _opened(link)):
            if link == given or urlsplit(link).hostname in _DEAD_ENDS:
                raise FetchError(f"the link leads to no publisher, only to {urlsplit(link).hostname}")
            return link
        parts, article = urlsplit(link), _article_id(link)
        base = google_news_url or f"{parts.scheme}://{parts.netloc}"
        if article and article != asked:
            link, asked = f"{base}/rss/articles/{article}?hl=en-US&gl=US&ceid=US:en", article
        page = await _ask(fetcher, link, own_host, _CONSENT if article else {})
        if 300 <= page.status < 400:
            found = absolute(page.headers.get("Location", ""), link)
        else:
            page.require_ok()
            found = await _decode(fetcher, base, article, page, own_host) if article else None
        if not found:
            raise FetchError(f"the answer of {urlsplit(link).hostname} names no publisher's link")
        link = found
    raise FetchError(f"more than {MOST_HOPS} redirects")


async def _ask(
    fetcher: "Fetcher", url: str, own_host: str | None, headers: dict[str, str], form: dict[str, str] | None = None
) -> "Page":
    page = await fetcher.get(url, own_host=own_host, headers=headers, max_bytes=LARGEST_ANSWER, post=form, follow=False)
    if block := _block(page):
        raise Throttled(f"{urlsplit(url).hostname} {block}", retry_after(page.headers.get("Retry-After"), now()))
    return page


def _block(page: "Page") -> str | None:
    sent_to = urlsplit(absolute(page.headers.get("Location", ""), page.url) or "")
    folder = sent_to.path.removeprefix("/").partition("/")[0]
    if folder == "consent" or sent_to.netloc.startswith("consent.") or b'action="https://consent.google.' in page.body:
        return "shows a consent page"
    if folder == "sorry":
        return "asks for a CAPTCHA"
    return f"answers HTTP {page.status}" if page.status in (403, 429, 503) else None


async def _decode(fetcher: "Fetcher", base: str, article: str, page: "Page", own_host: str | None) -> str | None:
    """The article's page holds a signature, for which an undocumented call gives the link."""
    signature = re.search(rb"""data-n-a-sg=["']([\w+/=.-]+)["']""", page.body)
    stamp = re.search(rb"""data-n-a-ts=["'](\d+)["']""", page.body)
    if not (signature and stamp):
        return None
    call = ["Fbv4je", _REQUEST.format(article, stamp[1].decode(), signature[1].decode()), None, "0"]
    form = {"f.req": json.dumps([[call]])}
    reply = (await _ask(fetcher, f"{base}/_/DotsSplashUi/data/batchexecute", own_host, _CONSENT, form)).require_ok()
    try:
        text = reply.body.decode()
        rows, _ = json.JSONDecoder().raw_decode(text, text.index("["))
        kind, target, *_ = json.loads(next(row[2] for row in rows if row[:2] == ["wrb.fr", "Fbv4je"]))
        return absolute(target) if kind == "garturlres" and isinstance(target, str) else None
    except (ValueError, TypeError, LookupError, StopIteration, RecursionError):
        return None
