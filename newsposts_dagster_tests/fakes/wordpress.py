"""A WordPress site's REST API: drafts, slugs that only locate, the trash, and a media library."""

import base64
import html
import itertools
import math
import re
from datetime import UTC, datetime, timedelta

from newsposts_dagster_tests.fakes.platform import FakePlatform
from newsposts_dagster_tests.fakes.server import Response, answer, route

API = "/wp-json/wp/v2"
POSTS = f"{API}/posts"
POST = rf"{POSTS}/(\d+)"
MEDIA = f"{API}/media"
TAGS = f"{API}/tags"
USER = 7


def error(code, status):
    return Response({"code": code, "message": code.replace("_", " "), "data": {"status": status}}, status)


def _stamp(time):
    return f"{time:%Y-%m-%dT%H:%M:%S}"


def readable(content):
    return html.unescape(re.sub(r"<[^>]*>", "", content))


class FakeWordPress(FakePlatform):
    publishing = "POST", POST
    searching = "GET", POST  # each send also reads the draft this way, before it publishes
    safe_to_repeat = True

    def __init__(self):
        self.password = "abcd EFGH 1234 ijkl MNOP 5678"
        self.pretty_permalinks = True
        self.capabilities = {"edit_posts", "publish_posts", "upload_files"}  # an Author's
        self.categories = {1: "Uncategorized", 5: "Ports &amp; ships", 6: "Ports &amp; ships abroad"}
        self.posts, self.media, self.comments, self.tags = {}, {}, {}, {}
        self._slugs = {}
        self._ids = itertools.count(812)
        self._revoked = False
        super().__init__()

    @property
    def settings(self):
        login = {"user": "desk", "password": self.password}
        return {"kind": "wordpress", "url": self.url, **login, "status": "publish", "min_gap": "0s", "settle": "0s"}

    @property
    def live(self):
        with self.lock:
            return {
                str(id): readable(post["content"]) for id, post in self.posts.items() if post["status"] == "publish"
            }

    def throttled(self, until):
        """Core has no limits; this is a host's firewall."""
        seconds = math.ceil((until - datetime.now(UTC)).total_seconds())
        return answer(429, "<h1>Too Many Requests</h1>", Retry_After=max(seconds, 0))

    def revoke(self):
        self._revoked = True

    def delete_by_hand(self, post_id):
        with self.lock:
            post = self.posts[int(post_id)]
            post["status"] = "trash"
            self._name(post, f"{post['slug']}__trashed")

    def edit_by_hand(self, post_id, **fields):
        self.posts[int(post_id)].update(fields, modified_gmt=_stamp(datetime.now(UTC) + timedelta(seconds=5)))

    def handle(self, request):
        if "rest_route" in request.query and request.path in ("/", "/index.php"):
            request.path = "/wp-json" + request.query.pop("rest_route")
        elif "name" in request.query:
            post = self.posts.get(self._slugs.get(request.query["name"]))
            return Response(post["content"]) if post and post["status"] == "publish" else Response("Not Found", 404)
        elif not self.pretty_permalinks:
            return Response("<h1>Not Found</h1>", 404)
        return super().handle(request)

    def guard(self, request):
        expected = "Basic " + base64.b64encode(f"desk:{self.password}".encode()).decode()
        if self._revoked or request.headers.get("Authorization") != expected:
            return error("incorrect_password", 401)
        return None

    def _name(self, post, wanted):
        self._slugs.pop(post.get("slug"), None)
        choices = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
        post["slug"] = next(slug for slug in choices if slug not in self._slugs)
        self._slugs[post["slug"]] = post["id"]

    def _view(self, post, context="edit"):
        link = f"{self.url}/{post['slug']}/" if post["status"] == "publish" else f"{self.url}/?p={post['id']}"
        texts = {
            name: {"rendered": post[name].replace("'", "&#8217;")} | ({"raw": post[name]} if context == "edit" else {})
            for name in ("title", "content")
        }
        return post | texts | {"link": link}

    def _refuse(self, given):
        if given.get("status", "draft") not in ("publish", "future", "draft", "pending", "private"):
            return error("rest_invalid_param", 400)
        if given.get("author", USER) != USER and "edit_others_posts" not in self.capabilities:
            return error("rest_cannot_edit_others", 403)
        if given.get("status") == "publish" and "publish_posts" not in self.capabilities:
            return error("rest_cannot_publish", 403)
        return None

    def _save(self, post, given):
        at = datetime.now(UTC)
        post |= {name: given[name] for name in ("status", "title", "content", "author", "date_gmt") if name in given}
        if "slug" in given and "slug" in post:
            self._name(post, given["slug"])
        post["modified_gmt"] = _stamp(at)
        if "categories" in given:  # unknown ids are dropped without a word, here and for the image
            post["categories"] = [id for id in given["categories"] if id in self.categories]
        if "tags" in given:
            post["tags"] = [id for id in given["tags"] if id in self.tags]
        if given.get("featured_media") in self.media:
            post["featured_media"] = given["featured_media"]
        if post["status"] == "publish" and post["date_gmt"] >= _stamp(at + timedelta(minutes=1)):
            post["status"] = "future"
        return self._view(post)

    @route("GET", f"{API}/users/me")
    def me(self, request):
        return {"id": USER, "name": "desk", "capabilities": dict.fromkeys(self.capabilities, True)}

    @route("GET", f"{API}/categories")
    def find_categories(self, request):
        search, include = request.query.get("search", "").lower(), request.query.get("include")
        found = ((id, name) for id, name in self.categories.items() if search in name.lower())
        return [{"id": id, "name": name} for id, name in found if include in (None, str(id))]

    @route("POST", TAGS)
    def create_tag(self, request):
        name = request.data["name"]
        for id, known in self.tags.items():
            if known.lower() == name.lower():
                return Response({"code": "term_exists", "data": {"status": 400, "term_id": id}}, 400)
        self.tags[id := len(self.tags) + 1] = name
        return Response({"id": id, "name": name}, 201)

    @route("POST", POSTS)
    def create(self, request):
        given = request.data
        if refusal := self._refuse(given):
            return refusal
        if not (given.get("title") or given.get("content")):
            return error("empty_content", 400)
        post = {"id": next(self._ids), "status": "draft", "title": "", "content": "", "author": USER}
        post |= {"categories": [1], "featured_media": 0, "date_gmt": _stamp(datetime.now(UTC))}
        self.posts[post["id"]] = post
        self._name(post, given.get("slug", str(post["id"])))
        return Response(self._save(post, given), 201)

    @route("GET", POSTS)
    def find(self, request):
        statuses = request.query.get("status", "publish").split(",")
        found = (self.posts.get(self._slugs.get(slug)) for slug in request.query["slug"].split(","))
        return [self._view(post, request.query.get("context")) for post in found if post and post["status"] in statuses]

    @route("GET", POST)
    def read(self, request, id):
        if not (post := self.posts.get(int(id))):
            return error("rest_post_invalid_id", 404)
        if post["author"] != USER and "edit_others_posts" not in self.capabilities:
            return error("rest_forbidden_context", 403)
        return self._view(post, request.query.get("context"))

    @route("POST", POST)
    def update(self, request, id):
        """A post in the trash comes back if it is given a status."""
        if not (post := self.posts.get(int(id))):
            return error("rest_post_invalid_id", 404)
        return self._refuse(request.data) or self._save(post, request.data)

    @route("DELETE", POST)
    def trash(self, request, id):
        if not (post := self.posts.get(int(id))):
            return error("rest_post_invalid_id", 404)
        if post["status"] == "trash":
            return error("rest_already_trashed", 410)
        self.delete_by_hand(id)
        return self._view(post)

    @route("POST", MEDIA)
    def upload(self, request):
        if "upload_files" not in self.capabilities:
            return error("rest_cannot_create", 403)
        if not (
            name := re.search(r'filename="(.+)\.(jpe?g|png|gif|webp)"', request.headers["Content-Disposition"] or "")
        ):
            return error("rest_upload_no_content_disposition", 400)
        id = next(self._ids)
        self.media[id] = {
            "id": id,
            "slug": request.query.get("slug", name[1]),
            "alt_text": request.query.get("alt_text"),
        }
        return Response(self.media[id], 201)

    @route("GET", MEDIA)
    def find_media(self, request):
        return [media for media in self.media.values() if media["slug"] == request.query.get("slug")]

    @route("GET", f"{API}/comments")
    def count_comments(self, request):
        return Response([], headers={"X-WP-Total": self.comments.get(int(request.query["post"]), 0)})
