from datetime import timedelta

import pytest

from newsposts_dagster.actions.revise import edit, reopen
from newsposts_dagster.core.errors import Outage
from newsposts_dagster.doors.slack.review_pass import review_pass
from newsposts_dagster.messaging import sender
from newsposts_dagster.store.alerts import AlertCode, NoticeCode, clear_alert, raise_alert
from newsposts_dagster_tests.fakes.server import answer, answer_after, drop_after, drop_before
from newsposts_dagster_tests.fakes.slack import WRITES, FakeSlack
from newsposts_dagster_tests.newsroom import EDITOR, EDITOR_ID
from newsposts_dagster_tests.review.slack_scenes import POST, pass_the_deadline


def test_a_card_shows_each_exact_text_with_flags_and_findings(room, slack, model):
    room.configure(channels={"box": {"kind": "outbox"}, "long": {"kind": "outbox"}})
    room.decide(room.story("Harbour bridge closed after ship strike"), "rejected")
    model.script = [{"box": "Bridge shut for 20 days", "long": "word " * 700}] * 2
    item = room.story("Ship hits harbour bridge, forcing closure")
    shown = slack.shown(slack.cards[1])
    assert all(draft.text in shown for draft in room.sql("SELECT text FROM drafts WHERE item_hash = %s", item))
    assert 'duplicate of "Harbour bridge closed after ship strike" (news, rejected' in shown
    assert "20" in shown.partition("⚠")[2].partition("⚠")[2]


def test_feed_text_cannot_ping_or_disguise_a_link(room, slack):
    room.story("<!channel> @here <https://b.example|click>")
    [card] = slack.cards
    assert "<" not in card["text"]
    assert "mrkdwn" not in str(card["blocks"])


def test_an_editors_tick_publishes_and_the_card_says_so(room, slack, mastodon):
    room.story()
    slack.react(slack.cards[0], EDITOR_ID)
    room.settle()
    assert room.posts[0].approver == "desk"
    assert "Approved by desk" in slack.shown(slack.cards[0])
    assert mastodon.statuses[0]["url"] in slack.shown(slack.cards[0])


def test_approval_and_rejection_together_reject(room, slack):
    item = room.story()
    slack.react(slack.cards[0], EDITOR_ID)
    slack.react(slack.cards[0], "U0NIGHT", "x")
    room.settle()
    assert (room.item(item).status, room.posts) == ("rejected", [])


def test_strangers_are_logged_once_and_hide_no_editor(room, slack):
    room.story()
    for number in range(4):
        slack.react(slack.cards[0], f"U0OTHER{number}")
    slack.react(slack.cards[0], "U0OTHER0", "x")
    room.settle()
    room.settle()
    assert (room.posts, len(room.sql("SELECT id FROM refusals"))) == ([], 5)
    slack.react(slack.cards[0], EDITOR_ID)
    room.settle()
    assert room.states == ["published"]


def test_an_old_card_cannot_approve_new_text(room, slack):
    item = room.story()
    edit(room.db, room.config, EDITOR, item, {"box": f"New words {room.item(item).link}"})
    slack.react(slack.cards[0], EDITOR_ID)
    room.settle()
    old, new = slack.cards
    assert (room.posts, "Replaced" in slack.shown(old), "New words" in slack.shown(new)) == ([], True, True)


@pytest.mark.parametrize("already_timed_out", [False, True])
def test_a_late_tick_does_not_count_and_brings_one_fresh_card(room, slack, already_timed_out):
    room.story()
    pass_the_deadline(room)
    if already_timed_out:
        room.settle()
    slack.react(slack.cards[0], EDITOR_ID)
    room.settle()
    room.settle()
    assert (room.posts, len(slack.cards)) == ([], 2)
    slack.react(slack.cards[1], EDITOR_ID)
    room.settle()
    assert room.states == ["published"]


def test_every_page_of_history_is_read(room, slack, site):
    for number in range(20):
        site.publish(f"Story {number}")
    room.poll()
    slack.react(slack.cards[0], EDITOR_ID)
    room.settle()
    assert room.states == ["published"]


