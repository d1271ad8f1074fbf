"""X charges for each read."""

from newsposts_dagster.publishing.audit import audit
from newsposts_dagster_tests.fakes.server import drop_before
from newsposts_dagster_tests.fakes.x import CREATE


def test_the_audit_is_opt_in_and_then_reads_a_post_once(room, x):
    room.approved()
    room.publish()
    x.requests.clear()
    audit(room.store, room.config)
    assert x.requests == []
    room.configure(channels={"x": x.settings | {"audit": True}})
    assert [audit(room.store, room.config)["x"].read for _ in range(2)] == [1, 0]


def test_runs_from_cron_do_not_keep_searching_for_a_post_that_waits_for_a_person(room, x):
    room.approved()
    x.inject("POST", CREATE, drop_before)
    room.publish()
    room.let_requests_land()
    room.publish()
    room.tamper("UPDATE publish_log SET sent_at = now() - interval '2 hours'")
    x.requests.clear()
    room.publish()
    assert (room.states, x.requests) == (["needs_person"], [])
