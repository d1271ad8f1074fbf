"""The digest as users reach it: its config, its command, and its assets under real Dagster."""

import json
import shutil
import sys

import pytest

from newsposts_dagster.config import load_config
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.runtime.up.config_watch import definitions_shape
from newsposts_dagster_tests.digest.conftest import READERS
from newsposts_dagster_tests.fakes.model import COMPLETIONS
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.newsroom import REPOSITORY

# Each step ticks the schedule, runs the day that it asks for or else yesterday, and then runs some SQL.
STEPS = """if True:
    import json, sys, dagster as dg
    from newsposts_dagster.definitions import defs
    from newsposts_dagster.defs.resources import current_home
    from newsposts_dagster.runtime.dagster.one_pass import _QUIET
    instance, seen = dg.DagsterInstance.get(), []
    for sql in sys.argv[2:]:
        with dg.build_schedule_context(instance, None, defs.resources, defs.get_repository_def()) as context:
            requests = defs.resolve_schedule_def("digest_schedule").evaluate_tick(context).run_requests
            asked = requests[0].partition_key if requests else None
        result = defs.resolve_job_def("digest").execute_in_process(
            _QUIET, instance=instance, partition_key=asked or sys.argv[1], raise_on_error=False)
        failed = sorted(check.check_name for check in result.get_asset_check_evaluations() if not check.passed)
        seen.append([asked, result.success, failed])
        with current_home().store.connect() as db:
            db.execute(sql)
    print(json.dumps(seen))"""


def test_the_example_loads(tmp_path, monkeypatch):
    shutil.copy(REPOSITORY / "examples/trends-digest.yaml", tmp_path / "newsposts.yaml")
    for name in ("AI_GATEWAY_API_KEY", "SMTP_PASSWORD"):
        monkeypatch.setenv(name, "a-secret-for-tests")
    config = load_config(tmp_path)
    assert (config.channels, config.editors, config.email.smtp.protection) == ({}, [], "starttls")
    assert config.digest.to and config.sources


@pytest.mark.parametrize(
    ("digest", "message"),
    [
        ({"to": "ann@reader.example"}, "digest.to: there is no way to send it"),
        ({"to": ["ann"]}, r"digest.to\[0\]: must be one email address"),
        ({"slack": "C0DIGEST"}, "digest.slack: needs the `slack` section"),
        ({"send_at": "7am"}, "digest.send_at: .*write it like 07:00"),
    ],
)
def test_a_bad_setting_is_named(room, digest, message):
    with pytest.raises(BadUsage, match=message):
        room.configure(digest=digest)


def test_up_reloads_the_definitions_only_for_settings_that_shape_them(room):
    shapes = [definitions_shape(room.config)]
    for change in ({"digest": None}, {"timezone": "Asia/Tokyo"}, {"digest": {"send_at": "09:00"}}):
        room.configure(**change)
        shapes.append(definitions_shape(room.config))
    assert shapes[0] != shapes[1] != shapes[2] == shapes[3]


def test_the_command_previews_without_using_up_the_send(room, days, smtp, tmp_path):
    days.news("Budget passes")
    del room.written["digest"]
    room.configure()
    assert "1. Budget passes" in room.cli("digest", "--html", tmp_path / "digest.html").stdout
    assert "Budget passes</a>" in (tmp_path / "digest.html").read_text()
    assert "nobody to send it to" in room.cli("digest", "--send", status=2).stderr
    assert "has not begun" in room.cli("digest", "--day", "2999-01-01", status=2).stderr
    room.configure(digest={"to": READERS})
    days.news("Mayor resigns")
    assert len(room.json("digest", "--send")["entries"]) == 2
    assert smtp.recipients == READERS


def test_the_schedule_sees_a_day_through_an_outage_and_each_check_can_fail(room, days, model, smtp):
    days.news("Budget passes", "Mayor resigns", days_ago=1)
    digest = room.written.pop("digest")  # or `run` would send it
    room.configure()
    room.cli("run")  # Dagster maps partitions only once the upstream asset has been materialised
    room.configure(digest=digest)
    model.inject("POST", COMPLETIONS, answer(503))
    spoil = """
        UPDATE trend_summaries SET key_points = '[{"text": "It cost $99m.", "items": ["nothing"]}]' WHERE place = 1;
        UPDATE trend_summaries SET summariser = 'headline', problems = '{invalid}' WHERE place = 2;
        UPDATE messages SET state = 'uncertain' WHERE kind = 'digest_email'"""
    day, steps = str(days.yesterday), ["UPDATE run_failures SET failed_at = now() - interval '1h'", spoil, "SELECT"]
    assert json.loads(room.cli("exec", "--", sys.executable, "-c", STEPS, day, *steps).stdout) == [
        [day, False, []],
        [day, True, []],
        [None, True, ["all_summarised", "citations", "delivered", "grounding"]],
    ]
    assert (smtp.recipients, len(model.prompts)) == (READERS, 3)
    assert not any("failed at step" in alert for alert in room.alerts)
