import time
from datetime import timedelta

import pytest

from newsposts_dagster.channels.facebook import Facebook
from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.core.clock import now
from newsposts_dagster_tests.channels.wired import LINK, verdict, wired
from newsposts_dagster_tests.fakes.facebook import AS_USER, CREATE, ONE_POST, FakeFacebook, error
from newsposts_dagster_tests.fakes.server import answer_after


@pytest.fixture
def facebook():
    with FakeFacebook() as fake:
        yield fake


@pytest.fixture
def line(room, facebook):
    with wired(room, facebook.settings) as opened:
        yield opened


def test_text_rules():
    assert (Facebook.length("🚀 a"), Facebook.mentions("@scope and @[1234]")) == (4, ["@[1234]"])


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
    expiring, unsearchable = line.warnings()
    assert ("expires on" in expiring, "pages_read_engagement" in unsearchable) == (True, True)
