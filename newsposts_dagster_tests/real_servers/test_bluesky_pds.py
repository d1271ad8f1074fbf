"""Bluesky's reference PDS, from the npm package @atproto/dev-env."""

import base64
import hmac
import json
import os
import shutil
import subprocess
import uuid
from datetime import timedelta
from pathlib import Path

import pytest

from newsposts_dagster.channels.outcomes import LivePost
from newsposts_dagster.core.clock import now
from newsposts_dagster.publishing.credentials import StoredTokens
from newsposts_dagster_tests.channels.carded import approve_with_card, call, diagnoses, look_again
from newsposts_dagster_tests.fakes.bluesky import COLLECTION, GET, LOGIN, PUT, REFRESH, UPLOAD
from newsposts_dagster_tests.fakes.server import answer, answer_after, drop_after, drop_before
from newsposts_dagster_tests.lost_work import forgotten
from newsposts_dagster_tests.real_servers.harness import Proxy, free_port, serving

pytestmark = pytest.mark.real_servers

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "newsposts-tests/pds")
PACKAGE = {"private": True, "dependencies": {"@atproto/dev-env": "0.3.215"}, "overrides": {"better-sqlite3": "^12"}}
JWT_SECRET = b"jwt-secret"  # dev-env's constant


def install():
    """better-sqlite3 compiles against the headers that came with Node, where there are any."""
    if not (node := shutil.which("node")) or not shutil.which("npm"):
        pytest.skip("needs Node.js 20 and npm")
    if not (CACHE / "node_modules/better-sqlite3/build/Release/better_sqlite3.node").exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        (CACHE / "package.json").write_text(json.dumps(PACKAGE))
        prefix = Path(node).resolve().parent.parent
        headers = {"npm_config_nodedir": str(prefix)} if (prefix / "include/node").exists() else {}
        subprocess.run(["npm", "install", "--no-audit", "--no-fund"], cwd=CACHE, env=os.environ | headers, check=True)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    install()
    folder, port = tmp_path_factory.mktemp("pds"), free_port()
    env = os.environ | {"NODE_PATH": str(CACHE / "node_modules"), "TMPDIR": str(folder)}
    with serving(["node", Path(__file__).with_name("pds.cjs"), str(port)], port, folder / "log", env=env):
        yield port


class Account(Proxy):
    def __init__(self, port):
        super().__init__(port)
        handle = f"u{uuid.uuid4().hex[:10]}.test"
        new = {"handle": handle, "email": f"{handle}@example.com", "password": "the-main-password"}
        created = self.direct.post("/xrpc/com.atproto.server.createAccount", json=new).raise_for_status().json()
        self.did, self.token = created["did"], created["accessJwt"]
        password = self.owner("server.createAppPassword", name="newsposts").json()["password"]
        login = {"handle": handle, "password": password}
        self.settings = {"kind": "bluesky", "url": self.url, **login, "min_gap": "0s", "settle": "0s"}

    def owner(self, method, **body):
        headers = {"Authorization": f"Bearer {self.token}"}
        return self.direct.post(f"/xrpc/com.atproto.{method}", json=body, headers=headers).raise_for_status()

    @property
    def records(self):
        listed = self.direct.get(
            "/xrpc/com.atproto.repo.listRecords", params={"repo": self.did, "collection": COLLECTION}
        )
        return {record["uri"]: record["value"] for record in listed.json()["records"]}


@pytest.fixture
def sky(room, server):
    with Account(server) as account:
        room.configure(channels={"sky": account.settings | {"language": "pt-BR"}})
        yield account


def expire_access_token(room):
    """Stores the same token, signed again with a time in the past."""

    def encode(content):
        return base64.urlsafe_b64encode(content).decode().rstrip("=")

    vault = StoredTokens(room.store, room.db, "sky", room.config.channels["sky"].destination)
    head, claims, _ = vault.load()["accessJwt"].split(".")
    expired = json.loads(base64.urlsafe_b64decode(claims + "==")) | {"exp": int(now().timestamp()) - 60}
    signed = f"{head}.{encode(json.dumps(expired).encode())}"
    vault.save(vault.load() | {"accessJwt": f"{signed}.{encode(hmac.digest(JWT_SECRET, signed.encode(), 'sha256'))}"})


def test_a_post_with_facets_and_a_card_is_stored_read_and_retracted(room, sky):
    link = approve_with_card(room, "🚀 Café opens {link} #news")
    room.publish()
    record = sky.records[room.posts[0].platform_post_id]
    assert [next(iter(facet["features"])).get("uri") for facet in record["facets"]] == [link, None]
    assert (record["langs"], record["embed"]["external"]["thumb"]["mimeType"]) == (["pt-BR"], "image/jpeg")
    assert call(room, "read") == LivePost(True)
    call(room, "retract")
    call(room, "retract")
    assert (call(room, "read"), sky.records) == (None, {})


