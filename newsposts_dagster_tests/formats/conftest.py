"""The home of format 1, unpacked beside the services that it was left with."""

import fcntl
import itertools
import json
import tarfile
import tempfile
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from newsposts_dagster_tests.fakes.mail import FakeResend
from newsposts_dagster_tests.fakes.mastodon import PLAIN, FakeMastodon
from newsposts_dagster_tests.fakes.model import FakeModel
from newsposts_dagster_tests.fakes.site import FakeSite, Story
from newsposts_dagster_tests.fakes.slack import FakeSlack
from newsposts_dagster_tests.fakes.x import FakeX

FAKES = {
    "site": FakeSite,
    "mastodon": FakeMastodon,
    "x": FakeX,
    "slack": FakeSlack,
    "model": FakeModel,
    "resend": FakeResend,
}


def _moved_to(fake, port):
    fake.stop()
    fake.port, fake.url = port, f"http://127.0.0.1:{port}"
    fake.start()
    return fake


def _fill(old, saved):
    for name, stories in saved["feeds"].items():
        old.site.feeds[name] = [Story(**s | {"published": datetime.fromisoformat(s["published"])}) for s in stories]
    old.site.pages |= saved["pages"]
    old.mastodon.statuses += [PLAIN | status for status in saved["statuses"]]
    old.mastodon._ids = itertools.count(int(saved["statuses"][-1]["id"]) + 100)
    old.mastodon.honours_keys = False  # they have long expired
    old.x.posts |= {id: {"parent": None, "images": ()} | tweet for id, tweet in saved["tweets"].items()}
    old.x._ids = itertools.count(int(max(saved["tweets"])) + 100)
    old.x.refresh |= {token: set(scopes) for token, scopes in saved["refresh_tokens"].items()}
    old.slack.messages += saved["messages"]


@pytest.fixture
def format_1(tmp_path):
    """Its links and accounts name the fakes' ports, so the tests that use it take turns."""
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    saved = json.loads((tmp_path / "services.json").read_text())
    with Path(tempfile.gettempdir(), "newsposts-format-1.lock").open("a") as turn, ExitStack() as stack:
        fcntl.flock(turn, fcntl.LOCK_EX)
        old = SimpleNamespace(
            home=tmp_path / "home",
            backup=tmp_path / "backup.dump",
            rows=json.loads((tmp_path / "rows.json").read_text()),
            **{name: stack.enter_context(_moved_to(FAKES[name](), port)) for name, port in saved["ports"].items()},
        )
        _fill(old, saved)
        yield old