@pytest.mark.parametrize(
    "fault", [drop_after, answer_after(500), answer_after(200, {"ok": False, "error": "internal_error"})]
)
def test_a_card_whose_reply_was_lost_is_found_not_sent_twice(room, slack, fault):
    slack.inject("POST", POST, fault)
    room.story()
    room.poll()
    assert len(slack.cards) == len(slack.calls("POST", POST)) == 1


@pytest.mark.parametrize("fault", [drop_before, answer(200, {"ok": False, "error": "not_in_channel"})])
def test_the_clock_waits_for_a_card_that_could_not_be_sent(room, slack, fault, monkeypatch):
    monkeypatch.setattr(sender, "LANDING", timedelta(seconds=0.2))
    room.configure(review={"timeout": "0.000001s"})
    slack.inject("POST", POST, fault)
    with pytest.raises(Outage):
        room.story()
    assert room.sql("SELECT deadline FROM reviews") == [(None,)]
    room.poll()
    assert len(slack.cards) == 1


def test_a_rate_limit_is_waited_out(room, slack):
    slack.inject("POST", POST, answer(429, {"ok": False, "error": "ratelimited"}, Retry_After="1"))
    room.story()
    assert len(slack.cards) == 1


def test_a_card_that_slack_refuses_blocks_no_other_and_is_reported(room, slack, site):
    slack.inject("POST", POST, answer(200, {"ok": False, "error": "invalid_blocks"}))
    site.publish("Alpha")
    room.story("Beta")
    room.settle()
    assert len(slack.cards) == 1
    assert "newsposts review show" in slack.alerts[0]


def test_a_quiet_poll_calls_no_model_and_writes_nothing_to_slack(room, slack, model):
    room.story("Alpha")
    room.approved("Beta")
    room.settle()
    before = len(model.requests), len(slack.calls("POST", WRITES))
    room.poll()
    room.settle()
    assert (len(model.requests), len(slack.calls("POST", WRITES))) == before


def test_an_alert_is_sent_once_and_so_is_its_end(room, slack):
    for _ in range(2):
        raise_alert(room.db, AlertCode.CONFIG, "Something broke")
        room.settle()
    clear_alert(room.db, AlertCode.CONFIG)
    room.settle()
    room.settle()
    assert slack.alerts == ["⚠ Something broke", "✓ Cleared: Something broke"]


def test_a_reaction_counts_once_its_member_is_made_an_editor(room, slack):
    room.story()
    slack.react(slack.cards[0], "U0NEW")
    room.settle()
    room.configure(editors=[{"name": "new", "slack": "U0NEW"}])
    room.settle()
    assert room.states == ["published"]


def test_the_alert_gets_out_when_slack_refuses_only_reads(room, slack):
    room.story()
    slack.inject("POST", "/api/conversations.history", answer(200, {"ok": False, "error": "missing_scope"}), None)
    for _ in range(2):
        with pytest.raises(Outage):
            review_pass(room.db, room.config)
    assert "missing_scope" in slack.alerts[0]


def test_a_reopened_card_says_where_the_story_is_already_posted(room, slack):
    item = room.approved()
    room.publish()
    room.configure(channels={"renamed": {"kind": "outbox"}})
    reopen(room.db, room.config, EDITOR, item)
    room.poll()
    assert "Already published on box" in slack.shown(slack.cards[1])


def test_setting_slack_up_brings_what_is_open_and_no_old_news(room):
    raise_alert(room.db, AlertCode.CONFIG, "Still broken")
    raise_alert(room.db, NoticeCode.DOWNTIME, "Last month's news", "old")
    room.sql("UPDATE alerts SET raised_at = now() - interval '30 days'")
    raise_alert(room.db, NoticeCode.DOWNTIME, "Today's news", "recent")
    room.settle()
    with FakeSlack() as slack:
        room.configure(slack=slack.settings)
        room.settle()
        assert slack.alerts == ["⚠ Still broken", "⚠ Today's news"]


def test_a_notice_waits_out_a_long_outage_of_slack(room, slack):
    raise_alert(room.db, NoticeCode.DOWNTIME, "Last week's news")
    room.sql("UPDATE alerts SET raised_at = now() - interval '7 days'")
    room.settle()
    assert slack.alerts == ["⚠ Last week's news"]
