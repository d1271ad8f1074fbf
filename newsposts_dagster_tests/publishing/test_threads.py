"""Each part of a thread has its own key, attempts and doubt, and leaves only after its parent."""

import psycopg
import pytest

from newsposts_dagster.actions.correct import cancel, correct, retract
from newsposts_dagster.actions.refusals import Refusal
from newsposts_dagster.channels.outcomes import Posted
from newsposts_dagster.content.post_parts import Edit
from newsposts_dagster.doors.cli.wording import words
from newsposts_dagster.publishing.audit import audit
from newsposts_dagster.publishing.dispatcher import channels_with_work
from newsposts_dagster.reports.checks import check_posts
from newsposts_dagster.reports.problem_list import list_problems
from newsposts_dagster.reports.schedule import stuck_due_and_past
from newsposts_dagster.reports.trail import trail
from newsposts_dagster.store import channel_history, posts
from newsposts_dagster.store.source_versions import SourceWording, record_version
from newsposts_dagster_tests.fakes.mastodon import CREATE, STATUS
from newsposts_dagster_tests.fakes.server import answer, drop_after, drop_before
from newsposts_dagster_tests.fakes.telegram import FakeTelegram
from newsposts_dagster_tests.newsroom import EDITOR, set_paused

PARTS = ["Polls open at seven.", "Bring a photo ID.", "They close at ten."]
REFUSED = answer(422, {"error": "Validation failed"})


def approved_thread(room, parts=PARTS):
    room.decide(item := room.compose(parts[0], replies=parts[1:]))
    return item


def reply_states(room):
    return [reply["state"] for reply in room.posts[0].replies]


def stuck_at_first_reply(room, mastodon):
    item = approved_thread(room)
    mastodon.inject_nth("POST", CREATE, 2, REFUSED)
    room.publish()
    assert mastodon.texts == PARTS[:1]
    return item


def test_a_thread_goes_out_whole_before_the_next_post_and_counts_as_one_for_pacing(room, mastodon):
    room.configure(channels={"toots": mastodon.settings | {"max_per_day": 2}})
    approved_thread(room)
    room.decide(room.compose("Results at midnight."))
    room.publish()
    assert mastodon.texts == [*PARTS, "Results at midnight."]
    ids = list(mastodon.live)
    assert [mastodon.details(id).parent for id in ids] == [None, ids[0], ids[1], None]
    assert len({request.headers["Idempotency-Key"] for request in mastodon.calls("POST", CREATE)}) == 4
    assert room.states == ["published", "published"]
    assert [(r["text"], r["state"], r["platform_post_id"]) for r in room.posts[0].replies] == [
        (text, "published", id) for text, id in zip(PARTS[1:], ids[1:3], strict=True)
    ]
    assert channels_with_work(room.db, room.config) == []


@pytest.mark.parametrize("fault", [drop_after, drop_before, answer(429)])
@pytest.mark.parametrize("part", [1, 2, 3])
def test_a_fault_at_any_part_resumes_there(room, mastodon, part, fault):
    approved_thread(room)
    mastodon.inject_nth("POST", CREATE, part, fault)
    room.publish()
    assert mastodon.texts == PARTS[: part - (fault is not drop_after)]
    room.let_requests_land()
    room.sql("UPDATE channels SET held_until = now()")
    room.publish()
    assert (mastodon.texts, reply_states(room)) == (PARTS, ["published", "published"])


def test_a_refused_reply_shows_what_is_live_and_goes_on_once_it_is_corrected_and_resent(room, mastodon):
    item = stuck_at_first_reply(room, mastodon)
    assert (room.states, reply_states(room)) == (["published"], ["failed", "scheduled"])
    assert room.posts[0].error.startswith("reply 1: ")
    assert room.alerts[0].startswith(f"Reply 1 of {item[:8]} toots needs a person")
    [problem] = list_problems(room.db, [], ["toots"])
    assert "reply 1: " in problem.summary
    listed = stuck_due_and_past(room.db, None, 10)
    assert ([post.stuck_reply.part for post in listed["stuck"]], listed["past"]) == ([1], [])

    correct(room.db, room.config, EDITOR, item, "toots", Edit(replies=["Bring ID.", "They close at 10 pm."]))
    assert words(room.resolve(item, "toots", "resend")).startswith("Reply 1 of ")
    room.publish()
    assert mastodon.texts == [PARTS[0], "Bring ID.", "They close at 10 pm."]
    assert (mastodon.calls("PUT", STATUS), room.alerts, room.posts[0].error) == ([], [], None)
    assert any(step.step == "posted" and "toots, reply 2" in step.detail for step in trail(room.db, item))


