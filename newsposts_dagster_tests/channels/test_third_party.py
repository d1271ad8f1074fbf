"""Channels that newsposts does not ship: their addresses may be secret, and they may publish articles."""

import json

import pytest

from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.outcomes import LookUp, Posted, Unknown
from newsposts_dagster.channels.private_accounts import concealed
from newsposts_dagster.core.database import migrate
from newsposts_dagster.core.files import bundled
from newsposts_dagster.publishing.doctor import examine_channels
from newsposts_dagster_tests.channels.written import drafted
from newsposts_dagster_tests.fakes.server import FakeServer, Response, answer, drop_before, route
from newsposts_dagster_tests.leaks import leaks, planted, stored

HOOK = r"/hooks/[\w-]+"


class FakeHook(FakeServer):
    def __init__(self):
        self.texts = []
        super().__init__()

    @route("POST", HOOK)
    def create(self, request):
        self.texts.append(request.data["text"])
        return Response({"id": len(self.texts)}, 201)


class Hook(Channel):
    url: str
    limit = 400

    def identify(self, session):
        return self.url

    def send(self, session, post):
        reply = session.wire.request("POST", self.url, json={"text": post.draft.text})
        return Posted(reply.json()["id"]) if reply.status_code == 201 else Unknown(f"HTTP {reply.status_code}")

    def look_up(self, session, post):
        session.wire.request("GET", self.url).raise_for_status()
        return LookUp()


class AddressedHook(Hook):
    @property
    def destination(self):
        return f"hook {self.url}"

    def identify(self, session):
        return self.url.rpartition("/")[2]


class Gazette(Hook):
    @property
    def takes(self):
        return frozenset({"article"})

    def url_of(self, article):
        return f"https://gazette.example/read/{article.slug}.html"


@pytest.fixture
def hook():
    with FakeHook() as fake:
        yield fake


def configure(room, kind, url):
    room.configure(channels={"hook": {"kind": f"{__name__}:{kind}", "url": url, "min_gap": "0s"}})


def found(room):
    said = json.dumps([each.detail for each in examine_channels(room.store, room.config)])
    return leaks([("doctor", said), *stored(room.db, room.store.folder)])


@pytest.mark.parametrize("kind", ["Hook", "AddressedHook"])
def test_a_webhooks_address_is_pinned_but_never_shown_or_stored(room, hook, kind):
    configure(room, kind, f"{hook.url}/hooks/{planted('first')}")
    hook.inject("POST", HOOK, drop_before)
    hook.inject("GET", HOOK, answer(500))
    for title in ("Alpha", "Beta"):
        room.approved(title)
        room.publish()
    assert found(room) == {}
    room.approved("Gamma")
    configure(room, kind, f"{hook.url}/hooks/{planted('second')}")
    room.publish()
    assert (found(room), len(hook.texts), "first used with" in room.posts[2].error) == ({}, 1, True)


def test_an_address_that_was_stored_in_the_clear_is_concealed_and_stays_pinned(room, hook):
    configure(room, "AddressedHook", url := f"{hook.url}/hooks/{planted('first')}")
    room.approved()
    room.sql(
        "INSERT INTO channels (name, destination, account) VALUES ('hook', %s, %s)", f"hook {url}", planted("first")
    )
    room.sql(
        "INSERT INTO alerts (code, subject, message) VALUES ('channel_held', 'old', %s)",
        f"it was first used with hook {url}",
    )
    room.tamper(
        "UPDATE revisions SET content = jsonb_set(content, '{hook,destination}', to_jsonb(%s::text))", f"hook {url}"
    )
    pin = room.sql("SELECT account_key FROM channels")
    room.publish()
    assert (found(room), room.states, room.sql("SELECT account_key FROM channels")) == ({}, ["published"], pin)


def test_an_upgrade_conceals_a_third_partys_account(room):
    room.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    room.sql("CREATE TABLE newsposts_migrations (name text PRIMARY KEY, at timestamptz DEFAULT now())")
    for path in sorted(bundled("sql").glob("*.sql"))[:20]:
        room.db.execute(path.read_bytes())
        room.sql("INSERT INTO newsposts_migrations (name) VALUES (%s)", path.name)
    url = f"https://hooks.example/{planted('old')}"
    room.sql("INSERT INTO channels (name, destination, account, held) VALUES ('hook', 'own:Hook', %s, %s)", url, url)
    migrate(room.db)
    assert leaks(stored(room.db, room.store.folder)) == {}
    assert room.sql("SELECT account FROM channels") == [(concealed(url),)]


def test_a_server_that_comes_from_a_variable_is_concealed_and_stays_pinned(room, mastodon, monkeypatch):
    monkeypatch.setattr("newsposts_dagster.core.secrets._from_variables", set())
    room.approved("Alpha")
    room.publish()
    room.approved("Beta")
    monkeypatch.setenv("SERVER", mastodon.url)
    room.configure(channels={"toots": mastodon.settings | {"url": "${SERVER}"}})
    room.publish()
    assert room.states == ["published"] * 2
    assert not room.sql("SELECT 1 FROM channels c WHERE strpos(c::text, %s) > 0", mastodon.url)
    assert mastodon.url not in examine_channels(room.store, room.config)[0].detail


def test_a_post_never_links_to_a_third_partys_article_that_nobody_approved(room, hook):
    gazette = {"kind": f"{__name__}:Gazette", "url": f"{hook.url}/hooks/gazette", "include_link": False}
    room.configure(channels={"box": {"kind": "outbox", "link_to": "gazette"}, "gazette": gazette})
    room.decide(drafted(room, "Port"), only=["box"])
    room.publish()
    assert (room.states, room.sql("SELECT 1 FROM outbox_posts")) == (["needs_person"], [])
