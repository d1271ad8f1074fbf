"""The lists give the commands' rows, in pages that neither skip nor repeat one."""

import base64
import json

from benchmarks import history
from newsposts_dagster.reports.status import list_posts, page_of_items
from newsposts_dagster_tests.doors.api.conftest import fault

LISTS = {"/items": ["items"], "/reviews": ["review", "list"], "/posts": ["posts"], "/sources": ["sources"]}


def in_order(rows):
    return sorted(json.dumps(row, sort_keys=True) for row in rows)


def test_each_list_has_the_rows_of_its_command_with_one_newsroom_or_two(room, api, command):
    room.configure(sources=[{"name": name, "url": room.site.feed_url(name)} for name in ("news", "b", "a")])
    for title in ("Port reopens", "Bridge closes", "Ferry sinks", "Tax rises", "Vote ends"):
        room.site.publish(title, feed="news")

    def fill(newsroom):
        newsroom.poll()
        for title in ("Port reopens", "Bridge closes"):
            newsroom.decide(newsroom.item(title).item_hash)
        newsroom.publish()

    def compare():
        for path, words in LISTS.items():
            expected = json.loads(command(*words, "--json"))
            assert len(expected) > 1
            assert in_order(api.rows(path, limit=1)) == in_order(api.rows(path)) == in_order(expected), path

    fill(room)
    compare()
    fill(room.add_newsroom("sport", sources=[{"name": "news", "url": room.site.feed_url("news")}]))
    compare()
    assert [row["newsroom"] for row in api.rows("/items", limit=3)] == ["sport"] * 5 + ["main"] * 5


def test_rows_that_come_and_go_between_pages_move_no_other(room, api):
    for number in range(6):
        room.site.publish(f"Story {'abcdef'[number] * 8}")
    room.poll()
    for path in ("/items", "/reviews"):
        before = [row["item_hash"] for row in api.rows(path)]
        first = api.get(path, limit=3).json()
        room.decide(first["data"][0]["item_hash"], "rejected")
        new = room.story(f"Breaking, during {path}")
        seen = [row["item_hash"] for row in first["data"] + api.rows(path, limit=2, cursor=first["next"])]
        assert seen == before + [new] * (path == "/reviews")
    assert {row["status"] for row in api.rows("/items", status="rejected")} == {"rejected"}


def test_a_cursor_that_is_not_this_lists_is_refused(room, api):
    room.story(), room.story("Bridge closes")
    forged = [["items", {"main": ["0001-01-01T00:00:00", "a"]}], ["items", {"main": ["2020-01-01T00:00:00Z", "\0"]}], 5]
    cursors = [base64.urlsafe_b64encode(json.dumps(each).encode()).decode() for each in forged]
    for cursor in (api.get("/reviews", limit=1).json()["next"], "é", "x", *cursors):
        assert fault(api.get("/items", cursor=cursor)) == (422, "invalid")


def test_a_page_reads_only_its_own_rows_however_many_share_one_time(room):
    room.sql(
        """INSERT INTO items (item_hash, canonical_url, link, title, summary, source, first_seen_at, fresh_from,
                              partition_key, run_id, status)
           SELECT encode(sha256(n::text::bytea), 'hex'), '', '', '', '', 'import', now(), now(), '', '', 'stale'
           FROM generate_series(1, 3000) n"""
    )
    last = page_of_items(room.db, 1500, None, None)[-1]
    after = (last.first_seen_at, last.item_hash)
    assert room.rows_read("items", lambda: page_of_items(room.db, 10, None, after)) < 50
    assert len(page_of_items(room.db, 3000, None, after)) == 1500


def test_a_page_of_posts_does_not_read_the_whole_ledger(room):
    room.configure(channels={name: {"kind": "outbox"} for name in ("toots", "briefs")})
    history.fill(room.home, 5000)
    assert len(room.posts) > 400 and room.rows_read("publish_log", lambda: list_posts(room.db, 10, 300)) < 50