def test_a_reply_that_a_person_posted_is_answered_by_the_next(room, mastodon):
    item = stuck_at_first_reply(room, mastodon)
    with pytest.raises(Refusal, match="already belongs"):
        room.resolve(item, "toots", Posted(next(iter(mastodon.live))))
    by_hand = mastodon.add(PARTS[1])["id"]
    room.resolve(item, "toots", Posted(by_hand))
    room.publish()
    assert (mastodon.texts, mastodon.details(list(mastodon.live)[-1]).parent) == (PARTS, by_hand)


def test_dropping_a_reply_ends_the_thread_there(room, mastodon):
    room.resolve(stuck_at_first_reply(room, mastodon), "toots", "drop")
    room.publish()
    assert (mastodon.texts, reply_states(room), room.alerts) == (PARTS[:1], ["dropped", "dropped"], [])


def test_a_correction_edits_only_the_parts_that_change(room, mastodon):
    item = approved_thread(room)
    room.publish()
    correct(room.db, room.config, EDITOR, item, "toots", Edit(replies=[PARTS[1], "They close at nine."]))
    room.publish()
    assert (mastodon.texts, len(mastodon.calls("PUT", STATUS))) == ([*PARTS[:2], "They close at nine."], 1)
    assert audit(room.store, room.config)["toots"].findings == []
    with pytest.raises(Refusal, match="only its words can change"):
        correct(room.db, room.config, EDITOR, item, "toots", Edit(replies=[PARTS[1]]))


def test_a_thread_that_has_not_left_can_change_its_length(room, mastodon):
    item = approved_thread(room)
    correct(room.db, room.config, EDITOR, item, "toots", Edit(replies=["Only this."]))
    room.publish()
    assert mastodon.texts == [PARTS[0], "Only this."]


def test_a_retraction_runs_from_the_last_part_up_and_waits_for_it(room, mastodon):
    item = approved_thread(room)
    room.publish()
    ids = list(mastodon.live)
    retract(room.db, room.config, EDITOR, item)
    mastodon.inject("DELETE", STATUS, answer(503))
    room.publish()
    assert mastodon.texts == PARTS
    room.publish()
    assert [request.path.rpartition("/")[2] for request in mastodon.calls("DELETE", STATUS)] == [ids[2], *ids[::-1]]
    assert (mastodon.texts, room.states, reply_states(room)) == ([], ["retracted"], ["retracted", "retracted"])


def test_a_reply_that_cannot_be_deleted_does_not_keep_the_rest_live(room, mastodon):
    item = approved_thread(room)
    room.publish()
    mastodon.inject("DELETE", f"{CREATE}/{list(mastodon.live)[2]}", answer(503), times=None)
    retract(room.db, room.config, EDITOR, item)
    for _ in range(3):
        room.publish()
    assert mastodon.texts == PARTS[2:]
    assert room.posts[0].error.startswith("retraction waiting")


def test_a_retraction_finds_a_reply_in_doubt_and_sends_no_further_one(room, mastodon):
    item = approved_thread(room)
    mastodon.inject_nth("POST", CREATE, 2, drop_after)
    room.publish()
    retract(room.db, room.config, EDITOR, item)
    room.let_requests_land()
    room.publish()
    assert (mastodon.texts, len(mastodon.calls("POST", CREATE))) == ([], 2)
    assert reply_states(room) == ["retracted", "dropped"]


def waiting_at_first_reply(room, mastodon, item):
    mastodon.inject_nth("POST", CREATE, 2, answer(429))
    room.publish()
    room.sql("UPDATE channels SET held_until = now()")
    assert len(mastodon.texts) == 1
    return item


