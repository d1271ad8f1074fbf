"""The one test of whether a page is a given story, and what may then be taken from it.

A wall, a soft 404 and a front page fail it alike: none of them says what the story's headline and summary do. Each
tag of a page that passes is then held against the story too, since many sites give every page the same ones.
"""

import re
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple
from urllib.parse import urlsplit

from newsposts_dagster.content.web.markup import Markup
from newsposts_dagster.content.web.page import SourcePage
from newsposts_dagster.core.text import shorten
from newsposts_dagster.rules.leads import Surroundings, paragraphs_of
from newsposts_dagster.rules.links import canonical_url
from newsposts_dagster.rules.page_changes import HEADING, TAB
from newsposts_dagster.rules.page_match import (
    RELATED,
    SAME_SUBJECT,
    covers,
    is_front_page,
    main_segment,
    same_headline,
    same_subject,
    segments,
    share,
    share_beyond,
    slug_of,
    terms,
    touches,
)

NOT_THIS_STORY = "the page is not about this story"
OPENING = 1500  # characters of an article, within which it names its subject
MOST_LINES = 100  # of that opening
SHORTEST_ARTICLE = 200  # characters; less than this, with no headline, is a teaser or a notice
FEWEST_TO_JUDGE = 4  # terms
QUOTED = 0.75  # share of a summary's terms

_CUT_OFF = re.compile(r"\[(?:…|\.{3})\]|(?:…|\.{3})\W*$")


class Announced(NamedTuple):
    """What is known of a story without its page. A link that a person gave has neither."""

    title: str = ""
    summary: str = ""


class Route(Enum):
    """How a link came to a page."""

    DIRECT = auto()
    FROM_ANOTHER_SITE = auto()  # as from a click counter
    SENT_ON = auto()  # by the page's own site, as to a new address, a section or a wall


def claims_address(markup: Markup, url: str) -> bool:
    """It is an article by its own account, and at this address. Many a CMS says so of every page."""
    return bool(
        markup.is_article and markup.canonical_url and canonical_url(markup.canonical_url) == canonical_url(url)
    )


def vouches_for_itself(markup: Markup, url: str) -> bool:
    return claims_address(markup, url) and sum(map(len, markup.paragraphs)) >= SHORTEST_ARTICLE


def take_story(markup: Markup, url: str, announced: Announced, route: Route = Route.DIRECT) -> SourcePage:
    """What the page at `url` gives for the story. With nothing announced, the page's own headline names the story."""
    headings = [words for words in markup.headings if not _is_site_name(words, markup, url, announced)]
    titles = {tag: words for tag, words in markup.titles.items() if not _is_site_name(words, markup, url, announced)}
    headlines, prose = [*headings, *titles.values()], _prose(markup, url, announced.title)
    opening = " ".join(prose)[:OPENING]
    stand_in = shorten(next(iter(headlines), opening), 200)
    if not any(announced):
        announced = Announced(next(iter(headlines), ""))
    matching = [words for words in headlines if same_subject(announced.title, _without_address(words, url))]
    if not _is_story(markup, url, announced, route, matching, opening):
        return SourcePage(problem=NOT_THIS_STORY, stand_in=stand_in)

    heading = next((words for words in headings if words in matching), "")
    story = " ".join((*announced, heading))
    # A wall may keep the story's tags, but it does not show the story's headline above words of its own.
    echoed = any(share(part, opening, at_least=2) >= RELATED for part in (*announced, *matching))
    shows_story = heading or not matching or echoed
    if shows_story:
        # A paywall's own lines stand beside the story's first ones, and must not speak for the paywall's tags.
        on_topic = " ".join(line for line in prose if touches(line, story))[:OPENING]
        story += f" {on_topic if markup.is_paid or (on_topic and not matching) else opening}"
    heading = heading or next((words for words in headings if share(words, story) >= RELATED), "")
    own = {tag: words for tag, words in titles.items() if words in matching or _belongs(words, f"{story} {heading}")}
    title = own.get("og:title") or own.get("twitter:title", "")
    descriptions = [
        words for words in markup.descriptions if _describes(words, f"{story} {title}", bool(title), markup)
    ]
    # An image has no words to judge, so it stands or falls with the title and description beside it.
    has_tags = markup.titles.keys() & {"og:title", "twitter:title"} or markup.descriptions
    site_wide = bool(has_tags) and not (title or descriptions or "headline" in own)
    title = _without_site(title, markup, url, announced)
    headline = heading or _without_site(own.get("headline") or own.get(TAB, ""), markup, url, announced)
    around = Surroundings(headline or title, url, feed_title=next(iter(markup.site_names), ""))
    problem = None
    if markup.is_paid or not shows_story:
        problem = "the page is behind a paywall or a cookie wall"
    elif not markup.paragraphs:
        problem = "the page has no article text"
    return SourcePage(
        text="" if problem else "\n".join(markup.paragraphs),
        problem=problem,
        is_story=True,
        title=shorten(title, 200),
        heading=shorten(headline, 200),
        description=shorten(next(filter(None, (_excerpt(words, around) for words in descriptions)), ""), 300),
        images=() if site_wide else tuple(markup.images),
        canonical_url=markup.canonical_url,
        stand_in="" if shows_story or markup.is_paid else stand_in,
        headlines=({HEADING: heading} if heading else {}) | own,
        other_headlines=titles | ({HEADING: headings[0]} if headings else {}) if shows_story else {},
        notes=tuple(markup.notes) if shows_story else (),
    )


