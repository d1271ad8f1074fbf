"""When silence publishes, when it does not, and what the record then says."""

from datetime import timedelta

import psycopg
import pytest

from newsposts_dagster.actions.access import Actor
from newsposts_dagster.actions.follow_up import retract_and_replace
from newsposts_dagster.actions.revise import edit, redraft, reopen
from newsposts_dagster.channels.kinds import KINDS, channel_class
from newsposts_dagster.content.provenance import provenance_of
from newsposts_dagster.core.errors import BadUsage, Outage, Refused
from newsposts_dagster.doors.slack import inbox
from newsposts_dagster.doors.slack.review_pass import collect_decisions
from newsposts_dagster.review.view import open_reviews
from newsposts_dagster_tests.channels.clipped import drafted_clips, offer
from newsposts_dagster_tests.channels.written import UNREACHED_SITE as SITE
from newsposts_dagster_tests.channels.written import drafted, poll_with_articles
from newsposts_dagster_tests.fakes.git_host import FakeGitHost
from newsposts_dagster_tests.fakes.platforms import PLATFORMS
from newsposts_dagster_tests.fakes.server import answer
from newsposts_dagster_tests.fakes.wordpress import FakeWordPress
from newsposts_dagster_tests.newsroom import EDITOR, EDITOR_ID
from newsposts_dagster_tests.review.slack_scenes import POST, pass_the_deadline, tick

OPT_IN = {"on_timeout": "publish_labelled"}
EDITED = "# Port is open\n\nShips move.\n\nSlug: port"


@pytest.fixture(autouse=True)
def opted_in(room):
    room.configure(review={"timeout": "60m"}, channels={"site": SITE | OPT_IN, "box": {"kind": "outbox"}})


def wait(room, minutes):
    room.tamper("UPDATE reviews SET deadline = deadline - %s", timedelta(minutes=minutes))
    collect_decisions(room.db, room.config)
    return [row.verdict for row in room.sql("SELECT verdict FROM decisions ORDER BY id")]


def record(room):
    [(key,)] = room.sql("SELECT key FROM publish_log WHERE channel = 'site'")
    return provenance_of(room.db, key).record


def test_with_default_settings_silence_publishes_nothing_anywhere(room, request):
    fakes = {kind: fake() for kind, fake in PLATFORMS.items()}
    for fake in fakes.values():
        request.addfinalizer(fake.__exit__)
    channels = {kind: fake.settings for kind, fake in fakes.items()} | {"box": {"kind": "outbox"}}
    room.configure(channels=channels, public_url="http://127.0.0.1:9")
    drafted(room)
    drafted_clips(room, [offer(room, "A clip")])
    assert wait(room, 600) == ["timed_out"] * 2
    room.publish()
    assert (room.posts, [fake.live for fake in fakes.values() if fake.live]) == ([], [])


def test_an_untouched_article_publishes_itself_after_the_grace_with_its_label(room):
    with FakeGitHost() as host, FakeWordPress() as blog:
        opted = {"site": host.settings | OPT_IN, "blog": blog.settings | OPT_IN}
        room.configure(channels=opted | {"quiet": SITE, "box": {"kind": "outbox"}})
        drafted(room)
        assert "publishes itself on blog, site" in open_reviews(room.db)[0].standing(room.config)
        assert (wait(room, 74), wait(room, 2)) == ([], ["lapse"])
        room.publish()
        assert [(p.channel, p.state, p.decision, p.approver) for p in room.posts] == [
            (name, "published", "lapse", None) for name in ("blog", "site")
        ]
        page = host.page("content/port-reopens-after-storm.md")
        assert page["label"] == "generated"
        assert all("No editor has reviewed it" in text for text in (page["body"], *blog.texts))
    room.configure(review={"timeout": "5m"}, channels={"site": SITE})
    assert record(room) == page["provenance"]
    assert {"reviewer": None, "review_window": "1h", "grace": "15m"}.items() <= record(room).items()


def test_an_editor_can_still_decide_during_the_grace(room):
    item = drafted(room)
    wait(room, 70)
    room.decide(item)
    assert (wait(room, 70), record(room)["label"]) == (["approved"], "reviewed")


def bad_edit(room, item):
    with pytest.raises(Refused):
        edit(room.db, room.config, EDITOR, item, {"site": "no article"})


CANCELS = {
    "edit": lambda room, item: edit(room.db, room.config, EDITOR, item, {"site": EDITED}),
    "edit elsewhere": lambda room, item: edit(room.db, room.config, EDITOR, item, {"box": room.item(item).link}),
    "redraft": lambda room, item: redraft(room.db, room.config, EDITOR, item, None) or poll_with_articles(room),
    "rejection": lambda room, item: room.decide(item, "rejected") and reopen(room.db, room.config, EDITOR, item),
    "duplicate": lambda room, item: room.tamper(
        "UPDATE items SET duplicate_of = item_hash, duplicate_reason = 'alike'"
    ),
    "corrected source": lambda room, item: room.tamper("""UPDATE items SET source_update = '{"title": "Port shut"}'"""),
    "stale": lambda room, item: room.tamper("UPDATE items SET fresh_from = now() - interval '25 hours'"),
}


