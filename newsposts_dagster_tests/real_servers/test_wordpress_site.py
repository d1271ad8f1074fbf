"""Debian's WordPress, on MariaDB and PHP's own web server."""

import html
import json
import time

import httpx
import pytest

from newsposts_dagster.actions.correct import correct
from newsposts_dagster.channels.outcomes import Blocked, LivePost
from newsposts_dagster.channels.platforms.wordpress.channel import EVERY_STATUS
from newsposts_dagster.core.clock import parse_time
from newsposts_dagster_tests.channels.carded import approve_with_card, call, diagnoses, look_again
from newsposts_dagster_tests.channels.test_site import stock_photo
from newsposts_dagster_tests.channels.written import drafted
from newsposts_dagster_tests.fakes.server import answer, answer_after, drop_after, drop_before
from newsposts_dagster_tests.fakes.wordpress import MEDIA, POST, POSTS, readable
from newsposts_dagster_tests.newsroom import EDITOR
from newsposts_dagster_tests.real_servers.harness import Proxy

pytestmark = pytest.mark.real_servers

AWKWARD = "<script>R&D</script> &amp; \"quotes\" -- it's [gallery] C:\\new 🚀 語\n\n{link} https://e.com/?a[]=1&b='2'x"


class Site(Proxy):
    def __init__(self, room, port, root, users):
        super().__init__(port)
        self.room, self.root, self.users = room, root, users
        (root / "pretty").touch()
        for kind, found in (("posts", self.posts), ("media", self.media)):
            for old in found:
                self.admin("DELETE", f"{kind}/{old['id']}", force=True)
        self.use("author")

    def use(self, role, **keys):
        login = {"user": role, "password": self.users[role]["password"], "status": "publish"}
        self.room.configure(
            channels={"blog": {"kind": "wordpress", "url": self.url, **login, "min_gap": "0s", "settle": "0s", **keys}}
        )

    def admin(self, method, path, body=None, **query):
        query |= {"rest_route": f"/wp/v2/{path}", "context": "edit"}
        auth = "administrator", self.users["administrator"]["password"]
        return self.direct.request(method, "/", params=query, json=body, auth=auth).raise_for_status().json()

    @property
    def posts(self):
        return self.admin("GET", "posts", status=EVERY_STATUS)

    @property
    def media(self):
        return self.admin("GET", "media")


@pytest.fixture
def blog(room, wordpress_server):
    with Site(room, *wordpress_server) as site:
        yield site


@pytest.mark.parametrize("pretty", [True, False])
@pytest.mark.parametrize("role", ["author", "editor"])  # only an author's HTML is filtered on saving
def test_awkward_text_is_published_read_corrected_and_retracted(room, blog, role, pretty):
    if not pretty:
        (blog.root / "pretty").unlink()
    blog.use(role, author=blog.users["author"]["id"], category="Ports & ships")
    link = approve_with_card(room, AWKWARD, title='Q&A: 1 < 2 [live] "now" \\ 🚀')
    room.publish()
    [post], [image], [sent] = blog.posts, blog.media, room.sql("SELECT * FROM publish_log")
    assert (sent.state, post["status"], post["author"]) == ("published", "publish", blog.users["author"]["id"])
    assert (readable(post["content"]["raw"]), sent.url.endswith("/")) == (AWKWARD.format(link=link), pretty)
    assert html.unescape(post["title"]["raw"]) == 'Q&A: 1 < 2 [live] "now" \\ 🚀'
    assert "<script" not in post["content"]["rendered"]
    assert "[gallery]" in readable(post["content"]["rendered"])
    assert parse_time(post["date_gmt"]) == sent.first_sent_at.replace(microsecond=0)
    assert blog.admin("GET", f"categories/{post['categories'][0]}")["slug"] == "ports-ships"
    assert (post["featured_media"], image["alt_text"]) == (image["id"], "A quay")
    assert any("rest_route" in request.query for request in blog.requests) != pretty
    blog.admin("POST", "comments", {"post": post["id"], "content": f"Well put, {post['id']}"})
    assert call(room, "read") == LivePost(True, {"replies": 1})
    call(room, "correct", "Ships & boats wait.")
    assert [readable(post["content"]["raw"]) for post in blog.posts] == ["Ships & boats wait."]
    call(room, "retract")
    call(room, "retract")
    assert (call(room, "read"), [post["status"] for post in blog.posts]) == (None, ["trash"])


@pytest.mark.parametrize("status", ["draft", "publish"])
@pytest.mark.parametrize("fault", [drop_after, answer_after(504), drop_before], ids=["after", "504", "before"])
@pytest.mark.parametrize("step", [POSTS, POST], ids=["create", "update"])
def test_a_lost_reply_leaves_one_post(room, blog, step, fault, status):
    blog.use("author", status=status)
    blog.inject("POST", step, fault)
    approve_with_card(room)
    room.publish()
    room.tamper("UPDATE publish_log SET retry_at = NULL")
    look_again(room)
    assert [(str(post["id"]), post["status"]) for post in blog.posts] == [(room.posts[0].platform_post_id, status)]


@pytest.mark.parametrize(("trashed", "state"), [(False, "published"), (True, "failed")])
def test_a_draft_that_lands_late_is_not_made_again(room, blog, trashed, state):
    late = []
    blog.inject("POST", POSTS, late.append)
    room.approved()
    room.publish()
    draft = json.loads(late[0]().body)
    if trashed:
        blog.admin("DELETE", f"posts/{draft['id']}")
    room.publish()
    assert (room.states, [post["id"] for post in blog.posts]) == ([state], [draft["id"]])


