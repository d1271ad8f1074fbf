"""A Mastodon server: idempotency keys, HTML on read, and its way of counting."""

import html
import itertools
import re
import time
from datetime import UTC, datetime

import regex

from newsposts_dagster_tests.fakes.platform import Details, FakePlatform, attached, is_image
from newsposts_dagster_tests.fakes.server import Response, answer, route

CREATE = "/api/v1/statuses"
TIMELINE = r"/api/v1/accounts/\w+/statuses"
STATUS = r"/api/v1/statuses/(\d+)"
UPLOAD = "/api/v2/media"
NOT_FOUND = Response({"error": "Record not found"}, 404)
TOO_LONG = Response({"error": "Validation failed: Text character limit of 500 exceeded"}, 422)
PLAIN = {"spoiler_text": "", "in_reply_to_id": None, "media_ids": ()}  # a status that is only text
LINK = re.compile(r"https?://\S+")


def _markup(text):
    def anchor(match):
        url = match[0]
        return f'<a href="{url}"><span class="invisible">{url[:7]}</span><span class="ellipsis">{url[7:]}</span></a>'

    return "<p>" + LINK.sub(anchor, html.escape(text)).replace("\n\n", "</p><p>") + "</p>"


def _fits(given):
    counted = given.get("spoiler_text", "") + re.sub(
        r"(@\w+)@[\w.-]+", r"\1", LINK.sub("x" * 23, given.get("status", ""))
    )
    return given.get("status") and len(regex.findall(r"\X", counted)) <= 500


class FakeMastodon(FakePlatform):
    publishing = "POST", CREATE
    searching = "GET", TIMELINE
    safe_to_repeat = takes_replies = takes_images = True

    def __init__(self):
        self.token = "mastodon-token-for-tests"
        self.account = "42"
        self.version = "4.5.0"
        self.honours_keys = True
        self.may_upload = True  # the token has write:media
        self.polls_to_process = 0  # of each upload; servers before 4.0 take some
        self.statuses = []
        self.media = {}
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

    def details(self, post_id):
        status = self._find(post_id)
        images = tuple(attached(self.media[id]["content"], self.media[id]["description"]) for id in status["media_ids"])
        return Details(status["in_reply_to_id"], images, status["spoiler_text"] or None)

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
        if "/media" in request.path and not self.may_upload:
            return Response({"error": "This action is outside the authorized scopes"}, 403)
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
                **PLAIN,
                **counts,
                **fields,
            }
            self.statuses.append(status)
        return status

    def _view(self, status):
        media = [{"id": id, "description": self.media[id]["description"] or None} for id in status["media_ids"]]
        shown = {key: value for key, value in status.items() if key not in ("text", "media_ids")}
        return shown | {"content": _markup(status["text"]), "media_attachments": media}

    def _contents(self, given, status_id=None):
        """The fields that a create or an edit sets, or the refusal. What an edit omits is cleared."""
        ids, warning = given.get("media_ids", []), given.get("spoiler_text", "")
        if not _fits(given):
            return TOO_LONG
        if len(ids) > 4 or any(id not in self.media or self.media[id]["status"] not in (None, status_id) for id in ids):
            return Response({"error": "Media not found or already attached to another post"}, 422)
        if any(self.media[id]["polls_left"] for id in ids):
            return Response({"error": "Cannot attach files that have not finished processing"}, 422)
        sensitive = bool(warning or given.get("sensitive"))
        return {"text": given["status"], "spoiler_text": warning, "sensitive": sensitive, "media_ids": ids}

    @route("POST", UPLOAD)
    def upload(self, request):
        file, description = request.parts.get("file"), request.parts.get("description")
        description = description.content.decode() if description else ""
        if not (file and file.filename and is_image(file.content, file.media_type)) or len(description) > 1500:
            return Response({"error": "Validation failed"}, 422)
        id, polls = str(next(self._ids)), self.polls_to_process
        self.media[id] = {"content": file.content, "description": description, "status": None, "polls_left": polls}
        return Response({"id": id, "type": "image"}, 202 if polls else 200)

    @route("GET", r"/api/v1/media/(\d+)")
    def upload_state(self, request, id):
        if not (media := self.media.get(id)) or media["status"]:
            return NOT_FOUND
        media["polls_left"] = max(media["polls_left"] - 1, 0)
        return Response({"id": id}, 206 if media["polls_left"] else 200)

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
        if (parent := given.get("in_reply_to_id")) and not self._find(parent):
            return NOT_FOUND
        if isinstance(contents := self._contents(given), Response):
            return contents
        own = {"language": given.get("language"), "visibility": given.get("visibility"), "in_reply_to_id": parent}
        status = self.add(**contents, **own)
        for id in status["media_ids"]:
            self.media[id]["status"] = status["id"]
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
        if isinstance(contents := self._contents(request.data, id), Response):
            return contents
        status.update(contents, edited_at=datetime.now(UTC).isoformat())
        return self._view(status)

    @route("DELETE", STATUS)
    def delete(self, request, id):
        if not (status := self._find(id)):
            return NOT_FOUND
        self.statuses.remove(status)
        return self._view(status)
