"""A real WordPress pings a source's hook, by the code that docs/push.md gives."""

import re

import httpx
import pytest

from newsposts_dagster.doors.desk.server import serve_desk
from newsposts_dagster.ingest.schedule import any_source_due
from newsposts_dagster_tests.ingest.push.steps import poll_due
from newsposts_dagster_tests.newsroom import REPOSITORY

pytestmark = pytest.mark.real_servers

# The test site makes no HTTP call. This lets it make the one to the hook.
ALLOW = "<?php add_filter('pre_http_request', fn($no, $_, $url) => $url === 'HOOK_URL' ? false : $no, 20, 3);"


def test_publishing_pings_the_hook_and_the_story_is_drafted(room, wordpress_server):
    port, root, users = wordpress_server
    login = "administrator", users["administrator"]["password"]
    room.configure(sources=[{"name": "blog", "url": f"http://127.0.0.1:{port}/?feed=rss2"}], first_poll=0)
    room.ingest()

    def save(**post):
        body = {"content": "Ships are moving again after the storm.", **post}
        httpx.post(f"http://127.0.0.1:{port}/?rest_route=/wp/v2/posts", json=body, auth=login).raise_for_status()

    with serve_desk(lambda: room.home, 0, ""):
        url = room.cli("sources", "hook", "blog").stdout.strip()
        documented = re.search(r"```php\n(.*?)```", (REPOSITORY / "docs/push.md").read_text(), re.DOTALL)[1]
        (plugins := root / "wp-content/mu-plugins").mkdir(exist_ok=True)
        for name, code in (("newsposts", documented), ("allow", ALLOW)):
            (plugins / f"{name}.php").write_text(code.replace("HOOK_URL", url))

        save(title="Not ready", status="draft")
        assert not any_source_due(room.db, room.config)
        titles = [f"Berth {number} reopens" for number in range(6)]  # some within one second, and so under one ETag
        for title in titles:
            save(title=title, status="publish")
            assert poll_due(room).entries == 1
    room.poll()
    assert [title for title, status in sorted(room.statuses.items()) if status != "baseline"] == titles
    assert room.item(titles[0]).revision_id
