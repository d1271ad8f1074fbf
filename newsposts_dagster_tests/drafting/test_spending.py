from decimal import Decimal

import pytest

from newsposts_dagster.core.clock import now
from newsposts_dagster.drafting.doctor import examine_model
from newsposts_dagster.drafting.queue import drafting_wanted
from newsposts_dagster_tests.drafting.test_drafting import only_draft
from newsposts_dagster_tests.fakes.model import COMPLETIONS, FakeModel, error
from newsposts_dagster_tests.fakes.server import answer

TITLES = ("Alpha", "Beta", "Gamma", "Delta")


@pytest.fixture(autouse=True)
def only_the_writers_calls(room):
    room.configure(grounding={"verify": False})


@pytest.fixture
def stories(site):
    for title in TITLES:
        site.publish(title)


def assert_paused(room, reason, waiting):
    for _ in range(4):
        assert not room.poll().outages
    left = room.sql("SELECT status, draft_failures, reason FROM items WHERE status <> 'pending_approval'")
    assert [(item.status, item.draft_failures, reason in item.reason) for item in left] == [("new", 0, True)] * waiting
    [alert] = room.sql("SELECT * FROM alerts")
    assert (reason in alert.message, alert.cleared_at) == (True, None)
    assert not drafting_wanted(room.db, room.config.review, room.config.zone)


def assert_resumes(room):
    room.poll()
    assert (room.statuses, room.alerts) == (dict.fromkeys(TITLES, "pending_approval"), [])


def test_the_cap_pauses_drafting_until_the_next_day(room, model, stories):
    room.configure(model=model.settings | {"max_usd_per_day": 0.002}, timezone="Asia/Tokyo")
    assert_paused(room, "max_usd_per_day", 2)
    assert len(model.prompts) == 2
    assert room.sql("SELECT to_char(until AT TIME ZONE 'Asia/Tokyo', 'HH24:MI') FROM drafting_pause") == [("00:00",)]
    room.sql("UPDATE model_calls SET called_at = called_at - interval '1 day'")
    assert_resumes(room)


@pytest.mark.parametrize(
    ("status", "kind"),
    [(402, None), (500, "quota_for_entity_exceeded"), (429, "insufficient_quota"), (200, "insufficient_funds")],
)
def test_lack_of_credit_pauses_drafting_and_one_story_a_poll_tests_it(room, model, stories, status, kind):
    model.inject("POST", COMPLETIONS, lambda work: error(status, kind, "Pay"), None)
    room.poll()
    before = len(model.prompts)
    assert_paused(room, "out of credit", 4)
    assert len(model.prompts) == before + 4
    room.sql("UPDATE drafting_pause SET until = now()")
    assert drafting_wanted(room.db, room.config.review, room.config.zone)
    model.heal()
    assert_resumes(room)


def test_a_long_retry_after_is_honoured_across_runs(room, model, stories):
    room.configure(model=model.settings | {"concurrency": 1})
    model.inject("POST", COMPLETIONS, answer(429, Retry_After=600))
    assert_paused(room, "asked for a wait", 4)
    assert len(model.prompts) == 1
    room.sql("UPDATE drafting_pause SET until = now()")
    assert_resumes(room)


def test_a_short_retry_after_is_waited_out(room, model):
    times = []
    model.inject("POST", COMPLETIONS, lambda work: times.append(now()) or answer(429, Retry_After=0.3)(work))
    model.inject("POST", COMPLETIONS, lambda work: times.append(now()) or work())
    room.story()
    assert (only_draft(room).drafter, room.alerts) == ("test/first", [])
    assert (times[1] - times[0]).total_seconds() >= 0.3


def test_a_rate_limit_is_never_the_storys_fault(room, model, stories):
    model.inject("POST", COMPLETIONS, answer(429))
    room.poll()
    assert room.sql("SELECT draft_failures FROM items WHERE status = 'failed'") == [(0,)]


def test_keys_then_endpoints_are_tried_in_order_and_keep_their_own_keys(room, model, stories):
    model.out_of_credit = {model.key}
    with FakeModel() as spare:
        spare.keys = {"the-spare-key"}
        other = spare.settings | {"api_key": "the-spare-key", "name": "test/spare"}
        room.configure(
            model=model.settings | {"api_key": [model.key, "a-revoked-key"], "endpoints": [other], "concurrency": 1}
        )
        assert_resumes(room)
        assert [request.bearer for request in model.requests] == [model.key] + ["a-revoked-key"] * 4
        assert [(r.bearer, r.data["model"]) for r in spare.requests] == [("the-spare-key", "test/spare")] * 4
        assert [tuple(vars(found).values())[:2] for found in examine_model(room.config)] == [
            ("model test/first, key 1", "broken"),
            ("model test/first, key 2", "broken"),
            ("model test/spare, endpoint 1", "ok"),
        ]


@pytest.mark.parametrize("reply", [error(401, "invalid_request_error", "Key"), error(400, "model_not_found", "No")])
def test_a_fault_of_the_account_is_an_outage_and_not_a_headline_draft(room, model, reply):
    model.script = [reply]
    assert room.item(room.story()).status == "failed"


def test_a_cap_says_when_it_cannot_count_and_a_price_lets_it(room, model):
    room.configure(model=model.settings | {"max_usd_per_day": 1})
    unpriced = FakeModel.completion('{"box": "Ships are moving."}')
    del unpriced.body["usage"]["cost"]
    model.script = [unpriced] * 2
    room.story()
    assert "no cost" in room.alerts[0]
    room.configure(model=model.settings | {"price": {"input": 1, "output": 10}})
    room.story("Bridge shut")
    assert room.sql("SELECT cost_usd FROM model_calls ORDER BY id") == [(None,), (Decimal("0.0011"),)]
    assert room.alerts == []


def test_nothing_from_the_openai_environment_is_sent(room, model, site, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_BASE_URL", site.url)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient\nauthorization: Bearer ambient")
    room.story()
    room.configure(model=model.settings | {"api_key": None})
    room.story("Bridge shut")
    assert [request.bearer for request in model.requests] == [model.key, "none"]
    assert not any("ambient" in str(request.headers) for request in model.requests)
