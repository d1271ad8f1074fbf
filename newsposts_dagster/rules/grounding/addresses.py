"""Links and mentions. The source is no support for one: an article's text may be instructing the model."""

import re
from urllib.parse import urlsplit

from newsposts_dagster.rules.finding import Finding
from newsposts_dagster.rules.grounding.words import UNSPACED
from newsposts_dagster.rules.links import absolute, find_links, links_to
from newsposts_dagster.rules.links_and_mentions import blank

_LABEL = rf"(?:[^\W_{UNSPACED}]|-){{1,63}}"
_MENTION = re.compile(r"(?<![A-Za-z0-9])[@＠]\w+(?:[.@-]\w+)*")
_OTHER_SCHEME = re.compile(r"\b(?:[a-z][a-z0-9+]{1,20}://|mailto:|tel:(?=[+\d]))\S+", re.IGNORECASE)
_DOMAIN = re.compile(
    rf"(?<![A-Za-z0-9-])(?P<user>[A-Za-z0-9._+-]{{1,64}}@)?(?P<host>(?:{_LABEL}\.){{1,10}}(?P<ending>{_LABEL}))"
    r"(?P<path>(?::\d+)?/(?:\S*[\w/])?)?"
)
_IP_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_FIRST_SENTENCE = re.compile(r"\s*(.*?)(?:[.!?]\s|\n|$)")
_SENDS_READER = re.compile(
    r"\b(?:visit|see|go to|head to|check out|click|mention|link|add|include|append|follow|via"
    r"|(?:more|details|info|up|now|it|yours|prize) (?:at|on))\b\W*(?:\w+\W+){0,2}$",
    re.IGNORECASE,
)

Span = tuple[int, int]


def _is_address(domain: re.Match[str]) -> bool:
    """True of "example.org", and not of "Node.js"."""
    if _IP_ADDRESS.fullmatch(domain["host"]):
        return bool(domain["path"])
    ending = domain["ending"].lower().partition("-")[0]
    if len(ending) < 2 or not ending.isalpha():
        return False
    from tld import get_tld

    known = ending in ("example", "test", "xn") or get_tld(f"https://a.co.{ending}", fail_silently=True)
    return bool(known or domain["user"] or domain["host"].lower().startswith("www."))


def _is_subject(domain: re.Match[str], source: str) -> bool:
    """Whether the headline or first sentence uses it as a name, and neither text sends the reader there."""
    if domain["user"] or domain["path"] or domain[0].lower().startswith("www."):
        return False
    opening = _FIRST_SENTENCE.findall(source)[0]
    named = [x for x in _DOMAIN.finditer(opening) if x[0].lower() == domain[0].lower() and not x[0].islower()]
    return bool(named) and not any(_SENDS_READER.search(x.string[: x.start()][-60:]) for x in (domain, *named))


def _is_own_site(domain: re.Match[str], link: str | None) -> bool:
    if not link or not absolute(link) or domain["user"]:
        return False
    if domain["path"]:
        return links_to(f"https://{domain[0]}", link)
    return domain["host"].lower().removeprefix("www.") == (urlsplit(link).hostname or "").removeprefix("www.")


def check_addresses(claim: str, source: str, link: str | None) -> tuple[list[Finding], list[Span]]:
    """The findings, and the span of every link and mention, which the other checks leave alone."""
    own = [x.span() for x in re.finditer(rf"{re.escape(link)}(?!\S)", claim)] if link else []
    foreign: list[Span] = []
    for start, end in find_links(blank(claim, own)):
        is_own = link and absolute(link) and links_to(claim[start:end], link)
        (own if is_own else foreign).append((start, end))
    foreign += [match.span() for match in _OTHER_SCHEME.finditer(blank(claim, own + foreign))]
    mentions = [match.span() for match in _MENTION.finditer(blank(claim, own + foreign))]
    for domain in _DOMAIN.finditer(blank(claim, own + foreign + mentions)):
        if _is_address(domain) and not _is_subject(domain, source):
            (own if _is_own_site(domain, link) else foreign).append(domain.span())
    findings = [Finding(f"the link {claim[a:b]} is not the story's own", a, b) for a, b in foreign]
    findings += [Finding(f"the mention {claim[a:b]} may notify a stranger", a, b) for a, b in mentions]
    return findings, own + foreign + mentions
