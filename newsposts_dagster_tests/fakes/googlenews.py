"""Google News: a search feed of wrapper links, and the two calls that resolve the new form, as seen from the EU."""

import base64
import hashlib
import json
from datetime import UTC, datetime
from xml.sax.saxutils import escape

from newsposts_dagster_tests.fakes.server import FakeServer, Response, route
from newsposts_dagster_tests.fakes.site import Story

STAMP = 1790000000


def article_id(payload):
    size = len(payload := payload.encode())
    length = bytes([size] if size < 128 else [size % 128 + 128, size // 128])
    return base64.urlsafe_b64encode(b"\x08\x13\x22" + length + payload + b"\xd2\x01\x00").decode().rstrip("=")


def _signature(article):
    return hashlib.sha256(article.encode()).hexdigest()[:16]


class FakeGoogleNews(FakeServer):
    def __init__(self):
        self.stories, self.targets = [], {}
        super().__init__()

    @property
    def settings(self):
        return {"kind": "googlenews", "name": "google", "query": "harbour & bridge", "api_url": self.url}

    @property
    def questions(self):
        return [request for request in self.requests if request.path != "/rss/search"]

    def guard(self, request):
        if request.path != "/rss/search" and "SOCS=CA" not in request.headers.get("Cookie", ""):
            return Response(b"", 302, {"Location": f"{self.url}/consent/m?continue={request.path}"})
        return None

    def publish(self, title, target, *, old_form=False):
        """With no target, the wrapper cannot be resolved."""
        article = article_id(target if old_form else f"AU_yqL{len(self.targets)}")
        self.targets[article] = target
        link = f"{self.url}/rss/articles/{article}?oc=5"
        summary = f'<a href="{link}">{escape(title)}</a>&nbsp;&nbsp;<font color="#6f6f6f">The Herald</font>'
        self.stories.append(Story(f"{title} - The Herald", link, summary, article, datetime.now(UTC)))
        return article

    @route("GET", "/rss/search")
    def search(self, request):
        items = "".join(story.xml() for story in self.stories)
        return f'<?xml version="1.0"?><rss version="2.0"><channel><title>Google News</title>{items}</channel></rss>'

    @route("GET", "/rss/articles/(.+)")
    def article(self, request, article):
        if "ceid" not in request.query:
            return Response(b"", 302, {"Location": "/consent"})
        return f'<html><c-wiz><div data-n-a-ts="{STAMP}" data-n-a-sg="{_signature(article)}"></div></c-wiz></html>'

    @route("POST", "/_/DotsSplashUi/data/batchexecute")
    def decode(self, request):
        [[[method, inner, _, _]]] = json.loads(request.data["f.req"])
        name, _, article, stamp, signature = json.loads(inner)
        if (method, name, stamp, signature) != ("Fbv4je", "garturlreq", STAMP, _signature(article)):
            return Response(b"", 400)
        result = self.targets[article] and json.dumps(["garturlres", self.targets[article], 1])
        return ")]}'\n\n" + json.dumps([["wrb.fr", "Fbv4je", result, None, None, None, "0"], ["di", 9]])
