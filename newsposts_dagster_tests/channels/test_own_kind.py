"""The channel that docs/architecture.md shows, loaded as `kind: package.module:Class`."""

import re

from newsposts_dagster_tests.fakes.server import FakeServer, Response, drop_after, route
from newsposts_dagster_tests.newsroom import REPOSITORY


class FakeNoticeboard(FakeServer):
    def __init__(self):
        self.notices = []
        super().__init__()

    @route("POST", "/")
    def create(self, request):
        self.notices.append(request.data | {"id": len(self.notices) + 1})
        return Response(self.notices[-1], 201)

    @route("GET", "/")
    def find(self, request):
        return [notice for notice in self.notices if notice["key"] == request.query["key"]]


def test_the_documented_example_posts_and_finds_a_lost_reply(room, tmp_path, monkeypatch):
    section = (REPOSITORY / "docs/architecture.md").read_text().partition("## Adding a channel")[2]
    (package := tmp_path / "own" / "townhall").mkdir(parents=True)
    (package / "board.py").write_text(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1])
    monkeypatch.syspath_prepend(package.parent)
    room.env["PYTHONPATH"] = str(package.parent)
    with FakeNoticeboard() as board:
        room.configure(channels={"board": {"kind": "townhall.board:Noticeboard", "url": board.url, "min_gap": "0s"}})
        room.approved("Port reopens")
        board.inject("POST", "/", drop_after)
        room.publish()
        room.approved("Rates hold", "The bank waits.")
        room.cli("run")
    assert [(post.state, post.platform_post_id, post.final_text) for post in room.posts] == [
        ("published", str(notice["id"]), notice["text"]) for notice in board.notices
    ]
    assert len(board.notices) == 2
