from types import SimpleNamespace

import pytest

from newsposts_dagster.rules.borrowed_facts import borrows, fact_stems
from newsposts_dagster.rules.repeated_edits import house_style, repeated_changes

EXAMPLE = "Johnston was charged with insurance fraud on Monday, and 14 boats were seized."
SOURCE = "Ann Johnson has opened the new library, which lends tools."


@pytest.mark.parametrize(
    ("draft", "flagged", "borrowed"),
    [
        ("Ann Johnson opens a library that lends tools.", [], False),
        ("Ann Johnson opens a library, and nobody is charged.", [], False),
        ("Ann Johnson opens a library, and is charged.", ["is charged"], True),
        ("Johnston opens a library.", [], True),
        ("The library opened on Monday.", [], True),
        ("The library lends 14 tools.", [], True),
        ("Ann Johnson opens a library despite fraud charges.", [], True),
    ],
)
def test_a_name_a_number_or_a_phrase_of_an_example_is_borrowed(draft, flagged, borrowed):
    assert borrows(draft, flagged, SOURCE, EXAMPLE, fact_stems("", "", EXAMPLE, False)) is borrowed


def test_the_ordinary_words_of_a_translation_are_not_facts():
    post = "Die Polizei teilte mit, dass Johnston festgenommen wurde."
    facts = fact_stems("Police arrest Johnston", post, post, True)
    assert not borrows("Die Polizei teilte mit, dass Diebe flohen.", [], "Thieves fled, police said.", post, facts)
    assert borrows("Johnston floh.", [], "Thieves fled, police said.", post, facts)


@pytest.mark.parametrize(
    ("example", "source", "draft", "borrowed"),
    [
        ("The mill was sold for £9m.", "The farm went on 9 May.", "The farm went for £9m.", True),
        ("The mill was sold for £9m.", "The farm went for 9 million pounds.", "The farm went for £9m.", False),
        ("Mia Okafor is safe.", "A teacher is held.", "A teacher is held. #MiaOkafor", True),
        ("She is safe. #miaokafor", "A teacher is held.", "A teacher is held. #miaokafor", True),
        ("She is safe. #MiaOkafor", "Mia Okafor is home.", "She is home. #MiaOkafor", False),
        ("Police came, and police left.", "Officers seized a van.", "Police seized a van.", False),
    ],
)
def test_amounts_hashtags_and_opening_words_are_read_for_what_they_mean(example, source, draft, borrowed):
    assert borrows(draft, [], source, example, fact_stems("", "", example, False)) is borrowed


@pytest.mark.parametrize(
    ("town", "translated", "new_town", "borrowed"),
    [
        ("Munich", "München", "Hamburg", True),
        ("Cologne", "Köln", "Hamburg", True),
        ("Munich", "München", "Munich", False),
    ],
)
def test_a_translated_name_is_a_fact(town, translated, new_town, borrowed):
    post, draft = (f"Die Polizei hat in {translated} einen {who} festgenommen." for who in ("Busfahrer", "Lehrer"))
    source = f"Police arrested a teacher in {new_town}."
    facts = fact_stems(f"Police arrested a bus driver in {town}.", post, post, True, source)
    assert borrows(draft, [], source, post, facts) is borrowed


@pytest.mark.parametrize(
    ("added", "is_style"),
    [
        ("#PortNews", True),
        ("#MiaOkafor", False),
        ("#OkaforCase", False),
        ("#foundsafe", False),
        ("Why it matters:", True),
    ],
)
def test_what_was_made_from_a_storys_own_words_is_not_house_style(added, is_style):
    texts = ["Mia Okafor was found safe.", "An uncle was charged.", "A trial date was set."]
    edits = [
        SimpleNamespace(event=text, story=text, drafted=text, approved=f"{text} {added} {text.lower()}")
        for text in texts
    ]
    assert (added in [change.new for change in house_style(edits)]) is is_style


@pytest.mark.parametrize(
    ("change", "rules"),
    [
        (lambda text: text.replace("Cops", "Police"), ['Write "Police", not "Cops".']),
        (lambda text: text.replace("really ", ""), ['Leave out "really".']),
        (lambda text: text.replace("!", "."), ['Write ".", not "!".']),
        (lambda text: f"PORT ELLERY: {text}", ['Start with "PORT ELLERY:".']),
        (lambda text: f"{text} Full story 👇", ['End with "Full story 👇".']),
        (lambda text: text.replace("the ", "a "), []),
    ],
)
def test_an_edit_made_to_two_events_is_offered_as_a_rule(change, rules):
    texts = ["Cops really close the bridge!", "Cops really find the lost puffin!"]
    edits = [SimpleNamespace(event=text, story=text, drafted=text, approved=change(text)) for text in texts]
    assert [found.rule for found in repeated_changes(edits)] == rules
    assert not repeated_changes([edits[0], edits[0]])
