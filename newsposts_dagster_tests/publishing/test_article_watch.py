"""A posted story's page is checked for two days, and a change is told to editors."""

import hashlib
from datetime import timedelta

import pytest

from newsposts_dagster.actions.article_changes import leave_posts
from newsposts_dagster.actions.correct import correct
from newsposts_dagster.actions.receipts import Done
from newsposts_dagster.core.clock import now
from newsposts_dagster.publishing.article_watch import watch_articles
from newsposts_dagster.store.article_watch import articles_due, recently_changed
from newsposts_dagster.store.retention import prune
from newsposts_dagster_tests.fakes.server import Response, answer, drop_before
from newsposts_dagster_tests.newsroom import EDITOR

TITLE, SUMMARY = "Council cuts 12 bus routes", "They close in March."
BODY = "<p>The council voted on Monday to cut bus routes, which will close in March.</p>" + "".join(
    f"<p>Route {n} carries few people, and its passengers will have to walk to the next stop.</p>" for n in range(5)
)


def article(headline=TITLE, body=BODY, tab=None, head=""):
    html = (
        f"<html><head><title>{tab or headline} | Daily</title>{head}</head>"
        f"<body><article><h1>{headline}</h1>{body}</article></body></html>"
    )
    return Response(html, headers={"ETag": f'"{hashlib.sha256(html.encode()).hexdigest()}"'})


WALL = article("Before you continue", "<p>We use cookies to run our services.</p>")
NOT_FOUND = article("Seite nicht gefunden", "<p>Leider nichts.</p>")


def post_story(room):
    room.site.pages |= {"/bus": article(), "/": article("Daily", "<p>All the news.</p>"), "/consent": WALL}
    item_hash = room.approved(TITLE, SUMMARY, link=f"{room.site.url}/bus")
    room.settle()
    assert set(room.states) == {"published"}
    return item_hash


def told(room, page=None):
    if page:
        room.site.pages["/bus"] = page
    watch_articles(room.db, room.config, everything=True)
    return [line for change in recently_changed(room.db) for line in change.lines()]


@pytest.fixture
def posted(room):
    return post_story(room)


def test_a_new_headline_is_told_once_on_the_card_and_no_post_changes(room, slack, mastodon):
    post_story(room)
    before = mastodon.texts
    for _ in range(2):
        told(room, article("Council cuts 21 bus routes"))
        room.settle()
    assert f"from “{TITLE}” to “Council cuts 21 bus routes”" in slack.shown(slack.cards[0])
    assert (len(room.alerts), mastodon.texts, room.states) == (1, before, ["published"])
    assert told(room, article()) == []
    room.settle()
    assert "21 bus" not in slack.shown(slack.cards[0])
    assert (len(told(room, article("Council cuts 21 bus routes"))), len(room.alerts)) == (1, 1)


def test_a_stored_page_is_pruned_only_once_no_review_or_watch_needs_it(room, site, posted):
    site.pages["/tram"] = article("Tram line opens")
    waiting = room.story("Tram line opens", link=f"{site.url}/tram")
    room.configure(retention="1d")

    def kept_after(hours):
        prune(room.db, room.config, now() + timedelta(hours=hours))
        return {row.item_hash for row in room.sql("SELECT item_hash FROM watched_articles")}

    assert (kept_after(47), kept_after(49)) == ({posted, waiting}, {waiting})


CORRECTION = '<script type="application/ld+json">{"@type": "NewsArticle", "correction": "It is ten routes."}</script>'
CHANGES = [
    (article("Council will not cut 12 bus routes"), "will not cut"),
    (article("Mayor backs down after protest"), "Mayor backs down"),
    (article(f"[Corrected] {TITLE}"), "[Corrected]"),
    (article(head=CORRECTION), "It is ten routes."),
    (article(body=f'{BODY}<div class="article-correction">Es sind zehn Linien.</div>'), "zehn Linien"),
    (article(body=f"{BODY}<p><em>An earlier version named the wrong routes.</em></p>"), "earlier version"),
    (article(body=f"<p>訂正：廃止される路線は10路線でした。</p>{BODY}"), "訂正"),
    (Response("", 410), "gone"),
    (Response("", 404), "gone"),
    (Response("", 301, {"Location": "/"}), "gone"),
    (Response("", 302, {"Location": "/404.html"}), "gone"),
]


