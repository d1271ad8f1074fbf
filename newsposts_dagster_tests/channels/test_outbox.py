from urllib.parse import unquote

import feedparser
import pytest
from lxml import etree, html

from newsposts_dagster.actions.revise import edit
from newsposts_dagster.channels.drafts import make_draft
from newsposts_dagster.content.images import load_image
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster_tests.channels.wired import LINK, part_of, verdict, wired
from newsposts_dagster_tests.newsroom import EDITOR


def page_of(room, name="out"):
    return html.fromstring((room.path / f"data/outbox/{name}/index.html").read_bytes())


def test_the_page_and_the_feed_show_a_post_as_text(room):
    item = room.story()
    text = f"<script>alert(1)</script> & ]]> {room.item(item).link}"
    edit(room.db, room.config, EDITOR, item, {"box": text})
    room.decide(item)
    room.publish()
    assert etree.parse(room.path / "data/outbox/box/feed.xml").findtext(".//{*}content") == text
    assert page_of(room, "box").findtext(".//article/p") == text


def test_a_thread_shows_its_replies_images_and_warning_until_it_is_retracted(room):
    folder, alt, warning = room.path / "data/outbox/out", 'A "quay" <b>', "Storm <i>damage</i>"
    with wired(room, {"kind": "outbox"}) as line:
        images = line.images(alt, "")
        sent = line.thread("Second", "Third", images=images, warning=warning)
        line.send(line.post("Later"))
        later, thread = page_of(room).findall(".//main/article")
        assert later.findtext("p") == f"Later {LINK}"
        assert [p.text for p in thread.findall(".//details/p")] == [f"Port reopens {LINK}", "Second", "Third"]
        assert [summary.text for summary in thread.findall(".//summary")] == [warning] * 3
        shown = [((folder / img.get("src")).read_bytes(), img.get("alt")) for img in thread.findall(".//img")]
        assert shown == [(load_image(room.db, image.digest).content, image.alt) for image in images]

        _, third, _, first = feedparser.parse((folder / "feed.xml").read_bytes()).entries
        assert (third["thr_in-reply-to"]["ref"], third.summary, third.title) == (first.id, warning, warning)
        assert [(each.type, each.title) for each in first.enclosures] == [("image/jpeg", alt), ("image/png", "")]

        post, post_id = sent[0]
        line.correct(post, post_id, post.draft.model_copy(update={"warning": None}))
        assert not line.read(post, post_id).as_approved
        assert len(page_of(room).findall(".//img")) == 2
        for part in reversed(sent):
            line.retract(*part)
    assert (len(page_of(room).findall(".//article")), list((folder / "images").iterdir())) == (1, [])


def test_a_reply_to_a_missing_post_and_a_post_with_a_missing_image_fail(room):
    with wired(room, {"kind": "outbox"}) as line:
        assert verdict(line.send(part_of(line.post(replies=["Second"]), 1, "typed by an editor"))) == "fail"
        post = line.post(images=line.images("A quay"))
        room.tamper("DELETE FROM images")
        assert (verdict(line.send(post)), room.sql("SELECT 1 FROM outbox_posts")) == ("fail", [])


def test_an_outbox_takes_the_link_card_of_the_kind_that_it_is_like(room):
    room.configure(channels={"out": {"kind": "outbox", "like": "bluesky", "link_in": "card"}})
    link = room.item(room.approved()).link
    room.publish()
    [post] = page_of(room).findall(".//article")
    assert (link in post.findtext("p"), post.find("a").get("href")) == (False, link)
    assert unquote(post.find("footer")[-1].get("href")).endswith(f"{post.findtext('p')} {link}")
    with pytest.raises(BadUsage, match="link_in: cannot be card"):
        room.configure(channels={"out": {"kind": "outbox", "like": "x", "link_in": "card"}})


def test_an_outbox_mentions_accounts_as_the_kind_that_it_is_like(room):
    box = {"kind": "outbox", "mentions": {"Port Authority": "@port@social.example"}}
    room.configure(channels={"out": box | {"like": "mastodon"}})
    draft = make_draft(room.config.channels["out"], "Port Authority speaks", link="", source_text="", drafter="x")
    assert draft.text == "@port@social.example speaks"
    for like, fault in (({"like": "x"}, "is not an account"), ({}, "needs `like`")):
        with pytest.raises(BadUsage, match=fault):
            room.configure(channels={"out": box | like})
