"""Whose fault a model's error is, what a call costs, and which models a server has."""

import itertools
import time
from decimal import Decimal

import pytest

from newsposts_dagster.clients.model.calls import Model
from newsposts_dagster.clients.model.settings import DEFAULT_MODEL, ModelSettings
from newsposts_dagster.drafting.doctor import examine_model
from newsposts_dagster_tests.drafting.test_drafting import only_draft
from newsposts_dagster_tests.fakes.model import (
    ANTHROPIC_NO_CREDIT,
    COMPLETIONS,
    GEMINI_BAD_KEY,
    MODERATED,
    FakeModel,
    error,
)
from newsposts_dagster_tests.fakes.server import Response, answer


@pytest.fixture(autouse=True)
def only_the_writers_calls(room):
    room.configure(grounding={"verify": False})


@pytest.mark.parametrize(
    ("refusal", "said"), [(ANTHROPIC_NO_CREDIT, "credit"), (GEMINI_BAD_KEY, "API key"), (MODERATED, "403")]
)
def test_a_refusal_of_every_request_is_the_accounts_fault_whatever_its_status(room, model, refusal, said):
    model.inject("POST", COMPLETIONS, lambda work: refusal, None)
    item = room.item(room.story())
    assert (item.status, item.draft_failures, item.revision_id) == ("failed", 0, None)
    assert said in room.poll().outages[0]
    model.heal()
    room.poll()
    assert only_draft(room).drafter == "test/first"


def test_one_moderated_story_gets_its_headline_and_the_probe_is_paid_for(room, model, site):
    model.moderates = "Riot"
    site.publish("Riot at the port")
    site.publish("Puffins nest again")
    assert not room.poll().outages
    drafters = dict(room.sql("SELECT title, drafter FROM drafts JOIN items USING (item_hash)"))
    assert drafters == {"Riot at the port": "headline", "Puffins nest again": "test/first"}
    assert room.sql("SELECT sum(cost_usd) FROM model_calls") == [(Decimal("0.0024"),)]


def test_a_refusal_whose_probe_gets_no_answer_is_not_blamed_on_the_story(room, model):
    model.script = [ANTHROPIC_NO_CREDIT, error(503, None, "Overloaded")]
    assert room.item(room.story()).status == "failed"


def test_an_account_that_is_refused_with_400_fails_over_to_the_next_key(room, model):
    model.keys.add("a-second-key")
    room.configure(model=model.settings | {"api_key": [model.key, "a-second-key"]})
    model.script = [GEMINI_BAD_KEY] * 2
    room.story()
    assert (only_draft(room).drafter, model.requests[-1].bearer) == ("test/first", "a-second-key")


def test_a_402_with_retry_after_is_a_short_wait(room, model):
    model.inject("POST", COMPLETIONS, answer(402, {"error": {"code": 402, "message": "In flight"}}, Retry_After=0.05))
    room.story()
    assert (only_draft(room).drafter, room.alerts) == ("test/first", [])


@pytest.mark.parametrize("details", [{}, {"error": {"code": 502, "message": "Provider disconnected"}}])
def test_an_error_inside_a_200_fails_over_and_its_cost_counts(room, model, details):
    room.configure(model=model.settings | {"fallbacks": ["test/second"]})
    model.script = [broken := FakeModel.completion('{"box": "The po', finish="error")]
    broken.body["choices"][0] |= details
    room.story()
    assert only_draft(room).drafter == "test/second"
    assert room.sql("SELECT model FROM model_calls ORDER BY id") == [("test/first",), ("test/second",)]


def test_a_server_that_sends_blanks_for_ever_times_out(room, model):
    room.configure(model=model.settings | {"timeout": "1s"})
    model.script = [Response(time.sleep(0.05) or b" " for _ in itertools.count())]
    assert "no complete answer within 1 s" in room.item(room.story()).reason


def test_openai_needs_no_name_for_its_cap(room, model):
    model.cap_field = "max_completion_tokens"
    room.story()
    assert only_draft(room).drafter == "test/first"
    [route] = Model(ModelSettings(base_url="https://api.openai.com/v1"))._routes
    assert route.cap_field == "max_completion_tokens"


def test_the_cap_counts_what_the_provider_bills_to_the_users_own_key(room, model):
    room.configure(model=model.settings | {"max_usd_per_day": 0.001})
    model.own_provider_key = True
    room.story()
    assert "max_usd_per_day" in room.item(room.story("Bridge shut")).reason


@pytest.mark.parametrize(
    ("usage", "price", "cost"),
    [
        ({"cost": 0.0001, "is_byok": True}, None, 0.0013),
        ({"cost": 0.0012, "is_byok": False}, None, 0.0012),
        ({"cost": 0, "is_byok": True, "cost_details": None}, None, None),
        ({"cost": 0, "is_byok": True, "cost_details": {}}, {"input": 1, "output": 10}, 0.0011),
    ],
)
def test_the_providers_cost_is_added_only_for_an_own_key_and_is_never_taken_for_zero(usage, price, cost):
    with FakeModel() as fake:
        fake.script = [reply := fake.completion("{}")]
        reply.body["usage"] |= usage
        found = Model(ModelSettings(**fake.settings, price=price)).probe(lambda _: None).cost_usd
    assert found == (cost and pytest.approx(cost))


def test_doctor_says_which_models_the_server_no_longer_lists(room, model):
    model.listed = {DEFAULT_MODEL, "llama3.2:latest", "openai/gpt-5-pro"}
    settings = {"base_url": f"{model.url}/v1", "api_key": model.key}
    room.configure(model=settings | {"fallbacks": ["llama3.2", "test/fading", "openai/gpt-5"]})
    found = examine_model(room.config)
    assert [(each.level, "no longer lists" in each.detail) for each in found] == [
        ("ok", False),
        ("ok", False),
        ("warning", True),
        ("broken", True),
    ]
    model.inject("GET", "/v1/models", answer(404), None)
    assert [each.level for each in examine_model(room.config)] == ["ok", "ok", "ok", "broken"]