@pytest.mark.parametrize("act", ["trash", "erase", "edit", "unpublish", "reassign"])
def test_a_post_in_doubt_that_someone_touched_goes_to_a_person(room, blog, act):
    blog.inject("POST", POST, drop_after)
    room.approved()
    room.publish()
    path = f"posts/{blog.posts[0]['id']}"
    if act in ("trash", "erase"):
        blog.admin("DELETE", path, force=act == "erase")
    else:
        time.sleep(1)  # the site's times are in whole seconds
        changes = {"edit": {"content": "Theirs"}, "unpublish": {"status": "draft"}, "reassign": {"author": 1}}
        blog.admin("POST", path, changes[act])
    theirs = blog.posts
    look_again(room)
    assert (room.states, blog.posts) == (["needs_person"], theirs)


def test_a_correction_never_overwrites_someone_else(room, blog):
    room.approved()
    room.publish()
    theirs = blog.admin("POST", f"posts/{room.posts[0].platform_post_id}", {"content": "Theirs"})
    with pytest.raises(Blocked, match="left alone"):
        call(room, "correct", "Ours")
    assert (blog.posts[0]["content"], call(room, "read").as_approved) == (theirs["content"], False)


@pytest.mark.parametrize("fault", [drop_after, answer(500)], ids=["lost", "refused"])
def test_a_failed_upload_is_repaired_on_the_known_post(room, blog, fault):
    blog.inject("POST", MEDIA, fault)
    approve_with_card(room)
    room.publish()
    assert [post["featured_media"] for post in blog.posts] == [0]
    room.publish()
    assert room.states == ["published"]
    assert [post["featured_media"] for post in blog.posts] == [image["id"] for image in blog.media]


def test_a_user_who_may_not_publish_is_warned_and_held_with_one_draft(room, blog):
    blog.use("contributor")
    assert "lacks publish_posts" in diagnoses(room)
    approve_with_card(room)
    room.publish()
    room.publish()
    assert (room.states, [post["status"] for post in blog.posts]) == (["scheduled"], ["draft"])
    assert "rest_cannot_publish" in room.posts[0].error


@pytest.mark.parametrize("pretty", [True, False])
def test_a_wrong_password_holds_the_channel(room, blog, pretty):
    if not pretty:
        (blog.root / "pretty").unlink()
    blog.use("author", password="not the password")
    room.approved()
    room.publish()
    assert "application password" in room.posts[0].error


def test_the_command_line_adopts_corrects_and_retracts_a_post(room, blog):
    blog.inject("POST", POST, drop_after)
    room.cli("review", "approve", item := room.story(), "--as", "desk")
    room.cli("run")
    room.cli("run")
    [post] = blog.posts
    assert [(row["state"], row["platform_post_id"]) for row in room.json("posts")] == [("published", str(post["id"]))]
    room.cli("correct", item, "blog", "--text", text := f"Port stays shut. {room.item(item).link}", "--as", "desk")
    room.publish()
    assert [readable(post["content"]["raw"]) for post in blog.posts] == [text]
    room.cli("retract", item, "--as", "desk")
    look_again(room)
    assert (room.states, [post["status"] for post in blog.posts]) == (["retracted"], ["trash"])


@pytest.mark.parametrize(("role", "status"), [("author", "publish"), ("editor", "publish"), ("author", "draft")])
def test_an_article_lapses_with_its_label_and_is_corrected(room, blog, role, status):
    blog.use(role, format="article", status=status, include_link=False, on_timeout="publish_labelled")
    body = f"## Ten ships\n\n> *One*\n\n3. a\n4. b\n\n---\n\n[A](https://e.com/?a=1&b=2) `c`\n\n{AWKWARD}"
    item = drafted(room, "Port reopens", body, card=stock_photo(room), tags=("R&D", "2027", "東京 it's"))
    room.tamper("UPDATE reviews SET deadline = now() WHERE asked_at IS NOT NULL")
    room.settle()
    [post] = blog.posts
    assert (room.states, post["status"], post["slug"]) == (["published"], status, "port-reopens"), room.posts[0].error
    shown = post["content"]["rendered"]
    assert all(words in shown for words in ("No editor has reviewed it", "<h2>Ten ships</h2>", "Ada Lens"))
    assert ("<script" in shown, "[gallery]" in readable(shown), bool(post["featured_media"])) == (False, True, True)
    tags = {html.unescape(tag["name"]) for tag in blog.admin("GET", "tags", post=post["id"])}
    assert tags == {"R&D", "2027", "東京 it's"}
    correct(room.db, room.config, EDITOR, item, "blog", room.posts[0].final_text.replace("Ten", "Nine"))
    room.publish()
    shown = blog.posts[0]["content"]["rendered"]
    assert all(words in shown for words in ("reviewed by desk", "Corrected on", "Nine ships"))
    assert call(room, "read").as_approved


def test_a_post_links_to_an_article_whose_photo_is_hotlinked(room, blog):
    blog.use("author", format="article", include_link=False)
    room.configure(channels=room.written["channels"] | {"box": {"kind": "outbox", "link_to": "blog"}})
    hotlinked = {"hotlink": True, "image_url": f"{room.site.url}/1?a=1&b=2", "alt": 'It\'s a "quay" [b] > c & d'}
    room.decide(drafted(room, "Port reopens", card=stock_photo(room).model_copy(update=hotlinked)))
    room.publish()
    room.publish()
    assert (room.states, blog.media) == (["published"] * 2, []), room.posts
    [post] = blog.posts
    assert hotlinked["image_url"] in html.unescape(post["content"]["rendered"])
    assert httpx.get(room.posts[1].final_text.split()[-1]).headers["location"] == room.posts[0].url
