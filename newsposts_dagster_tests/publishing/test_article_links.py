"""A social post that links to the site's own article."""

import httpx
import pytest

from newsposts_dagster.actions.correct import correct, retract
from newsposts_dagster.actions.decide import edit_and_approve
from newsposts_dagster.actions.refusals import Refusal
from newsposts_dagster.actions.revise import edit
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster_tests.channels.written import drafted
from newsposts_dagster_tests.fakes.git_host import FakeGitHost
from newsposts_dagster_tests.fakes.wordpress import POSTS, FakeWordPress
from newsposts_dagster_tests.newsroom import EDITOR

RENAMED = "# Port\n\nShips move.\n\nSlug: harbour"


@pytest.fixture(autouse=True)
def host(room, site):
    with FakeGitHost() as fake:
        ours = fake.settings | {"url": f"{site.url}/ours"}
        room.configure(channels={"box": {"kind": "outbox", "link_to": "site"}, "site": ours})
        yield fake


def posted(room):
    room.publish()
    room.publish()
    return [row.text for row in room.sql("SELECT text FROM outbox_posts")]


def test_it_waits_until_the_article_is_pushed_and_built(room, site):
    room.decide(drafted(room, "Port"))
    room.configure(channels=room.written["channels"] | {"box": {"kind": "outbox"}})
    assert (posted(room), room.states) == ([], ["scheduled", "published"])
    assert "/ours/port/ answers 404" in room.posts[0].error
    site.pages["/ours/port/"] = "Built"
    assert posted(room) == [f"Read it: {site.url}/ours/port/"]


def test_another_page_at_that_address_is_not_the_article(room, site, host):
    site.pages["/ours/archive/"] = "From the archive"
    room.decide(drafted(room, "Archive"))
    assert (posted(room), room.states) == ([], ["scheduled", "failed"])


@pytest.mark.parametrize("fate", ["skipped", "dropped", "renamed"])
def test_it_is_never_sent_without_its_article(room, site, fate):
    site.pages["/ours/port/"] = "A site that answers 200 to anything"
    item = drafted(room, "Port")
    room.decide(item, only=["box"] if fate == "skipped" else None)
    if fate == "dropped":
        retract(room.db, room.config, EDITOR, item, "site")
    if fate == "renamed":
        correct(room.db, room.config, EDITOR, item, "site", RENAMED)
    assert (posted(room), room.states[0]) == ([], "needs_person")
    assert ("/ours/harbour/" if fate == "renamed" else "skipped, withdrawn or renamed") in room.alerts[0]


def test_an_edited_slug_moves_the_link_in_the_new_revision(room, site):
    site.pages["/ours/harbour/"] = "Built"
    edit(room.db, room.config, EDITOR, item := drafted(room, "Port"), {"site": RENAMED})
    room.decide(item)
    assert posted(room) == [f"Read it: {site.url}/ours/harbour/"]


def test_editing_and_approving_at_once_needs_the_new_link_typed(room, site):
    item, link = drafted(room, "Port"), f"{site.url}/ours/harbour/"
    where = (room.db, room.config, EDITOR, item, room.item(item).revision_id)
    with pytest.raises(Refusal, match=link):
        edit_and_approve(*where, {"site": RENAMED})
    assert edit_and_approve(*where, {"site": RENAMED, "box": f"See {link}"}).approved["box"].link == link


@pytest.mark.parametrize(
    ("target", "why"), [("sight", "did you mean"), ("site", "has a `url`"), ("box", "has a `url`")]
)
def test_link_to_needs_a_site_with_an_address(room, host, target, why):
    with pytest.raises(BadUsage, match=why):
        room.configure(channels={"box": {"kind": "outbox", "link_to": target}, "site": host.settings})


@pytest.mark.parametrize("taken", [False, True])
def test_it_links_to_a_wordpress_article_and_never_to_another_post_with_its_slug(room, taken):
    with FakeWordPress() as blog:
        ours = blog.settings | {"format": "article", "include_link": False}
        room.configure(channels={"box": {"kind": "outbox", "link_to": "site"}, "site": ours})
        if taken:
            theirs = {"slug": "harbour", "title": "Theirs", "status": "publish"}
            httpx.post(blog.url + POSTS, json=theirs, auth=("desk", blog.password)).raise_for_status()
        edit(room.db, room.config, EDITOR, item := drafted(room, "Port"), {"site": RENAMED})
        room.decide(item)
        assert posted(room) == ([] if taken else [f"Read it: {blog.url}/?name=harbour"])
        assert not taken or f"is at {blog.url}/harbour-2/" in room.posts[0].error
