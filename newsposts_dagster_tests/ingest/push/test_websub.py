"""WebSub, between a feed that names a hub, a fake hub, and the desk. Every hub that is asked is on loopback."""

import asyncio
import hmac
from datetime import timedelta

import pytest

from newsposts_dagster.clients.http.fetch import FetchError, Page
from newsposts_dagster.core.clock import now
from newsposts_dagster.ingest.listing import source_rows
from newsposts_dagster.ingest.push import subscriptions
from newsposts_dagster.ingest.push.hub_links import Offer
from newsposts_dagster.ingest.push.hub_requests import ask_hub
from newsposts_dagster.ingest.push.status import examine_push
from newsposts_dagster.ingest.push.websub import usable_hubs
from newsposts_dagster.ingest.schedule import any_source_due, next_push_at
from newsposts_dagster.ingest.settings import IngestSettings
from newsposts_dagster_tests.fakes.server import Response, answer
from newsposts_dagster_tests.fakes.websub import FakeHub
from newsposts_dagster_tests.ingest.push.steps import poll_due, wait

TOPIC = "https://news.example/feed?a=1&b=%C3%A9"  # not the address that is polled


def name_hubs(site, *hubs, topic=TOPIC):
    def with_links(work):
        response = work()
        links = "".join(f'<a:link rel="hub" href="{hub}"/>' for hub in hubs)
        links += f'<a:link rel="self" href="{topic.replace("&", "&amp;")}"/>'
        return Response(response.body.replace("<channel>", f'<channel xmlns:a="http://www.w3.org/2005/Atom">{links}'))

    site.heal()
    site.inject("GET", "/news.xml", with_links, None)


@pytest.fixture
def hub(room, site, served):
    with FakeHub(TOPIC) as fake:
        room.configure(public_url=str(served.base_url), poll_every="10d")
        name_hubs(site, f"{fake.url}/")
        yield fake


def state(room):
    return source_rows(room.db, room.config)[0]["push"]["websub"]


def doctor(room):
    [found] = examine_push(room.db, room.config)
    return f"{found.level}: {found.detail}"


def test_a_signed_delivery_polls_the_feed_and_no_other_does(room, site, hub):
    poll_due(room)
    [intent] = hub.subscribers.values()
    assert doctor(room) == "ok: subscribed at 127.0.0.1, never pinged"
    good = hmac.digest(intent.secret.encode(), b"body", "sha1").hex()
    weak = hmac.digest(intent.secret.encode(), b"body", "md5").hex()
    for signature in ("", "sha1=", f"sha256={good}", f"sha1={good[:-1]}", f"md5={weak}", b"sha1=\xff"):
        headers = {"X-Hub-Signature": signature} if signature else {}
        assert hub.client.post(intent.callback, content=b"body", headers=headers).status_code == 202
    assert not any_source_due(room.db, room.config)
    for method in ("sha1", "sha256", "sha384", "sha512"):
        site.publish(method)
        planted = f"<rss><channel><item><title>Planted</title><link>{site.url}/planted</link></item></channel></rss>"
        assert hub.deliver(planted.encode() + bytes(300_000), method) == [202]
        assert poll_due(room).entries == 1
    assert len(room.sql("SELECT title FROM entries")) == 4 and len(hub.requests) == 1


def test_only_a_request_that_is_pending_is_confirmed(room, hub):
    hub.verifies_first = False
    poll_due(room)
    [intent] = hub.intents
    assert state(room) == "pending"
    wrong = ({"topic": "https://news.example/"}, {"mode": "unsubscribe"}, {"challenge": ""}, {"challenge": "x" * 3000})
    assert {hub.call(intent, **each).status_code for each in wrong} == {404}
    assert hub.verify(intent) and state(room) == "subscribed"
    assert not hub.verify(intent)


