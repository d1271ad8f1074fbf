"""Follows a link to its story's page. Drafting, `submit`, `import`, an edit and the watch all resolve links here."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote, urljoin, urlsplit

from newsposts_dagster.clients.http.charset import decode_page
from newsposts_dagster.clients.http.fetch import LARGEST_PAGE, Fetcher, FetchError, Page, PrivateAddress
from newsposts_dagster.content.web.judging import Announced, Route, claims_address, take_story, vouches_for_itself
from newsposts_dagster.content.web.markup import Markup, read_markup
from newsposts_dagster.content.web.page import SourcePage
from newsposts_dagster.core.secrets import holds_secret
from newsposts_dagster.core.text import explain
from newsposts_dagster.rules.identity import same_site
from newsposts_dagster.rules.links import absolute, canonical_url, clean_link
from newsposts_dagster.rules.page_match import is_front_page, names_an_error, same_subject, slug_of

GONE = (404, 410)
MOST_REFRESHES = 2

_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


async def read_page(fetcher: Fetcher, link: str, announced: Announced, own_host: str | None) -> SourcePage:
    """The story's page, with the publisher's own address. Whatever goes wrong is the page's `problem`."""
    try:
        return await resolve_page(fetcher, link, announced, own_host)
    except PrivateAddress as error:
        return _unreadable(error)


async def resolve_page(fetcher: Fetcher, link: str, announced: Announced, own_host: str | None) -> SourcePage:
    """Like `read_page`, but raises `PrivateAddress`."""
    try:
        fetched, markup = await _fetch(fetcher, link, own_host, {})
        page = _judge(link, fetched, markup, announced)
        if (
            markup
            and page.is_story
            and not any(announced)
            and not await _is_own(fetcher, link, fetched, markup, own_host)
        ):
            problem = f"{urlsplit(fetched.url).hostname} shows a wall or an error page"
            dead = _sent_to_error(link, fetched) or await is_error_page(fetcher, link, own_host)
            page = SourcePage(problem=problem, status=200, dead=dead)
        if page.is_story:
            address = await _own_address(fetcher, link, fetched, page, own_host)
        else:
            address = await _counted_address(fetcher, link, fetched, markup, page, own_host)
    except PrivateAddress:
        raise
    except Exception as error:  # a parser can fail in any way on a stranger's page
        return _unreadable(error)
    if canonical_url(address) == canonical_url(link) or holds_secret(address) or not absolute(address):
        return page
    fragment = "" if "#" in address else link.partition("#")[2]
    return replace(page, link=clean_link(f"{address}#{fragment}" if fragment else address))


async def read_again(
    fetcher: Fetcher, link: str, announced: Announced, own_host: str | None, validators: Mapping[str, str]
) -> SourcePage:
    """One conditional request. The status is 304 if the page is as it was."""
    try:
        return _judge(link, *await _fetch(fetcher, link, own_host, validators), announced)
    except Exception as error:  # as above
        return _unreadable(error)


async def is_error_page(fetcher: Fetcher, link: str, own_host: str | None) -> bool:
    """Whether the link shows what the site shows for a made-up address. A wall would cover its front page too."""
    try:
        here, made_up, front = [
            await _appearance(fetcher, url, own_host) for url in (link, _made_up(link), urljoin(link, "/"))
        ]
    except Exception:  # as above
        return False
    return any(here[1]) and here[1] == made_up[1] != front[1] and front[0] == 200


async def _appearance(fetcher: Fetcher, url: str, own_host: str | None) -> tuple[int, list[str]]:
    """The status and the headlines."""
    fetched = await fetcher.get(url, own_host=own_host, max_bytes=LARGEST_PAGE)
    markup = _markup_of(fetched)
    return fetched.status, [*markup.titles.values(), *markup.headings] if markup else []


def _made_up(link: str) -> str:
    return urljoin(link, f"/{secrets.token_hex(8)}")


def _markup_of(fetched: Page) -> Markup | None:
    content_type = fetched.headers.get("Content-Type")
    return read_markup(decode_page(fetched.body, content_type), fetched.url) if fetched.is_html else None


def _unreadable(error: Exception) -> SourcePage:
    return SourcePage(problem=f"the page could not be read ({explain(error, 150)})")


async def _fetch(
    fetcher: Fetcher, link: str, own_host: str | None, headers: Mapping[str, str]
) -> tuple[Page, Markup | None]:
    """Some click counters redirect with a tag, on a page that has no text of its own."""
    for _ in range(MOST_REFRESHES + 1):
        fetched = await fetcher.get(link, own_host=own_host, headers=headers, max_bytes=LARGEST_PAGE)
        markup = _markup_of(fetched) if fetched.status == 200 else None
        if not (markup and markup.refresh) or markup.is_article or len(markup.paragraphs) > 2:
            break
        link = markup.refresh
    return fetched, markup


