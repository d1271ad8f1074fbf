"""What an article channel has already, live or on its way, so that a new article repeats no title and takes no slug."""

import itertools
import threading
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field

import regex
from rapidfuzz import fuzz, process, utils

from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.content.article import LONGEST_SLUG, parse_article
from newsposts_dagster.core.database import Db, own_folder
from newsposts_dagster.core.text import explain, shorten
from newsposts_dagster.drafting.settings import DraftingSettings
from newsposts_dagster.rules.identity import overlap, similar

TITLES_LOCK = "article titles"  # held while an article is checked for the last time, and saved
RECENT_POSTS = 200
NEWEST_SHOWN = 20
NEAREST_SHOWN = 10
SAME_TITLE = 0.8  # share of words; at 0.75, "Port reopens after storm" would bar "School reopens after storm"


def slug_of(words: str) -> str:
    """Latin letters lose their accents, and other scripts stay. Empty if there is no letter or digit."""
    bare = regex.sub(r"(?<=\p{Latin})\p{M}+|['’]", "", unicodedata.normalize("NFKD", words))
    letters = regex.sub(r"\p{M}", "", unicodedata.normalize("NFC", bare).casefold().lower())
    slug = "-".join("".join(char if char.isalnum() else " " for char in letters).split())
    return slug if len(slug) <= LONGEST_SLUG else slug[: LONGEST_SLUG + 1].rsplit("-", 1)[0][:LONGEST_SLUG]


@dataclass
class ExistingTitles:
    """One channel's headlines, by slug. The threads of one run share it."""

    own: dict[str, str] = field(default_factory=dict)  # newest first
    live: dict[str, str] = field(default_factory=dict)  # on the site, whoever put them there
    problem: str | None = None  # why the live content is unknown
    lock: threading.Lock = field(default_factory=threading.Lock)  # held from checking an article until it is added

    def __contains__(self, slug: str) -> bool:
        return slug in self.own or slug in self.live

    def _nearest(self, title: str, but: str | None) -> list[str]:
        titles = [other for slug, other in (self.live | self.own).items() if other and slug != but]
        found = process.extract(
            title, titles, scorer=fuzz.token_sort_ratio, processor=utils.default_process, limit=NEAREST_SHOWN
        )
        return [other for other, _, _ in found]

    def repeated(self, title: str, but: str | None = None) -> str | None:
        """The title that this one all but repeats. `but` is the slug of the article that is being revised."""
        alike = (other for other in self._nearest(title, but) if overlap(title, other) >= SAME_TITLE)
        return next((shorten(other, 200) for other in alike if similar(title, other)), None)

    def not_to_repeat(self, title: str, but: str | None) -> list[str]:
        """The headlines to show the model: the newest, and those most like this one."""
        newest = [other for slug, other in self.own.items() if slug != but][:NEWEST_SHOWN]
        return [shorten(other, 200) for other in dict.fromkeys([*newest, *self._nearest(title, but)])]

    def free_slug(self, wanted: str, but: str | None) -> str:
        numbered = (f"{wanted[: LONGEST_SLUG - 6].rstrip('-')}-{number}" for number in itertools.count(2))
        return next(
            slug
            for slug in itertools.chain([wanted], numbered)
            if slug != "index" and (slug not in self or slug == but)
        )

    def add(self, slug: str, title: str) -> None:
        self.own = {slug: title} | self.own | {slug: title}


def own_titles(db: Db, channel: str, but_item: str = "") -> dict[str, str]:
    """Of the articles that are in review, on their way or lately published."""
    texts = db.all(
        str,
        """SELECT text FROM (
               SELECT item_hash, r.content -> %(channel)s ->> 'text' AS text, r.created_at AS at
               FROM (SELECT revision_id FROM items WHERE in_flight(status)) AS i
               JOIN revisions r ON r.id = i.revision_id WHERE r.content ? %(channel)s
               UNION ALL
               SELECT item_hash, final_text, changed_at FROM publish_log
               WHERE channel = %(channel)s AND unfinished(state)
               UNION ALL
               (SELECT item_hash, final_text, published_at FROM publish_log
                WHERE channel = %(channel)s AND state = 'published' ORDER BY published_at DESC LIMIT %(most)s)) AS ours
           WHERE item_hash <> %(item)s ORDER BY at DESC""",
        {"channel": channel, "most": RECENT_POSTS, "item": but_item},
    )
    titles = {}
    for text in texts:
        with suppress(ValueError):  # a post from when the channel took no articles
            article = parse_article(text)
            titles[article.slug] = article.headline
    return titles


def load_titles(db: Db, settings: DraftingSettings, name: str) -> ExistingTitles:
    existing, channel = ExistingTitles(own_titles(db, name)), settings.channels[name]
    if settings.home:
        try:
            existing.live = channel.live_titles(own_folder(settings.home / "data", db.newsroom))
        except Blocked as error:
            existing.problem = f"the title and slug were not checked against the live site: {explain(error, 200)}"
    return existing
