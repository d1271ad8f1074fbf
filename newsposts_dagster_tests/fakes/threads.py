"""Threads: containers that really fetch their images, emoji counted in bytes, and tokens that renew themselves."""

import re
import time
from urllib.parse import urlsplit

from newsposts_dagster_tests.fakes.graph import FakeGraph, download, error, graph_time, missing
from newsposts_dagster_tests.fakes.platform import Details
from newsposts_dagster_tests.fakes.server import Response, route

CREATE = r"/v1\.0/me/threads"
PUBLISH = r"/v1\.0/me/threads_publish"
LISTING = r"/v1\.0/me/(threads|replies)"
CONTAINER = r"/v1\.0/(179\d+)"
ONE_POST = r"/v1\.0/(180\d+)"
SCOPES = {
    f"threads_{scope}"
    for scope in ("basic", "content_publish", "manage_replies", "read_replies", "manage_insights", "delete")
}


def _length(text):
    is_emoji = re.compile("[\u2600-\u27bf\ufe0f\u200d\U0001f000-\U0001faff]").match
    return sum(len(each.encode()) if is_emoji(each) else 1 for each in text)


class FakeThreads(FakeGraph):
    publishing = "POST", PUBLISH
    searching = "GET", LISTING
    staging = "POST", CREATE
    safe_to_repeat = True
    takes_replies = True
    takes_images = True
    needs_https = True

    def __init__(self):
        self.account = "2500001"
        self.containers = {}
        self.becomes = "FINISHED"  # the state of a new container
        self.refuses_second_publish = False  # or answers with the same id: which one is undocumented
        self.most = {"posts": 250, "replies": 1000}
        super().__init__("threads-token-for-tests", SCOPES)

    @property
    def settings(self):
        own = {"kind": "threads", "api_url": f"{self.url}/v1.0", "token": self.token}
        return own | {"min_gap": "0s", "settle": "0s"}

    def details(self, post_id):
        return Details(self.posts[post_id]["parent"], self.posts[post_id]["images"])

    def guard(self, request):
        if not request.path.startswith("/v1.0/"):
            return None
        if self.scopes_of(request.bearer) is None:
            return error(190, "Error validating access token")
        return self._over_limit() if time.time() < self.throttled_until else None

    def _lacks(self, request, scope):
        allowed = f"threads_{scope}" in self.scopes_of(request.bearer)
        return None if allowed else error(10, "Application does not have permission for this action")

    @route("GET", "/oauth/authorize")
    def authorize(self, request):
        asked = request.query
        if " " in asked["scope"] or urlsplit(asked["redirect_uri"]).hostname in ("localhost", "127.0.0.1"):
            return Response("Bad request", 400)
        asked["scope"] = asked["scope"].replace(",", " ")
        return self.consent(request)

    @route("POST", "/oauth/access_token")
    def grant(self, request):
        if (scopes := self.redeem(request.data)) is None or not self.knows_app(request.data):
            return error(1, "Invalid verification code")
        return {"access_token": self.issue(scopes, 3600), "user_id": int(self.account)}

    @route("GET", "/(refresh_)?access_token")
    def lengthen(self, request, renewing):
        return self._lengthened(request.query, renewing, "th")

    @route("GET", r"/v1\.0/debug_token")
    def describe_token(self, request):
        return self._token_facts(request)

    @route("GET", r"/v1\.0/me")
    def me(self, request):
        return {"id": self.account, "username": "desk"}

    def _used(self, what):
        return sum(bool(post["parent"]) == (what == "replies") for post in self.posts.values())

    @route("GET", r"/v1\.0/me/threads_publishing_limit")
    def quota(self, request):
        figures = {}
        for prefix, what in (("", "posts"), ("reply_", "replies")):
            figures |= {f"{prefix}quota_usage": self._used(what), f"{prefix}config": {"quota_total": self.most[what]}}
        return {"data": [{name: figures[name] for name in request.query["fields"].split(",")}]}

    def _images(self, given):
        """None if they cannot be used."""
        if given["media_type"] == "CAROUSEL":
            children = [self.containers.get(id, {}) for id in given["children"].split(",")]
            usable = all(each.get("is_item") and each["state"] == "FINISHED" for each in children)
            return tuple(each["images"][0] for each in children) if usable and 2 <= len(children) <= 20 else None
        if given["media_type"] == "IMAGE":
            kind, digest = download(given["image_url"]) or (None, None)
            return ((digest, given.get("alt_text", "")),) if kind in ("image/jpeg", "image/png") else None
        return ()

    @route("POST", CREATE)
    def create(self, request):
        given = request.data
        text, link, parent = given.get("text", ""), given.get("link_attachment"), given.get("reply_to_id")
        if refusal := self._lacks(request, "manage_replies" if parent else "content_publish"):
            return refusal
        if _length(text) > 500 or len(given.get("alt_text", "")) > 1000:
            return error(100, "Param text must be at most 500 characters long.")
        if (link and given["media_type"] != "TEXT") or "auto_publish_text" in given:
            return error(100, "Invalid parameter")
        if parent and parent not in self.posts:
            return error(100, "Param reply_to_id is not a valid threads_media ID")
        images, fault = self._images(given), None
        if images is None:
            fault = "FAILED_DOWNLOADING_MEDIA"
        elif len({*re.findall(r"https?://\S+", text), link} - {None}) > 5:
            fault = "THREADS_API__LINK_LIMIT_EXCEEDED"
        content = {"text": text, "link": link, "parent": parent, "images": images, "fault": fault}
        id = f"179{next(self._ids)}"
        is_item = given.get("is_carousel_item") == "true"
        self.containers[id] = content | {"state": "ERROR" if fault else self.becomes, "is_item": is_item}
        return {"id": id}

    @route("GET", CONTAINER)
    def status(self, request, id):
        if not (container := self.containers.get(id)):
            return missing()
        if not set(request.query["fields"].split(",")) <= {"id", "status", "error_message"}:
            return error(100, "Tried accessing nonexisting field")
        why = {"error_message": container["fault"]} if container["fault"] else {}
        return {"id": id, "status": container["state"]} | why

    @route("POST", PUBLISH)
    def publish(self, request):
        if (container := self.containers.get(request.data.get("creation_id"))) is None or container["is_item"]:
            return missing()
        if container["state"] == "PUBLISHED":
            return error(1, "An unknown error occurred") if self.refuses_second_publish else {"id": container["post"]}
        if container["state"] != "FINISHED":
            return error(24, "The requested resource does not exist", error_subcode=4279009)
        if self._used(what := "replies" if container["parent"] else "posts") >= self.most[what]:
            return error(9, "User is performing too many actions")
        id = f"180{next(self._ids)}"
        self.posts[id] = container | {"id": id, "at": time.time()}
        container |= {"state": "PUBLISHED", "post": id}
        return {"id": id}

    def _view(self, post, request):
        fields = {
            "text": re.sub(r"#(?=[^\W\d])", "", post["text"], count=1),  # the topic
            "timestamp": graph_time(post["at"]),
            "permalink": f"https://www.threads.net/@desk/post/{post['id']}",
            "link_attachment_url": post["link"],
            "replied_to": post["parent"] and {"id": post["parent"]},
        }
        asked = request.query.get("fields", "").split(",")
        return {"id": post["id"]} | {key: value for key, value in fields.items() if key in asked and value}

    @route("GET", LISTING)
    def published(self, request, what):
        if what == "replies" and (refusal := self._lacks(request, "read_replies")):
            return refusal
        listed = self.listed(float(request.query.get("since", 0)))
        wanted = (post for post in listed if bool(post["parent"]) == (what == "replies"))
        page = self._page(request, wanted, min(100, int(request.query["limit"])))
        return page | {"data": [self._view(post, request) for post in page["data"]]}

    @route("GET", ONE_POST)
    def read(self, request, id):
        return self._view(self.posts[id], request) if id in self.posts else missing()

    @route("GET", ONE_POST + "/insights")
    def insights(self, request, id):
        figures = {"views": 90, "likes": 12, "replies": 3, "reposts": 2, "quotes": 1, "shares": 4}
        data = [{"name": name, "values": [{"value": figures[name]}]} for name in request.query["metric"].split(",")]
        return self._lacks(request, "manage_insights") or {"data": data}

    @route("DELETE", ONE_POST)
    def delete(self, request, id):
        if id not in self.posts:
            return missing()
        return self._lacks(request, "delete") or {"success": True, "deleted_id": self.posts.pop(id)["id"]}
