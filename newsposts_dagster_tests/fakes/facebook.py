"""A Facebook Page: errors by code, cursors, usage headers, and a duplicate check on the latest post alone."""

import json
import re
import time
from dataclasses import replace

from newsposts_dagster_tests.fakes.graph import FakeGraph, error, graph_time, missing
from newsposts_dagster_tests.fakes.platform import Details, attached, is_image
from newsposts_dagster_tests.fakes.server import Response, route

PAGE = "1001"
CREATE = rf"/v25\.0/{PAGE}/feed"
LISTING = rf"/v25\.0/{PAGE}/published_posts"
ONE_POST = r"/v25\.0/(\d+_\d+)"
COMMENTS = ONE_POST + "/comments"
PHOTOS = rf"/v25\.0/{PAGE}/photos"
EMBED = r"/v25\.0/oembed_(?:post|video)"
READ_USERS = "pages_read_user_content"
COMMENTING = "pages_manage_engagement"
AS_USER = "as a user"  # among a token's scopes: it is not the Page's own


class FakeFacebook(FakeGraph):
    publishing = "POST", CREATE
    searching = "GET", LISTING
    replying = "POST", COMMENTS
    takes_replies = flat_replies = takes_images = True

    def __init__(self):
        self.refuses_duplicates = True  # only of the latest post, and not always
        self.served_version = "v25.0"
        self.managed_pages = ["900", "901", PAGE]
        self.in_portfolio = True  # a business portfolio owns the Page
        self.app_is_live = True  # in Development mode, only the app's own people see its posts
        self.banned = {}  # words: the subcode with which a text that holds them is refused
        self.photos = {}  # unpublished, by id
        scopes = {"pages_manage_posts", COMMENTING, "pages_read_engagement", READ_USERS, "pages_show_list"}
        super().__init__("facebook-token-for-tests", scopes | {"read_insights", "business_management"})

    @property
    def needs_https(self):
        return self.app_is_live

    @property
    def settings(self):
        own = {"kind": "facebook", "page": PAGE, "api_url": f"{self.url}/v25.0", "token": self.token}
        return own | {"min_gap": "0s", "settle": "0s"}

    def details(self, post_id):
        return Details(self.posts[post_id].get("parent"), self.posts[post_id].get("images", ()))

    def guard(self, request):
        if "oauth" in request.path or "oembed" in request.path:
            return None
        if (scopes := self.scopes_of(request.bearer)) is None:
            return error(190, "Error validating access token")
        if time.time() < self.throttled_until:
            return self._over_limit()
        if request.path.endswith(("/me", "/debug_token", "/accounts")):
            return None
        if re.search("reactions|comments|likes", request.query.get("fields", "")) and READ_USERS not in scopes:
            return error(10, f"This endpoint requires the '{READ_USERS}' permission")
        needed = "pages_read_engagement" if request.method == "GET" else "pages_manage_posts"
        is_comment = request.path.endswith("/comments") or "parent" in self.posts.get(request.path[7:], {})
        needed = COMMENTING if is_comment and request.method != "GET" else needed
        needed = "read_insights" if request.path.endswith("/insights") else needed
        return None if needed in scopes and AS_USER not in scopes else error(200, f"Requires {needed}", 403)

    def add(self, text, link=None, at=None, **more):
        id = f"{PAGE}_{next(self._ids)}"
        self.posts[id] = {"id": id, "text": text, "link": link, "at": at or time.time(), "likes": 0, **more}
        return self.posts[id]

    def _against_policy(self, text):
        subcode = next((subcode for words, subcode in self.banned.items() if words in text), None)
        return subcode and error(368, "The action attempted has been deemed abusive", error_subcode=subcode)

    def _view(self, post, request):
        fields = {
            "message": post["text"].strip(),
            "created_time": graph_time(post["at"]),
            "permalink_url": f"https://www.facebook.com/{post['id'].replace('_', '/posts/')}",
            "is_published": post.get("published", True),
            "reactions": {"data": [], "summary": {"total_count": post["likes"]}},
            "comments": {"data": [], "summary": {"total_count": 0}},
        }
        if post["link"]:
            fields["attachments"] = {"data": [{"unshimmed_url": post["link"].partition("?")[0]}]}
        if photos := [{"type": "photo"} for _ in post.get("images", ())]:
            album = {"type": "album", "subattachments": {"data": photos}}
            fields["attachments"] = {"data": [album] if photos[1:] else photos}
        fields["from"] = {"id": post.get("author", PAGE)}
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
        seen = [
            id for id in self.managed_pages if id != PAGE or not self.in_portfolio or "business_management" in scopes
        ]
        pages = [{"id": id, "access_token": token if id == PAGE else "another"} for id in seen]
        return self._page(request, sorted(pages, key=lambda page: page["id"], reverse=True), 2)

    @route("GET", r"/v25\.0/me")
    def me(self, request):
        return {"id": "555" if AS_USER in self.scopes_of(request.bearer) else PAGE}

    @route("GET", r"/v25\.0/debug_token")
    def describe_token(self, request):
        return self._token_facts(request)

    @route("GET", EMBED)
    def embed(self, request):
        """It needs no token, and shows only what anyone may see."""
        number = request.query["url"].rstrip("/").rpartition("/")[2]
        post = self.posts.get(number if request.path.endswith("video") else f"{PAGE}_{number}")
        if not (post and self.app_is_live and post.get("published", True)):
            return error(200, "Permissions error")
        return {"type": "rich", "provider_name": "Facebook", "html": '<div class="fb-post"></div>'}

    @route("POST", CREATE)
    def create(self, request):
        text, link = request.data.get("message", ""), request.data.get("link")
        if not 0 < len(text.encode("utf-16-le")) // 2 <= 63_206:
            return error(100, "Invalid parameter")
        if link and not link.startswith(("http://", "https://")):
            return error(1609005, "Error Posting Link")
        photos = [json.loads(value)["media_fbid"] for name, value in request.data.items() if "attached_media[" in name]
        if (photos and link) or not set(photos) <= self.photos.keys():
            return error(100, "Invalid parameter")
        if self.refuses_duplicates and self.posts and next(reversed(self.posts.values()))["text"] == text:
            return error(506, "Duplicate status message")
        return self._against_policy(text) or {
            "id": self.add(text, link, images=tuple(map(self.photos.get, photos)))["id"]
        }

    @route("POST", PHOTOS)
    def upload(self, request):
        form = {name: part.content for name, part in request.parts.items()}
        if not is_image(form.get("source", b"")):
            return error(324, "Missing or invalid image file")
        photo = attached(form["source"], form.get("alt_text_custom", b"").decode())
        if form.get("published") != b"false":
            return {"id": str(next(self._ids)), "post_id": self.add("", images=(photo,))["id"]}
        self.photos[id := str(next(self._ids))] = photo
        return {"id": id}

    @route("POST", COMMENTS)
    def comment(self, request, id):
        if id not in self.posts:
            return missing()
        if not 0 < len(text := request.data.get("message", "")) <= 8000:
            return error(100, "Invalid parameter")
        return self._against_policy(text) or {"id": self.add(text, parent=id)["id"]}

    @route("GET", COMMENTS)
    def comments(self, request, id):
        """Without `filter=stream`, Facebook leaves out whichever it likes."""
        if id not in self.posts:
            return missing()
        later = [each for each in self.comments_on(id) if each["id"] > request.query.get("after", "")]
        first_page = replace(request, query=request.query | {"after": ""})
        page = self._page(first_page, later if request.query.get("filter") == "stream" else [], 25)
        return page | {"data": [self._view(each, request) for each in page["data"]]}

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
        lifetime = {"post_media_view": 40, "post_total_media_view_unique": 25, "post_clicks": 4}
        if not set(names := request.query["metric"].split(",")) <= lifetime.keys():
            return error(100, "The value must be a valid insights metric")
        figures = [(name, "lifetime", lifetime[name]) for name in names] + [(name, "day", 0) for name in names]
        asked = [figure for figure in figures if request.query.get("period", figure[1]) == figure[1]]
        return {"data": [{"name": name, "period": period, "values": [{"value": n}]} for name, period, n in asked]}

    @route("POST", ONE_POST)
    def update(self, request, id):
        if id not in self.posts:
            return missing()
        if refusal := self._against_policy(request.data["message"]):
            return refusal
        self.posts[id]["text"] = request.data["message"]
        return {"success": True}

    @route("DELETE", ONE_POST)
    def delete(self, request, id):
        if id not in self.posts:
            return missing()
        self.delete_by_hand(id)
        return {"success": True}
