"""`submit` and `import`."""

from datetime import timedelta

import pytest

from newsposts_dagster.actions.revise import reopen
from newsposts_dagster.core.errors import BadUsage, Refused
from newsposts_dagster.ingest.manual import link_file
from newsposts_dagster.ingest.manual.import_links import import_links
from newsposts_dagster.ingest.manual.link_file import LinkFile, read_link_file
from newsposts_dagster.ingest.manual.submit import submit
from newsposts_dagster.ingest.manual.table import read_table
from newsposts_dagster.review.view import load_reviews
from newsposts_dagster_tests.fakes.server import Response
from newsposts_dagster_tests.fakes.site import FakeSite
from newsposts_dagster_tests.newsroom import EDITOR

A, B = "https://a.example/1,2;3", "https://a.example/café"


def by_hand(room, link):
    return submit(room.db, room.config, link, by="desk", trusted=True)


def unlisted(site, title="Choir wins prize"):
    story = site.publish(title, feed="unlisted")
    site.article(story, "The choir sang in Cardiff. " * 20, title=title, description="It sang in Cardiff.")
    return story


def test_a_submitted_story_passes_a_full_queue_feeds_every_channel_and_waits_for_approval(room, site, model):
    channels = {"all": {"kind": "outbox"}, "some": {"kind": "outbox", "sources": ["news"]}}
    room.configure(review={"max_open": 1}, channels=channels)
    room.story()
    story = unlisted(site)
    assert "Added" in room.cli("submit", f"{story.link}?utm_source=chat").stdout
    room.poll()
    room.settle()
    item = room.item(story.title)
    assert (item.status, item.link, item.summary) == ("pending_approval", story.link, "It sang in Cardiff.")
    assert sorted(room.sql("SELECT channel FROM drafts WHERE item_hash = %s", item.item_hash)) == [("all",), ("some",)]
    assert "The choir sang" in room.sql("SELECT source_text FROM revisions ORDER BY id DESC")[0].source_text
    assert room.posts == []


def test_submitting_again_changes_nothing_and_says_what_became_of_it(room, site):
    story = unlisted(site)
    item_hash = by_hand(room, story.link).item_hash
    before = room.item(item_hash), len(site.requests)
    assert not by_hand(room, story.link + "/").queued
    assert (room.item(item_hash), len(site.requests)) == before
    room.poll()
    room.decide(item_hash, "rejected")
    assert "rejected by desk" in by_hand(room, story.link).message
    assert room.statuses == {story.title: "rejected"}


def test_a_page_that_cannot_be_read_is_still_added(room, site):
    site.pages["/shut"] = Response("No robots", 403)
    assert "HTTP 403" in by_hand(room, f"{site.url}/shut").message
    room.poll()
    assert list(room.statuses.values()) == ["pending_approval"]
    with pytest.raises(BadUsage, match="not a link"):
        by_hand(room, "bridge shut")


def test_a_stale_story_is_fresh_from_its_submission(room, site):
    room.ingest()
    story = site.publish("Old", age=timedelta(days=3))
    room.ingest()
    assert by_hand(room, story.link).queued
    room.poll()
    assert room.statuses == {"Old": "pending_approval"}


def test_only_the_typed_host_is_trusted(room, site):
    with FakeSite() as inner:
        site.pages["/go"] = Response(b"", 302, {"Location": inner.url.replace("127.0.0.1", "localhost") + "/x"})
        assert "private address" in by_hand(room, f"{site.url}/go").problem
        room.poll()
        assert inner.requests == []


def test_a_short_link_is_identified_by_the_page_that_it_leads_to(room, site):
    story = site.publish("Choir wins prize")
    site.article(story, "It sang.", title=story.title, url=story.link)
    with FakeSite() as shortener:
        shortener.pages["/s"] = Response(b"", 301, {"Location": story.link})
        by_hand(room, f"{shortener.url}/s")
    room.poll()
    assert room.sql("SELECT link FROM items") == [(story.link,)]


def test_a_wrapper_is_submitted_as_its_target_or_refused(room, site):
    story = unlisted(site)
    site.pages["/~r/news/~3/known/"] = Response(b"", 301, {"Location": f"{story.link}?utm_source=feedburner"})
    assert by_hand(room, f"{site.url}/~r/news/~3/known/").queued
    with pytest.raises(Refused, match="aggregator's link"):
        by_hand(room, f"{site.url}/~r/news/~3/unknown/")
    assert room.sql("SELECT title, link FROM items") == [(story.title, story.link)]


