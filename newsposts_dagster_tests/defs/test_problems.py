"""Each kind of problem is planted in turn, and every surface is asked."""

import json

import lxml.html
from typer.testing import CliRunner

from newsposts_dagster.actions.correct import retract
from newsposts_dagster.channels.outcomes import NotWritten
from newsposts_dagster.core.secret_key import fingerprint
from newsposts_dagster.doors.cli.app import app
from newsposts_dagster.publishing.credentials import StoredTokens
from newsposts_dagster.reports.problems import Code, Severity
from newsposts_dagster.runtime.health.automation import AUTOMATIONS, expect_ticks, record_stopped, record_tick
from newsposts_dagster.runtime.health.monitor import announce, anonymous_health, current_problems
from newsposts_dagster.runtime.home import Home
from newsposts_dagster.store.alerts import AlertCode, raise_alert
from newsposts_dagster.store.holds import hold
from newsposts_dagster_tests.doors.desk.conftest import desk  # noqa: F401
from newsposts_dagster_tests.newsroom import EDITOR, EDITOR_ID, set_paused
from newsposts_dagster_tests.review.slack_scenes import tick as read_slack

AGO = "now() - interval '2 hours'"


def command(*arguments):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def dagster_is_running(room):
    expect_ticks(room.db, fingerprint(room.store, room.db))
    for name in AUTOMATIONS:
        record_tick(room.db, name)
    room.sql(f"UPDATE automation SET started_at = {AGO}")


def faults(room):
    """Each code, how to bring it about, and words that must then be shown."""
    db, posted, waiting = room.db, room.approved("Port reopens"), room.story("Budget passes")
    room.publish()
    retract(db, room.config, EDITOR, posted, "box")
    room.sql("UPDATE post_requests SET state = 'withdrawn'")
    (room.path / ".env").touch(0o600)
    (room.path / ".env").write_text("KEY=value")

    def sql(*statements):
        return lambda: [room.tamper(statement) for statement in statements]

    def post(state):
        return sql(f"UPDATE publish_log SET state = '{state}', changed_at = {AGO}, due_at = {AGO}")

    def item(change):
        return sql(f"UPDATE items SET {change} WHERE item_hash = '{waiting}'")

    def silent(names):
        return sql(f"UPDATE automation_ticks SET ticked_at = {AGO} WHERE name LIKE '{names}'")

    def remove_a_newsroom():
        room.add_newsroom("sport").poll()
        room.configure(newsrooms={})

    step = "INSERT INTO alerts (code, subject, message, raised_at)"
    step += f" VALUES ('step_failed', 'drafts', 'The model is down', {AGO})"
    repair = "INSERT INTO post_requests (post_id, kind, state) SELECT id, 'complete', 'failed' FROM publish_log"
    unasked = ("UPDATE reviews SET deadline = NULL, asked_at = NULL", f"UPDATE revisions SET created_at = {AGO}")
    return [
        (Code.SENSORS_SILENT, silent("%"), "sensors are not running"),
        (Code.AUTOMATION_STOPPED, lambda: record_stopped(db, ["decisions_sensor"]), "decisions_sensor is stopped"),
        (Code.AUTOMATION_SILENT, silent("poll_schedule"), "poll_schedule has been stopped"),
        (Code.CHORE_STOPPED, lambda: record_stopped(db, ["upkeep_schedule"]), "nothing is pruned"),
        (Code.POLLS_OVERDUE, sql(f"UPDATE sources SET polled_at = {AGO}"), "Polls are overdue"),
        (Code.NOT_POLLED, sql("UPDATE sources SET polled_at = now() - interval '2d'"), "polled for 2d"),
        (Code.STEP_KEEPS_FAILING, sql(step), "The model is down"),
        (Code.CHANGE_WAITING, sql("UPDATE post_requests SET state = 'waiting'"), "is waiting"),
        (Code.RETRACTION_FAILED, sql("UPDATE post_requests SET state = 'failed'"), "may still be live"),
        (Code.CORRECTION_FAILED, sql(repair), "The repair of the post"),
        (Code.CHANNEL_FAULT, lambda: hold(db, "box", NotWritten("the token was refused", "hold")), "token was refused"),
        (Code.CHANNEL_WAITING, lambda: hold(db, "box", NotWritten("too many requests", "wait")), "too many requests"),
        (Code.PAUSED, lambda: set_paused(db, room.config, "box", True, "night"), "paused by night"),
        (
            Code.DATABASE_HELD,
            lambda: raise_alert(db, AlertCode.DATABASE_HELD, "It is held as a copy"),
            "held as a copy",
        ),
        (Code.POLL_FAILED, sql("UPDATE sources SET outcome = 'failed', error = 'HTTP 500'"), "HTTP 500"),
        (Code.SOURCE_FAULT, lambda: raise_alert(db, AlertCode.SOURCE, 'Source "news" has moved', "news"), "has moved"),
        (Code.QUEUE_FULL, lambda: raise_alert(db, AlertCode.QUEUE_FULL, "Twenty stories wait"), "Twenty stories wait"),
        (Code.ALERT, lambda: raise_alert(db, AlertCode.SLACK, "Something unforeseen"), "Something unforeseen"),
        (Code.POST_NEEDS_PERSON, post("needs_person"), "a person"),
        (Code.POST_IN_DOUBT, post("uncertain"), "an unknown outcome"),
        (Code.POST_OVERDUE, post("scheduled"), "overdue"),
        (Code.DRAFT_FAILED, item("status = 'failed'"), "draft"),
        (Code.NOT_DRAFTED, item(f"status = 'new', compared_at = NULL, first_seen_at = {AGO}"), "not drafted"),
        (Code.NOT_TIMED_OUT, sql(f"UPDATE reviews SET deadline = {AGO}"), "deadline"),
        (Code.NOT_ASKED, sql(*unasked), "no editor"),
        (Code.NEWSROOM_REMOVED, remove_a_newsroom, "is no longer in the config"),
        (Code.FILE_EXPOSED, lambda: (room.path / ".env").chmod(0o644), ".env holds secrets"),
        (Code.SECRET_KEY, (room.store.folder / "secret.key").unlink, "secret.key"),
    ]


