"""What every channel must do, whatever its platform."""

from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from datetime import timedelta

import pytest
from pydantic import SecretStr

from newsposts_dagster.actions.revise import edit
from newsposts_dagster.channels.base import Channel
from newsposts_dagster.channels.drafts import make_draft
from newsposts_dagster.clients.http.wire import Wire
from newsposts_dagster.core.clock import now
from newsposts_dagster.publishing.credentials import open_session
from newsposts_dagster.publishing.doctor import examine_channels
from newsposts_dagster.store import posts
from newsposts_dagster_tests.channels.carded import look_again
from newsposts_dagster_tests.channels.clipped import drafted_clips, offer, serving_files
from newsposts_dagster_tests.channels.written import drafted
from newsposts_dagster_tests.fakes.platforms import PLATFORMS
from newsposts_dagster_tests.fakes.server import answer, answer_after, drop_after, drop_before, land_late
from newsposts_dagster_tests.leaks import echo, stored
from newsposts_dagster_tests.newsroom import EDITOR, eventually

NOT_JSON = answer_after(200, "<html>")
AWKWARD = 'R&D <b>chief’s</b> (new) [plan] *works* 🚀 語 #news\n\n100% "sure" &amp; a_b\\c'


@pytest.fixture(params=PLATFORMS)
def platform(request, room):
    with PLATFORMS[request.param]() as fake, serving_files(room) if fake.takes_clips else nullcontext():
        room.configure(channels={"out": fake.settings})
        yield fake


def waiting(room, platform, title="Port reopens after storm"):
    """The hash of a story, article or clip that waits for a decision."""
    return drafted_clips(room, [offer(room, title, title=title)])[0] if platform.takes_clips else drafted(room, title)


def in_form(room, words):
    """An article's first paragraph is its headline, and the second its standfirst."""
    return f"# {words}\n\nSlug: plan" if "article" in room.config.channels["out"].takes else words


def approve_awkward(room, platform):
    item = waiting(room, platform)
    text = in_form(room, f"{AWKWARD} {room.item(item).link}".strip())
    if platform.settings["kind"] == "youtube":  # which has no way to write them
        text = text.replace("<", "").replace(">", "")
    edit(room.db, room.config, EDITOR, item, {"out": text})
    room.decide(item)
    return text


def secrets_of(room):
    """Of an address that is a secret, its last part."""
    given = (value.get_secret_value() for _, value in room.config.channels["out"] if isinstance(value, SecretStr))
    return [secret.rpartition("/")[2] if "://" in secret else secret for secret in given]


def assert_live_once(room, platform, text):
    [post] = room.posts
    assert (post.state, platform.live) == ("published", {post.platform_post_id: text}), post.error


@contextmanager
def published(room, platform):
    """The channel, and the arguments of its calls about a live post."""
    approve_awkward(room, platform)
    room.publish()
    channel, [post] = room.config.channels["out"], posts.select_posts(room.db, "true")
    with closing(Wire(channel.timeout)) as wire:
        session = open_session(room.store, room.db, "out", channel, wire)
        yield (
            channel,
            (
                replace(session, account=channel.identify(session)),
                posts.delivery(room.db, post),
                post.platform_post_id,
            ),
        )


def test_the_exact_text_goes_out_once(room, platform):
    text = approve_awkward(room, platform)
    room.publish()
    room.publish()
    assert_live_once(room, platform, text)


@pytest.mark.parametrize(
    "fault",
    [drop_after, answer_after(504), NOT_JSON, land_late(0.3)],
    ids=["dropped", "504", "not json", "late"],
)
def test_a_post_whose_reply_was_lost_is_adopted_not_sent_again(room, platform, fault):
    text = approve_awkward(room, platform)
    platform.inject(*platform.publishing, fault)
    room.publish()
    if platform.is_receiver and fault is NOT_JSON:
        assert_live_once(room, platform, text)
        return
    if platform.searching:
        assert room.states == ["uncertain"]
        eventually(lambda: room.publish()["out"], 10)
    else:
        eventually(lambda: platform.live, 10)
        look_again(room)
    if platform.searching or platform.safe_to_repeat:
        assert_live_once(room, platform, text)
    else:
        assert (room.states, platform.texts) == (["needs_person"], [text])
    assert len(platform.calls(*platform.publishing)) == 1 or (platform.safe_to_repeat and not platform.searching)


