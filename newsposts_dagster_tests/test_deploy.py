import json
import re
import tomllib
from ipaddress import IPv4Address

import httpx
import typer
import yaml

from newsposts_dagster.doors.cli.app import app
from newsposts_dagster.doors.desk.server import serve_desk
from newsposts_dagster.runtime.home import Home
from newsposts_dagster_tests.newsroom import REPOSITORY

SERVICES = yaml.safe_load((REPOSITORY / "deploy/compose.yaml").read_text())["services"]


def options_of_up(command):
    name, *arguments = command
    return typer.main.get_command(app).commands[name].make_context(name, arguments).params


def test_dagsters_ui_is_reached_only_from_the_hosts_loopback():
    default = re.search(r"^CMD (.*)", (REPOSITORY / "deploy/Dockerfile").read_text(), re.MULTILINE)[1]
    assert options_of_up(json.loads(default))["host"].is_loopback
    assert options_of_up(SERVICES["up"]["command"])["host"].is_unspecified
    assert {port.split(":")[0] for each in SERVICES.values() for port in each.get("ports", ())} == {"127.0.0.1"}


def test_an_image_is_given_all_that_the_wheel_holds():
    wheel = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    given = re.findall(r"^!(.*)", (REPOSITORY / ".dockerignore").read_text(), re.MULTILINE)
    assert {*wheel["packages"], *wheel["force-include"]} <= set(given)


def test_the_desks_address_can_be_given_to_up(room):
    home = Home(room.path, room.config, room.store)
    with serve_desk(lambda: home, 0, "http://127.0.0.1:3000", IPv4Address("127.0.0.2")) as url:
        assert url.startswith("http://127.0.0.2:")
        assert "sensors" in httpx.get(f"{url}/healthz").text