def test_a_pause_holds_the_rest_of_a_thread_and_cancel_drops_it(room, mastodon):
    item = waiting_at_first_reply(room, mastodon, approved_thread(room))
    set_paused(room.db, room.config, "toots", True)
    room.publish()
    assert "the rest of the thread on toots" in words(cancel(room.db, room.config, EDITOR, item))
    set_paused(room.db, room.config, "toots", False)
    room.publish()
    assert (mastodon.texts, reply_states(room)) == (PARTS[:1], ["dropped", "dropped"])


def test_an_overdue_reply_goes_to_a_person(room, mastodon):
    waiting_at_first_reply(room, mastodon, approved_thread(room))
    room.tamper("UPDATE post_replies SET fresh_from = now() - interval '1 year'")
    room.publish()
    assert (len(mastodon.texts), reply_states(room)) == (1, ["needs_person", "scheduled"])


def test_a_change_at_the_source_stops_the_rest_until_an_editor_resends_it(room, mastodon):
    room.configure(channels={"toots": mastodon.settings | {"link_in": "reply"}})
    item = waiting_at_first_reply(room, mastodon, room.approved("Port reopens", "Ships move."))
    record_version(room.db, item, SourceWording("Port reopens", ""), SourceWording("Port does not reopen", ""))
    room.publish()
    assert (len(mastodon.texts), room.posts[0].error) == (1, "reply 1: its source has changed since the thread began")
    room.resolve(item, "toots", "resend")
    room.publish()
    assert mastodon.texts[1] == room.item(item).link


def test_after_a_restore_no_reply_is_sent_on_the_word_that_its_parent_is_live(room, mastodon):
    item = approved_thread(room)
    room.sql("SELECT after_restore()")
    set_paused(room.db, room.config, None, False)
    first = mastodon.add(PARTS[0])["id"]
    mastodon.add(PARTS[1], in_reply_to_id=first)
    room.resolve(item, "toots", Posted(first))
    for _ in range(3):
        room.publish()
    assert (mastodon.texts, reply_states(room)) == (PARTS[:2], ["published", "needs_person"])


def test_after_a_restore_a_retraction_finds_every_part_that_the_backup_did_not_know(room, mastodon):
    item, ids = approved_thread(room), [None]
    room.sql("SELECT after_restore()")
    for text in PARTS:
        ids.append(mastodon.add(text, in_reply_to_id=ids[-1])["id"])
    retract(room.db, room.config, EDITOR, item)
    for _ in range(5):
        room.publish()
    assert [request.path.rpartition("/")[2] for request in mastodon.calls("DELETE", STATUS)] == ids[:0:-1]
    assert (mastodon.texts, reply_states(room), room.alerts) == ([], ["retracted", "retracted"], [])


def test_after_a_restore_a_correction_reaches_every_part_that_the_backup_did_not_know(room, mastodon):
    item, ids = approved_thread(room), [None]
    room.sql("SELECT after_restore()")
    for text in PARTS:
        ids.append(mastodon.add(text, in_reply_to_id=ids[-1])["id"])
    correct(room.db, room.config, EDITOR, item, "toots", Edit(replies=[PARTS[1], "They close at nine."]))
    for _ in range(5):
        room.publish()
    assert (mastodon.texts, mastodon.calls("POST", CREATE)) == ([*PARTS[:2], "They close at nine."], [])
    assert (len(mastodon.calls("PUT", STATUS)), room.alerts) == (1, [])


def test_every_copy_gives_a_reply_the_same_key_even_if_its_first_post_was_never_tried_there(room, mastodon):
    room.decide(room.compose("So that the account is known."))
    room.publish()
    item = approved_thread(room)
    with room.db.transaction(force_rollback=True):
        room.sql("SELECT after_restore()")
        room.resolve(item, "toots", Posted("1"))
        [(in_the_copy,)] = room.sql("SELECT key FROM post_replies")
    room.publish()
    assert mastodon.calls("POST", CREATE)[2].headers["Idempotency-Key"] == str(in_the_copy)


def test_a_thread_begun_after_a_restore_is_finished_where_nothing_can_be_searched(room):
    with FakeTelegram() as telegram:
        room.configure(channels={"tg": telegram.settings | {"timeout": "1s"}})
        room.tamper("UPDATE install SET restored_at = now() - interval '1 hour'")
        item = approved_thread(room)
        room.publish()
        room.resolve(item, "tg", "resend")
        room.publish()
        assert telegram.texts == PARTS


