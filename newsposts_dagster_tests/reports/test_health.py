"""Each figure against a scenario that was worked out on paper."""

import csv
import io
import json
import re
from datetime import timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.correct import correct
from newsposts_dagster.actions.revise import edit, redraft
from newsposts_dagster.core.clock import now
from newsposts_dagster.reports.advice import advise
from newsposts_dagster.reports.export import as_csv, as_json
from newsposts_dagster.reports.health import Health, read_health
from newsposts_dagster.reports.sections import SECTIONS, percent
from newsposts_dagster.review.deadlines import time_out
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.newsroom import EDITOR

NIGHT = Actor("desk", "night")
NAMES = ("Plain", "Edited", "Halved", "Refused", "Ignored", "Redone")


def health(room, **options):
    return read_health(room.db, room.config, room.config.named_sources, **options)


def table(report, section, *columns):
    return [tuple(row[column] for column in columns) for row in report.tables[section]]


def drafted(room, *titles):
    room.configure(duplicates={"sentence_model": "off"})
    for title in titles:
        room.site.publish(title, "")
    room.poll()
    return [room.item(title).item_hash for title in titles]


@pytest.fixture
def day(room, model):
    """Six stories for channels a and b, one model call each, and each met another fate. Five posts go out."""
    room.configure(channels={"a": {"kind": "outbox"}, "b": {"kind": "outbox"}})
    plain, edited, halved, refused, ignored, redone = hashes = drafted(room, *NAMES)
    for item_hash, seconds in ((plain, 60), (halved, 120), (edited, 300), (refused, 600)):
        room.sql("UPDATE reviews SET asked_at = now() - %s WHERE item_hash = %s", timedelta(seconds=seconds), item_hash)
    room.decide(plain)
    edit(room.db, room.config, NIGHT, edited, {"a": f"Reworded {room.item(edited).link}"})
    room.decide(edited, actor=NIGHT)
    room.decide(halved, only=["a"])
    room.decide(refused, "rejected")
    room.sql("UPDATE reviews SET deadline = now() WHERE item_hash = %s", ignored)
    time_out(room.db, room.config)
    redraft(room.db, room.config, EDITOR, redone, None)
    room.publish()
    correct(room.db, room.config, EDITOR, plain, "a", f"Corrected {room.item(plain).link}")  # is no second decision
    return dict(zip(NAMES, hashes, strict=True))


def test_each_section_reads_every_column_of_its_view(room):
    for name, section in SECTIONS.items():
        columns = room.db.execute(f"SELECT * FROM health_{name} LIMIT 0").description
        assert section.row._fields == tuple(column.name for column in columns)


def test_an_empty_home_has_no_rates_and_nothing_to_fix(room):
    report = health(room)
    assert list(report.headlines.values()) == ["0", "–", "–", "0", "$0.00", "–"]
    assert (report.fixes, len(report.tables["days"])) == ([], 14)
    assert as_csv(report, "stuck") == ""


def test_each_draft_counts_once_for_its_channel_model_and_prompt(room, day):
    room.tamper(
        "UPDATE revisions SET prompt_version = CASE WHEN item_hash = %s THEN 'v1' ELSE 'v2' END", day["Refused"]
    )
    report = health(room)
    fates = ("name", "drafts", "unchanged", "edited", "redrafted", "rejected", "timed_out")
    assert table(report, "reviews", *fates) == [
        ("all", 12, 4, 1, 2, 3, 2),
        ("a", 6, 2, 1, 1, 1, 1),
        ("b", 6, 2, 0, 1, 2, 1),
        ("test/first", 12, 4, 1, 2, 3, 2),
        ("v2", 10, 4, 1, 2, 1, 2),
        ("v1", 2, 0, 0, 0, 2, 0),
    ]
    assert report.cells("reviews")[0] == ["all", "all", "12", "42%", "8%", "17%", "25%", "17%", "0%"]
    assert {status: n for status, n in table(report, "items", "status", "items") if n} == {
        "published": 3,
        "rejected": 1,
        "timed_out": 1,
        "new": 1,
    }
    assert table(report, "sources", "source", "items", "approved", "rejected", "approval_rate") == [
        ("news", 6, 3, 1, 0.75)
    ]
    assert [report.totals[name] for name in ("approved", "rejected", "timed_out", "posts")] == [3, 1, 1, 5]


