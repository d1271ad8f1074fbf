"""Who is signed in: a sealed cookie, which every request checks against its row and against the config."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import Response

from newsposts_dagster.config import Config
from newsposts_dagster.core.database import Db, Store
from newsposts_dagster.core.secret_key import ExpiringTokens, link_tokens
from newsposts_dagster.core.text import shorten
from newsposts_dagster.doors.desk.guard import host_of
from newsposts_dagster.store.desk_sessions import end_session, is_open, renew_session, start_session

SESSION_LIFETIME = timedelta(days=14)
FLASH_LIFETIME = timedelta(minutes=1)
LONGEST_FLASH = 600  # a cookie holds 4,096 bytes


@dataclass(frozen=True)
class DeskSession:
    editor: str
    csrf: str
    id: str


def _is_editor(config: Config, name: str) -> bool:
    """One sign-in serves every newsroom, so `config` is the top level."""
    return any(editor.name == name for editor in config.everyone)


class Sessions:
    def __init__(self, store: Store) -> None:
        self._store = store
        with store.connect() as db:
            self._links = link_tokens(store, db)
            self._sessions, self._flash = (
                ExpiringTokens(store, db, "desk sign-in"),
                ExpiringTokens(store, db, "desk flash"),
            )
        # Cookies ignore ports, so two homes on one machine need different names.
        self._cookie = f"newsposts_{hashlib.sha256(bytes(store.folder)).hexdigest()[:8]}"
        self._flash_cookie = f"{self._cookie}_flash"

    def read_link(self, token: str, config: Config) -> tuple[str, str] | None:
        """The editor, and the path to open."""
        editor, path = self._links.read(token) or ("", "")
        return (editor, path) if _is_editor(config, editor) else None

    def claimed(self, request: HTTPConnection, config: Config) -> DeskSession | None:
        """What the cookie says, which needs no database. It may have been signed out since."""
        editor, csrf, session_id = self._sessions.read(request.cookies.get(self._cookie, "")) or ("", "", "")
        return DeskSession(editor, csrf, session_id) if _is_editor(config, editor) else None

    def of(self, request: HTTPConnection, config: Config) -> DeskSession | None:
        if not (session := self.claimed(request, config)):
            return None
        with self._store.connect() as db:
            return session if is_open(db, session.id) else None

    def start(self, request: HTTPConnection, response: Response, config: Config, editor: str) -> None:
        """A second link carries on the browser's session, so other tabs' forms still work, and one Sign out ends it."""
        earlier = self.claimed(request, config)
        with self._store.connect() as db:
            earlier_id = earlier.id if earlier else None
            if renew_session(db, earlier_id, editor, SESSION_LIFETIME) and earlier:
                csrf, session_id = earlier.csrf, earlier.id
            else:
                end_session(db, earlier_id)
                csrf, session_id = secrets.token_urlsafe(24), start_session(db, editor, SESSION_LIFETIME)
        public = urlsplit(config.public_url or "")
        response.set_cookie(
            self._cookie,
            self._sessions.make([editor, csrf, session_id], SESSION_LIFETIME),
            max_age=int(SESSION_LIFETIME.total_seconds()),
            httponly=True,
            samesite="lax",  # a strict cookie is withheld after a click in an email
            secure=public.scheme == "https"
            and (host_of(request.headers) == public.hostname or request.headers.get("x-forwarded-proto") == "https"),
        )

    def end(self, db: Db, session_id: str, response: Response) -> None:
        end_session(db, session_id)
        response.delete_cookie(self._cookie)

    def flash(self, request: HTTPConnection) -> Any:
        return self._flash.read(request.cookies.get(self._flash_cookie, ""))

    def set_flash(self, response: Response, flash: Any) -> None:
        if flash:
            token = self._flash.make(flash | {"text": shorten(flash["text"], LONGEST_FLASH)}, FLASH_LIFETIME)
            response.set_cookie(self._flash_cookie, token, httponly=True, samesite="lax")
        else:
            response.delete_cookie(self._flash_cookie)
