"""Every action, through every door, by every role, in the right newsroom and the wrong one.

Actions come from the registry and requests from the doors, so a new one is covered as soon as it is written.
"""

import ast
import inspect
from collections import defaultdict
from contextlib import contextmanager, nullcontext
from itertools import product
from pathlib import Path

import pytest

from newsposts_dagster import doors
from newsposts_dagster.actions import access
from newsposts_dagster.actions.access import ACTIONS, Actor, Permission
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.core.roles import ROLES
from newsposts_dagster.doors.desk.app import Desk
from newsposts_dagster.publishing.renaming import catch_up
from newsposts_dagster.review.passes import tell_editors
from newsposts_dagster.review.view import open_reviews
from newsposts_dagster.runtime import home as homes
from newsposts_dagster.store.reviews import mark_printed
from newsposts_dagster_tests.actions import test_every_action  # noqa: F401  (it imports every action)
from newsposts_dagster_tests.channels.written import UNREACHED_SITE
from newsposts_dagster_tests.roles import requests, scene
from newsposts_dagster_tests.roles.staff import STAFF

INSIDERS = dict(zip(ROLES, STAFF, strict=True))
OUTSIDERS = {role: {"name": f"other {role}", "slack": f"U0OTHER{role.upper()}", "role": role} for role in ROLES}
WRITERS_MAY = {Permission.READ, Permission.SUBMIT, Permission.WRITE}
FOR_ROLE = {RefusalCode.ONLY_A_WRITER, RefusalCode.NEEDS_SENIOR, RefusalCode.POST_NEEDS_SENIOR}
FOLDERS = {"command line": "cli", "desk": "desk", "slack": "slack"}
# Calls that no request which names an editor makes.
NOT_REACHED = {("command line", "submit_clips")}

LET_OUT = """SELECT (SELECT count(*) FROM decisions WHERE verdict = 'approved') AS approvals,
                    (SELECT count(*) FROM post_actions
                     WHERE action IN ('resend', 'reschedule', 'waive', 'correct')) AS others"""
RECORDS_OF_A_REFUSAL = {"refusals", "messages", "slack_reactions"}
EDITORS_TABLES = {"decisions", "post_actions", "post_requests", "publish_log", "channels", "install"}


@pytest.fixture
def sport(room):
    """The staff work in sport, and the outsiders in main."""
    room.configure(editors=list(OUTSIDERS.values()), public_url=scene.DESK)
    return room.add_newsroom("sport", editors=STAFF)


def test_each_action_asks_for_its_role_whichever_door_calls_it(room, sport):
    for (action, needs), door, role, inside in product(ACTIONS.items(), FOLDERS, ROLES, (True, False)):
        who = (INSIDERS if inside else OUTSIDERS)[role]["slack" if door == "slack" else "name"]
        needed = [name for name, p in inspect.signature(action).parameters.items() if p.default is p.empty][3:]
        if inside and needs is not Permission.OPERATE and (role != "writer" or needs in WRITERS_MAY):
            assert access.authorise(sport.config, Actor(door, who), needs).role == role
            continue
        with pytest.raises(Refusal) as refused:  # with None for arguments, only a check that comes first can pass
            action(sport.db, sport.config, Actor(door, who), **dict.fromkeys(needed))
        by_role = RefusalCode.NOT_PERMITTED if needs is Permission.OPERATE else RefusalCode.ONLY_A_WRITER
        assert refused.value.code is (by_role if inside else RefusalCode.NOT_AN_EDITOR), (action, door, role)


