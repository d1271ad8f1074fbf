"""Checks the pages of posted stories, and tells editors of a change. It never changes a post."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urljoin, urlsplit

from newsposts_dagster.content.web.page import SourcePage
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.database import Db, advisory_lock
from newsposts_dagster.core.general_settings import General
from newsposts_dagster.core.text import count, shorten
from newsposts_dagster.store import article_watch as watch
from newsposts_dagster.store.alerts import NoticeCode, raise_alert
from newsposts_dagster.store.article_watch import Baseline, Change, Watched

if TYPE_CHECKING:
    from newsposts_dagster.clients.http.fetch import Fetcher

AT_ONCE = 8
LONGEST_PASS = timedelta(minutes=2)  # the rest go first in the next one
JUST_POLLED = timedelta(minutes=2)
LONGEST_OUTAGE = timedelta(hours=3)  # of a whole site that answers 404, or of a temporary redirect
WITHHELD = 451  # for legal reasons
MOST_CHANGES = 10  # of one story; a live blog would never stop
GONE = Change("gone")


class _Reading(NamedTuple):
    page: SourcePage
    missing: bool = False  # the story is not there, which may yet pass
    loss: Change | None = None  # what to tell editors, once it has not passed


@dataclass
class WatchResult:
    checked: int = 0
    changed: int = 0
    unread: int = 0

    @property
    def summary(self) -> str:
        if not self.checked:
            return ""
        unread = f" {self.unread:,} could not be read." if self.unread else ""
        return f"Checked {count(self.checked, 'posted article')}: {self.changed:,} changed.{unread}"


def watch_articles(db: Db, settings: General, everything: bool = False) -> WatchResult:
    """Those that are due a check, or with `everything` all that are watched."""
    result = WatchResult()
    with advisory_lock(db, "article watch", wait=0) as held:
        if held and (due := watch.select_due(db, everything=everything)):
            asyncio.run(_check_all(db, settings, due, result))
    return result


async def _check_all(db: Db, settings: General, due: list[Watched], result: WatchResult) -> None:
    from newsposts_dagster.clients.http.fetch import Fetcher

    waiting, deadline = iter(due), now() + LONGEST_PASS

    async def work(fetcher: Fetcher) -> None:
        while now() < deadline and (article := next(waiting, None)):
            watch.mark_checked(db, article.item_hash)  # first, so that a page that kills the run goes last next time
            reading = await _read(fetcher, settings, article)
            with db.transaction():
                changes = _record(db, article, reading)
            result.checked += 1
            result.changed += bool(changes)
            result.unread += not (reading.page.is_story or reading.page.status == 304 or reading.loss)

    async with Fetcher(settings.trusted_hosts) as fetcher:
        await asyncio.gather(*(work(fetcher) for _ in range(AT_ONCE)))


async def _read(fetcher: "Fetcher", settings: General, article: Watched) -> _Reading:
    """An outage, a refusal to serve robots or a wall around the whole site says nothing either way."""
    from newsposts_dagster.content.web.judging import Announced
    from newsposts_dagster.content.web.reading import is_error_page, read_again

    link, baseline, host = article.link, article.baseline, urlsplit(article.link).hostname
    typed = article.typed_link and urlsplit(article.typed_link).hostname == host
    own_host = host if typed else settings.own_host(article.source)
    announced = Announced(article.title, (baseline and baseline.opening) or article.summary)
    since = article.missing_since
    page = await read_again(fetcher, link, announced, own_host, {} if since else article.validators)
    if page.dead:  # one server of several may be out of step
        page = await read_again(fetcher, link, announced, own_host, {})
    if page.dead and page.status != 200:
        gone = page.status == 410 or await _site_works(fetcher, article, own_host)
        return _Reading(page, True, GONE if gone else None)
    if baseline is None:  # the rest is only news if the page was once there for us to read
        return _Reading(page)
    if page.status == 200 and not page.is_story and (page.dead or await is_error_page(fetcher, link, own_host)):
        return _Reading(page, True, GONE)
    if (loss := _replacement(article, baseline, page)) is None:
        return _Reading(page)
    front = await read_again(fetcher, urljoin(link, "/"), announced, own_host, {})
    to_section = page.landed and link.startswith(page.landed)  # where the front page may lead too
    walled_site = page.stand_in and front.stand_in == page.stand_in and not to_section
    if front.status not in (200, 404) or walled_site:
        return _Reading(page)
    is_steady = since and (not page.detour or now() - since > LONGEST_OUTAGE)
    return _Reading(page, True, loss if is_steady else None)


def _replacement(article: Watched, baseline: Baseline, page: SourcePage) -> Change | None:
    """A notice of removal cannot be told from a new wall, so editors are given its words."""
    from newsposts_dagster.rules.page_changes import HEADING, notice_in_place_of

    if page.status == WITHHELD or (page.landed and not (page.is_story or page.detour)):
        return GONE
    was = baseline.headlines.get(HEADING, article.title)
    if page.stand_in and (baseline.length or not page.is_story):
        return Change("headline", was, page.stand_in)
    text = page.text.removeprefix(page.heading).strip()
    notice = notice_in_place_of(baseline.opening, baseline.length, text)
    return Change("note", new_words=" ".join(notice.split())) if notice else None


async def _site_works(fetcher: "Fetcher", article: Watched, own_host: str | None) -> bool:
    """A broken deployment answers 404 for everything. Some sites have no front page, so their source counts too."""
    from newsposts_dagster.clients.http.fetch import FetchError

    since = article.missing_since or now()
    if now() - since > LONGEST_OUTAGE:
        return True
    with suppress(FetchError):
        status = (await fetcher.get(urljoin(article.link, "/"), own_host=own_host, body=False)).status
        polled = article.source_read_at and article.source_read_at > since - JUST_POLLED
        return status == 200 or (status < 500 and bool(polled) and own_host == urlsplit(article.link).hostname)
    return False


def _record(db: Db, article: Watched, reading: _Reading) -> list[Change]:
    """Returns the changes that are new."""
    from newsposts_dagster.rules.meaning import changes_meaning
    from newsposts_dagster.rules.page_changes import added_notes

    item_hash, baseline = article.item_hash, article.baseline
    page, missing, loss = reading
    seen, new = watch.changes_seen(db, item_hash), dict[int, Change]()

    def add(change: Change) -> int | None:
        if len(seen) + len(new) >= MOST_CHANGES and change.kind != "gone":
            return max((number for number, old in seen.items() if old.kind == change.kind), default=None)
        new[number := watch.add_change(db, item_hash, change)] = change
        return number

    def stands(kind: str, change: Change | None) -> None:
        same = (
            number
            for number, old in seen.items()
            if change and old.kind == kind and not changes_meaning(old.new_words, change.new_words, page.text)
        )
        watch.set_standing(db, item_hash, kind, (next(same, None) or add(change)) if change else None)

    if missing:
        watch.record_missing(db, item_hash)
    elif page.is_story or page.status == 304:
        watch.record_present(db, item_hash, page.validators if page.is_story else article.validators)
    if loss == GONE or page.is_story or page.status == 304:
        stands("gone", GONE if loss == GONE else None)
    if page.is_story and baseline is None:
        watch.record_baseline(db, item_hash, page)
    elif baseline:
        headline = _new_headline(article, baseline, page) or (loss if loss and loss.kind == "headline" else None)
        if headline or (page.text and not missing):  # a wall takes no change back
            stands("headline", headline)
        # A page that is shared by several stories has notes about the others.
        notes = page.notes if baseline.headlines and "#" not in article.link else ()
        known = [*baseline.notes, *(old.new_words for old in seen.values() if old.kind == "note")]
        for note in added_notes(known, [loss.new_words] if loss and loss.kind == "note" else notes):
            add(Change("note", new_words=note))
    if new:
        said = ". ".join(change.sentence(300) for change in new.values())
        advice = "Its posts are unchanged. Correct or retract them on its card or at the desk."
        message = f"Story {item_hash[:8]} (“{shorten(article.title, 200)}”) is posted. {said}. {advice}"
        raise_alert(db, NoticeCode.SOURCE_CHANGED, message, item_hash, max(new))
    return list(new.values())


def _new_headline(article: Watched, baseline: Baseline, page: SourcePage) -> Change | None:
    from newsposts_dagster.rules.page_changes import TEXT_STANDS, changed_headline

    headlines, story = {**page.other_headlines, **page.headlines}, f"{article.summary} {baseline.opening}"
    text_stands = bool(page.text) and len(page.text) >= baseline.length * TEXT_STANDS
    changed = changed_headline(baseline.headlines, headlines, article.title, story, text_stands=text_stands)
    return Change("headline", *changed) if changed else None
