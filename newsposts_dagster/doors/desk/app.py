"""The web application: it signs editors in, and runs each page for one of them."""

import hmac
import importlib
import logging
import pkgutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO
from urllib.parse import quote

import psycopg
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from newsposts_dagster.core.database import Store, in_newsroom
from newsposts_dagster.core.desk_paths import PREFIX
from newsposts_dagster.core.errors import NewspostsError
from newsposts_dagster.core.newsrooms import MAIN
from newsposts_dagster.core.text import explain, printable
from newsposts_dagster.doors import hooks
from newsposts_dagster.doors.api.app import api_route
from newsposts_dagster.doors.desk.files import file_route
from newsposts_dagster.doors.desk.forms import read_form, read_upload
from newsposts_dagster.doors.desk.guard import Guard
from newsposts_dagster.doors.desk.pages import TAKE_A_FILE, Page, RedirectWithFlash, Visit, root_of
from newsposts_dagster.doors.desk.sessions import Sessions
from newsposts_dagster.doors.desk.switcher import newsrooms_of
from newsposts_dagster.doors.desk.templating import STATIC, templates
from newsposts_dagster.doors.desk.wording import words
from newsposts_dagster.runtime.health.monitor import anonymous_health
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store.desk_sessions import is_open

log = logging.getLogger(__name__)

DATABASE_AWAY = "The database is away", "The desk cannot reach its database. Try again in a moment."


def all_routes() -> Iterator[tuple[str, str, Page]]:
    for found in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if pages := getattr(importlib.import_module(f"{__package__}.{found.name}"), "pages", None):
            yield from pages.routes