@pytest.mark.parametrize(
    ("text", "extra"), [("e\u0301" * 300, "e"), ("👨‍👩‍👧‍👦" * 120, "e")], ids=["graphemes", "bytes"]
)
def test_our_longest_text_is_the_servers_longest(room, sky, text, extra):
    room.configure(channels={"sky": sky.settings | {"include_link": False}})
    approve_with_card(room, text, title="Rates hold")
    room.publish()
    assert room.states == ["published"]
    [write] = [request.data for request in sky.calls("POST", PUT)]
    write["record"]["text"] += extra
    with pytest.raises(Exception, match="400"):
        sky.owner("repo.putRecord", **{name: value for name, value in write.items() if name != "swapRecord"})


@pytest.mark.parametrize(("fault", "writes"), [(drop_after, 1), (answer_after(504), 1), (drop_before, 2)])
def test_a_lost_reply_leaves_one_post(room, sky, fault, writes):
    sky.inject("POST", PUT, fault)
    approve_with_card(room)
    room.publish()
    assert room.states == ["uncertain"]
    look_again(room)
    assert ([room.posts[0].platform_post_id], len(sky.calls("POST", PUT))) == (list(sky.records), writes)


def test_a_repeat_of_a_post_that_a_lagging_read_missed_leaves_one_post(room, sky):
    sky.inject("POST", PUT, drop_after)
    sky.inject("GET", GET, answer(400, {"error": "RecordNotFound"}))
    approve_with_card(room)
    room.publish()
    look_again(room)
    assert ([room.posts[0].platform_post_id], len(sky.calls("POST", PUT))) == (list(sky.records), 2)


def test_a_repeat_never_overwrites_another_record(room, sky):
    sky.inject("POST", PUT, drop_before)
    sky.inject("GET", GET, answer(400, {"error": "RecordNotFound"}))
    room.approved()
    room.publish()
    write = sky.calls("POST", PUT)[0].data
    sky.owner("repo.putRecord", **write | {"record": write["record"] | {"text": "Theirs", "facets": []}})
    look_again(room)
    look_again(room)
    assert (room.states, [record["text"] for record in sky.records.values()]) == (["needs_person"], ["Theirs"])


@pytest.mark.parametrize("uploads_work", [True, False])
def test_a_late_repeat_survives_the_loss_of_its_blob(room, sky, uploads_work):
    sky.inject("POST", PUT, drop_before)
    approve_with_card(room)
    room.publish()
    write = sky.calls("POST", PUT)[0].data | {"rkey": "3n5yvd5cc222b"}
    sky.owner("repo.putRecord", **write)  # the server deletes a blob with the last record that uses it
    sky.owner("repo.deleteRecord", repo=sky.did, collection=COLLECTION, rkey=write["rkey"])
    sky.inject("POST", UPLOAD, answer(500), times=0 if uploads_work else 1)
    look_again(room)
    [record] = sky.records.values()
    assert (room.states, "thumb" in record["embed"]["external"]) == (["published"], uploads_work)


def test_an_expired_token_is_refreshed_without_a_second_login(room, sky):
    assert "'ok'" in diagnoses(room)
    expire_access_token(room)
    room.approved()
    room.publish()
    assert (room.states, len(sky.calls("POST", LOGIN)), len(sky.calls("POST", REFRESH))) == (["published"], 1, 1)


def test_a_revoked_app_password_holds_the_channel(room, sky):
    assert "'ok'" in diagnoses(room)
    sky.owner("server.revokeAppPassword", name="newsposts")
    expire_access_token(room)
    room.approved()
    room.publish()
    assert (room.states, sky.records) == (["scheduled"], {})
    assert "app password" in room.posts[0].error


def test_the_servers_own_login_limit_defers_the_channel(room, sky):
    for _ in range(30):
        sky.direct.post(LOGIN, json={"identifier": sky.settings["handle"], "password": sky.settings["password"]})
    room.approved()
    room.publish()
    [channel] = room.sql("SELECT * FROM channels")
    assert channel.throttled
    assert timedelta(minutes=4) < channel.held_until - now() <= timedelta(minutes=5)


def test_the_command_line_adopts_a_post_whose_reply_was_lost(room, sky):
    sky.inject("POST", PUT, drop_after)
    room.cli("review", "approve", room.story(), "--as", "desk")
    room.cli("run")
    room.cli("run")
    assert [(post["state"], post["platform_post_id"]) for post in room.json("posts")] == [("published", *sky.records)]


@pytest.mark.parametrize("sent_by", ["a copy", "an earlier release"])
def test_a_post_that_the_database_has_forgotten_is_adopted(room, sky, sent_by):
    room.approved()
    if sent_by == "a copy":
        with forgotten(room):
            room.publish()
    else:
        record = {"$type": COLLECTION, "text": room.posts[0].final_text, "createdAt": f"{now():%Y-%m-%dT%H:%M:%SZ}"}
        sky.owner("repo.createRecord", repo=sky.did, collection=COLLECTION, record=record)
        room.sql("SELECT after_restore()")
    room.publish()
    room.publish()
    assert [(post.state, post.platform_post_id) for post in room.posts] == [("published", *sky.records)]
