"""A link that stands for another is resolved the same way, from a feed, `submit`, `import` or an edit."""

import pytest

from newsposts_dagster.actions.access import OPERATOR
from newsposts_dagster.actions.revise import edit
from newsposts_dagster.actions.submit import import_posted, submit_link
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.review.view import open_reviews
from newsposts_dagster.rules.story_link import with_story_link
from newsposts_dagster_tests.fakes.server import Response
from newsposts_dagster_tests.fakes.site import FakeSite
from newsposts_dagster_tests.newsroom import EDITOR

TITLE, SUMMARY = "Choir wins prize in Cardiff", "It sang for an hour."
TAGS = "?utm_source=box&utm_medium=social"


@pytest.fixture
def story(site):
    story = site.publish(TITLE, SUMMARY, feed="own")
    site.article(story, "The choir sang in Cardiff. " * 20, head=f'<link rel="canonical" href="{story.link}">')
    return story


@pytest.fixture
def counter(story):
    with FakeSite() as clicks:
        clicks.pages["/c/1"] = Response(b"", 301, {"Location": f"{story.link}?utm_source=counter"})
        yield f"{clicks.url}/c/1"


def with_own_feed(room, site):
    room.configure(sources=[{"name": "news", "url": site.feed_url()}, {"name": "own", "url": site.feed_url("own")}])


def the_draft(room):
    [review] = open_reviews(room.db)
    assert review.flags() == []
    assert review.link == review.drafts["box"].link.removesuffix(TAGS)
    return review.drafts["box"]


@pytest.mark.parametrize("first", ["counter", "publisher", "both"])
def test_a_counter_and_the_publishers_feed_make_one_story_with_the_publishers_link(room, site, story, counter, first):
    if first != "counter":
        with_own_feed(room, site)
    if first == "publisher":
        room.poll()
    site.publish(TITLE, SUMMARY, link=counter)
    room.poll()
    with_own_feed(room, site)
    room.poll()
    assert the_draft(room).text.endswith(f" {story.link}")


@pytest.fixture
def elsewhere(room, site):
    """An article, and a click counter on another host that leads to it."""
    room.configure(trusted_hosts=["localhost"])
    story = site.publish(TITLE, SUMMARY, feed="own")
    site.article(story, "The choir sang in Cardiff. " * 20, type="article", url=story.link, title=TITLE)
    site.pages["/c/1"] = Response(b"", 301, {"Location": story.link})
    return story.link, f"http://localhost:{site.port}/c/1"


@pytest.mark.parametrize("first", ["counter", "publisher", "import"])
def test_a_counter_with_a_headline_of_its_own_is_the_publishers_story(room, site, elsewhere, first):
    link, counter = elsewhere
    if first == "import":
        import_posted(room.db, room.config, OPERATOR, [link], "old.txt")
    if first == "publisher":
        with_own_feed(room, site)
        room.poll()
    site.publish("Waliser Sänger ausgezeichnet", link=counter)
    room.poll()
    with_own_feed(room, site)
    room.poll()
    assert [review.drafts["box"].link for review in open_reviews(room.db)] == ([] if first == "import" else [link])


def test_a_temporary_redirect_to_a_known_story_under_another_headline_is_flagged(room, site, elsewhere):
    link, counter = elsewhere
    site.pages["/c/1"] = Response(b"", 302, {"Location": link})
    with_own_feed(room, site)
    room.poll()
    room.story("Waliser Sänger ausgezeichnet", link=counter)
    assert room.item("Waliser Sänger ausgezeichnet").duplicate_of == room.item(TITLE).item_hash


def test_a_site_that_sends_every_link_to_one_article_keeps_its_links(room, site, elsewhere):
    link, counter = elsewhere
    site.inject("GET", "/[0-9a-f]{16}", lambda work: site.pages["/c/1"], None)
    room.story("Bridge shut for repairs", link=counter)
    assert the_draft(room).link == counter != link


def test_a_wall_that_shares_words_with_the_story_does_not_replace_its_link(room, site):
    site.pages["/privacy"] = "<html><body><h1>Cookies and privacy</h1><p>We use cookies.</p></body></html>"
    site.pages["/news/1"] = Response(b"", 302, {"Location": "/privacy"})
    room.story("EU fines firm over cookies and privacy", link=f"{site.url}/news/1")
    assert the_draft(room).link == f"{site.url}/news/1"


