"""What every channel that takes replies or images must do with them."""

from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial

import pytest

from newsposts_dagster.actions.correct import retract
from newsposts_dagster.channels.kinds import channel_class
from newsposts_dagster.channels.outcomes import Blocked, Posted
from newsposts_dagster.clients.http.wire import WireError
from newsposts_dagster.content.images import load_image
from newsposts_dagster_tests.channels.carded import look_again
from newsposts_dagster_tests.channels.wired import part_of, wired
from newsposts_dagster_tests.fakes.platforms import PLATFORMS
from newsposts_dagster_tests.fakes.server import FakeServer, answer, drop_after
from newsposts_dagster_tests.newsroom import EDITOR

REPLIES = 'R&D <b>chief’s</b> (new) [plan] *works* 🚀\n\n100% "sure" &amp; a_b\\c', "Third and last"
ALTS = 'A quay & a "crane" 🚀', "", "Ships\nat sea", "A map"

with_replies = pytest.mark.parametrize("kind", [kind for kind, fake in PLATFORMS.items() if fake.takes_replies])


@contextmanager
def line_to(room, kind):
    with PLATFORMS[kind]() as fake, wired(room, fake.settings) as line, ExitStack() as stack:
        if line.channel.fetches_images:  # the desk's links name a post in the ledger, and these have none
            line.channel.set_public(True)
            line.session = replace(line.session, sign_media=partial(link_to, stack.enter_context(FakeServer()), room))
        yield fake, line


def link_to(server, room, digest):
    image = load_image(room.db, digest)
    server.inject("GET", f"/{digest}", answer(200, image.content, Content_Type=image.media_type), None)
    return f"{server.url}/{digest}"


def test_each_fake_takes_the_replies_and_images_that_its_channel_does():
    for kind, fake_class in PLATFORMS.items():
        with fake_class() as fake:
            channel = channel_class(fake.settings["kind"])(**fake.settings)
        if not fake.takes_clips:
            takes = not channel.why_no_replies, not channel.cannot_attach
            assert (kind, fake.takes_replies, fake.takes_images) == (kind, *takes)


@with_replies
def test_a_thread_resumes_at_the_part_whose_answer_was_lost_and_is_retracted_from_its_end(room, kind):
    with PLATFORMS[kind]() as fake:
        room.configure(channels={"out": fake.settings})
        room.decide(item := room.compose("Port reopens", replies=REPLIES))
        fake.inject_nth(*fake.replying, 2 if fake.replying == fake.publishing else 1, drop_after)
        room.publish()
        assert fake.texts == ["Port reopens", REPLIES[0]]
        look_again(room)
        if not fake.searching:
            assert len(fake.live) == 2
            room.resolve(item, "out", Posted(list(fake.live)[1]))
        room.publish()
        assert (fake.texts, [reply["platform_post_id"] for reply in room.posts[0].replies]) == (
            ["Port reopens", *REPLIES],
            list(fake.live)[1:],
        )
        left = []
        fake.inject(".*", ".*", lambda work: (work(), left.append(tuple(fake.texts)))[0], None)
        retract(room.db, room.config, EDITOR, item)
        room.publish()
        assert list(dict.fromkeys(left))[-3:] == [("Port reopens", REPLIES[0]), ("Port reopens",), ()]


@with_replies
def test_a_reply_is_found_only_under_its_own_parent_and_is_read_corrected_and_retracted_alone(room, kind):
    with line_to(room, kind) as (fake, line):
        fake.refuses_duplicates = False
        channel, other = line.channel, line.send(line.post("Rates hold", "https://news.example/rates")).id
        (_, first), (_, second), (reply, third) = line.thread(*REPLIES)
        assert [fake.live[second], fake.live[third]] == list(REPLIES)
        assert [fake.details(each).parent for each in fake.live] == [
            *(None, None, first),
            first if fake.flat_replies else second,
        ]
        if fake.searching:
            elsewhere = part_of(line.post(replies=REPLIES), 2, other)
            assert (line.found(reply), line.found(elsewhere)) == ([third], [])
            assert line.found(replace(elsewhere, reply_to=None)) == []
        assert channel.cannot_read or line.read(reply, third).as_approved
        if not channel.cannot_correct:
            line.correct(reply, third, reply.draft.model_copy(update={"text": "Corrected (again)"}))
            assert fake.texts[2:] == [REPLIES[0], "Corrected (again)"]
            assert channel.cannot_read or not line.read(reply, third).as_approved
        line.retract(reply, third)
        line.retract(reply, third)
        assert list(fake.live) == [other, first, second]
        assert channel.cannot_read or line.read(reply, third) is None


@pytest.mark.parametrize("kind", [kind for kind, fake in PLATFORMS.items() if fake.takes_images])
def test_a_post_goes_with_all_its_images_or_not_at_all_whichever_request_fails(room, kind):
    with line_to(room, kind) as (fake, line):
        images, began = line.images(*ALTS), len(fake.requests)
        approved = tuple((image.digest, image.alt if line.channel.longest_alt else "") for image in images)
        [(post, post_id)] = line.thread(images=images[:1], words="One image")
        requests = len(fake.requests) - began
        assert fake.details(post_id).images == approved[:1]
        for number in range(1, requests + 1):
            fake.inject_nth(".*", ".*", number, drop_after)
            with suppress(Blocked, WireError):
                line.send(line.post(f"Attempt {number}", images=images[:1]))
            fake.heal()
        assert {fake.details(each).images for each in fake.live} == {approved[:1]}

        [(post, post_id)] = line.thread(images=images, words="Four images")
        assert fake.details(post_id).images == approved
        assert not fake.searching or line.found(replace(post, handle={})) == [post_id]
        assert line.channel.cannot_read or line.read(post, post_id).as_approved
        if not line.channel.cannot_correct:
            line.correct(post, post_id, post.draft.model_copy(update={"text": "Corrected"}))
            assert (fake.live[post_id], fake.details(post_id).images) == ("Corrected", approved)

        lacking, live = line.post("No longer stored", images=images), fake.live
        room.tamper("DELETE FROM images WHERE digest = %s", images[2].digest)
        with pytest.raises(Blocked, match="no longer stored"):
            line.send(lacking)
        assert fake.live == live
