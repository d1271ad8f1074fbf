"""Hundreds of fresh stories in one poll."""

from datetime import timedelta

import dagster as dg
import pytest

from newsposts_dagster.core.clock import now, partition_of
from newsposts_dagster.ingest.identity.claim import claim_entries
from newsposts_dagster.ingest.poll import poll
from newsposts_dagster.triage import duplicates

TITLES = ["Bridge shut", "Choir wins", "Ferry late", "Mayor quits", "Rents fall", "Storm nears", "Zoo expands"]


@pytest.fixture
def burst(room, site, monkeypatch):
    monkeypatch.setattr(duplicates, "BURST", len(TITLES))
    monkeypatch.setattr(duplicates, "BEST_OF_BURST", 4)
    room.configure(duplicates={"sentence_model": "off"})
    for hours, title in enumerate(TITLES):
        site.publish(title, f"{title}, it was said.", age=timedelta(hours=hours))


def run_poll(room, defs, **options):
    """The stories that editors were asked about before the last one was compared."""
    assert defs.resolve_job_def("poll").execute_in_process(partition_key=partition_of(now()), **options).success
    query = """SELECT title FROM items JOIN reviews USING (item_hash)
               WHERE asked_at < (SELECT max(compared_at) FROM items) ORDER BY title"""
    return room.db.all(str, query)


@pytest.mark.parametrize(("max_open", "early"), [(25, 3), (5, 1), (4, 0)])
def test_the_best_get_their_cards_before_the_rest_are_compared(room, burst, request, max_open, early):
    room.configure(review={"max_open": max_open, "max_extra": 0})
    assert run_poll(room, request.getfixturevalue("defs")) == TITLES[:early]
    assert room.statuses == dict.fromkeys(TITLES, "new") | dict.fromkeys(TITLES[:max_open], "pending_approval")
    assert room.db.one(int, "SELECT count(*) FROM revisions") == min(max_open, len(TITLES))


def test_a_run_without_the_drafts_asset_drafts_nothing(room, burst, defs):
    assets = [dg.AssetKey(name) for name in ("raw_feed_items", "claimed_items", "near_duplicate_flags")]
    assert run_poll(room, defs, asset_selection=assets) == []
    assert room.statuses == dict.fromkeys(TITLES, "new")


def test_scoring_a_burst_reads_each_entry_a_few_times_whatever_the_planner_believes(room, site):
    room.configure(duplicates={"sentence_model": "off"}, first_poll=50)
    for number in range(50):
        site.publish(f"Story {number}")
    run, read = (
        room.live_run(),
        "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = 'entries'::regclass",
    )
    with room.db.transaction():
        poll(room.db, room.config, run, everything=True)
        claim_entries(room.db, room.config, run)
        room.sql("SET LOCAL enable_nestloop = off")  # as the planner prefers, until a burst has been analysed
        before = room.db.one(int, read)
        room.sql("SELECT (SELECT score FROM scores s WHERE s.item_hash = items.item_hash) FROM items")
        assert room.db.one(int, read) - before <= 3 * 50
