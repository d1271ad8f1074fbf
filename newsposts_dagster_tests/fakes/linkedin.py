"""LinkedIn: "little" markup that cuts a post short, the id in a header, versions that retire, and short pages."""

import itertools
import math
import re
import time
from urllib.parse import unquote, urlencode

from newsposts_dagster_tests.fakes.oauth import FakeOAuthPlatform
from newsposts_dagster_tests.fakes.platform import Details, attached
from newsposts_dagster_tests.fakes.server import Response, answer, route

POSTS = "/rest/posts"
ONE_POST = r"/rest/posts/(urn%3Ali%3A\w+%3A\d+)"
COMMENTS = r"/rest/socialActions/(urn%3Ali%3A\w+%3A\d+)/comments"
ONE_COMMENT = COMMENTS + r"/(\d+)"
TOKEN = "/oauth/v2/accessToken"
ORGANISATION = "urn:li:organization:42"
MEMBER = "urn:li:person:Ab3dE"
COMMUNITY = {
    "w_organization_social",
    "r_organization_social",
    "rw_organization_admin",
    "w_member_social",
    "r_basicprofile",
}
NEEDS = {
    "/v2/userinfo": "openid",
    "/v2/me": "r_basicprofile",
    "/rest/organizations/42": "rw_organization_admin",
    "/rest/organizationalEntityShareStatistics": "rw_organization_admin",
}
MENTION = re.compile(r"(?<!\\)@\[((?:\\.|[^\]\\])+)\]\((urn:li:\w+:[\w-]+)\)")
UNTIL_RESERVED = re.compile(rf"(?:\\.|{MENTION.pattern}|" + r"#(?=\w)|[^\\|{}@\[\]()<>#*_~])*", re.DOTALL)
LONG_LINK = re.compile(r"https?://\S{19,}[\w/=]")


def _error(status, code, message="", **more):
    return Response({"status": status, "code": code, "message": message, **more}, status)


def _texts(commentary):
    """What readers see, and what the API gives back."""
    kept = UNTIL_RESERVED.match(commentary)[0]
    shown = re.sub(r"(?<!\\)#([^\W_]+)", r"{hashtag|\\#|\1}", LONG_LINK.sub("https://lnkd.in/eAb3dE6g", kept))
    text = re.sub(r"\\(.)", r"\1", MENTION.sub(r"\1", kept), flags=re.DOTALL)
    return {"text": text, "commentary": shown, "notified": [urn for _, urn in MENTION.findall(kept)]}


def _images_of(content):
    content = content or {}
    return [content["media"]] if "media" in content else content.get("multiImage", {}).get("images", [])


def _comment_texts(message):
    notified = [urn for each in message.get("attributes", ()) for of in each["value"].values() for urn in of.values()]
    return {"text": message["text"], "notified": notified, "message": message}


def _page(request, rows, view):
    start, count = int(request.query.get("start", 0)), int(request.query.get("count", 10))
    size = max(1, count - 3)  # a short page need not be the last
    found = list(itertools.islice(rows, start, start + size + 1))
    following = {"rel": "next", "href": f"{request.path}?{urlencode(request.query | {'start': start + size})}"}
    paging = {"start": start, "count": count, "links": [following] if found[size:] else []}
    return {"paging": paging, "elements": [view(row) for row in found[:size]]}


def _comment_view(comment):
    return {key: comment[key] for key in ("id", "actor", "message")} | {"created": {"time": int(comment["at"] * 1000)}}


