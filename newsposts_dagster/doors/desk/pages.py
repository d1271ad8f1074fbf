"""The request that a page is given, and its routes. Any module of this package that has a `pages` is served:

    pages = Pages()

    @pages.get("/things/{name}")
    def thing(visit: Visit, name: str) -> Response:
        return visit.render("thing.html", rows=load_rows(visit.db, name))

A page runs in a thread, on its own connection, and only for a signed-in editor. A POST has passed the CSRF check.
It is served once for each newsroom, to that newsroom's editors: the visit holds its config, tables and `root`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import IO, Any
from urllib.parse import urlsplit

from starlette.responses import HTMLResponse, RedirectResponse, Response

from newsposts_dagster.actions.access import Actor, Permission, approvable, listed_as, may, oversees_all
from newsposts_dagster.config import Config
from newsposts_dagster.core.clock import now, parse_chosen_time
from newsposts_dagster.core.database import Db
from newsposts_dagster.core.desk_paths import desk_path
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.core.newsrooms import MAIN
from newsposts_dagster.core.roles import Role
from newsposts_dagster.core.text import explain
from newsposts_dagster.doors.desk.banners import Banners, banners
from newsposts_dagster.doors.desk.switcher import Tab, tabs
from newsposts_dagster.doors.desk.templating import templates
from newsposts_dagster.review.view import Review
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store.needs import Need

Page = Callable[..., Response]

NO_ACTION = "the form names no action; reload the page"

TAKE_A_FILE: set[Page] = set()


class Pages:
    def __init__(self) -> None:
        self.routes: list[tuple[str, str, Page]] = []

    def get(self, path: str) -> Callable[[Page], Page]:
        return lambda page: self._add("GET", path, page)

    def post(self, path: str) -> Callable[[Page], Page]:
        return lambda page: self._add("POST", path, page)

    def upload(self, path: str) -> Callable[[Page], Page]:
        """A POST whose body is one file, with the CSRF token in a header. The page gets `visit.file`."""

        def add(page: Page) -> Page:
            TAKE_A_FILE.add(page)
            return self._add("POST", path, page)

        return add

    def _add(self, method: str, path: str, page: Page) -> Page:
        self.routes.append((method, path, page))
        return page


def root_of(config: Config, newsroom: str = MAIN) -> str:
    """What goes before each of the desk's paths: any path in `public_url`, then the newsroom's."""
    return urlsplit(config.public_url or "").path.rstrip("/") + desk_path(newsroom)


class RedirectWithFlash(RedirectResponse):
    """A redirect, with a flash message for the next page to show once."""

    def __init__(self, root: str, path: str, flash: str | None, story: str | None) -> None:
        super().__init__(root + path, 303)
        self.flash = flash and {"text": flash, "story": story, "root": root}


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
    path: str  # after `root`
    query: Mapping[str, str]
    form: Mapping[str, str] = field(default_factory=dict)  # line breaks are LF
    flash: Mapping[str, str] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    file: IO[bytes] | None = None  # an upload, on disk

    @property
    def config(self) -> Config:
        return self.home.config

    @property
    def acting(self) -> tuple[Db, Config, Actor]:
        """The first arguments of every action."""
        return self.db, self.config, Actor("desk", self.editor)

    @property
    def root(self) -> str:
        return self.root_of(self.home.name)

    def root_of(self, newsroom: str) -> str:
        return root_of(self.home.main.config, newsroom)

    @property
    def section(self) -> str:
        """This page in any newsroom, or the queue if it is about one story."""
        return self.path if self.method == "GET" and self.path.count("/") == 1 else "/"

    @property
    def role(self) -> Role | None:
        return editor.role if (editor := listed_as(self.config, self.acting[2])) else None

    def may(self, permission: str, need: Need | None = None) -> bool:
        """For choosing which buttons to show."""
        return may(self.config, self.acting[2], Permission[permission], need)

    def approvable(self, review: Review) -> list[str]:
        return approvable(self.config, self.acting[2], review.need, review.drafts)

    @property
    def may_open_dagster(self) -> bool:
        return oversees_all(self.home.main.config, self.acting[2])

    def tabs(self) -> list[Tab]:
        return tabs(self.db, self.home, self.editor)

    def banners(self) -> Banners:
        return banners(self.db, self.config)

    def number(self, field: str) -> int | None:
        """A version that the form carries, if it does."""
        if not (given := self.form.get(field, "")):
            return None
        if not (given.isascii() and given.isdigit() and len(given) < 18):
            raise Refused("the form is damaged; reload the page")
        return int(given)

    def chosen_time(self, field: str = "at") -> datetime:
        """In the config's time zone."""
        if not self.form.get(field):
            raise Refused("choose a date and time first")
        try:
            return parse_chosen_time(self.form[field], self.config.zone, now())
        except ValueError as error:
            raise Refused(explain(error)) from None

    def render(self, template: str, status: int = 200, **values: Any) -> Response:
        """Templates also get `visit`, `config` and `root`, and the filters of `templating.py`."""
        given = {"visit": self, "config": self.config, "root": self.root, **values}
        return HTMLResponse(templates().get_template(template).render(given), status)

    def go(self, path: str, flash: str | None = None, story: str | None = None) -> Response:
        return RedirectWithFlash(self.root, path, flash, story)
