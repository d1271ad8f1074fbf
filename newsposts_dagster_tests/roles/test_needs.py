"""What is reserved for a senior, and that nothing gets past it."""

from contextlib import contextmanager
from datetime import timedelta

import psycopg
import pytest

from newsposts_dagster.actions import correct, revise
from newsposts_dagster.actions.decide import edit_and_approve
from newsposts_dagster.actions.pass_on import pass_on
from newsposts_dagster.actions.refusals import Refusal, RefusalCode
from newsposts_dagster.actions.source_changes import answer_source_change
from newsposts_dagster.actions.submit import submit_article
from newsposts_dagster.config import parse_config
from newsposts_dagster.core.clock import now
from newsposts_dagster.core.errors import BadUsage
from newsposts_dagster.doors.slack.review_pass import collect_decisions
from newsposts_dagster.drafting.articles.markdown_file import read_article_file
from newsposts_dagster.rules.reserved import Material, SeniorFor
from newsposts_dagster_tests.channels.written import UNREACHED_SITE, drafted
from newsposts_dagster_tests.review.slack_scenes import outboxes, pass_the_deadline, retitle
from newsposts_dagster_tests.roles.staff import COURT, EDITOR, SENIOR, STAFF, WRITER, needs, reserve, text_of


@contextmanager
def refused(code):
    with pytest.raises(Refusal) as caught:
        yield
    assert caught.value.code is code


@pytest.mark.parametrize(
    ("text", "reserved"),
    [
        *((text, True) for text in ("In COURT.", "court's", "(court)", "high-court", "#CourtCase", "#high_court")),
        *((text, True) for text in ("co\u200burt", "co\u2060urt", "ｃｏｕｒｔ", "𝐜𝐨𝐮𝐫𝐭", "#UKCourt", "#court2027")),
        *((text, True) for text in ("co**ur**t", "cou&#114;t", "[co](https://a.example)urt", "example.com/court/1")),
        *((text, True) for text in ("Sub  judice", "sub\njudice", "sub\u00a0judice", "sub-judice", "在法院门口")),
        *((text, False) for text in ("courtesy", "Harcourt", "Courtney", "sub", "")),
    ],
)
def test_a_word_counts_wherever_a_reader_would_see_it(text, reserved):
    rules = SeniorFor(words=["court", "sub judice", "法院"])
    assert bool(rules.reservations(Material([]), {"box": Material([text])})) == reserved


def test_each_kind_of_rule_reserves_a_story_for_a_senior(room):
    room.configure(sources=[{"name": name, "url": room.site.feed_url(name)} for name in ("news", "police")])
    reserve(room, words=["court"], categories=["Crime"], sources=["police"])
    items = [room.story(COURT), room.story("Shop robbed"), room.story("Road closed", feed="police")]
    room.sql("UPDATE entries SET categories = '{Local/crime}' WHERE title = 'Shop robbed'")
    ordinary = room.story()
    assert needs(room) == ["senior", "senior", "senior", "editor"]
    for item in items:
        with refused(RefusalCode.NEEDS_SENIOR):
            room.decide(item, actor=EDITOR)
        room.decide(item, actor=SENIOR)
    with refused(RefusalCode.ONLY_A_WRITER):
        room.decide(ordinary, actor=WRITER)
    room.decide(ordinary, actor=EDITOR)
    assert room.sql("SELECT editor, role FROM decisions ORDER BY id") == [("ann", "senior")] * 3 + [("desk", "editor")]


def test_a_reserved_channel_leaves_an_editor_the_others(room):
    outboxes(room, "box", "x")
    reserve(room, channels=["x"])
    item = room.story()
    with pytest.raises(Refusal, match=r"needs a senior \(ann\), since it goes to x. You can approve it for only box"):
        room.decide(item, actor=EDITOR)
    room.decide(item, actor=EDITOR, only=["box"])
    assert [post.channel for post in room.posts] == ["box"]


