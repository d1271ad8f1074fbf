import logging
import re
from contextlib import closing
from datetime import timedelta
from http.client import HTTPConnection

import httpx
import psycopg
import pytest

from newsposts_dagster.actions.access import Actor, Permission, authorise
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.secret_key import signin_link
from newsposts_dagster.doors.desk.app import all_routes
from newsposts_dagster.doors.desk.server import serve_desk
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.runtime.up.config_watch import ConfigWatch
from newsposts_dagster.runtime.up.editor_access import load_running_config


def approval(room, item):
    return {"revision": room.item(item).revision_id, "send:box": "on", "action": "approve"}


def test_no_route_answers_without_a_sign_in(room, desk):
    item = room.approved()
    room.publish()
    desk.client.cookies.clear()
    for method, path, _ in [*all_routes(), ("GET", "/no-such-page", None)]:
        reply = desk.client.request(method, re.sub("{.*?}", item, path.replace("{channel}", "box")))
        assert (path, reply.status_code) == (path, 401)
        assert "Port reopens" not in reply.text


def test_a_strangers_large_form_gets_a_short_refusal(room, desk):
    item = room.story()
    desk.client.cookies.clear()
    reply = desk.client.post(f"/story/{item}/decide", data={"text": "<" * 1_300_000})  # 4 MB once encoded
    assert reply.status_code == 401
    assert len(reply.content) < 2000


def test_a_link_survives_a_mail_scanner_and_decides_nothing(room, desk, caplog):
    caplog.set_level(logging.DEBUG, "uvicorn")
    item = room.story()
    link = desk.link(f"/story/{item}")
    for method in ("HEAD", "GET", "GET"):
        with httpx.Client(follow_redirects=True) as client:
            reply = client.request(method, link)
    assert (str(reply.url), "Port reopens" in reply.text) == (f"{desk.url}/story/{item}", True)
    assert reply.history[0].headers["referrer-policy"] == "no-referrer"
    assert "HttpOnly" in reply.history[0].headers["set-cookie"]
    assert desk.get(f"/story/{item}/decide", params=approval(room, item)).status_code == 405
    assert room.item(item).status == "pending_approval"
    assert not [record for record in caplog.records if "token=" in record.getMessage() and record.name != "httpx"]


def test_an_expired_damaged_or_borrowed_token_signs_nobody_in(desk):
    [(name, cookie)] = desk.client.cookies.items()
    good, start = desk.link(), f"{desk.url}/signin?token="
    for link in (desk.link(lifetime=timedelta(0)), good[:-9], start + "é", start + cookie, desk.link(editor="mallory")):
        reply = httpx.get(link)
        assert (reply.status_code, dict(reply.cookies)) == (401, {})
    assert httpx.get(desk.url, cookies={name: good.removeprefix(start)}).status_code == 401
    assert httpx.get(desk.link("//elsewhere.example/")).headers["location"] == "/elsewhere.example/"


def test_removing_an_editor_ends_their_session_and_their_links(room, desk):
    link = desk.link()
    room.configure(editors=[{"name": "night"}])
    assert (desk.get("/").status_code, httpx.get(link).status_code) == (401, 401)


def test_signing_out_ends_every_copy_of_that_cookie_and_no_other_session(room, desk):
    item, csrf, first = room.story(), desk.csrf, dict(desk.client.cookies)
    desk.get(desk.link())
    renewed, elsewhere = dict(desk.client.cookies), dict(httpx.get(desk.link()).cookies)
    assert desk.post("/signout").status_code == 401
    for copy in (first, renewed):
        form = approval(room, item) | {"csrf": csrf}
        assert httpx.get(desk.url, cookies=copy).status_code == 401
        assert httpx.post(f"{desk.url}/story/{item}/decide", data=form, cookies=copy).status_code == 401
    assert (httpx.get(desk.url, cookies=elsewhere).status_code, room.posts) == (200, [])


def test_an_editor_removed_in_a_faulty_save_is_out_at_once_and_the_desk_names_the_fault(room):
    watch, file = ConfigWatch(Home(room.path, room.config, room.store)), room.path / "newsposts.yaml"
    good = file.read_text()

    def save(text):
        file.write_text(text)
        return [watch.check(room.db) for _ in range(2)][-1]

    with serve_desk(lambda: Home(room.path, watch.config, room.store), 0, "") as url:
        links = {name: signin_link(room.store, room.db, url, name) for name in ("desk", "night", "eve")}
        cookies = {name: dict(httpx.get(link).cookies) for name, link in links.items()}

        def admitted():
            return [name for name in links if httpx.get(url, cookies=cookies[name]).status_code == 200]

        file.write_text(good.replace("name: night", "name: eve") + "timezone: [\n")
        assert admitted() == ["desk"]
        assert [httpx.get(link).status_code for link in links.values()] == [303, 401, 401]
        with pytest.raises(Refused, match="not an editor"):  # as the sensors read the config
            authorise(load_running_config(watch.copy), Actor("slack", "U0NIGHT"), Permission.APPROVE)
        assert (save(file.read_text()), save(""), admitted()) == (None, None, ["desk"])
        assert "config has a fault" in httpx.get(url, cookies=cookies["desk"]).text

        assert (save(good), admitted(), room.alerts) == (None, ["desk", "night"], [])
        assert load_running_config(watch.copy).editors == room.config.editors
        assert save(good.replace("name: night", "name: eve")) and save(good)
        assert admitted() == ["desk"]  # the name is back, and its old session is not