def test_time_to_decision_runs_from_the_first_asking_through_an_edit(room, day):
    rows = table(health(room), "decisions", "name", "decisions", "median_seconds", "p90_seconds")
    expected = {"all": (4, 210, 510), "command line": (3, 120, 504), "night": (1, 300, 300)}
    for name, (decisions, median, p90) in expected.items():
        [found] = [row for row in rows if row[0] == name]
        assert found[1] == decisions and 0 <= found[2] - median < 20 and 0 <= found[3] - p90 < 20


def test_agreement_counts_only_what_an_editor_decided(room, day):
    flagged = [day[name] for name in ("Refused", "Edited", "Halved", "Ignored")]
    room.sql("UPDATE items SET duplicate_of = CASE WHEN item_hash = ANY(%s) THEN %s END", flagged, day["Plain"])
    for name, verdict in {"Refused": "rehash", "Halved": "rehash", "Edited": "follow_up", "Ignored": "new"}.items():
        room.sql("INSERT INTO event_verdicts VALUES (%s, %s, 0.3, true, false, %s)", day[name], day["Plain"], verdict)
    assert table(health(room), "duplicates", "caller", "called", "decided", "agreed", "agreement_rate") == [
        ("flag", "duplicate", 3, 1, 0.3333),
        ("judge", "follow_up", 1, 1, 1),
        ("judge", "rehash", 2, 1, 0.5),
    ]


def test_an_unknown_cost_is_never_zero(room, day):
    report = health(room)
    assert (report.totals["cost_usd"], report.totals["usd_per_post"]) == (0.0144, 0.00288)
    room.sql("UPDATE model_calls SET cost_usd = NULL WHERE item_hash = %s", day["Plain"])
    report = health(room)
    assert [report.totals[name] for name in ("cost_usd", "usd_per_post", "known_usd")] == [None, None, 0.012]
    assert report.cells("spend") == [
        ["test/first", purpose, "6", "2,400", "420", "at least $0.0060"] for purpose in ("draft", "verify")
    ]
    assert report.headlines["Spend per post"] == "unknown"
    assert [fix.problem for fix in report.fixes if not fix.urgent] == [
        'The cost of 2 calls to "test/first" is unknown.'
    ]
    room.sql("UPDATE model_calls SET cost_usd = NULL")
    assert health(room).headlines["Model spend"] == "unknown"


def test_days_begin_at_the_newsrooms_midnight_and_older_rows_are_left_out(room):
    room.configure(timezone="Pacific/Kiritimati")
    midnight = now().astimezone(room.config.zone).replace(hour=0, minute=0, second=0, microsecond=0)
    for cost, seconds in ((1, 0), (2, 1), (4, 86400), (8, 86401)):
        at = midnight - timedelta(seconds=seconds)
        room.sql(
            "INSERT INTO model_calls (purpose, model, cost_usd, called_at) VALUES ('draft', 'm', %s, %s)", cost, at
        )
    report = health(room, days=2)
    assert table(report, "days", "day", "cost_usd") == [(midnight.date() - timedelta(days=1), 6), (midnight.date(), 1)]
    assert (report.since, report.totals["cost_usd"]) == (midnight - timedelta(days=1), 7)
    assert room.sql("SELECT cost_usd FROM health_days WHERE day IS NULL") == [(15,)]  # the session is as it was


def test_a_zone_that_postgres_lacks_is_taken_at_its_offset(room):
    zone = ZoneInfo("Asia/Kolkata")
    report = read_health(
        room.db, SimpleNamespace(timezone="Asia/Founded_Yesterday", zone=zone, channels={}), [], days=1
    )
    assert report.since == now().astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0)


def test_every_figure_keeps_to_the_period(room, day):
    moments = {
        "items": ["first_seen_at"],
        "decisions": ["decided_at"],
        "reviews": ["closed_at"],
        "draft_requests": ["requested_at"],
        "model_calls": ["called_at"],
        "publish_log": ["wanted_at", "published_at"],
    }
    room.sql("UPDATE items SET duplicate_of = %s", day["Plain"])
    periodic = ("reviews", "decisions", "duplicates", "publishing", "spend", "engagement")
    for name, columns in moments.items():
        room.tamper(
            f"UPDATE {name} SET {', '.join(f'{c} = {c} - %s' for c in columns)}", *[timedelta(20)] * len(columns)
        )
    assert not any(health(room).tables[name] for name in periodic) and health(room).headlines["Stories seen"] == "0"
    assert all(health(room, days=30).tables[name] for name in periodic)


