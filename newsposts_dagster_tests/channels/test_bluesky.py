from datetime import timedelta
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsposts_dagster.channels.outcomes import Blocked, LivePost
from newsposts_dagster.channels.platforms.bluesky.channel import Bluesky
from newsposts_dagster.channels.platforms.bluesky.record import facets, record_key
from newsposts_dagster.channels.text_rules import TextRules
from newsposts_dagster.core.clock import now
from newsposts_dagster_tests.channels.carded import approve_with_card, call, diagnoses, look_again, picture
from newsposts_dagster_tests.channels.clipped import come_back
from newsposts_dagster_tests.channels.wired import part_of, wired
from newsposts_dagster_tests.fakes.bluesky import COUNTS, LOGIN, PUT, REFRESH, UPLOAD, FakeBluesky
from newsposts_dagster_tests.fakes.server import answer, drop_after, drop_before

FAMILY = "👨‍👩‍👧‍👦"


@pytest.fixture
def sky(room):
    with FakeBluesky() as fake:
        room.configure(channels={"sky": fake.settings})
        yield fake


def marked(text, link="https://example.com/a"):
    return [
        (f["index"]["byteStart"], f["index"]["byteEnd"], *[*f["features"][0].values()][1:]) for f in facets(text, link)
    ]


def test_facets_count_bytes():
    assert marked("🚀 Café opens https://example.com/a #news") == [(17, 38, "https://example.com/a"), (39, 44, "news")]


def test_only_real_links_and_tags_are_marked():
    assert marked(f"#1 C# @scope.example #{'a' * 65} (https://e.com/#x). #हिन्दी,") == [
        (89, 105, "https://e.com/#x"),
        (108, 127, "हिन्दी"),
    ]
    assert marked("See https://e.com/Yahoo!", "https://e.com/Yahoo!") == [(4, 24, "https://e.com/Yahoo!")]


@given(st.text("aé語🚀 \n", max_size=30), st.text("aé語🚀 \n", max_size=30))
def test_a_facet_covers_its_own_text_whatever_comes_before(first, second):
    text = f"{first} https://e.com/ü {second} #été"
    assert [text.encode()[start:end].decode() for start, end, _ in marked(text)] == ["https://e.com/ü", "#été"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("e\u0301" * 300, None),
        ("x" * 250 + " https://example.com/" + "a" * 100, "371 characters"),
        (FAMILY * 120, None),
        (FAMILY * 121, "3025 bytes"),
    ],
)
def test_both_limits_apply(text, problem):
    problems = TextRules(kind="bluesky", limit=Bluesky.limit).text_problems(text)
    assert [problem in found for found in problems] == ([True] if problem else [])


def test_the_record_key_is_a_tid():
    assert [record_key(UUID(int=number)) for number in (7, 2**128 - 1)] == ["222222222222b", "2zzzzzzzzzzzz"]


def test_a_post_carries_its_card_and_language(room, sky):
    room.configure(channels={"sky": sky.settings | {"language": "pt_BR"}})
    link = approve_with_card(room)
    room.publish()
    record = sky.records[room.posts[0].platform_post_id]
    card = record["embed"]["external"]
    assert (card["uri"], card["title"], record["langs"]) == (link, "Port reopens", ["pt-BR"])
    assert sky.blobs[card["thumb"]["ref"]["$link"]] == picture("navy").content


@pytest.mark.parametrize("fault", [drop_before, answer(500), answer(413), answer(200, "<html>")])
def test_a_failed_upload_of_the_pages_image_costs_only_the_image_and_is_reported(room, sky, fault):
    sky.inject("POST", UPLOAD, fault)
    approve_with_card(room)
    room.publish()
    assert set(sky.records[room.posts[0].platform_post_id]["embed"]["external"]) == {"uri", "title", "description"}
    room.publish()
    assert "its link preview has no image" in room.alerts[0]


def test_a_post_waits_for_the_preview_image_that_an_editor_uploaded(room, sky):
    sky.inject("POST", UPLOAD, answer(500))
    approve_with_card(room, image_url=None)
    room.publish()
    assert (room.states, sky.records) == (["scheduled"], {})
    come_back(room)
    assert "thumb" in sky.records[room.posts[0].platform_post_id]["embed"]["external"]


