"""What gets through to Dagster's UI. The tests under `up` put the real one behind the guard."""

import pytest
from starlette.applications import Starlette
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from newsposts_dagster.doors.dagster_ui.guard import DagsterGuard
from newsposts_dagster.doors.desk.sessions import Sessions
from newsposts_dagster.runtime.home import Home

UI, SOCKET = "http://127.0.0.1:3000", "ws://127.0.0.1:3000/graphql"  # never opened: the client calls the app
TOKEN = {"Authorization": "Bearer right"}
LINK = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}


async def echo(socket):
    await socket.accept()
    async for text in socket.iter_text():
        await socket.send_text(text)


def client(room, token="right"):
    page = Route("/{path:path}", lambda request: PlainTextResponse(request.url.path), methods=["GET", "POST"])
    app = Starlette(routes=[WebSocketRoute("/graphql", echo), page])
    return TestClient(DagsterGuard(app, lambda: Home(room.path, room.config, room.store), token), UI)


def test_only_a_token_or_a_sign_in_gets_through(room):
    visitor = client(room)
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer "}):
        assert visitor.post("/graphql", headers=headers).status_code == 401
    with pytest.raises(WebSocketDisconnect), visitor.websocket_connect(SOCKET):
        pass
    asked = visitor.get('/runs/1?view="><script>&token=wrong', headers=LINK)
    assert asked.status_code == 401 and "<script>" not in asked.text and "not this home" in asked.text
    assert visitor.get("/graphql?query=x", headers=TOKEN).text == "/graphql"

    assert visitor.get(f"{UI}//other.example/a?b=c&token=right").url == f"{UI}/other.example/a?b=c"
    assert visitor.post("/graphql").text == "/graphql"
    assert visitor.get("/graphql?query=mutation").status_code == 403
    renewed = client(room, "new")
    renewed.cookies = visitor.cookies
    assert renewed.post("/graphql").status_code == 401


@pytest.mark.parametrize("token", ["right", None])
def test_another_site_or_host_is_refused_even_when_signed_in(room, token):
    visitor = client(room, token)
    visitor.get("/?token=right")
    for headers in ({"Origin": "https://other.example"}, {"Origin": "http://127.0.0.1:9"}, {"Origin": "null"}, LINK):
        for method in ("GET", "POST"):
            assert visitor.request(method, "/graphql?query=mutation", headers=headers | TOKEN).status_code == 403
        with pytest.raises(WebSocketDisconnect), visitor.websocket_connect(SOCKET, headers=dict(headers)):
            pass
    assert visitor.get("/notebook?path=x", headers=LINK).text == "/"
    assert visitor.get("/runs", headers=LINK | {"Sec-Fetch-Dest": "iframe"}).status_code == 403
    proxied = {"Host": "dagster.example", "Origin": "https://dagster.example", **TOKEN}
    assert visitor.post("/graphql", headers=proxied).status_code == 400
    room.configure(dagster_url="https://dagster.example")
    assert visitor.post("/graphql", headers=proxied).status_code == 200


def test_an_editor_of_the_desk_is_let_in_until_they_are_removed(room):
    visitor, signed_in = client(room), Response()
    Sessions(room.store).start(HTTPConnection({"type": "http", "headers": []}), signed_in, room.config, "night")
    cookie = {"Cookie": signed_in.headers["set-cookie"].partition(";")[0]}
    with visitor.websocket_connect(SOCKET, headers=cookie | {"Origin": UI}) as socket:
        socket.send_text("first")
        assert socket.receive_text() == "first"
        room.configure(editors=[{"name": "desk"}])
        socket.send_text("second")
        with pytest.raises(WebSocketDisconnect):
            socket.receive_text()
    assert visitor.post("/graphql", headers=cookie).status_code == 401
