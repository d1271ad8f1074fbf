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

from newsposts_dagster.actions.correct import retract
from newsposts_dagster.channels.outcomes import LivePost
from newsposts_dagster.content.images import load_image
from newsposts_dagster.core.clock import now
from newsposts_dagster.publishing.audit import audit
from newsposts_dagster.publishing.credentials import StoredTokens
from newsposts_dagster_tests.channels.carded import approve_with_card, call, diagnoses, look_again
from newsposts_dagster_tests.channels.wired import stored_images
from newsposts_dagster_tests.fakes.bluesky import COLLECTION, GET, LOGIN, PUT, REFRESH, UPLOAD
from newsposts_dagster_tests.fakes.server import answer, answer_after, drop_after, drop_before
from newsposts_dagster_tests.lost_work import forgotten
from newsposts_dagster_tests.newsroom import EDITOR
from newsposts_dagster_tests.real_servers.harness import Proxy, free_port, see_through, serving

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


def thread_of(room, sky, item):
    """Each part's record, as the server gives it, in the ledger's order."""
    ids = room.sql("SELECT platform_post_id FROM post_parts WHERE item_hash = %s ORDER BY part", item)
    places = ({"repo": sky.did, "collection": COLLECTION, "rkey": uri.rpartition("/")[2]} for (uri,) in ids)
    return [sky.direct.get(GET, params=place).raise_for_status().json() for place in places]


def assert_is_the_thread(room, sky, item, texts, images):
    first, second, _ = parts = thread_of(room, sky, item)
    root, middle = ({"uri": part["uri"], "cid": part["cid"]} for part in (first, second))
    assert [part["value"]["text"] for part in parts] == texts
    assert [part["value"].get("reply") for part in parts] == [
        None,
        {"root": root, "parent": root},
        {"root": root, "parent": middle},
    ]
    for shown, image in zip(first["value"]["embed"]["images"], images, strict=True):
        blob = {"did": sky.did, "cid": shown["image"]["ref"]["$link"]}
        content = sky.direct.get("/xrpc/com.atproto.sync.getBlob", params=blob).content
        assert (content, shown["alt"]) == (load_image(room.db, image.digest).content, image.alt)


def test_a_thread_with_four_images_and_a_mention_is_stored_audited_and_retracted(room, sky):
    handle = sky.settings["handle"]
    room.configure(channels={"sky": sky.settings | {"mentions": {"Port Authority": handle}}})
    texts = ["🚀 Port reopens", f"So says @{handle}", "Third"]
    images = stored_images(room.db, 'A quay & a "crane"', "", "Ships", "A map")
    room.decide(item := room.compose(texts[0], replies=texts[1:], images=images))
    room.publish()
    assert_is_the_thread(room, sky, item, texts, images)
    [facet] = thread_of(room, sky, item)[1]["value"]["facets"]
    assert facet["features"] == [{"$type": "app.bsky.richtext.facet#mention", "did": sky.did}]
    reading = audit(room.store, room.config)["sky"]
    assert (reading.read, reading.findings, reading.problem) == (3, [], None)
    retract(room.db, room.config, EDITOR, item)
    room.publish()
    assert sky.records == {}


@pytest.mark.parametrize("fault", [drop_before, drop_after])
def test_a_thread_arrives_once_whichever_request_is_lost(room, sky, fault):
    assert "'ok'" in diagnoses(room)
    images, number, requests = stored_images(room.db, "A quay", "Ships"), 0, 1
    while number < requests:
        began, texts = len(sky.requests), [f"Part {part} of thread {number}" for part in range(3)]
        if number:
            sky.inject_nth(".*", ".*", number, fault)
        room.decide(item := room.compose(texts[0], replies=texts[1:], images=images))
        see_through(room)
        requests = requests if number else len(sky.requests) - began + 1
        number += 1
        assert_is_the_thread(room, sky, item, texts, images)
        assert len(sky.records) == 3 * number
    assert number > 8
