import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsposts_dagster.clients.http import fetch
from newsposts_dagster.ingest.doctor import examine_sources
from newsposts_dagster.ingest.entry import make_entry
from newsposts_dagster.ingest.feeds import resolve_wrappers
from newsposts_dagster.ingest.feeds.wrappers import unwrapped
from newsposts_dagster_tests.fakes.googlenews import FakeGoogleNews, article_id
from newsposts_dagster_tests.fakes.server import Response, answer, stall

STORY = "https://herald.example/bridge"
LONG = f"{STORY}/{'a' * 300}"


@pytest.fixture
def google(room):
    with FakeGoogleNews() as fake:
        room.configure(sources=[fake.settings])
        yield fake


def waiting(room):
    return [row.title for row in room.sql("SELECT title FROM unresolved_entries JOIN entries ON id = entry_id")]


def postable(room):
    return dict(room.sql("SELECT title, link FROM items WHERE status = 'new'"))


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("https://news.google.com/rss/articles/CBMiFmh0dHBzOi8vbmV3cy5leGFtcGxlL2HSAQA?oc=5", "https://news.example/a"),
        (f"https://news.google.com/__i/rss/rd/articles/{article_id(LONG)}", LONG),
        ("https://www.google.com/url?rct=j&url=https%3A%2F%2Fherald.example%2Fbridge&ct=ga", STORY),
        (f"https://www.google.co.uk/url?q=https://news.google.com/articles/{article_id(STORY)}", STORY),
        ("https://herald.example/url?q=https://other.example/", "https://herald.example/url?q=https://other.example/"),
        ("https://herald.example/articles/CBMbridge", "https://herald.example/articles/CBMbridge"),
        ("https://news.google.com/rss/articles/CBMiDUFVX3lxTGV4YW1wbGU", None),
        (f"https://news.google.com/rss/articles/{article_id(LONG)[:60]}", None),
        (f"https://news.google.com/rss/articles/{article_id('javascript:alert(1)')}", None),
        ("https://www.google.com/url?q=file:///etc/hostname", None),
        ("http://feeds.herald.example/~r/Herald/~3/abc/", None),
    ],
)
def test_a_link_inside_a_wrapper_is_read_without_asking(link, target):
    entry = unwrapped(make_entry(link=link, title="Bridge shut"))
    assert (entry.link, entry.unresolved) == (target or link, target is None)


@given(st.from_regex(r"(CBMi)?[A-Za-z0-9_-]{1,40}", fullmatch=True))
def test_no_id_passes_as_a_publishers_link(article):
    assert unwrapped(make_entry(link=f"https://news.google.com/rss/articles/{article}", title="T")).unresolved


@pytest.mark.parametrize("as_plain_url", [False, True])
def test_two_wrappers_of_one_story_are_one_item_with_the_publishers_link(room, google, as_plain_url):
    if as_plain_url:
        room.configure(sources=[f"{google.url}/rss/search?q=bridge"])
    google.publish("Bridge shut", f"{STORY}?utm_source=a", old_form=True)
    google.publish("Bridge shut", f"{STORY}?utm_source=b")
    google.publish("Port reopens", None)
    room.ingest()
    assert room.item("Bridge shut").link == STORY
    assert waiting(room) == ["Port reopens"]
    assert set(room.sql("SELECT author, summary FROM entries")) == {("The Herald", "")}


def test_a_search_is_sent_as_typed_and_no_match_is_empty(room, google):
    assert room.ingest().outcomes == {"empty": 1}
    assert google.requests[0].query == {"q": "harbour & bridge when:1d", "hl": "en-US", "gl": "US", "ceid": "US:en"}


@pytest.mark.parametrize(
    ("fault", "outcome"), [(answer(429), "throttled"), (answer(200, "<html>Before you continue</html>"), "failed")]
)
def test_a_refused_search_is_not_no_news(room, google, fault, outcome):
    google.inject("GET", ".*", fault)
    assert room.ingest().outcomes == {outcome: 1}


def test_a_wrapper_is_asked_about_once(room, google):
    google.publish("Bridge shut", STORY)
    room.ingest()
    google.publish("Port reopens", f"{STORY}/2", old_form=True)
    room.configure(sources=[google.settings, google.settings | {"name": "again", "query": "bridge"}])
    assert room.ingest().entries == 3
    assert (len(google.questions), waiting(room)) == (2, [])


def test_an_unresolved_wrapper_is_tried_again_even_after_it_leaves_the_feed(room, google):
    article = google.publish("Bridge shut", None)
    room.ingest()
    google.targets[article] = STORY
    google.stories.clear()
    room.ingest()
    assert (postable(room), waiting(room)) == ({"Bridge shut": STORY}, [])


def test_a_wrapper_too_old_to_post_is_given_up(room, google):
    google.publish("Bridge shut", None)
    room.ingest()
    room.tamper("UPDATE entries SET seen_at = now() - interval '25 hours'")
    room.ingest()
    assert (len(google.questions), waiting(room)) == (2, [])


