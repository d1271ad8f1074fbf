"""The services that sources read, each built from its documented contract. All list the same `Story` values."""

import base64
import json
import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from html import escape

from newsposts_dagster_tests.fakes.server import FakeServer, Response, route


@dataclass
class Story:
    number: int
    title: str
    link: str
    points: int
    time: datetime
    author: str = "ada"

    @property
    def iso(self):
        return f"{self.time:%Y-%m-%dT%H:%M:%SZ}"


class FakeService(FakeServer):
    keys: dict  # the fewest that the kind needs
    listing: tuple  # the method and path of the call that lists stories
    page_size: int
    WAIT = 120  # seconds, in every `throttle`

    def __init__(self):
        self.stories = []
        self.junk = []  # goes in front of each page's results
        self.revoked = False
        super().__init__()

    @property
    def settings(self):
        return self.keys | {"api_url": self.url}

    @property
    def listings(self):
        return self.calls(*self.listing)

    def publish(self, title="Port reopens", points=9, age=timedelta(minutes=5)):
        number, at = len(self.stories) + 1, datetime.now(UTC).replace(microsecond=0) - age
        self.stories.append(Story(number, title, f"{self.url}/story/{number}", points, at))
        return self.stories[-1]

    def fill(self, number):
        for index in range(number):
            self.publish(f"Story {index}")

    def page(self, start, size, after=None):
        """The rows of one page, and where the next starts if there is one."""
        start, size = int(start), int(size)
        stories = [story for story in self.stories if after is None or story.time > after]
        rows = self.junk + [self.row(story) for story in stories[start : start + size]]
        return rows, str(start + size) if start + size < len(stories) else None

    def throttle(self):
        return Response("Retry later", 429, {"Retry-After": self.WAIT})

    def guard(self, request):
        """A service without credentials can still shut a client out."""
        return Response("<html>Blocked</html>", 403) if self.revoked else None


class FakeHackerNews(FakeService):
    keys = {"kind": "hackernews", "query": "AI"}
    listing = "GET", "/api/v1/search(?:_by_date)?"
    page_size = 100

    def row(self, story):
        return {
            "objectID": str(story.number),
            "title": story.title,
            "url": story.link,
            "author": story.author,
            "points": story.points,
            "created_at_i": int(story.time.timestamp()),
        }

    @route(*listing)
    def search(self, request):
        query = request.query
        after = re.fullmatch(r"created_at_i>(\d+)", query.get("numericFilters", "created_at_i>0"))
        if not after or query.get("tags") not in ("story", "front_page"):
            return Response({"code": 400, "message": "invalid numeric attribute(points)"}, 400)
        number, size = int(query.get("page", 0)), int(query.get("hitsPerPage", 20))
        hits, more = self.page(number * size, size, datetime.fromtimestamp(int(after[1]), UTC))
        return {"hits": hits, "page": number, "nbPages": number + 1 + bool(more)}


class FakeDevTo(FakeService):
    keys = {"kind": "devto"}
    listing = "GET", "/api/articles"
    page_size = 100

    def __init__(self):
        self.times = []
        super().__init__()

    def row(self, story):
        return {
            "id": story.number,
            "title": story.title,
            "description": "More",
            "url": f"{self.url}/ada/{story.number}",
            "canonical_url": story.link,
            "published_at": story.iso,
            "public_reactions_count": story.points,
            "user": {"name": story.author, "user_id": 7, "website_url": None},
        }

    @route(*listing)
    def articles(self, request):
        self.times.append(time.monotonic())
        if sum(at > self.times[-1] - 1 for at in self.times) > 3:
            return self.throttle()
        size = int(request.query.get("per_page", 30))
        return self.page((int(request.query.get("page", 1)) - 1) * size, size)[0]


