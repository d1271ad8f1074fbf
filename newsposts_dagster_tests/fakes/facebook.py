"""A Facebook Page: errors by code, cursors, usage headers, and a duplicate check on the latest post alone."""

import time

from newsposts_dagster_tests.fakes.graph import FakeGraph, error, graph_time, missing
from newsposts_dagster_tests.fakes.server import Response, route

PAGE = "1001"
CREATE = rf"/v25\.0/{PAGE}/feed"
LISTING = rf"/v25\.0/{PAGE}/published_posts"
ONE_POST = r"/v25\.0/(\d+_\d+)"
AS_USER = "as a user"  # among a token's scopes: it is not the Page's own


class FakeFacebook(FakeGraph):
    publishing = "POST", CREATE
    searching = "GET", LISTING

    def __init__(self):
        self.refuses_duplicates = True  # only of the latest post, and not always
        self.served_version = "v25.0"
        self.managed_pages = ["900", "901", PAGE]
        scopes = {"pages_manage_posts", "pages_read_engagement", "pages_show_list", "read_insights"}
        super().__init__("facebook-token-for-tests", scopes)

    @property
    def settings(self):
        own = {"kind": "facebook", "page": PAGE, "api_url": f"{self.url}/v25.0", "token": self.token}
        return own | {"min_gap": "0s", "settle": "0s"}

    def guard(self, request):
        if "oauth" in request.path:
            return None
        if (scopes := self.scopes_of(request.bearer)) is None:
            return error(190, "Error validating access token")
        if time.time() < self.throttled_until:
            return self._over_limit()
        if request.path.endswith(("/me", "/debug_token", "/accounts")):
            return None
        needed = "pages_read_engagement" if request.method == "GET" else "pages_manage_posts"
        needed = "read_insights" if request.path.endswith("/insights") else needed
        return None if needed in scopes and AS_USER not in scopes else error(200, f"Requires {needed}", 403)

    def add(self, text, link=None, at=None):
        id = f"{PAGE}_{next(self._ids)}"
        self.posts[id] = {"id": id, "text": text, "link": link, "at": at or time.time(), "likes": 0}
        return self.posts[id]

    def _view(self, post, request):
        fields = {
            "message": post["text"].strip(),
            "created_time": graph_time(post["at"]),
            "permalink_url": f"https://www.facebook.com/{post['id'].replace('_', '/posts/')}",
            "reactions": {"data": [], "summary": {"total_count": post["likes"]}},
            "comments": {"data": [], "summary": {"total_count": 0}},
        }
        if post["link"]:
            fields["attachments"] = {"data": [{"unshimmed_url": post["link"].partition("?")[0]}]}
        asked = request.query.get("fields", "message,created_time")
        return {"id": post["id"]} | {key: value for key, value in fields.items() if key in asked}

    @route("GET", "/dialog/oauth")
    def authorize(self, request):
        return self.consent(request)

    @route("POST", r"/v25\.0/oauth/access_token")
    def grant(self, request):
        form = request.data
        lasting = form.get("grant_type") == "fb_exchange_token"
        scopes = self.scopes_of(form["fb_exchange_token"]) if lasting else self.redeem(form)
        if scopes is None or not self.knows_app(form):
            return error(100, "Invalid verification code or client secret")
        seconds = 60 * 86400 if lasting else 3600
        return {"access_token": self.issue(scopes | {AS_USER}, seconds), "expires_in": seconds}

    @route("GET", r"/v25\.0/me/accounts")
    def accounts(self, request):
        ends, scopes = self.access[request.bearer]
        token = self.issue(scopes - {AS_USER}, float("inf") if ends > time.time() + 86400 else 3600)
        pages = [{"id": id, "access_token": token if id == PAGE else "another"} for id in self.managed_pages]
        return self._page(request, sorted(pages, key=lambda page: page["id"], reverse=True), 2)

    @route("GET", r"/v25\.0/me")
    def me(self, request):
        return {"id": "555" if AS_USER in self.scopes_of(request.bearer) else PAGE}

    @route("GET", r"/v25\.0/debug_token")
    def describe_token(self, request):
        ends, scopes = self.access[request.query["input_token"]]
        return {"data": {"is_valid": True, "expires_at": 0 if ends == float("inf") else ends, "scopes": list(scopes)}}

    @route("POST", CREATE)
    def create(self, request):
        text, link = request.data.get("message", ""), request.data.get("link")
        if not 0 < len(text.encode("utf-16-le")) // 2 <= 63_206:
            return error(100, "Invalid parameter")
        if link and not link.startswith(("http://", "https://")):
            return error(1609005, "Error Posting Link")
        if self.refuses_duplicates and self.posts and next(reversed(self.posts.values()))["text"] == text:
            return error(506, "Duplicate status message")
        return {"id": self.add(text, link)["id"]}

    @route("GET", LISTING)
    def published(self, request):
        if (size := int(request.query.get("limit", 25))) > 100:
            return error(100, "The 'limit' parameter should not exceed 100")
        page = self._page(request, self.listed(float(request.query.get("since", 0))), size)
        page["data"] = [self._view(post, request) for post in page["data"]]
        return Response(page, headers={"facebook-api-version": self.served_version})

    @route("GET", ONE_POST)
    def read(self, request, id):
        return self._view(self.posts[id], request) if id in self.posts else missing()

    @route("GET", ONE_POST + "/insights")
    def insights(self, request, id):
        return {"data": [{"name": name, "values": [{"value": 0}]} for name in request.query["metric"].split(",")]}

    @route("POST", ONE_POST)
    def update(self, request, id):
        if id not in self.posts:
            return missing()
        self.posts[id]["text"] = request.data["message"]
        return {"success": True}

    @route("DELETE", ONE_POST)
    def delete(self, request, id):
        return {"success": True} if self.posts.pop(id, None) else missing()
