"""The request that a page is given, and its routes. Any module of this package that has a `pages` is served:

    pages = Pages()

    @pages.get("/things/{name}")
    def thing(visit: Visit, name: str) -> Response:
        return visit.render("thing.html", rows=load_rows(visit.db, name))

A page runs in a thread, on its own connection, and only for a signed-in editor. A POST has passed the CSRF check.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from starlette.responses import HTMLResponse, RedirectResponse, Response

from newsposts_dagster.actions.access import Actor
from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import now, parse_chosen_time
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.text import explain
from newsposts_dagster.doors.desk.banners import Banners, banners
from newsposts_dagster.doors.desk.templating import templates
from newsposts_dagster.runtime.home import Home

Page = Callable[..., Response]

NO_ACTION = "the form names no action; reload the page"


class Pages:
    def __init__(self) -> None:
        self.routes: list[tuple[str, str, Page]] = []

    def get(self, path: str) -> Callable[[Page], Page]:
        return lambda page: self._add("GET", path, page)

    def post(self, path: str) -> Callable[[Page], Page]:
        return lambda page: self._add("POST", path, page)

    def _add(self, method: str, path: str, page: Page) -> Page:
        self.routes.append((method, path, page))
        return page


def root_of(config: Config) -> str:
    """What goes before each of the desk's paths: the path of `public_url`, which is usually empty."""
    return urlsplit(config.public_url or "").path.rstrip("/")


class RedirectWithFlash(RedirectResponse):
    """A redirect, with a flash message for the next page to show once."""

    def __init__(self, url: str, flash: str | None, story: str | None) -> None:
        super().__init__(url, 303)
        self.flash = flash and {"text": flash, "story": story}


@dataclass(frozen=True)
class Visit:
    """One request of a signed-in editor."""

    home: Home
    db: Db
    editor: str
    csrf: str
    session_id: str
    dagster_url: str
    method: str
    path: str
    query: Mapping[str, str]
    form: Mapping[str, str] = field(default_factory=dict)  # line breaks are LF
    flash: Mapping[str, str] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def config(self) -> Config:
        return self.home.config

    @property
    def acting(self) -> tuple[Db, Config, Actor]:
        """The first arguments of every action."""
        return self.db, self.config, Actor("desk", self.editor)

    def banners(self) -> Banners:
        return banners(self.db, self.config)

    def number(self, field: str) -> int | None:
        """A version that the form carries, if it does."""
        if not (given := self.form.get(field, "")):
            return None
        if not (given.isascii() and given.isdigit() and len(given) < 18):
            raise Refused("the form is damaged; reload the page")
        return int(given)

    def chosen_time(self) -> datetime:
        """The form's `at`, in the config's time zone."""
        if not self.form.get("at"):
            raise Refused("choose a date and time first")
        try:
            return parse_chosen_time(self.form["at"], self.config.zone, now())
        except ValueError as error:
            raise Refused(explain(error)) from None

    def render(self, template: str, status: int = 200, **values: Any) -> Response:
        """Templates also get `visit`, `config` and `root`, and the filters of `templating.py`."""
        given = {"visit": self, "config": self.config, "root": root_of(self.config), **values}
        return HTMLResponse(templates().get_template(template).render(given), status)

    def go(self, path: str, flash: str | None = None, story: str | None = None) -> Response:
        return RedirectWithFlash(root_of(self.config) + path, flash, story)
