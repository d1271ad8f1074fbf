from types import SimpleNamespace

import pytest

from newsposts_dagster.rules.borrowed_facts import borrows, fact_stems
from newsposts_dagster.rules.repeated_edits import repeated_changes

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
