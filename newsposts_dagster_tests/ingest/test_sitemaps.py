"""Google News sitemaps, as a source and as what a site's address leads to."""

import gzip
from datetime import UTC, datetime

import pytest

from newsposts_dagster.config import load_config
from newsposts_dagster.ingest.feeds.documents import NotAFeed
from newsposts_dagster.ingest.feeds.parser import parse_feed
from newsposts_dagster_tests.fakes.server import Response
from newsposts_dagster_tests.newsroom import newsposts

SITEMAP = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
NEWS = 'xmlns:n="http://www.google.com/schemas/sitemap-news/0.9"'


def story(link, title, date=None, keywords=""):
    date = date or f"{datetime.now(UTC):%Y-%m-%dT%H:%M}+00:00"
    facts = f"<n:publication_date>{date}</n:publication_date><n:title>{title}</n:title>"
    return f"<url><loc>{link}</loc><n:news>{facts}<n:keywords>{keywords}</n:keywords></n:news></url>"


def urlset(*urls):
    return f'<?xml version="1.0" encoding="UTF-8"?><urlset {SITEMAP} {NEWS}>{"".join(urls)}</urlset>'


def index(*links):
    return f"<sitemapindex {SITEMAP}>{''.join(f'<sitemap><loc>{x}</loc></sitemap>' for x in links)}</sitemapindex>"


def test_a_sitemaps_story_is_drafted(room, site):
    page = site.publish("Port & ferries reopen", feed="unused")
    site.article(page, "Ships are moving again after three days of storm.", description="Ships are moving again.")
    site.pages["/sitemap"] = urlset(
        story(page.link, "Port &amp; ferries reopen"),
        story(f"{site.url}/advert", "Ten best boats", keywords="Boats, Sponsored"),
        f"<url><loc>{site.url}/about</loc></url>",
    )
    room.configure(sources=[{"kind": "sitemap", "url": f"{site.url}/sitemap", "exclude": ["sponsored"]}])
    room.poll()
    assert room.statuses == {"Port & ferries reopen": "pending_approval", "Ten best boats": "filtered"}
    [(text,)] = room.sql("SELECT text FROM drafts")
    assert text.startswith("Port & ferries reopen") and text.endswith(page.link)


def test_an_empty_sitemap_is_healthy_and_a_plain_one_is_refused(room, site):
    site.pages["/news.xml"] = urlset()
    assert room.ingest().problems == {}
    site.pages["/news.xml"] = f"<urlset {SITEMAP}><url><loc>{site.url}/about</loc></url></urlset>"
    assert "not a Google News sitemap" in room.ingest().problems["news"]


@pytest.mark.parametrize("kind", ["feed", "sitemap"])
def test_a_sites_address_leads_through_robots_txt_and_an_index_to_new_stories(room, site, kind):
    stories = [story(f"{site.url}/a", "Port reopens")]
    site.pages |= {
        "/": "<html><body>Welcome</body></html>",
        "/robots.txt": f"User-agent: *\r\nsitemap: {site.url}/all\r\n",
        "/all": index(f"{site.url}/pages", f"{site.url}/news.gz"),
        "/news.gz": Response(gzip.compress(urlset(*stories).encode())),
    } | {f"/{name}.xml": Response("Not found", 404) for name in ("feed", "rss", "atom", "index")}
    room.configure(sources=[{"name": "port", "kind": kind, "url": site.url}])
    room.ingest()
    site.pages["/news.gz"] = Response(gzip.compress(urlset(*stories, story(f"{site.url}/b", "Bridge shut")).encode()))
    site.requests.clear()
    room.ingest()
    assert room.statuses == {"Port reopens": "new", "Bridge shut": "new"}
    assert [request.path for request in site.requests] == ["/all", "/news.gz"]


WELCOME = "<html><body>Welcome</body></html>"
TO_GERMAN = Response("", 302, headers={"Location": "/de/"})


@pytest.mark.parametrize(("path", "found"), [("", {"Port reopens": "new"}), ("/sport/", {})])
def test_only_a_home_page_leads_to_the_sites_sitemap_wherever_it_redirects(room, site, path, found):
    site.pages |= {"/": TO_GERMAN, "/de/": WELCOME, "/sport/": WELCOME, "/robots.txt": Response("Not found", 404)}
    site.pages |= {f"/{name}.xml": Response("Not found", 404) for name in ("feed", "rss", "atom", "index")}
    site.pages["/sitemap.xml"] = urlset(story(f"{site.url}/a", "Port reopens"))
    room.configure(sources=[site.url + path])
    room.ingest()
    assert room.statuses == found


@pytest.mark.parametrize(
    "others", [[f"newsletter-{n}.xml" for n in range(6)], [f"news-{year}.xml" for year in range(2018, 2025)]]
)
def test_newsletters_and_archives_do_not_crowd_out_the_news_sitemap(others):
    listed = index(*(f"https://a.example/{name}" for name in [*others, "googlenews.xml"]))
    assert parse_feed(listed.encode()).parts == ["https://a.example/googlenews.xml"]


@pytest.mark.parametrize("home", [WELCOME, Response("No robots", 403)], ids=["open", "closed"])
def test_init_says_that_it_chose_a_sitemap(site, tmp_path, home):
    site.pages |= {
        "/": home,
        "/robots.txt": f"Sitemap: {site.url}/news-sitemap",
        "/news-sitemap": urlset(story(f"{site.url}/a", "Port reopens")),
    } | {f"/{name}.xml": Response("Not found", 404) for name in ("feed", "rss", "atom", "index")}
    done = newsposts("--home", tmp_path, "init", "--feed", site.url)
    assert f"The news sitemap of {site.url} is {site.url}/news-sitemap" in done.stdout
    assert [source.url for source in load_config(tmp_path).sources] == [f"{site.url}/news-sitemap"]


def test_an_index_is_followed_one_level_and_not_to_a_private_address(room, site):
    site.pages["/news.xml"] = index(f"{site.url}/news.xml")
    assert "lists another index" in room.ingest().problems["news"]
    site.pages["/news.xml"] = index(f"http://localhost:{site.port}/other")
    assert "private address" in room.ingest().problems["news"]
    assert not site.calls("GET", "/other")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (gzip.compress(b" " * 50_000_001, 1), "limit of 50 MB"),
        (gzip.compress(urlset().encode())[:-12], "damaged or cut off"),
        (urlset(story("https://a.example/1", "Port reopens")).encode()[:-30], "cut off"),
    ],
    ids=["bomb", "gzip", "xml"],
)
def test_a_broken_sitemap_is_refused_with_the_cause(body, reason):
    with pytest.raises(NotAFeed, match=reason):
        parse_feed(body)


def test_a_site_whose_home_page_refuses_programs_is_read_from_its_sitemap(room, site):
    site.pages |= {"/": Response("No robots", 403), "/robots.txt": f"Sitemap: {site.url}/map"}
    room.configure(sources=[{"name": "port", "kind": "sitemap", "url": site.url}])
    assert "HTTP 403" in room.ingest().problems["port"]
    site.pages["/map"] = urlset(story(f"{site.url}/a", "Port reopens"))
    room.ingest()
    assert room.statuses == {"Port reopens": "new"}
