"""Every secret setting holds a marked value, and every service fails and repeats what it was sent."""

import base64
import re
from contextlib import suppress

import httpx
import pytest

from newsposts_dagster.channels.kinds import KINDS as CHANNEL_KINDS
from newsposts_dagster.channels.kinds import channel_class
from newsposts_dagster.clients.mail.send import examine_email
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.drafting.doctor import examine_model
from newsposts_dagster.ingest.doctor import examine_sources
from newsposts_dagster.publishing.doctor import examine_channels
from newsposts_dagster.review.email.sending import mail_reviews
from newsposts_dagster.review.slack.doctor import examine_slack
from newsposts_dagster.runtime.health.monitor import beat
from newsposts_dagster_tests.drafting.articles import SUMMARY, TITLE, add_site, answer, drafts_of
from newsposts_dagster_tests.fakes.mail import SENDER, SmtpServer
from newsposts_dagster_tests.fakes.server import FakeServer, drop_before
from newsposts_dagster_tests.leaks import MARK, echo, leaks, planted, stored
from newsposts_dagster_tests.newsroom import EDITOR_ID, eventually
from newsposts_dagster_tests.running import Up

MAILED = {
    "editors": [{"name": "desk", "slack": EDITOR_ID, "email": "ann@news.example", "email_reviews": True}],
    "public_url": "https://desk.news.example",
}
NEEDS = {
    "bluesky": {"handle": "desk.example"},
    "discord": {"channel_id": "1"},
    "facebook": {"page": "1"},
    "linkedin": {"author": "urn:li:person:1"},
    "telegram": {"chat": "@desk"},
    "wordpress": {"user": "desk"},
}


class Echo(FakeServer):
    status = 500

    def guard(self, request):
        return echo(request, self.status)

    @property
    def heard(self):
        """The name of each planted secret that was sent here."""
        said = " ".join(f"{r.path} {r.query} {r.headers} {r.body}" for r in self.requests)
        decoded = " ".join(base64.b64decode(login).decode() for login in re.findall(r"Basic (\S+)", said))
        return set(re.findall(rf"([\w.]+)-{MARK}", f"{said} {decoded}"))


@pytest.fixture
def service():
    with Echo() as fake:
        yield fake


def secrets_of(owner, *keys):
    return {key: planted(f"{owner}.{key}") for key in keys}


def channel(kind, url):
    """Taken from the model, so that a new kind or a new secret is covered."""
    fields = channel_class(kind).model_fields
    secret = [name for name, field in fields.items() if "SecretStr" in str(field.annotation)]
    addresses = dict.fromkeys(fields.keys() & {"url", "api_url", "sign_in_url", "token_url"}, url)
    own = {"repo": f"{url}/site.git"} if kind == "site" else NEEDS.get(kind, {})
    given = {"kind": kind, **addresses, **own, **secrets_of(kind, *secret)}
    if kind == "telegram":
        return given | {"token": f"1:{given['token']}"}
    if kind == "webhook":  # its signing key is never sent
        return given | {"url": f"{url}/{given['url']}", "secret": base64.b64encode(bytes(range(32))).decode()}
    return {key: value for key, value in given.items() if key != "webhook_url"}  # which excludes a `token`


def sources(url):
    apis = [
        {"kind": "github", "query": "news", **secrets_of("github", "token")},
        {"kind": "producthunt", **secrets_of("producthunt", "token")},
        {"kind": "producthunt", "topic": "news", **secrets_of("producthunt", "client_id", "client_secret")},
        {"kind": "reddit", "subreddit": "news", **secrets_of("reddit", "client_id", "client_secret")},
        {"kind": "youtube", "query": "news", **secrets_of("youtube", "api_key")},
    ]
    return [
        f"{url}/feed.xml?token={planted('feed.query')}",
        url.replace("://", f"://desk:{planted('feed.login')}@"),
        f"{url}/${{FEED_TOKEN}}/feed.xml",
        *(api | {"api_url": url} for api in apis),
    ]


