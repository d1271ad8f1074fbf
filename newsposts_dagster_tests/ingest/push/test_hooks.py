"""A source's secret URL, from `sources hook` to the poll."""

import logging
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.ingest.push.hooks import hook_path
from newsposts_dagster.ingest.rename import rename_source
from newsposts_dagster.ingest.schedule import any_source_due
from newsposts_dagster_tests.ingest.push.steps import poll_due


def path_of(room, name="news", **options):
    return hook_path(room.db, room.config, name, **options)


def polled_for(room, served, path):
    """The feeds that a POST to this path has fetched."""
    poll_due(room)
    room.site.requests.clear()
    assert served.post(path).status_code == 202
    poll_due(room)
    return [request.path for request in room.site.requests]


def test_a_post_to_the_printed_url_brings_in_the_feeds_story_and_nothing_of_its_own(room, site, served, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.WARNING, "httpx")
    room.ingest()
    url = room.cli("sources", "hook", "news").stdout.strip()
    assert url == f"{served.base_url}{path_of(room)}"
    site.publish("Port reopens")
    body = {"post": {"current": {"title": "Planted", "url": f"{site.url}/planted"}}}
    assert served.post(url, json=body, headers={"Origin": "https://cms.example"}).status_code == 202
    poll_due(room)
    assert room.sql("SELECT title FROM entries") == [("Port reopens",)]
    assert {request.path for request in site.requests} == {"/news.xml"}
    listing = room.cli("sources").stdout
    assert "2 polls: 1 with news, 1 empty" in listing and "has a hook, pinged" in listing
    assert url.rpartition("/")[2] not in listing + caplog.text


def test_any_post_is_taken_and_nothing_else_is(room, served):
    path = path_of(room)
    poll_due(room)
    wrong = [served.post(each) for each in ("/hooks/" + "0" * 48, path[:-1], path + "%00", "/hooks/websub" + path[6:])]
    assert [reply.status_code for reply in (*wrong, served.get(path))] == [404, 404, 404, 404, 405]
    assert not any_source_due(room.db, room.config)
    for target, body in ((f"{path}/", b""), (f"{path}?event=publish", b"\xff\0{"), (path, bytes(5_000_000))):
        assert served.post(target, content=body).status_code == 202
        assert poll_due(room).outcomes.total() == 1
    with socket.create_connection(("127.0.0.1", served.base_url.port)) as slow:
        slow.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nhalf".encode())
        assert slow.recv(100).startswith(b"HTTP/1.1 202")


def test_a_replaced_url_and_that_of_a_removed_source_stop_working(room, site, served):
    old, new = path_of(room), path_of(room, replace=True)
    assert (served.post(old).status_code, served.post(new).status_code) == (404, 202)
    sources = room.written["sources"]
    room.configure(sources=[{"name": "other", "url": site.feed_url("other")}])
    poll_due(room)
    assert served.post(new).status_code == 404
    with pytest.raises(Refused, match='no source is named "news"; choose from other'):
        path_of(room)
    room.configure(sources=sources)
    assert path_of(room) == new


def test_a_url_follows_its_source_through_new_names_and_addresses(room, site, served):
    def configure(**feeds):
        room.configure(sources=[{"name": name, "url": site.feed_url(feed)} for name, feed in feeds.items()])

    configure(news="a", other="b")
    first, second = path_of(room), path_of(room, "other")
    configure(other="a", news="b")  # swapped, before any poll
    assert (polled_for(room, served, first), polled_for(room, served, second)) == (["/a.xml"], ["/b.xml"])
    configure(other="moved", news="b")
    assert polled_for(room, served, first) == ["/moved.xml"]
    configure(wire="elsewhere", news="b")
    rename_source(room.db, room.config, "other", "wire")
    assert polled_for(room, served, first) == ["/elsewhere.xml"]
    assert (path_of(room, "wire"), path_of(room, "news")) == (first, second)


def test_each_newsroom_has_its_own_url(room, sport, served):
    poll_due(room), poll_due(sport)
    assert path_of(room) != path_of(sport)
    served.post(path_of(sport))
    assert [any_source_due(each.db, each.config) for each in (room, sport)] == [False, True]


def test_a_flood_takes_one_connection_and_one_write_and_a_lost_connection_no_ping(room, served):
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND usename > ''"
    path = path_of(room)
    served.post(path)
    written = room.sql("SELECT xmin::text, xmax::text FROM source_pings")
    with ThreadPoolExecutor(10) as pool:
        assert set(pool.map(lambda _: served.post(path).status_code, range(100))) == {202}
    assert room.sql("SELECT xmin::text, xmax::text FROM source_pings") == written
    poll_due(room)
    assert room.sql(f"SELECT pg_terminate_backend(pid, 5000) {others}") == [(True,)]
    assert served.post(path).status_code == 202 and any_source_due(room.db, room.config)