def test_a_post_that_is_not_found_is_repeated_only_where_that_is_safe(room, platform):
    text = approve_awkward(room, platform)
    platform.inject(*platform.publishing, drop_before)
    room.publish()
    room.publish()
    assert not platform.live
    assert room.states == ["uncertain"] or (room.states == ["needs_person"] and not platform.searching)
    room.let_requests_land()
    room.publish()
    if platform.safe_to_repeat:
        assert_live_once(room, platform, text)
    else:
        assert (room.states, platform.live) == (["needs_person"], {})


@pytest.mark.parametrize("platform", [kind for kind, fake in PLATFORMS.items() if fake.searching], indirect=True)
def test_a_platform_that_cannot_be_searched_gets_no_second_post(room, platform):
    room.decide(waiting(room, platform))
    platform.inject(*platform.publishing, answer_after(504))
    room.publish()
    platform.inject(*platform.searching, answer(503), None)
    for _ in range(7):
        room.let_requests_land()
        room.publish()
    # Where signing in is a search, the whole channel is held instead.
    waits = "uncertain" if getattr(platform, "signs_in_by_searching", False) else "needs_person"
    assert (room.states, len(platform.calls(*platform.publishing))) == ([waits], 1)
    platform.heal()
    room.publish()
    assert (room.states, len(platform.live)) == (["published"], 1)


def test_a_rate_limit_defers_the_whole_channel(room, platform):
    room.decide(waiting(room, platform, "Alpha"))
    room.decide(waiting(room, platform, "Beta"))
    platform.inject(*platform.publishing, platform.throttled(now() + timedelta(minutes=10)))
    room.publish()
    room.publish()
    assert (platform.live, len(platform.calls(*platform.publishing))) == ({}, 1)
    assert room.sql("SELECT held_until > now() + interval '9 minutes' FROM channels") == [(True,)]


def test_a_dead_credential_holds_the_channel_with_one_alert_that_keeps_its_secrets(room, platform):
    room.decide(waiting(room, platform))
    platform.revoke()
    for _ in range(7):
        room.publish()
    assert (room.states, len(room.alerts), platform.live) == (["scheduled"], 1, {})
    assert not any(secret in room.alerts[0] for secret in secrets_of(room))


def test_a_send_that_is_echoed_stores_no_credential(room, platform):
    platform.inject(*platform.publishing, lambda _: echo(platform.requests[-1], 400), None)
    room.decide(waiting(room, platform))
    room.publish()
    sent = platform.calls(*platform.publishing)[0].headers.get("Authorization", "").split()[-1:]
    credentials = sent or secrets_of(room)
    assert credentials
    assert [place for place, text in stored(room.db, room.store.folder) if any(map(text.count, credentials))] == []


def test_a_platform_that_is_down_costs_no_other_channel_and_loses_nothing(room, platform):
    room.configure(channels={"out": platform.settings, "zbox": {"kind": "newsposts_dagster_tests.clips.conftest:Wall"}})
    room.decide(waiting(room, platform))
    platform.stop()
    room.publish()
    platform.start()
    assert room.states == ["scheduled", "published"]
    room.publish()
    assert (room.states, len(platform.live)) == (["published"] * 2, 1)


def test_doctor_checks_the_account_without_posting(room, platform):
    assert examine_channels(room.store, room.config)[0].level == "ok"
    platform.revoke()
    assert examine_channels(room.store, room.config)[0].level == ("ok" if platform.is_receiver else "broken")
    assert platform.calls(*platform.publishing) == []


def test_a_live_post_reads_back_until_it_is_deleted(room, platform):
    with published(room, platform) as (channel, post):
        if channel.cannot_read:
            assert channel.cannot_read != Channel.cannot_read
            return
        assert channel.read(*post).as_approved
        platform.delete_by_hand(post[2])
        assert channel.read(*post) is None


def test_retracting_twice_is_safe(room, platform):
    with published(room, platform) as (channel, post):
        if channel.cannot_retract:
            assert channel.cannot_retract != Channel.cannot_retract
            return
        channel.retract(*post)
        channel.retract(*post)
        assert platform.live == {}
        assert channel.cannot_read or channel.read(*post) is None


def test_a_correction_changes_the_post_in_place_or_is_explained(room, platform):
    with published(room, platform) as (channel, post):
        if channel.cannot_correct:
            assert channel.cannot_correct != Channel.cannot_correct
            return
        old = post[1].draft
        words = f"Corrected (again) {old.link}".strip()
        text = in_form(room, f"Corrected\n\n{words}") if "article" in channel.takes else words
        new = make_draft(channel, text, link=old.link, card=old.card, media=old.media, source_text="", drafter="x")
        channel.correct(*post, new)
        channel.correct(*post, new)
        assert platform.live == {post[2]: new.text}
