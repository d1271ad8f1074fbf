"""A correction meets a post that someone has changed or deleted on the platform."""

import pytest

from newsposts_dagster_tests.fakes.platforms import PLATFORMS
from newsposts_dagster_tests.fakes.server import drop_after
from newsposts_dagster_tests.publishing.test_corrections import correct, published

THEIRS = "Their words"
EDITS = {
    "facebook": lambda fake, id: fake.posts[id].update(text=THEIRS),
    "linkedin": lambda fake, id: fake.posts[id].update(text=THEIRS, commentary=THEIRS),
    "mastodon": lambda fake, id: fake.statuses[0].update(text=THEIRS),
    "wordpress": lambda fake, id: fake.edit_by_hand(id, content=THEIRS),
}


@pytest.fixture(params=EDITS)
def platform(request, room):
    with PLATFORMS[request.param]() as fake:
        room.configure(channels={"toots": fake.settings})
        yield fake


def test_an_edit_is_replaced_only_by_an_editor_who_has_been_told_of_it(room, platform):
    item, kind = published(room), platform.settings["kind"]
    EDITS[kind](platform, room.posts[0].platform_post_id)
    correct(room, item)
    room.publish()
    assert (platform.texts, room.states) == ([THEIRS], ["needs_person"])
    assert "changed on the platform" in room.posts[0].error
    correct(room, item)
    room.publish()
    kept = kind == "wordpress"  # which never overwrites the site's own editors
    assert (platform.texts, room.states) == (
        ([THEIRS], ["needs_person"]) if kept else ([room.posts[0].final_text], ["published"])
    )


def test_a_deleted_post_goes_to_a_person(room, platform):
    item = published(room)
    platform.delete_by_hand(room.posts[0].platform_post_id)
    correct(room, item)
    room.publish()
    assert (platform.texts, room.states) == ([], ["needs_person"])


def test_a_correction_whose_reply_was_lost_is_not_taken_for_an_edit(room, platform):
    item = published(room)
    before = platform.texts
    platform.inject("PUT" if platform.settings["kind"] == "mastodon" else "POST", ".*", drop_after)
    correct(room, item)
    room.publish()
    room.publish()
    assert platform.texts == [room.posts[0].final_text] != before
    assert (room.states, room.alerts) == (["published"], [])