class Desk:
    def __init__(self, current_home: Callable[[], Home], dagster_url: str) -> None:
        self._current_home, self._dagster_url = current_home, dagster_url
        self._sessions = Sessions(current_home().store)

    def app(self) -> ASGIApp:
        in_each = [
            Mount("/static", StaticFiles(directory=STATIC)),
            file_route(self._store_of),
            self._route("POST", "/signout", self._sign_out),
            *(self._route(*route) for route in all_routes()),
        ]
        routes = [
            Route("/signin", self._sign_in),
            Route("/healthz", self._health),
            api_route(self._current_home),
            Mount("/hooks", Starlette(routes=hooks.routes(self._current_home))),  # its errors are not the desk's pages
            *in_each,
            Mount(f"{PREFIX}/{{newsroom}}", routes=in_each),
        ]
        return Guard(Starlette(routes=routes, exception_handlers={HTTPException: self._no_page}), self._current_home)

    def _store_of(self, newsroom: str) -> Store | None:
        return home.store if (home := self._current_home().newsrooms.get(newsroom)) else None

    def _route(self, method: str, path: str, page: Page) -> Route:
        async def endpoint(request: Request) -> Response:
            if method == "POST" and not await run_in_threadpool(self._may_be_signed_in, request):
                return self._signed_out()  # before any of the body is read
            if page in TAKE_A_FILE:
                return await self._upload(page, request)
            form = await read_form(request) if method == "POST" else {}
            return await run_in_threadpool(self._visit, page, request, form)

        return Route(path, endpoint, methods=[method])

    async def _upload(self, page: Page, request: Request) -> Response:
        form = {"csrf": request.headers.get("x-csrf-token", "")}
        if refusal := await run_in_threadpool(self._refuse_forged, request, form):
            return refusal  # before any of the file is read
        with tempfile.TemporaryFile() as file:
            await read_upload(request, file)
            return await run_in_threadpool(self._visit, page, request, form, file)

    def _refuse_forged(self, request: Request, form: Mapping[str, str]) -> Response | None:
        session = self._sessions.claimed(request, self._current_home().config)
        if session and hmac.compare_digest(form.get("csrf", "").encode(), session.csrf.encode()):
            return None
        return self._notice(403, "Nothing was changed", "That page is from an earlier sign-in. Reload it.", form)

    def _may_be_signed_in(self, request: Request) -> bool:
        """While the database is away a good cookie is enough to be told so, and to be given back what was typed."""
        try:
            return self._sessions.of(request, self._current_home().config) is not None
        except psycopg.OperationalError:
            return True

    def _signed_out(self) -> Response:
        return self._notice(401, "Sign in to the desk")

    def _visit(self, page: Page, request: Request, form: dict[str, str], file: IO[bytes] | None = None) -> Response:
        home = self._current_home()
        if not (session := self._sessions.claimed(request, home.config)):
            return self._signed_out()
        if request.method == "POST" and (refusal := self._refuse_forged(request, form)):
            return refusal
        given = {key: printable(value) for key, value in request.path_params.items()}
        named, own = given.pop("newsroom", None), newsrooms_of(home, session.editor)
        room = own.get(named or MAIN)
        flash = self._sessions.flash(request) if request.method == "GET" else None
        if flash and flash.get("root") != root_of(home.config, named or MAIN):  # it is for another tab
            flash = None
        try:
            # A new connection each time, so a restart of Postgres leaves nothing stale.
            with (room or home).store.connect() as db:
                with in_newsroom(db, MAIN):
                    if not is_open(db, session.id):
                        return self._signed_out()
                if not room:
                    # An address of main leads on to the editor's own newsroom, unless it names one of main's stories.
                    leads_on = not named and request.method == "GET" and not (given and MAIN in home.newsrooms)
                    return self._turn_away(request, next(iter(own), None) if leads_on else None, form)
                visit = Visit(
                    *(room, db, session.editor, session.csrf, session.id, home.config.dagster_url or self._dagster_url),
                    *(request.method, request.url.path.removeprefix(f"{PREFIX}/{named}" if named else "")),
                    {key: printable(value) for key, value in request.query_params.items()},
                    form,
                    flash,
                    request.headers,
                    file,
                )
                try:
                    response = page(visit, **given)
                except NewspostsError as error:
                    status = 409 if request.method == "POST" else 404
                    heading = "Nothing was changed" if request.method == "POST" else "Not found"
                    response = visit.render("notice.html", status, heading=heading, detail=words(error), form=form)
        except psycopg.OperationalError:
            return self._notice(503, *DATABASE_AWAY, form)
        except Exception as error:
            log.error("The desk failed at %s: %s", explain(request.url.path), explain(repr(error)))
            return self._notice(500, "Something went wrong", "The cause is in the output of newsposts.", form)
        if isinstance(response, RedirectWithFlash):
            self._sessions.set_flash(response, response.flash or flash)
        elif flash and isinstance(response, HTMLResponse):
            self._sessions.set_flash(response, None)
        return response

    def _turn_away(self, request: Request, to: str | None, form: Mapping[str, str]) -> Response:
        """A newsroom that is not the editor's looks the same as one that does not exist."""
        if to is None:
            return self._notice(404, "Not found", "There is no such page, or it is not one of yours.", form)
        query = f"?{request.url.query}" if request.url.query else ""
        return RedirectResponse(f"{root_of(self._current_home().config, to)}{quote(request.scope['path'])}{query}", 303)

    def _health(self, request: Request) -> Response:
        return PlainTextResponse(*anonymous_health(self._current_home()))

    def _sign_in(self, request: Request) -> Response:
        config = self._current_home().config
        response: Response
        if link := self._sessions.read_link(request.query_params.get("token", ""), config):
            editor, path = link
            response = RedirectResponse(f"{root_of(config)}/{path.lstrip('/')}", 303)
            try:
                self._sessions.start(request, response, config, editor)
            except psycopg.OperationalError:
                response = self._notice(503, *DATABASE_AWAY)
        else:
            response = self._notice(401, "This link has expired, or is not valid")
        response.headers["Referrer-Policy"] = "no-referrer"
        return response

    def _sign_out(self, visit: Visit) -> Response:
        response = RedirectResponse(f"{root_of(visit.config)}/", 303)
        with in_newsroom(visit.db, MAIN) as db:
            self._sessions.end(db, visit.session_id, response)
        return response

    def _no_page(self, request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        if not self._may_be_signed_in(request):
            return self._signed_out()
        return self._notice(error.status_code, error.detail.capitalize(), "The desk cannot answer that request.")

    def _notice(
        self, status: int, heading: str, detail: str | None = None, form: Mapping[str, str] | None = None
    ) -> Response:
        """A page that needs neither an editor nor the database. Without `detail`, it says how to sign in."""
        config = self._current_home().config
        values = {"heading": heading, "detail": detail, "form": form or {}, "visit": None, "root": root_of(config)}
        slack_signin = config.public_url and any(c.slack and c.slack.app_token for c in config.all_newsrooms.values())
        page = templates().get_template("notice.html").render(values, slack_signin=slack_signin)
        return HTMLResponse(page, status)
