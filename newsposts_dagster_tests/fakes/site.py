"""A news site: RSS feeds with validators, and a page for each story."""

import hashlib
import io
import random
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from xml.sax.saxutils import escape, quoteattr

import PIL.Image

from newsposts_dagster_tests.fakes.server import FakeServer, Response, route


def picture(size=(120, 63), kind="PNG"):
    """Noise, which does not compress."""
    packed = io.BytesIO()
    PIL.Image.frombytes("RGB", size, random.Random(0).randbytes(size[0] * size[1] * 3)).save(packed, kind)
    return packed.getvalue()


@dataclass
class Story:
    title: str
    link: str
    summary: str
    guid: str
    published: datetime | None

    def xml(self):
        date = f"<pubDate>{format_datetime(self.published)}</pubDate>" if self.published else ""
        return (
            f"<item><title>{escape(self.title)}</title><link>{escape(self.link)}</link>{date}"
            f'<guid isPermaLink="false">{escape(self.guid)}</guid>'
            f"<description>{escape(self.summary)}</description></item>"
        )


class FakeSite(FakeServer):
    def __init__(self):
        self.feeds = defaultdict(list)
        self.pages = {}  # path: body or Response
        super().__init__()

    def feed_url(self, feed="news"):
        return f"{self.url}/{feed}.xml"

    def publish(self, title, summary="", *, feed="news", link=None, guid=None, age=timedelta(minutes=5)):
        path = f"/story/{hashlib.sha256(f'{feed} {title}'.encode()).hexdigest()[:10]}"
        self.pages.setdefault(path, f"<html><body><h1>{escape(title)}</h1><p>{escape(summary)}</p></body></html>")
        published = None if age is None else datetime.now(UTC) - age
        story = Story(title, link or self.url + path, summary, guid or path, published)
        self.feeds[feed].insert(0, story)
        return story

    def article(self, story, *paragraphs, image=None, head="", **meta):
        """Give a story a full page. `image` is a body or Response; `image_alt="x"` is the tag `og:image:alt`."""
        path = story.link.removeprefix(self.url)
        if image is not None:
            meta["image"] = f"{path}/image"
            self.pages[meta["image"]] = image
        for name, value in meta.items():
            head += f'<meta property="og:{name.replace("_", ":")}" content={quoteattr(value)}>'
        text = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)
        self.pages[path] = (
            f'<!doctype html><html><head><meta charset="utf-8"><title>{escape(story.title)} | News</title>{head}</head>'
            f'<body><nav><a href="/">Front page</a></nav><article><h1>{escape(story.title)}</h1>{text}</article>'
            "<footer>All rights reserved</footer></body></html>"
        )

    @route("GET", "(/.*)")
    def get(self, request, path):
        if path in self.pages:
            return self.pages[path]
        if not path.endswith(".xml"):
            return Response("Not found", 404)
        items = "".join(story.xml() for story in self.feeds[path[1:-4]])
        body = f'<?xml version="1.0"?><rss version="2.0"><channel><title>News</title>{items}</channel></rss>'
        etag = f'"{hashlib.sha256(body.encode()).hexdigest()[:12]}"'
        if request.headers.get("If-None-Match") == etag:
            return Response(b"", 304)
        return Response(body, headers={"ETag": etag, "Content-Type": "application/rss+xml"})