def test_publishing_counts_successes_retries_and_what_is_stuck(room):
    titles = ("First", "Third", "Broken", "Late", "Held", "Withdrawn", "Tomorrow")
    for item_hash in (hashes := drafted(room, *titles)):
        room.decide(item_hash)
    live = "state = 'published', published_at = now(), platform_post_id = id"
    changes = (
        f"{live}, attempt = 1",
        f"{live}, attempt = 3, doubted = true",
        "state = 'failed', attempt = 2, error = 'too long'",
        "state = 'expired'",
        "due_at = now() - interval '1 hour'",
        "state = 'dropped'",
        "due_at = now() + interval '1 day'",
    )
    for item_hash, change in zip(hashes, changes, strict=True):
        room.tamper(f"UPDATE publish_log SET {change} WHERE item_hash = %s", item_hash)
    room.sql("UPDATE install SET paused = true")
    report = health(room)
    figures = ("published", "failed", "expired", "waiting", "retried", "retries", "doubted", "success_rate")
    assert table(report, "publishing", *figures) == [(2, 1, 1, 2, 2, 3, 1, 0.5)]
    assert table(report, "stuck", "title", "problem", "reason") == [
        ("Held", "post overdue", "paused; run newsposts resume"),
        ("Broken", "needs a person", "too long"),
    ]
    assert [(fix.problem, fix.urgent) for fix in report.fixes] == [
        ("1 post left for a person.", True),
        ("1 post overdue.", True),
        ("All channels are paused.", True),
        ('1 approved post for "box" expired unsent.', False),
    ]


def test_a_story_is_stuck_only_when_it_should_have_moved(room):
    unasked, overdue, _ = drafted(room, "Unasked", "Overdue", "Open")
    room.tamper("UPDATE revisions SET created_at = now() - interval '2 hours'")
    room.sql("UPDATE reviews SET asked_at = NULL, deadline = NULL WHERE item_hash = %s", unasked)
    room.sql("UPDATE reviews SET deadline = now() - interval '3 hours' WHERE item_hash = %s", overdue)
    for title in ("Failed", "Uncompared", "Queued"):
        room.site.publish(title, "")
    room.ingest()
    room.sql("UPDATE items SET status = 'failed' WHERE title = 'Failed'")
    room.sql("UPDATE items SET compared_at = NULL WHERE title = 'Uncompared'")
    room.sql("UPDATE items SET first_seen_at = now() - interval '40 days'")
    stuck = {"Unasked": "not asked", "Overdue": "not timed out", "Failed": "draft failed", "Uncompared": "not drafted"}
    assert dict(table(health(room), "stuck", "title", "problem")) == stuck
    room.sql("INSERT INTO drafting_pause VALUES (true, 'cap', 'the cap is reached', now() + interval '1 hour')")
    assert dict(table(health(room), "stuck", "title", "reason"))["Queued"] == "the cap is reached"


def test_a_failing_source_is_named_until_it_leaves_the_config(room, site):
    room.ingest()
    site.inject("GET", "/news.xml", answer(404))
    room.ingest()
    report = health(room)
    assert table(report, "sources", "outcome", "polls", "failed_polls") == [("failed", 2, 1)]
    assert [fix.problem.partition(":")[0] for fix in report.fixes] == ['Source "news" is failing']
    room.configure(sources=[])
    assert health(room).fixes == []


def test_engagement_takes_each_posts_latest_reading_and_invents_no_zero(room, day):
    readings = (("Plain", 2, 1, 0), ("Plain", 1, 10, 2), ("Edited", 1, 3, None))
    for name, hours, likes, reposts in readings:
        room.sql(
            """INSERT INTO post_metrics (post_id, collected_at, likes, reposts)
               SELECT id, now() - %s, %s, %s FROM publish_log WHERE item_hash = %s AND channel = 'a'""",
            *(timedelta(hours=hours), likes, reposts, day[name]),
        )
    report = health(room)
    assert table(report, "engagement", "posts", "measured", "likes", "reposts", "views", "interactions_per_post") == [
        (3, 2, 13, 2, None, 7.5),
        (2, 0, None, None, None, None),
    ]
    assert table(report, "best_posts", "title", "interactions") == [("Plain", 12), ("Edited", 3)]