def test_every_surface_shows_each_kind_of_problem(room, home, desk, tick):  # noqa: F811
    planted = faults(room)
    assert {code for code, _, _ in planted} == set(Code) - {Code.DATABASE_AWAY}

    def check():
        return next(e for e in tick("problems_sensor").asset_events if e.asset_key.path == ["health_report"])

    def health_page():
        return lxml.html.fromstring(desk.get("/health").text).get_element_by_id("fixes").text_content()

    dagster_is_running(room)
    assert (desk.get("/healthz").text, check().passed) == ("ok\n", True)
    assert "All well" in health_page() and "Nothing is stuck" in command("status")
    for code, plant, words in planted:
        dagster_is_running(room)
        plant()
        monitor, listed = desk.get("/healthz"), json.loads(command("status", "--json"))["problems"]
        problem = {each["code"]: each for each in listed}[code.name.lower()]
        assert code.anonymous(problem["subject"]) in monitor.text
        assert not any(name in monitor.text for name in ("Port", "Budget", "box", "news\n", "night"))
        assert monitor.status_code == (503 if any(each["severity"] == "stalled" for each in listed) else 200)
        assert words in problem["summary"] and words in health_page(), code
        if code is not Code.SENSORS_SILENT:  # a sensor that answers is not silent
            assert code.name.lower() in check().metadata["rows"].value
        if code.severity is Severity.STALLED or code is Code.NOT_POLLED:
            room.sql("UPDATE sources SET polled_at = now(); DELETE FROM alerts")

    # By now many have piled up.
    summaries = [problem.summary for problem in current_problems(room.db, home)]
    for shown in (command("status"), command("doctor")):
        assert len(summaries) > 8 and all(summary in shown for summary in summaries)


def test_slack_hears_once_of_a_stopped_sensor_and_lists_the_rest_when_asked(room, slack):
    home = Home(room.path, room.config, room.store)
    read_slack(room)
    dagster_is_running(room)
    (room.path / ".env").write_text("KEY=value")
    record_stopped(room.db, ["decisions_sensor"])
    for _ in range(2):
        announce(room.db, home)
    assert ["decisions_sensor is stopped" in alert for alert in slack.alerts] == [True]

    record_stopped(room.db, [])
    set_paused(room.db, room.config, "box", True, "night")
    announce(room.db, home)
    asked = slack.say(EDITOR_ID, "status")
    read_slack(room)
    assert "Cleared: decisions_sensor" in slack.alerts[-1]
    assert "paused by night" in slack.answers(asked)[0]


def test_many_stuck_posts_are_counted_and_not_all_listed(room, home, monkeypatch):
    monkeypatch.setattr("newsposts_dagster.reports.problem_list.LISTED", 1)
    for title in ("Port reopens", "Budget passes", "Comet seen"):
        room.approved(title)
    room.tamper(f"UPDATE publish_log SET due_at = {AGO} + id * interval '1 minute'")
    assert [problem.summary for problem in current_problems(room.db, home)] == [
        'The post “Port reopens” on "box" is overdue.',
        'Each of 2 more posts on "box" is overdue.',
    ]
    assert "3 posts overdue" in command("report", "fixes")


def test_a_home_that_only_cron_runs_misses_no_sensor(room, home):
    room.poll()
    room.sql(f"UPDATE sources SET polled_at = {AGO}")
    assert current_problems(room.db, home) == []


def test_a_lost_key_is_named_while_stored_tokens_need_it(room, home):
    StoredTokens(room.store, room.db, "box", "outbox").save({"token": "a-stored-token"})
    key = room.store.folder / "secret.key"
    earlier = key.read_text()
    key.unlink()
    assert "secret.key is missing, so the stored tokens of box cannot be read" in command("status")
    key.touch(0o600)
    key.write_text("another")
    assert "secret.key has changed" in command("status")
    key.write_text(earlier)
    assert current_problems(room.db, home) == []


def test_a_database_that_is_away_is_a_stall(room, tmp_path):
    away = type(room.store)(f"postgresql:///none?host={tmp_path}", room.store.folder)
    assert anonymous_health(Home(room.path, room.config, away)) == ("the database does not answer\n", 503)
