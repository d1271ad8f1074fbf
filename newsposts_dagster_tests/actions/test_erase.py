import subprocess

import psycopg
import pytest

from newsposts_dagster.actions.access import OPERATOR, Actor
from newsposts_dagster.actions.correct import correct, retract
from newsposts_dagster.actions.operate import erase
from newsposts_dagster.actions.revise import reopen
from newsposts_dagster.core.errors import Refused
from newsposts_dagster.reports.checks import check_posts
from newsposts_dagster.runtime.postgres.server import client_programs
from newsposts_dagster_tests.fakes.mail import FakeResend
from newsposts_dagster_tests.fakes.server import drop_after

NAME, MEMBER, ADDRESS = "Zoë O'Hara (nights)", "U0ZOE", "zoe@desk.example"


def test_nothing_names_an_erased_editor_and_the_trail_holds(room, slack, mastodon):
    staying, zoe = room.written["editors"], Actor("command line", NAME)
    with FakeResend() as mail:
        mail.inject("POST", "/emails", drop_after, None)
        editors = [*staying, {"name": NAME, "slack": MEMBER, "email": ADDRESS, "email_reviews": True}]
        room.configure(editors=editors, email=mail.settings(), public_url="https://desk.example")
        posted, rejected, withdrawn = (room.story(title) for title in ("Port reopens", "Budget passes", "Mayor quits"))
        room.cli("run", status=1)
    slack.react(slack.card("Port reopens"), MEMBER)
    room.settle()
    correct(room.db, room.config, zoe, posted, "toots", f"It reopened. {room.item(posted).link}")
    room.decide(withdrawn, actor=zoe)
    retract(room.db, room.config, zoe, withdrawn, None)
    room.decide(rejected, "rejected", actor=zoe)
    with pytest.raises(Refused):
        room.decide(rejected, actor=Actor("slack", MEMBER))
    reopen(room.db, room.config, zoe, rejected)
    room.settle()
    by_another = room.approved("Storm passes")
    assert "still an editor" in room.cli("erase", NAME, status=1).stderr

    room.configure(editors=staying, email=None)
    assert "former editor 1" in room.cli("erase", NAME, MEMBER, ADDRESS).stdout
    command = [client_programs() / "pg_dump", "--schema=public", room.store.url]
    dump = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert [line for line in dump.splitlines() if any(word in line for word in ("Hara", MEMBER, ADDRESS))] == []
    approvers = {post.item_hash: post.approver for post in room.posts}
    assert approvers == {posted: "former editor 1", withdrawn: "former editor 1", by_another: "desk"}
    assert not any(check_posts(room.db, "toots").values())
    with pytest.raises(psycopg.errors.CheckViolation):
        room.sql("UPDATE decisions SET editor = 'night'")


def test_a_name_that_is_an_ordinary_word_garbles_nothing_and_an_unknown_one_is_refused(room):
    room.decide(item := room.story(), "rejected", note="not for this desk")
    room.configure(editors=[{"name": "night"}])
    with pytest.raises(Refused, match="nothing was changed"):
        erase(room.db, room.config, OPERATOR, "dusk", [])
    erase(room.db, room.config, OPERATOR, "desk", [])
    assert room.item(item).reason == "rejected by former editor 1: not for this desk"
