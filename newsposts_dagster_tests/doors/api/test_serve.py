"""docs/api.md's commands, as a user runs them against `newsposts serve`."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import psutil
import pytest

from newsposts_dagster.core.errors import Refused
from newsposts_dagster_tests.newsroom import NEWSPOSTS, REPOSITORY, eventually
from newsposts_dagster_tests.process_group import process_group
from newsposts_dagster_tests.running import free_ports

GUIDE = (REPOSITORY / "docs/api.md").read_text()


def test_the_version_is_the_packages(command):
    version = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]
    assert command("--version") == f"newsposts {version}\n"


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_guide_works_under_serve_which_follows_the_config_and_starts_no_dagster(room, site, command, tmp_path):
    room.configure(trusted_hosts=["127.0.0.1"])
    link, [port], log = site.publish("Port reopens", feed="unread").link, free_ports(1), tmp_path / "serve.log"
    guide = GUIDE.replace("https://example.com/port-reopens", link).replace(":3001", f":{port}")
    sign_in, read, submit, compose, edit, approve = re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)
    env = room.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def shell(script, review=None):
        seen = {"ITEM": review["item_hash"], "REVISION": str(review["revision"])} if review else {}
        return subprocess.run(script, shell=True, env=env | seen, capture_output=True, text=True, check=True).stdout

    serve = [*NEWSPOSTS, "serve", "--desk-port", str(port)]
    with log.open("w") as output, process_group(serve, env=env, stdout=output, stderr=output) as served:
        env["API"], env["TOKEN"] = shell(f"{sign_in}echo $API $TOKEN").split()
        eventually(lambda: "Serving" in log.read_text())
        assert json.loads(shell(submit)) == {"item_hash": room.item("Port reopens").item_hash}
        assert shell(compose) == shell(compose)
        [review] = json.loads(shell(read))["data"]
        assert json.loads(shell(approve, json.loads(shell(edit, review))))["approved"] == ["box"]
        room.publish()
        eventually(lambda: "Published to box" in log.read_text())
        [post] = room.posts
        assert (post.final_text, post.replies[0]["text"]) == (
            "Our live coverage starts at one.",
            "Send us your questions.",
        )

        with httpx.Client(headers={"Authorization": f"Bearer {env['TOKEN']}"}, follow_redirects=True) as client:
            refused = client.post(f"{env['API']}/reviews/{review['item_hash']}/approve", json={})
            assert refused.json() == json.loads(re.search(r"```json\n(.*)", GUIDE)[1])
            assert client.get(re.search(r"\S+/signin\?\S+", log.read_text())[0]).status_code == 200
            assert client.post(command("sources", "hook", "news").split()[0]).status_code == 202
            room.configure(editors=[{"name": "night"}])
            assert client.get(f"{env['API']}/items").status_code == 401
        eventually(lambda: not room.sql("SELECT FROM api_tokens"))
        with pytest.raises(Refused, match="already running"):
            command("erase", "desk")

        assert psutil.Process(served.pid).children() == []
    assert served.returncode == 0 and env["TOKEN"] not in log.read_text()
