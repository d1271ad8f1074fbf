"""The demo: a fresh home, and a sample news site on loopback that feeds the real pipeline."""

import json
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

from newsposts_dagster.config import CONFIG_FILE
from newsposts_dagster.core.clock import now

DEMO_FOLDER = "newsposts-demo"


def _sample(name: str) -> str:
    return resources.files("newsposts_dagster.runtime.up").joinpath(f"samples/{name}").read_text(encoding="utf-8")


def _pages(site: str) -> dict[str, tuple[str, str]]:
    """Path: content type and body."""
    pages, feeds = {}, dict[str, list[dict[str, str]]]()
    for story in json.loads(_sample("stories.json")):
        path = f"/{story['outlet']}/{story['slug']}"
        title, body = escape(story["title"]), "".join(f"<p>{escape(text)}</p>" for text in story["paragraphs"])
        pages[path] = "text/html", f"<!doctype html><title>{title}</title><article><h1>{title}</h1>{body}</article>"
        feeds.setdefault(story["outlet"], []).append(
            {
                "id": path,
                "url": site + path,
                "title": story["title"],
                "summary": story["paragraphs"][0],
                "date_published": (now() - timedelta(minutes=story["minutes_old"])).isoformat(),
            }
        )
    for outlet, items in feeds.items():
        feed = {"version": "https://jsonfeed.org/version/1.1", "title": outlet, "items": items}
        pages[f"/{outlet}/feed.json"] = "application/feed+json", json.dumps(feed)
    return pages


@contextmanager
def demo_site(home: Path) -> Iterator[None]:
    """Start the site, and make `home` a new home that reads it. The caller holds the home's `up` lock."""

    class SampleSite(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            kind, body = pages.get(self.path, ("text/plain", "Not found"))
            self.send_response(200 if self.path in pages else 404)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_: Any, **__: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), SampleSite) as server:
        site = f"http://127.0.0.1:{server.server_port}"
        pages = _pages(site)
        for stored in ("postgres", "outbox"):
            shutil.rmtree(home / "data" / stored, ignore_errors=True)
        (home / CONFIG_FILE).write_text(Template(_sample("demo.yaml")).substitute(site=site), encoding="utf-8")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
