"""Who is signed in. All of it is in cookies, and the editor is checked against the config on every request."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Store
from newsposts_dagster.core.signin import Seal, link_tokens
from newsposts_dagster.core.text import shorten
from newsposts_dagster.desk.guard import host_of

SESSION_LIFETIME = timedelta(days=14)
NEWS_LIFETIME = timedelta(minutes=1)
LONGEST_NEWS = 600  # a cookie holds 4,096 bytes


@dataclass(frozen=True)
class Session:
    editor: str
    csrf: str


def _is_editor(config: Config, name: str) -> bool:
    return any(editor.name == name for editor in config.editors)


class Sessions:
    def __init__(self, store: Store) -> None:
        with store.connect() as db:
            self._links = link_tokens(store, db)
            self._sessions, self._news = Seal(store, db, "desk session"), Seal(store, db, "desk news")
        # Cookies ignore ports, so two homes on one machine need different names.
        self._cookie = f"newsposts_{hashlib.sha256(bytes(store.folder)).hexdigest()[:8]}"
        self._news_cookie = f"{self._cookie}_news"

    def read_link(self, token: str, config: Config) -> tuple[str, str] | None:
        """The editor, and the path to open."""
        editor, path = self._links.read(token) or ("", "")
        return (editor, path) if _is_editor(config, editor) else None

    def of(self, request: Request, config: Config) -> Session | None:
        editor, csrf = self._sessions.read(request.cookies.get(self._cookie, "")) or ("", "")
        return Session(editor, csrf) if _is_editor(config, editor) else None

    def start(self, request: Request, response: Response, config: Config, editor: str) -> None:
        """A second link keeps the CSRF token, so forms in other tabs still work."""
        earlier = self.of(request, config)
        csrf = earlier.csrf if earlier and earlier.editor == editor else secrets.token_urlsafe(24)
        public = urlsplit(config.public_url or "")
        response.set_cookie(
            self._cookie,
            self._sessions.make([editor, csrf], SESSION_LIFETIME),
            max_age=int(SESSION_LIFETIME.total_seconds()),
            httponly=True,
            samesite="lax",  # a strict cookie is withheld after a click in an email
            secure=public.scheme == "https"
            and (host_of(request.headers) == public.hostname or request.headers.get("x-forwarded-proto") == "https"),
        )

    def end(self, response: Response) -> None:
        response.delete_cookie(self._cookie)

    def news(self, request: Request) -> Any:
        return self._news.read(request.cookies.get(self._news_cookie, ""))

    def set_news(self, response: Response, news: Any) -> None:
        if news:
            token = self._news.make(news | {"text": shorten(news["text"], LONGEST_NEWS)}, NEWS_LIFETIME)
            response.set_cookie(self._news_cookie, token, httponly=True, samesite="lax")
        else:
            response.delete_cookie(self._news_cookie)
