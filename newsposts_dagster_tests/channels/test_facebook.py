import time
from dataclasses import replace
from datetime import timedelta

import pytest

from newsposts_dagster.channels.drafts import make_draft
from newsposts_dagster.channels.outcomes import Blocked, Posted
from newsposts_dagster.channels.platforms.facebook.channel import Facebook
from newsposts_dagster.core.clock import now
from newsposts_dagster.publishing.audit import audit
from newsposts_dagster_tests.channels.wired import LINK, part_of, verdict, wired
from newsposts_dagster_tests.fakes.facebook import AS_USER, CREATE, EMBED, ONE_POST, READ_USERS, FakeFacebook, error
from newsposts_dagster_tests.fakes.server import answer, answer_after, drop_after


@pytest.fixture
def facebook():
    with FakeFacebook() as fake:
        yield fake


@pytest.fixture
def line(room, facebook):
    with wired(room, facebook.settings) as opened:
        yield opened


def test_text_rules():
    assert (Facebook.length("🚀 a"), Facebook.notified("@scope and @[1234]")) == (4, ["@[1234]"])


def test_outcomes_go_by_code(line, facebook):
    expected = {190: "hold", 102: "hold", 10: "hold", 283: "hold", 368: "hold", 1609005: "fail"}
    expected |= dict.fromkeys((1, 2, 4, 17, 100, 506, 80001), "Unknown")
    for code in expected:
        facebook.inject("POST", CREATE, lambda work, code=code: error(code))
    assert {code: verdict(line.send(line.post())) for code in expected} == expected


def test_an_error_that_still_published_is_adopted(room, facebook):
    room.configure(channels={"page": facebook.settings})
    facebook.inject("POST", CREATE, answer_after(500, error(2).body))
    room.approved()
    room.publish()
    room.publish()
    assert facebook.live == {post.platform_post_id: post.final_text for post in room.posts}
    assert len(facebook.calls("POST", CREATE)) == 1


def test_a_rate_limit_is_met_before_the_create_and_leaves_no_doubt(room, facebook):
    room.configure(channels={"page": facebook.settings})
    facebook.throttled_until = time.time() + 1800
    room.approved()
    room.publish()
    [(until,)] = room.sql("SELECT held_until FROM channels WHERE throttled")
    assert abs(until - now() - timedelta(minutes=30)) < timedelta(seconds=30)
    assert (room.states, facebook.calls("POST", CREATE)) == (["scheduled"], [])


def test_a_look_up_follows_cursors(line, facebook):
    post = line.post()
    sent = line.send(post)
    for number in range(150):
        facebook.add(f"Later {number}")
    assert (line.found(post), facebook.posts[sent.id]["link"]) == ([sent.id], LINK)


def test_a_post_is_gone_only_when_the_listing_agrees(line, facebook):
    post = line.post()
    id = line.send(post).id
    facebook.inject("GET", ONE_POST, lambda work: error(100, error_subcode=33))
    assert line.read(post, id).as_approved
    line.retract(post, id)
    line.retract(post, id)
    assert line.read(post, id) is None


def test_a_post_is_corrected_in_place(line, facebook):
    post, corrected = line.post(), line.post("Port reopens in part")
    id = line.send(post).id
    facebook.posts[id]["likes"] = 7
    line.correct(post, id, corrected.draft)
    live = line.read(corrected, id)
    assert (facebook.live, live.as_approved, live.engagement["likes"]) == ({id: corrected.draft.text}, True, 7)


def test_a_user_token_is_refused(line, facebook):
    facebook.scopes.add(AS_USER)
    with pytest.raises(Blocked, match="must be Page 1001's own"):
        line.identify()


def test_warnings(line, facebook):
    assert line.warnings() == []
    facebook.served_version = "v26.0"
    assert "retired v25.0" in line.warnings()[0]
    facebook.access[facebook.token] = time.time() + 3600, {"pages_manage_posts"}
    expiring, no_replies, unsearchable = line.warnings()
    assert ("expires on" in expiring, "pages_read_engagement" in unsearchable) == (True, True)
    assert "pages_manage_engagement" in no_replies