def _is_story(markup: Markup, url: str, announced: Announced, route: Route, matching: list[str], opening: str) -> bool:
    """The less that its headline has of the story's, the more the rest of the page must bear it out."""
    if any(same_headline(announced.title, _without_address(words, url)) for words in matching):
        return True
    headlines = [_without_address(words, url) for words in (*markup.headings, *markup.titles.values())]
    said = _without_address(" ".join((*markup.descriptions, opening)), url)

    def borne_out(needed: float, at_least: int = 2) -> bool:
        return any(
            share_beyond(" ".join(matching), words[:OPENING], said, at_least=at_least) >= needed
            and touches(words, said)
            for words in announced
        )

    if route is Route.FROM_ANOTHER_SITE and matching and claims_address(markup, url):
        return True
    if route is not Route.DIRECT:
        # A section lists the story by its title, and has its words in the summaries of others like it.
        if any(same_headline(announced.title, words) for words in markup.link_texts):
            return False
        told = borne_out(SAME_SUBJECT) if markup.is_article else borne_out(QUOTED, at_least=3)
        return told and bool(matching or _tells_it(markup, url, announced, opening))
    if matching:
        is_label = all(len(terms(main_segment(words))) < FEWEST_TO_JUDGE for words in matching)
        return markup.is_article or not is_label or borne_out(RELATED)
    # An error page or a paywall in an article's template has no date, and is not named by the address.
    is_own = markup.is_dated or any(same_subject(slug_of(url), words) for words in headlines)
    vouched = vouches_for_itself(markup, url) and (is_own or borne_out(RELATED))
    return vouched or _tells_it(markup, url, announced, opening)


def _excerpt(description: str, around: Surroundings) -> str:
    """Read as an entry's summary is: without what a CMS adds, and without a sentence that it has cut off."""
    if not (paragraphs := paragraphs_of(description, "", around)):
        return ""
    text, cut = paragraphs[0].text, _CUT_OFF.search(paragraphs[0].text)
    return text[: max((end for end in paragraphs[0].ends if end <= cut.start()), default=0)] if cut else text


def _without_address(words: str, url: str) -> str:
    """An error page may quote the address that was asked for, and with it the headline's words."""
    return words.replace(slug, " ") if (slug := slug_of(url)) and " " not in slug else words


def _prose(markup: Markup, url: str, title: str) -> list[str]:
    """The page's own first paragraphs: not its links to other stories, nor a line that only quotes the headline."""

    def is_prose(line: str) -> bool:
        quotes_title = title and title in line and len(line) - len(title) < 40
        return not quotes_title and line.removeprefix("- ") not in markup.link_texts and line not in markup.headings

    return [_without_address(line[:OPENING], url) for line in islice(filter(is_prose, markup.paragraphs), MOST_LINES)]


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
    return share(main_segment(title), story) > RELATED


def _describes(description: str, story: str, has_own_title: bool, markup: Markup) -> bool:
    """Beside a title that is the story's own, a description gets the benefit of the doubt."""
    if not has_own_title or any(name in description for name in markup.site_names):
        return covers(story, description)
    return len(terms(description)) < FEWEST_TO_JUDGE or share(description, story) >= RELATED / 2