def test_an_edit_neither_slips_under_the_rule_nor_brings_a_word_past_it(room):
    reserve(room, words=["court"])
    reserved, ordinary = room.story(COURT), room.story()
    for item, words in ((reserved, "Mayor faces questions"), (ordinary, "Port goes to court")):
        texts, seen = {"box": text_of(room, item, words)}, room.item(item).revision_id
        with refused(RefusalCode.NEEDS_SENIOR):
            edit_and_approve(room.db, room.config, EDITOR, item, seen, texts)
        assert room.item(item).revision_id == seen
        revise.edit(room.db, room.config, EDITOR, item, texts)
    assert needs(room) == ["senior", "senior"]
    revise.edit(room.db, room.config, WRITER, ordinary, {"box": text_of(room, ordinary, "Port is open")})
    assert (needs(room), room.posts) == (["senior", "editor"], [])


def test_a_rule_holds_from_the_moment_it_is_written_and_ends_with_it(room):
    item = room.story(COURT)
    reserve(room, words=["court"])
    with refused(RefusalCode.NEEDS_SENIOR):
        room.decide(item, actor=EDITOR)
    room.settle()
    assert needs(room) == ["senior"]
    reserve(room)
    room.settle()
    assert needs(room) == ["editor"]


def test_whatever_lets_a_reserved_post_out_takes_a_senior_and_stopping_does_not(room):
    reserve(room, words=["court"])
    item, ordinary = room.story(COURT), room.approved()
    room.decide(item, actor=SENIOR)
    post = (item, "box")
    with refused(RefusalCode.POST_NEEDS_SENIOR):
        correct.correct(room.db, room.config, EDITOR, ordinary, "box", text_of(room, ordinary, "Port in court"))
    for words in ("Mayor faces questions", "Mayor answers questions"):
        with refused(RefusalCode.POST_NEEDS_SENIOR):
            correct.correct(room.db, room.config, EDITOR, *post, text_of(room, item, words))
        correct.correct(room.db, room.config, SENIOR, *post, text_of(room, item, words))
    with refused(RefusalCode.POST_NEEDS_SENIOR):
        correct.reschedule(room.db, room.config, EDITOR, *post, now() + timedelta(hours=1))
    room.tamper("UPDATE publish_log SET state = 'failed', error = 'refused' WHERE item_hash = %s", item)
    with refused(RefusalCode.POST_NEEDS_SENIOR):
        room.resolve(*post, "resend", EDITOR)
    room.resolve(*post, "resend", SENIOR)
    correct.cancel(room.db, room.config, EDITOR, item)
    assert room.states == ["scheduled", "dropped"]


def test_a_source_that_changes_into_a_reserved_story_takes_a_senior_to_release(room):
    reserve(room, words=["court"])
    item = room.approved()
    retitle(room, "Port does not reopen after court order")
    with refused(RefusalCode.POST_NEEDS_SENIOR):
        answer_source_change(room.db, room.config, EDITOR, item, "send", seen=1)
    answer_source_change(room.db, room.config, SENIOR, item, "send", seen=1)
    room.publish()
    assert room.states == ["published"]


def test_a_story_stays_reserved_once_retention_has_blanked_the_words_that_reserved_it(room):
    reserve(room, words=["court"])
    item = room.story()
    room.tamper("UPDATE revisions SET source_text = 'The court sat late.'")
    room.decide(item, actor=SENIOR)
    room.sql("UPDATE revisions SET source_text = ''")
    with refused(RefusalCode.POST_NEEDS_SENIOR):
        correct.correct(room.db, room.config, EDITOR, item, "box", text_of(room, item, "Port is open"))


def test_a_writer_passes_to_the_editors_and_a_story_passed_up_stays_up(room):
    reserve(room)
    item = room.story()
    for _ in range(2):
        pass_on(room.db, room.config, WRITER, item, note="checked the times")
    assert needs(room) == ["editor"]
    pass_on(room.db, room.config, EDITOR, item, note="legal risk?")
    revise.edit(room.db, room.config, EDITOR, item, {"box": text_of(room, item, "Port is open")})
    revise.redraft(room.db, room.config, EDITOR, item, None)
    room.poll()
    with refused(RefusalCode.NEEDS_SENIOR):
        room.decide(item, actor=EDITOR)
    assert room.sql("SELECT editor, passed_to FROM passes ORDER BY id") == [("wes", "editor"), ("desk", "senior")]