def test_a_lease_is_renewed_at_half_time_and_outlasts_a_failed_renewal(room, site, hub):
    hub.lease = 7200
    poll_due(room)
    wait(room, 3590)
    assert not any_source_due(room.db, room.config)
    wait(room, 10)
    assert any_source_due(room.db, room.config)
    hub.inject("POST", "/", answer(503, Retry_After="900"))
    poll_due(room)
    assert doctor(room) == "warning: subscribed at 127.0.0.1 (renewal failed: HTTP 503), never pinged"
    wait(room, 890)
    assert not any_source_due(room.db, room.config)
    assert hub.deliver() == [202] and next_push_at(room.db, room.config)
    wait(room, 10)
    poll_due(room)
    assert hub.intents[0] == hub.intents[1] and doctor(room).startswith("ok")
    assert source_rows(room.db, room.config)[0]["push"]["expires_at"] > now() + timedelta(seconds=7100)


@pytest.mark.parametrize(("lease", "renewal"), [(0, 30), ("9" * 5000, 15 * 86400), ("soon", 2.5 * 86400)], ids=range(3))
def test_an_odd_lease_is_renewed_neither_at_once_nor_never(lease, renewal):
    assert subscriptions.renewal(subscriptions.lease_of(str(lease))) == timedelta(seconds=renewal)


def test_after_a_denial_the_hub_is_left_alone_for_a_day(room, hub):
    poll_due(room)
    [intent] = hub.intents
    assert hub.deny(intent, f"No\nroom\0 for {intent.secret}").status_code == 200
    assert doctor(room) == "warning: 127.0.0.1 denied the subscription (No room for ***)"
    wait(room, 86_000)
    assert not any_source_due(room.db, room.config)
    wait(room, 400)
    poll_due(room)
    assert state(room) == "subscribed"


def test_a_hub_that_refuses_or_never_verifies_is_asked_ever_less_and_the_next_one_tried(room, site, hub):
    with FakeHub() as unwilling:
        name_hubs(site, unwilling.url, hub.url)
        hub.verifies_first = False
        assert poll_due(room).problems == {}
        assert doctor(room).endswith("/hooks/websub/*** asked for an unknown hub.topic)")
        asked = []
        for _ in range(7):
            wait(room, 120)
            poll_due(room)
            asked.append(len(unwilling.requests) + len(hub.requests))
    assert asked == [2, 2, 3, 3, 3, 3, 4]
    assert "never verified it; check that it can reach `public_url`" in doctor(room)
    assert hub.verify(hub.intents[-1]) and state(room) == "subscribed"


@pytest.mark.parametrize("change", [{"sources": []}, {"websub": False}, {"public_url": None}], ids=str)
def test_a_subscription_that_is_no_longer_wanted_is_ended(room, hub, change):
    poll_due(room)
    room.configure(**change)
    assert any_source_due(room.db, room.config)
    poll_due(room)
    assert [intent.mode for intent in hub.intents] == ["subscribe", "unsubscribe"] and not hub.subscribers
    assert hub.client.post(hub.intents[0].callback).status_code == 404
    assert not any_source_due(room.db, room.config)


def test_a_subscription_outlasts_a_rename_and_an_outage_and_moves_with_the_feeds_hub(room, site, hub):
    poll_due(room)
    room.configure(sources=[{"name": "wire", "url": site.feed_url()}])
    room.ingest()
    site.heal()
    site.inject("GET", "/news.xml", answer(500))
    room.ingest()
    assert len(hub.requests) == 1
    hub.inject("POST", "/", answer(500), None)
    with FakeHub(TOPIC) as new:
        name_hubs(site, new.url)
        room.ingest()
        assert [*new.subscribers] != [*hub.subscribers] and state(room) == "subscribed"
        for _ in range(5):
            wait(room, 3600)
            poll_due(room)
    assert len(hub.requests) == 1 + 3 and len(subscriptions.stored_subscriptions(room.db)) == 1