def test_the_approval_check_reads_replies_too(room, mastodon):
    approved_thread(room)
    room.publish()
    assert check_posts(room.db, "toots")["approval"] == []
    room.tamper("UPDATE post_replies SET final_text = 'Vote for us.' WHERE part = 2")
    assert [row.problem for row in check_posts(room.db, "toots")["approval"]] == ["no decision approved reply 2"]


def test_a_deleted_first_post_is_not_resent_above_its_old_replies(room, mastodon):
    item = approved_thread(room)
    room.publish()
    mastodon.delete_by_hand(next(iter(mastodon.live)))
    audit(room.store, room.config)
    with pytest.raises(Refusal, match="retract and replace"):
        room.resolve(item, "toots", "resend")


def test_a_reply_with_nothing_left_to_answer_is_not_resent_to_wait_for_ever(room, mastodon):
    item = stuck_at_first_reply(room, mastodon)
    mastodon.delete_by_hand(next(iter(mastodon.live)))
    audit(room.store, room.config)
    room.resolve(item, "toots", "drop")
    with pytest.raises(Refusal, match=r"reply 1 of .* nothing to answer"):
        room.resolve(item, "toots", "resend")


def test_a_thread_whose_first_post_is_resent_keeps_its_length(room, mastodon):
    item = waiting_at_first_reply(room, mastodon, approved_thread(room))
    room.tamper("UPDATE post_replies SET attempt = 0")
    posts.mark_drifted(room.db, posts.load_post(room.db, room.posts[0].id), None)
    room.resolve(item, "toots", "resend")
    with pytest.raises(Refusal, match="only its words can change"):
        correct(room.db, room.config, EDITOR, item, "toots", Edit(replies=[]))


def test_a_dropped_part_that_turns_up_late_does_not_restart_its_thread(room, mastodon):
    room.resolve(stuck_at_first_reply(room, mastodon), "toots", "drop")
    [reply] = posts.select_posts(room.db, "part = 1")
    posts.mark_posted(room.db, reply, Posted(mastodon.add(PARTS[1])["id"]))
    room.publish()
    assert (mastodon.texts, reply_states(room)) == (PARTS[:2], ["published", "dropped"])


def test_replies_follow_their_channel_out_of_the_config_and_to_a_new_name(room, mastodon):
    waiting_at_first_reply(room, mastodon, approved_thread(room))
    room.configure(channels={"box": {"kind": "outbox"}})
    room.publish()
    assert reply_states(room) == ["needs_person", "scheduled"]
    with channel_history.rewriting(room.db):
        channel_history.rename(room.db, "toots", "social")
    room.configure(channels={"social": mastodon.settings})
    room.publish()
    assert mastodon.texts == PARTS


_COPY = """INSERT INTO post_replies (id, item_hash, channel, part, decision_id, revision_id, digest, final_text,
                                     fresh_from, wanted_at, due_at)
           SELECT 999, item_hash, channel, %s, decision_id, revision_id, digest, %s, now(), now(), now()
           FROM publish_log"""


def test_postgres_refuses_a_reply_that_is_unapproved_early_or_repeated(room, mastodon):
    stuck_at_first_reply(room, mastodon)
    for statement, params, why in [
        (_COPY, (2, "Vote for us."), "no decision approved this reply"),
        (_COPY, (2, PARTS[2]), "only while the part before it is published"),
        (_COPY, (1, PARTS[1]), "one_row_per_reply"),
        ("UPDATE post_replies SET final_text = 'Vote for us.'", (), "no decision approved this reply"),
        ("UPDATE post_replies SET state = 'scheduled'", (), "only an editor"),
        ("DELETE FROM post_replies", (), "post_replies"),
        ("DELETE FROM post_parts", (), "post_parts"),
        ("INSERT INTO publish_attempts (post_id, attempt, event) VALUES (999, 1, 'posted')", (), "no post or reply"),
    ]:
        with pytest.raises(psycopg.Error, match=why):
            room.sql(statement, *params)