def view_row(section, figures):
    shape = SECTIONS[section].row
    return shape(**dict.fromkeys(shape._fields) | figures)


def reviews(per, name="all", **fates):
    row = dict.fromkeys(("unchanged", "edited", "redrafted", "rejected", "timed_out", "lapsed"), 0) | fates
    drafts = sum(row.values())
    return {"per": per, "name": name, "drafts": drafts, "timeout_rate": row["timed_out"] / drafts, **row}


def source(**figures):
    sound = {"polled_at": now(), "outcome": "new", "polls": 12, "failed_polls": 0, "approved": 0, "rejected": 0}
    return {"source": "wire", **sound, **figures}


def posts(**figures):
    return {"channel": "x", "published": 9, "failed": 0, "expired": 0, "retried": 0, **figures}


def calls(caller, called, agreed):
    return {"caller": caller, "called": called, "decided": 10, "agreed": agreed, "agreement_rate": agreed / 10}


@pytest.mark.parametrize(
    ("section", "rows", "step"),
    [
        ("reviews", [reviews("all", unchanged=9, timed_out=3)], "review.hours"),
        ("reviews", [reviews("all", timed_out=9)], None),
        ("reviews", [reviews("all", unchanged=5, rejected=5)], "relevance"),
        ("reviews", [reviews("channel", unchanged=7, edited=2, redrafted=1)], "tone"),
        ("reviews", [reviews("channel", unchanged=8, edited=2)], None),
        ("reviews", [reviews("model", "m", unchanged=10), reviews("model", "n", unchanged=7, edited=3)], "preview"),
        ("reviews", [reviews("prompt", "1", unchanged=10), reviews("prompt", "2", unchanged=10, timed_out=9)], None),
        ("sources", [source(failed_polls=3)], "every"),
        ("sources", [source(failed_polls=2)], None),
        ("sources", [source(approved=2, rejected=8, approval_rate=0.2)], "exclude"),
        ("publishing", [posts(failed=1)], "doctor"),
        ("publishing", [posts(published=12, retried=3)], "min_gap"),
        ("duplicates", [calls("flag", "duplicate", 4)], "duplicates.threshold"),
        ("duplicates", [calls("judge", "rehash", 4)], "shadow"),
        ("duplicates", [calls("flag", "duplicate", 5), calls("judge", "new", 1)], None),
    ],
)
def test_a_poor_rate_names_its_remedy_once_there_are_enough_cases(section, rows, step):
    fixes = advise([view_row(section, figures) for figures in rows], [])
    assert [step in fix.step for fix in fixes] == ([True] if step else [])


def test_rounding_never_hides_a_few():
    assert [percent(rate) for rate in (0, 0.004, 0.5, 0.996, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]


@given(st.text('=+-@＝;,"\t\r\n\x00 a1', max_size=8))
def test_no_csv_cell_becomes_a_formula(text):
    row = {"item_hash": text, "channel": text, "title": text, "interactions": 7, "views": None}
    report = Health(None, 14, now(), {}, {"best_posts": [row]}, [])
    for only in (None, "best_posts"):
        written = as_csv(report, only)
        assert ",7" in written
        for delimiter in ",;":
            cells = [cell for line in csv.reader(io.StringIO(written), delimiter=delimiter) for cell in line]
            assert not any(re.match(r"\s*[=+\-@＝]", cell) for cell in cells)


def test_the_command_prints_the_same_figures_in_each_form(room, day):
    room.tamper("UPDATE items SET status = 'failed', title = '=1+1\x1b[2J' WHERE item_hash = %s", day["Redone"])
    assert room.json("report") == json.loads(json.dumps(as_json(health(room))))
    shown = room.cli("report").stdout
    assert "! 1 story whose draft failed." in shown and "Posts published: 5" in shown and "\x1b" not in shown
    lines = list(csv.reader(io.StringIO(room.cli("report", "--csv").stdout)))
    assert ["reviews", "channel / b", "rejected", "2"] in lines
    assert ["stuck", day["Redone"], "title", "'=1+1[2J"] in lines
    assert 'did you mean "sources"' in room.cli("report", "sorces", status=2).stderr
