"""Slack's Web API as someone else reads it: the npm package `emulate`. It has no Socket Mode."""

import json
from pathlib import Path

import httpx
import pytest
import yaml
from slack_sdk import WebClient

from newsposts_dagster.review.slack.doctor import examine_slack
from newsposts_dagster_tests.fakes.bluesky import FakeBluesky
from newsposts_dagster_tests.fakes.site import picture
from newsposts_dagster_tests.fakes.slack_blocks import nodes, texts
from newsposts_dagster_tests.newsroom import REPOSITORY
from newsposts_dagster_tests.real_servers.harness import free_port, npm_package, serving
from newsposts_dagster_tests.review.slack_scenes import retitle, tick

pytestmark = pytest.mark.real_servers

VERSION = "0.8.0"  # under this name, `latest` is another package
BOT, READER, PERSON = "xoxb-emulated-bot", "xoxb-emulated-reader", "xoxp-emulated-editor"


class Workspace:
    def __init__(self, url):
        self.reader, self.editor = (WebClient(token, f"{url}/api/") for token in (READER, PERSON))
        channels = self.editor.conversations_list(types="private_channel")["channels"]
        self.channel = next(channel["id"] for channel in channels if channel["name"] == "review")

    @property
    def card(self):
        history = self.editor.conversations_history(channel=self.channel, include_all_metadata=True)["messages"]
        [card] = [each for each in history if each.get("metadata", {}).get("event_type") == "review_requested"]
        return card

    def tick_card(self):
        self.editor.reactions_add(channel=self.channel, timestamp=self.card["ts"], name="white_check_mark")


@pytest.fixture
def workspace(room, tmp_path):
    """The bot has the scopes of our manifest, and the emulator holds it to them."""
    scopes = yaml.safe_load((REPOSITORY / "docs/slack-manifest.yaml").read_text())["oauth_config"]["scopes"]["bot"]
    seed = {
        "strict_scopes": True,
        "users": [{"name": "newsposts"}, {"name": "ann"}],
        "channels": [{"name": "review", "is_private": True}],
        "tokens": [
            {"token": BOT, "user": "newsposts", "scopes": scopes},
            {"token": READER, "user": "newsposts", "scopes": ["files:read"]},
            {"token": PERSON, "user": "ann", "scopes": [*scopes, "reactions:write"]},
        ],
    }
    port, script = free_port(), Path(__file__).with_name("slack_emulator.mjs")
    command = ["node", script, npm_package("emulate", VERSION), str(port), json.dumps({"slack": seed})]
    with serving(command, port, tmp_path / "log"):
        space = Workspace(url := f"http://127.0.0.1:{port}")
        room.configure(
            slack={"token": BOT, "channel": space.channel, "api_url": f"{url}/api"},
            editors=[{"name": "desk", "slack": space.editor.auth_test()["user_id"]}],
        )
        yield space


def test_a_card_and_a_tick_give_one_post(room, workspace):
    assert [found.level for found in examine_slack(room.config)] == ["ok"]
    room.story()
    room.settle()
    assert room.posts == [] and "Port reopens after storm" in "".join(texts(workspace.card["blocks"]))
    workspace.tick_card()
    room.settle()
    room.settle()
    assert (room.states, room.sql("SELECT count(*) FROM outbox_posts")) == (["published"], [(1,)])
    assert "Approved by desk" in "".join(texts(workspace.card["blocks"]))


def test_a_held_post_goes_out_on_a_reply(room, workspace):
    room.approved()
    retitle(room, "Port stays shut")
    assert room.publish() == {"box": 0} and "Port stays shut" in "".join(texts(workspace.card["blocks"]))
    workspace.editor.chat_postMessage(channel=workspace.channel, thread_ts=workspace.card["ts"], text="send")
    tick(room)
    assert room.publish() == {"box": 1}


def test_the_cards_image_is_the_stored_one(room, workspace, site):
    with FakeBluesky() as sky:
        room.configure(channels={"sky": sky.settings})
        site.article(site.publish("Port reopens", "Ships move."), "Ships are moving again.", image=picture())
        room.poll()
    [image] = nodes(workspace.card["blocks"], "image")
    address = workspace.reader.files_info(file=image["slack_file"]["id"])["file"]["url_private"]
    shown = httpx.get(address, headers={"Authorization": f"Bearer {READER}"}, trust_env=False).content
    assert room.sql("SELECT content FROM images") == [(shown,)]
