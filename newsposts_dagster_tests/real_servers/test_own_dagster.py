"""docs/own-dagster.md as it is written: a plain `dagster dev` with storage of its own, and `serve` beside it."""

import os
import re
import sys
from pathlib import Path

import dagster as dg
import httpx
import pytest

from newsposts_dagster_tests.newsroom import REPOSITORY, eventually
from newsposts_dagster_tests.process_group import process_group
from newsposts_dagster_tests.running import free_ports

pytestmark = pytest.mark.real_servers


@pytest.mark.timeout(600)
def test_a_story_goes_from_the_feed_through_the_api_to_the_users_own_asset(room, site, mastodon, tmp_path):
    site.publish("Port reopens")
    room.configure(duplicates={"sentence_model": "off"})
    room.sql("DROP SCHEMA public, dagster CASCADE; CREATE SCHEMA public")
    (theirs := tmp_path / "dagster").mkdir()
    (theirs / "dagster.yaml").write_text("telemetry: {enabled: false}")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"env": room.env | {"DAGSTER_HOME": str(theirs), "PATH": path}, "cwd": REPOSITORY, "shell": True}
    dagster, serve = re.findall(r"```sh\n(.*)\n```", (REPOSITORY / "docs/own-dagster.md").read_text())
    ui_port, port = free_ports(2)

    with process_group(f"exec env {dagster} -p {ui_port}", **options):
        eventually(lambda: room.sql("SELECT to_regclass('items') AS made")[0].made, 200)
        with process_group(f"exec {serve.replace('3001', str(port))}", **options) as served:
            eventually(lambda: room.statuses == {"Port reopens": "pending_approval"}, 200)
            headers = {"Authorization": f"Bearer {room.cli('token', 'desk', '--scope', 'decide').stdout.strip()}"}
            item = room.item("Port reopens")
            approval = f"http://127.0.0.1:{port}/api/v1/reviews/{item.item_hash}/approve"
            httpx.post(approval, json={"revision": item.revision_id}, headers=headers).raise_for_status()

            with dg.DagsterInstance.from_config(str(theirs)) as instance:

                def counted():
                    event = instance.get_latest_materialization_event(dg.AssetKey("posts_by_source"))
                    return event and event.asset_materialization.metadata["posts"].value

                assert eventually(counted, 200) == {"news": 1}
                assert {"news__poll", "news__publish"} <= {run.job_name for run in instance.get_runs()}
            assert len(mastodon.texts) == 1
            assert httpx.get(f"http://127.0.0.1:{port}/healthz").text == "ok\n"
    assert served.returncode == 0 and room.alerts == []