def test_only_a_named_account_that_resolves_is_mentioned_and_by_its_did(room, sky):
    mentions = {"Port Authority": "port.example.com", "Coast Guard": "@gone.example.com"}
    with wired(room, sky.settings | {"mentions": mentions}) as line:
        post = line.post("🚀 Port Authority and Coast Guard thank @other.example.com", link="")
        sky.handles.clear()  # it changes hands after approval
        record = sky.records[line.send(post).id]
    [facet] = record["facets"]
    words = record["text"].encode()[facet["index"]["byteStart"] : facet["index"]["byteEnd"]]
    assert (words, facet["features"][0]["did"]) == (b"@port.example.com", "did:plc:port")
    assert any(note.startswith("Coast Guard is not mentioned") for note in post.draft.notes)


def test_a_reply_names_a_parent_that_an_editor_gave_by_its_address_and_waits_for_a_missing_one(room, sky):
    with wired(room, sky.settings) as line:
        whole = line.post(replies=["Second"])
        first = line.send(part_of(whole, 0))
        reply = part_of(whole, 1, first.url)
        assert sky.details(sent := line.send(reply).id).parent == first.id
        assert line.found(reply) == [sent]
        sky.delete_by_hand(first.id)
        with pytest.raises(Blocked, match="the post that it answers"):
            line.send(part_of(whole, 1, first.id))


@pytest.mark.parametrize("uploads_work", [True, False])
def test_a_late_repeat_survives_the_loss_of_its_blob(room, sky, uploads_work):
    sky.inject("POST", PUT, drop_before)
    approve_with_card(room)
    room.publish()
    sky.blobs.clear()
    sky.inject("POST", UPLOAD, answer(500), times=0 if uploads_work else 1)
    look_again(room)
    first, second, *_ = sky.calls("POST", PUT)
    assert first.data == second.data
    assert first.data["swapRecord"] is None
    [record] = sky.records.values()
    assert (room.states, "thumb" in record["embed"]["external"]) == (["published"], uploads_work)


def test_another_record_under_the_key_goes_to_a_person(room, sky):
    sky.inject("POST", PUT, drop_after)
    room.approved()
    room.publish()
    sky.records[next(iter(sky.records))]["text"] = "Rewritten"
    look_again(room)
    assert (room.states, sky.texts) == (["needs_person"], ["Rewritten"])


def test_five_runs_need_one_login_even_as_tokens_expire(room, sky):
    sky.logins_left = 1
    for title in ("Port reopens", "Rates hold", "Bridge closes", "Library wins prize", "Snow on the way"):
        room.approved(title, "")
        room.publish()
        sky.access.clear()
    assert (len(sky.texts), len(sky.calls("POST", LOGIN)), len(sky.calls("POST", REFRESH))) == (5, 1, 4)


@pytest.mark.parametrize(("refresh", "state"), [(None, "published"), (drop_after, "scheduled")])
def test_a_token_that_expires_at_the_write_leaves_no_doubt(room, sky, refresh, state):
    sky.inject("POST", PUT, answer(400, {"error": "ExpiredToken"}))
    sky.inject("POST", REFRESH, refresh)
    room.approved()
    room.publish()
    assert room.states == [state]


def test_a_dead_refresh_token_leads_to_a_new_login(room, sky):
    assert "'ok'" in diagnoses(room)
    sky.access.clear()
    sky.refresh.clear()
    assert "'ok'" in diagnoses(room)
    assert len(sky.calls("POST", LOGIN)) == 2


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"password": "mistyped-password"}, "app password"), ({"handle": "other.example"}, "first used with")],
)
def test_a_stored_session_does_not_hide_changed_credentials(room, sky, change, reason):
    sky.accounts["other.example"] = "did:plc:other", sky.settings["password"]
    room.approved()
    room.publish()
    room.configure(channels={"sky": sky.settings | change})
    room.approved("Rates hold", "")
    room.publish()
    assert (room.states, len(sky.texts)) == (["published", "scheduled"], 1)
    assert reason in room.posts[1].error


def test_the_channel_waits_until_the_rate_limit_resets(room, sky):
    until = (now() + timedelta(minutes=40)).replace(microsecond=0)
    sky.inject("POST", PUT, sky.throttled(until))
    room.approved()
    room.publish()
    assert abs(room.sql("SELECT held_until FROM channels")[0].held_until - until) < timedelta(seconds=1)


def test_a_post_is_read_back_and_retracted(room, sky):
    room.approved()
    room.publish()
    sky.counts["likeCount"] = 3
    assert call(room, "read") == LivePost(True, {"likes": 3, "reposts": 0, "replies": 0, "quotes": 0})
    sky.inject("GET", COUNTS, answer(502))
    assert call(room, "read") == LivePost(True)
    call(room, "retract")
    call(room, "retract")
    assert (call(room, "read"), sky.texts) == (None, [])