def force_a_lapse(room, channel="site"):
    room.sql(
        """INSERT INTO decisions (revision_id, item_hash, digest, verdict, channels, door)
           SELECT id, item_hash, digest, 'lapse', %s, 'clock' FROM revisions ORDER BY id DESC LIMIT 1""",
        [channel],
    )


@pytest.mark.parametrize("cause", [*CANCELS, "finding"])
def test_these_cancel_it_and_the_database_agrees(room, cause):
    item = drafted(room, body="It cost 900 euros.", source_text="Port reopens" if cause == "finding" else None)
    CANCELS.get(cause, lambda *_: None)(room, item)
    room.tamper("UPDATE reviews SET deadline = deadline - interval '2 hours'")
    with pytest.raises(psycopg.errors.CheckViolation, match="unreviewed"):
        force_a_lapse(room)
    assert (wait(room, 0)[-1], room.posts) == ("timed_out", [])


def test_the_database_refuses_an_early_lapse_and_one_on_another_channel(room):
    drafted(room)
    with pytest.raises(psycopg.errors.CheckViolation, match="unreviewed"):
        force_a_lapse(room)
    room.tamper("UPDATE reviews SET deadline = now() WHERE asked_at IS NOT NULL")
    with pytest.raises(psycopg.errors.CheckViolation, match="unreviewed"):
        force_a_lapse(room, "box")
    force_a_lapse(room)


def test_an_editors_refused_attempt_cancels_it_and_a_strangers_does_not(room):
    bad_edit(room, drafted(room, "Alpha"))
    with pytest.raises(Refused):
        room.decide(drafted(room, "Beta"), "rejected", Actor("slack", "U0STRANGER"))
    wait(room, 80)
    assert room.statuses == {"Alpha": "timed_out", "Beta": "approved"}


@pytest.mark.parametrize(("then", "later"), [({}, OPT_IN), (OPT_IN, {})])
def test_the_channel_must_opt_in_both_when_asked_and_at_the_deadline(room, then, later):
    room.configure(channels={"site": SITE | then})
    drafted(room)
    room.configure(channels={"site": SITE | later})
    assert wait(room, 80) == ["timed_out"]


def test_it_waits_for_a_complete_read_of_slack(room, slack):
    drafted(room)
    card = slack.cards[-1]
    assert "publishes itself on site" in slack.shown(card)
    slack.say("U0STRANGER", "Hmm", card)
    for call in ("history", "replies"):
        slack.inject("POST", f".*conversations.{call}", answer(503), None)
        slack.inject("GET", f".*conversations.{call}", answer(503), None)
        with pytest.raises(Outage):
            wait(room, 80)
        with pytest.raises(psycopg.errors.CheckViolation, match="unreviewed"):
            force_a_lapse(room)
        slack.heal()
    assert wait(room, 0) == ["lapse"]
    slack.react(card, EDITOR_ID, "x")
    wait(room, 0)
    assert room.states == ["dropped"]


@pytest.mark.parametrize("said", ["x", "white_check_mark", "redraft: shorter", "edit site: no article", "hold this"])
def test_what_is_first_seen_in_slack_after_the_deadline_still_cancels_it(room, slack, said):
    drafted(room)
    slack.say(EDITOR_ID, said, slack.cards[-1]) if " " in said else slack.react(slack.cards[-1], EDITOR_ID, said)
    assert (wait(room, 80), room.posts) == (["timed_out"], [])


def test_a_card_that_slack_refused_reached_nobody(room, slack):
    slack.inject("POST", ".*chat.postMessage", answer(200, {"ok": False, "error": "invalid_blocks"}), None)
    drafted(room)
    assert wait(room, 80) == ["timed_out"]


def test_only_channels_that_show_a_label_may_opt_in(room):
    assert {kind for kind in KINDS.keys() & PLATFORMS if channel_class(kind).shows_label} == {"site", "wordpress"}
    room.configure(channels={"box": {"kind": "outbox", "grace": "5m"}})
    with pytest.raises(BadUsage, match=r"on_timeout.*only site and wordpress"):
        room.configure(channels={"box": {"kind": "outbox"} | OPT_IN})


def test_the_record_holds_each_edit_and_what_was_verified(room):
    item = drafted(room)
    edit(room.db, room.config, Actor("desk", "night"), item, {"site": EDITED})
    CANCELS["edit elsewhere"](room, item)
    with pytest.raises(Refused, match='did you mean "headline"'):
        room.decide(item, verified=["headlin"])
    with pytest.raises(Refused, match="no article is being approved"):
        room.decide(item, only=["box"], verified=["body"])
    room.cli("review", "approve", item, "--as", "desk", "--verified", "body")
    shown = room.json("review", "provenance", item)["site"]
    assert (shown["reviewer"], shown["verified"], [e["editor"] for e in shown["edits"]]) == (
        "desk",
        ["body"],
        ["night"],
    )


