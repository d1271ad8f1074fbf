"""What holds for every action, refusal and door. Each is found by looking, so a new one is covered at once."""

import importlib
import inspect
import pkgutil
import re
from datetime import timedelta
from string import Formatter
from types import SimpleNamespace

import pytest
import typer
from typer.testing import CliRunner

from newsposts_dagster import actions
from newsposts_dagster.actions import access, correct
from newsposts_dagster.actions.access import ACTIONS, OPERATOR, OPERATORS_MAY, Actor, Permission
from newsposts_dagster.actions.receipts import Done, Receipt
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.core.clock import now
from newsposts_dagster.doors.cli import posts as cli_posts
from newsposts_dagster.doors.cli import wording as cli_wording
from newsposts_dagster.doors.desk import schedule
from newsposts_dagster.doors.desk import wording as desk_wording
from newsposts_dagster.doors.slack import wording as slack_wording
from newsposts_dagster_tests.doors.desk.conftest import desk  # noqa: F401
from newsposts_dagster_tests.newsroom import EDITOR, REPOSITORY

MODULES = [importlib.import_module(f"{actions.__name__}.{m.name}") for m in pkgutil.iter_modules(actions.__path__)]
HASH = "abcdef12" * 8


def test_every_public_function_that_takes_an_actor_is_an_action_of_one_shape():
    found = {
        function
        for module in MODULES
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ != access.__name__
        and not name.startswith("_")
        and "actor" in inspect.signature(function).parameters
    }
    assert found == set(ACTIONS)
    assert {tuple(inspect.signature(function).parameters)[:3] for function in found} == {("db", "config", "actor")}


def refusal_from(room, action, actor, item):
    """Its other arguments are None, so an action that looked at them before the actor would fail in another way."""
    needed = [name for name, p in inspect.signature(action).parameters.items() if p.default is p.empty][3:]
    with pytest.raises(Refusal) as refused:
        action(room.db, room.config, actor, **{name: item if name == "item_hash" else None for name in needed})
    return refused.value.code


def test_every_action_refuses_whoever_lacks_its_permission_and_logs_it(room):
    item, codes = room.story(), []
    strangers = [Actor(door, who) for door in ("command line", "desk", "slack") for who in ("mallory", "")]
    strangers += [Actor("slack", "desk"), Actor("desk", "U0NIGHT"), Actor("desk", None), Actor("desk", "x", "desk")]
    for action, needs in ACTIONS.items():
        expected = dict.fromkeys(strangers, RefusalCode.NOT_AN_EDITOR)
        if needs not in OPERATORS_MAY:
            expected[OPERATOR] = RefusalCode.NOT_AN_EDITOR
        if needs is Permission.OPERATE:
            expected[Actor("desk", "desk")] = RefusalCode.NOT_PERMITTED
        assert {actor: refusal_from(room, action, actor, item) for actor in expected} == expected, action
        codes += [(code.name.lower(),) for code in expected.values()]
    assert room.sql("SELECT code FROM refusals ORDER BY id") == codes
    assert room.item(item).status == "pending_approval"


@pytest.mark.parametrize("code", [*RefusalCode, *Done], ids=lambda code: f"{type(code).__name__}.{code.name}")
def test_each_door_words_every_code_and_editors_get_no_command_or_hash(code):
    facts = {name: 5 for _, name, _, _ in Formatter().parse(code.value) if name} | {"item_hash": HASH}
    facts |= {"hint": "", "batch": "", "id": "", "latest": SimpleNamespace(text="", revision_id=1)}
    said = Receipt(code, facts) if isinstance(code, Done) else Refusal(code, **facts)
    assert cli_wording.words(said)
    for words in (desk_wording.words, desk_wording.flash, slack_wording.words):
        assert not re.search(rf"{HASH[:8]}|--\w|newsposts (?!can )\w", words(said))


def test_the_rules_on_a_time_a_note_and_the_channels_hold_at_every_door(room):
    item = room.story()
    for options, code in (
        ({"send_at": now() - timedelta(hours=1)}, RefusalCode.BAD_TIME),
        ({"note": "x" * 1001}, RefusalCode.NOTE_TOO_LONG),
        ({"only": []}, RefusalCode.ALL_SKIPPED),
        ({"revision_id": 10**20}, RefusalCode.REPLACED),
    ):
        with pytest.raises(Refusal) as refused:
            room.decide(item, **options)
        assert refused.value.code is code
    assert room.posts == []


def test_the_documented_action_works_at_the_command_line_and_the_desk(room, monkeypatch, request):
    section = (REPOSITORY / "docs/architecture.md").read_text().partition("## Adding an action")[2]
    action_code, cli_code, desk_code, *_ = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    monkeypatch.setattr(access, "ACTIONS", {})
    monkeypatch.setattr(schedule.pages, "routes", list(schedule.pages.routes))
    exec(action_code, new := vars(correct) | {"timedelta": timedelta})
    exec(cli_code, vars(cli_posts) | {"postpone": new["postpone"], "app": (app := typer.Typer())})
    exec(desk_code, vars(schedule) | {"postpone": new["postpone"]})
    for name in ("NEWSPOSTS_HOME", "NEWSPOSTS_DATABASE_URL"):
        monkeypatch.setenv(name, room.env[name])

    item = room.approved()
    due = room.posts[0].due_at
    done = CliRunner().invoke(app, [item, "box", "1", "--as", EDITOR.who], catch_exceptions=False)
    assert f"Post {item[:8]} box is scheduled for" in done.output
    served = request.getfixturevalue("desk")
    assert "storm” on box is scheduled for" in served.post(f"/story/{item}/postpone", {"channel": "box"}).text
    assert served.post(f"/story/{item}/postpone", {"channel": "box", "seen": "1"}).status_code == 409
    assert room.posts[0].due_at == due + timedelta(hours=3)