def named_by(door):
    """The actions that this door's code names, except the operator's."""
    trees = [ast.parse(file.read_text()) for file in (Path(doors.__file__).parent / FOLDERS[door]).rglob("*.py")]
    names = set()
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.ImportFrom) and ".actions." in node.module:
            names |= {f"{node.module.rpartition('.')[2]}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            names.add(f"{node.value.id}.{node.attr}")
    found = {a for a in ACTIONS if f"{a.__module__.rpartition('.')[2]}.{a.__name__}" in names}
    assert door == "command line" or Permission.OPERATE not in map(ACTIONS.get, found)
    return {action.__name__ for action in found if ACTIONS[action] is not Permission.OPERATE}


class Trials:
    """Makes requests on one connection, and takes each back, so that all start from the same newsroom."""

    def __init__(self, room):
        self.room, self.home, self.called, self.refusals = room, room.home.main, [], []

    def begin(self, monkeypatch):
        room, attempt = self.room, access.attempt

        @contextmanager
        def watched(*arguments):
            action = inspect.currentframe().f_back.f_back.f_locals["function"].__name__
            self.called.append(action)
            with attempt(*arguments) as actor:
                yield actor

        def refusal(db, actor, what, refusal, *_):
            self.refusals.append(refusal.code)

        monkeypatch.setattr(access, "attempt", watched)
        monkeypatch.setattr(access, "record_refusal", refusal)
        scene.share_connection(room, monkeypatch)
        monkeypatch.setattr(homes, "open_home", lambda _: nullcontext(self.home))
        monkeypatch.setenv("NEWSPOSTS_HOME", str(room.path))
        monkeypatch.setenv("NEWSPOSTS_NEWSROOM", room.name)
        tables = {row.tablename for row in room.sql("SELECT * FROM pg_tables WHERE schemaname = current_schema")}
        self.tables = sorted(tables - RECORDS_OF_A_REFUSAL)
        self.before, self.let_out = self.state(), room.sql(LET_OUT)

    def state(self):
        """A write gives a row a new place, so these change with any."""
        places = ", ".join(f"ARRAY(SELECT ctid FROM {table} ORDER BY 1)::text AS {table}" for table in self.tables)
        return self.room.sql(f"SELECT {places}")[0]._asdict()

    def __call__(self, request, who):
        """The tables that it changed, and whether it let any words out."""
        self.called, self.refusals = [], []
        with self.room.db.transaction(force_rollback=True):
            request(who)
            changed = {table for table, places in self.state().items() if places != self.before[table]}
            return changed, self.room.sql(LET_OUT) != self.let_out


def test_every_request_at_every_door_keeps_to_its_role_and_its_newsroom(room, sport, slack, monkeypatch):
    sport.configure(slack=slack.settings | {"app_token": slack.app_token})
    items = scene.fill(sport)
    sport.sql("UPDATE reviews SET card_version = card_version + 1")
    tell_editors(sport.db, sport.config)
    mark_printed(sport.db, [review.revision_id for review in open_reviews(sport.db)])
    sport.configure(channels=sport.written["channels"] | {"site": UNREACHED_SITE})
    catch_up(sport.store, sport.db, sport.config)
    (room.path / "letter.md").write_text(f"# A letter from {scene.WORD}\n\nFrom the quay.\n\nThe body.\n")
    trial = Trials(sport)
    app = Desk(lambda: trial.home, scene.DESK).app()
    clients = {who["name"]: scene.signed_in(app, room, who["name"]) for who in (*STAFF, *OUTSIDERS.values())}
    trial.begin(monkeypatch)
    offered = {
        "command line": list(requests.at_the_command_line(sport, items)),
        "desk": list(requests.at_the_desk(sport, items, clients)),
        "slack": list(requests.in_slack(sport, slack)),
    }

    working, reached, tried = {}, defaultdict(set), set()
    for door, found in offered.items():
        for name, ask in found:
            if (door, name) not in tried:
                changed, lets_out = trial(ask, INSIDERS["senior"])
                reached[door] |= set(trial.called)
                if trial.called and not trial.refusals:
                    tried.add((door, name))
                    # Requests of one kind that call the same actions, to the same effect, are one case.
                    working[door, name[0], *trial.called, frozenset(changed)] = ask, lets_out, trial.called
    missed = {(door, name) for door in FOLDERS for name in named_by(door) - reached[door]} - NOT_REACHED
    assert not missed, "No request reaches these. Add what they need to scene.py, or a sample to requests.py."
    assert {(case[0], each[1]) for case, each in working.items()} == set(product(FOLDERS, (True, False)))

    permissions = {action.__name__: needs for action, needs in ACTIONS.items()}
    for case, (ask, lets_out, actions) in working.items():
        for outsider in OUTSIDERS.values():
            assert trial(ask, outsider) == (set(), False), (case, outsider)
        assert trial(ask, INSIDERS["editor"])[1] == lets_out and not trial.refusals, case
        changed, _ = trial(ask, INSIDERS["writer"])
        allowed = {permissions[name] for name in actions} <= WRITERS_MAY
        assert not changed & EDITORS_TABLES and allowed == (RefusalCode.ONLY_A_WRITER not in trial.refusals), case
        assert allowed or not changed, case

    sport.configure(review={"senior_for": {"words": [scene.WORD]}})
    trial.home = room.home
    for case, (ask, lets_out, _) in working.items():
        assert trial(ask, INSIDERS["senior"])[1] == lets_out and not trial.refusals, case
        assert not trial(ask, INSIDERS["editor"])[1] and lets_out == bool(FOR_ROLE & set(trial.refusals)), case
