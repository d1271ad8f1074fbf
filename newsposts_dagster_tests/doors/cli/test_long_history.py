"""What the command line reads must not grow with history."""

from newsposts_dagster.doors.cli.up_output import Announcer
from newsposts_dagster.reports.problem_list import list_problems
from newsposts_dagster.reports.status import list_items, status
from newsposts_dagster.store.alerts import AlertCode, NoticeCode, raise_alert


def test_up_announces_without_reading_old_notices(room, capsys):
    room.sql(
        """INSERT INTO alerts (code, subject, message, notice, raised_at)
           SELECT 'downtime', n::text, 'Old news', true, now() - n * interval '1 hour'
           FROM generate_series(1, 5000) AS n"""
    )
    raise_alert(room.db, AlertCode.SLACK, "Something broke")
    raise_alert(room.db, NoticeCode.DOWNTIME, "Something happened")
    announcer = Announcer(room.home, "", "", demo=False)
    assert room.rows_read("alerts", lambda: announcer.tick(room.db, room.home)) < 50
    assert capsys.readouterr().out == "\nSomething broke\n\nSomething happened\n"


def test_waiting_stories_are_listed_and_counted_without_reading_the_others(room):
    item = room.story()
    room.sql(
        """INSERT INTO items (item_hash, canonical_url, link, title, summary, source, first_seen_at, fresh_from,
                              partition_key, run_id, status)
           SELECT md5(n::text), '', '', '', '', 'news', now(), now(), '', '', 'baseline'
           FROM generate_series(1, 5000) n"""
    )

    def look():
        assert [row.item_hash for row in list_items(room.db, 50, "pending_approval")] == [item]
        assert status(room.db, list_problems(room.db, [], [])).items == {"pending_approval": 1}

    assert room.rows_read("items", look) < 50