def test_each_kind_of_change_is_told(room, site, posted):
    site.pages["/404.html"] = NOT_FOUND
    for page, words in CHANGES:
        room.sql("DELETE FROM article_changes")
        assert [words in line for line in told(room, page)] == [True], words


def test_a_page_that_has_become_the_sites_error_page_is_gone(room, site, posted):
    site.inject("GET", "/.+", lambda work: NOT_FOUND, None)
    assert told(room) == ["The article is gone from its site"]


def test_a_page_that_is_twice_not_the_story_is_told_until_the_story_is_back(room, site, posted):
    site.pages["/news/"] = article("Bus routes", "<p>Latest stories.</p>")
    notice = "<p>It did not meet our standards.</p>"
    for page, words in (
        (article("Dieser Artikel wurde entfernt", notice), "to “Dieser Artikel wurde entfernt”"),
        (article("Article withdrawn", notice, tab=TITLE), "to “Article withdrawn”"),
        (Response("", 301, {"Location": "/news/"}), "gone"),
        (Response("", 451), "gone"),
    ):
        assert told(room, page) == [], words
        assert [words in line for line in told(room)] == [True], words
        assert told(room, article()) == [], words
    assert told(room, article(body=notice)) == []
    assert ["did not meet our standards" in line for line in told(room)] == [True]


def test_a_temporary_redirect_is_told_after_hours_unless_the_whole_site_has_it(room, site, posted):
    to_wall, front = Response("", 302, {"Location": "/consent"}), site.pages["/"]
    assert told(room, to_wall) == told(room) == []
    room.sql("UPDATE watched_articles SET missing_since = missing_since - interval '4 hours'")
    site.pages["/"] = to_wall
    assert told(room) == []
    site.pages["/"] = front
    assert ["to “Before you continue”" in line for line in told(room)] == [True]


def test_walls_outages_and_small_edits_are_no_alarm(room, site, posted):
    for page in (
        WALL,
        Response("", 302, {"Location": "/consent"}),
        article("Subscribe now", BODY[:80], tab=TITLE),
        article("Subscribe now", BODY[:80]),
        article("Council cuts 12 bus routes.", f"{BODY}<p>The mayor said that she regretted it.</p>"),
        article(tab="Bus routes: all you need to know"),
        *(Response("", status) for status in (401, 403, 429, 500, 503)),
    ):
        assert told(room, page) == [], page
    site.pages["/bus"] = article()
    room.tamper("UPDATE sources SET polled_at = now() - interval '1 hour'")
    for fault, times in ((answer(404), 1), (answer(404), None), (drop_before, None), (lambda work: WALL, None)):
        site.inject("GET", "/.*", fault, times)
        assert told(room) == []
        site.heal()
    assert room.alerts == []


def test_checks_are_conditional_grow_rarer_and_end_after_two_days(room, site, posted):
    def due(age, waited):
        room.tamper("UPDATE publish_log SET published_at = now() - %s::interval", age)
        room.sql("UPDATE watched_articles SET checked_at = now() - %s::interval", waited)
        return articles_due(room.db)

    assert not articles_due(room.db)
    assert (due("20m", "15m"), due("8h", "1h"), due("47h", "3h"), due("49h", "9h")) == (True, False, True, False)
    assert due("30m", "15m")
    site.inject("GET", "/bus", answer(304))
    before = len(site.requests)
    assert watch_articles(room.db, room.config).summary == "Checked 1 posted article: 0 changed."
    assert [request.headers["If-None-Match"] for request in site.requests[before:]] == [article().headers["ETag"]]
    assert not articles_due(room.db)


def test_a_correction_or_a_dismissal_answers_only_the_changes_so_far(room, site, posted):
    told(room, article("Council cuts 21 bus routes"))
    correct(room.db, room.config, EDITOR, posted, "box", f"Council cuts 21 bus routes {site.url}/bus")
    assert told(room) == []
    told(room, article("Council cuts 22 bus routes"))
    [seen] = recently_changed(room.db)
    told(room, Response("", 410))
    leave_posts(room.db, room.config, EDITOR, posted, seen.latest)
    assert told(room) == ["The article is gone from its site"]
    assert leave_posts(room.db, room.config, EDITOR, posted, seen.latest).code is Done.CHANGE_ANSWERED


def test_a_run_checks_every_watched_article(room, site, posted):
    site.pages["/bus"] = Response("", 410)
    assert "The article is gone from its site" in " ".join(room.cli("run").stdout.split())