def _judge(link: str, fetched: Page, markup: Markup | None, announced: Announced) -> SourcePage:
    if fetched.status != 200:
        problem = f"the page could not be read (HTTP {fetched.status})"
        return SourcePage(problem=problem, status=fetched.status, dead=fetched.status in GONE)
    if markup is None:
        return SourcePage(problem="the page is not HTML", status=200)
    asked, landed = canonical_url(link), canonical_url(fetched.url)
    to_section = asked.startswith(f"{landed}/")
    if is_front_page(landed) and not is_front_page(asked):
        # A project's front page can be the story, but then it has the story's headline as its own.
        if not any(same_subject(announced.title, title) for title in markup.titles.values()):
            problem = f"the link leads to the front page of {urlsplit(fetched.url).hostname}"
            return SourcePage(problem=problem, status=200, dead=same_site(asked, landed))
    elif to_section and not markup.is_article and any(announced):
        announced = announced._replace(summary="")  # its section, which may list its summary
    page = take_story(markup, fetched.url, announced, _route(link, fetched, markup))
    if landed != asked:
        dead = not page.is_story and _sent_to_error(link, fetched)
        page = replace(page, landed=fetched.url, dead=dead, detour=not (fetched.moved or to_section))
    validators = {ask: fetched.headers[given] for given, ask in _VALIDATORS.items() if given in fetched.headers}
    # A wall's validators would keep the story from being read again.
    sound = {name: value for name, value in validators.items() if value.isascii() and value.isprintable()}
    return replace(page, status=200, validators=sound if page.is_story else {})


def _route(link: str, fetched: Page, markup: Markup) -> Route:
    asked, landed = canonical_url(link), canonical_url(fetched.url)
    if landed == asked or _is_counted_article(link, fetched, markup):
        return Route.DIRECT
    sent_from = canonical_url(link if fetched.moved else fetched.permanent_url or link)
    return Route.SENT_ON if same_site(sent_from, landed) else Route.FROM_ANOTHER_SITE


def _is_counted_article(link: str, fetched: Page, markup: Markup | None) -> bool:
    """The link leads for good to an article at its own address on another site."""
    elsewhere = fetched.moved and not same_site(canonical_url(link), canonical_url(fetched.url))
    return bool(elsewhere and markup and claims_address(markup, fetched.url))


def _sent_to_error(link: str, fetched: Page) -> bool:
    return names_an_error(fetched.url) and not names_an_error(link)


async def _is_own(fetcher: Fetcher, link: str, fetched: Page, markup: Markup, own_host: str | None) -> bool:
    """With no headline to hold a page against: whether it is this address's own, and not the site's answer to any."""
    headlines, landed = [*markup.headings, *markup.titles.values()], canonical_url(fetched.url)
    slug = slug_of(link) or slug_of(fetched.url)
    named = any(slug not in words and same_subject(slug, words) for words in headlines)
    if named or is_front_page(landed):
        return True
    asked = canonical_url(link)
    carries_link = urlsplit(asked).path in unquote(urlsplit(fetched.url).query)  # to come back to
    if landed != asked and not fetched.moved and (slug_of(link) or (carries_link and not is_front_page(asked))):
        return False
    if vouches_for_itself(markup, fetched.url):
        return True
    names_itself = canonical_url(markup.canonical_url or link) == landed
    if landed != asked and not (names_itself or fetched.moved):
        return False
    with suppress(FetchError):
        _, other = await _fetch(fetcher, _made_up(fetched.url), own_host, {})
        return other is None or (other.titles, other.headings) != (markup.titles, markup.headings)
    return True


async def _counted_address(
    fetcher: Fetcher, link: str, fetched: Page, markup: Markup | None, page: SourcePage, own_host: str | None
) -> str:
    """Where a click counter leads for good, although the page there has not shown the story."""
    target = canonical_url(fetched.permanent_url or link)
    if page.dead or is_front_page(target) or same_site(canonical_url(link), target):
        return link
    if fetched.status != 200 or target != canonical_url(fetched.url):  # it shuts robots out, or has a wall
        return fetched.permanent_url
    if not _is_counted_article(link, fetched, markup):
        return link
    # The entry may have a headline of its own, or a translated one. But a closed site sends every link to one page.
    with suppress(FetchError):
        if canonical_url((await fetcher.get(_made_up(link), own_host=own_host, body=False)).url) == target:
            return link
    return fetched.url


async def _own_address(fetcher: Fetcher, link: str, fetched: Page, page: SourcePage, own_host: str | None) -> str:
    """Where the link leads, or the address that the page there names, once that has shown the same story."""
    asked, landed = canonical_url(link), canonical_url(fetched.url)
    named = canonical_url(page.canonical_url or fetched.url)
    if named == asked:
        return link
    if page.canonical_url and named != landed and same_site(landed, named) and not is_front_page(named):
        headline = page.heading or page.title
        there = await read_again(fetcher, page.canonical_url, Announced(headline), own_host, {})
        if headline and headline in (there.heading, there.title):
            return page.canonical_url
    adds_session = landed.startswith((f"{asked}?", f"{asked}&", f"{asked};"))
    return link if adds_session and not fetched.moved else fetched.url