class FakeLinkedIn(FakeOAuthPlatform):
    publishing = "POST", POSTS
    searching = "GET", POSTS
    replying = "POST", COMMENTS
    takes_replies = flat_replies = takes_images = True

    def __init__(self, author=ORGANISATION, community_app=False):
        """An organisation's app has the Community Management API, which rules out every other product."""
        self.author = author
        self.kind = "organization" if author == ORGANISATION else "member"
        self.member = "Ab3dE"
        self.versions = {"202610", "202612"}
        self.refuses_duplicates = True  # the real window is undocumented, so nothing may rely on it
        self.gives_refresh_tokens = False  # only to approved partners
        self.token_life = 60 * 86400
        self.image_status = "AVAILABLE"
        self.images = {}  # urn: bytes, or None before the upload
        self._ids = itertools.count(7_000_000_000_000_000_001)
        self._latest = {}  # commentary: urn
        scopes = COMMUNITY if community_app or author == ORGANISATION else {"w_member_social", "openid", "profile"}
        super().__init__("linkedin-token-for-tests", scopes)

    @property
    def settings(self):
        own = {"kind": "linkedin", "author": self.author, "api_url": self.url, "token": self.token}
        return own | {"min_gap": "0s", "settle": "0s"}

    def details(self, post_id):
        post = self.posts[post_id]
        images = (attached(self.images[each["id"]], each.get("altText")) for each in _images_of(post.get("content")))
        return Details(post.get("parent"), tuple(images))

    def throttled(self, until):
        """LinkedIn has no header of its own, so this is HTTP's."""
        body = _error(429, "TOO_MANY_REQUESTS", "Resource level throttle limit is reached.").body
        return lambda work: answer(429, body, Retry_After=max(0, math.ceil(until.timestamp() - time.time())))(work)

    def guard(self, request):
        if request.path.startswith("/oauth/"):
            return None
        if (scopes := self.scopes_of(request.bearer)) is None:
            return _error(401, "INVALID_ACCESS_TOKEN", "Invalid access token")
        if request.path.startswith("/rest/"):
            if request.headers.get("X-Restli-Protocol-Version") != "2.0.0" or "LinkedIn-Version" not in request.headers:
                return _error(400, "VERSION_MISSING")
            if request.headers["LinkedIn-Version"] not in self.versions:
                return _error(426, "NONEXISTENT_VERSION", "Requested version is not active")
        needed = NEEDS.get(request.path, f"{'r' if request.method == 'GET' else 'w'}_{self.kind}_social")
        if (request.path, needed) == (POSTS, "w_organization_social") and {needed, "w_member_social"} & scopes == {
            "w_member_social"
        }:
            return _error(400, "BAD_REQUEST", "Organization permissions must be used when using organization as author")
        return None if needed in scopes else _error(403, "ACCESS_DENIED", "Not enough permissions")

    def add(self, commentary, at=None, **fields):
        urn = f"urn:li:share:{next(self._ids)}"
        post = {"id": urn, "at": at or time.time(), "lifecycleState": "PUBLISHED", "likes": 0}
        self.posts[urn], self._latest[commentary] = post | _texts(commentary) | fields, urn
        return self.posts[urn]

    def _view(self, post):
        shown = {key: post[key] for key in ("id", "commentary", "lifecycleState", "content") if post.get(key)}
        return shown | {"author": self.author, "createdAt": int(post["at"] * 1000)}

    @route("GET", "/oauth/v2/authorization")
    def authorize(self, request):
        return self.consent(request)

    @route("POST", TOKEN)
    def grant(self, request):
        form = request.data
        if not self.knows_app(form):
            return Response({"error": "invalid_client"}, 401)
        renewing = form["grant_type"] == "refresh_token"
        if (scopes := self.refresh.get(form["refresh_token"]) if renewing else self.redeem(form)) is None:
            return Response({"error": "invalid_request"}, 400)
        given = {"access_token": self.issue(scopes, self.token_life), "expires_in": self.token_life}
        if self.gives_refresh_tokens and not renewing:
            given |= {"refresh_token": self.issue_refresh(scopes), "refresh_token_expires_in": 365 * 86400}
        return given

    @route("GET", "/v2/userinfo")
    def me(self, request):
        return {"sub": self.member}

    @route("GET", "/v2/me")
    def profile(self, request):
        return {"id": self.member}

    @route("GET", "/rest/organizations/42")
    def organisation(self, request):
        return {"id": 42}

    @route("POST", POSTS)
    def create(self, request):
        given = request.data
        commentary, article = given.get("commentary", ""), given.get("content", {}).get("article")
        if given.get("author") != self.author:
            return _error(403, "ACCESS_DENIED", "Field value validation failed: /author")
        if given.get("lifecycleState") != "PUBLISHED" or not {"visibility", "distribution"} <= given.keys():
            return _error(422, "MISSING_FIELD")
        if len(commentary.encode("utf-16-le")) > 6000:
            return _error(422, "FIELD_LENGTH_TOO_LONG", "commentary exceeds 3000 characters")
        if article is not None and not (article.get("source") and article.get("title")):
            return _error(422, "MISSING_FIELD", "/content/article/title is required")
        thumbnail = article and article.get("thumbnail")
        if thumbnail and not (self.images.get(thumbnail) and self.image_status == "AVAILABLE"):
            return _error(400, "INVALID_VALUE_FOR_FIELD", f"{thumbnail} is not available")
        images = _images_of(given.get("content"))
        if len(given.get("content", {})) > 1 or ("multiImage" in given.get("content", {}) and len(images) < 2):
            return _error(422, "INVALID_VALUE_FOR_FIELD", "/content")
        if any(each["id"] not in self.images or len(each.get("altText", "")) > 4086 for each in images):
            return _error(400, "INVALID_VALUE_FOR_FIELD", "/content/media")
        if any(not self.images[each["id"]] or self.image_status != "AVAILABLE" for each in images):
            return Response(b"", 201, {"x-restli-id": f"urn:li:share:{next(self._ids)}"})  # and it is never shown
        if self.refuses_duplicates and (earlier := self._latest.get(commentary)):  # even one since deleted
            details = {"inputErrors": [{"code": "DUPLICATE_POST"}]}
            return _error(422, "UNPROCESSABLE_ENTITY", f"Content is a duplicate of {earlier}", errorDetails=details)
        return Response(b"", 201, {"x-restli-id": self.add(commentary, content=given.get("content"))["id"]})

    @route("GET", POSTS)
    def find(self, request):
        query = request.query
        count = int(query.get("count", 10))
        if request.headers.get("X-RestLi-Method") != "FINDER" or query.get("q") != "author" or count > 100:
            return _error(400, "ILLEGAL_ARGUMENT")
        if query.get("author") != self.author:
            return _error(403, "ACCESS_DENIED")
        return _page(request, self.listed(), self._view)

    @route("GET", ONE_POST)
    def read(self, request, urn):
        return self._view(post) if (post := self.posts.get(unquote(urn))) else _error(404, "NOT_FOUND")

    @route("POST", ONE_POST)
    def update(self, request, urn):
        if request.headers.get("X-RestLi-Method") != "PARTIAL_UPDATE":
            return _error(400, "ILLEGAL_ARGUMENT")
        if not (post := self.posts.get(unquote(urn))):
            return _error(404, "NOT_FOUND")
        post |= _texts(request.data["patch"]["$set"]["commentary"])
        return Response(b"", 204)

    @route("DELETE", ONE_POST)
    def delete(self, request, urn):
        if unquote(urn) in self.posts:
            self.delete_by_hand(unquote(urn))
        return Response(b"", 204)

    def comment(self, parent, message, actor=None):
        id = str(next(self._ids))
        self.posts[id] = {"id": id, "at": time.time(), "parent": parent, "actor": actor or self.author}
        self.posts[id] |= _comment_texts(message)
        return id

    @route("POST", COMMENTS)
    def create_comment(self, request, urn):
        given = request.data
        if given.get("actor") != self.author:
            return _error(403, "ACCESS_DENIED")
        if unquote(urn) not in self.posts:
            return _error(404, "NOT_FOUND")
        if given.get("object") != unquote(urn) or not 0 < len(given["message"]["text"]) <= 1250:
            return _error(422, "INVALID_VALUE_FOR_FIELD")
        return Response(b"", 201, {"x-restli-id": self.comment(unquote(urn), given["message"])})

    @route("GET", COMMENTS)
    def list_comments(self, request, urn):
        if unquote(urn) not in self.posts:
            return _error(404, "NOT_FOUND")
        return _page(request, self.comments_on(unquote(urn)), _comment_view)

    def _find_comment(self, urn, id):
        return self.posts[id] if self.posts.get(id, {}).get("parent") == unquote(urn) else None

    @route("GET", ONE_COMMENT)
    def read_comment(self, request, urn, id):
        return _comment_view(comment) if (comment := self._find_comment(urn, id)) else _error(404, "NOT_FOUND")

    @route("POST", ONE_COMMENT)
    def update_comment(self, request, urn, id):
        if request.headers.get("X-RestLi-Method") != "PARTIAL_UPDATE" or request.query.get("actor") != self.author:
            return _error(400, "ILLEGAL_ARGUMENT")
        if not (comment := self._find_comment(urn, id)):
            return _error(404, "NOT_FOUND")
        comment |= _comment_texts(request.data["patch"]["message"]["$set"])
        return Response(b"", 204)

    @route("DELETE", ONE_COMMENT)
    def delete_comment(self, request, urn, id):
        if request.query.get("actor") != self.author:
            return _error(400, "ILLEGAL_ARGUMENT")
        if not self._find_comment(urn, id):
            return _error(404, "NOT_FOUND")
        del self.posts[id]
        return Response(b"", 204)

    @route("GET", "/rest/organizationalEntityShareStatistics")
    def statistics(self, request):
        post = self.posts[request.query["shares"].removeprefix("List(").removesuffix(")")]
        figures = dict.fromkeys(("impressionCount", "clickCount", "commentCount", "shareCount"), 0)
        return {"elements": [{"share": post["id"], "totalShareStatistics": figures | {"likeCount": post["likes"]}}]}

    @route("POST", "/rest/images")
    def begin_upload(self, request):
        if request.query != {"action": "initializeUpload"}:
            return _error(400, "ILLEGAL_ARGUMENT")
        if request.data["initializeUploadRequest"]["owner"] != self.author:
            return _error(403, "ACCESS_DENIED")
        number = len(self.images)
        self.images[f"urn:li:image:C{number}"] = None
        return {"value": {"uploadUrl": f"{self.url}/dms-uploads/C{number}", "image": f"urn:li:image:C{number}"}}

    @route("PUT", r"/dms-uploads/(\w+)")
    def upload(self, request, name):
        self.images[f"urn:li:image:{name}"] = request.body
        return Response(b"", 201)

    @route("GET", r"/rest/images/(urn%3Ali%3Aimage%3A\w+)")
    def image(self, request, urn):
        return {"status": self.image_status if self.images[unquote(urn)] else "WAITING_UPLOAD"}
