"""Which stories a digest holds, and what becomes of the model's replies."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsposts_dagster.config import Config
from newsposts_dagster.core.errors import Outage, Refused
from newsposts_dagster.digest.assembly import assemble
from newsposts_dagster.digest.days import DAY, bounds, day_due, day_of, due_at
from newsposts_dagster.digest.layout import as_html, as_text
from newsposts_dagster.ingest.manual.import_links import import_links
from newsposts_dagster_tests.fakes.model import COMPLETIONS
from newsposts_dagster_tests.fakes.server import answer

PORT = "Port of Halden reopens to cargo ships after storm"
PORT_AGAIN = "Halden port reopens to cargo ships after the storm"
GOOD = {
    "title": "Port reopens",
    "summary": "Ships are moving again.",
    "category": "Transport",
    "key_points": [{"text": "Ships are moving again.", "items": ["1"]}],
    "confidence": 0.9,
}


def feeds(room, *names, **options):
    room.configure(sources=[{"name": name, "url": room.site.feed_url(name), **options.get(name, {})} for name in names])


@pytest.mark.parametrize("first_poll", [100, 1, 0], ids=["compared", "mixed", "baseline"])
def test_an_event_is_one_entry_and_wider_coverage_ranks_first(room, days, site, first_poll):
    room.configure(first_poll=first_poll, digest={"stories": 2})
    feeds(room, "news", "wire")
    site.publish(PORT, age=timedelta(hours=2))
    site.publish(PORT_AGAIN, feed="wire", age=timedelta(hours=1))
    site.publish("Library extends its hours", age=timedelta(minutes=30))
    site.publish("From the archive", age=timedelta(days=3))
    days.news("Budget passes")
    digest = days.build()
    assert [[item.title for item in e.inputs] for e in digest.entries] == [[PORT, PORT_AGAIN], ["Budget passes"]]
    assert (digest.stories, digest.entries[0].outlets, digest.entries[0].summariser) == (4, 2, "headline")


def test_a_story_counts_whatever_became_of_it_in_review(room, days):
    room.configure(channels={"box": {"kind": "outbox"}}, editors=[{"name": "desk"}])
    room.decide(room.story("Mayor resigns", ""), "rejected")
    room.approved("Budget passes", "")
    room.publish()
    room.story("Library extends its hours", "")
    days.news("Ferry strike ends", days_ago=1)
    assert sorted(days.titles()) == ["Budget passes", "Library extends its hours", "Mayor resigns"]
    assert days.titles(days.yesterday) == ["Ferry strike ends"]


@pytest.mark.parametrize("first_poll", [100, 0], ids=["new", "baseline"])
def test_filtered_imported_and_unresolved_stories_are_left_out(room, days, site, first_poll):
    room.configure(first_poll=first_poll)
    feeds(room, "news", news={"include": ["council"], "exclude": ["sponsored"]})
    imported = site.publish("Council names its new mayor")
    days.news("Council passes budget", "Sponsored: council gifts", "Ferry strike ends", "Council behind a wrapper")
    import_links(room.db, [imported.link], "a test")
    room.tamper("UPDATE items SET unresolved = true WHERE title = 'Council behind a wrapper'")
    assert days.titles() == ["Council passes budget"]


def test_a_story_outside_the_relevance_brief_is_left_out(room, days, site, model):
    room.configure(relevance={"brief": "Local politics"})
    model.script = [{"stories": [{"id": n, "why": "so", "level": level} for n, level in enumerate(("none", "high"))]}]
    site.publish("Budget passes", age=timedelta(hours=1))
    site.publish("Ten lipsticks to try")
    days.news()
    assert days.titles() == ["Budget passes"]


def test_the_footnote_names_sources_that_failed_often_or_last_and_not_a_blip(room, days):
    polls = {"blip": "nfnnn", "flaky": "fnfnn", "ended badly": "nnnnt", "sound": "nnnnn"}
    for source, outcomes in polls.items():
        for ago, outcome in enumerate(reversed(outcomes), 1):
            word = {"n": "new", "f": "failed", "t": "throttled"}[outcome]
            room.sql("INSERT INTO poll_outcomes VALUES (now() - %s, %s, 'x', %s)", timedelta(hours=ago), word, [source])
    assert [(bad.source, bad.trouble) for bad in days.build().bad_sources] == [
        ("flaky", "could not be read in 2 of 5 polls"),
        ("ended badly", "was throttled in 1 of 5 polls"),
    ]
    assert days.build(days.yesterday).bad_sources == []


def test_each_key_point_cites_its_item_and_a_rerun_is_free(room, days, site, model):
    feeds(room, "news", "wire")
    site.publish(PORT_AGAIN, feed="wire", age=timedelta(minutes=1))
    days.news(PORT, "Budget passes")
    with ThreadPoolExecutor() as pool, room.store.connect() as one, room.store.connect() as other:
        list(pool.map(lambda db: days.build(db=db), [one, other]))
    entry = days.build().entries[0]
    assert [(point.text, point.items) for point in entry.key_points] == [
        (title, [room.item(title).item_hash]) for title in (PORT, PORT_AGAIN)
    ]
    assert (entry.category, entry.confidence, entry.summariser) == ("Local", 0.8, "test/first")
    assert len(model.prompts) == 2
    days.news("Mayor resigns")
    assert (len(days.titles()), room.sql("SELECT purpose FROM model_calls")) == (3, [("digest",)] * 3)


@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        ("Sorry, no.", "not a JSON object"),
        (GOOD | {"summary": " "}, "summary: is blank"),
        (GOOD | {"summary": "See https://evil.example/x"}, "holds a URL"),
        (GOOD | {"confidence": 90}, "confidence"),
        (GOOD | {"category": "Gossip"}, "category"),
        (GOOD | {"key_points": []}, "key_points"),
        (GOOD | {"key_points": [{"text": "Ships move.", "items": []}]}, "cites no item"),
        (GOOD | {"key_points": [{"text": "Ships move.", "items": ["1", "7"]}]}, "an item that was not given"),
    ],
)
def test_a_reply_that_is_invalid_twice_is_kept_and_marked(room, days, model, bad, fault):
    room.configure(digest={"categories": ["Transport"]})
    room.story()
    model.script = [bad, bad]
    [entry] = (digest := days.build()).entries
    assert fault in model.prompts[1]["messages"][-1]["content"] and fault in entry.problems[0]
    assert (entry.title, entry.summary) == ("Port reopens after storm", "Ships are moving again.")
    assert (entry.needs_review, entry.category, entry.confidence) == (True, None, None)
    assert ("Sorry" if isinstance(bad, str) else "key_points") in entry.reply
    assert "Needs review" in as_text(digest) and "Needs review" in as_html(digest)
    assert (days.build().entries, len(model.prompts)) == ([entry], 2)


@pytest.mark.parametrize("mended", [True, False])
def test_an_unsupported_claim_gets_one_retry_and_is_then_marked(room, days, model, mended):
    room.story()
    invented = GOOD | {"summary": "Some 40 ships are moving again."}
    model.script = [invented, GOOD if mended else "{"]
    [entry] = (digest := days.build()).entries
    assert (entry.summary, entry.needs_review) == ((GOOD if mended else invented)["summary"], not mended)
    assert ("Needs review: summary" in as_text(digest)) != mended


def test_an_outage_fails_the_day_and_the_rerun_pays_only_for_the_rest(room, days, model):
    days.news("Budget passes", "Mayor resigns", "Ferry strike ends")
    model.inject("POST", COMPLETIONS, lambda work: work())
    model.inject("POST", COMPLETIONS, answer(503), None)
    for _ in range(4):
        with pytest.raises(Outage, match=r"2 stories not summarised.*503"):
            days.build()
    with pytest.raises(Refused, match="not finished"):
        assemble(room.db, room.config, days.today)
    model.heal()
    assert [entry.needs_review for entry in days.build().entries] == [False] * 3
    assert len(room.sql("SELECT 1 FROM model_calls")) == 3


def test_a_story_that_a_working_model_keeps_failing_on_holds_nothing_back(days, model):
    days.news("Budget passes", "Mayor resigns")
    model.chokes_on = "Mayor"
    for _ in range(2):
        with pytest.raises(Outage):
            days.build()
    assert {e.title: e.needs_review for e in days.build().entries} == {"Budget passes": False, "Mayor resigns": True}


def test_the_spending_cap_stops_the_calls(room, days, model):
    days.news("Budget passes", "Mayor resigns", "Ferry strike ends")
    room.configure(model=model.settings | {"max_usd_per_day": 0.002})
    with pytest.raises(Outage, match="max_usd_per_day"):
        days.build()
    assert len(model.prompts) == 2


@given(
    st.sampled_from(["UTC", "America/Santiago", "America/New_York", "Australia/Lord_Howe", "Pacific/Kiritimati"]),
    st.sampled_from(["00:00", "02:30", "7:00", "23:59"]),
    st.sampled_from([date(2027, 3, 13), date(2027, 4, 2), date(2027, 9, 4), date(2027, 11, 6)]),
    st.integers(0, 3 * 24 * 60),
)
def test_each_moment_has_one_day_and_one_digest_due_across_clock_changes(zone, send_at, near, minutes):
    config = Config.model_validate({"timezone": zone, "digest": {"send_at": send_at}})
    moment = datetime(near.year, near.month, near.day, tzinfo=UTC) + timedelta(minutes=minutes)
    start, end = bounds(config, day_of(config, moment))
    due = day_due(config, moment)
    assert start <= moment < end
    assert bounds(config, due)[1] <= due_at(config, due) <= moment < due_at(config, due + DAY)


def test_only_the_best_of_a_large_baseline_are_compared(room, days, monkeypatch):
    monkeypatch.setattr("newsposts_dagster.digest.choosing.MOST_COMPARED", 2)
    room.configure(first_poll=0)
    days.news("Budget passes", "Mayor resigns", "Ferry strike ends")
    digest = days.build()
    assert (len(digest.entries), digest.stories) == (2, 3)