@pytest.mark.parametrize("block", [answer(429), answer(302, Location="/sorry/index"), answer(302, Location="/consent")])
def test_asking_stops_when_blocked(room, google, block):
    for number in range(20):
        google.publish(f"Story {number}", f"{STORY}/{number}")
    google.inject("GET", "/rss/articles/.*", block, None)
    room.ingest()
    assert len(google.questions) <= resolve_wrappers.AT_ONCE
    assert len(waiting(room)) == 20
    google.heal()
    room.ingest()
    assert waiting(room) == []


def test_a_blocks_retry_after_covers_later_wrappers(room, google):
    google.publish("Bridge shut", STORY)
    google.inject("GET", "/rss/articles/.*", answer(429, Retry_After="600"))
    room.ingest()
    google.publish("Port reopens", f"{STORY}/2")
    room.ingest()
    assert len(google.questions) == 1


def test_resolving_ends_with_the_polls_time(room, google, monkeypatch):
    monkeypatch.setattr(fetch, "TIMEOUT", 0.5)
    monkeypatch.setattr(resolve_wrappers, "LEAST_TIME", 0.5)
    google.publish("Bridge shut", STORY)
    google.inject("POST", ".*", stall(6))
    began = time.monotonic()
    room.ingest()
    assert time.monotonic() - began < 6
    assert waiting(room) == ["Bridge shut"]


def test_feedburners_original_link_is_used_without_asking(room, site):
    site.pages["/news.xml"] = (
        '<rss version="2.0" xmlns:feedburner="http://rssnamespace.org/feedburner/ext/1.0"><channel><item>'
        f"<title>Bridge shut</title><link>{site.url}/~r/Herald/~3/abc/</link>"
        f"<feedburner:origLink>{STORY}</feedburner:origLink></item></channel></rss>"
    )
    room.ingest()
    assert (postable(room), len(site.requests)) == ({"Bridge shut": STORY}, 1)


def test_feedburners_redirect_is_read_and_its_target_is_not_fetched(room, site):
    site.pages["/~r/Herald/~3/abc/"] = Response(b"", 301, {"Location": f"{site.url}/bridge?utm_source=feedburner"})
    site.publish("Bridge shut", link=f"{site.url}/~r/Herald/~3/abc/")
    room.ingest()
    assert (postable(room), site.calls("GET", "/bridge")) == ({"Bridge shut": f"{site.url}/bridge"}, [])


def test_a_wrapper_at_a_private_address_is_not_fetched(room, site):
    site.publish("Bridge shut", link=f"http://localhost:{site.port}/~r/Herald/~3/abc/")
    room.ingest()
    assert (waiting(room), len(site.requests)) == (["Bridge shut"], 1)


@pytest.mark.parametrize(
    ("method", "fault", "outcome", "cause"),
    [
        ("GET", answer(302, Location="/consent/m"), "throttled", "shows a consent page"),
        ("GET", answer(429, Retry_After="600"), "throttled", "answers HTTP 429"),
        ("GET", answer(200, "<html>A new layout</html>"), "failed", "names no publisher's link"),
        ("POST", answer(400), "failed", "HTTP 400"),
    ],
)
def test_a_source_whose_wrappers_cannot_be_resolved_is_not_healthy(room, google, method, fault, outcome, cause):
    google.publish("Bridge shut", STORY)
    google.publish("Port reopens", f"{STORY}/2", old_form=True)
    google.inject(method, "/rss/articles/.*|/_/.*", fault, None)
    polled = room.ingest()
    assert (polled.outcomes, cause in polled.problems["google"]) == ({outcome: 1}, True)
    assert room.sql("SELECT outcome FROM sources UNION ALL SELECT outcome FROM source_polls") == [(outcome,)] * 2
    [found] = examine_sources(room.config)
    assert (found.level, cause in found.detail) == ("broken", True)
    room.ingest()
    room.ingest()
    assert [cause in alert for alert in room.alerts] == [True]
    google.heal()
    room.sql("UPDATE unresolved_entries SET retry_after = NULL")
    assert (room.ingest().problems, room.alerts, len(postable(room))) == ({}, [], 2)


def test_wrappers_that_no_poll_reaches_are_a_failure_too(room, google, monkeypatch):
    monkeypatch.setattr(resolve_wrappers, "MOST_HOSTS", 0)
    google.publish("Bridge shut", STORY)
    assert [bool(room.ingest().problems) for _ in range(3)] == [False, False, True]
    assert "runs out of time" in room.alerts[0]


def test_one_dead_wrapper_among_good_ones_is_not_the_sources_fault(room, google):
    google.publish("Bridge shut", None)
    google.publish("Port reopens", STORY)
    assert [room.ingest().problems for _ in range(2)] == [{}, {}]
    assert examine_sources(room.config)[0].level == "ok"