def test_nothing_imported_is_offered_whatever_stage_it_had_reached(room, site, tmp_path):
    room.approved("Posted here")
    room.settle()
    room.approved("Scheduled")
    in_review = room.story("In review")
    site.publish("Waiting")
    room.ingest()
    site.publish("Not seen yet")
    file = tmp_path / "old.csv"
    file.write_text("Title,URL\nNo link,\n" + "".join(f"x,{s.link}?utm_source=old\n" for s in site.feeds["news"]))
    said = room.cli("import", file).stdout
    assert all(words in said for words in ("Marked 4 stories", "Withdrew 3", "Left 1", "1 row had no link"))
    room.poll()
    room.settle()
    held = dict.fromkeys(["Scheduled", "In review", "Waiting", "Not seen yet"], "filtered")
    assert (room.statuses, room.states) == (held | {"Posted here": "published"}, ["published", "dropped"])
    for action in (room.decide, lambda item: reopen(room.db, room.config, EDITOR, item)):
        with pytest.raises(Refused, match="already posted"):
            action(in_review)
    [card] = load_reviews(room.db, [room.item(in_review).revision_id])
    assert "another tool has posted" in card.standing(room.config)
    assert not by_hand(room, site.feeds["news"][0].link).queued
    assert import_links(room.db, read_link_file(file).links, file.name) == {"known": 5}


def test_a_short_utf8_file_is_not_taken_for_windows_text(tmp_path):
    text = ",https://a.example/416\n,https://a.example/389\n€5,https://a.example/349\n"
    (tmp_path / "f").write_bytes(text.encode())
    assert read_table(tmp_path / "f", 1000) == text


def test_an_imported_link_flags_the_other_stories_that_share_it(room, site):
    for title in ("Router flaw", "Printer flaw"):
        site.publish(title, link=f"{site.url}/advisories")
    room.poll()
    import_links(room.db, [f"{site.url}/advisories"], "old.txt")
    marked, other = room.sql("SELECT * FROM items ORDER BY imported_at NULLS LAST")
    assert (marked.status, other.status, other.duplicate_of) == ("filtered", "pending_approval", marked.item_hash)


def test_a_home_with_no_channels_promises_no_draft(room, site):
    room.configure(channels={})
    assert "has no channels" in room.cli("submit", unlisted(site).link, status=2).stderr
    assert room.statuses == {}


def test_an_imported_fragment_holds_back_only_its_own_story(room, site):
    import_links(room.db, [f"{site.url}/log#{n}" for n in (1, 2)], "old.txt")
    for n in (1, 2, 3):
        site.publish(f"Version {n}", link=f"{site.url}/log#{n}")
    room.ingest()
    assert [title for title, status in room.statuses.items() if status == "new"] == ["Version 3"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (f"{A}\nnone\n\n{B}", "utf-8"),
        (f"URL\r\n{A}\r\nnone\r\n{B}\r\n", "utf-8-sig"),
        (f'Posted, by month\n\nTitle;Article Link;Image URL\n"a;b";"{A}";{B}.png\nnone;;\n;;\nc;{B};\n', "cp1252"),
        (f"TITLE\tURL\r\na, b\t{A}\r\nnone\t\r\nc\t{B}\r\n", "utf-16"),
        (f'sep=,\nsummary,link\n"See\nhttps://b.example/","{A}"\nnone,n/a\nc,{B}\n', "utf-8"),
        (f'when,text\n1,"Read {A}."\n2,none\n3,"At {B} now"\n', "utf-8"),
        (f'"{A}",2027-01-01\nnone,2027-01-02\n{B},2027-01-03\n', "utf-8"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "f").write_bytes(text.encode(encoding))
    assert read_link_file(tmp_path / "f") == LinkFile([A, B], 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no http or https link"),
        (b"PK\x03\x04", "save the sheet as CSV"),
        (b"x" * 201, "larger than the limit"),
        (b'title,url\na,https://a.example/1\n"b,https://a.example/2\nc,https://a.example/3\n', "line 3: a quotation"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(link_file, "LARGEST_FILE", 200)
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(Refused, match=cause):
        read_link_file(tmp_path / "f")


def test_an_approved_story_that_shares_an_imported_link_waits_for_a_person(room, site, mastodon):
    for title in ("Router flaw", "Printer flaw"):
        site.publish(title, link=f"{site.url}/advisories")
    site.pages["/advisories"] = "Advisories"
    room.poll()
    for title in room.statuses:
        room.decide(room.item(title).item_hash)
    assert import_links(room.db, [f"{site.url}/advisories"], "old.txt") == {"marked": 1, "withdrawn": 1, "held": 1}
    room.publish()
    assert (sorted(room.states), mastodon.texts) == (["dropped", "needs_person"], [])
    [held] = [post for post in room.posts if post.state == "needs_person"]
    room.cli("resolve", held.item_hash, "toots", "--resend", "--as", "desk")
    assert import_links(room.db, [f"{site.url}/advisories"], "old.txt") == {"known": 1}
    room.publish()
    assert len(mastodon.texts) == 1


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("https://a.example/1\n" + "https://a.example/2," * 60_000, "line 2: it is longer than the limit of 1 MB"),
        ("\n" * 2_000_001, "more than the limit of 2,000,000 lines"),
        ("url\n" + "," * 20_000, "line 2: the row has more than 16,384 cells"),
        ('url,note\nhttps://a.example/1,"' + "many words\n" * 100_000 + '"', "line 2: .* a cell of over 1 MB"),
    ],
    ids=["line", "lines", "cells", "cell"],
)
def test_a_list_past_the_limits_is_refused(tmp_path, content, complaint):
    (tmp_path / "old.csv").write_text(content)
    with pytest.raises(Refused, match=complaint):
        read_link_file(tmp_path / "old.csv")
