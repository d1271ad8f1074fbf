"""What the Facebook, Instagram and Threads fakes share: errors by code, cursors and usage headers."""

import hashlib
import itertools
import json
import time
from datetime import UTC, datetime
from http.client import HTTPException
from urllib.parse import urlencode, urlsplit
from urllib.request import ProxyHandler, build_opener

from newsposts_dagster_tests.fakes.oauth import FakeOAuthPlatform
from newsposts_dagster_tests.fakes.server import Response


def error(code, message="An error occurred", status=400, **more):
    return Response({"error": {"message": message, "type": "OAuthException", "code": code, **more}}, status)


def missing():
    return error(100, "Object does not exist, or cannot be loaded due to missing permissions", error_subcode=33)


def graph_time(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S+0000")


def download(url):
    """The file's type and digest, or None."""
    assert urlsplit(url).hostname == "127.0.0.1"
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=60) as file:
            found = file.headers.get_content_type(), hashlib.file_digest(file, "sha256").hexdigest()
            return None if file.length else found  # it was cut short
    except (OSError, HTTPException):
        return None


class FakeGraph(FakeOAuthPlatform):
    fragment = "#_"

    def __init__(self, token, scopes):
        self.throttled_until = 0.0
        self._ids = itertools.count(2_000_001)
        super().__init__(token, scopes)

    def throttled(self, until):
        """Every call is refused until then. On a create, this answer is no proof that nothing was written."""

        def fault(work):
            self.throttled_until = until.timestamp()
            return self._over_limit()

        return fault

    def digest_of(self, id):
        return self.posts[id]["digest"]

    def _token_facts(self, request):
        ends, scopes = self.access[request.query["input_token"]]
        return {"data": {"is_valid": True, "expires_at": 0 if ends == float("inf") else ends, "scopes": list(scopes)}}

    def _lengthened(self, asked, renewing, prefix):
        """A brief token is exchanged for one of 60 days, which renews itself once it is a day old."""
        if asked["grant_type"] != f"{prefix}_{'refresh' if renewing else 'exchange'}_token":
            return error(100, "Invalid grant_type")
        if (scopes := self.scopes_of(asked["access_token"])) is None or not (renewing or self.knows_app(asked)):
            return error(190, "Error validating access token")
        if renewing and time.time() + 59 * 86400 < self.access[asked["access_token"]][0] < float("inf"):
            return error(10, "The token is less than 24 hours old")
        return {"access_token": self.issue(scopes, 60 * 86400), "expires_in": 60 * 86400}

    def _over_limit(self):
        minutes = max(self.throttled_until - time.time(), 0.001) / 60  # Facebook's are whole; tests cannot wait
        usage = {"1": [{"type": "pages", "call_count": 100, "estimated_time_to_regain_access": minutes}]}
        return Response(error(80001, "Too many calls").body, 400, {"X-Business-Use-Case-Usage": json.dumps(usage)})

    def _page(self, request, rows, size):
        after = request.query.get("after")
        found = list(itertools.islice((row for row in rows if not after or row["id"] < after), size + 1))
        if not found:
            return {"data": []}
        paging = {"cursors": {"before": found[0]["id"], "after": found[:size][-1]["id"]}}
        if found[size:]:
            paging["next"] = f"{self.url}{request.path}?{urlencode(request.query | {'after': found[size - 1]['id']})}"
        return {"data": found[:size], "paging": paging}