@pytest.mark.parametrize(("signed_in", "status"), [(False, 401), (True, 413)])
def test_a_huge_form_is_answered_before_its_body_is_sent(desk, signed_in, status):
    cookie = "; ".join(map("=".join, desk.client.cookies.items())) if signed_in else ""
    with closing(HTTPConnection("127.0.0.1", httpx.URL(desk.url).port, timeout=30)) as connection:
        connection.request("POST", "/story/a/decide", b"text=mine", {"Content-Length": "4000000", "Cookie": cookie})
        reply = connection.getresponse()
        page = reply.read()
    assert (reply.status, len(page) < 2000, b"mine" in page) == (status, True, False)


def test_a_form_of_no_stated_length_is_bounded_too(desk):
    assert desk.client.post("/signout", content=(b"a=" + b"b" * 100_000 + b"&" for _ in range(30))).status_code == 413


@pytest.mark.parametrize(
    ("fields", "headers", "status"),
    [
        ({"csrf": ""}, {}, 403),
        ({"csrf": "é"}, {}, 403),
        ({}, {"Origin": "http://127.0.0.1:9"}, 403),
        ({}, {"Origin": "null"}, 403),
        ({}, {"Sec-Fetch-Site": "same-site"}, 403),
        ({}, {"Host": "rebound.example"}, 400),
        ({"revision": "1e9"}, {}, 409),
        ({"action": "reject", "reason": "x" * 1001}, {}, 409),
        ({"text:box": "x" * 200_001}, {}, 413),
        (dict.fromkeys(map(str, range(1000)), ""), {}, 413),
    ],
)
def test_a_forged_or_broken_form_changes_nothing(room, desk, fields, headers, status):
    item = room.story()
    assert desk.post(f"/story/{item}/decide", approval(room, item) | fields, headers=headers).status_code == status
    assert room.posts == []


def test_behind_a_proxy_links_keep_the_public_path_and_the_cookie_is_secure(room, desk):
    room.configure(public_url="https://news.example/desk/")
    reply = httpx.get(desk.link("/schedule"), headers={"Host": "news.example"})
    assert (reply.headers["location"], "Secure" in reply.headers["set-cookie"]) == ("/desk/schedule", True)
    for path in ("/desk/schedule", "/schedule"):
        assert 'href="/desk/stories"' in desk.get(path).text


def test_the_desk_outlives_its_database_and_keeps_what_was_typed(room, desk, postgres):
    item = room.story()
    form = approval(room, item) | {"csrf": desk.csrf, "text:box": "My words"}
    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {room.db.info.dbname} ALLOW_CONNECTIONS false")
        admin.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [room.db.info.dbname]
        )
        reply = desk.client.post(f"/story/{item}/decide", data=form)
        admin.execute(f"ALTER DATABASE {room.db.info.dbname} ALLOW_CONNECTIONS true")
    assert (reply.status_code, "My words" in reply.text) == (503, True)
    assert "Port reopens" in desk.get("/").text


def test_signin_prints_a_link_to_the_running_desk_or_the_public_url(room, desk):
    link = room.cli("signin", "night").stdout.strip()
    assert link.startswith(f"{desk.url}/signin?")
    assert "<bdi>night</bdi>" in desk.get(link).text
    room.configure(public_url="https://news.example/")
    assert room.cli("signin", "night").stdout.startswith("https://news.example/signin?")
    assert 'did you mean "night"' in room.cli("signin", "nite", status=1).stderr


def test_the_desk_listens_where_the_config_says(room):
    room.configure(desk={"listen": "127.0.0.2"})
    with serve_desk(lambda: Home(room.path, room.config, room.store), 0, "") as url:
        assert (httpx.URL(url).host, httpx.get(url).status_code) == ("127.0.0.2", 401)


def test_a_taken_port_is_named(room, desk):
    port = httpx.URL(desk.url).port
    with (
        pytest.raises(Refused, match=f"port {port} is in use"),
        serve_desk(lambda: Home(room.path, room.config, room.store), port, ""),
    ):
        pass
