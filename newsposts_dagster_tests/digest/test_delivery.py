"""Each recipient gets a day's digest once."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from newsposts_dagster.core.errors import Outage, Refused
from newsposts_dagster.digest.delivery import deliver, is_due
from newsposts_dagster.messaging import routes
from newsposts_dagster.store import copies
from newsposts_dagster_tests.digest.conftest import READERS
from newsposts_dagster_tests.fakes.server import answer, drop_after, drop_before
from newsposts_dagster_tests.fakes.slack import CHANNEL, WRITES
from newsposts_dagster_tests.lost_work import forgotten, restart


def states(room):
    return [row.state for row in room.sql("SELECT state FROM digest_deliveries ORDER BY route, recipient")]


def test_runs_at_once_and_reruns_send_one_copy_each(room, days, smtp, slack):
    room.configure(digest={"to": [*READERS, "Ann <ANN@reader.example>"], "slack": CHANNEL})
    days.news("Budget passes", days_ago=1)
    assert is_due(room.db, room.config) == days.yesterday
    with ThreadPoolExecutor() as pool:
        assert sorted(done.sent for done in pool.map(days.job, [None] * 3)) == [0, 0, 3]
    days.news("Found late", days_ago=1)
    assert "gone out already" in days.job().summary
    assert ([to.lower() for to in smtp.recipients], len(slack.messages)) == (READERS, 1)
    assert (days.titles(days.yesterday), is_due(room.db, room.config)) == (["Budget passes"], None)


def test_only_the_day_that_is_due_is_sent(room, days, smtp):
    for ago, title in enumerate(("Budget passes", "Mayor resigns", "Ferry strike ends")):
        days.news(title, days_ago=ago)
    assert "old news" in days.job(days.today - timedelta(days=2)).summary
    assert "goes out on" in days.job(days.today).summary
    room.configure(digest={"to": READERS, "send_at": "20:00"})
    assert "goes out on" in days.job().summary
    assert (smtp.inbox, room.alerts, len(room.sql("SELECT 1 FROM digests WHERE content IS NOT NULL"))) == ([], [], 3)
    room.configure(digest={"to": READERS})
    days.job()
    assert ["Mayor resigns" in message["Subject"] for message in smtp.inbox] == [True, True]


def test_a_day_that_failed_until_it_was_too_late_is_reported(room, days, smtp):
    days.news("Budget passes", days_ago=2)
    day = days.today - timedelta(days=2)
    room.sql(
        """INSERT INTO run_logs (run_id, partition_key, live, error, finished_at)
           VALUES ('failed', %s, false, 'outage', now() - interval '1 day')""",
        str(day),
    )
    days.job(day)
    assert (smtp.inbox, [f"--day {day} --send" in alert for alert in room.alerts]) == ([], [True])


def test_the_rest_of_a_day_that_went_out_early_is_told_the_next_day(room, days, smtp):
    days.news("Budget passes", days_ago=1)
    days.job()
    room.sql("UPDATE digests SET covers_until = now() - interval '1 day'")
    days.news("Mayor resigns", days_ago=1)
    assert days.titles() == ["Mayor resigns"]


def test_an_empty_day_is_sent_only_if_sources_had_trouble(room, days, site, smtp):
    assert ("nothing to tell" in days.job().summary, smtp.inbox) == (True, [])
    site.inject("GET", "/news.xml", answer(404), None)
    room.ingest()
    days.build()
    deliver(room.db, room.config, days.today)
    assert "news could not be read" in smtp.inbox[0].get_body("plain").get_content()


def test_a_refusal_is_tried_again_and_a_bad_address_costs_only_itself(room, days, smtp):
    days.news("Budget passes", days_ago=1)
    smtp.unknown, smtp.script = {READERS[0]}, ["451 Try later"]
    with pytest.raises(Outage, match="451"):
        days.job()
    assert is_due(room.db, room.config)
    days.job()
    assert (smtp.recipients, states(room), is_due(room.db, room.config)) == (READERS[1:], ["refused", "sent"], None)
    assert ["No such user" in alert for alert in room.alerts] == [True]


def test_after_a_lost_smtp_reply_only_a_person_sends_again(room, days, smtp):
    days.news("Budget passes", days_ago=1)
    smtp.script = ["drop"]
    days.job(), days.job()
    assert (smtp.recipients, states(room)) == (READERS, ["uncertain", "sent"])
    assert ["--resend" in alert for alert in room.alerts] == [True]
    deliver(room.db, room.config, days.yesterday, resend=True)
    assert (smtp.recipients, states(room)) == ([*READERS, READERS[0]], ["sent", "sent"])


@pytest.mark.parametrize(("service", "first"), [("smtp", "uncertain"), ("resend", "sent")])
def test_a_crash_after_the_request_left_doubles_nothing(room, days, request, monkeypatch, service, first):
    def send_and_die(*arguments, send=routes.send_email):
        send(*arguments)
        raise SystemExit

    server = request.getfixturevalue(service)
    days.news("Budget passes", days_ago=1)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(routes, "send_email", send_and_die)
        days.job()
    days.job()
    assert (len(server.inbox), states(room)) == (2, [first, "sent"])


@pytest.mark.parametrize("fault", [drop_before, drop_after])
def test_resend_is_asked_again_with_the_same_key_and_words(room, days, resend, fault):
    days.news("Budget passes", days_ago=1)
    resend.inject("POST", "/emails", fault)
    resend.inject("POST", "/emails", answer(429, {"name": "daily_quota_exceeded"}))
    for _ in range(2):
        with pytest.raises(Outage):
            days.job()
    room.configure(email=resend.settings() | {"from": "other@news.example"})
    days.job()
    assert ([mail["to"][0] for mail in resend.inbox], states(room), room.alerts) == (READERS, ["sent"] * 2, [])


@pytest.mark.parametrize(
    "change", ["expires_at = expires_at - interval '25 hours'", "repeat_scope = 'another account'"]
)
def test_resend_is_not_asked_again_once_it_would_not_know_the_key(room, days, resend, change):
    days.news("Budget passes", days_ago=1)
    resend.inject("POST", "/emails", drop_after)
    with pytest.raises(Outage):
        days.job()
    resend.keys.clear()
    room.sql(f"UPDATE messages SET {change}")
    days.job()
    assert (len(resend.inbox), states(room), len(room.alerts)) == (2, ["uncertain", "sent"], 1)


@pytest.mark.parametrize(("fault", "posted", "state"), [(drop_after, 1, "sent"), (drop_before, 0, "uncertain")])
def test_a_lost_slack_reply_is_looked_up_and_never_repeated(room, days, slack, fault, posted, state):
    room.configure(digest={"slack": CHANNEL})
    days.news("Budget passes", days_ago=1)
    slack.inject("POST", WRITES, fault)
    days.job(), days.job()
    assert (len(slack.messages), states(room), len(room.alerts)) == (posted, [state], 1 - posted)


def test_slack_gets_its_digest_while_mail_is_down(room, days, resend, slack):
    room.configure(digest={"to": READERS, "slack": CHANNEL})
    days.news("Budget passes", days_ago=1)
    resend.stop()
    with pytest.raises(Outage, match="cannot connect"):
        days.job()
    assert len(slack.messages) == 1
    resend.start()
    days.job()
    assert (len(resend.inbox), len(slack.messages)) == (2, 1)


def test_a_recipient_who_is_put_off_holds_up_nobody_else(room, days, smtp):
    days.news("Budget passes", days_ago=1)
    smtp.full.add(READERS[0])
    with pytest.raises(Outage, match="452"):
        days.job()
    assert smtp.recipients == READERS[1:]
    smtp.full.clear()
    days.job()
    assert sorted(smtp.recipients) == READERS


def test_a_digest_that_was_due_before_a_restore_goes_only_on_request(room, days, smtp):
    days.news("Budget passes", days_ago=1)
    with forgotten(room):
        days.job()
    room.sql("SELECT after_restore()")
    assert "may or may not have reached" in days.job().summary
    assert (smtp.recipients, states(room), len(room.alerts)) == (READERS, ["uncertain"] * 2, 2)
    assert deliver(room.db, room.config, days.yesterday, resend=True).sent == 2


def test_a_digest_that_slack_has_already_is_sent_to_nobody(room, days, smtp, slack):
    room.configure(digest={"to": READERS, "slack": CHANNEL})
    days.news("Budget passes", days_ago=1)
    with forgotten(room):
        days.job()
    restart(room)
    days.job()
    assert (smtp.recipients, len(slack.messages), states(room)) == (READERS, 1, ["uncertain", "uncertain", "sent"])


def test_the_mail_service_stops_the_digest_of_a_copy(room, days, resend):
    days.news("Budget passes", days_ago=1)
    with forgotten(room):
        days.job()
    days.news("Found late", days_ago=1)
    days.job()
    assert (len(resend.inbox), states(room)) == (2, ["sent"] * 2)


def test_a_held_database_keeps_its_digest_until_it_is_released(room, days, smtp):
    days.news("Budget passes", days_ago=1)
    copies.hold(room.db, "elsewhere", "it was moved")
    assert ("held" in days.job().summary, is_due(room.db, room.config)) == (True, None)
    with pytest.raises(Refused, match="held"):
        deliver(room.db, room.config, days.yesterday)
    room.release(moved=True)
    assert (is_due(room.db, room.config), smtp.recipients, days.job().sent) == (days.yesterday, [], 2)
