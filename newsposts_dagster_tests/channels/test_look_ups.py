"""Searches for a post on servers that page badly, and with nothing stored about it."""

from contextlib import nullcontext
from dataclasses import replace

import pytest

from newsposts_dagster.channels.outcomes import Blocked, Unknown
from newsposts_dagster.store import posts
from newsposts_dagster_tests.channels.clipped import approved_clip, serving_files
from newsposts_dagster_tests.channels.wired import wired
from newsposts_dagster_tests.fakes.platforms import PLATFORMS


def ignore_paging(fake):
    def first_page(work):
        for name in ("max_id", "after", "pagination_token", "start"):
            fake.requests[-1].query.pop(name, None)
        return work()

    fake.inject(*fake.searching, first_page, None)


@pytest.mark.parametrize("kind", ["facebook", "linkedin", "mastodon", "x"])
def test_a_repeated_page_gives_one_match_and_is_no_proof_of_absence(room, kind):
    with PLATFORMS[kind]() as fake, wired(room, fake.settings) as line:
        buried, recent = line.post("Buried"), line.post("Recent", "https://news.example/recent")
        line.send(buried)
        for number in range(110):
            fake.add(f"Later {number}")
        sent = line.send(recent)
        ignore_paging(fake)
        assert (line.found(recent), len(fake.calls(*fake.searching)) <= 2) == ([sent.id], True)
        seen = line.look_up(buried)
        assert (seen.matches, seen.repeat_until, "repeats a page" in seen.conflict) == ((), None, True)


def test_a_listing_that_repeats_a_page_never_makes_a_post_gone(room):
    with PLATFORMS["facebook"]() as fake, wired(room, fake.settings) as line:
        for number in range(110):
            fake.add(f"Later {number}")
        ignore_paging(fake)
        with pytest.raises(Blocked, match="repeats a page"):
            line.read(line.post(), "1001_1")


def test_mastodons_replay_of_other_words_is_not_taken_for_the_post(room, mastodon):
    with wired(room, mastodon.settings) as line:
        first = line.post("Port reopens")
        line.send(first)
        assert isinstance(line.send(replace(line.post("Port shuts"), key=first.key)), Unknown)


@pytest.mark.parametrize("kind", ["facebook-video", "instagram", "youtube"])
def test_a_clip_is_found_without_its_handle(room, kind):
    files = serving_files(room) if kind == "instagram" else nullcontext()
    with PLATFORMS[kind]() as fake, files, wired(room, fake.settings) as line:
        approved_clip(room)
        room.publish()
        [post] = posts.select_posts(room.db, "true")
        bare = replace(posts.delivery(room.db, post), handle={})
        if kind == "youtube":
            video = fake.videos[post.platform_post_id]
            for number in range(60):
                fake.videos[f"v{number}"] = video | {"id": f"v{number}", "snippet": {"title": "Later"}}
        assert line.found(bare) == [post.platform_post_id]
        fake.lag = 1000
        assert line.look_up(bare).repeat_until is None
