"""One desk serves every newsroom, and shows each only to its own editors."""

import re
from itertools import product

import pytest
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.routing import Mount

from newsposts_dagster.content.media_links import sign_link
from newsposts_dagster.doors.desk.app import Desk
from newsposts_dagster.doors.desk.sessions import Sessions
from newsposts_dagster.store.clips import load_clip
from newsposts_dagster_tests.doors.cli.test_dagster_guard import client as dagster_client
from newsposts_dagster_tests.roles import scene
from newsposts_dagster_tests.roles.staff import COURT, STAFF, reserve

ROOTS = ("", "/n/main", "/n/sport")


def app_of(room):
    return Desk(lambda: room.home, "http://127.0.0.1:3000").app()


def routes_in(app):
    """Every method and path, from the router itself. What is mounted for a newsroom is also at the top."""
    routes = [route for route in app._app.routes if not isinstance(route, Mount)]
    return [(method, route.path) for route in routes for method in route.methods - {"HEAD"}]


def addresses(app, values):
    """Each route with every value of its parameters, under each newsroom's root."""
    for method, path in routes_in(app):
        names = re.findall(r"{(\w+)", path)
        for root, chosen in product(ROOTS, product(*(values.get(name, values["other"]) for name in names))):
            yield method, root + path.format(**dict(zip(names, chosen, strict=True)))


@pytest.mark.parametrize("private", ["main", "sport"])
def test_no_route_or_stored_file_shows_another_newsrooms_editor_anything(room, private, monkeypatch):
    outsider = [{"name": "cy", "role": "senior"}]
    room.configure(editors=STAFF if private == "main" else outsider, public_url=scene.DESK)
    sport = room.add_newsroom("sport", editors=STAFF if private == "sport" else outsider)
    ours = room if private == "main" else sport
    app = app_of(room)
    (theirs, csrf), (own, _) = scene.signed_in(app, room, "cy"), scene.signed_in(app, room, "ann")

    def seen_by_outsider(requests):
        form = {"csrf": csrf, "revision": "1", "channel": "box", "action": "check"}
        replies = {
            (method, path): theirs.request(
                method, path, data=form if method == "POST" else None, follow_redirects=False
            )
            for method, path in requests
            if not path.endswith("/signout")
        }
        random_key = re.compile(rb'name="key" value="\w+"')  # the composer's
        return {asked: (reply.status_code, random_key.sub(b"", reply.content)) for asked, reply in replies.items()}

    # /healthz tells a monitor, with no sign-in, which kinds of problem the whole home has.
    pages = [each for each in addresses(app, {"other": []}) if each[0] == "GET" and each[1] != "/healthz"]
    pages += [("GET", f"{root}/stories?q={scene.WORD[:4]}") for root in ROOTS]
    with monkeypatch.context() as briefly:
        scene.share_connection(room, briefly)
        while_empty = seen_by_outsider(pages)
    items = scene.fill(ours)
    scene.share_connection(room, monkeypatch)
    # Whatever they are shown is the same as while this newsroom was empty, so not even a count gets out.
    assert seen_by_outsider(pages) == while_empty

    [(clip,)], images = ours.sql("SELECT item_hash FROM clips"), ours.sql("SELECT digest, content FROM images")
    ours.decide(clip)
    [(post_id,)] = ours.sql("SELECT id FROM publish_log WHERE item_hash = %s", clip)
    signed = sign_link(ours.store, ours.db, scene.DESK, post_id, load_clip(ours.db, clip).media.digest)
    files = [path for path in (ours.store.own_folder / "outbox").rglob("*") if path.is_file()]
    values = {
        "item": [items[0], clip, ours.posts[0].item_hash],
        "digest": [image.digest for image in images],
        "channel": ["box", "..%2Fnewsrooms%2Fsport%2Foutbox%2Fbox", "..%2F..%2F..%2Foutbox%2Fbox"],
        "claim": [signed.rpartition("/")[2].partition("?")[0]],
        "other": ["1"],
    }
    requests = list(addresses(app, values))
    requests += [("GET", f"{root}/{path.relative_to(room.store.folder)}") for root in ROOTS for path in files]
    requests += [("GET", f"{root}/files/{signed.rpartition('/')[2]}") for root in ("/n/sport" if ours is room else "",)]
    stored = [scene.WORD.encode(), images[0].content, theirs.get(signed).content]
    assert len(stored[2]) == 1000 and files
    for asked, (status, content) in seen_by_outsider(requests).items():
        assert status != 500 and not any(each in content for each in stored), asked

    root = "" if ours is room else "/n/sport"
    paths = [
        f"/image/{images[0].digest}",
        f"/story/{clip}/file",
        "/outbox/box/",
        "/outbox/box/feed.xml",
        "/",
        "/stories",
    ]
    for path in paths:  # the same requests do find them for the newsroom's own editor
        assert ("GET", root + path) in requests and any(each in own.get(root + path).content for each in stored), path


def test_one_sign_in_switches_between_an_editors_newsrooms_and_counts_what_waits(room, sport):
    reserve(room, words=["court"])
    item = room.story()
    sport.story(COURT)
    room.configure(
        editors=[*STAFF, {"name": "cy", "newsrooms": ["sport"]}], newsrooms=room.written["newsrooms"] | {"new": {}}
    )
    app = app_of(room)
    client, csrf = scene.signed_in(app, room, "desk")
    tabs = re.search(r'id="switcher".*?>(.*?)</nav>', client.get("/schedule").text, re.S)[1]
    assert " ".join(re.sub("<.*?>", "", tabs).split()) == "main 1 waiting sport 2 waiting 1 for a senior new 0 waiting"
    form = {"csrf": csrf, "revision": sport.item(item).revision_id, "action": "approve", "send:box": "on"}
    assert client.post(f"/n/sport/story/{item}/decide", data=form).url.path == "/n/sport/"
    assert (room.states, sport.states) == ([], ["scheduled"])
    assert not re.search(
        r'(href|action|src|data-\w+)="/(?!n/sport/)',
        client.get("/n/sport/").text.replace(tabs, "").partition("<main")[2],
    )
    assert client.get("/n/new/").status_code == 200

    alone, _ = scene.signed_in(app, room, "cy")
    for path in ("/", "/schedule", "/stories", "/health"):
        page = alone.get(path)
        assert page.url.path == f"/n/sport{path}" and "newsroom" not in page.text.lower()
    assert alone.get(f"/story/{item}").status_code == 404
    assert client.post("/n/sport/signout", data={"csrf": csrf}).status_code == 401
    assert not room.sql("SELECT FROM desk_sessions WHERE editor = 'desk'")


def test_dagsters_ui_is_only_for_those_who_may_approve_in_every_newsroom(room, sport):
    room.configure(editors=[*STAFF, {"name": "cy", "role": "senior", "newsrooms": ["sport"]}])

    def status(editor):
        Sessions(room.store).start(
            HTTPConnection({"type": "http", "headers": []}), done := Response(), room.config, editor
        )
        return (
            dagster_client(room).get("/", headers={"Cookie": done.headers["set-cookie"].partition(";")[0]}).status_code
        )

    assert [status(name) for name in ("wes", "cy", "desk")] == [401, 401, 200]
