"""What writers, editors and seniors are shown and told."""

import json

import pytest
from typer.testing import CliRunner

from newsposts_dagster.actions.pass_on import pass_on
from newsposts_dagster.core.secret_key import link_tokens
from newsposts_dagster.doors.cli.app import app
from newsposts_dagster.doors.slack.clicks import Interaction
from newsposts_dagster.doors.slack.member import Member
from newsposts_dagster.reports.trail import trail
from newsposts_dagster.review.passes import ask_editors
from newsposts_dagster_tests.fakes.mail import SmtpServer
from newsposts_dagster_tests.newsroom import EDITOR_ID
from newsposts_dagster_tests.review.slack_scenes import tick
from newsposts_dagster_tests.review.test_email import body, link_in
from newsposts_dagster_tests.roles.staff import COURT, SENIOR_ID, STAFF, WRITER, WRITER_ID, needs, reserve, text_of


def test_a_card_mentions_the_seniors_and_a_refused_tick_is_explained_in_private(room, slack):
    reserve(room, words=["court"])
    room.story(), room.story(COURT)
    ordinary, card = slack.cards
    assert "Needs an editor" in slack.shown(ordinary) and "<@" not in slack.shown(ordinary)
    assert f"*Needs a senior* <@{SENIOR_ID}>The story says “court”." in slack.shown(card)
    slack.react(card, WRITER_ID), slack.react(card, WRITER_ID, "x"), slack.react(card, EDITOR_ID)
    tick(room), tick(room)
    assert [member for member, _ in slack.whispers] == [WRITER_ID, EDITOR_ID, WRITER_ID]
    assert f"Your ✅ on “{COURT}” did not count: this story needs a senior (ann)" in slack.whispers[1][1]
    assert (slack.answers(card), room.posts) == ([], [])
    slack.react(card, SENIOR_ID)
    room.settle()
    assert [(post.state, post.approver) for post in room.posts] == [("published", "ann")]
    assert "Needs a senior" not in slack.shown(card)


def test_a_pass_or_a_new_rule_calls_those_who_are_needed_in_the_thread(room, slack):
    reserve(room)
    room.story(), room.story(COURT)
    passed, reserved = slack.cards
    slack.say(WRITER_ID, "Pass me the link", passed)
    slack.say(WRITER_ID, "pass: times checked <!channel>", passed)
    reserve(room, words=["court"])
    tick(room), tick(room)
    [call] = slack.answers(passed)
    assert call.startswith(f"*Needs an editor* <@{EDITOR_ID}>wes (writer) passed it to an editor: times checked")
    assert "times checked" not in slack.thread(passed)[-1]["blocks"][0]["text"]["text"]  # the only block with markup
    assert len(slack.answers(reserved)) == 1 and f"<@{SENIOR_ID}>" in slack.answers(reserved)[0]
    slack.say(WRITER_ID, "pass up", passed)
    tick(room)
    assert needs(room) == ["senior", "senior"] and f"<@{SENIOR_ID}>" in slack.shown(passed)


def test_a_writers_edit_button_passes_the_text_on_and_their_cross_objects_to_nothing(room, slack, monkeypatch):
    room.configure(slack=slack.settings | {"app_token": slack.app_token})
    reserve(room)
    item, answers = room.story(), []

    def deliver(_, payload):
        member = Member(room.db, room.config, payload["user"]["id"])
        answers.append(Interaction(member, room.store, room.config.slack.channel, payload).carry_out())
        return answers[-1].ack

    monkeypatch.setattr(slack, "_deliver", deliver)
    slack.click(slack.cards[0], WRITER_ID, "Edit…")
    text = text_of(room, item, "Ships are back")
    assert slack.submit(answers[-1].dialog, WRITER_ID, {"box": text, "Note": "Shorter"}) == {}
    tick(room)
    assert f"<@{EDITOR_ID}>wes (writer) passed it to an editor: Shorter" in slack.shown(slack.cards[1])
    slack.react(slack.cards[1], WRITER_ID, "x")
    slack.click(slack.cards[1], EDITOR_ID, "Approve")
    assert [post.final_text for post in room.posts] == [text]
    steps = {step.step: step.detail for step in trail(room.db, item)}
    assert "(wes, writer)" in steps["edited"] and "by desk (slack) as editor" in steps["approved"]
    assert "by wes (slack) as writer, to the editors: Shorter" in steps["passed on"]


def test_email_reaches_only_the_newsrooms_own_and_a_pass_is_mailed_to_those_who_may_approve(room, tmp_path):
    people = [each | {"email": f"{each['name']}@news.example", "email_reviews": True} for each in STAFF]
    other = {"name": "cy", "email": "cy@news.example", "email_reviews": True, "newsrooms": ["main"]}
    with SmtpServer(tmp_path) as smtp:
        room.configure(email=smtp.settings(), public_url="http://127.0.0.1:9", editors=[*people, other])
        sport = room.add_newsroom("sport", review={"senior_for": {"words": ["court"]}})
        item = sport.story(COURT)
        ask_editors(sport.db, sport.config, store=sport.store)
        pass_on(sport.db, sport.config, WRITER, item, note="Lawyers have seen it")
        for _ in range(2):
            ask_editors(sport.db, sport.config, store=sport.store)
    assert [mail["To"].partition("@")[0] for mail in smtp.inbox] == ["ann", "desk", "wes", "ann"]
    last = smtp.inbox[-1]
    assert last["Subject"] == f"sport: For a senior: {COURT}"
    assert "Needs a senior: ann." in body(last) and "Lawyers have seen it" in body(last, "html")
    opens = link_tokens(room.store, room.db).read(link_in(last).partition("token=")[2])
    assert opens == ["ann", f"/n/sport/story/{item}"]
    assert len(sport.sql("SELECT DISTINCT revision_id FROM review_emails")) == 1


@pytest.fixture
def run(room, monkeypatch):
    for name in ("NEWSPOSTS_HOME", "NEWSPOSTS_DATABASE_URL"):
        monkeypatch.setenv(name, room.env[name])
    return lambda *words: CliRunner().invoke(app, words, catch_exceptions=False).output


def test_the_command_line_lists_who_is_needed_by_the_rules_as_they_are_now(room, run):
    item, _ = room.story(), room.story(COURT)
    reserve(room, words=["court"])

    def listed():
        return [(row["revision"], row["needs"]) for row in json.loads(run("review", "list", "--json"))]

    assert listed() == [(1, "editor"), (2, "senior")]
    assert "It waits for a senior" in run("review", "pass", item, "--note", "Legal risk?", "--as", "desk")
    assert listed() == [(1, "senior"), (2, "senior")]
    assert "desk (editor) passed it to a senior: Legal risk?" in run("review", "show", item)
