"""Instagram: containers that really fetch their link, and tokens that renew themselves."""

import re
import time

from newsposts_dagster_tests.fakes.graph import FakeGraph, download, error, graph_time, missing
from newsposts_dagster_tests.fakes.server import Response, route

ACCOUNT = "1784001"
MEDIA = rf"/v25\.0/{ACCOUNT}/media"
PUBLISH = MEDIA + "_publish"
CONTAINER = r"/v25\.0/(179\d+)"
ONE_POST = r"/v25\.0/(180\d+)"
DELETING = "instagram_manage_contents"
SCOPES = {f"instagram_business_{scope}" for scope in ("basic", "content_publish", "manage_insights")}


class FakeInstagram(FakeGraph):
    publishing = "POST", PUBLISH
    searching = "GET", MEDIA
    staging = "POST", MEDIA
    safe_to_repeat = True
    takes_clips = True
    needs_https = True

    def __init__(self):
        self.containers = {}
        self.becomes = "FINISHED"  # the state of a container that has its file
        self.refuses_second_publish = False  # or answers with the same id: which one is undocumented
        self.most_posts = 1000
        super().__init__("instagram-token-for-tests", SCOPES | {DELETING})
        self.grantable = SCOPES  # Instagram Login has no scope for deleting

    @property
    def settings(self):
        own = {"kind": "instagram", "api_url": f"{self.url}/v25.0", "token_url": f"{self.url}/oauth/access_token"}
        return own | {"token": self.token, "min_gap": "0s", "settle": "0s"}

    def guard(self, request):
        if not request.path.startswith("/v25.0/"):
            return None
        if self.scopes_of(request.bearer) is None:
            return error(190, "Error validating access token")
        return self._over_limit() if time.time() < self.throttled_until else None

    @route("GET", "/oauth/authorize")
    def authorize(self, request):
        return self.consent(request)

    @route("POST", "/oauth/access_token")
    def grant(self, request):
        if (scopes := self.redeem(request.data)) is None or not self.knows_app(request.data):
            return Response({"error_type": "OAuthException", "code": 400}, 400)
        return {"access_token": self.issue(scopes, 3600), "user_id": int(ACCOUNT)}

    @route("GET", "/(refresh_)?access_token")
    def lengthen(self, request, renewing):
        return self._lengthened(request.query, renewing, "ig")

    @route("GET", r"/v25\.0/debug_token")
    def describe_token(self, request):
        return self._token_facts(request)

    @route("GET", r"/v25\.0/me")
    def me(self, request):
        return {"id": "26000", "user_id": ACCOUNT}  # the first is the app's own name for the user

    @route("GET", rf"/v25\.0/{ACCOUNT}")
    def account(self, request):
        return {"id": ACCOUNT}

    @route("GET", rf"/v25\.0/{ACCOUNT}/content_publishing_limit")
    def quota(self, request):
        return {"data": [{"quota_usage": len(self.posts), "config": {"quota_total": self.most_posts}}]}

    @route("POST", MEDIA)
    def create(self, request):
        given = request.data
        caption, reel = given.get("caption", ""), given.get("media_type") == "REELS"
        if len(caption.encode("utf-16-le")) // 2 > 2200 or len(re.findall(r"#\w", caption)) > 30:
            return error(36004, "The caption is too long", error_subcode=2207010)
        if not (url := given.get("video_url" if reel else "image_url")):
            return error(100, "The parameter image_url is required")
        kind, digest = download(url) or (None, None)
        usable = kind in (("video/mp4", "video/quicktime") if reel else ("image/jpeg",))
        if not usable and not reel:
            return error(9004, "The media could not be fetched from this URI", error_subcode=2207052)
        id = f"179{next(self._ids)}"
        self.containers[id] = {"state": self.becomes if usable else "ERROR", "text": caption, "digest": digest}
        return {"id": id}

    @route("GET", CONTAINER)
    def status(self, request, id):
        if id not in self.containers:
            return missing()
        state = self.containers[id]["state"]
        words = "Error: Media download has failed. (2207052)" if state == "ERROR" else state.capitalize()
        return {"id": id, "status_code": state, "status": words}

    @route("POST", PUBLISH)
    def publish(self, request):
        if (container := self.containers.get(request.data.get("creation_id"))) is None:
            return missing()
        if container["state"] == "PUBLISHED" and not self.refuses_second_publish:
            return {"id": container["post"]}
        if container["state"] != "FINISHED":
            return error(9007, "Media ID is not available", error_subcode=2207027)
        if len(self.posts) >= self.most_posts:
            return error(9, "User is performing too many actions", error_subcode=2207042)
        id = f"180{next(self._ids)}"
        self.posts[id] = {"id": id, "text": container["text"], "digest": container["digest"], "at": time.time()}
        container |= {"state": "PUBLISHED", "post": id}
        return {"id": id}

    def _view(self, post, request):
        fields = {
            "caption": post["text"],
            "timestamp": graph_time(post["at"]),
            "permalink": f"https://www.instagram.com/reel/{post['id']}/",
            "like_count": 3,
            "comments_count": 0,
        }
        asked = request.query.get("fields", "").split(",")
        return {"id": post["id"]} | {key: value for key, value in fields.items() if key in asked}

    @route("GET", MEDIA)
    def published(self, request):
        page = self._page(request, self.listed(float(request.query.get("since", 0))), int(request.query["limit"]))
        return page | {"data": [self._view(post, request) for post in page["data"]]}

    @route("GET", ONE_POST)
    def read(self, request, id):
        return self._view(self.posts[id], request) if id in self.posts else missing()

    @route("GET", ONE_POST + "/insights")
    def insights(self, request, id):
        return {"data": [{"name": name, "values": [{"value": 12}]} for name in request.query["metric"].split(",")]}

    @route("DELETE", ONE_POST)
    def delete(self, request, id):
        if DELETING not in self.scopes_of(request.bearer):
            return error(10, "Insufficient permissions to access this data") if id in self.posts else missing()
        return {"success": True} if self.posts.pop(id, None) else missing()