def test_a_private_hub_is_asked_only_if_trusted_even_by_a_redirect(room, site, hub):
    private = f"http://localhost:{hub.port}/subscribe"  # the source's own host is 127.0.0.1
    name_hubs(site, private)
    poll_due(room)
    assert "localhost is a private address; add it to trusted_hosts" in doctor(room) and not hub.requests
    name_hubs(site, hub.url)
    hub.inject("POST", "/", answer(307, Location=private), None)
    room.ingest()
    assert "private address" in doctor(room) and not hub.intents
    room.configure(trusted_hosts=["localhost"])
    wait(room, 120)
    poll_due(room)
    assert state(room) == "subscribed"


def test_each_newsroom_subscribes_to_a_shared_feed(room, hub, sport):
    poll_due(room), poll_due(sport)
    assert len(room.site.requests) == 1 and hub.deliver() == [202, 202]
    assert all(any_source_due(each.db, each.config) for each in (room, sport))


def test_a_youtube_channel_is_subscribed_to_by_the_topic_that_its_hub_knows(room, hub):
    hub.topics = {"https://www.youtube.com/xml/feeds/videos.xml?channel_id=UC123"}
    hub.inject("GET", "/feeds/videos.xml", answer(200, '<feed xmlns="http://www.w3.org/2005/Atom"></feed>'))
    room.configure(sources=[{"kind": "youtube", "channel_id": "UC123", "api_url": hub.url}])
    poll_due(room)
    assert hub.calls("POST", "/subscribe") and state(room) == "subscribed"
    given = [{"kind": "youtube", "channel_id": "UC123"}, "https://www.youtube.com/feeds/videos.xml?channel_id=UC123"]
    offers = [source.offer({}) for source in IngestSettings(sources=given).sources]  # nothing is asked
    assert offers == [Offer(["https://pubsubhubbub.appspot.com/subscribe"], *hub.topics)] * 2


def test_without_a_public_url_no_hub_is_asked(room, site):
    name_hubs(site, f"{site.url}/hub")
    poll_due(room)
    assert state(room) == "needs_public_url" and len(site.requests) == 1
    assert not any_source_due(room.db, room.config)


@pytest.mark.parametrize(
    ("desk", "is_public"),
    [
        ("https://desk.example.com", True),
        ("http://127.0.0.1:3001", False),
        ("http://10.1.2.3", False),
        ("http://[::1]", False),
        ("http://newsdesk", False),
        ("https://desk.corp.internal", False),
    ],
)
def test_a_hub_on_the_internet_is_not_told_of_a_private_desk(desk, is_public):
    hubs = ["https://hub.example.com/", "https://own.example.com/", "http://hub.internal/"]
    settings = IngestSettings(public_url=desk, trusted_hosts=["own.example.com"])
    assert usable_hubs(settings, Offer(hubs, TOPIC)) == (hubs if is_public else hubs[1:])


def test_a_secret_goes_only_over_https_and_without_one_any_delivery_counts(room, served):
    """The ports of http and https cannot be served here, so a stand-in fetcher answers and nothing is sent."""

    class Answers:
        def __init__(self, *answers):
            self.answers, self.sent = list(answers), []

        async def get(self, url, post, **_):
            self.sent.append((url, "hub.secret" in post))
            if isinstance(status := self.answers.pop(0), Exception):
                raise status
            return Page(url, status, {"Location": plain}, b"")

    plain, secure = "http://hub.example/", "https://hub.example/"
    subscriptions.add(room.db, room.config.sources[0].address_digest, None, plain, TOPIC, "", now())
    [row] = subscriptions.stored_subscriptions(room.db)
    for fetcher, sent in (
        (Answers(202), [(secure, True)]),
        (Answers(503), [(secure, True)]),
        (Answers(308, 202), [(secure, True), (plain, False)]),
        (Answers(FetchError("cannot connect"), 202), [(secure, True), (plain, False)]),
    ):
        asyncio.run(ask_hub(room.db, fetcher, row))
        assert fetcher.sent == sent
    assert served.post(row.callback).status_code == 202 and next_push_at(room.db, room.config)
