from contextlib import closing

import httpx
import pytest

from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.tokens import make_token
from newsposts_dagster.core.token_scopes import TokenScope
from newsposts_dagster.doors.desk.server import serve_desk


class Api:
    """A client whose requests carry a token of `desk` with every scope, or the one given as `token`."""

    def __init__(self, room, url):
        self.room, self.desk_url, self.url = room, url, f"{url}/api/v1"
        self.client = httpx.Client(base_url=self.url, verify=False)  # no TLS here, and loading its roots is slow
        self.usual = self.token()

    def token(self, editor="desk", scopes=tuple(TokenScope), room=None, **options):
        room = room or self.room
        return make_token(room.db, room.config, Actor("command line", editor), scopes, **options)

    def request(self, method, path, token=None, headers=None, **options):
        headers = {"Authorization": f"Bearer {token or self.usual}", **(headers or {})}
        return self.client.request(method, path, headers=headers, **options)

    def get(self, path, token=None, **params):
        return self.request("GET", path, token, params=params)

    def post(self, path, body, token=None, key=None, **params):
        return self.request("POST", path, token, key and {"Idempotency-Key": key}, json=body, params=params)

    def rows(self, path, token=None, **params):
        """Of every page."""
        page = self.get(path, token, **params).raise_for_status().json()
        return page["data"] + (self.rows(path, token, **params | {"cursor": page["next"]}) if page["next"] else [])


def fault(reply):
    """Its status and code, once it is seen to have the one shape."""
    assert reply.json().keys() == {"error"} and reply.json()["error"].keys() == {"code", "message", "fields"}
    return reply.status_code, reply.json()["error"]["code"]


@pytest.fixture
def api(room):
    with serve_desk(lambda: room.home, 0, "") as url:
        served = Api(room, url)
        with closing(served.client):
            yield served


@pytest.fixture
def command(room, monkeypatch):
    """Runs a command in this process, and returns what it printed."""
    from typer.testing import CliRunner

    from newsposts_dagster.doors.cli.app import app

    for name in ("NEWSPOSTS_HOME", "NEWSPOSTS_DATABASE_URL"):
        monkeypatch.setenv(name, room.env[name])

    def run(*words):
        return CliRunner().invoke(app, words, env={"NEWSPOSTS_NEWSROOM": None}, catch_exceptions=False).output

    return run