def test_a_link_is_attached_only_to_a_post_that_holds_it_and_has_no_images(room, facebook):
    with wired(room, facebook.settings | {"link_in": "reply"}) as line:
        line.send(line.post("No link", link=""))
        line.send(line.post("Images", images=line.images("A quay")))
        whole = make_draft(line.channel, "First", link=LINK, replies=[LINK], source_text="", drafter="x")
        line.send(replace(line.post(), draft=whole.part(0)))
    assert [post["link"] for post in facebook.posts.values()] == [None] * 3


def test_a_comment_is_found_among_many_and_a_missing_permission_fails_it_alone(line, facebook):
    whole = line.post(replies=["Second"])
    first = line.send(part_of(whole, 0)).id
    for _ in range(30):
        facebook.add("Second", parent=first, author="555")
    reply = part_of(whole, 1, first)
    assert line.found(reply) == []
    assert [sent := line.send(reply).id] == line.found(reply)
    facebook.scopes.discard("pages_manage_engagement")
    refusal = line.send(reply)
    assert (refusal.then, "pages_manage_engagement" in refusal.reason) == ("fail", True)
    facebook.delete_by_hand(first)
    assert line.read(reply, sent) is None


@pytest.mark.parametrize("subcode", [1346003, 1404102])
def test_a_text_against_policy_fails_alone(room, facebook, subcode):
    room.configure(channels={"page": facebook.settings})
    facebook.banned = {"Alpha": subcode}
    room.approved("Alpha")
    room.approved("Beta")
    room.publish()
    assert (room.states, len(facebook.live)) == (["failed", "published"], 1)


def test_views_are_for_the_posts_lifetime(line, facebook):
    post = line.post()
    assert line.read(post, line.send(post).id).engagement == {"likes": 0, "replies": 0, "views": 40, "clicks": 4}


def test_a_token_that_may_not_read_reactions_still_reads_the_post_and_is_warned_of(line, facebook):
    post = line.post()
    id = line.send(post).id
    facebook.scopes.remove(READ_USERS)
    facebook.lag = 1000
    live = line.read(post, id)
    assert (live.as_approved, live.engagement) == (True, {"views": 40, "clicks": 4})
    assert [READ_USERS in warning for warning in line.warnings()] == [True]


@pytest.mark.parametrize("reply_lost", [False, True])
def test_a_post_that_the_public_cannot_see_goes_to_a_person(room, facebook, reply_lost):
    room.configure(channels={"page": facebook.settings})
    facebook.app_is_live = False
    facebook.inject("POST", CREATE, drop_after, int(reply_lost))
    room.approved()
    for _ in range(3):
        room.publish()
    assert (room.states, len(facebook.posts)) == (["needs_person"], 1)
    assert ["Development mode" in alert for alert in room.alerts] == [True]
    assert not any(request.bearer for request in facebook.calls("GET", EMBED))
    facebook.app_is_live = True
    room.resolve(room.posts[0].item_hash, "page", Posted(*facebook.posts))
    audit(room.store, room.config)
    assert (room.states, room.alerts) == (["published"], [])


def test_a_check_that_got_no_answer_is_made_again_and_so_is_one_at_the_audit(room, facebook):
    room.configure(channels={"page": facebook.settings})
    facebook.inject("GET", EMBED, answer(503))
    room.approved()
    room.publish()
    room.publish()
    assert (room.states, room.sql("SELECT state FROM post_requests")) == (["published"], [("done",)])
    facebook.app_is_live = False
    audit(room.store, room.config)
    assert (room.states, "Development mode" in room.posts[0].error) == (["needs_person"], True)


def test_a_restricted_page_can_do_without_the_check(room, facebook):
    facebook.app_is_live = False
    with wired(room, facebook.settings | {"check_public": False}) as line:
        assert (line.send(line.post()).incomplete, facebook.calls("GET", EMBED)) == (None, [])
