"""A change at a story's source, by reaction and reply. The buttons are in `test_slack_buttons`."""

import pytest

from newsposts_dagster.review.passes import tell_editors
from newsposts_dagster_tests.newsroom import EDITOR_ID
from newsposts_dagster_tests.review.slack_scenes import NIGHT, STRANGER, retitle, tick

REVERSED = "Port stays shut after storm"


@pytest.fixture
def held(room, slack):
    room.approved()
    retitle(room, REVERSED)
    return slack.cards[0]


def test_the_card_shows_the_change_and_only_an_editors_reply_sends_it(room, slack, held):
    assert f"from “Port reopens after storm” to “{REVERSED}”" in slack.shown(held)
    assert "is held" in slack.alerts[0]
    slack.react(held, NIGHT)
    slack.say(STRANGER, "send", held)
    slack.say(EDITOR_ID, "send this to the night desk?", held)
    tick(room)
    assert room.publish() == {"box": 0} and "does not release" in slack.answers(held)[-1]
    asked = slack.say(EDITOR_ID, "status")
    tick(room)
    assert REVERSED in slack.answers(asked)[0]
    slack.say(EDITOR_ID, "Send it anyway.", held)
    tick(room)
    assert room.publish() == {"box": 1} and "Held" not in slack.shown(held)


def test_a_reply_from_before_a_second_change_does_not_cover_it(room, slack, held):
    slack.say(EDITOR_ID, "send", held)
    room.site.feeds["news"][0].title = "Port half open"
    room.ingest()
    tell_editors(room.db, room.config)
    tick(room)
    assert room.publish() == {"box": 0} and "not been shown" in slack.answers(held)[0]


@pytest.mark.parametrize(("reply", "cards"), [("drop", 1), ("redraft: say why", 2)])
def test_a_drop_or_redraft_wins_over_a_send_that_is_read_with_it(room, slack, held, reply, cards):
    slack.say(EDITOR_ID, "send", held)
    slack.say(NIGHT, reply, held)
    tick(room)
    room.poll()
    assert (room.states, len(slack.cards)) == (["dropped"], cards)
    assert (REVERSED in slack.shown(slack.cards[-1])) == (cards == 2)


@pytest.mark.parametrize("shown_first", [True, False])
def test_a_tick_covers_a_change_only_if_the_card_showed_it_first(room, slack, shown_first):
    room.story()
    room.site.feeds["news"][0].title = REVERSED
    room.ingest()
    if shown_first:
        tell_editors(room.db, room.config)
    slack.react(slack.cards[0], EDITOR_ID)
    tell_editors(room.db, room.config)
    tick(room)
    assert room.publish() == {"box": int(shown_first)}
