"""Who gets in, with what, and for how long."""

import json
import logging
from dataclasses import replace

import pytest

from newsposts_dagster.actions.access import OPERATOR
from newsposts_dagster.actions.operate import erase
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.doors.api import gate, lists
from newsposts_dagster.doors.api.errors import ApiError
from newsposts_dagster.doors.desk.server import serve_desk
from newsposts_dagster.runtime.up.config_watch import ConfigWatch
from newsposts_dagster.store.api_tokens import id_of, list_tokens
from newsposts_dagster.store.newsrooms import rename
from newsposts_dagster_tests.doors.api.conftest import fault

UNAUTHORISED = (401, "unauthorised")


def test_a_token_is_printed_once_stored_as_a_hash_listed_and_revoked(room, api, command):
    [token] = command("token", "night", "--note", "The CMS").splitlines()
    assert api.get("/items", token).status_code == 200
    assert token[-64:] not in str(room.sql("SELECT t::text FROM api_tokens t")) + command("tokens")
    listed = json.loads(command("tokens", "--json"))[-1]
    assert (listed["editor"], listed["scopes"], listed["note"]) == ("night", ["read", "submit"], "The CMS")
    assert listed["used_at"] and listed["id"] in command("tokens")
    assert command("tokens", "revoke", listed["id"]) == f"Revoked {listed['id']}, a token of night.\n"
    assert fault(api.get("/items", token)) == UNAUTHORISED
    assert api.get("/items").status_code == 200
    command("tokens", "revoke", api.usual)
    for words in (("tokens", "revoke", api.usual), ("token", "stranger")):
        with pytest.raises(Refused):
            command(*words)
    assert list_tokens(room.db) == [] and api.usual not in str(room.sql("SELECT * FROM refusals"))


def test_every_operation_needs_a_token_with_its_scope(room, api):
    item, document = room.story(), api.client.get("/openapi.json").json()
    by_scope = {scope: api.token(scopes=[scope]) for scope in ("read", "submit", "decide")}
    altered = api.usual[:-1] + ("0" if api.usual[-1] != "0" else "1")
    needs = {}
    for template, operations in document["paths"].items():
        for method, operation in operations.items():
            path, [[needed]] = template.format(item=item), [each["token"] for each in operation["security"]]
            needs.setdefault(needed, set()).add((method, template.split("/")[1]))
            assert fault(api.client.request(method, path, params={"token": api.usual})) == UNAUTHORISED
            assert fault(api.request(method, path, altered)) == UNAUTHORISED
            for scope, token in by_scope.items():
                assert (api.request(method, path, token, json={}).status_code == 403) == (scope != needed), path
    assert (needs["submit"], needs["decide"]) == ({("post", "stories")}, {("post", "reviews")})


def test_a_token_has_the_role_and_newsrooms_that_its_editor_has_now(room, sport, api, command):
    main_item, sport_item = room.story(), sport.story("A late goal")
    night, narrow = api.token("night"), command("--newsroom", "sport", "token", "desk").strip()
    assert {row["newsroom"] for row in api.rows("/reviews", night)} == {"main", "sport"}
    assert {row["newsroom"] for row in api.rows("/reviews", narrow)} == {"sport"}

    room.configure(editors=[{"name": "desk"}, {"name": "night", "role": "writer", "newsrooms": ["sport"]}])
    sport.site.publish("Only in main")
    only_in_main = room.story("Also only in main")
    for path in ("/items", "/reviews", "/sources"):
        assert {row["newsroom"] for row in api.rows(path, night)} == {"sport"}
    refused = [api.get("/items", night, newsroom=name) for name in ("main", "nowhere")]
    assert fault(refused[0]) == (403, "wrong_newsroom") and refused[0].json() == refused[1].json()
    assert fault(api.get(f"/items/{only_in_main}", night)) == (404, "not_found")
    seen = {"revision": sport.item(sport_item).revision_id}
    assert fault(api.post(f"/reviews/{sport_item}/approve", seen, night)) == (403, "only_a_writer")

    # Both newsrooms have this story.
    seen = {"revision": room.item(main_item).revision_id}
    assert fault(api.post(f"/reviews/{main_item}/approve", seen)) == (400, "which_newsroom")
    assert fault(api.post("/stories", {"url": room.item(main_item).link})) == (400, "which_newsroom")
    assert api.post(f"/reviews/{main_item}/approve", seen, newsroom="main").json()["newsroom"] == "main"
    assert (room.states, sport.states) == (["scheduled"], [])

    with room.db.transaction():
        rename(room.db, "sport", "games")
    assert {each.id: each.newsroom for each in list_tokens(room.db)}[id_of(narrow)] == "games"


