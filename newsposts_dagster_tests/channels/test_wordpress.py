from datetime import timedelta

import pytest

from newsposts_dagster.actions.access import OPERATOR, Actor
from newsposts_dagster.actions.correct import correct, reschedule
from newsposts_dagster.actions.operate import erase
from newsposts_dagster.channels.outcomes import Blocked, LivePost
from newsposts_dagster.channels.platforms.wordpress.channel import WordPress
from newsposts_dagster.core.clock import now
from newsposts_dagster_tests.channels.carded import approve_with_card, call, diagnoses, look_again
from newsposts_dagster_tests.channels.test_site import stock_photo
from newsposts_dagster_tests.channels.written import drafted
from newsposts_dagster_tests.fakes.server import answer, answer_after, drop_after, drop_before
from newsposts_dagster_tests.fakes.site import picture
from newsposts_dagster_tests.fakes.wordpress import MEDIA, POST, POSTS, TAGS, FakeWordPress
from newsposts_dagster_tests.newsroom import EDITOR

EDITS = {
    "text": {"content": "<p>Their words</p>"},
    "title": {"title": "Their title"},
    "author": {"author": 9},
    "status": {"status": "draft"},
    "trash": {"status": "trash"},
}


@pytest.fixture
def blog(room):
    with FakeWordPress() as fake:
        room.configure(channels={"blog": fake.settings})
        yield fake


def configure(room, blog, **keys):
    room.configure(channels={"blog": blog.settings | keys})


def only_post(blog):
    [post] = blog.posts.values()
    return post


@pytest.mark.parametrize("pretty", [True, False])
def test_a_post_gets_its_title_author_category_and_image(room, blog, pretty):
    blog.pretty_permalinks = pretty
    blog.capabilities.add("edit_others_posts")
    configure(room, blog, author=9, category="ports & SHIPS")
    link = approve_with_card(room, "<b>R&D</b> [gallery]\n\nMore:\n{link}", title="Q&A [live]")
    room.publish()
    post = only_post(blog)
    assert (post["status"], post["title"], post["author"]) == ("publish", "Q&amp;A &#091;live&#093;", 9)
    assert post["content"] == (
        f'<p>&lt;b&gt;R&amp;D&lt;/b&gt; &#091;gallery&#093;</p>\n\n<p>More:<br />\n<a href="{link}">{link}</a></p>'
    )
    assert (post["categories"], blog.media[post["featured_media"]]["alt_text"]) == ([5], "A quay")
    assert room.posts[0].url == f"{blog.url}/{post['slug']}/"


def test_by_default_the_post_stays_a_draft(room, blog):
    configure(room, blog, status=None)
    approve_with_card(room)
    room.publish()
    assert (room.states, only_post(blog)["status"]) == (["published"], "draft")
    assert only_post(blog)["featured_media"] in blog.media
    configure(room, blog, status="publish")
    assert call(room, "read").as_approved
    call(room, "correct", "Ships wait.")
    assert only_post(blog)["status"] == "draft"


@pytest.mark.parametrize("status", ["draft", "publish"])
@pytest.mark.parametrize("fault", [drop_after, answer_after(400, {"code": "a_plugin"}), answer_after(200, "<html>")])
def test_a_draft_whose_reply_was_lost_is_found_by_its_slug(room, blog, fault, status):
    configure(room, blog, status=status)
    blog.inject("POST", POSTS, fault)
    room.approved()
    room.publish()
    assert (room.posts[0].platform_post_id, only_post(blog)["status"]) == ("812", status)


@pytest.mark.parametrize(("trashed", "state"), [(False, "published"), (True, "failed")])
def test_a_draft_that_lands_late_is_not_made_again(room, blog, trashed, state):
    late = []
    blog.inject("POST", POSTS, late.append)
    room.approved()
    room.publish()
    late[0]()
    if trashed:
        blog.delete_by_hand(812)
    room.publish()
    assert (room.states, len(blog.posts), len(blog.texts)) == ([state], 1, not trashed)


def test_the_id_is_committed_before_the_post_is_public(room, blog):
    seen = []
    blog.inject("POST", POST, lambda work: seen.extend(room.sql("SELECT handle -> 'id' FROM publish_log")) or work())
    room.approved()
    room.publish()
    assert seen == [(812,)]


@pytest.mark.parametrize("fault", [drop_before, drop_after])
@pytest.mark.parametrize("edit", EDITS)
def test_a_post_in_doubt_that_someone_touched_goes_to_a_person(room, blog, edit, fault):
    blog.inject("POST", POST, fault)
    room.approved()
    room.publish()
    blog.edit_by_hand(812, **EDITS[edit])
    look_again(room)
    assert (room.states, len(blog.calls("POST", ".*"))) == (["needs_person"], 2)


def test_a_draft_that_the_site_misfiles_is_not_published(room, blog):
    configure(room, blog, category=5)
    blog.inject("POST", POSTS, lambda work: blog.categories.pop(5) and work())
    room.approved()
    room.publish()
    assert (room.states, blog.texts) == (["failed"], [])
    assert "category" in room.posts[0].error


@pytest.mark.parametrize("fault", [drop_after, answer(500)])
def test_a_failed_upload_is_repaired_on_the_known_post(room, blog, fault, monkeypatch):
    outcomes, send = [], WordPress.send
    monkeypatch.setattr(WordPress, "send", lambda *given: outcomes.append(send(*given)) or outcomes[-1])
    blog.inject("POST", MEDIA, fault)
    approve_with_card(room)
    room.publish()
    assert (room.states, outcomes[0].incomplete) == (["published"], "its featured image")
    call(room, "complete")
    call(room, "complete")
    assert [only_post(blog)["featured_media"]] == list(blog.media)


