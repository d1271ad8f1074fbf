"""X: no idempotency key, t.co links and HTML entities on read, and refresh tokens that work once."""

import base64
import html
import itertools
import math
import re
import time
import unicodedata
from datetime import UTC, datetime

from newsposts_dagster_tests.fakes.oauth import FakeOAuthPlatform
from newsposts_dagster_tests.fakes.platform import Details, attached, is_image
from newsposts_dagster_tests.fakes.server import Response, answer, route

CREATE = "/2/tweets"
TIMELINE = r"/2/users/(\d+)/tweets"
UPLOAD = "/2/media/upload"
ALT_TEXT = "/2/media/metadata"
TOKEN = "/2/oauth2/token"
LINK = re.compile(r"https?://\S*[\w/=]|\b[A-Za-z0-9-]+\.(?:com|org|net)\b")
LIGHT = re.compile("[\x00-\u10ff\u2000-\u200d\u2010-\u201f\u2032-\u2037]")
JOINED = re.compile("\ufe0f|[\U0001f3fb-\U0001f3ff]|\u200d[\u2600-\U0001faff]")


def _problem(status, title, detail=None, kind="about:blank"):
    return Response({"title": title, "detail": detail or title, "type": kind, "status": status}, status)


class FakeX(FakeOAuthPlatform):
    publishing = "POST", CREATE
    searching = "GET", TIMELINE
    takes_replies = takes_images = True
    needs_pkce = True
    code_life = 30

    def __init__(self):
        self.account = "1200000000000000042"
        self.refuses_duplicates = True  # the real window is undocumented, so nothing may rely on it
        self.capped = False  # the app has spent its monthly cap
        self.token_life = 7200
        self.posts_read = 0  # each is paid for
        self.polls_to_process = 0  # of each upload
        self.media = {}
        self._ids = itertools.count(1_900_000_000_000_000_001)
        self._latest = {}  # text: id
        self._spent = set()
        super().__init__(
            "x-token-for-tests", {"tweet.read", "tweet.write", "users.read", "media.write", "offline.access"}
        )

    @property
    def settings(self):
        return {"kind": "x", "api_url": self.url, "token": self.token, "min_gap": "0s", "settle": "0s"}

    def details(self, post_id):
        return Details(self.posts[post_id]["parent"], self.posts[post_id]["images"])

    def throttled(self, until):
        reset = math.ceil(until.timestamp())
        body = _problem(429, "Too Many Requests").body
        return answer(429, body, x_rate_limit_limit=100, x_rate_limit_remaining=0, x_rate_limit_reset=reset)

    def guard(self, request):
        if request.path in (TOKEN, "/i/oauth2/authorize"):
            return None
        if (scopes := self.scopes_of(request.bearer)) is None:
            return _problem(401, "Unauthorized")
        if self.capped:
            kind = "https://api.x.com/2/problems/spend-cap-reached"
            return _problem(403, "Forbidden", "Your monthly spend cap has been reached.", kind)
        needed = {"tweet.read", "users.read"} | (set() if request.method == "GET" else {"tweet.write"})
        needed = {"media.write"} if request.path in (UPLOAD, ALT_TEXT) else needed
        return None if needed <= scopes else _problem(403, "Forbidden")

    def add(self, text, at=None, parent=None, images=()):
        id, urls = str(next(self._ids)), []

        def shorten(link):
            target = link[0] if "://" in link[0] else f"http://{link[0]}"
            urls.append({"url": f"https://t.co/{id[-9:]}{len(urls)}", "expanded_url": target})
            return urls[-1]["url"]

        shown = html.escape(LINK.sub(shorten, unicodedata.normalize("NFC", text).strip()), quote=False)
        if images:
            shown += " " + shorten([f"https://x.com/desk/status/{id}/photo/1"])
        if parent:
            shown = " ".join([*re.findall(r"(?<!\w)@\w+", self.posts[parent]["shown"]), shown])
        self.posts[id] = {"id": id, "text": text, "shown": shown, "urls": urls, "at": at or time.time(), "likes": 0}
        self.posts[id] |= {"parent": parent, "images": images}
        self._latest[text] = id
        return self.posts[id]

    def _view(self, post, request):
        self.posts_read += 1
        created = datetime.fromtimestamp(int(post["at"]), UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")
        figures = dict.fromkeys(("reply_count", "retweet_count", "quote_count", "impression_count"), 0)
        optional = {"created_at": created, "public_metrics": figures | {"like_count": post["likes"]}}
        optional |= {"entities": {"urls": post["urls"]}} if post["urls"] else {}
        if post["parent"]:
            optional["referenced_tweets"] = [{"type": "replied_to", "id": post["parent"]}]
        if post["images"]:
            optional["attachments"] = {"media_keys": [f"3_{post['id']}{n}" for n in range(len(post["images"]))]}
        asked = request.query.get("tweet.fields", "").split(",")
        return {"id": post["id"], "text": post["shown"]} | {key: optional[key] for key in asked if key in optional}

    @route("GET", "/i/oauth2/authorize")
    def authorize(self, request):
        return self.consent(request)

    @route("POST", TOKEN)
    def grant(self, request):
        form, basic = request.data, base64.b64encode(f"{self.client_id}:{self.client_secret}".encode()).decode()
        if request.headers.get("Authorization") not in (None, f"Basic {basic}") or form["client_id"] != self.client_id:
            return Response({"error": "unauthorized_client"}, 401)
        if form["grant_type"] == "refresh_token":
            if form["refresh_token"] in self._spent:
                self.revoke()
            self._spent.add(form["refresh_token"])
            scopes = self.refresh.pop(form["refresh_token"], None)
        else:
            scopes = self.redeem(form)
        if scopes is None:
            return Response({"error": "invalid_request", "error_description": "The token was invalid."}, 400)
        given = {"access_token": self.issue(scopes, self.token_life), "expires_in": self.token_life}
        return given | ({"refresh_token": self.issue_refresh(scopes)} if "offline.access" in scopes else {})

    @route("GET", "/2/users/me")
    def me(self, request):
        return {"data": {"id": self.account, "name": "Desk", "username": "desk"}}

    def _upload_view(self, id):
        state = "in_progress" if self.media[id]["polls_left"] else "succeeded"
        processing = {"processing_info": {"state": state, "check_after_secs": 1}} if self.polls_to_process else {}
        return {"data": {"id": id, "expires_after_secs": 86400, **processing}}

    @route("POST", UPLOAD)
    def upload(self, request):
        media, category = request.parts.get("media"), request.parts.get("media_category")
        if not (media and is_image(media.content) and category and category.content == b"tweet_image"):
            return _problem(400, "Invalid Request")
        self.media[id := str(next(self._ids))] = {"content": media.content, "polls_left": self.polls_to_process}
        return self._upload_view(id)

    @route("GET", UPLOAD)
    def upload_state(self, request):
        if not (media := self.media.get(id := request.query["media_id"])):
            return _problem(400, "Invalid Request")
        media["polls_left"] = max(media["polls_left"] - 1, 0)
        return self._upload_view(id)

    @route("POST", ALT_TEXT)
    def describe(self, request):
        media, alt = self.media.get(request.data["id"]), request.data["metadata"]["alt_text"]["text"]
        if not media or not 0 < len(alt) <= 1000:
            return _problem(400, "Invalid Request")
        media["alt"] = alt
        return {"data": {"id": request.data["id"]}}

    @route("POST", CREATE)
    def create(self, request):
        given = request.data
        text, parent = given.get("text", ""), given.get("reply", {}).get("in_reply_to_tweet_id")
        media = [self.media.get(id) for id in given.get("media", {}).get("media_ids", [])]
        if "media" in given and not (0 < len(media) <= 4 and all(each and not each["polls_left"] for each in media)):
            return _problem(400, "Invalid Request", "Your media IDs are invalid.")
        if "reply" in given and parent not in self.posts:
            return _problem(403, "Forbidden", "You attempted to reply to a Tweet that is deleted.")
        if given.keys() - {"text", "media", "reply"} or not text.strip() or re.search("[\ufeff\ufffe\uffff]", text):
            return _problem(400, "Invalid Request", "One or more parameters to your request was invalid.")
        counted = JOINED.sub("", LINK.sub("x" * 23, unicodedata.normalize("NFC", text)))
        if 2 * len(counted) - len(LIGHT.findall(counted)) > 280:
            return _problem(400, "Invalid Request", "Your Tweet text is too long.")
        if self.refuses_duplicates and self._latest.get(text) in self.posts:
            return _problem(403, "Forbidden", "You are not allowed to create a Tweet with duplicate content.")
        post = self.add(text, parent=parent, images=tuple(attached(m["content"], m.get("alt")) for m in media))
        return Response({"data": {"id": post["id"], "text": post["shown"]}}, 201)

    @route("GET", TIMELINE)
    def timeline(self, request, account):
        query = request.query
        size, start = int(query.get("max_results", 10)), query.get("start_time", "2010-11-06T00:00:00Z")
        if not 5 <= size <= 100 or not re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", start):
            return _problem(400, "Invalid Request")
        newest = itertools.islice(self.listed(datetime.fromisoformat(start).timestamp()), 3200)
        older = (post for post in newest if post["id"] < query.get("pagination_token", "9") and account == self.account)
        found = list(itertools.islice(older, size + 1))
        meta = {"result_count": len(found[:size])} | ({"next_token": found[size - 1]["id"]} if found[size:] else {})
        return {"meta": meta} | ({"data": [self._view(post, request) for post in found[:size]]} if found else {})

    @route("GET", CREATE)
    def read(self, request):
        ids, kind = request.query["ids"].split(","), "https://api.twitter.com/2/problems/resource-not-found"
        reply = {
            "data": [self._view(self.posts[id], request) for id in ids if id in self.posts],
            "errors": [{"value": id, "title": "Not Found Error", "type": kind} for id in ids if id not in self.posts],
        }
        return {key: value for key, value in reply.items() if value}

    @route("DELETE", r"/2/tweets/(\d+)")
    def delete(self, request, id):
        return {"data": {"deleted": self.posts.pop(id, None) is not None}}
