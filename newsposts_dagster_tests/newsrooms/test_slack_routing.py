"""One Slack app serves every newsroom, whether or not they share a channel."""

import copy

import pytest

from newsposts_dagster.doors.slack import listener
from newsposts_dagster.doors.slack.review_pass import review_pass
from newsposts_dagster.doors.slack.routing import route_command
from newsposts_dagster.review.passes import tell_editors
from newsposts_dagster.store.alerts import AlertCode, raise_alert
from newsposts_dagster.store.pauses import is_paused
from newsposts_dagster_tests.fakes.slack import ALERTS, CHANNEL
from newsposts_dagster_tests.newsroom import EDITOR_ID, eventually


def paused(*rooms):
    return [is_paused(room.db, "box") for room in rooms]


@pytest.mark.parametrize(
    ("channel", "member", "text", "slash", "expected"),
    [
        (CHANNEL, "U0ANN", "pause", False, ["main", "sport"]),
        (CHANNEL, "U0ANN", "pause fans", False, ["sport"]),
        (CHANNEL, "U0ANN", "resume fans", False, ["sport"]),
        (CHANNEL, "U0ANN", "resume", False, "name the newsroom"),
        (CHANNEL, "U0ANN", "submit https://news.example/a", True, "name the newsroom"),
        (CHANNEL, "U0ANN", "Sport: resume", False, ["sport"]),
        (CHANNEL, "U0ANN", "help", False, ["main"]),
        (CHANNEL, "U0BOB", "resume", False, ["sport"]),
        (CHANNEL, "U0STRANGER", "pause", False, ["main"]),
        (CHANNEL, "U0ANN", "arts pause", False, "not the channel of arts"),
        (CHANNEL, "U0ANN", "arts pause", True, ["arts"]),
        ("C0ARTS", "U0ANN", "resume", True, ["arts"]),
        ("D0DIRECT", "U0ANN", "status", True, ["main", "sport", "arts"]),
        ("D0DIRECT", "U0BOB", "signin", True, ["sport"]),
    ],
)
def test_a_command_goes_to_the_newsrooms_that_it_can_mean(tmp_path, channel, member, text, slash, expected):
    from newsposts_dagster.config import parse_config

    config = f"""
        editors: [{{name: ann, slack: U0ANN}}, {{name: bob, slack: U0BOB, newsrooms: [sport]}}]
        slack: {{token: xoxb-for-tests, channel: {CHANNEL}}}
        channels: {{box: {{kind: outbox}}}}
        newsrooms: {{sport: {{channels: {{fans: {{kind: outbox}}}}}}, arts: {{slack: {{channel: C0ARTS}}}}}}"""
    route = route_command(parse_config(config.encode(), {}).all_newsrooms, channel, member, text, slash=slash)
    assert (
        expected in route.refusal if isinstance(expected, str) else (route.newsrooms, route.refusal) == (expected, None)
    )


def test_in_a_shared_channel_each_reads_its_own_cards_and_commands(room, slack, sport):
    def read():
        for each in (room, sport):
            review_pass(each.db, each.config, newsrooms=room.config.all_newsrooms)

    room.story()
    sport.poll()
    slack.react(slack.cards[1], EDITOR_ID)
    stop = slack.say(EDITOR_ID, "pause")
    read()
    assert (room.states, sport.states, paused(room, sport)) == ([], ["scheduled"], [True, True])
    assert [answer.partition(":")[0] for answer in slack.answers(stop)] == ["main", "sport"]
    unclear = slack.say(EDITOR_ID, "resume")
    slack.say(EDITOR_ID, "sport: resume")
    read()
    [answer] = slack.answers(unclear)
    assert "main or sport" in answer and paused(room, sport) == [True, False]


@pytest.mark.parametrize("channel", [CHANNEL, ALERTS], ids=["shared channel", "own channel"])
def test_one_socket_takes_each_click_dialog_and_command_to_its_newsroom(room, slack, monkeypatch, channel):
    monkeypatch.setattr(listener, "TICK", 0.02)
    room.configure(slack=slack.settings | {"app_token": slack.app_token})
    sport = room.add_newsroom("sport", slack={"channel": channel})
    item = room.story()
    sport.poll()
    ours, theirs = copy.deepcopy(slack.cards)
    with listener.listen_to_slack(lambda: room.home):
        eventually(lambda: slack.sockets, 30)
        for card in (ours, theirs):
            slack.click(card, EDITOR_ID, "Reject")
        eventually(lambda: "Reopen" in slack.buttons(slack.cards[1]), 30)
        slack.click(slack.cards[1], EDITOR_ID, "Reopen")  # its value is the story, which both have
        assert (room.item(item).status, sport.item(item).status) == ("rejected", "pending_approval")
        eventually(lambda: len(slack.cards) == 3, 30)
        assert not slack.submit(slack.dialog(slack.cards[2], EDITOR_ID, "Schedule…"), EDITOR_ID)
        assert (room.states, sport.states) == ([], ["scheduled"])
        slack.slash(EDITOR_ID, "pause")
        assert paused(room, sport) == [True, channel == CHANNEL]
        assert len(slack.sockets) == 1


def test_a_card_and_an_alert_name_their_newsroom(room, sport, slack):
    raise_alert(sport.db, AlertCode.SLACK, "Something unforeseen")
    sport.story()
    tell_editors(sport.db, sport.config)
    assert "sport: news · " in slack.shown(slack.cards[0])
    assert slack.alerts == ["⚠ sport: Something unforeseen"]
