"""The product outside its checkout."""

import json
import subprocess
import sys
import zipfile

import httpx
from hatchling.builders.wheel import WheelBuilder

from newsposts_dagster_tests.newsroom import NEWSPOSTS, REPOSITORY, environment, eventually, newsposts
from newsposts_dagster_tests.process_group import process_group
from newsposts_dagster_tests.running import free_ports


def test_the_wheel_runs_the_main_job(tmp_path, site):
    [wheel] = WheelBuilder(str(REPOSITORY)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as files:
        files.extractall(tmp_path / "site")
    home = tmp_path / "home"
    home.mkdir()
    options = {"env": environment(PYTHONPATH=str(tmp_path / "site")), "cwd": home}
    where = [sys.executable, "-c", "import newsposts_dagster as n; print(n.__file__)"]
    assert subprocess.check_output(where, text=True, **options).startswith(str(tmp_path))

    story = site.publish("Port reopens")
    newsposts("init", "--feed", site.feed_url(), **options)
    newsposts("run", **options)
    newsposts("review", "approve", story.link, "--as", "desk", **options)
    newsposts("run", **options)
    assert [post["state"] for post in json.loads(newsposts("posts", "--json", **options).stdout)] == ["published"]


def test_a_data_engineers_own_dagster_dev_polls(room, site):
    site.publish("Port reopens")
    room.sql("UPDATE install SET poll_wanted = true")
    [port] = free_ports(1)
    command = ["dagster", "dev", "-w", str(REPOSITORY / "workspace.yaml"), "-p", str(port)]
    with process_group([*NEWSPOSTS, "exec", "--", *command], env=room.env, cwd=room.path):
        eventually(lambda: room.statuses == {"Port reopens": "pending_approval"})
        assert httpx.get(f"http://127.0.0.1:{port}/server_info").status_code == 200
