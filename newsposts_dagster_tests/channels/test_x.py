import time
from datetime import timedelta

import pytest

from newsposts_dagster.channels.outcomes import Blocked
from newsposts_dagster.channels.platforms.x.channel import X
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.core.clock import now
from newsposts_dagster_tests.channels.wired import verdict, wired
from newsposts_dagster_tests.fakes.server import answer, drop_after
from newsposts_dagster_tests.fakes.x import CREATE, TIMELINE

LONG = "https://example.com/" + "a" * 100


@pytest.fixture
def line(room, x):
    with wired(room, x.settings) as opened:
        yield opened


@pytest.mark.parametrize(
    ("text", "weight"),
    [
        ("語" * 128 + " " + LONG, 280),
        ("語" * 129 + " " + LONG, 282),
        ("Booking.com", 23),
        ("See bbc.co.uk/news.", 28),
        ("(https://en.wikipedia.org/wiki/Port_(sea))", 25),
        ("https://example.com/a?b=1, and", 28),
        ("example.comを見る", 29),
        ("Node.js 3.5 in the U.S.", 23),
        ("desk@example.com", 16),
        ("http://127.0.0.1:8000/a/long/path/to/a/story", 23),
        ("…€", 4),
        ("❤️‍🔥🇩🇪", 4),
        ("© ©️", 4),
    ],
)
def test_weight(text, weight):
    assert X.length(text) == weight


def test_only_real_mentions_are_named():
    assert X.notified("New @scope rule, says desk@example.com at https://medium.com/@desk (@a_b)") == ["@scope", "@a_b"]


def test_a_second_cashtag_is_refused_but_prices_are_not_cashtags():
    rules = TextRules(kind="x", limit=280)
    assert rules.text_problems("$AAPL gains $5 to $200bn") == []
    assert rules.text_problems("$AAPL and $MSFT") == ["has 2 cashtags ($AAPL, $MSFT), and X allows one"]


@pytest.mark.parametrize(
    ("status", "expected"),
    [(400, "fail"), (401, "hold"), (402, "hold"), (429, "wait"), *((n, "Unknown") for n in (201, 403, 404, 503))],
)
def test_outcomes(line, x, status, expected):
    x.inject("POST", CREATE, answer(status, {"title": "No"}))
    assert verdict(line.send(line.post())) == expected


def test_a_spent_daily_limit_outlasts_the_short_one(line, x):
    soon, tonight = int(time.time()) + 60, int(time.time()) + 9000
    daily = {"x_user_limit_24hour_remaining": 0, "x_user_limit_24hour_reset": tonight}
    x.inject("POST", CREATE, answer(429, x_rate_limit_reset=soon, **daily))
    assert line.send(line.post()).until.timestamp() == tonight


def test_a_look_up_sees_through_short_links_and_entities_on_a_later_page(line, x):
    words = "Q&A: <b> &amp; Booking.com, cafe\u0301"
    post = line.post(words)
    sent = line.send(post)
    line.send(line.post(words, "https://news.example/another"))
    for number in range(150):
        x.add(f"Later {number}")
    assert line.found(post) == [sent.id]


def test_a_look_up_pays_only_for_posts_since_the_attempt(line, x):
    post = line.post()
    x.add(post.draft.text, at=(now() - timedelta(hours=1)).timestamp())
    assert (line.found(post), line.warnings(), x.posts_read) == ([], [], 0)


def test_a_short_link_with_no_target_is_left_to_a_person(line, x):
    post = line.post()
    x.add(post.draft.text)["urls"].clear()
    assert not line.found(post)
    assert "does not say where its link leads" in line.look_up(post).conflict


def test_an_error_inside_a_200_is_neither_an_empty_timeline_nor_a_deleted_post(line, x):
    hidden = answer(200, {"errors": [{"title": "Authorization Error", "detail": "suspended"}]})
    x.inject("GET", f"{TIMELINE}|{CREATE}", hidden, times=None)
    for call in (lambda: line.look_up(line.post()), lambda: line.read(line.post(), "1")):
        with pytest.raises(Blocked, match="suspended"):
            call()


def test_a_post_is_read_and_deleted(line, x):
    post = line.post()
    id = line.send(post).id
    x.posts[id]["likes"] = 7
    live = line.read(post, id)
    assert (live.as_approved, live.engagement["likes"]) == (True, 7)
    line.retract(post, id)
    line.retract(post, id)
    assert (line.read(post, id), x.live) == (None, {})


def test_a_lost_reply_is_adopted(room, x):
    room.configure(channels={"x": x.settings})
    x.inject("POST", CREATE, drop_after)
    room.approved()
    room.publish()
    room.publish()
    assert x.live == {post.platform_post_id: post.final_text for post in room.posts}
    assert len(x.calls("POST", CREATE)) == 1


def test_a_spent_cap_holds_the_channel_and_blames_no_token(line, x):
    x.capped = True
    outcome = line.send(line.post())
    assert (outcome.then, "raise it in X's developer console" in outcome.reason) == ("hold", True)
    assert line.warnings() == [outcome.reason]
    with pytest.raises(Blocked, match=r"^the app has reached its spend cap"):
        line.identify()


def test_a_reply_is_found_although_x_puts_its_parents_mentions_before_it(room, x):
    with wired(room, x.settings | {"mentions": {"Port Authority": "@port"}}) as line:
        _, (reply, reply_id) = line.thread("Second", words="Port Authority speaks")
        assert (x.posts[reply_id]["shown"], line.found(reply)) == ("@port Second", [reply_id])


def test_a_post_waits_for_its_images_and_is_not_taken_for_one_without_them(line, x):
    x.polls_to_process = 2
    [(post, post_id)] = line.thread(images=line.images("A quay"))
    x.posts[post_id]["images"] = ()
    assert (line.found(post), "other images" in line.look_up(post).conflict) == ([], True)
    assert not line.read(post, post_id).as_approved


def test_a_token_without_the_media_scope_fails_only_posts_with_images_and_doctor_says_so(line, x):
    x.scopes.discard("media.write")
    assert "media.write" in line.warnings()[0]
    with pytest.raises(Blocked, match="lacks media") as refused:
        line.send(line.post(images=line.images("A quay")))
    assert (verdict(refused.value.outcome), verdict(line.send(line.post()))) == ("fail", "Posted")
