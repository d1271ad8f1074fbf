"""The one test of whether a page is a given story, and what may then be taken from it.

A wall, a soft 404 and a front page fail it alike: none of them says what the story's headline and summary do. Each
tag of a page that passes is then held against the story too, since many sites give every page the same ones.
"""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from newsposts_dagster.content.web.markup import Markup
from newsposts_dagster.content.web.page import SourcePage
from newsposts_dagster.core.text import shorten
from newsposts_dagster.rules.links import canonical_url
from newsposts_dagster.rules.page_changes import HEADING, TAB
from newsposts_dagster.rules.page_match import (
    RELATED,
    SAME_SUBJECT,
    covers,
    is_front_page,
    same_subject,
    segments,
    share,
    slug_of,
    terms,
)

NOT_THIS_STORY = "the page is not about this story"
OPENING = 1500  # characters of an article, within which it names its subject
SHORTEST_ARTICLE = 200  # characters; less than this, with no headline, is a teaser or a notice
FEWEST_TO_JUDGE = 4  # terms


class Announced(NamedTuple):
    """What is known of a story without its page. A link that a person gave has neither."""

    title: str = ""
    summary: str = ""


def vouches_for_itself(markup: Markup, url: str) -> bool:
    """It is an article by its own account, and at this address."""
    named = markup.canonical_url and canonical_url(markup.canonical_url) == canonical_url(url)
    return bool(named and markup.is_article and sum(map(len, markup.paragraphs)) >= SHORTEST_ARTICLE)


def take_story(markup: Markup, url: str, announced: Announced, *, redirected: bool = False) -> SourcePage:
    """What the page at `url` gives for the story. With nothing announced, the page's own headline names the story."""
    headings = [words for words in markup.headings if not _is_site_name(words, markup, url, announced)]
    titles = {tag: words for tag, words in markup.titles.items() if not _is_site_name(words, markup, url, announced)}
    headlines, opening = [*headings, *titles.values()], _opening(markup, url, announced.title)
    if not any(announced):
        announced = Announced(next(iter(headlines), ""))
    matching = [words for words in headlines if same_subject(announced.title, _without_address(words, url))]
    vouched = vouches_for_itself(markup, url) and not redirected  # many a CMS calls its subscription page an article
    if not (matching or vouched or _tells_it(markup, url, announced, opening)):
        return SourcePage(problem=NOT_THIS_STORY)

    heading = next((words for words in headings if words in matching), "")
    story = " ".join((*announced, heading))
    # A wall may keep the story's tags, but it does not show the story's headline above words of its own.
    echoed = any(share(part, opening, at_least=2) >= RELATED for part in (*announced, *matching))
    shows_story = heading or not matching or echoed
    story += f" {opening}" if shows_story else ""
    heading = heading or next((words for words in headings if share(words, story) >= RELATED), "")
    own = {tag: words for tag, words in titles.items() if words in matching or _belongs(words, f"{story} {heading}")}
    title = own.get("og:title") or own.get("twitter:title", "")
    descriptions = [
        words for words in markup.descriptions if _describes(words, f"{story} {title}", bool(title), markup)
    ]
    # An image has no words to judge, so it stands or falls with the title and description beside it.
    has_tags = markup.titles.keys() & {"og:title", "twitter:title"}
    site_wide = bool(has_tags) and not (title or descriptions or "headline" in own)
    problem = None
    if markup.is_paid or not shows_story:
        problem = "the page is behind a paywall or a cookie wall"
    elif not markup.paragraphs:
        problem = "the page has no article text"
    return SourcePage(
        text="" if problem else "\n".join(markup.paragraphs),
        problem=problem,
        is_story=True,
        title=shorten(_without_site(title, markup, url, announced), 200),
        heading=shorten(heading or _without_site(own.get("headline") or own.get(TAB, ""), markup, url, announced), 200),
        description=shorten(next(iter(descriptions), ""), 300),
        images=() if site_wide else tuple(markup.images),
        canonical_url=markup.canonical_url,
        headlines=({HEADING: heading} if heading else {}) | own,
        other_headlines=titles | ({HEADING: headings[0]} if headings else {}) if shows_story else {},
        notes=tuple(markup.notes) if shows_story else (),
    )


def _without_address(words: str, url: str) -> str:
    """An error page may quote the address that was asked for, and with it the headline's words."""
    return words.replace(slug, " ") if (slug := slug_of(url)) and " " not in slug else words


def _opening(markup: Markup, url: str, title: str) -> str:
    """The start of the page's own prose: not its links to other stories, nor a line that only quotes the headline."""

    def is_prose(line: str) -> bool:
        quotes_title = title and title in line and len(line) - len(title) < 40
        return not quotes_title and line.removeprefix("- ") not in markup.link_texts and line not in markup.headings

    return _without_address(" ".join(filter(is_prose, markup.paragraphs))[:OPENING], url)


def _tells_it(markup: Markup, url: str, announced: Announced, opening: str) -> bool:
    """Whether a page with another headline still tells this story. A front page may well list it, among others."""
    named = canonical_url(markup.canonical_url or url)
    lists_it = any(same_subject(announced.title, words) for words in markup.link_texts if len(terms(words)) > 2)
    if (is_front_page(named) or lists_it) and not (markup.is_article or _has_own_heading(markup, opening, announced)):
        return False
    if not (markup.titles or markup.headings) and len(opening) < SHORTEST_ARTICLE:
        return False
    said = _without_address(" ".join((*markup.headings, *markup.titles.values(), *markup.descriptions, opening)), url)
    # Any long text has a few of a short headline's words.
    judged = (words[:OPENING] for words in announced if len(terms(words)) >= FEWEST_TO_JUDGE)
    return any(share(words, said, at_least=FEWEST_TO_JUDGE) >= SAME_SUBJECT for words in judged)


def _has_own_heading(markup: Markup, opening: str, announced: Announced) -> bool:
    return any(covers(opening, words) and share(words, " ".join(announced)) for words in markup.headings)


def _is_site_name(words: str, markup: Markup, url: str, announced: Announced) -> bool:
    """By the page's own tags, by its host, or by standing beside the headline in the browser's tab."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text.casefold())

    if letters(words) in letters(announced.title):
        return False
    tab = segments(markup.titles.get(TAB, ""))
    headline = announced.title or next(iter(markup.headings), "")
    beside = [part for part in tab if not same_subject(headline, part)]
    host = (urlsplit(url).hostname or "").removeprefix("www.")
    names = [*markup.site_names, host, *host.split(".")[:-1], *(beside if len(beside) < len(tab) else ())]
    return letters(words) in map(letters, names)


def _without_site(title: str, markup: Markup, url: str, announced: Announced) -> str:
    """Without the site's name at its end."""
    *rest, last = segments(title) or [""]
    if rest and title.endswith(last) and _is_site_name(last, markup, url, announced):
        return title.removesuffix(last).rstrip(" -–—·•»«/~:|｜_")
    return title


def _belongs(title: str, story: str) -> bool:
    return share(max(segments(title), key=len, default=""), story) > RELATED


def _describes(description: str, story: str, has_own_title: bool, markup: Markup) -> bool:
    """Beside a title that is the story's own, a description gets the benefit of the doubt."""
    if not has_own_title or any(name in description for name in markup.site_names):
        return covers(story, description)
    return len(terms(description)) < FEWEST_TO_JUDGE or share(description, story) >= RELATED / 2
