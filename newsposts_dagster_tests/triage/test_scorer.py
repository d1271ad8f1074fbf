import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from newsposts_dagster.triage.encoder import load_encoder, read_story
from newsposts_dagster.triage.scorer import compare
from newsposts_dagster.triage.settings import DuplicateSettings
from newsposts_dagster_tests.newsroom import REPOSITORY

START = datetime(2027, 1, 4, tzinfo=UTC)
BRIDGE = ("Harbour bridge closed after ship strike", "Ship hits harbour bridge, forcing closure")
WIRE = "A cargo ship struck the harbour bridge on Monday, closing it to traffic, police said."
COLUMN = "Welcome to The Garden Hour, the weekly column in which Molly Finch answers your questions."


@pytest.fixture(params=[DuplicateSettings(), DuplicateSettings(sentence_model="off")], ids=["model", "words"])
def rules(request):
    return request.param


def repeats(rules, texts, gap=timedelta(minutes=5)):
    """For each title, or title and summary, the index of the one that it is flagged with."""
    encoder, problem = load_encoder(rules)
    assert problem is None
    stories = [
        read_story(encoder, str(n), START + n * gap, *((text, "") if isinstance(text, str) else text))
        for n, text in enumerate(texts)
    ]
    return [int(match.earlier.id) if match and match.flagged else None for match in compare(stories, rules)]


@pytest.mark.parametrize(
    "pair",
    [
        BRIDGE,
        ("Acme releases Widget 4.1", "Widget 4.1 is out, Acme says"),
        ("Earthquake kills 12 in northern Peru", "Peru earthquake death toll rises to 30"),
        ("Magnitude 6.1 earthquake strikes off Taiwan", "Taiwan hit by 6.3-magnitude earthquake"),
        ("Acme buys Globex for $1.2bn", "Acme to acquire Globex in $1.25 billion deal"),
        ("Haitian President Moïse assassinated at home", "Haitian President Moise assassinated in his home"),
        ("東京で震度5の地震、新幹線が運転見合わせ", "新幹線が運転見合わせ 東京で強い地震"),
        ("서울 지하철 파업 시작, 출근길 혼잡", "서울 지하철 노조 파업에 출근길 대란"),
        ("Hafenbrücke nach Schiffsunfall gesperrt", "Schiff rammt Hafenbrücke: Strecke bleibt gesperrt"),
        ("Центробанк повысил ключевую ставку", "Ключевая ставка повышена решением Центробанка"),
        ("Eclipse", "Eclipse"),
        ("Ship hits harbour bridge - Reuters", "Ship hits harbour bridge - BBC"),
        ("Senate Passes Infrastructure Bill", "Senate Approves Infrastructure Bill"),
        [(title, WIRE) for title in (BRIDGE[0], "Commuters face chaos as harbour crossing shuts")],
    ],
)
def test_one_event_is_flagged(rules, pair):
    assert repeats(rules, pair) == [None, 0]


@pytest.mark.parametrize(
    "texts",
    [
        ("Acme releases Widget 4.1", "Acme releases Widget 4.2", "Acme ships version 5.0 of Widget"),
        [(f"Widget v{n} released", "Acme has released a new Widget, with many fixes.") for n in ("1.2.3", "1.2.4")],
        ("Night Shift, Episode 12: the harbour", "Night Shift, Episode 13: the hospital"),
        ("Weekly notes, week 12", "Weekly notes, week 13"),
        ("Strong earthquake hits Japan", "Strong earthquake hits Chile"),
        ("Strong Earthquake Hits Japan", "Strong Earthquake Hits Chile"),
        ("Apple reports record quarterly earnings", "Google reports record quarterly earnings"),
        ("Acme raises $20 million in Series A", "Globex raises $35 million in Series B"),
        ("Arsenal beat Chelsea 2-1", "Arsenal beat Everton 3-0"),
        ("Show HN: A tiny Rust compiler", "Show HN: My recipe manager"),
        [(f"The Garden Hour: {topic}", f"{COLUMN} Today, {topic}.") for topic in ("pruning roses", "beating slugs")],
        [(title, COLUMN) for title in ("How to prune garden roses", "Beating slugs without pellets")],
        ("Port reopens after storm", "Port raises its fees"),
        ("東京で地震", "大阪で花火大会", "東京で株価が急落"),
        ("Центробанк повысил ставку", "В Казани открылся новый театр", "Сборная выиграла матч"),
        ("Die Regierung senkt die Steuern für Familien", "Der Zoo freut sich über die Geburt von Zwillingen"),
        ("Hallitus leikkaa opintotukea", "Jääkiekkojoukkue voitti mestaruuden"),
        ("ارتفاع أسعار النفط", "فوز المنتخب في المباراة"),
        [(title, "Read the full story and comments on our website.") for title in ("Rates hold", "Puffins return")],
        ("", "", "🚀", "🎉"),
    ],
)
def test_different_stories_are_not_flagged(rules, texts):
    assert repeats(rules, texts) == [None] * len(texts)


def test_the_model_finds_a_repeat_in_other_words():
    pair = ("Doctors walk out over wages", "Doctors go on strike over pay")
    assert repeats(DuplicateSettings(), pair) == [None, 0]
    assert repeats(DuplicateSettings(sentence_model="off"), pair) == [None, None]


def test_the_model_tells_a_synonym_from_another_name():
    assert repeats(DuplicateSettings(), ("Ship hits harbour bridge", "Boat hits harbour bridge")) == [None, 0]


@pytest.mark.parametrize(("days", "flag"), [(13.9, 0), (14.1, None)])
def test_the_window_is_14_days(rules, days, flag):
    assert repeats(rules, BRIDGE, timedelta(days=days)) == [None, flag]


def test_every_outlet_on_a_big_story_is_flagged(rules):
    shuffle = random.Random(1).sample
    words = ["grain", "pier", "ferry", "engineers", "traffic", "detour", "crew", "tide", "police"]
    assert repeats(rules, [(BRIDGE[n % 2], " ".join(shuffle(words, 4))) for n in range(60)]).count(None) == 1


def test_the_demo_flags_only_its_bridge_story(rules):
    stories = json.loads((REPOSITORY / "newsposts_dagster/runtime/up/samples/stories.json").read_text())
    for paragraphs in (1, 3):
        texts = [(story["title"], " ".join(story["paragraphs"][:paragraphs])) for story in stories]
        assert repeats(rules, texts) == [None, None, None, 0, None]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.text(max_size=30), st.text(max_size=30)), max_size=5))
def test_any_text_is_flagged_only_with_an_earlier_story_and_later_ones_change_nothing(texts):
    flags = repeats(DuplicateSettings(), texts * 2)
    assert all(flag is None or flag < n for n, flag in enumerate(flags))
    assert flags[: len(texts)] == repeats(DuplicateSettings(), texts)


def test_an_event_with_many_reports_keeps_its_repeats(rules):
    chance = random.Random(1)
    openings = ["Harbour bridge closed after", "Traffic chaos at harbour bridge after", "Harbour bridge shut by"]
    causes = ["cargo ship strike", "ship collision", "container ship crash", "ship hits pier"]
    extras = ["police say", "drivers warned", "inquiry opens", "mayor responds", "crew safe", "ferries added"]
    titles = [f"{chance.choice(openings)} {chance.choice(causes)}, {chance.choice(extras)}" for _ in range(60)]
    assert None not in repeats(rules, titles)[30:]