def test_no_secret_is_stored_or_shown_when_every_service_echoes_it(room, site, service, tmp_path):
    url = service.url
    (room.path / ".env").write_text(f"FEED_TOKEN={planted('feed.path')}")
    resend = {"from": SENDER, "resend": {"api_url": url, **secrets_of("resend", "api_key")}}
    channels = {kind: channel(kind, url) for kind in CHANNEL_KINDS}
    channels["discord-webhook"] = {"kind": "discord", "webhook_url": f"{url}/webhooks/1/{planted('discord_webhook')}"}
    room.configure(**MAILED, email=resend, channels=channels, duplicates={"sentence_model": "off"})
    approved, waiting = room.approved("Approved"), room.story("Waiting")
    site.publish("Not drafted")
    room.configure(
        sources=[*room.written["sources"], *sources(url)],
        model={
            "base_url": url,
            **secrets_of("model", "api_key"),
            "endpoints": [{"base_url": url, "name": "spare", **secrets_of("spare", "api_key")}],
        },
        slack={"channel": "C0REVIEW", "api_url": f"{url}/api/", **secrets_of("slack", "token", "app_token")},
        heartbeat_url=f"{url}/{planted('heartbeat')}",
    )
    config = room.config
    room.ingest()
    for service.status in (200, 400, 401):
        room.sql("UPDATE sources SET retry_after = NULL")
        for stage in (room.poll, room.publish, room.settle, lambda: mail_reviews(room.store, room.db, config)):
            with suppress(Outage):
                stage()
        found = [examine(config) for examine in (examine_sources, examine_model, examine_slack, examine_email)]
        found.append(examine_channels(room.store, config))
        assert leaks([("doctor", str(found)), *stored(room.db, room.store.folder)]) == {}

    service.status = 500
    site.publish("Not drafted under up")
    room.env["NEWSPOSTS_DATABASE_URL"] += f"&password={planted('database')}"
    room.env |= {"NEWSPOSTS_REDIS_URL": f"redis://:{planted('redis')}@queue", "NEWSPOSTS_SECRET_KEY": planted("k" * 32)}
    with Up(room.env, tmp_path / "up.log") as up, httpx.Client(base_url=up.desk_url) as desk:
        eventually(lambda: room.sql("SELECT 1 FROM dagster.runs WHERE status = 'FAILURE'"))
        eventually(lambda: room.sql("SELECT 1 FROM dagster.job_ticks WHERE tick_body LIKE '%Slack%'"))
        desk.get("/signin?" + up.signin_link.partition("?")[2])
        paths = ("/", "/stories", "/schedule", "/health", "/health.csv", f"/story/{approved}", f"/story/{waiting}")
        pages = [(path, desk.get(path, follow_redirects=True).raise_for_status().text) for path in paths]
        pages.append(("Dagster's settings", str(up.graphql("{instance {info}}"))))
    assert leaks([("terminal", up.output), *pages, *stored(room.db, room.store.folder)]) == {}

    assert "***" in up.output
    unsent = set(re.findall(rf"([\w.]+)-{MARK}", str(room.written))) - service.heard
    for_connect = {f"{kind}.client_secret" for kind in CHANNEL_KINDS}
    assert unsent - for_connect == {"heartbeat"}  # which follows only a good poll


def test_a_heartbeat_and_a_database_that_fail_keep_their_secrets(room, service, caplog):
    service.inject("GET", ".*", drop_before)
    beat(f"{service.url}/{planted('heartbeat')}")
    assert service.heard == {"heartbeat"}
    room.env["NEWSPOSTS_DATABASE_URL"] += f"&dbname=absent&password={planted('database')}"
    refusal = room.cli("status", status=1).stderr
    assert "absent" in refusal
    assert leaks([("log", caplog.text), ("terminal", refusal)]) == {}


@pytest.mark.parametrize("provider", ["pexels", "unsplash"])
def test_a_photo_library_and_a_mail_server_cannot_echo_their_secrets(room, model, service, provider, tmp_path):
    add_site(room)
    with SmtpServer(tmp_path) as mail:
        mail.password = planted("smtp")
        mail.script = [f"554 refused, with {mail.password}"]
        photos = {"provider": provider, "api_url": service.url, **secrets_of(provider, "api_key")}
        room.configure(**MAILED, email=mail.settings(), articles={"photos": photos})
        model.script = [answer()]
        room.story(TITLE, SUMMARY)
        with suppress(Outage):
            mail_reviews(room.store, room.db, room.config)
    assert "has no image" in str(drafts_of(room)["site"].notes)
    assert (service.heard, mail.script) == ({f"{provider}.api_key"}, [])
    assert leaks(stored(room.db, room.store.folder)) == {}
