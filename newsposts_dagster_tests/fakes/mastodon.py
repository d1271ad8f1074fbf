"""A Mastodon server: idempotency keys, HTML on read, and its way of counting."""

import html
import itertools
import re
import time
from datetime import UTC, datetime

import regex

from newsposts_dagster_tests.fakes.platform import FakePlatform
from newsposts_dagster_tests.fakes.server import Response, answer, route

CREATE = "/api/v1/statuses"
TIMELINE = r"/api/v1/accounts/\w+/statuses"
STATUS = r"/api/v1/statuses/(\d+)"
NOT_FOUND = Response({"error": "Record not found"}, 404)
TOO_LONG = Response({"error": "Validation failed: Text character limit of 500 exceeded"}, 422)
LINK = re.compile(r"https?://\S+")


def _markup(text):
    def anchor(match):
        url = match[0]
        return f'<a href="{url}"><span class="invisible">{url[:7]}</span><span class="ellipsis">{url[7:]}</span></a>'

    return "<p>" + LINK.sub(anchor, html.escape(text)).replace("\n\n", "</p><p>") + "</p>"


def _fits(text):
    return 0 < len(regex.findall(r"\X", LINK.sub("x" * 23, text))) <= 500


class FakeMastodon(FakePlatform):
    publishing = "POST", CREATE
    searching = "GET", TIMELINE
    safe_to_repeat = True

    def __init__(self):
        self.token = "mastodon-token-for-tests"
        self.account = "42"
        self.version = "4.5.0"
        self.honours_keys = True
        self.statuses = []
        self._keys = {}
        self._ids = itertools.count(115_000_000_000_000_001)
        self._revoked = False
        super().__init__()

    @property
    def settings(self):
        return {"kind": "mastodon", "url": self.url, "token": self.token, "min_gap": "0s", "settle": "0s"}

    @property
    def live(self):
        with self.lock:
            return {status["id"]: status["text"] for status in self.statuses}

    def throttled(self, until):
        return answer(429, {"error": "Too many requests"}, X_RateLimit_Remaining=0, X_RateLimit_Reset=until.isoformat())

    def revoke(self):
        self._revoked = True

    def delete_by_hand(self, post_id):
        with self.lock:
            self.statuses.remove(self._find(post_id))

    def _find(self, id):
        return next((status for status in reversed(self.statuses) if status["id"] == id), None)

    def guard(self, request):
        if request.path != "/api/v2/instance" and (self._revoked or request.bearer != self.token):
            return Response({"error": "The access token is invalid"}, 401)
        return None

    def add(self, text, **fields):
        with self.lock:
            id, created = str(next(self._ids)), datetime.now(UTC).isoformat()
            counts = dict.fromkeys(("favourites_count", "reblogs_count", "replies_count", "quotes_count"), 0)
            status = {
                "id": id,
                "url": f"{self.url}/@desk/{id}",
                "created_at": created,
                "text": text,
                **counts,
                **fields,
            }
            self.statuses.append(status)
        return status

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
            if not self._find(self._keys[key][0]["id"]):
                return NOT_FOUND
            if self.version.startswith("4.6"):
                return Response({"error": "Internal server error"}, 500)
            return self._view(self._keys[key][0])
        if not _fits(given.get("status", "")):
            return TOO_LONG
        status = self.add(given["status"], language=given.get("language"), visibility=given.get("visibility"))
        if key:
            self._keys[key] = status, time.time()
        return self._view(status)

    @route("GET", TIMELINE)
    def timeline(self, request):
        older = [s for s in reversed(self.statuses) if int(s["id"]) < int(request.query.get("max_id", 10**30))]
        return [self._view(status) for status in older[: min(40, int(request.query.get("limit", 20)))]]

    @route("GET", f"{STATUS}(/source)?")
    def read(self, request, id, source):
        if not (status := self._find(id)):
            return NOT_FOUND
        return {"id": id, "text": status["text"]} if source else self._view(status)

    @route("PUT", STATUS)
    def edit(self, request, id):
        if not (status := self._find(id)):
            return NOT_FOUND
        if not _fits(request.data.get("status", "")):
            return TOO_LONG
        status.update(text=request.data["status"], edited_at=datetime.now(UTC).isoformat())
        return self._view(status)

    @route("DELETE", STATUS)
    def delete(self, request, id):
        if not (status := self._find(id)):
            return NOT_FOUND
        self.statuses.remove(status)
        return self._view(status)