def test_a_token_ends_with_its_editor_and_does_not_return_with_the_name(room, api):
    editors, night, watch = room.written["editors"], api.token("night"), ConfigWatch(room.home)
    room.configure(editors=editors[:1])
    assert fault(api.get("/items", night)) == UNAUTHORISED
    watch.check(room.db), watch.check(room.db)
    room.configure(editors=editors)
    assert fault(api.get("/items", night)) == UNAUTHORISED

    api.token("night", note="night's laptop")
    room.decide(room.story(), actor=replace(OPERATOR, who="night"))
    room.configure(editors=editors[:1])
    erase(room.db, room.config, OPERATOR, "night", [])
    assert [each.editor for each in list_tokens(room.db)] == ["desk"]


def test_a_restore_brings_no_revoked_token_back(room, sport, api, command):
    command("backup", backup := str(room.path / "home.dump"))
    sport.sql("SELECT after_restore()")  # as when that newsroom alone is restored
    assert api.get("/items").status_code == 200
    command("tokens", "revoke", api.usual)
    assert "API token" in command("restore", backup)
    assert fault(api.get("/items")) == UNAUTHORISED
    assert api.get("/items", command("token", "desk").strip()).status_code == 200


def test_a_fault_is_logged_without_the_token_and_an_absent_database_is_503(room, api, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError(f"near {api.usual}")

    monkeypatch.setattr(lists, "page_of_items", fail)
    monkeypatch.setattr(logging.getLogger("newsposts_dagster"), "propagate", True)
    reply = api.get("/items")
    assert fault(reply) == (500, "internal") and "near ***" in caplog.text
    assert api.usual not in caplog.text + reply.text

    homes = [room.home]
    with serve_desk(lambda: homes[0], 0, "") as url:
        homes[0] = replace(room.home, store=replace(room.store, url=room.store.url.replace("/test_", "/gone_")))
        reply = api.get(f"{url}/api/v1/posts")
    assert fault(reply) == (503, "unavailable") and reply.headers["retry-after"]


def test_bodies_are_bounded_and_every_error_has_one_shape(api):
    def sent(content, kind="application/json"):
        return fault(api.request("POST", "/stories", headers={"Content-Type": kind}, content=content))

    large = b" " * (gate.LARGEST_BODY + 1)
    assert sent(large) == sent(iter([large])) == (413, "too_large")
    assert sent(b"url=x", "application/x-www-form-urlencoded") == (415, "not_json")
    for not_json in (b"{", b"[" * 100_000, b'"\xff"', b"9" * 5000):
        assert sent(not_json) == (400, "bad_request")
    for odd in (b"", b"[]", b'{"url": NaN}', b'{"\\ud800": 1}', b'{"url": "\\ud800"}'):
        assert sent(odd) == (422, "invalid")
    assert sent(b'{"url": "\\u0000"}') == (422, "refused")
    many = api.post("/stories", dict.fromkeys(map(str, range(5000))))
    assert fault(many) == (422, "invalid") and len(many.content) < 5000
    assert fault(api.get("/nowhere")) == (404, "not_found")
    assert fault(api.request("DELETE", "/items")) == (405, "method_not_allowed")
    assert api.request("GET", "/items", headers={"Host": "desk:3001"}).status_code == 200


def test_each_token_has_its_own_rate_for_writing_and_for_reading(room, monkeypatch, request):
    monkeypatch.setattr(gate, "WRITES_A_MINUTE", 2)
    api = request.getfixturevalue("api")
    replies = [api.post("/stories", {}) for _ in range(3)]
    assert list(map(fault, replies)) == [(422, "invalid")] * 2 + [(429, "too_many_requests")]
    assert 0 < int(replies[-1].headers["retry-after"]) <= 30
    assert (api.get("/items").status_code, api.post("/stories", {}, api.token()).status_code) == (200, 422)


def test_a_rate_recovers_as_retry_after_says_and_saves_up_no_more_than_a_minute():
    rate = gate.Rate(6)

    def allowed(at):
        with pytest.raises(ApiError) as refused:
            for spent in range(100):  # noqa: B007
                rate.spend("a", at)
        return spent, int(refused.value.headers["Retry-After"])

    assert [allowed(at) for at in (0, 9, 10, 35, 5000)] == [(6, 10), (0, 1), (1, 10), (2, 5), (6, 10)]