def test_with_no_senior_a_pass_cannot_strand_a_story(room):
    item = room.story()
    with refused(RefusalCode.NO_SENIOR):
        pass_on(room.db, room.config, EDITOR, item, to_senior=True)
    pass_on(room.db, room.config, EDITOR, item)
    assert needs(room) == ["editor"]


def test_a_writer_cannot_waive_a_storys_age(room):
    room.configure(editors=[{"name": "wes", "role": "writer"}, {"name": "desk"}])
    item = room.story(age=timedelta(days=3))
    with refused(RefusalCode.TOO_OLD):
        revise.reopen(room.db, room.config, WRITER, item)


DECIDE = """INSERT INTO decisions (revision_id, item_hash, digest, verdict, editor, role, door, channels)
            SELECT id, item_hash, digest, %s, %s, %s, 'psql', %s FROM revisions"""


def test_postgres_refuses_a_role_that_is_too_low(room):
    reserve(room, words=["court"])
    room.story(COURT)
    for role in ("writer", "editor", None):
        with pytest.raises(psycopg.errors.CheckViolation, match="needs the role senior"):
            room.sql(DECIDE, "approved", "desk", role, ["box"])
    with pytest.raises(psycopg.errors.CheckViolation, match="needs the role editor"):
        room.sql(DECIDE, "rejected", "wes", "writer", [])
    room.sql(DECIDE, "approved", "ann", "senior", ["box"])
    with pytest.raises(psycopg.errors.CheckViolation, match="needs the role senior"):
        room.sql("INSERT INTO post_actions (post_id, action, editor, role) VALUES (1, 'resend', 'desk', 'editor')")


@pytest.mark.parametrize("cause", ["nothing", "reserved", "reserved later", "passed on", "by a writer"])
def test_these_never_lapse_and_postgres_agrees(room, cause, tmp_path):
    room.configure(channels={"site": UNREACHED_SITE | {"on_timeout": "publish_labelled"}})
    reserve(room, words=["port"] if cause == "reserved" else [])
    if cause == "by a writer":
        (file := tmp_path / "letter.md").write_text("# A letter\n\nFrom the quay.\n\nThe body.\n")
        submit_article(room.db, room.config, WRITER, read_article_file(file))
        room.settle()
    else:
        drafted(room)
    if cause == "reserved later":
        reserve(room, words=["port"])
    if cause == "passed on":
        pass_on(room.db, room.config, WRITER, room.sql("SELECT item_hash FROM items")[0][0])
    pass_the_deadline(room)
    if cause in ("reserved", "passed on", "by a writer"):
        with pytest.raises(psycopg.errors.CheckViolation, match="unreviewed"):
            room.sql(DECIDE, "lapse", None, None, ["site"])
    collect_decisions(room.db, room.config)
    assert room.sql("SELECT verdict FROM decisions") == [("lapse" if cause == "nothing" else "timed_out",)]


BOX = "channels: {box: {kind: outbox}}"


@pytest.mark.parametrize(
    ("written", "fault"),
    [
        ("editors: [{name: a, role: boss}]", "senior"),
        ("editors: [{name: a, role: writer}]", "all are writers"),
        ("editors: [{name: a}]\nreview: {senior_for: {words: [court]}}", "role: senior"),
        ("editors: [{name: a, role: senior}]\nreview: {senior_for: {channels: [bx]}}", 'no channel is named "bx"'),
        ("editors: [{name: a, role: senior}]\nreview: {senior_for: {sources: [cops]}}", 'no source is named "cops"'),
        (
            "editors: [{name: a, role: senior, newsrooms: [main]}, {name: b}]\n"
            f"review: {{senior_for: {{words: [court]}}}}\nnewsrooms: {{sport: {{{BOX}}}}}",
            "sport.*role: senior",
        ),
    ],
)
def test_a_rule_that_would_reserve_nothing_or_strand_stories_is_refused(written, fault):
    with pytest.raises(BadUsage, match=fault):
        parse_config(f"{BOX}\n{written}".encode(), {})


def test_a_newsroom_inherits_a_rule_about_a_channel_that_it_lacks(room):
    room.configure(editors=STAFF, review={"senior_for": {"channels": ["box"]}})
    sport = room.add_newsroom("sport", channels={"pitch": {"kind": "outbox"}})
    sport.story()
    assert needs(sport) == ["editor"]
