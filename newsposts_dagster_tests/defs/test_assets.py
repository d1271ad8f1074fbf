"""The assets and their checks, run by real Dagster."""

import json
import subprocess
import sys
from datetime import timedelta

from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.newsroom import NEWSPOSTS

EVENTS = """if True:
    import json, dagster as dg
    instance, seen = dg.DagsterInstance.get(), {}
    for run in instance.get_runs(ascending=True):
        for event in filter(None, (log.dagster_event for log in instance.all_logs(run.run_id))):
            if event.event_type_value == "ASSET_CHECK_EVALUATION":
                check = event.event_specific_data
                rows = check.metadata["rows"].value if not check.passed else None
                seen[f"{check.asset_key.to_user_string()} {check.check_name}"] = rows
            elif event.is_step_materialization:
                made = event.step_materialization_data.materialization
                seen[made.asset_key.to_user_string()] = {k: v.value for k, v in made.metadata.items()}
    print(json.dumps(seen))"""


def latest_events(room):
    """By asset, its metadata; by "asset check", the rows that the check named, or None if it passed."""
    return json.loads(room.cli("exec", "--", sys.executable, "-c", EVENTS).stdout)


def test_every_check_passes_on_sound_rows_and_names_the_rows_that_are_not(room, site):
    room.configure(channels={"box": {"kind": "outbox", "max_length": 200}})
    hostile = room.approved("![x](/i.png) | <img>")
    room.cli("run")
    events = latest_events(room)
    checks = {name for name in events if " " in name}
    assert "posts/box no_problems" in checks
    assert [events[name] for name in checks] == [None] * len(checks)
    assert all({"preview", "dagster/row_count", "summary"} <= events[name].keys() for name in events.keys() - checks)
    assert "![x]" not in events["claimed_items"]["preview"]

    room.configure(duplicates={"sentence_model": str(room.path / "no model here")})
    given_up, short = room.story("Given up"), hostile[:8]
    text = "Invented 99 times. " * 20
    site.inject("GET", "/news.xml", answer(500))
    room.tamper(
        "UPDATE revisions SET content = jsonb_set(content, '{box,text}', to_jsonb(%s::text)) WHERE item_hash = %s",
        text,
        hostile,
    )
    room.tamper("UPDATE publish_log SET final_text = %s", text + "!")
    room.tamper("UPDATE items SET status = 'failed', draft_failures = 3 WHERE item_hash = %s", given_up)
    room.tamper("UPDATE entries SET canonical_url = %s", room.item(hostile).canonical_url)
    room.sql(
        "INSERT INTO publish_attempts (post_id, attempt, event, platform_post_id) VALUES (1, 1, 'found', 'second')"
    )
    room.sql("UPDATE install SET paused = true")
    room.cli("run")
    events = latest_events(room)
    others = {
        "raw_feed_items sources_read": "news",
        "claimed_items uniqueness": given_up[:8],
        "near_duplicate_flags sentence_model": "duplicates.sentence_model",
        "drafts all_drafted": given_up[:8],
        "posts/box no_problems": "paused",
        "health_report no_problems": "draft_failed, paused, poll_failed",
    }
    assert {name: events[name] for name in checks} == dict.fromkeys(checks, f"{short} box") | others


def test_an_older_partition_fetches_nothing_and_finishes_only_its_own_rows(room, site, model, slack):
    room.configure(since=(now() - timedelta(days=1)).date())
    earlier, never_polled = (partition_of(now() - timedelta(hours=hours)) for hours in (2, 3))
    for title in ("From then", "From now"):
        site.publish(title)
    room.ingest()
    room.sql("UPDATE items SET partition_key = %s WHERE title = 'From then'", earlier)
    fetched = len(site.calls("GET", "/news.xml"))
    for key in (earlier, earlier, never_polled):
        command = ["dagster", "asset", "materialize", "-m", "newsposts_dagster.definitions", "--partition", key]
        subprocess.run([*NEWSPOSTS, "exec", "--", *command, "--select", "*review_requests"], env=room.env, check=True)
    assert room.statuses == {"From then": "pending_approval", "From now": "new"}
    assert (len(site.calls("GET", "/news.xml")), len(model.prompts), len(slack.cards)) == (fetched, 1, 1)
    assert "never polled" in latest_events(room)["raw_feed_items"]["summary"]
