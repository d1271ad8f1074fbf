"""A WebSub hub, as strict as the specification lets one be."""

import hmac
import secrets
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

import httpx

from newsposts_dagster_tests.fakes.server import FakeServer, Response, route


@dataclass
class Intent:
    mode: str
    topic: str
    callback: str
    secret: str | None


class FakeHub(FakeServer):
    def __init__(self, *topics):
        self.topics = set(topics)
        self.lease = 86400  # whatever was asked for
        self.verifies_first = True  # before it answers the request; otherwise a test calls `verify`
        self.intents, self.subscribers = [], {}
        self.client = httpx.Client(trust_env=False, verify=False)  # plain http only, and certificates are slow to load
        super().__init__()

    def stop(self):
        super().stop()
        self.client.close()

    @route("POST", "/|/subscribe")
    def subscribe(self, request):
        if request.headers.get_content_type() != "application/x-www-form-urlencoded":
            return self._refusal("send a form", 415)
        form = dict(parse_qsl(request.body.decode(), keep_blank_values=True, strict_parsing=True))
        intent = Intent(*(form.get(f"hub.{key}") for key in ("mode", "topic", "callback", "secret")))
        if intent.mode not in ("subscribe", "unsubscribe"):
            return self._refusal("bad hub.mode")
        if intent.topic not in self.topics:
            return self._refusal(f"{intent.callback} asked for an unknown hub.topic")
        if urlsplit(intent.callback or "").hostname != "127.0.0.1" or "#" in intent.callback:
            return self._refusal("bad hub.callback")
        if intent.secret is not None and not 0 < len(intent.secret.encode()) < 200:
            return self._refusal("bad hub.secret")
        if not form.get("hub.lease_seconds", "1").isdigit():
            return self._refusal("bad hub.lease_seconds")
        self.intents.append(intent)
        if self.verifies_first:
            self.verify(intent)
        return Response(b"", 202)

    @staticmethod
    def _refusal(words, status=400):
        return Response(words, status, {"Content-Type": "text/plain"})

    def call(self, intent, **changed):
        query = {"mode": intent.mode, "topic": intent.topic, "challenge": "x", "lease_seconds": self.lease} | changed
        return self.client.get(intent.callback, params={f"hub.{key}": value for key, value in query.items()})

    def verify(self, intent):
        reply = self.call(intent, challenge=(challenge := f"<b>{secrets.token_urlsafe()}+ é"))
        safe = reply.headers["content-type"].startswith("text/plain") and "x-content-type-options" in reply.headers
        if confirmed := reply.is_success and reply.text == challenge and safe:
            self.subscribers.pop(intent.callback, None)
            if intent.mode == "subscribe":
                self.subscribers[intent.callback] = intent
        return confirmed

    def deny(self, intent, reason):
        self.subscribers.pop(intent.callback, None)
        query = {"hub.mode": "denied", "hub.topic": intent.topic, "hub.reason": reason}
        return self.client.get(intent.callback, params=query)

    def deliver(self, body=b"<rss/>", method="sha256"):
        """To every subscriber. Returns their statuses."""
        statuses = []
        for each in list(self.subscribers.values()):
            headers = {"Link": f'<{self.url}/>; rel="hub", <{each.topic}>; rel="self"'}
            if each.secret:
                headers["X-Hub-Signature"] = f"{method}={hmac.digest(each.secret.encode(), body, method).hex()}"
            statuses.append(self.client.post(each.callback, content=body, headers=headers).status_code)
        return statuses