class FakeGitHub(FakeService):
    keys = {"kind": "github", "query": "topic:llm", "token": "ghp_sesame_0123456789"}
    listing = "GET", "/search/repositories"
    page_size = 30

    def row(self, story):
        return {
            "id": story.number,
            "full_name": f"{story.author}/r{story.number}",
            "html_url": story.link,
            "description": story.title,
            "stargazers_count": story.points,
            "created_at": story.iso,
        }

    def throttle(self):
        headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + self.WAIT}
        return Response({"message": "API rate limit exceeded"}, 403, headers)

    def guard(self, request):
        if request.bearer and (self.revoked or request.bearer != self.keys["token"]):
            return Response({"message": "Bad credentials"}, 401)
        return None

    @route("GET", "/trending(?:/[^/]+)?")
    def trending(self, request):
        rows = "".join(
            f'<article class="Box-row"><h2 class="h3"><a href="/{story.author}/r{story.number}"><svg></svg>\n'
            f'<span class="text-normal">\n  {story.author} /\n</span>\n r{story.number}</a></h2>'
            f'<p class="col-9">\n {escape(story.title)}\n</p><div><span itemprop="programmingLanguage">C</span>'
            f'<a href="stargazers">98,765</a><span class="float-sm-right">{story.points:,} stars today</span></div>'
            "</article>"
            for story in self.stories[:25]
        )
        return f"<!DOCTYPE html><html><body><main>{rows}</main></body></html>"

    @route(*listing)
    def search(self, request):
        if not (created := re.search(r"created:>(\d{4}-\d\d-\d\d)$", request.query.get("q", ""))):
            return Response({"message": "Validation Failed"}, 422)
        after = datetime.fromisoformat(f"{created[1]}T23:59:59Z")
        number, size = int(request.query.get("page", 1)), min(int(request.query.get("per_page", 30)), 100)
        items, more = self.page((number - 1) * size, size, after)
        link = {"Link": f'<{self.url}/search/repositories?page={number + 1}>; rel="next"'} if more else {}
        return Response({"total_count": len(self.stories), "incomplete_results": False, "items": items}, 200, link)


class FakeProductHunt(FakeService):
    keys = {"kind": "producthunt", "client_id": "hunt-sesame-id", "client_secret": "hunt-sesame-secret"}
    listing = "POST", "/v2/api/graphql"
    page_size = 20
    TOKEN = "hunt-sesame-token"

    def row(self, story):
        node = {"id": str(story.number), "name": "Gizmo", "tagline": story.title, "description": None}
        node |= {"url": story.link, "votesCount": story.points, "createdAt": story.iso, "user": {"name": story.author}}
        return {"node": node}

    def throttle(self):
        error = {"error": "rate_limit_reached", "details": {"reset_in": self.WAIT}}
        return Response({"data": None, "errors": [error]}, 429)

    def guard(self, request):
        return None if "json" in request.headers.get("Content-Type", "") else Response("Not JSON", 400)

    @route("POST", "/v2/oauth/token")
    def token(self, request):
        wanted = {key: self.keys[key] for key in ("client_id", "client_secret")} | {"grant_type": "client_credentials"}
        if self.revoked or request.data != wanted:
            return Response({"error": "invalid_client"}, 401)
        return {"access_token": self.TOKEN, "token_type": "Bearer"}

    @route(*listing)
    def graphql(self, request):
        if self.revoked or request.bearer != self.TOKEN:
            return Response({"data": None, "errors": [{"error": "invalid_oauth_token"}]}, 401)
        argument = r'(\w+): ("(?:[^"\\]|\\.)*"|\w+)'
        call = re.match(rf"{{ posts\((?:{argument}(?:, )?)+\) {{", request.data["query"])
        given = dict(re.findall(argument, call[0])) if call else {}
        if not given or given.keys() - {"first", "after", "postedAfter", "topic", "featured", "order"}:
            return {"errors": [{"message": "Parse error"}]}
        self.arguments = given = {name: json.loads(value) if '"' in value else value for name, value in given.items()}
        after = datetime.fromisoformat(given["postedAfter"])
        edges, more = self.page(given.get("after", 0), min(int(given["first"]), 20), after)
        return {"data": {"posts": {"edges": edges, "pageInfo": {"hasNextPage": bool(more), "endCursor": more or "MQ"}}}}


class FakeReddit(FakeService):
    keys = {"kind": "reddit", "subreddit": "news", "client_id": "red-sesame-id", "client_secret": "red-sesame-secret"}
    listing = "GET", r"/r/(\w+)/(?:top|hot|new)"
    page_size = 100
    TOKEN = "red-sesame-token"

    def row(self, story):
        post = {"id": f"a{story.number}", "title": story.title, "author": story.author, "url": story.link}
        post |= {"permalink": f"/r/news/comments/a{story.number}/t/", "is_self": False, "stickied": False}
        return {"kind": "t3", "data": post | {"score": story.points, "created_utc": story.time.timestamp()}}

    def throttle(self):
        return Response("<html>Slow down</html>", 429, {"x-ratelimit-remaining": "0.0", "x-ratelimit-reset": self.WAIT})

    def guard(self, request):
        return None

    @route("POST", "/api/v1/access_token")
    def token(self, request):
        pair = base64.b64encode("{client_id}:{client_secret}".format(**self.keys).encode()).decode()
        if request.headers.get("Authorization") != f"Basic {pair}":
            return Response({"message": "Unauthorized", "error": 401}, 401)
        if self.revoked or request.data != {"grant_type": "client_credentials"}:
            return {"error": "invalid_grant"}
        return {"access_token": self.TOKEN, "token_type": "bearer", "expires_in": 86400}

    @route("GET", "/subreddits/search")
    def subreddits(self, request):
        return {"kind": "Listing", "data": {"after": None, "children": []}}

    @route(*listing)
    def posts(self, request, subreddit):
        if request.bearer != self.TOKEN:
            return Response("<html>No</html>", 401, {"www-authenticate": 'Bearer error="invalid_token"'})
        if subreddit != "news":
            return Response(b"", 302, {"Location": f"/subreddits/search?q={subreddit}"})
        children, more = self.page(request.query.get("after", 0), min(int(request.query.get("limit", 25)), 100))
        listing = json.dumps({"kind": "Listing", "data": {"after": more, "children": children}})
        return json.loads(listing if request.query.get("raw_json") == "1" else escape(listing, quote=False))


