"""What a link identifies, what is posted, and where links are in a text."""

import functools
import hashlib
import re
from urllib.parse import quote, unquote, unquote_plus, urlencode, urljoin, urlsplit, urlunsplit

from newsposts_dagster.core.text import printable

MAX_LINK = 4000

_TRACKING = re.compile(
    r"(?:utm_|mtm_|pk_(?:campaign|kwd|source|medium)|wt[_.]|at_(?:medium|campaign|custom|link|format|bbc|ptr)|hsa_|ns_(?:m?channel|campaign|source|linkname|fee)).*"
    r"|fbclid|gclid|gclsrc|dclid|gbraid|wbraid|msclkid|yclid|twclid|ttclid|igshid|mc_cid|mc_eid|mkt_tok|_hsenc|_hsmi"
    r"|_ga|_gl|ref_src|ref_url|cmpid|ocid|ncid|ito|xtor|smid|srsltid|guccounter|vero_id|oly_enc_id|oly_anon_id",
    re.IGNORECASE,
)
# These names carry an id on some sites, so they are tracking only with a feed's own value.
_FEED_REFERRER = re.compile(r"(?:source|ref|src|from|via)=(?:rss|atom|feed)(?:$|-)", re.IGNORECASE)
_UNSAFE = re.compile(r'[\s<>"\\^`{|}\x00-\x1f\x7f-\x9f\u202a-\u202e\ufeff]')
_LINE_BREAK = re.compile(r"[\t\r\n]")
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_STRAY_PERCENT = re.compile(r"%(?![0-9a-fA-F]{2})")
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")
_IN_TEXT = re.compile(r"https?://[^\s<>\"]+", re.IGNORECASE)
# Most links have no port, password, escape or odd character, and one match reads them several times faster.
_SAFE = r"A-Za-z0-9._~/:@!$&'()*+,;=\-"
_ORDINARY = re.compile(rf"https?://([A-Za-z0-9.-]+)(/[{_SAFE}]*)?(?:\?([{_SAFE}?]*))?(?:#[{_SAFE}?]*)?")


def absolute(link: str, base: str | None = None) -> str | None:
    """The link as a full http(s) URL, or None if it is not one."""
    if len(link) <= MAX_LINK and _ORDINARY.fullmatch(link):
        return link
    link = _LINE_BREAK.sub("", link.strip())
    try:
        if link and base and not link.startswith(("http://", "https://")):
            link = urljoin(base.partition("?")[0], link)  # a feed's own query may hold its token
        parts = urlsplit(link)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    sound = len(link) <= MAX_LINK and not _UNSAFE.search(parts.netloc) and printable(link) == link
    return link if usable and sound else None


@functools.lru_cache(maxsize=1024)
def _is_kept(pair: str) -> bool:
    return bool(pair) and not (_TRACKING.fullmatch(unquote_plus(pair.partition("=")[0])) or _FEED_REFERRER.match(pair))


def _kept_parameters(query: str) -> list[str]:
    return list(filter(_is_kept, query.split("&")))


def clean_link(link: str) -> str:
    """The publisher's own link less tracking parameters and any password, safe to put in a post."""
    if ordinary := _ORDINARY.fullmatch(link):
        page, query = link[: max(ordinary.end(1), ordinary.end(2))], "&".join(_kept_parameters(ordinary[3] or ""))
        fragment = link.partition("#")[2]
        return f"{page}{query and '?'}{query}{fragment and '#'}{fragment}"
    parts = urlsplit(link)
    kept = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="&".join(_kept_parameters(parts.query)))
    return _UNSAFE.sub(lambda match: quote(match[0]), urlunsplit(kept))


def with_parameters(link: str, parameters: dict[str, str]) -> str:
    parts = urlsplit(link)
    return urlunsplit(parts._replace(query="&".join(filter(None, (parts.query, urlencode(parameters))))))


def _fold_escape(match: re.Match[str]) -> str:
    character = unquote(match[0])
    return character if _UNRESERVED.fullmatch(character) else match[0].upper()


def _fold_escapes(text: str) -> str:
    if "%" in text:
        text = _ESCAPE.sub(_fold_escape, _STRAY_PERCENT.sub("%25", text))
    return quote(text, safe="%/:@!$&'()*+,;=?[]")


def canonical_url(link: str) -> str:
    """The form that identifies a story. It is never fetched or posted."""
    if ordinary := _ORDINARY.fullmatch(link):
        (host, path, query), port = ordinary.groups(""), ""
        host = host.lower()
    else:
        parts = urlsplit(link)
        host, path, query = parts.hostname or "", _fold_escapes(parts.path), _fold_escapes(parts.query)
        port = "" if parts.port in (None, 80, 443) else f":{parts.port}"
    host = host.rstrip(".")
    if not host.isascii():
        host = ".".join(x if x.isascii() else "xn--" + x.encode("punycode").decode() for x in host.split("."))
    while host.startswith("www.") and host.count(".") > 1:
        host = host[4:]
    if ":" in host:
        host = f"[{host}]"
    query = "&".join(sorted(_kept_parameters(query)))
    return f"https://{host}{port}{path.rstrip('/')}{'?' if query else ''}{query}"


def hash_of(canonical: str) -> str:
    return hashlib.sha256(canonical.encode()).hexdigest()


def find_links(text: str) -> list[tuple[int, int]]:
    """The span of each http(s) link, without the punctuation that follows it."""
    spans = []
    for match in _IN_TEXT.finditer(text):
        link = match[0].rstrip(".,;:!?'’”…")
        while link.endswith((")", "]")) and link.count(link[-1]) > link.count("(" if link[-1] == ")" else "["):
            link = link[:-1].rstrip(".,;:!?'’”…")
        spans.append((match.start(), match.start() + len(link)))
    return spans


def links_to(text: str, link: str) -> bool:
    """Whether the text holds a link to the same story."""
    wanted = canonical_url(link)
    found = (absolute(text[start:end]) for start, end in find_links(text))
    return link in text.split() or any(url and canonical_url(url) == wanted for url in found)
