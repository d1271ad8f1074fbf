"""A Mastodon server: idempotency keys, HTML on read, and its way of counting."""

import html
import re
import time
from datetime import UTC, datetime

import regex

from newsposts_dagster_tests.fakes.server import FakeServer, Response, route

CREATE = "/api/v1/statuses"
TIMELINE = r"/api/v1/accounts/\w+/statuses"
LINK = re.compile(r"https?://\S+")


def _markup(text):
    def anchor(match):
        url = match[0]
        return f'<a href="{url}"><span class="invisible">{url[:7]}</span><span class="ellipsis">{url[7:]}</span></a>'

    return "<p>" + LINK.sub(anchor, html.escape(text)).replace("\n\n", "</p><p>") + "</p>"


class FakeMastodon(FakeServer):
    def __init__(self):
        self.token = "mastodon-token-for-tests"
        self.account = "42"
        self.version = "4.5.0"
        self.honours_keys = True
        self.statuses = []
        self._keys = {}
        super().__init__()

    @property
    def settings(self):
        return {"kind": "mastodon", "url": self.url, "token": self.token, "min_gap": "0s", "settle": "0s"}

    @property
    def texts(self):
        return [status["text"] for status in self.statuses]

    def guard(self, request):
        if request.path != "/api/v2/instance" and request.bearer != self.token:
            return Response({"error": "The access token is invalid"}, 401)
        return None

    def add(self, text, **fields):
        id = str(115_000_000_000_000_001 + len(self.statuses))
        created = datetime.now(UTC).isoformat()
        self.statuses.append({"id": id, "url": f"{self.url}/@desk/{id}", "created_at": created, "text": text, **fields})
        return self.statuses[-1]

    @staticmethod
    def _view(status):
        return {key: value for key, value in status.items() if key != "text"} | {"content": _markup(status["text"])}

    @route("GET", "/api/v2/instance")
    def instance(self, request):
        return {"version": self.version, "configuration": {"statuses": {"max_characters": 500}}}

    @route("GET", "/api/v1/accounts/verify_credentials")
    def me(self, request):
        return {"id": self.account, "acct": "desk"}

    @route("POST", CREATE)
    def create(self, request):
        given, key = request.data, request.headers.get("Idempotency-Key")
        if self.honours_keys and key in self._keys and time.time() - self._keys[key][1] < 3600:
            if self.version.startswith("4.6"):
                return Response({"error": "Internal server error"}, 500)
            return self._view(self._keys[key][0])
        if not 0 < len(regex.findall(r"\X", LINK.sub("x" * 23, given.get("status", "")))) <= 500:
            return Response({"error": "Validation failed: Text character limit of 500 exceeded"}, 422)
        status = self.add(given["status"], language=given.get("language"), visibility=given.get("visibility"))
        if key:
            self._keys[key] = status, time.time()
        return self._view(status)

    @route("GET", TIMELINE)
    def timeline(self, request):
        older = [s for s in reversed(self.statuses) if int(s["id"]) < int(request.query.get("max_id", 10**30))]
        return [self._view(status) for status in older[: min(40, int(request.query.get("limit", 20)))]]

    @route("GET", r"/api/v1/statuses/(\d+)(/source)?")
    def read(self, request, id, source):
        for status in self.statuses:
            if status["id"] == id:
                return {"id": id, "text": status["text"]} if source else self._view(status)
        return Response({"error": "Record not found"}, 404)