@pytest.mark.parametrize("how", ["temporary redirect", "refresh", "canonical", "counter before a wall"])
def test_other_links_that_stand_for_the_story(room, site, story, counter, how):
    path = story.link.removeprefix(site.url)
    site.pages["/other"] = {
        "temporary redirect": Response(b"", 302, {"Location": story.link}),
        "refresh": f'<html><head><meta http-equiv="refresh" content="0; url={story.link}"></head><body></body></html>',
    }.get(how, site.pages[path])
    if walled := how == "counter before a wall":
        site.pages[path] = Response(b"", 302, {"Location": "/consent"})
        site.pages["/consent"] = "<html><body><h1>Before you continue</h1></body></html>"
    room.story(TITLE, SUMMARY, link=counter if walled else f"{site.url}/other")
    assert the_draft(room).link == story.link


def test_a_canonical_address_that_shows_another_story_is_not_posted(room, site, story):
    other = site.publish("Bridge shut for repairs")
    site.article(other, "The bridge is shut for repairs.", head=f'<link rel="canonical" href="{story.link}">')
    room.poll()
    assert the_draft(room).link == other.link


def test_a_wall_that_calls_itself_an_article_is_not_taken_for_the_story(room, site):
    wall = site.publish("Become a member", feed="none")
    site.article(wall, "Members pay a little every month. " * 20, type="article", url=wall.link, title=wall.title)
    links = [f"{site.url}/news/1", f"{site.url}/news/2"]
    for path in ("/news/1", "/news/2"):
        site.pages[path] = Response(b"", 302, {"Location": f"{wall.link}?back={path}"})
    assert "wall" in submit_link(room.db, room.config, EDITOR, links[1]).problem
    room.story(TITLE, SUMMARY, link=links[0])
    assert sorted(review.drafts["box"].link for review in open_reviews(room.db)) == links


def test_a_submitted_counter_is_the_publishers_story(room, site, story, counter):
    assert submit_link(room.db, room.config, EDITOR, counter).title == TITLE
    with_own_feed(room, site)
    room.poll()
    assert the_draft(room).link == story.link


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (Response("", 404), "HTTP 404"),
        (Response("", 410), "HTTP 410"),
        (Response("", 302, {"Location": "/"}), "front page"),
        (None, "error page"),
    ],
)
def test_a_dead_link_is_refused_with_its_status(room, site, answer, reason):
    site.pages["/"] = "<html><body><h1>Daily</h1><p>All the news.</p></body></html>"
    site.pages["/news/1"] = answer
    if answer is None:
        site.inject("GET", "/.+", lambda work: Response("<html><body><h1>Nicht gefunden</h1></body></html>"), None)
    with pytest.raises(Refused, match=reason):
        submit_link(room.db, room.config, EDITOR, f"{site.url}/news/1")
    assert room.statuses == {}


def test_an_imported_counter_keeps_the_publishers_story_from_being_offered(room, site, story, counter):
    assert import_posted(room.db, room.config, OPERATOR, [counter], "old.txt") == {"marked": 1}
    site.publish(TITLE, SUMMARY, link=counter)
    with_own_feed(room, site)
    room.poll()
    assert list(room.statuses.values()) == ["filtered"]


@pytest.mark.parametrize("pasted", ["{link}", "{link}/?utm_source=newsletter&fbclid=1", "{counter}"])
def test_an_edit_keeps_the_tagged_link_and_shows_it_before_approval(room, site, story, counter, pasted):
    room.configure(channels={"box": {"kind": "outbox", "utm": True}})
    with_own_feed(room, site)
    room.poll()
    item_hash = room.item(TITLE).item_hash
    edit(
        room.db, room.config, EDITOR, item_hash, {"box": f"Hear it: {pasted.format(link=story.link, counter=counter)}"}
    )
    assert the_draft(room).text == f"Hear it: {story.link}{TAGS}"
    room.decide(item_hash)
    room.settle()
    assert room.posts[0].final_text == f"Hear it: {story.link}{TAGS}"


@pytest.mark.parametrize(
    ("typed", "posted"),
    [
        ("(https://a.example/1), https://b.example/", f"(https://a.example/1{TAGS}), https://b.example/"),
        ("https://a.example/1#map", f"https://a.example/1{TAGS}#map"),
        (f"https://a.example/1{TAGS}&utm_campaign=own", f"https://a.example/1{TAGS}&utm_campaign=own"),
    ],
)
def test_what_an_editor_chose_stays(typed, posted):
    assert with_story_link(typed, f"https://a.example/1{TAGS}") == posted


def test_utm_source_is_the_platforms_usual_name(room, mastodon):
    room.configure(channels={"toots": room.written["channels"]["toots"] | {"utm": True}})
    room.story()
    assert open_reviews(room.db)[0].drafts["toots"].text.endswith("?utm_source=mastodon&utm_medium=social")