class FakeYouTube(FakeService):
    keys = {"kind": "youtube", "query": "AI", "api_key": "AIza-sesame-0123456789"}
    listing = "GET", "/youtube/v3/search"
    page_size = 50

    def row(self, story):
        snippet = {"title": escape(story.title), "channelTitle": story.author, "publishedAt": story.iso}
        return {"id": {"kind": "youtube#video", "videoId": f"v{story.number:010}"}, "snippet": snippet}

    @staticmethod
    def error(status, message, reason):
        return {"error": {"code": status, "message": message, "errors": [{"reason": reason}]}}

    def throttle(self):
        return Response(self.error(429, "Too many requests", "rateLimitExceeded"), 429, {"Retry-After": self.WAIT})

    def guard(self, request):
        if self.revoked or request.headers.get("X-Goog-Api-Key") != self.keys["api_key"]:
            error = {"code": 400, "message": "Not valid", "details": [{"reason": "API_KEY_INVALID"}]}
            return Response({"error": error}, 400)
        return None

    @route(*listing)
    def search(self, request):
        query = request.query
        if (query.get("part"), query.get("type")) != ("snippet", "video") or int(query.get("maxResults", 5)) > 50:
            return Response(self.error(400, "Invalid argument", "badRequest"), 400)
        after = datetime.fromisoformat(query["publishedAfter"])
        items, more = self.page(query.get("pageToken", 0), query.get("maxResults", 5), after)
        return {"items": items} | ({"nextPageToken": more} if more else {})

    @route("GET", "/youtube/v3/videos")
    def videos(self, request):
        views = {f"v{story.number:010}": str(story.points) for story in self.stories}
        asked = request.query["id"].split(",")
        return {"items": [{"id": key, "statistics": {"viewCount": views[key]}} for key in asked if key in views]}


class FakeYouTubeChannel(FakeService):
    keys = {"kind": "youtube", "channel_id": "UC0123456789abcdefghijkl"}
    listing = "GET", "/feeds/videos.xml"

    @route(*listing)
    def feed(self, request):
        if request.query.get("channel_id") != self.keys["channel_id"]:
            return Response("<html>Not found</html>", 404)
        entries = "".join(
            f"<entry><id>yt:video:v{story.number}</id><yt:videoId>v{story.number}</yt:videoId>"
            f'<title>{escape(story.title)}</title><link rel="alternate" href="{story.link}"/>'
            f"<author><name>{story.author}</name></author><published>{story.iso}</published>"
            "<media:group><media:description>More</media:description></media:group></entry>"
            for story in self.stories[-15:]
        )
        spaces = 'xmlns:yt="http://www.youtube.com/xml/schemas/2015" xmlns:media="http://search.yahoo.com/mrss/"'
        body = f'<feed {spaces} xmlns="http://www.w3.org/2005/Atom"><title>A channel</title>{entries}</feed>'
        return Response(body, headers={"Content-Type": "text/xml; charset=UTF-8"})


class FakeMedium(FakeService):
    keys = {"kind": "medium", "tag": "ai"}
    listing = "GET", "/feed/tag/([a-z0-9-]+)"

    @route(*listing)
    def feed(self, request, tag):
        items = "".join(
            f"<item><title><![CDATA[{story.title}]]></title><link>{story.link}?source=rss------{tag}-5</link>"
            f'<guid isPermaLink="false">{self.url}/p/{story.number:x}</guid><dc:creator>{story.author}</dc:creator>'
            f"<pubDate>{format_datetime(story.time)}</pubDate></item>"
            for story in self.stories[-10:]
        )
        space = 'xmlns:dc="http://purl.org/dc/elements/1.1/"'
        body = f'<rss {space} version="2.0"><channel><title>{tag} on Medium</title>{items}</channel></rss>'
        return Response(body, headers={"Content-Type": "text/xml; charset=UTF-8"})
