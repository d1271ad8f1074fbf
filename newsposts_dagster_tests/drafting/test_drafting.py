import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal

import pytest

from newsposts_dagster.core.database import Run
from newsposts_dagster.drafting.stage import draft_items
from newsposts_dagster.review.view import open_reviews
from newsposts_dagster_tests.fakes.model import COMPLETIONS, FakeModel, error
from newsposts_dagster_tests.fakes.server import answer, drop_before


def only_draft(room):
    [review] = open_reviews(room.db)
    return review.drafts["box"]


def test_one_call_drafts_every_channel_and_its_cost_is_recorded(room, model):
    room.configure(
        channels={"box": {"kind": "outbox", "tone": "dry"}, "bare": {"kind": "outbox", "include_link": False}}
    )
    model.script = [{"box": "The port is open.", "bare": "Ships are moving."}]
    link = room.item(room.story()).link
    assert room.sql("SELECT channel, text, drafter, revision_cost_usd FROM drafts ORDER BY 1") == [
        ("bare", "Ships are moving.", "test/first", Decimal("0.0024")),
        ("box", f"The port is open. {link}", "test/first", Decimal("0.0024")),
    ]
    [prompt] = model.prompts
    assert "Tone: dry" in prompt["messages"][0]["content"]


def test_stories_are_drafted_side_by_side(room, model, site):
    together = threading.Barrier(3, timeout=20)
    model.inject("POST", COMPLETIONS, lambda work: (together.wait(), work())[1], 3)
    for title in ("Alpha", "Beta", "Gamma"):
        site.publish(title)
    assert room.poll().drafted == 3


@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        ({"box": "x" * 6000}, "too long"),
        ({"box": "See https://b.example"}, "URL"),
        ({}, "missing"),
        ({"box": "..."}, "missing"),
        ("Sure!", "not a JSON"),
    ],
)
def test_an_invalid_reply_gets_one_retry_that_names_its_fault(room, model, bad, fault):
    model.script = [bad, {"box": "The port is open."}]
    room.story()
    assert fault in model.prompts[1]["messages"][-1]["content"]
    assert only_draft(room).text.startswith("The port is open.")


def test_after_two_invalid_replies_the_editor_gets_the_headline_and_the_reason(room, model):
    model.script = ["no", "no", "no"]
    room.story()
    draft = only_draft(room)
    assert (draft.drafter, len(model.prompts)) == ("headline", 2)
    assert "invalid twice" in draft.notes[0]


def test_fenced_json_is_read(room, model):
    model.script = ['Here you go:\n```json\n{"box": "The port is open."}\n```']
    room.story()
    assert (only_draft(room).drafter, len(model.prompts)) == ("test/first", 1)


def test_a_cut_off_reply_is_asked_again_with_more_room(room, model):
    model.script = [FakeModel.completion('{"box": "The po"}', finish="length")]
    room.story()
    assert [prompt["max_tokens"] for prompt in model.prompts] == [8000, 16000]


@pytest.mark.parametrize(
    "reply", [FakeModel.completion(None, refusal="No."), error(400, "invalid_request_error", "Long")]
)
def test_a_refusal_is_not_argued_with(room, model, reply):
    model.script = [reply]
    room.story()
    assert (only_draft(room).drafter, sum("Port reopens" in str(each) for each in model.prompts)) == ("headline", 1)


def test_a_fallback_model_answers_and_is_named(room, model):
    room.configure(model=model.settings | {"fallbacks": ["test/second"]})
    model.broken = {"test/first"}
    room.story()
    assert only_draft(room).drafter == "test/second"


@pytest.mark.parametrize(
    "fault", [drop_before, answer(500), answer(429), answer(200, "<html>"), answer(200, {"error": {}})]
)
def test_an_outage_leaves_items_failed_until_the_model_is_back(room, model, site, fault):
    model.inject("POST", COMPLETIONS, fault, None)
    site.publish("Port reopens")
    for _ in range(4):
        assert room.poll().outages
    assert (room.statuses, sum("Port" in str(each) for each in model.prompts)) == ({"Port reopens": "failed"}, 4)
    model.heal()
    room.draft(Run("backfill", room.item("Port reopens").partition_key, live=False))
    assert only_draft(room).drafter == "test/first"


def test_a_key_that_the_server_echoes_is_not_stored(room, model):
    room.configure(model=model.settings | {"api_key": "a-wrong-secret-key"})
    reason = room.item(room.story()).reason
    assert "401" in reason
    assert "a-wrong-secret-key" not in reason


def test_one_story_that_breaks_the_model_is_given_up_on_and_blocks_no_other(room, model, site):
    model.chokes_on = "Poison"
    site.publish("Poison")
    for title in ("Alpha", "Beta", "Gamma"):
        site.publish(title)
        result = room.poll()
    assert not result.outages
    assert "gave up" in room.item("Poison").reason
    assert len(open_reviews(room.db)) == 3


def test_nothing_is_drafted_for_a_full_queue(room, model, site):
    room.configure(review={"max_open": 1})
    site.publish("Older", age=timedelta(hours=1))
    site.publish("Newest")
    room.poll()
    assert (len(model.prompts), room.item("Older").status) == (1, "new")
    assert "room in the review queue" in room.item("Older").reason
    room.decide(room.item("Newest").item_hash, "rejected")
    room.poll()
    assert room.item("Older").status == "pending_approval"


def test_a_story_that_grew_old_while_waiting_is_not_drafted(room, model, site):
    site.publish("Port reopens", age=timedelta(hours=2))
    room.ingest()
    room.configure(max_age="1h")
    room.draft()
    assert (room.statuses, model.prompts) == ({"Port reopens": "stale"}, [])


def test_a_channel_takes_only_its_sources(room, site):
    room.configure(
        sources=[{"name": name, "url": site.feed_url(name)} for name in ("news", "sport")],
        channels={"box": {"kind": "outbox", "sources": ["news"]}},
    )
    assert room.item(room.story("Cup final", feed="sport")).status == "filtered"


def test_parallel_workers_share_the_room_and_draft_each_story_once(room, model, site):
    for number in range(12):
        site.publish(f"Story {number}")
    room.ingest()
    room.configure(review={"max_open": 8})

    def work(_):
        with room.store.connect() as db:
            return draft_items(db, room.config, room.live_run(), room.config.review).drafted

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(work, range(4))) == len(model.prompts) == len(open_reviews(room.db)) == 8


def test_a_local_servers_file_path_is_not_taken_for_the_models_name(room, model):
    model.script = [FakeModel.completion('{"box": "Ships are moving again."}', model="/home/ann/small.gguf")]
    room.story()
    assert room.sql("SELECT drafter FROM drafts") == [("test/first",)]
