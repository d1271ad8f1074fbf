import pytest


def test_one_event_from_two_outlets_is_flagged_and_still_drafted(room):
    first = room.story("Harbour bridge closed after ship strike", "")
    second = room.item(room.story("Ship hits harbour bridge, forcing closure", ""))
    assert (second.duplicate_of, second.status) == (first, "pending_approval")


@pytest.mark.parametrize(
    "titles", [("Acme releases Widget 4.1", "Acme releases Widget 4.2"), ("東京で地震", "大阪で花火大会")]
)
def test_different_stories_are_not_flagged(room, titles):
    assert [room.item(room.story(title, "")).duplicate_of for title in titles] == [None, None]