@pytest.mark.parametrize("table", ["revisions", "decisions", "review_terms"])
def test_no_draft_and_no_part_of_the_record_can_be_deleted(room, table):
    room.decide(drafted(room), "rejected")
    with pytest.raises(psycopg.DatabaseError, match=table):
        room.sql(f"DELETE FROM {table}")
    assert room.sql(f"TABLE {table}")


def test_a_thread_reply_edits_an_article_and_another_approves_it_with_what_was_verified(room, slack):
    drafted(room)
    slack.say(EDITOR_ID, f"edit site: {EDITED}", slack.cards[-1])
    tick(room)
    assert "publishes itself" not in slack.shown(slack.cards[-1])
    slack.say(EDITOR_ID, "only site verified: the lot", slack.cards[-1])
    tick(room)
    assert room.posts == []
    slack.say(EDITOR_ID, "only site, verified: Sources and headline.", slack.cards[-1])
    tick(room)
    assert ([post.final_text for post in room.posts], record(room)["verified"]) == ([EDITED], ["headline", "sources"])


def test_the_reminder_warns_of_it_and_the_card_follows_an_editors_remark(room, slack):
    drafted(room)
    wait(room, 65)
    tick(room)
    assert any("1 will then go out unreviewed" in call.data["text"] for call in slack.calls("POST", POST))
    slack.say(EDITOR_ID, "Let me check this", slack.cards[-1])
    tick(room)
    assert "Decide by" in slack.shown(slack.cards[-1])


def test_a_thread_that_a_tick_had_no_time_for_holds_it_back(room, slack, monkeypatch):
    monkeypatch.setattr(inbox, "THREADS_PER_TICK", 1)
    for title in ("Alpha", "Beta"):
        drafted(room, title)
        slack.say(EDITOR_ID, "redraft: shorter", slack.cards[-1])
    pass_the_deadline(room)
    tick(room)
    assert room.statuses == {"Alpha": "timed_out", "Beta": "pending_approval"}
    assert wait(room, 0) == ["timed_out"] * 2


@pytest.mark.parametrize("left", [[], [{"subtype": "tombstone"}]])
def test_a_deleted_card_may_have_held_a_rejection(room, slack, left):
    drafted(room)
    history = {"ok": True, "messages": [message | {"ts": slack.cards[-1]["ts"]} for message in left]}
    for method in ("GET", "POST"):
        slack.inject(method, ".*conversations.history", answer(200, history), None)
    assert wait(room, 80) == ["timed_out"]


def test_a_story_that_grows_old_while_slack_is_down_stays_unpublished(room, slack):
    drafted(room)
    slack.stop()
    for age, verdicts in (("23 hours", []), ("25 hours", [("timed_out",)])):
        room.tamper("UPDATE items SET fresh_from = now() - %s::interval", age)
        with pytest.raises(Outage):
            wait(room, 80)
        assert room.sql("SELECT verdict FROM decisions") == verdicts


def test_an_approved_duplicate_of_it_cancels_it(room):
    first, second = drafted(room, "Alpha"), drafted(room, "Beta")
    room.sql("UPDATE items SET duplicate_of = %s, duplicate_reason = 'alike' WHERE item_hash = %s", first, second)
    room.decide(second)
    assert wait(room, 80) == ["approved", "timed_out"]


def test_the_health_figures_tell_a_lapse_from_a_timeout(room):
    drafted(room)
    wait(room, 76)
    drafts = room.sql("SELECT name, timed_out, lapsed FROM health_reviews WHERE per = 'channel' ORDER BY name")
    assert drafts == [("box", 1, 0), ("site", 0, 1)]
    assert room.sql("SELECT approved, timed_out, lapsed FROM health_days WHERE day IS NULL") == [(0, 0, 1)]


@pytest.mark.parametrize(
    ("title", "verdict"), [('R&D: "costs < 5%" [Update]: *a_b*', "lapse"), ("Port <img src=x onerror=y>", "timed_out")]
)
def test_a_headline_that_a_theme_could_run_needs_an_editor(room, title, verdict):
    drafted(room, "Port", headline=title, source_text=f"{title}. Ships move.")
    assert wait(room, 76) == [verdict]


def test_silence_never_sends_a_retracted_text_again_as_its_own_replacement(room):
    with FakeWordPress() as wordpress:
        room.configure(channels={"blog": wordpress.settings | OPT_IN})
        room.decide(item := room.compose(link=room.site.publish("Where to vote").link))
        room.publish()
        retract_and_replace(room.db, room.config, EDITOR, item, "blog")
        assert wait(room, 90) == ["approved", "timed_out"]
        room.publish()
        assert wordpress.texts == []
