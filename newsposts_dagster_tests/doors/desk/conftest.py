import re
from contextlib import closing

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe

from newsposts_dagster.core.secret_key import signin_link
from newsposts_dagster.doors.desk.server import serve_desk
from newsposts_dagster.runtime.home import Home

DAGSTER = "http://127.0.0.1:3000"  # only ever linked to


class ServedDesk:
    def __init__(self, room, url):
        self.room, self.url = room, url
        self.client = httpx.Client(base_url=url, follow_redirects=True)
        self.client.get(self.link())

    def link(self, to="/", editor="desk", **options):
        return signin_link(self.room.store, self.room.db, self.url, editor, to, **options)

    def get(self, path, **options):
        return self.client.get(path, **options)

    @property
    def csrf(self):
        return re.search(r'name="csrf" value="(.*?)"', self.get("/stories").text)[1]

    def post(self, path, fields=None, **options):
        return self.client.post(path, data={"csrf": self.csrf, **(fields or {})}, **options)


@pytest.fixture
def desk(room):
    """The room's desk, with a client that is signed in. In a browser: `page.goto(desk.link("/health"))`."""
    with serve_desk(lambda: Home(room.path, room.config, room.store), 0, DAGSTER) as url:
        served = ServedDesk(room, url)
        with closing(served.client):
            yield served


@pytest.fixture
def assert_sound(page):
    """The open page has no accessibility violation, does not scroll sideways, and broke no rule of the CSP."""
    faults = []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: faults.append(f"a dialog opened: {dialog.message}"))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))

    def check():
        results = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
        assert results.violations_count == 0, results.generate_report()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert faults == []

    return check