def test_a_date_that_the_site_changed_is_reported(room, blog):
    room.approved()
    room.publish()
    blog.edit_by_hand(812, date_gmt="2020-01-01T00:00:00")
    with pytest.raises(Blocked, match="2020-01-01"):
        call(room, "complete")


def test_a_post_is_read_corrected_and_retracted(room, blog):
    approve_with_card(room)
    room.publish()
    blog.comments[812] = 2
    assert call(room, "read") == LivePost(True, {"replies": 2})
    call(room, "correct", "Ships wait.")
    call(room, "correct", "Ships wait.")
    assert blog.live == {"812": "Ships wait."}
    call(room, "retract")
    call(room, "retract")
    assert (call(room, "read"), only_post(blog)["status"]) == (None, "trash")


@pytest.mark.parametrize("edit", EDITS)
def test_a_correction_never_overwrites_someone_else(room, blog, edit):
    room.approved()
    room.publish()
    blog.edit_by_hand(812, **EDITS[edit])
    theirs = dict(only_post(blog))
    with pytest.raises(Blocked) as blocked:
        call(room, "correct", "Ships wait.")
    assert (blocked.value.outcome.then, only_post(blog)) == ("fail", theirs)


def test_a_redirect_holds_the_channel_and_names_the_address(room, blog):
    blog.inject("GET", ".*", answer(301, Location=f"{blog.url}/blog/"), times=None)
    room.approved()
    room.publish()
    assert f"redirects to {blog.url}/blog/" in room.posts[0].error


def test_doctor_names_what_the_user_or_the_site_lacks(room, blog):
    blog.capabilities = {"edit_posts", "upload_files"}
    assert "lacks publish_posts" in diagnoses(room)
    configure(room, blog, category="Sport")
    assert 'no category "Sport"' in diagnoses(room)
    assert not blog.calls("POST", ".*")


def test_a_post_without_its_link_keeps_its_title_and_image(room, blog):
    configure(room, blog, include_link=False)
    story = room.site.publish("Port reopens", "Ships are moving.")
    room.site.article(story, "Ships are moving.", title="The port is open", image=picture())
    room.poll()
    room.decide(room.item("Port reopens").item_hash)
    room.publish()
    post = only_post(blog)
    assert (post["title"], post["featured_media"] in blog.media) == ("The port is open", True)
    assert story.link not in post["content"]


def test_a_scheduled_post_reaches_the_site_only_at_its_time(room, blog):
    item = room.approved()
    reschedule(room.db, room.config, EDITOR, item, "blog", now() + timedelta(hours=2))
    room.publish()
    assert blog.posts == {}
    room.tamper("UPDATE publish_log SET wanted_at = now()")
    room.publish()
    assert only_post(blog)["status"] == "publish"


ARTICLES = {"format": "article", "include_link": False}


@pytest.mark.parametrize("status", ["draft", "publish"])
@pytest.mark.parametrize("step", [TAGS, POST])
def test_an_article_gets_its_slug_and_tags_despite_a_lost_request(room, blog, status, step):
    configure(room, blog, status=status, **ARTICLES)
    blog.tags[1] = "Ports"
    blog.inject("POST", step, drop_before)
    room.decide(item := drafted(room, "Port", tags=("ports", "R&D")))
    room.publish()
    room.tamper("UPDATE publish_log SET retry_at = NULL")
    look_again(room)
    assert (room.states, only_post(blog)["slug"], only_post(blog)["tags"]) == (["published"], "port", [1, 2])
    correct(room.db, room.config, EDITOR, item, "blog", room.posts[0].final_text.replace("ports, ", ""))
    room.publish()
    assert (only_post(blog)["tags"], blog.tags) == ([2], {1: "Ports", 2: "R&amp;D"})


def test_a_refused_tag_does_not_hold_up_its_article(room, blog):
    configure(room, blog, **ARTICLES)
    blog.inject("POST", TAGS, answer(403, {"code": "rest_cannot_create"}))
    room.decide(drafted(room, "Port", tags=("new", "ports")))
    room.publish()
    assert (room.states, only_post(blog)["tags"], blog.tags) == (["published"], [1], {1: "ports"})


def test_a_photo_that_may_not_be_copied_is_shown_from_its_library(room, blog):
    configure(room, blog, **ARTICLES)
    hotlinked = {"hotlink": True, "image_url": "https://photos.example/1?a=1&b=2", "alt": 'A "quay" [b]'}
    room.decide(drafted(room, card=stock_photo(room).model_copy(update=hotlinked)))
    room.publish()
    room.publish()
    image = '<img src="https://photos.example/1?a=1&amp;b=2" alt="A &quot;quay&quot; &#091;b&#093;" />'
    assert (image in only_post(blog)["content"], blog.media, room.alerts) == (True, {}, [])


def test_an_article_that_names_an_erased_editor_is_still_ours(room, blog):
    configure(room, blog, **ARTICLES)
    room.decide(item := drafted(room, body="Ten ships."), actor=Actor("command line", "night"))
    room.publish()
    room.configure(editors=[{"name": "desk"}])
    erase(room.db, room.config, OPERATOR, "night", [])
    content = only_post(blog)["content"]
    blog.edit_by_hand(812, content=content.replace("Ten", "No"))
    assert not call(room, "read").as_approved
    blog.edit_by_hand(812, content=content)
    assert call(room, "read").as_approved
    correct(room.db, room.config, EDITOR, item, "blog", room.posts[0].final_text.replace("Ten", "Nine"))
    room.publish()
    assert "Nine" in blog.texts[0] and "night" not in blog.texts[0]
